import { useState } from "preact/hooks";
import { formatBytes, formatDuration } from "../../base/format.ts";
import type { HistoryPoint, JobHistory } from "../../run/status/types.ts";
import { compact } from "./format.ts";
import { Choice, Empty, Panel } from "./parts.tsx";
import { usePolled } from "./polling.ts";

const SPANS = {
  "5 min": { span: "hour", ms: 300_000 },
  "1 hour": { span: "hour", ms: 3_600_000 },
  "1 day": { span: "day", ms: 86_400_000 },
};
const POLL_MS = 2500;

interface Scale {
  format(value: number): string;
  units: number[];
}

const COUNT: Scale = { format: compact, units: [] };
const BYTES: Scale = { format: formatBytes, units: [2 ** 10, 2 ** 20, 2 ** 30] };
const DURATION: Scale = { format: formatDuration, units: [60_000, 3_600_000, 86_400_000] };

interface Measure {
  title: string;
  field: Exclude<keyof HistoryPoint, "time">;
  scale: Scale;
  /** Said if it was never measured. */
  absent?: string;
  /** Its values are of moments, so they are columns and not a line. */
  isEvents?: boolean;
}

function measuresOf(points: HistoryPoint[]): Measure[] {
  const has = (field: Measure["field"]) => points.some((point) => point[field] !== undefined);
  const absent = "No source reports its lag.";
  const inRecords: Measure = { title: "Source lag, in records", field: "lagRecords", scale: COUNT };
  const inBytes: Measure = { title: "Source lag, in bytes", field: "lagBytes", scale: BYTES };
  const lags = [inRecords, inBytes].filter(({ field }) => has(field));
  return [
    { title: "Records a second", field: "recordsPerSecond", scale: COUNT },
    ...(lags.length > 0 ? lags : [{ ...inRecords, title: "Source lag", absent }]),
    { title: "Watermark lag", field: "watermarkLagMs", scale: DURATION, absent: "No step has a watermark." },
    {
      title: "Checkpoint time",
      field: "checkpointMs",
      scale: DURATION,
      absent: "None has completed.",
      isEvents: true,
    },
    { title: "State entries", field: "stateEntries", scale: COUNT },
    { title: "Restarts", field: "restarts", scale: COUNT, isEvents: true },
  ];
}

export function History({ isLive }: { isLive: boolean }) {
  const [name, setName] = useState<keyof typeof SPANS>("1 hour");
  const [chosen, setChosen] = useState<number>();
  const { span, ms } = SPANS[name];
  const { answer, error } = usePolled<JobHistory>(`history?span=${span}`, POLL_MS, isLive);
  const { points: all = [], stepMs = 0 } = answer ?? {};
  const points = all.filter(({ time }) => time > all[all.length - 1].time - ms);
  const choice = (
    <Choice<typeof name> label="Span" names={Object.keys(SPANS)} chosen={name} onChoose={setName} />
  );
  return (
    <Panel title="History" aside={choice} wide>
      {points.length === 0 ? (
        <Empty>{error ?? (isLive ? "Nothing has been measured yet." : "It cannot be fetched now.")}</Empty>
      ) : (
        <div class="charts">
          {measuresOf(points).map((measure) => (
            <Chart measure={measure} points={points} stepMs={stepMs} chosen={chosen} onChoose={setChosen} />
          ))}
        </div>
      )}
    </Panel>
  );
}

interface ChartProps extends JobHistory {
  measure: Measure;
  /** The time under the pointer, in any of the charts. */
  chosen: number | undefined;
  onChoose(time: number | undefined): void;
}

/** The next number that is round, and has a round half, in the unit that it is shown in. */
function ceilingOf(value: number, { units }: Scale): number {
  const unit = units.findLast((unit) => unit <= value) ?? 1;
  const power = unit * 10 ** Math.floor(Math.log10(Math.max(1, value / unit)));
  return power * ([2, 4, 6, 8].find((times) => times * power >= value) ?? 10);
}

/** With seconds, if they matter at that precision. */
const timeOfDay = (time: number, precisionMs: number) =>
  new Date(time).toISOString().slice(11, precisionMs < 60_000 ? 19 : 16);
const dayOf = (time: number) =>
  new Date(time).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });

function Chart({ measure, points, stepMs, chosen, onChoose }: ChartProps) {
  const { title, field, scale, absent = "Not measured.", isEvents } = measure;
  const { format } = scale;
  const known = points.flatMap((point) =>
    point[field] === undefined ? [] : { ...point, value: point[field] },
  );
  const from = points[0].time;
  const to = points[points.length - 1].time;
  const steps = Math.max(12, (to - from) / stepMs + 1);
  const top = ceilingOf(Math.max(...known.map(({ value }) => value)), scale);
  const xOf = (time: number) => (time - from) / stepMs;
  // Each point is a stair. Only a filled outline comes down to the floor at a gap: a line would seem to fall to 0.
  const outline = (isFilled: boolean) =>
    known
      .map(({ time, value }, at) => {
        const joins = (other?: HistoryPoint) =>
          !isEvents && Math.abs((other?.time ?? Infinity) - time) === stepMs;
        const y = 100 - (100 * value) / top;
        const start = joins(known[at - 1]) ? "" : `M${xOf(time)},${isFilled ? 100 : y}`;
        return `${start}V${y}h1${isFilled && !joins(known[at + 1]) ? "V100" : ""}`;
      })
      .join("");
  const shown = chosen === undefined ? known.at(-1) : known.find(({ time }) => time === chosen);
  const choose = (step: number) => onChoose(Math.min(to, from + stepMs * Math.max(0, Math.floor(step))));
  const onPointer = ({ currentTarget, clientX }: PointerEvent) => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    choose((steps * (clientX - left)) / width);
  };
  const onKey = ({ key }: KeyboardEvent) => {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) choose(xOf(chosen ?? to) + move);
  };
  const restarts = known.reduce((sum, point) => sum + point.restarts, 0);
  const value = chosen === undefined && field === "restarts" ? restarts : shown?.value;
  const moment = chosen === undefined ? "" : ` at ${timeOfDay(chosen, stepMs)} UTC`;
  const reading = `${value === undefined ? "–" : format(value)}${moment}`;
  const tick = (share: number) => timeOfDay(from + share * steps * stepMs, (steps * stepMs) / 10);
  return (
    <figure class="chart" aria-label={title}>
      <figcaption>
        <span class="muted">{title}</span> {known.length > 0 && <strong>{reading}</strong>}
      </figcaption>
      {known.length === 0 ? (
        <Empty>{absent}</Empty>
      ) : (
        <>
          <div class="y-axis">
            {[top, top / 2, 0].map((value) => (
              <span>{value === 0 ? 0 : format(value)}</span>
            ))}
          </div>
          <div
            class="plot"
            role="slider"
            tabIndex={0}
            aria-label={`Moment in ${title}`}
            aria-valuenow={shown?.time}
            aria-valuetext={reading}
            onPointerMove={onPointer}
            onPointerDown={onPointer}
            onPointerLeave={() => onChoose(undefined)}
            onBlur={() => onChoose(undefined)}
            onKeyDown={onKey}
          >
            <svg viewBox={`0 0 ${steps} 100`} preserveAspectRatio="none" aria-hidden="true">
              <path class="grid" d={`M0,0H${steps}M0,50H${steps}M0,100H${steps}`} />
              <path class="area" d={outline(true)} />
              <path class="line" d={outline(isEvents === true)} />
              {chosen !== undefined && <path class="cursor" d={`M${xOf(chosen) + 0.5},0V100`} />}
            </svg>
          </div>
          <div class="x-axis">
            <span>
              {dayOf(from) !== dayOf(to) && dayOf(from)} {tick(0)}
            </span>
            <span>{tick(0.5)}</span>
            <span>{tick(1)} UTC</span>
          </div>
        </>
      )}
    </figure>
  );
}
