import type { StepSnapshot } from "../checkpoint/manifest.ts";
import { ByteReader } from "../codec/bytes.ts";
import type { ReadOptions } from "../codec/classes.ts";
import { fromKeyId, hashKey, type KeyId, toKeyId } from "../codec/key.ts";
import { readValue } from "../codec/value.ts";
import { replayPart } from "../state/backends.ts";
import { storedStates } from "../state/compare.ts";
import type { BlobSource } from "../state/format/blobs.ts";
import { restoredParts } from "../state/format/restore.ts";
import { keyGroupOf } from "../state/key-groups.ts";
import { KEYED_KINDS, type KeyedKind } from "../state/kinds.ts";
import { readOperatorPart } from "../state/operator/restore.ts";
import { type Held, HeldRows } from "./held-rows.ts";
import type { StateEntry, StateLine } from "./lines.ts";

export interface StoredState {
  line: StateLine;
  step: StepSnapshot;
  keyGroups: number;
  /** If given, only entries with one of these keys are read. */
  keys: Set<KeyId> | undefined;
  io: BlobSource & { readOptions: ReadOptions };
}

/** A share of the key groups: keyed state is read in slices, so that it need not fit in memory. */
export interface Slice {
  index: number;
  count: number;
}

const SLICE_BYTES = 8 * 2 ** 20;

export function sliceCount({ line, step, keyGroups }: StoredState): number {
  if (!(line.kind in KEYED_KINDS)) return 1;
  const bytes = step.subtasks
    .flatMap(({ keyed }) => keyed?.blobs ?? [])
    .reduce((sum, blob) => sum + blob.length, 0);
  return Math.min(keyGroups, Math.max(1, Math.ceil(bytes / SLICE_BYTES)));
}

/** The slices that hold the state, or only those that hold the wanted keys. */
export function slicesOf(state: StoredState): Slice[] {
  const { line, keys, keyGroups } = state;
  if (keys && line.kind in KEYED_KINDS) {
    const groups = new Set([...keys].map((key) => keyGroupOf(hashKey(key), keyGroups)));
    return [...groups].map((index) => ({ index, count: keyGroups }));
  }
  const count = sliceCount(state);
  return Array.from({ length: count }, (_, index) => ({ index, count }));
}

export async function readEntries(state: StoredState, slice: Slice): Promise<StateEntry[]> {
  const { line, keys } = state;
  const hasKeys = line.kind in KEYED_KINDS ? line.kind !== "raw" : line.kind === "broadcast";
  if (keys && !hasKeys) return [];
  if (line.kind in KEYED_KINDS) return readKeyed(state, slice);
  if (slice.index > 0) return [];
  if (line.kind === "collected") return readCollected(state);
  const entries = await readOperator(state);
  return keys ? entries.filter(({ key }) => keys.has(toKeyId(key))) : entries;
}

export async function countEntries(state: StoredState): Promise<number> {
  const read = state.line.kind in KEYED_KINDS ? replay : readEntries;
  let count = 0;
  for (const slice of slicesOf(state)) count += (await read(state, slice)).length;
  return count;
}

async function readKeyed(state: StoredState, slice: Slice): Promise<StateEntry[]> {
  const { line, keyGroups } = state;
  const { shape, namespaced } = KEYED_KINDS[line.kind as KeyedKind];
  const toEntry = ({ key, hash, namespace, values, stamps, places }: Held): StateEntry => {
    const { step, state } = line;
    const address = line.kind === "raw" ? { keyGroup: keyGroupOf(hash, keyGroups) } : { key: fromKeyId(key) };
    const entry = { step, state, ...address } as StateEntry;
    if (namespaced) entry.namespace = namespace;
    if (places) entry.value = Array.from(places, ([mapKey, place]) => [fromKeyId(mapKey), values[place]]);
    else entry.value = shape === "value" ? values[0] : values;
    const times = places && line.ttlClock ? Array.from(places.values(), (place) => stamps[place]) : stamps;
    if (line.ttlClock && !times.every(Number.isNaN)) entry.refreshedAt = shape === "value" ? times[0] : times;
    return entry;
  };
  return (await replay(state, slice)).sort(byAddress).map(toEntry);
}

async function replay({ line, step, keyGroups, keys, io }: StoredState, slice: Slice): Promise<Held[]> {
  const rows = new HeldRows(keys);
  const discard = storedStates(step).flatMap(({ name }) => (name === line.state ? [] : name));
  const share = { subtask: slice.index, parallelism: slice.count };
  for (const part of restoredParts({ restored: step, ...share, keyGroups, discard }))
    await replayPart(part, io, () => rows);
  return rows.all();
}

function byAddress(a: Held, b: Held): number {
  if (typeof a.key !== typeof b.key) return typeof a.key === "number" ? -1 : 1;
  return a.key === b.key ? a.namespace - b.namespace : a.key < b.key ? -1 : 1;
}

async function readOperator({ line, step, io }: StoredState): Promise<StateEntry[]> {
  const entries: StateEntry[] = [];
  const name = { step: line.step, state: line.state };
  for (const [subtask, { operator }] of step.subtasks.entries()) {
    const content =
      operator && (await readOperatorPart(operator, io, (state) => state === line.state)).get(line.state);
    // Every subtask holds the same broadcast state.
    if (content instanceof Map)
      return [...content].map(([key, value]) => ({ ...name, key: fromKeyId(key), value }));
    for (const value of content ?? []) entries.push({ ...name, subtask, value });
  }
  return entries;
}

async function readCollected({ line, step, io }: StoredState): Promise<StateEntry[]> {
  const entries: StateEntry[] = [];
  for (const blob of step.collected) {
    for (const reader = new ByteReader(await io.read(blob)); !reader.done; ) {
      entries.push({ step: line.step, state: line.state, value: readValue(reader, io.readOptions) });
    }
  }
  return entries;
}
