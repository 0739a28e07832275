import type { Boot } from "./thread.ts";

const WORKER_ENTRY = new URL("../../actors/threads/worker-entry.js", import.meta.url);
/** A quarter of Node's default. Records die young, so more only costs memory, which RocksDB's budget counts on. */
const YOUNG_MB = 12;

/** `heapBytes` limits the old generation. */
export function workerBoot(heapBytes?: number, entry = WORKER_ENTRY): Boot {
  const resourceLimits = {
    ...(heapBytes && { maxOldGenerationSizeMb: Math.ceil(heapBytes / 2 ** 20) }),
    maxYoungGenerationSizeMb: YOUNG_MB,
  };
  return { entry: entry.href, resourceLimits };
}
