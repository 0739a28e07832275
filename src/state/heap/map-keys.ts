import { detach } from "../../codec/copy.ts";
import type { KeyId } from "../../codec/key.ts";
import { isIntKey } from "./shard.ts";

const MAX_SHARED_KEYS = 1024;
const MAX_SHARED_LENGTH = 100;

/**
 * The maps of different keys tend to have the same map keys, which are then kept once. Those also have a
 * number, by which a block can hold them: an integer is its own code, and a string's ends in .5.
 */
export class MapKeys {
  private readonly codes = new Map<string, number>();
  private readonly shared: string[] = [];
  /** A `put` usually follows a `get`. */
  private lastKey = "";
  private lastIndex = -1;

  /** NaN if it has none. */
  codeOf(mapKey: KeyId): number {
    if (typeof mapKey === "number") return isIntKey(mapKey) ? mapKey : Number.NaN;
    if (mapKey !== this.lastKey || this.lastIndex < 0) {
      this.lastKey = mapKey;
      this.lastIndex = this.codes.get(mapKey) ?? -1;
    }
    return this.lastIndex < 0 ? Number.NaN : this.lastIndex + 0.5;
  }

  keyOf(code: number): KeyId {
    return Number.isInteger(code) ? code | 0 : this.shared[code | 0];
  }

  /** A map key that is safe to keep. It has a code from now on, if there is room. */
  own(mapKey: KeyId): KeyId {
    if (typeof mapKey !== "string") return mapKey;
    const code = this.codeOf(mapKey);
    if (!Number.isNaN(code)) return this.keyOf(code);
    const own = detach(mapKey);
    if (this.shared.length < MAX_SHARED_KEYS && own.length < MAX_SHARED_LENGTH)
      this.codes.set(own, this.shared.push(own) - 1);
    return own;
  }
}
