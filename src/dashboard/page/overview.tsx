import { formatBytes, formatDuration, formatNumber } from "../../base/format.ts";
import type { JobStatus } from "../../run/status/types.ts";
import type { Condition } from "./condition.ts";
import { clock, compact, elapsed } from "./format.ts";

/** The diagnosis does not judge the load of a job that is warming up. */
const SECONDS_TO_JUDGE = 3;
const STARTING = "The job is opening its steps, and restoring any state that they have.";
const TOO_EARLY = "There are too few measurements to judge yet.";

function Tile(props: { label: string; value: string; note: string }) {
  return (
    <div class="tile">
      <dt>{props.label}</dt>
      <dd>
        <strong>{props.value}</strong>
        <small>{props.note}</small>
      </dd>
    </div>
  );
}

export function Tiles({ status, isLive }: { status: JobStatus; isLive: boolean }) {
  const { checkpoints, failures, deadLetters, steps, time } = status;
  const last = checkpoints.history.findLast(({ outcome }) => outcome === "completed");
  const failure = failures.at(-1);
  const states = steps.flatMap(({ states }) => states);
  const isMeasured = states.length > 0 || status.actors.length > 0;
  const resumed = status.resumedFrom === null ? "" : `resumed from checkpoint ${status.resumedFrom}`;
  const entries = states.reduce((sum, state) => sum + state.entries, 0);
  // "Ago" would stand still with the figures, and become untrue.
  const when = (then: number) => (isLive ? `${elapsed(time - then)} ago` : `at ${clock(then)}`);
  return (
    <dl class="tiles wide">
      <Tile
        label="Records a second"
        value={isLive ? compact(status.recordsPerSecond) : "–"}
        note={`${formatNumber(status.recordsRead)} read`}
      />
      <Tile
        label={last ? "Last checkpoint took" : "Last checkpoint"}
        value={last ? formatDuration(last.durationMs ?? 0) : "None yet"}
        note={last ? `${formatBytes(last.bytes ?? 0)}, ${when(last.time)}` : resumed}
      />
      <Tile
        label="State"
        value={isMeasured ? compact(entries) : "–"}
        note={isMeasured ? "entries" : "not measured"}
      />
      <Tile
        label="Restarts"
        value={formatNumber(status.restarts)}
        note={failure ? `last failure ${when(failure.time)}` : "no failure"}
      />
      <Tile label="Dead letters" value={formatNumber(deadLetters.count)} note="up to the last checkpoint" />
    </dl>
  );
}

function Verdict(props: { tone: string; tag: string; message: string; advice?: string; since?: string }) {
  return (
    <div class={`finding ${props.tone}`}>
      <span class="tag">{props.tag}</span>
      <p>
        <strong>{props.message}</strong> <span>{props.advice}</span>
      </p>
      <small>{props.since}</small>
    </div>
  );
}

export function Diagnosis({ status, condition }: { status: JobStatus; condition: Condition }) {
  const { findings, state, actors, time } = status;
  const { verdict, tone } = condition;
  const verdicts = verdict
    ? [{ tone, ...verdict }]
    : findings.map(({ level, message, advice, since }) => ({
        tone: level,
        tag: level,
        message,
        advice,
        since: `for ${elapsed(time - since)}, since ${clock(since)}`,
      }));
  const otherwise =
    state === "running" && actors.length > 0 && status.throughput.length >= SECONDS_TO_JUDGE
      ? { tone: "healthy", tag: "healthy", message: "No problem found." }
      : { tone: "", tag: "waiting", message: state === "starting" ? STARTING : TOO_EARLY };
  return (
    <section class="diagnosis wide" aria-label="Diagnosis">
      {(verdicts.length > 0 ? verdicts : [otherwise]).map((props) => (
        <Verdict {...props} />
      ))}
    </section>
  );
}
