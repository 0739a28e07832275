import type { Boot } from "./thread.ts";

const WORKER_ENTRY = new URL("../../actors/threads/worker-entry.js", import.meta.url);
/** V8 grows it to this only under load. Half as much costs about a tenth of the speed, and more buys little. */
const YOUNG_MB = 24;

/** `heapBytes` limits the old generation. */
export function workerBoot(heapBytes?: number, entry = WORKER_ENTRY): Boot {
  const resourceLimits = {
    ...(heapBytes && { maxOldGenerationSizeMb: Math.ceil(heapBytes / 2 ** 20) }),
    maxYoungGenerationSizeMb: YOUNG_MB,
  };
  return { entry: entry.href, resourceLimits };
}
