import type { JobOptions } from "../contracts/options.ts";
import { isEndless } from "../contracts/source.ts";
import type { Graph } from "../plan/graph.ts";

/** About what one thread gets through in the time that another takes to start. */
const SMALL = { records: 100_000, bytes: 2 ** 21 };
/** Not one, since a few records may still be a lot of work. */
export const FEW_THREADS = 4;

/** How many threads a job starts if it has not said: one for each core, but few for an input known to be small. */
export function defaultThreads({ steps }: Graph, { parallelism }: JobOptions, cores: number): number {
  const isChosen =
    parallelism !== undefined || steps.some(({ options }) => options.parallelism !== undefined);
  // Messages are work that no source accounts for.
  const takesMessages = steps.some((step) => step.kind === "process" && step.hasAddress);
  if (cores <= FEW_THREADS || isChosen || takesMessages) return cores;
  let share = 0;
  for (const { source } of steps) if (source && share <= 1) share += shareOfSmall(source);
  return share <= 1 ? FEW_THREADS : cores;
}

function shareOfSmall(source: NonNullable<Graph["steps"][number]["source"]>): number {
  if (isEndless(source)) return Infinity;
  if (source.count !== undefined) return source.count / SMALL.records;
  try {
    return (("feed" in source ? undefined : source.measureBytes?.()) ?? Infinity) / SMALL.bytes;
  } catch {
    // The source's check says what is wrong with it.
    return Infinity;
  }
}
