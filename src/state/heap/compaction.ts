import type { PartRequest } from "../backend.ts";
import { byteLength, type StoredRows } from "../format/layout.ts";
import type { HeapTable } from "./table.ts";

/** Bounds the blobs that a restore reads. A full snapshot this often adds 2% to each of the others. */
export const MAX_DELTAS = 48;
/** Below this, a chain of changes saves too little to be worth its blobs. */
const SMALL_BYTES = 4096;

export type SnapshotMode = "keep" | "changes" | "full";

/** What a snapshot should write of each table. `stored` is what the previous one holds, if that can be built on. */
export function planSnapshot(
  tables: readonly { table: HeapTable; stored: StoredRows | undefined }[],
  { portable, standalone }: PartRequest,
): SnapshotMode[] {
  if (standalone) return tables.map(() => "full");
  const plans = tables.map(({ table, stored }) => (stored ? planTable(table, stored, portable) : "full"));
  if (plans.every((plan) => plan === "keep")) return plans;
  // A blob is written anyway. Small tables move into it, so that they keep no old file alive.
  return tables.map(({ stored }, i) =>
    stored && byteLength(stored.sections) < SMALL_BYTES ? "full" : plans[i],
  );
}

function planTable(table: HeapTable, stored: StoredRows, portable: boolean): SnapshotMode {
  const changes = table.shards.all.reduce((sum, shard) => sum + shard.changed, table.removed.length / 3);
  // A savepoint outlives the job, so it should not carry what has been removed.
  if (portable && (changes > 0 || stored.deltas > 0)) return "full";
  if (changes === 0) return "keep";
  // A new entry makes nothing stale.
  const mostlyChanged = (changes - Math.max(0, table.size - stored.entries)) * 2 > table.rowCount;
  const mostlyStale =
    stored.count + changes > table.rowCount * 2 || byteLength(stored.sections) > stored.baseBytes * 2;
  return mostlyChanged || mostlyStale || stored.deltas >= MAX_DELTAS ? "full" : "changes";
}
