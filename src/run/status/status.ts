import type { ErrorData } from "../../base/error-data.ts";
import type { StepStats } from "../../metrics/stats.ts";
import { sendsToOf } from "../../plan/addresses.ts";
import { routingOf } from "../../plan/plan.ts";
import { isSource } from "../../plan/shape.ts";
import { KEYED_KINDS, type KeyedKind } from "../../state/kinds.ts";
import { JobFailure } from "../failure.ts";
import type { JobRecord } from "../job-record.ts";
import { type Activity, hotKeysOf, type Observation, perSecond, type StepActivity, sum } from "./activity.ts";
import { diagnose } from "./diagnose.ts";
import { isData, rateBetween, sourceLagOf } from "./measures.ts";
import { progressOf } from "./progress.ts";
import type { ActorStatus, JobStatus, MetricStatus, StepStatus } from "./types.ts";

const finite = (value: number) => (Number.isFinite(value) ? value : null);

/** It is made of measurements and of the graph's shape, so it holds nothing of the job's arguments. */
export function statusOf(observation: Observation): JobStatus {
  const { job, record, plan, actors } = observation;
  const steps = plan.steps.map((_, index) => stepStatus(observation, index));
  const { isLive } = record;
  const sources = steps.filter(isSource);
  return {
    name: job.spec.jobName,
    state: record.state,
    time: Date.now(),
    startedAt: record.startedAt,
    attempt: record.attempt,
    parallelism: record.parallelism ?? job.spec.settings.parallelism,
    threads: plan.threadCount,
    restarts: record.restarts,
    restartsLeft: record.restartsLeft ?? null,
    resumedFrom: record.resumedFrom ?? null,
    staleSince: record.staleSince ?? null,
    silentThreads: record.blockedThreads.map(({ thread }) => thread),
    recordsRead: record.recordsRead,
    recordsPerSecond: sum(sources, (source) => source.recordsPerSecond),
    ...(isLive && record.shares.length > 0 && { input: progressOf(record) }),
    throughput: throughputOf(record),
    findings: diagnose(observation),
    steps,
    actors: actors.map((actor) => actorStatus(actor, record)),
    checkpoints: structuredClone(record.checkpoints),
    savepoints: structuredClone(record.savepoints),
    failures: record.failures.map(({ time, failure, restartInMs }) => ({
      time,
      message: new JobFailure(failure).message,
      stack: stackOf(failure.error),
      restartInMs: restartInMs ?? null,
    })),
    deadLetters: structuredClone(record.deadLetters),
    metrics: steps.flatMap(({ id }, index) =>
      newestOf(observation, index).flatMap((newest) => metricsOf(id, newest)),
    ),
    ...(record.cluster && { cluster: structuredClone(record.cluster) }),
  };
}

function throughputOf({ throughput }: JobRecord): JobStatus["throughput"] {
  return throughput
    .slice(1)
    .map((count, at) => ({ time: count.time, recordsPerSecond: rateBetween(throughput[at], count) }));
}

function stackOf({ name, message, stack, cause }: ErrorData): string {
  return `${stack ?? `${name}: ${message}`}${cause ? `\nCaused by ${stackOf(cause)}` : ""}`;
}

/** The last report of a blocked thread, or of a job that has ended, still stands, but no records flow. */
function rateOf(records: number, actor: Activity, record: JobRecord): number {
  const isBlocked = record.blockedThreads.some(({ thread }) => thread === actor.thread);
  return isBlocked || !record.isLive ? 0 : perSecond(records, actor);
}

type Newest = { subtask: number; stats: StepStats };

/** What a step's subtasks last said, if only in an earlier attempt. */
function newestOf({ steps, record }: Observation, index: number): Newest[] {
  if (record.reports.size === 0) return record.lastKnown.get(index) ?? [];
  return steps[index].map(({ actor, last }) => ({ subtask: actor.subtask, stats: last }));
}

function actorStatus(actor: Activity, record: JobRecord): ActorStatus {
  const { chain, subtask, thread, running, awaiting, blocked } = actor;
  return {
    chain,
    subtask,
    thread,
    steps: actor.steps.map(({ id }) => id),
    recordsPerSecond: rateOf(actor.records, actor, record),
    busy: running + awaiting,
    backpressured: blocked,
    idle: Math.max(0, 1 - running - awaiting - blocked),
    queued: actor.last.queued,
  };
}

function stepStatus(observation: Observation, index: number): StepStatus {
  const { plan, steps, record } = observation;
  const newest = newestOf(observation, index);
  const { id, kind, inputs } = plan.steps[index];
  const subtasks = steps[index];
  const timed = subtasks.filter(({ running, awaiting }) => running !== undefined || awaiting > 0.01);
  const watermarks = newest.map(({ stats }) => stats.watermark);
  return {
    id,
    kind,
    parallelism: plan.parallelism[index],
    chain: plan.chainOf[index],
    inputs: inputs.map(({ from, output }, input) => ({
      from: plan.steps[from].id,
      routing: routingOf(plan, index, input),
      ...(output && { output }),
    })),
    sendsTo: sendsToOf(plan.steps, index),
    ...(plan.steps[index].hasAddress && {
      messages: {
        waiting: sum(subtasks, ({ actor }) => actor.last.messages?.waiting ?? 0),
        delayed: sum(subtasks, ({ actor }) => actor.last.messages?.delayed ?? 0),
      },
    }),
    records: sum(subtasks, ({ last }) => last.records),
    recordsPerSecond: sum(subtasks, ({ records, actor }) => rateOf(records, actor, record)),
    busy: finite(Math.max(...timed.map(({ running = 0, awaiting }) => running + awaiting))),
    hasEventTime: plan.steps[index].timed,
    watermark: finite(Math.min(...watermarks)),
    ...(kind === "source" && { reading: readingOf(subtasks) }),
    states: statesOf(newest),
    splits: newest.flatMap(({ stats, subtask }) =>
      stats.splits.map(({ id, status, highest, watermark }) => ({
        id,
        subtask,
        status,
        highest: finite(highest),
        watermark: finite(watermark),
      })),
    ),
    hotKeys: hotKeysOf(subtasks),
  };
}

function readingOf(subtasks: StepActivity[]): StepStatus["reading"] {
  const reports = subtasks.map(({ actor }) => actor.last);
  const lag = sourceLagOf(reports);
  const total = sum(reports, ({ bytes }) => bytes?.total ?? 0);
  return {
    ...lag,
    done: lag.lagBytes === undefined ? undefined : 1 - lag.lagBytes / total,
    splits: reports.flatMap(({ source }) => source?.splits ?? []),
  };
}

function statesOf(newest: Newest[]): StepStatus["states"] {
  const states = new Map<string, StepStatus["states"][number]>();
  for (const { name, kind, entries } of newest.flatMap(({ stats }) => stats.states.filter(isData))) {
    const keyed = KEYED_KINDS[kind as KeyedKind];
    const queryable = keyed?.namespaced === false && !name.startsWith("$");
    states.set(name, { name, entries: entries + (states.get(name)?.entries ?? 0), queryable });
  }
  return [...states.values()];
}

function metricsOf(step: string, { subtask, stats }: Newest): MetricStatus[] {
  return stats.metrics.map(({ name, kind, labels, value, counts }) => ({
    name,
    kind,
    step,
    subtask,
    labels,
    value: finite(value),
    ...(kind === "histogram" && { count: sum(counts, Number) }),
  }));
}
