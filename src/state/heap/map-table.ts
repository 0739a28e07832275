import type { KeyId } from "../../codec/key.ts";
import {
  ABSENT,
  type MapTable,
  type Revision,
  revisedStamp,
  type StateAddress,
  type StoredMap,
} from "../backend.ts";
import type { StateRowWriter } from "../format/rows.ts";
import { Entries, findPair, MAX_PAIRS, NO_PAIRS, type Pairs, withPair } from "./map-entries.ts";
import { PackedMaps } from "./packed-maps.ts";
import { type ReadEntries, readerFor } from "./prefetch.ts";
import { isPacked, PACKED, type Shard, STORED } from "./shard.ts";
import { HeapTable } from "./table.ts";

/** Up to this size, writing a changed map whole is cheaper than noting what changed. */
const SMALL_MAP = 16;

const sizeOf = (map: Pairs | Entries) => (Array.isArray(map) ? map.length / 2 : map.values.size);

// In place of a number, a packed map's slot has the index of its chunk and its size.
const chunkAt = (shard: Shard, slot: number) => shard.ints[slot * 4 + 2];
const packedSizeAt = (shard: Shard, slot: number) => shard.ints[slot * 4 + 3];

/** A map is packed for as long as it can be, then `Pairs`, and then `Entries`. */
export class HeapMapTable extends HeapTable implements MapTable {
  rowCount = 0;
  stamp = Number.NaN;
  private packed = new PackedMaps();
  private readonly readPairs = readerFor(NO_PAIRS);
  protected override readEntries: ReadEntries = (shard, slots, start, end) =>
    this.packed.chunks.prefetch(shard, slots, start, end) | this.readPairs(shard, slots, start, end);

  /** Built anew if it is packed. */
  private mapAt(shard: Shard, slot: number): Pairs | Entries {
    if (isPacked(shard, slot)) return this.packed.pairsOf(chunkAt(shard, slot), packedSizeAt(shard, slot));
    return (shard.refs as (Pairs | Entries)[])[slot];
  }

  /** The stored map, which a packed one is from now on. */
  private unpack(shard: Shard, slot: number): Pairs | Entries {
    const map = this.mapAt(shard, slot);
    if (isPacked(shard, slot)) {
      this.dropPacked(shard, slot);
      shard.setValue(slot, map);
    }
    return map;
  }

  private dropPacked(shard: Shard, slot: number): void {
    this.packed.chunks.free(chunkAt(shard, slot));
    shard.ints[slot * 4 + 1] &= ~PACKED;
  }

  /** The map in a slot, which from now on is in the general form. */
  private entriesAt(shard: Shard, slot: number): Entries {
    const map = this.unpack(shard, slot);
    if (!Array.isArray(map)) return map;
    const entries = new Entries(map);
    shard.setValue(slot, entries);
    return entries;
  }

  read(at: StateAddress, lend: boolean): StoredMap | undefined {
    const slot = this.finder.find(at);
    if (slot < 0) return undefined;
    const map = this.mapAt(this.last.shard, slot);
    const entries = Array.isArray(map) ? new Entries(map) : map;
    if (!lend) return entries;
    for (const value of entries.values.values()) {
      if (typeof value !== "object") continue;
      this.touch(this.last.shard, slot);
      entries.changed = undefined;
      break;
    }
    return entries;
  }

  get(at: StateAddress, mapKey: KeyId, lend: boolean): unknown {
    const slot = this.finder.find(at);
    if (slot < 0) return ABSENT;
    const { shard } = this.last;
    if (!isPacked(shard, slot)) return this.getUnpacked(shard, slot, mapKey, lend);
    const position = this.packed.find(chunkAt(shard, slot), packedSizeAt(shard, slot), mapKey);
    this.stamp = Number.NaN;
    return position < 0 ? ABSENT : this.packed.valueAt(chunkAt(shard, slot), position);
  }

  private getUnpacked(shard: Shard, slot: number, mapKey: KeyId, lend: boolean): unknown {
    const map = this.mapAt(shard, slot);
    if (Array.isArray(map)) {
      const index = findPair(map, mapKey);
      if (index < 0) return ABSENT;
      this.stamp = Number.NaN;
      if (lend && typeof map[index] === "object") this.touch(shard, slot);
      return map[index];
    }
    const value = map.values.get(mapKey);
    if (value === undefined && !map.values.has(mapKey)) return ABSENT;
    this.stamp = map.stampOf(mapKey);
    if (lend && typeof value === "object") {
      this.touch(shard, slot);
      map.noteChange(mapKey);
    }
    return value;
  }

  put(at: StateAddress, mapKey: KeyId, value: unknown, stamp: number): void {
    const mayPack = typeof value === "number" && Number.isNaN(stamp);
    let slot = this.finder.find(at);
    if (slot >= 0) this.touch(this.last.shard, slot);
    else slot = this.insertEmpty(at, stamp, mayPack);
    const { shard } = this.last;
    if (mayPack && isPacked(shard, slot)) {
      const size = this.packed.put(chunkAt(shard, slot), packedSizeAt(shard, slot), mapKey, value);
      if (size >= 0) {
        this.rowCount += size - packedSizeAt(shard, slot);
        shard.ints[slot * 4 + 3] = size;
        return;
      }
    }
    this.putUnpacked(shard, slot, mapKey, value, stamp);
  }

  private putUnpacked(shard: Shard, slot: number, mapKey: KeyId, value: unknown, stamp: number): void {
    const map = this.unpack(shard, slot);
    if (Array.isArray(map) && Number.isNaN(stamp)) {
      const index = findPair(map, mapKey);
      if (index >= 0) {
        map[index] = value;
        return;
      }
      if (map.length < MAX_PAIRS * 2) {
        shard.setValue(slot, withPair(map, this.packed.ownKey(mapKey), value));
        this.rowCount++;
        return;
      }
    }
    this.putEntry(shard, slot, mapKey, value, stamp);
  }

  private insertEmpty(at: StateAddress, stamp: number, packed: boolean): number {
    const slot = this.insert(at);
    const { shard } = this.last;
    if (packed) {
      shard.ints[slot * 4 + 1] |= PACKED;
      shard.ints[slot * 4 + 2] = this.packed.chunks.allocate();
      shard.ints[slot * 4 + 3] = 0;
    } else shard.setValue(slot, NO_PAIRS);
    shard.setStamp(slot, stamp);
    return slot;
  }

  private putEntry(shard: Shard, slot: number, mapKey: KeyId, value: unknown, stamp: number): void {
    const entries = this.entriesAt(shard, slot);
    const { values } = entries;
    const { size } = values;
    const ownKey = typeof mapKey === "string" && !values.has(mapKey) ? this.packed.ownKey(mapKey) : mapKey;
    this.rowCount += values.set(ownKey, value).size - size;
    entries.setStamp(ownKey, stamp);
    entries.noteChange(ownKey);
    shard.setStamp(slot, Math.min(shard.stampAt(slot), stamp));
  }

  unset(at: StateAddress, mapKey: KeyId): void {
    if (this.get(at, mapKey, false) === ABSENT) return;
    const { shard, slot } = this.last;
    this.touch(shard, slot);
    const map = this.unpack(shard, slot);
    if (Array.isArray(map)) {
      map.splice(findPair(map, mapKey) - 1, 2);
      this.rowCount--;
    } else {
      this.drop(map, mapKey);
    }
    if (sizeOf(map) === 0) this.removeEntry(shard, slot);
  }

  private drop(entries: Entries, mapKey: KeyId): void {
    entries.values.delete(mapKey);
    entries.stamps?.delete(mapKey);
    entries.noteChange(mapKey);
    this.rowCount--;
  }

  /** When few packed maps are left, they are unpacked, so that the pages can go. */
  override shrink(): boolean {
    if (this.packed.chunks.isMostlyFree) {
      this.shards.forEachPacked((shard, slot) => this.unpack(shard, slot));
      this.packed = new PackedMaps();
    }
    return super.shrink();
  }

  has(at: StateAddress, horizon: number): boolean {
    const slot = this.finder.find(at);
    if (slot < 0) return false;
    if (isPacked(this.last.shard, slot)) return true;
    const entries = this.mapAt(this.last.shard, slot);
    if (Array.isArray(entries)) return true;
    for (const mapKey of entries.values.keys()) if (!(entries.stampOf(mapKey) <= horizon)) return true;
    return false;
  }

  writeEntry(out: StateRowWriter, shard: Shard, slot: number, full: boolean, horizon: number): void {
    const entries = this.mapAt(shard, slot);
    const whole = full || Array.isArray(entries) || entries.changed === undefined;
    if (whole && !full && shard.ints[slot * 4 + 1] & STORED) out.remove();
    if (Array.isArray(entries)) {
      for (let i = 0; i < entries.length; i += 2) out.put(entries[i] as KeyId, entries[i + 1], Number.NaN);
      return;
    }
    const { values, changed = [] } = entries;
    entries.changed = undefined;
    if (whole) {
      for (const [mapKey, value] of values) {
        const stamp = entries.stampOf(mapKey);
        if (!(stamp <= horizon)) out.put(mapKey, value, stamp);
      }
      return;
    }
    for (const mapKey of changed) {
      const stamp = entries.stampOf(mapKey);
      if (values.has(mapKey) && !(stamp <= horizon)) out.put(mapKey, values.get(mapKey), stamp);
      else out.unset(mapKey);
    }
  }

  protected override startChanges(shard: Shard, slot: number): void {
    if (isPacked(shard, slot)) return;
    const map = this.mapAt(shard, slot);
    if (!Array.isArray(map)) map.changed = map.values.size > SMALL_MAP ? new Set() : undefined;
  }

  protected override removeEntry(shard: Shard, slot: number): void {
    this.touch(shard, slot);
    if (isPacked(shard, slot)) {
      this.rowCount -= packedSizeAt(shard, slot);
      this.dropPacked(shard, slot);
    } else this.rowCount -= sizeOf(this.mapAt(shard, slot));
    super.removeEntry(shard, slot);
  }

  protected reviseEntry(shard: Shard, slot: number, revision: Revision): number {
    const entries = this.entriesAt(shard, slot);
    const { size } = entries.values;
    let oldest = Number.POSITIVE_INFINITY;
    for (const [mapKey, value] of entries.values) {
      const before = entries.stampOf(mapKey);
      const stamp = revisedStamp(before, revision);
      if (stamp <= revision.horizon) {
        this.touch(shard, slot);
        this.drop(entries, mapKey);
        continue;
      }
      oldest = Math.min(oldest, stamp);
      if (Object.is(stamp, before) && !revision.convert) continue;
      this.touch(shard, slot);
      entries.setStamp(mapKey, stamp);
      if (revision.convert) entries.values.set(mapKey, revision.convert(value));
      entries.noteChange(mapKey);
    }
    if (entries.values.size === 0) this.removeEntry(shard, slot);
    else shard.setStamp(slot, oldest);
    return size;
  }
}
