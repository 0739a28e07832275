import { type Boot, bootAhead } from "../../actors/threads/thread.ts";
import { workerBoot } from "../../actors/threads/worker-boot.ts";
import { availableCores } from "../base/cores.ts";
import type { RunOptions } from "./prepare.ts";
import { FEW_THREADS } from "./small-input.ts";

const SUPERVISOR_ENTRY = new URL("../../actors/threads/supervisor-entry.js", import.meta.url);
const CLUSTER_ENTRY = new URL("../cluster/host-entry.js", import.meta.url);

type Width = Pick<RunOptions, "parallelism" | "threads" | "cluster">;

/** How many workers start before the job has said how many it wants. The options are still unchecked. */
export function earlyThreadsOf({ parallelism, threads }: Width): number {
  const limits = [threads, parallelism].map((count) => Number(count) || FEW_THREADS);
  return Math.min(FEW_THREADS, availableCores(), ...limits);
}

export function supervisorBoot(options: Width): Boot {
  if (options.cluster !== undefined) return { entry: CLUSTER_ENTRY.href, resourceLimits: {} };
  return {
    entry: SUPERVISOR_ENTRY.href,
    // Records do not pass through it, as they do through a cluster's host.
    resourceLimits: { maxYoungGenerationSizeMb: 3 },
    children: Array.from({ length: earlyThreadsOf(options) }, () => workerBoot()),
  };
}

/** For a command that is about to start a job with these options: its threads boot while it loads the rest. */
export function bootThreads(options: Width): void {
  bootAhead([supervisorBoot(options)]);
}
