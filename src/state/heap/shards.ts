import type { GroupRange } from "../backend.ts";
import { firstHashOf } from "../int-keys.ts";
import { keyGroupOf } from "../key-groups.ts";
import { EMPTY_SHARD, isPacked, Shard } from "./shard.ts";

export interface TableOptions {
  namespaced: boolean;
  keyGroups: number;
  /** The key groups that this subtask owns. */
  groups: GroupRange;
  seed: number;
}

/** A shard that is full at this size or above is split, so that growing never takes long. */
const SPLIT_SIZE = 50_000;
/**
 * The first split comes sooner and makes more parts. A snapshot is written shard by shard, so that after a
 * rescale each subtask reads only the shards that it needs.
 */
const FIRST_SPLIT = { size: 32_768, parts: 4 };
export const MAX_SHARDS = 128;
const DENSE_SHARDS = 16;
const MAX_STRIPES = 8192;
const SMALLEST_CAPACITY = 16;

/**
 * The shards of one table. The range of hashes is cut into stripes, and each shard has a run of them.
 * There are no more shards than the size needs, so that they themselves stay in the processor's cache.
 */
export class Shards {
  /** In order of hash. A shard is replaced in its place, by one or by several. */
  readonly all: Shard[] = [EMPTY_SHARD];
  /** The shard of each stripe, which is `keyGroupOf(hash, byStripe.length)`. One stripe until the first split. */
  byStripe: Shard[] = [EMPTY_SHARD];
  /** The same shards, by their index in `all`. */
  indexes = new Uint8Array(1);
  /** Set until the first split. It spares a look-up two dependent reads. */
  only: Shard | undefined = EMPTY_SHARD;
  /** The first stripe of each shard. */
  private readonly starts = [0];
  /** During a restore, how many entries each shard will get. */
  private expected = 0;
  private readonly options: TableOptions;
  /** Counts an entry that has moved towards its new shard's `changed` and `pending`. */
  private readonly recount: (from: Shard, flags: number, to: Shard) => void;

  constructor(options: TableOptions, recount: Shards["recount"]) {
    this.options = options;
    this.recount = recount;
  }

  /** The shards that may hold keys of these key groups. */
  covering({ start, end }: GroupRange): Shard[] {
    const { keyGroups } = this.options;
    const last = this.indexOf(firstHashOf(end, keyGroups) - 1);
    return this.all.slice(this.indexOf(firstHashOf(start, keyGroups)), last + 1);
  }

  forEachPacked(visit: (shard: Shard, slot: number) => void): void {
    for (const shard of this.all)
      for (let slot = 0; slot < shard.capacity; slot++) if (isPacked(shard, slot)) visit(shard, slot);
  }

  /** Replaces the full shard where this hash belongs. */
  grow(hash: number): void {
    const index = this.indexOf(hash);
    const { size } = this.all[index];
    const split = this.all.length === 1 ? FIRST_SPLIT : { size: SPLIT_SIZE, parts: 2 };
    if (size < split.size || !this.split(index, split.parts)) this.resize(index, size + 1);
  }

  /** Makes ready for this many entries. Zero ends that. */
  expect(entries: number): void {
    if (entries > FIRST_SPLIT.size)
      this.split(0, Math.max(FIRST_SPLIT.parts, 2 ** Math.ceil(Math.log2(entries / SPLIT_SIZE))));
    this.expected = Math.ceil(entries / this.all.length);
  }

  resize(index: number, size: number): void {
    this.replace(index, [this.starts[index]], [Math.max(size, this.expected)]);
  }

  /** Returns false if the shard cannot be split. */
  private split(index: number, wanted: number): boolean {
    const { keyGroups, groups } = this.options;
    if (this.byStripe.length === 1) {
      const stripes = Math.round((MAX_SHARDS * keyGroups) / (groups.end - groups.start));
      this.byStripe = Array.from({ length: Math.min(stripes, MAX_STRIPES) }, () => this.all[0]);
      this.indexes = new Uint8Array(this.byStripe.length);
    }
    const first = Math.max(this.starts[index], this.stripeOf(firstHashOf(groups.start, keyGroups)));
    const end = Math.min(this.endOf(index), this.stripeOf(firstHashOf(groups.end, keyGroups) - 1) + 1);
    const parts = Math.min(wanted, end - first, MAX_SHARDS + 1 - this.all.length);
    if (parts < 2) return false;
    const starts = Array.from({ length: parts }, (_, i) => first + Math.floor((i * (end - first)) / parts));
    starts[0] = this.starts[index];
    const counts = new Int32Array(this.byStripe.length);
    const { ints } = this.all[index];
    for (let at = 0; at < ints.length; at += 4) if (ints[at + 1] !== 0) counts[this.stripeOf(ints[at])]++;
    const sizes = starts.map((start, i) => counts.subarray(start, starts[i + 1]).reduce((a, b) => a + b));
    // With room to spare, or some parts would have to grow at once.
    const roomy = sizes.map((size) => Math.ceil(size * 1.25));
    this.replace(index, starts, roomy);
    return true;
  }

  private replace(index: number, starts: number[], sizes: number[]): void {
    const old = this.all[index];
    const end = this.endOf(index);
    const parts = starts.map((start, i) => this.create(start, sizes[i]));
    for (const [i, part] of parts.entries()) this.byStripe.fill(part, starts[i], starts[i + 1] ?? end);
    this.all.splice(index, 1, ...parts);
    this.only = this.all.length === 1 ? parts[0] : undefined;
    this.starts.splice(index, 1, ...starts);
    for (let i = index; i < this.all.length; i++) this.indexes.fill(i, this.starts[i], this.endOf(i));
    this.moveFrom(old);
  }

  private moveFrom(old: Shard): void {
    const { ints, capacity } = old;
    for (let slot = 0; slot < capacity; slot++) {
      const flags = ints[slot * 4 + 1];
      if (flags === 0) continue;
      const shard = this.byStripe[this.stripeOf(ints[slot * 4])];
      shard.adopt(old, slot);
      this.recount(old, flags, shard);
    }
  }

  private create(start: number, size: number): Shard {
    if (size === 0) return EMPTY_SHARD;
    // Limits differ so that shards, which fill evenly, do not all grow at the same moment.
    const spread = this.byStripe.length === 1 ? 0.5 : (start * 0.618034) % 1;
    // Only a large table trades longer probes for memory.
    const load = this.all.length < DENSE_SHARDS ? 0.4 + 0.2 * spread : 0.5 + 0.25 * spread;
    let capacity = SMALLEST_CAPACITY;
    while (Math.floor(capacity * load) < size) capacity *= capacity < 1024 ? 4 : 2;
    return new Shard(capacity, load, this.options.seed, this.options.namespaced);
  }

  private stripeOf(hash: number): number {
    return keyGroupOf(hash, this.byStripe.length);
  }

  private indexOf(hash: number): number {
    return this.indexes[this.stripeOf(hash)];
  }

  private endOf(index: number): number {
    return this.starts[index + 1] ?? this.byStripe.length;
  }
}
