import type { ComponentChildren } from "preact";
import {
  formatBytes,
  formatCount,
  formatDuration,
  formatHost,
  formatNumber,
  formatShare,
  formatTime,
} from "../../base/format.ts";
import { describeProgress } from "../../run/status/progress.ts";
import type { JobStatus, SplitStatus } from "../../run/status/types.ts";
import { type Act, Action } from "./actions.tsx";
import { clock, compact, exact } from "./format.ts";
import { Empty, LoadBar, Name, Panel, Scroller, Table } from "./parts.tsx";

type Props = { status: JobStatus };

const SPLIT_STATUSES: Record<SplitStatus["status"], string> = {
  active: "active",
  starved: "waiting for input",
  paused: "paused, as it is ahead",
  idle: "idle",
  done: "finished",
};

const watermarkOf = (time: number | null) => (time === null ? "none yet" : formatTime(time));

function Kill({ thread, status, act }: Props & { thread: number; act: Act | undefined }) {
  const name = `Kill thread ${thread}`;
  const kill = () => act?.("kill-worker", { thread }, () => `Thread ${thread} was killed.`);
  return status.restartsLeft === 0 ? (
    <Action
      name={name}
      short="Kill"
      confirm="Kill, and fail the job"
      explanation="The job has no restart left, so this fails it for good. Running it again resumes from its last checkpoint."
      isDisabled={!act}
      isGrave
      onConfirm={kill}
    />
  ) : (
    <button type="button" class="small" aria-label={name} aria-disabled={!act} onClick={kill}>
      Kill
    </button>
  );
}

export function Threads({ status, act }: Props & { act: Act | undefined }) {
  const { threads, actors, silentThreads } = status;
  return (
    <Panel title="Actors by thread" aside={formatCount(threads, "thread")}>
      <Scroller label="Threads">
        {Array.from({ length: threads }, (_, thread) => (
          <div class="thread">
            <header>
              <h3>
                Thread {thread} {silentThreads.includes(thread) && <span class="tag warning">no answer</span>}
              </h3>
              <Kill thread={thread} status={status} act={act} />
            </header>
            {actors
              .filter((actor) => actor.thread === thread)
              .map((actor) => (
                <div class="actor">
                  <span>
                    <span class="muted">[{actor.subtask}]</span> {actor.steps.join(" › ")}
                  </span>
                  <LoadBar {...actor} />
                  <span class="number">{compact(actor.recordsPerSecond)}/s</span>
                </div>
              ))}
          </div>
        ))}
      </Scroller>
      {actors.length === 0 && <Empty>No actor is reporting.</Empty>}
    </Panel>
  );
}

export function Hosts({ status: { cluster } }: Props) {
  if (!cluster) return null;
  const rows = cluster.hosts.map(({ name, share, lag, tasks }) => {
    const names = tasks.map(({ name, state }) => (state === "running" ? name : `${name} (${state})`));
    return [
      <Name note={names.join(", ")}>{formatHost(name, cluster.host)}</Name>,
      formatShare(share),
      formatNumber(lag),
    ];
  });
  const aside = `${formatBytes(cluster.backlogBytes)} waits in the topics. The other panels show this host only.`;
  return (
    <Panel title="Hosts" aside={aside} wide>
      <Table label="The cluster's hosts" head={["Host and tasks", "#Share", "#Batches behind"]} rows={rows} />
    </Panel>
  );
}

export function Checkpoints({ status: { checkpoints } }: Props) {
  const { completed, aborted, history } = checkpoints;
  const rows = history.toReversed().map(({ checkpointId, time, outcome, waitingFor, ...measured }) => {
    const { durationMs = 0, alignmentMs = 0, bytes = 0 } = measured;
    return outcome === "completed"
      ? [
          checkpointId,
          clock(time),
          formatDuration(durationMs),
          formatDuration(alignmentMs),
          formatBytes(bytes),
        ]
      : [
          checkpointId,
          <Name note={`waited for ${waitingFor?.join(", ")}`}>{clock(time)}</Name>,
          "aborted",
          "–",
          "–",
        ];
  });
  return (
    <Panel title="Checkpoints" aside={`${formatNumber(completed)} completed, ${aborted} aborted`}>
      {rows.length === 0 ? (
        <Empty>None has completed since this process started.</Empty>
      ) : (
        <Table
          label="Checkpoint history"
          head={["Id", "Time", "#Duration", "#Alignment", "#Written"]}
          rows={rows}
        />
      )}
    </Panel>
  );
}

export function Savepoints({ status: { savepoints } }: Props) {
  if (savepoints.length === 0) return null;
  const rows = savepoints.toReversed().map(({ time, location }) => [clock(time), <code>{location}</code>]);
  return (
    <Panel title="Savepoints" aside="start from one with --from">
      <Table label="Savepoints taken" head={["Time", "Location"]} rows={rows} />
    </Panel>
  );
}

export function Splits({ status: { steps, input } }: Props) {
  const rows = steps.flatMap(({ id: step, reading }) =>
    (reading?.splits ?? [])
      .filter(({ bytes, lag }) => bytes || lag !== undefined)
      .map(({ id, bytes, lag = 0 }) => [
        <Name note={`of ${step}`}>
          <code>{id}</code>
        </Name>,
        bytes
          ? `${formatBytes(bytes.done)} of ${formatBytes(bytes.total)}`
          : `${formatCount(lag, "record")} behind`,
      ]),
  );
  if (rows.length === 0) return null;
  return (
    <Panel title="Input" aside={input ? describeProgress(input) : "the splits that are being read"}>
      <Table label="Open splits" head={["Split", "#Progress"]} rows={rows} />
    </Panel>
  );
}

export function Skew({ status: { steps, actors } }: Props) {
  const keyed = steps.filter(({ inputs }) => inputs[0]?.routing === "key");
  if (keyed.length === 0) return null;
  return (
    <Panel title="Skew and hot keys" aside="shares of a step's records; keys are sampled">
      <Scroller label="Keyed steps">
        {keyed.map(({ id, chain, parallelism, recordsPerSecond, hotKeys }) => (
          <div class="skew">
            <h3>{id}</h3>
            {recordsPerSecond === 0 ? (
              <small>It gets no records now.</small>
            ) : (
              <>
                {actors
                  .filter((actor) => actor.chain === chain && parallelism > 1)
                  .map((actor) => (
                    <Share share={actor.recordsPerSecond / recordsPerSecond}>subtask {actor.subtask}</Share>
                  ))}
                {hotKeys.map(({ key, share }) => (
                  <Share share={share}>
                    key <code>{key}</code>
                  </Share>
                ))}
                {hotKeys.length === 0 && <small>No key stands out.</small>}
              </>
            )}
          </div>
        ))}
      </Scroller>
    </Panel>
  );
}

function Share({ share, children }: { share: number; children: ComponentChildren }) {
  return (
    <div class="share">
      <span>{children}</span>
      <LoadBar busy={share} />
      <span class="number">{formatShare(share)}</span>
    </div>
  );
}

export function Watermarks({ status: { steps } }: Props) {
  if (!steps.some((step) => step.hasEventTime)) return null;
  const splits = steps
    .flatMap(({ id: step, splits }) => splits.map((split) => ({ step, ...split })))
    .sort((a, b) => (a.watermark ?? -Infinity) - (b.watermark ?? -Infinity) || 0);
  const rows = [
    ...splits.map(({ step, id, status, watermark }) => [
      <Name
        note={
          <>
            split <code>{id}</code>, {SPLIT_STATUSES[status]}
          </>
        }
      >
        {step}
      </Name>,
      watermarkOf(watermark),
    ]),
    ...steps
      .filter(({ watermark }) => watermark !== null)
      .map(({ id, watermark }) => [<Name>{id}</Name>, watermarkOf(watermark)]),
  ];
  return (
    <Panel title="Watermarks" aside="slowest split first">
      {rows.length === 0 ? (
        <Empty>There is no watermark yet.</Empty>
      ) : (
        <Table label="Watermarks by split and step" head={["Step", "#Watermark"]} rows={rows} />
      )}
    </Panel>
  );
}

export function Failures({ status: { failures } }: Props) {
  if (failures.length === 0) return null;
  return (
    <Panel title="Failures" aside="newest first">
      {failures.toReversed().map(({ time, message, stack }) => (
        <details key={time}>
          <summary>
            <span class="muted">{clock(time)}</span> {message}
          </summary>
          <pre>{stack}</pre>
        </details>
      ))}
    </Panel>
  );
}

export function Metrics({ status: { metrics } }: Props) {
  const rows = metrics.map(({ name, labels, step, subtask, value, count }) => {
    const pairs = Object.entries(labels).map((pair) => pair.join("="));
    const mean = count ? `mean ${compact((value ?? 0) / count)} of ${formatNumber(count)}` : undefined;
    return [
      <Name note={`of ${step} [${subtask}]`}>
        <code>{[name, ...pairs].join(" ")}</code>
      </Name>,
      mean ?? (value === null ? "–" : exact(value)),
    ];
  });
  return (
    <Panel title="The job's own metrics" aside={<a href="metrics">Prometheus</a>}>
      {rows.length === 0 ? (
        <Empty>Actors can add counters, gauges and histograms with ctx.metrics.</Empty>
      ) : (
        <Table label="Metrics" head={["Metric", "#Value"]} rows={rows} />
      )}
    </Panel>
  );
}
