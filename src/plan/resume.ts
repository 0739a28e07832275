import { refusal } from "../base/errors.ts";
import type { Manifest, StepSnapshot } from "../checkpoint/manifest.ts";
import { inFlightStepOf, isInFlightStep } from "./in-flight.ts";
import { sourcesOf } from "./plan.ts";
import type { StepShape } from "./shape.ts";

/** What of a job decides whether a checkpoint is its own. */
export interface JobOutline {
  jobName: string;
  steps: StepShape[];
  /** By step, for sources. */
  sourceDigests: (string | undefined)[];
  /** By step, the digests of a source's other identities. */
  aliasDigests?: string[][];
  discardState: readonly string[];
}

/** Whether a stored digest is that of the source at this step. */
export function isSameSource(job: JobOutline, index: number, digest: string | undefined): boolean {
  return digest === job.sourceDigests[index] || job.aliasDigests?.[index].includes(digest as string) === true;
}

function holdsState(step: StepSnapshot): boolean {
  const declares = step.subtasks.some(
    ({ operator, keyed }) => operator?.states.length || keyed?.states.length,
  );
  return declares || step.collected.length > 0;
}

/** State that was made from data has no kind of step, and fits any. */
function isOfKind(stored: StepSnapshot, kind: string): boolean {
  return stored.kind === kind || stored.kind === "";
}

/** Discarding happens once: the same option again, on a restart or a resume, spares what has been stored since. */
export function discardsDue(manifest: Manifest, job: JobOutline): string[] {
  return job.discardState.filter((name) => !manifest.discarded.includes(name));
}

/** In `discardState`: how far event time has come in every step, and nothing else. */
const ALL_WATERMARKS = "@watermarks";
const WATERMARK_STATES = ["$clocks", "$watermark", "$closed"];

/** The states of one step among names such as `"step/state"`. */
export function discardsOf(stepId: string, names: readonly string[]): string[] {
  return names.flatMap((name) => {
    if (name === ALL_WATERMARKS) return WATERMARK_STATES;
    return name.startsWith(`${stepId}/`) ? name.slice(stepId.length + 1) : [];
  });
}

function isInFlightTo(step: StepShape, stored: StepSnapshot): boolean {
  const { id, kind } = inFlightStepOf(step);
  return stored.id === id && stored.kind === kind;
}

/** By step of the job, the records that were in flight to it. */
export function matchInFlight(manifest: Manifest, job: JobOutline): (StepSnapshot | undefined)[] {
  const kept = manifest.steps.filter(
    (stored) => isInFlightStep(stored) && !discardsDue(manifest, job).includes(stored.id),
  );
  return job.steps.map((step) => kept.find((stored) => isInFlightTo(step, stored)));
}

/** Why the job cannot take over a stored step, if it cannot. */
export function mismatchOf(
  stored: StepSnapshot,
  job: JobOutline,
): "missing" | "other-kind" | "other-source" | undefined {
  if (isInFlightStep(stored))
    return job.steps.some((step) => isInFlightTo(step, stored)) ? undefined : "missing";
  const index = job.steps.findIndex((step) => step.stateful && step.id === stored.id);
  if (index < 0) return holdsState(stored) ? "missing" : undefined;
  if (!isOfKind(stored, job.steps[index].kind)) return holdsState(stored) ? "other-kind" : undefined;
  const sameSource = stored.sourceDigest === undefined || isSameSource(job, index, stored.sourceDigest);
  return sameSource ? undefined : "other-source";
}

/** By step of the job, what it restores. Refuses to leave state behind, unless that was asked for. */
export function matchSteps(manifest: Manifest, job: JobOutline, where: string): (StepSnapshot | undefined)[] {
  const claimed = new Map<string, StepSnapshot>();
  for (const stored of manifest.steps) {
    const mismatch = mismatchOf(stored, job);
    if (!mismatch && !discardsDue(manifest, job).includes(stored.id)) claimed.set(stored.id, stored);
    if (!mismatch || job.discardState.includes(stored.id)) continue;
    const discard = `list "${stored.id}" in discardState (--discard-state)`;
    if (mismatch === "other-source") {
      throw refusal(
        "SOURCE_CHANGED",
        `${where} holds an unfinished job whose source "${stored.id}" read something else than it would now. ` +
          "Run it with the earlier input to finish it, or start over with the fresh option (--fresh). " +
          `To keep the other state and read the new input from its start, ${discard}.`,
      );
    }
    if (isInFlightStep(stored)) {
      throw refusal(
        "UNCLAIMED_STATE",
        `${where} has records in flight, as "${stored.id}", but this job lacks that step or the shuffle before it. ` +
          `Run the earlier job until it has caught up, or ${discard} to drop them.`,
      );
    }
    const now =
      mismatch === "missing" ? "this job lacks that step" : `that step is no longer a ${stored.kind} step`;
    // One query is several steps, which would otherwise be refused one run at a time.
    const others = manifest.steps
      .filter((other) => other !== stored && mismatchOf(other, job) && !job.discardState.includes(other.id))
      .map(({ id }) => `"${id}"`);
    throw refusal(
      "UNCLAIMED_STATE",
      `${where} has state for "${stored.id}", but ${now}. Restore the step, ${discard}, ` +
        "or start over with the fresh option (--fresh)." +
        (others.length > 0 ? ` The job has no place for the state of ${others.join(", ")} either.` : ""),
    );
  }
  const restored = job.steps.map((step) => {
    const stored = claimed.get(step.id);
    return step.stateful && stored && isOfKind(stored, step.kind) ? stored : undefined;
  });
  // A step that had ended has more to do if the job now gives it another source.
  const sources = sourcesOf(job.steps);
  return restored.map(
    (stored, index) =>
      stored && {
        ...stored,
        ended: stored.ended && [...sources[index]].every((source) => restored[source]?.ended),
      },
  );
}

export type Start = "new" | "resume" | "from-savepoint" | "rewind";

/** What a run does with what it finds in its checkpoint folder. */
export function chooseStart(
  jobName: string,
  latest: Manifest | undefined,
  savepoint: Manifest | undefined,
  where: string,
): Start {
  if (!latest || latest.finished) return savepoint ? "from-savepoint" : "new";
  const wayOut = "Use another checkpoint folder, or discard it with the fresh option (--fresh).";
  if (!savepoint) {
    if (latest.jobName === jobName) return "resume";
    throw refusal(
      "OTHER_JOB",
      `${where} holds the unfinished job "${latest.jobName}", not "${jobName}". ${wayOut}`,
    );
  }
  // The same command again, after a crash, goes on rather than back.
  const origin = latest.ancestors.at(-1);
  if (origin?.runId === savepoint.runId && origin.checkpointId === savepoint.checkpointId) return "resume";
  const lineOf = (manifest: Manifest) => [manifest, ...manifest.ancestors].map(({ runId }) => runId);
  if (lineOf(latest).some((runId) => lineOf(savepoint).includes(runId))) return "rewind";
  throw refusal(
    "OTHER_JOB",
    `${where} holds an unfinished job that the savepoint has nothing to do with. ${wayOut}`,
  );
}
