import { useEffect, useRef, useState } from "preact/hooks";
import { formatBytes, formatCount, formatShare } from "../../base/format.ts";
import type { JobStatus, StepStatus } from "../../run/status/types.ts";
import { compact } from "./format.ts";
import { CARD, type Card, type Edge, layOut, nameOfInput } from "./graph-layout.ts";
import { Choice, Legend, LoadBar, Panel, Scroller } from "./parts.tsx";

/** A diagram that must shrink further to fit cannot be read, so the chains are listed instead. */
const MIN_ZOOM = 0.7;

/** What matters for a step of its kind, beside its rate. */
function detailOf({ kind, reading, messages, states, records }: StepStatus): string | undefined {
  const entriesOf = (some: StepStatus["states"]) =>
    compact(some.reduce((sum, { entries }) => sum + entries, 0));
  if (messages) return `${compact(messages.waiting)} messages waiting, ${compact(messages.delayed)} delayed`;
  if (kind === "match")
    return `keys with open matches: ${entriesOf(states.filter(({ name }) => name === "$partial-matches"))}`;
  if (kind === "table")
    return `${compact(records)} rows received${states.length > 0 ? `, ${entriesOf(states)} in state` : ""}`;
  if (reading?.lagRecords !== undefined) return `${compact(reading.lagRecords)} records behind`;
  if (reading?.done !== undefined)
    return `${Math.floor(100 * reading.done)}% read, ${formatBytes(reading.lagBytes ?? 0)} left`;
  return undefined;
}

const heightOf = (step: StepStatus) => CARD.row + (detailOf(step) ? CARD.detail : 0);
const rowOf = (height: number) => ({ "--row": `${height}px` });

function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(Infinity);
  useEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    observer.observe(ref.current as Element);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

export function Graph({ status: { steps, actors, findings, silentThreads } }: { status: JobStatus }) {
  const { cards, edges, width, height } = layOut(steps, heightOf);
  const [frame, room] = useWidth();
  const fit = Math.min(1, (room - 1) / width);
  const [chosen, choose] = useState<string>();
  const view = chosen ?? (fit < MIN_ZOOM ? "List" : "Diagram");
  const zoom = view === "Diagram" ? fit : 1;
  /** A chain is as loaded as its most loaded subtask. */
  const loadOf = ({ steps: [{ chain }] }: Card) => {
    const own = actors.filter((actor) => actor.chain === chain);
    return own.toSorted((a, b) => a.idle - b.idle)[0] ?? { busy: 0, backpressured: 0 };
  };
  const isReporting = ({ steps: [{ chain }] }: Card) =>
    actors.some((actor) => actor.chain === chain && !silentThreads.includes(actor.thread));
  /** Of a held-up sender's edges, only those to a chain that has no time to spare. */
  const isFull = ({ from, to }: Edge) =>
    loadOf(from).backpressured >= 0.5 && loadOf(to).busy + loadOf(to).backpressured >= 0.5;
  const aside = (
    <>
      <Legend />
      <Choice
        label="View"
        names={["Diagram", ...(fit < 1 ? ["Full size"] : []), "List"]}
        chosen={view}
        onChoose={choose}
      />
    </>
  );
  return (
    <Panel title="Job graph" aside={aside} wide>
      <div ref={frame} />
      <Scroller label="Chains of steps">
        <div
          class={view === "List" ? "graph list" : "graph"}
          style={{ "--width": `${width}px`, "--height": `${height}px`, "--zoom": String(zoom) }}
        >
          <svg width={width} height={height} aria-hidden="true">
            {edges.map((edge) => (
              <g class={`edge${edge.isMessages ? " messages" : isFull(edge) ? " full" : ""}`}>
                <path d={edge.path} />
                <path class="arrow" d={`M${edge.end} v-4.5 l7,4.5 l-7,4.5 z`} />
              </g>
            ))}
          </svg>
          {cards.map((card) => (
            <div class="chain" style={{ left: card.left, top: card.top, "--width": `${CARD.width}px` }}>
              <header style={rowOf(CARD.head)}>
                <span>{formatCount(card.steps[0].parallelism, "subtask")}</span>
                <span>{isReporting(card) && describeLoad(loadOf(card))}</span>
                <LoadBar {...loadOf(card)} />
              </header>
              {card.ports.map(({ label, isMessages }) => (
                <small class={isMessages ? "port messages" : "port"} title={label} style={rowOf(CARD.port)}>
                  {label}
                </small>
              ))}
              {card.steps.map((step, row) => (
                <StepRow
                  step={step}
                  before={card.steps[row - 1]}
                  isNamed={findings.some((found) => found.step === step.id && found.level === "warning")}
                />
              ))}
            </div>
          ))}
        </div>
      </Scroller>
    </Panel>
  );
}

function describeLoad({ busy, backpressured }: { busy: number; backpressured: number }): string {
  return backpressured > Math.max(busy, 0.05)
    ? `${formatShare(backpressured)} backpressured`
    : `${formatShare(busy)} busy`;
}

function StepRow({ step, before, isNamed }: { step: StepStatus; before?: StepStatus; isNamed: boolean }) {
  const { id, kind, inputs, recordsPerSecond, busy } = step;
  const isBranch = before !== undefined && nameOfInput(inputs[0]) !== before.id;
  const about = isBranch ? `${kind}, from ${nameOfInput(inputs[0])}` : kind;
  const detail = detailOf(step);
  return (
    <div class={isNamed ? "step named" : "step"} style={rowOf(heightOf(step))}>
      <strong title={id}>{id}</strong>
      <span class="number">{compact(recordsPerSecond)}/s</span>
      <small class="about" title={about}>
        <span>{about}</span>
        {busy !== null && busy >= 0.01 && <span class="number">{formatShare(busy)} busy</span>}
      </small>
      {detail && <small class="detail">{detail}</small>}
    </div>
  );
}
