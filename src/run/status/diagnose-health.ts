import type { PendingCheckpoint } from "../../../actors/job-spec.ts";
import { formatCount, formatDuration } from "../../base/format.ts";
import { JobFailure } from "../failure.ts";
import { type Activity, maxBy, type Observation, perSecond } from "./activity.ts";
import { awaitsReader } from "./diagnose-records.ts";
import type { Finding } from "./types.ts";

const SLOW_CHECKPOINT_MS = 3000;
/** So many failures within this time are a pattern, though the job got on between them. */
const REPEATED = { failures: 2, withinMs: 5 * 60_000 };
/** An actor that has waited this long for one step is stuck, and not merely slow. */
const STUCK_MS = 1000;

/** Why the job, or its checkpoints, get no further. */
export function diagnoseHealth(observation: Observation): Finding[] {
  return [...trouble(observation), ...blockedThreads(observation), ...slowCheckpoint(observation)];
}

function trouble(observation: Observation): Finding[] {
  const { record } = observation;
  const { outage, failures, failuresSinceCheckpoint, state } = record;
  if (outage) {
    const who = outage.step === undefined ? "The job" : `"${outage.step}"`;
    const lasted = formatDuration(Date.now() - outage.since);
    return [
      {
        kind: "outage",
        level: "warning",
        step: outage.step,
        since: outage.since,
        message: `${who} has been waiting for a server for ${lasted}: ${outage.message}`,
        advice: "Nothing is lost. The job keeps trying, and goes on when the server is back.",
      },
    ];
  }
  const newest = failures.at(-1);
  if (!newest || (state !== "restarting" && failuresSinceCheckpoint < 2))
    return repeatedFailures(observation);
  const { failure: last, time, restartInMs = 0 } = newest;
  const leftS = Math.ceil((time + restartInMs - Date.now()) / 1000);
  const when = leftS > 0 ? ` in ${formatDuration(1000 * leftS)}` : "";
  const remedy =
    failuresSinceCheckpoint > 1 ? " A record that fails it each time needs a fix in the code." : "";
  const count = formatCount(failuresSinceCheckpoint, "failure");
  return [
    {
      kind: "failing",
      level: "warning",
      step: last.step,
      subtask: last.subtask,
      since: failures.at(-failuresSinceCheckpoint)?.time ?? failures[0].time,
      message: `${count} since the last checkpoint. ${new JobFailure(last).message}`,
      advice: `The job restarts from that checkpoint${when}.${remedy}`,
    },
  ];
}

function repeatedFailures({ record }: Observation): Finding[] {
  const now = Date.now();
  const recent = record.failures.filter(
    ({ time, failure }) => now - time < REPEATED.withinMs && failure.error.fields.code !== "THREAD_KILLED",
  );
  if (recent.filter(({ isFirst }) => isFirst).length < REPEATED.failures) return [];
  const [{ time: since }, { failure }] = [recent[0], recent[recent.length - 1]];
  return [
    {
      kind: "failing",
      level: "warning",
      step: failure.step,
      subtask: failure.subtask,
      since,
      message: `The job keeps failing: ${formatCount(recent.length, "failure")} in ${formatDuration(now - since)}. ${new JobFailure(failure).message}`,
      advice: "Each time it goes back to a checkpoint, so nothing is lost, but its output is delayed.",
    },
  ];
}

function blockedThreads({ record, plan }: Observation): Finding[] {
  return record.blockedThreads.map(({ thread, forMs }) => {
    const steps = plan.chains.flatMap(({ steps, threads }) => (threads.includes(thread) ? steps : []));
    const names = steps.map((step) => `"${plan.steps[step].id}"`).join(", ");
    return {
      kind: "blocked-thread",
      level: "warning",
      since: Date.now() - forMs,
      message: `Thread ${thread} has not answered for ${formatDuration(forMs)}. It runs ${names}.`,
      advice: "A handler is blocking it. Make that work async, or give its step ownThreads.",
    };
  });
}

function slowCheckpoint(observation: Observation): Finding[] {
  const { record, job } = observation;
  const { pending } = record;
  const { everyMs, timeoutMs } = job.spec.settings.checkpoint;
  const slowMs = Math.min(Math.max(SLOW_CHECKPOINT_MS, everyMs), timeoutMs / 2);
  if (!pending || pending.ageMs < slowMs || record.outage) return [];
  // That has a finding of its own.
  if (
    pending.phase === "committing" &&
    observation.steps.flat().some((step) => awaitsReader(observation, step))
  )
    return [];
  const { message, ...rest } = causeOf(pending, observation);
  const lead = `Checkpoint ${pending.checkpointId} has been waiting for ${formatDuration(pending.ageMs)}`;
  return [
    {
      kind: "checkpoint",
      level: "warning",
      since: Date.now() - pending.ageMs,
      ...rest,
      message: `${lead} ${message}.`,
    },
  ];
}

function causeOf(
  { phase, waitingFor }: PendingCheckpoint,
  { actors, plan, record }: Observation,
): Pick<Finding, "message" | "advice" | "step" | "subtask"> {
  if (phase === "storing") {
    return { message: "for the checkpoint store", advice: "Look at the speed of its disk or server." };
  }
  const isAwaited = ({ chain, subtask }: Activity) =>
    phase === "committing" || waitingFor.some((name) => name.chain === chain && name.subtask === subtask);
  const stuck = maxBy(actors.filter(isAwaited), ({ last }) => last.waitingIn?.forMs ?? 0);
  if (stuck?.last.waitingIn && stuck.last.waitingIn.forMs >= STUCK_MS) {
    const { step, forMs } = stuck.last.waitingIn;
    const { id } = plan.steps[step];
    return {
      step: id,
      subtask: stuck.subtask,
      message: `for "${id}" (subtask ${stuck.subtask}), whose async work has not returned in ${formatDuration(forMs)}`,
      advice: "No output is committed until it does. Give what it awaits a timeout.",
    };
  }
  if (phase === "committing") {
    return { message: "for its sinks to commit", advice: "Look at the speed of what they write to." };
  }
  // Those further down wait only for its barrier.
  const { chain, subtask } = waitingFor[0];
  const thread = plan.chains[chain].threads[subtask];
  if (record.blockedThreads.some((blocked) => blocked.thread === thread))
    return { subtask, message: `for thread ${thread}`, advice: "No output is committed until it answers." };
  const actor = actors.find((actor) => actor.chain === chain && actor.subtask === subtask);
  const busiest = maxBy(actor?.steps ?? [], ({ running = 0, awaiting }) => running + awaiting);
  const id = busiest?.id ?? plan.steps[plan.chains[chain].steps[0]].id;
  const who = { step: id, subtask, message: `for "${id}" (subtask ${subtask})` };
  const queued = actor?.last.queued ?? 0;
  const leftMs = actor?.records ? (queued * 1000) / perSecond(actor.records, actor) : 0;
  if (leftMs < STUCK_MS) {
    return { ...who, advice: "It has much changed state to write, or is in the middle of a long record." };
  }
  const left = formatDuration(leftMs);
  return {
    ...who,
    message: `${who.message}, which has ${formatCount(queued, "record")} queued, about ${left} of work`,
    advice: "They were sent while it was faster. Once they are through, its queue is kept short.",
  };
}
