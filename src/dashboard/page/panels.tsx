import {
  formatBytes,
  formatCount,
  formatDuration,
  formatHost,
  formatNumber,
  formatShare,
  formatTime,
} from "../../base/format.ts";
import type { JobStatus } from "../../run/status/types.ts";
import type { Act } from "./actions.tsx";
import { clock, compact, Empty, LoadBar, Panel, Scroller, Table } from "./parts.tsx";

type Props = { status: JobStatus };

const timeOrDash = (time: number | null) => (time === null ? "–" : formatTime(time));

export function Threads({ status: { threads, actors }, act }: Props & { act: Act | undefined }) {
  const kill = (thread: number) =>
    act?.(
      "kill-worker",
      { thread },
      () => `Thread ${thread} was killed. The job goes back to its last checkpoint.`,
    );
  return (
    <Panel title="Actors by thread" aside={formatCount(threads, "thread")}>
      <Scroller label="Threads">
        {Array.from({ length: threads }, (_, thread) => (
          <div class="thread">
            <header>
              <h3>Thread {thread}</h3>
              <button
                type="button"
                class="small"
                aria-label={`Kill thread ${thread}`}
                aria-disabled={!act}
                onClick={() => kill(thread)}
              >
                Kill
              </button>
            </header>
            {actors
              .filter((actor) => actor.thread === thread)
              .map((actor) => (
                <div class="actor">
                  <span title={actor.steps.join(" › ")}>
                    <span class="muted">[{actor.subtask}]</span> {actor.steps.join(" › ")}
                  </span>
                  <LoadBar {...actor} />
                  <span class="number">{compact(actor.recordsPerSecond)}/s</span>
                </div>
              ))}
          </div>
        ))}
      </Scroller>
    </Panel>
  );
}

export function Hosts({ status: { cluster } }: Props) {
  if (!cluster) return null;
  const rows = cluster.hosts.map(({ name, share, lag, tasks }) => [
    formatHost(name, cluster.host),
    formatShare(share),
    formatNumber(lag),
    tasks.map((task) => (task.state === "running" ? task.name : `${task.name} (${task.state})`)).join(", "),
  ]);
  const backlog = formatBytes(cluster.backlogBytes);
  return (
    <Panel title="Hosts" aside={`${backlog} waiting in the topics. The other figures are this host's`} wide>
      <Table label="The cluster's hosts" head={["Host", "#Share", "#Lag (batches)", "Tasks"]} rows={rows} />
    </Panel>
  );
}

export function Checkpoints({ status: { checkpoints } }: Props) {
  const { completed, aborted, history } = checkpoints;
  const longest = Math.max(1, ...history.map(({ durationMs = 0 }) => durationMs));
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
      : [checkpointId, `${clock(time)}, aborted waiting for ${waitingFor?.join(", ")}`, "–", "–", "–"];
  });
  return (
    <Panel title="Checkpoints" aside={`${formatNumber(completed)} completed, ${aborted} aborted`}>
      <div class="columns" aria-hidden="true">
        {history.map(({ outcome, durationMs = longest }) => (
          <span class={outcome} style={{ height: formatShare(durationMs / longest) }} />
        ))}
      </div>
      <div class="short">
        <Table
          label="Checkpoint history"
          head={["Id", "Time", "#Duration", "#Alignment", "#Written"]}
          rows={rows}
        />
      </div>
    </Panel>
  );
}

export function Skew({ status: { steps, actors } }: Props) {
  const keyed = steps.filter(({ inputs }) => inputs[0]?.routing === "key");
  return (
    <Panel title="Skew and hot keys" aside="keys are sampled">
      {keyed.length === 0 && <Empty>The job has no keyed step.</Empty>}
      {keyed.map(({ id, chain, recordsPerSecond, hotKeys }) => (
        <div class="skew">
          <h3>{id}</h3>
          <Shares
            rows={actors
              .filter((actor) => actor.chain === chain)
              .map((actor) => [`subtask ${actor.subtask}`, actor.recordsPerSecond / (recordsPerSecond || 1)])}
          />
          {hotKeys.length === 0 ? (
            <p class="muted">No key stands out.</p>
          ) : (
            <Shares rows={hotKeys.map(({ key, share }) => [key, share])} isCode />
          )}
        </div>
      ))}
    </Panel>
  );
}

function Shares({ rows, isCode }: { rows: [name: string, share: number][]; isCode?: boolean }) {
  return (
    <div>
      {rows.map(([name, share]) => (
        <div class="share">
          {isCode ? <code title={name}>{name}</code> : <span>{name}</span>}
          <LoadBar busy={share} />
          <span class="number">{formatShare(share)}</span>
        </div>
      ))}
    </div>
  );
}

export function Watermarks({ status: { steps } }: Props) {
  const splits = steps
    .flatMap(({ id: step, splits }) => splits.map((split) => ({ step, ...split })))
    .sort((a, b) => (a.watermark ?? -Infinity) - (b.watermark ?? -Infinity) || 0);
  const rows = [
    ...splits.map(({ step, id, status, watermark }) => [
      step,
      <code>{id}</code>,
      status,
      timeOrDash(watermark),
    ]),
    ...steps
      .filter(({ watermark }) => watermark !== null)
      .map(({ id, watermark }) => [id, "", "", timeOrDash(watermark)]),
  ];
  return (
    <Panel title="Watermarks" aside="slowest split first">
      {rows.length === 0 ? (
        <Empty>The job has no event time.</Empty>
      ) : (
        <Table
          label="Watermarks by split and step"
          head={["Step", "Split", "Status", "#Watermark"]}
          rows={rows}
        />
      )}
    </Panel>
  );
}

export function Failures({ status: { failures } }: Props) {
  return (
    <Panel title="Failures" aside="newest first">
      {failures.length === 0 && <Empty>Nothing has failed.</Empty>}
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

export function DeadLetters({ status: { deadLetters } }: Props) {
  return (
    <Panel title="Dead letters" aside={`the newest of ${formatNumber(deadLetters.count)}`}>
      {deadLetters.recent.length === 0 ? (
        <Empty>No record has been set aside since this process started.</Empty>
      ) : (
        <Scroller label="Newest dead letters">
          {deadLetters.recent.toReversed().map((line) => (
            <DeadLetter line={line} />
          ))}
        </Scroller>
      )}
    </Panel>
  );
}

function DeadLetter({ line }: { line: string }) {
  try {
    const { step, reason, origin, record } = JSON.parse(line).json;
    return (
      <pre>
        <strong>{[step, origin, reason].filter(Boolean).join(" · ")}</strong>
        {`\n${JSON.stringify(record)}`}
      </pre>
    );
  } catch {
    // It was cut short.
    return <pre>{line}…</pre>;
  }
}

export function Metrics({ status: { metrics } }: Props) {
  const rows = metrics.map(({ name, labels, step, subtask, value, count }) => {
    const pairs = Object.entries(labels).map((pair) => pair.join("="));
    const mean = count
      ? `mean ${Number(((value ?? 0) / count).toPrecision(3))} of ${compact(count)}`
      : undefined;
    return [
      <code>{[name, ...pairs].join(" ")}</code>,
      `${step} [${subtask}]`,
      mean ?? value?.toLocaleString("en") ?? "–",
    ];
  });
  return (
    <Panel title="The job's own metrics" aside={<a href="metrics">all, for Prometheus</a>}>
      {rows.length === 0 ? (
        <Empty>Actors can add counters, gauges and histograms with ctx.metrics.</Empty>
      ) : (
        <Table label="Metrics" head={["Metric", "Actor", "#Value"]} rows={rows} />
      )}
    </Panel>
  );
}
