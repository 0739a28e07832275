// Reads the memory that the next records will need, so that their cache misses overlap. The fewer
// instructions lie between two reads, the more misses the processor has in flight. So the keys are sorted by
// shard, and each level of pointers is read by an unrolled loop over one array, at places worked out before.
// The results mean nothing, but must be kept, or the compiler would drop the reads.

import { specialize } from "../../base/specialize.ts";
import type { Fields } from "../../codec/fields.ts";
import { keyGroupOf } from "../key-groups.ts";
import type { Shard } from "./shard.ts";
import { MAX_SHARDS, type Shards } from "./shards.ts";

export const MAX_PREFETCH = 256;
/** Shard `i` has the entries of these arrays from `i * ROW` up to `ends[i]`. */
const ROW = MAX_PREFETCH + 16;
const hashes = new Int32Array(MAX_SHARDS * ROW);
const slots = new Int32Array(MAX_SHARDS * ROW);
const ends = new Int32Array(MAX_SHARDS);

/** Reads what the entries at `slots[start]` up to `slots[end]` lead to. Any of them may be empty. */
export type ReadEntries = (shard: Shard, slots: Int32Array, start: number, end: number) => number;

export function prefetch(
  shards: Shards,
  given: Int32Array,
  from: number,
  count: number,
  namespace: number,
  readEntries: ReadEntries | undefined,
): number {
  const { all } = shards;
  sortByShard(shards, given, from, count);
  let sum = 0;
  for (let i = 0; i < all.length; i++) placeKeys(all[i], i * ROW, ends[i], namespace);
  for (let i = 0; i < all.length; i++) sum |= readSlots(all[i], i * ROW, ends[i]);
  for (let i = 0; i < all.length; i++) sum |= readContents(all[i], i * ROW, ends[i], readEntries);
  return sum;
}

function sortByShard({ all, indexes }: Shards, given: Int32Array, from: number, count: number): void {
  if (all.length === 1) {
    for (let i = 0; i < count; i++) hashes[i] = given[from + i];
    ends[0] = count;
  } else {
    for (let i = 0; i < all.length; i++) ends[i] = i * ROW;
    for (let i = 0; i < count; i++) {
      const hash = given[from + i];
      hashes[ends[indexes[keyGroupOf(hash, indexes.length)]]++] = hash;
    }
  }
}

/** The loops that read take four at a time, so the last four are filled up. */
function placeKeys(shard: Shard, start: number, end: number, namespace: number): void {
  if (shard.namespaces === undefined) for (let i = start; i < end; i++) slots[i] = shard.home(hashes[i]);
  else for (let i = start; i < end; i++) slots[i] = shard.home(shard.mix(hashes[i], namespace));
  for (let i = end; (i & 3) !== 0; i++) slots[i] = slots[start];
}

function readSlots({ ints, keys, refs, stamps, namespaces }: Shard, start: number, end: number): number {
  let sum = 0;
  for (let i = start; i < end; i += 4) {
    sum |= ints[slots[i] << 2] | ints[slots[i + 1] << 2] | ints[slots[i + 2] << 2] | ints[slots[i + 3] << 2];
  }
  if (keys !== undefined) sum |= readPointers(keys, start, end);
  if (refs !== undefined) sum |= readPointers(refs, start, end);
  if (stamps !== undefined) sum |= readNumbers(stamps, start, end);
  if (namespaces !== undefined) sum |= readNumbers(namespaces, start, end);
  return sum;
}

/** Goes on to the next slot without a branch, which could not be predicted. */
function passOtherKeys({ ints, mask }: Shard, start: number, end: number): void {
  for (let i = start; i < end; i++) {
    const difference = ints[slots[i] << 2] ^ hashes[i];
    slots[i] = (slots[i] + ((difference | (0 - difference)) >>> 31)) & mask;
  }
}

function readContents(shard: Shard, start: number, end: number, readEntries?: ReadEntries): number {
  const { keys, refs } = shard;
  if (keys === undefined && refs === undefined && readEntries === undefined) return 0;
  passOtherKeys(shard, start, end);
  const sum = keys === undefined ? 0 : readTargets(keys, start, end);
  return sum | (readEntries ?? readValues)(shard, slots, start, end);
}

/** Reads the first word of each value. */
export const readValues: ReadEntries = ({ refs }, _, start, end) =>
  refs ? readTargets(refs, start, end) : 0;

/** For values like this one. Each table has a copy, which sees few shapes. */
export function readerFor(value: object): ReadEntries {
  if (Array.isArray(value)) return specialize(readingArrays)();
  // The keys of a typed array would be a string for each of its elements.
  const names = value.constructor === Object ? Object.keys(value) : [];
  return specialize(readingField)(names.at(-1) ?? "");
}

/** Reads the start, middle and end of each. */
function readingArrays(): ReadEntries {
  const look = (item: unknown) => ((typeof item === "number" ? item < 0 : item === true) ? 1 : 0);
  return ({ refs }, slots, start, end) => {
    let sum = 0;
    for (let i = start; i < end && refs !== undefined; i++) {
      const items = refs[slots[i]];
      if (!Array.isArray(items) || items.length === 0) continue;
      sum |= look(items[0]) | look(items[items.length >> 1]) | look(items[items.length - 1]);
    }
    return sum;
  };
}

/** Most objects lie in two cache lines, and the last field is in the second. */
function readingField(name: string): ReadEntries {
  return ({ refs }, slots, start, end) => {
    let sum = 0;
    for (let i = start; i < end && refs !== undefined; i++) {
      const value = refs[slots[i]] as Fields | undefined;
      if (value?.constructor !== Object) continue;
      const field = value[name];
      // V8 drops a read whose comparison it can decide from the field's type.
      if (typeof field === "number" ? field < 0 : field === true) sum++;
    }
    return sum;
  };
}

function readNumbers(numbers: Float64Array, start: number, end: number): number {
  let sum = 0;
  for (let i = start; i < end; i += 4)
    sum += numbers[slots[i]] + numbers[slots[i + 1]] + (numbers[slots[i + 2]] + numbers[slots[i + 3]]);
  return sum === 0.5 ? 1 : 0;
}

function readPointers(side: unknown[], start: number, end: number): number {
  for (let i = start; i < end; i += 4) {
    if (side[slots[i]] === true || side[slots[i + 1]] === true) return 1;
    if (side[slots[i + 2]] === true || side[slots[i + 3]] === true) return 1;
  }
  return 0;
}

/** `typeof` reads the first word of what a pointer leads to. */
function readTargets(side: unknown[], start: number, end: number): number {
  for (let i = start; i < end; i += 4) {
    if (typeof side[slots[i]] === "symbol" || typeof side[slots[i + 1]] === "symbol") return 1;
    if (typeof side[slots[i + 2]] === "symbol" || typeof side[slots[i + 3]] === "symbol") return 1;
  }
  return 0;
}
