import { detach } from "../codec/copy.ts";
import type { KeyId } from "../codec/key.ts";
import type { KeyedStore } from "../state/step-state.ts";

/** Whose timer it is. An unkeyed actor's timers have no key. */
export interface Owner {
  key: KeyId | undefined;
  hash: number;
}

type Prefetcher = Pick<KeyedStore, "prefetch">;

const NONE = -1;
const FREE = -2;
const FIRST_CAPACITY = 64;
const MAX_RECENT = 16_384;
/** When an entry is taken, its block is read ahead, if half of that has been added since the last time. */
const BLOCK_BITS = 6;
const BLOCK = 1 << BLOCK_BITS;

const blockHashes = new Int32Array(BLOCK);

/**
 * Keys by the time at which each is due, earliest first. It is only an index over what state holds: it
 * is rebuilt on restore, and whoever takes an entry checks that it still stands.
 *
 * Entries that share a time form a chain, and only chains are sorted, in a binary heap. A chain is found
 * through a cache of recent times; a miss merely starts a second chain for that time. Free entries are
 * taken in turn, round and round, so that those added together, which tend to be due together, are neighbours.
 */
export class TimerQueue {
  /** The earliest time, or infinity. */
  next = Number.POSITIVE_INFINITY;
  size = 0;
  /** The 32-bit number that was added with the entry last taken. */
  note = 0;
  private keys!: (KeyId | undefined)[];
  /** Entry `i` has its hash at `3i`, then the next entry of its chain or `FREE`, then its note. */
  private links!: Int32Array;
  /** Where the search for a free entry goes on. */
  private turn = 0;
  private chains = 0;
  private chainTimes!: Float64Array;
  private chainHeads!: Int32Array;
  private recentTimes!: Float64Array;
  private recentTails!: Int32Array;
  private recentShift = 0;
  /** By block, how many entries have been added since it was last read ahead. */
  private added!: Int32Array;
  private readonly state: Prefetcher | undefined;

  /** `state` is where the keys will be looked up. */
  constructor(state?: Prefetcher) {
    this.state = state;
    this.clear();
  }

  clear(): void {
    this.next = Number.POSITIVE_INFINITY;
    this.size = 0;
    this.chains = 0;
    this.turn = 0;
    this.keys = [];
    this.links = new Int32Array(3 * FIRST_CAPACITY);
    this.added = new Int32Array(FIRST_CAPACITY >> BLOCK_BITS);
    this.chainTimes = new Float64Array(FIRST_CAPACITY);
    this.chainHeads = new Int32Array(FIRST_CAPACITY);
    this.resetRecent(4 * FIRST_CAPACITY);
  }

  add(time: number, { key, hash }: Owner, note = 0): void {
    const entry = this.freeEntry();
    const { links } = this;
    this.keys[entry] = typeof key === "string" ? detach(key) : key;
    links[3 * entry] = hash;
    links[3 * entry + 1] = NONE;
    links[3 * entry + 2] = note;
    this.added[entry >> BLOCK_BITS]++;
    this.size++;

    const slot = this.recentSlot(time);
    if (this.recentTimes[slot] === time) {
      links[3 * this.recentTails[slot] + 1] = entry;
      this.recentTails[slot] = entry;
    } else this.startChain(time, entry);
  }

  /** Removes the earliest entry, makes its key the owner's, and returns its time. */
  take(into: Owner): number {
    const { links, next: time } = this;
    const entry = this.chainHeads[0];
    if (this.added[entry >> BLOCK_BITS] >= BLOCK / 2) this.prefetch(entry >> BLOCK_BITS);
    const following = links[3 * entry + 1];
    into.key = this.keys[entry];
    into.hash = links[3 * entry];
    this.note = links[3 * entry + 2];
    this.keys[entry] = 0;
    links[3 * entry + 1] = FREE;
    this.size--;
    if (following === NONE) this.endChain(time, entry);
    else this.chainHeads[0] = following;
    return time;
  }

  private prefetch(block: number): void {
    const { links, keys } = this;
    const end = Math.min((block + 1) * BLOCK, keys.length);
    let count = 0;
    for (let entry = block * BLOCK; entry < end; entry++) {
      blockHashes[count] = links[3 * entry];
      // A free entry has the key 0.
      if (keys[entry] !== 0 || links[3 * entry + 1] !== FREE) count++;
    }
    this.added[block] = 0;
    this.state?.prefetch(blockHashes, 0, count);
  }

  private freeEntry(): number {
    const { links } = this;
    const count = this.keys.length;
    let entry = this.turn;
    for (;;) {
      while (entry < count && links[3 * entry + 1] !== FREE) entry++;
      // Another round pays only if it will find plenty.
      if (entry < count || 4 * this.size >= 3 * count) break;
      entry = 0;
    }
    if (3 * entry === links.length) {
      this.links = doubled(links);
      this.added = doubled(this.added);
    }
    this.turn = entry + 1;
    return entry;
  }

  private recentSlot(time: number): number {
    return Math.imul(time | 0, 0x9e3779b1) >>> this.recentShift;
  }

  private resetRecent(size: number): void {
    this.recentTimes = new Float64Array(size).fill(Number.NaN);
    this.recentTails = new Int32Array(size);
    this.recentShift = Math.clz32(size) + 1;
  }

  private startChain(time: number, entry: number): void {
    if (this.chains === this.chainHeads.length) {
      this.chainTimes = doubled(this.chainTimes);
      this.chainHeads = doubled(this.chainHeads);
      if (this.recentTails.length < MAX_RECENT) this.resetRecent(2 * this.recentTails.length);
    }
    const slot = this.recentSlot(time);
    this.recentTimes[slot] = time;
    this.recentTails[slot] = entry;

    const { chainTimes: times, chainHeads: heads } = this;
    let at = this.chains++;
    for (let parent = (at - 1) >> 1; at > 0 && times[parent] > time; parent = (at - 1) >> 1) {
      times[at] = times[parent];
      heads[at] = heads[parent];
      at = parent;
    }
    times[at] = time;
    heads[at] = entry;
    this.next = times[0];
  }

  private endChain(ended: number, tail: number): void {
    const slot = this.recentSlot(ended);
    if (this.recentTails[slot] === tail) this.recentTimes[slot] = Number.NaN;

    const { chainTimes: times, chainHeads: heads } = this;
    const count = --this.chains;
    const time = times[count];
    const head = heads[count];
    let at = 0;
    for (let child = 1; child < count; child = 2 * at + 1) {
      if (child + 1 < count && times[child + 1] < times[child]) child++;
      if (times[child] >= time) break;
      times[at] = times[child];
      heads[at] = heads[child];
      at = child;
    }
    times[at] = time;
    heads[at] = head;
    this.next = count > 0 ? times[0] : Number.POSITIVE_INFINITY;
    // Gives back the memory of a burst.
    if (count === 0 && this.keys.length > 2 ** 20) this.clear();
  }
}

function doubled<Numbers extends Int32Array | Float64Array>(old: Numbers): Numbers {
  const larger = new (old.constructor as new (length: number) => Numbers)(2 * old.length);
  larger.set(old);
  return larger;
}
