import type { JobStatus } from "../../run/status/types.ts";
import { clock, elapsed } from "./format.ts";
import type { Contact } from "./polling.ts";

const NO_ANSWER_MS = 3000;
const WAY_BACK =
  'Once it runs again, "weirflow dashboard" in its folder prints its new address. With the same --ui-port and ' +
  "WEIRFLOW_TOKEN, this page finds it by itself.";

/** How the job is, as far as the page can tell. */
export interface Condition {
  label: string;
  tone: string;
  /** Set unless the figures are live. */
  staleSince?: number;
  hasEnded?: boolean;
  /** Set if the job cannot be asked anything. It stands in the place of the diagnosis. */
  verdict?: { tag: string; message: string; advice: string };
}

const noAnswer = (ms: number) => `no answer for ${elapsed(ms)}`;

export function conditionOf(status: JobStatus, { end, trouble, waitedMs }: Contact): Condition {
  const { state, time } = status;
  const over = (label: string, tone: string, message: string, advice: string, tag = label): Condition => ({
    label,
    tone,
    staleSince: status.staleSince ?? time,
    verdict: { tag, message, advice },
  });
  if (!["starting", "running", "restarting"].includes(state)) {
    const error = end?.error ?? status.failures.at(-1)?.message;
    const advice = state === "finished" ? "All its output is committed." : `${end?.advice ?? ""} ${WAY_BACK}`;
    const verb = state === "finished" || state === "failed" ? state : `was ${state}`;
    const message = `The job ${verb} at ${clock(time)}.${state === "failed" ? ` ${error}` : ""}`;
    const tone = { failed: "error", finished: "healthy" }[state as string] ?? "note";
    return { ...over(state, tone, message, advice), hasEnded: true };
  }
  if (trouble) {
    const advice = `Its process was killed or has crashed, or the network is down. ${WAY_BACK}`;
    return over("lost", "error", `The job has been lost since ${clock(time)}.`, advice);
  }
  if (waitedMs >= NO_ANSWER_MS) {
    const advice = "Its process is suspended, its main thread is blocked, or the network is down.";
    return over(noAnswer(waitedMs), "warning", `The job last answered at ${clock(time)}.`, advice, "silent");
  }
  const staleSince = status.staleSince ?? undefined;
  const hosting = new Set(status.actors.map(({ thread }) => thread));
  const silences = status.findings.filter(({ kind }) => kind === "blocked-thread").map(({ since }) => since);
  if (silences.length >= (hosting.size || status.threads))
    return { label: noAnswer(time - Math.max(...silences)), tone: "warning", staleSince };
  return {
    label: state,
    tone: { running: "healthy", restarting: "warning" }[state as string] ?? "",
    staleSince,
  };
}
