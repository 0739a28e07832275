import type { KeyId } from "../../codec/key.ts";
import { intKeyOf } from "../int-keys.ts";

// A slot's flags. They are 0 if it is empty.
/** The key is a 32-bit integer, which its hash stands for. */
export const INT_KEY = 1;
/** The key is in `keys`. */
export const OTHER_KEY = 2;
/** The value is in `refs`, and not in `numbers`. */
export const REF = 4;
/** A snapshot has this address, so removing it must be written down. */
export const STORED = 8;
/** A list or map whose content is in its table's `Chunks`. */
export const PACKED = 16;
/** The bits from here up hold the epoch of the last change. */
export const EPOCH_SHIFT = 8;
/** A slot's block is its index shifted by this. */
export const BLOCK_SHIFT = 5;

/**
 * An open-addressed hash table with linear probing. A slot is 16 bytes: hash, flags and a number, so
 * that an integer key with a number value costs one cache line and no garbage. Whatever else an
 * entry needs is in side arrays, made on first use.
 */
export class Shard {
  // With `declare` a field never holds `undefined`, so V8 knows its type.
  /** Slot `i` has its hash at `4i` and its flags at `4i + 1`. */
  declare readonly ints: Int32Array;
  /** The same memory: slot `i` has its number at `2i + 1`. */
  declare readonly numbers: Float64Array;
  keys: (KeyId | undefined)[] | undefined = undefined;
  refs: unknown[] | undefined = undefined;
  /** A value's stamp, or the oldest in a collection. */
  stamps: Float64Array | undefined = undefined;
  declare readonly namespaces: Float64Array | undefined;
  declare readonly capacity: number;
  declare readonly mask: number;
  /** The size at which it must grow. */
  declare readonly limit: number;
  size = 0;
  /** Entries changed in the current epoch. */
  changed = 0;
  /** Entries that the running snapshot has yet to write. */
  pending = 0;
  /** By block of slots, 1 if it may hold such an entry. A snapshot of few changes passes over the others. */
  declare readonly changedBlocks: Uint8Array;
  declare readonly pendingBlocks: Uint8Array;
  declare private readonly multiplier: number;
  declare private readonly shift: number;

  /** `capacity` is a power of two, from 2. */
  constructor(capacity: number, load: number, seed: number, namespaced: boolean) {
    // A fresh page that is read before it is written faults twice, and interrupts the other cores.
    this.ints = new Int32Array(capacity * 4).fill(0);
    this.numbers = new Float64Array(this.ints.buffer);
    this.namespaces = namespaced ? new Float64Array(capacity) : undefined;
    this.changedBlocks = new Uint8Array((capacity >> BLOCK_SHIFT) + 1);
    this.pendingBlocks = new Uint8Array(this.changedBlocks.length);
    this.capacity = capacity;
    this.mask = capacity - 1;
    this.limit = (capacity * load) | 0;
    this.shift = Math.clz32(capacity) + 1;
    // Filling a table in the slot order of another that places keys alike takes quadratic time.
    this.multiplier = Math.imul(seed + this.shift, 0x9e3779b1) | 1;
  }

  /** The slot where probing starts. With namespaces, `hash` is the result of `mix`. */
  home(hash: number): number {
    return (Math.imul(hash, this.multiplier) >> this.shift) & this.mask;
  }

  mix(hash: number, namespace: number): number {
    const mixed = Math.imul(hash ^ namespace ^ (namespace * 2 ** -32), 0x85ebca6b);
    return mixed ^ (mixed >>> 15);
  }

  /** What `home` takes for the entry in a slot. */
  private placementAt(slot: number): number {
    const hash = this.ints[slot * 4];
    return this.namespaces === undefined ? hash : this.mix(hash, this.namespaces[slot]);
  }

  keyAt(slot: number): KeyId {
    return this.ints[slot * 4 + 1] & INT_KEY ? intKeyOf(this.ints[slot * 4]) : (this.keys as KeyId[])[slot];
  }

  namespaceAt(slot: number): number {
    return this.namespaces === undefined ? 0 : this.namespaces[slot];
  }

  valueAt(slot: number): unknown {
    return this.ints[slot * 4 + 1] & REF ? (this.refs as unknown[])[slot] : this.numbers[slot * 2 + 1];
  }

  stampAt(slot: number): number {
    return this.stamps === undefined ? Number.NaN : this.stamps[slot];
  }

  setKey(slot: number, key: KeyId): void {
    this.keys ??= new Array(this.capacity).fill(undefined);
    this.keys[slot] = key;
  }

  setValue(slot: number, value: unknown): void {
    const flags = this.ints[slot * 4 + 1];
    if (typeof value === "number") {
      this.numbers[slot * 2 + 1] = value;
      if (flags & REF) {
        (this.refs as unknown[])[slot] = undefined;
        this.ints[slot * 4 + 1] = flags & ~REF;
      }
    } else {
      this.refs ??= new Array(this.capacity).fill(undefined);
      this.refs[slot] = value;
      this.ints[slot * 4 + 1] = flags | REF;
    }
  }

  setStamp(slot: number, stamp: number): void {
    if (this.stamps === undefined) {
      if (Number.isNaN(stamp)) return;
      this.stamps = new Float64Array(this.capacity).fill(Number.NaN);
    }
    this.stamps[slot] = stamp;
  }

  /** Takes in an entry of another shard. */
  adopt(from: Shard, source: number): void {
    const { mask } = this;
    let slot = this.home(from.placementAt(source));
    while (this.ints[slot * 4 + 1] !== 0) slot = (slot + 1) & mask;
    this.copy(slot, from, source);
    this.size++;
  }

  /** Empties a slot, and moves later entries back so that no probe stops short of them. */
  delete(slot: number): void {
    const { ints, mask } = this;
    let hole = slot;
    for (let next = (slot + 1) & mask; ints[next * 4 + 1] !== 0; next = (next + 1) & mask) {
      const home = this.home(this.placementAt(next));
      if (((next - home) & mask) < ((next - hole) & mask)) continue;
      this.release(hole);
      this.copy(hole, this, next);
      hole = next;
    }
    this.release(hole);
    this.size--;
  }

  private release(slot: number): void {
    this.ints[slot * 4 + 1] = 0;
    if (this.keys !== undefined) this.keys[slot] = undefined;
    if (this.refs !== undefined) this.refs[slot] = undefined;
  }

  private copy(slot: number, from: Shard, source: number): void {
    const flags = from.ints[source * 4 + 1];
    this.changedBlocks[slot >> BLOCK_SHIFT] |= from.changedBlocks[source >> BLOCK_SHIFT];
    this.pendingBlocks[slot >> BLOCK_SHIFT] |= from.pendingBlocks[source >> BLOCK_SHIFT];
    this.ints[slot * 4] = from.ints[source * 4];
    this.ints[slot * 4 + 1] = flags;
    if (flags & OTHER_KEY) this.setKey(slot, (from.keys as KeyId[])[source]);
    if (flags & REF) this.setValue(slot, (from.refs as unknown[])[source]);
    this.ints[slot * 4 + 2] = from.ints[source * 4 + 2];
    this.ints[slot * 4 + 3] = from.ints[source * 4 + 3];
    if (this.namespaces !== undefined) this.namespaces[slot] = from.namespaceAt(source);
    this.setStamp(slot, from.stampAt(source));
  }
}

export function isPacked(shard: Shard, slot: number): boolean {
  return (shard.ints[slot * 4 + 1] & PACKED) !== 0;
}

export function isIntKey(key: KeyId): boolean {
  return typeof key === "number" && (key | 0) === key;
}

/** Stands in for every shard that holds nothing. It is always at its limit, so it is never written. */
export const EMPTY_SHARD = new Shard(2, 0, 0, false);
