import { useEffect, useRef, useState } from "preact/hooks";
import { formatNumber, formatTime } from "../../base/format.ts";
import type { RecordSample } from "../../metrics/stats.ts";
import type { JobStatus } from "../../run/status/types.ts";
import { Empty, Panel, Scroller } from "./parts.tsx";
import { usePolled } from "./polling.ts";

const POLL_MS = 1000;

/** Holds a changing value still, while the reader has paused it or has text selected in `frame`. */
function usePause<T>(value: T) {
  const frame = useRef<HTMLDivElement>(null);
  const [isPaused, setPaused] = useState(false);
  const held = useRef(value);
  const selection = getSelection();
  const isSelected = selection?.type === "Range" && frame.current?.contains(selection.anchorNode);
  if (!isPaused && !isSelected) held.current = value;
  const button = (
    <button type="button" class="small" onClick={() => setPaused(!isPaused)}>
      {isPaused ? "Resume" : "Pause"}
    </button>
  );
  return { shown: held.current, frame, button, isPaused };
}

export function Records({ status: { steps }, isLive }: { status: JobStatus; isLive: boolean }) {
  const [step, setStep] = useState("");
  return (
    <Panel title="Records" aside="a sample of what enters a step right now">
      <div class="look-up">
        <select aria-label="Step to look at" onChange={(event) => setStep(event.currentTarget.value)}>
          <option value="">{step ? "Stop looking" : "Choose a step"}</option>
          {steps.map(({ id }) => (
            <option value={id}>{id}</option>
          ))}
        </select>
      </div>
      {step && <Samples key={step} step={step} isLive={isLive} />}
    </Panel>
  );
}

function Samples({ step, isLive }: { step: string; isLive: boolean }) {
  const [records, setRecords] = useState<RecordSample[]>([]);
  const { shown, frame, button, isPaused } = usePause(records);
  const path = `records?${new URLSearchParams({ step })}`;
  const { answer, error } = usePolled<{ records: RecordSample[] }>(path, POLL_MS, isLive && !isPaused);
  useEffect(() => {
    if (answer?.records.length) setRecords(answer.records);
  }, [answer]);
  const news = !answer
    ? "Looking…"
    : answer.records.length === 0
      ? "No record has entered it just now."
      : "Live.";
  return (
    <div ref={frame}>
      <p class="controls muted">
        {isPaused ? "Paused." : isLive ? (error ?? news) : "The job cannot be asked now."} {isLive && button}
      </p>
      <Scroller label="Sampled records">
        {shown.map(({ subtask, timestamp, text }) => (
          <pre>
            <span class="muted">{`subtask ${subtask}${timestamp === null ? "" : ` · ${formatTime(timestamp)}`}\n`}</span>
            {text}
          </pre>
        ))}
      </Scroller>
    </div>
  );
}

export function DeadLetters({ status: { deadLetters } }: { status: JobStatus }) {
  const { shown, frame, button } = usePause(deadLetters.recent);
  if (deadLetters.count === 0) return null;
  const aside = (
    <>
      {formatNumber(deadLetters.count)} in all, newest first {shown.length > 0 && button}
    </>
  );
  return (
    <Panel title="Dead letters" aside={aside}>
      <div ref={frame}>
        {shown.length === 0 ? (
          <Empty>All are from before this process started.</Empty>
        ) : (
          <Scroller label="Newest dead letters">
            {shown.toReversed().map((line) => (
              <DeadLetter line={line} />
            ))}
          </Scroller>
        )}
      </div>
    </Panel>
  );
}

function DeadLetter({ line }: { line: string }) {
  try {
    const { step, reason, origin, record } = JSON.parse(line).json;
    return (
      <pre>
        <strong>{[step, origin, reason].filter(Boolean).join(" · ")}</strong>
        {`\n${JSON.stringify(record, null, 1)?.replace(/\n */g, " ")}`}
      </pre>
    );
  } catch {
    // It was cut short.
    return <pre>{line}…</pre>;
  }
}
