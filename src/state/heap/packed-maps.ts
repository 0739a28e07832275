import { detach } from "../../codec/copy.ts";
import type { KeyId } from "../../codec/key.ts";
import { Chunks } from "./chunks.ts";
import { Dictionary, NO_CODE } from "./dictionary.ts";
import { MAX_PAIRS, type Pairs } from "./map-entries.ts";

/** A chunk starts with a 16-bit code for each map key. The values come after this many numbers. */
const VALUES = MAX_PAIRS / 4;

/** A table's small maps of numbers, each in one chunk. The caller knows how many entries each has. */
export class PackedMaps {
  readonly chunks = new Chunks(VALUES + MAX_PAIRS);
  private readonly keys = new Dictionary();
  /** A `put` tends to follow the `get` of the same map key. */
  private lastKey: KeyId | undefined = undefined;
  private lastCode = NO_CODE;

  /** The position of an entry, or -1. */
  find(chunk: number, size: number, mapKey: KeyId): number {
    this.lastKey = mapKey;
    this.lastCode = this.keys.find(mapKey);
    return this.positionOf(chunk, size, this.lastCode);
  }

  valueAt(chunk: number, position: number): number {
    return this.chunks.pageOf(chunk).numbers[this.chunks.startOf(chunk) + VALUES + position];
  }

  /** Returns the map's new size, or -1 if it cannot take the entry. */
  put(chunk: number, size: number, mapKey: KeyId, value: number): number {
    const code =
      mapKey === this.lastKey && this.lastCode !== NO_CODE ? this.lastCode : this.keys.encode(mapKey);
    const found = this.positionOf(chunk, size, code);
    if (found < 0 && (code === NO_CODE || size === MAX_PAIRS)) return -1;
    const { numbers, shorts } = this.chunks.pageOf(chunk);
    const start = this.chunks.startOf(chunk);
    numbers[start + VALUES + (found < 0 ? size : found)] = value;
    if (found >= 0) return size;
    shorts[4 * start + size] = code;
    return size + 1;
  }

  pairsOf(chunk: number, size: number): Pairs {
    const { numbers, shorts } = this.chunks.pageOf(chunk);
    const start = this.chunks.startOf(chunk);
    const pairs: Pairs = new Array(2 * size);
    for (let i = 0; i < size; i++) {
      pairs[2 * i] = this.keys.values[shorts[4 * start + i]];
      pairs[2 * i + 1] = numbers[start + VALUES + i];
    }
    return pairs;
  }

  /** A map key that is safe to keep, for a map that is not packed. Common ones are kept once. */
  ownKey(mapKey: KeyId): KeyId {
    if (typeof mapKey !== "string") return mapKey;
    const code = this.keys.encode(mapKey);
    return code === NO_CODE ? detach(mapKey) : (this.keys.values[code] as string);
  }

  private positionOf(chunk: number, size: number, code: number): number {
    const { shorts } = this.chunks.pageOf(chunk);
    const first = 4 * this.chunks.startOf(chunk);
    // With no branch, which could not be predicted.
    let after = 0;
    for (let i = 0; i < size; i++) after |= (i + 1) & (((shorts[first + i] ^ (code & 0xffff)) - 1) >> 31);
    return after - 1;
  }
}
