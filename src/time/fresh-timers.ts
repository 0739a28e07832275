import { detach } from "../codec/copy.ts";
import type { KeyId } from "../codec/key.ts";
import type { Owner } from "./timer-queue.ts";

const NONE = -1;
const FIRST_CAPACITY = 256;
/** Bounds the memory, and the pause in which a snapshot takes them all. */
const MAX_CAPACITY = 65_536;

/**
 * The latest timers, which state does not have yet. Many fire or are deleted before the next snapshot, and
 * so never cost it an entry. They are kept in a ring, in the order in which they were set, which is much
 * the order in which they fire: memory is then read in sequence, apart from one small table.
 */
export class FreshTimers {
  private readonly save: (key: KeyId, hash: number, time: number) => void;
  /** `undefined` where there is no timer. */
  private keys!: (KeyId | undefined)[];
  private times!: Float64Array;
  /** Entry `i` has its hash at `2i`, and the next entry of its bucket at `2i + 1`. */
  private links!: Int32Array;
  private buckets!: Int32Array;
  private shift = 0;
  /** Where the next timer goes, and how many have been added since `saveAll`, up to the capacity. */
  private at = 0;
  private added = 0;

  /** `save` gets each timer that leaves for state. */
  constructor(save: FreshTimers["save"]) {
    this.save = save;
    this.allocate(FIRST_CAPACITY);
  }

  has(time: number, { key, hash }: Owner): boolean {
    const { links } = this;
    let entry = this.buckets[this.bucketOf(time, hash)];
    while (entry !== NONE && (this.times[entry] !== time || this.keys[entry] !== key)) {
      entry = links[2 * entry + 1];
    }
    return entry !== NONE;
  }

  /** For a timer that it does not have. */
  add(time: number, { key, hash }: Owner): void {
    if (this.keys[this.at] !== undefined) this.makeRoom();
    const { at, links, buckets, keys } = this;
    const bucket = this.bucketOf(time, hash);
    keys[at] = typeof key === "string" ? detach(key) : key;
    this.times[at] = time;
    links[2 * at] = hash;
    links[2 * at + 1] = buckets[bucket];
    buckets[bucket] = at;
    this.at = (at + 1) & (keys.length - 1);
    if (this.added < keys.length) this.added++;
  }

  /** Returns whether it had the timer. */
  remove(time: number, key: KeyId | undefined, hash: number): boolean {
    const { links, buckets, keys } = this;
    const bucket = this.bucketOf(time, hash);
    for (let entry = buckets[bucket], before = NONE; entry !== NONE; entry = links[2 * entry + 1]) {
      if (this.times[entry] === time && keys[entry] === key) {
        if (before === NONE) buckets[bucket] = links[2 * entry + 1];
        else links[2 * before + 1] = links[2 * entry + 1];
        keys[entry] = undefined;
        return true;
      }
      before = entry;
    }
    return false;
  }

  saveAll(): void {
    for (; this.added > 0; this.added--) this.saveEntry((this.at - this.added) & (this.keys.length - 1));
  }

  private saveEntry(entry: number): void {
    const key = this.keys[entry];
    if (key === undefined) return;
    const hash = this.links[2 * entry];
    this.remove(this.times[entry], key, hash);
    this.save(key, hash, this.times[entry]);
  }

  private makeRoom(): void {
    const capacity = this.keys.length;
    if (capacity === MAX_CAPACITY) this.saveEntry(this.at);
    else {
      this.saveAll();
      this.allocate(4 * capacity);
    }
  }

  private bucketOf(time: number, hash: number): number {
    // The scale keeps times apart that differ by a fraction of a millisecond.
    return Math.imul(hash ^ (time * 1024) ^ (time / 2 ** 22), 0x9e3779b1) >>> this.shift;
  }

  private allocate(capacity: number): void {
    this.keys = new Array(capacity).fill(undefined);
    this.times = new Float64Array(capacity);
    this.links = new Int32Array(2 * capacity);
    this.buckets = new Int32Array(capacity).fill(NONE);
    this.shift = Math.clz32(capacity) + 1;
    this.at = 0;
  }
}
