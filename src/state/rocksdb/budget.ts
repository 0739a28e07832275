const MB = 2 ** 20;

/** How the memory budget of one keyed subtask is spent. */
export interface Budget {
  memtableBytes: number;
  cacheBytes: number;
}

/** What RocksDB takes once it is busy, whatever its settings. */
const FIXED_BYTES = 32 * MB;

/** One takes writes while the other is flushed. */
export const MEMTABLES = 2;

/** What is left over is for uploads, the buffers of compactions, and the garbage of evicted values. */
export function splitBudget(memoryBytes: number, subtasks: number): Budget {
  const usable = Math.max(memoryBytes - FIXED_BYTES, memoryBytes * 0.7);
  const share = usable / subtasks;
  return {
    memtableBytes: Math.ceil(Math.min((share * 0.5) / MEMTABLES, 128 * MB)),
    cacheBytes: Math.ceil(share * 0.2),
  };
}
