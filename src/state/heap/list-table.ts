import {
  type ListTable,
  type Revision,
  revisedStamp,
  type StateAddress,
  type StoredList,
} from "../backend.ts";
import type { StateRowWriter } from "../format/rows.ts";
import { NO_CHUNK } from "./chunks.ts";
import { PackedItems } from "./packed-items.ts";
import { readValues } from "./prefetch.ts";
import { isPacked, PACKED, type Shard, STORED } from "./shard.ts";
import { HeapTable } from "./table.ts";

/** A list that is not packed. Without stamps it is its bare array, which saves an object and a cache miss. */
type List = unknown[] | { items: unknown[]; stamps: number[] };

const MAX_PACKED_LENGTH = 0x7fff;

const isObject = (item: unknown) => typeof item === "object";

// In place of a number, a packed list's slot has the index of its last chunk, its length and its `kept`.
const lastAt = (shard: Shard, slot: number) => shard.ints[slot * 4 + 2];

function arrayAt(shard: Shard, slot: number): unknown[] {
  const list = (shard.refs as List[])[slot];
  return Array.isArray(list) ? list : list.items;
}

function stampsAt(shard: Shard, slot: number): number[] | undefined {
  if (isPacked(shard, slot)) return undefined;
  const list = (shard.refs as List[])[slot];
  return Array.isArray(list) ? undefined : list.stamps;
}

function lengthAt(shard: Shard, slot: number): number {
  return isPacked(shard, slot) ? shard.ints[slot * 4 + 3] & 0xffff : arrayAt(shard, slot).length;
}

/**
 * How many of a list's items are as they were when the epoch of its last change began. A snapshot of
 * changes need only write the rest.
 */
function keptAt(shard: Shard, slot: number): number {
  const bits = shard.ints[slot * 4 + 3];
  return isPacked(shard, slot) ? bits >>> 16 : bits;
}

function setKept(shard: Shard, slot: number, count: number): void {
  shard.ints[slot * 4 + 3] = isPacked(shard, slot) ? (count << 16) | lengthAt(shard, slot) : count;
}

/** A list that is built by `append` is packed until it lends an object, or gets an item that cannot be. */
export class HeapListTable extends HeapTable implements ListTable {
  rowCount = 0;
  private packed: PackedItems | undefined = undefined;

  private packWith(packed: PackedItems | undefined): void {
    this.packed = packed;
    this.readEntries =
      packed &&
      ((shard, slots, start, end) =>
        packed.chunks.prefetch(shard, slots, start, end) | readValues(shard, slots, start, end));
  }

  private packedAt(shard: Shard, slot: number, skipped = 0): unknown[] {
    return (this.packed as PackedItems).read(lastAt(shard, slot), lengthAt(shard, slot), skipped);
  }

  /** The stored array, which a packed list has from now on. */
  private unpack(shard: Shard, slot: number): unknown[] {
    if (!isPacked(shard, slot)) return arrayAt(shard, slot);
    const items = this.packedAt(shard, slot);
    const kept = keptAt(shard, slot);
    this.dropPacked(shard, slot);
    shard.setValue(slot, items);
    setKept(shard, slot, kept);
    return items;
  }

  private dropPacked(shard: Shard, slot: number): void {
    this.packed?.free(lastAt(shard, slot));
    shard.ints[slot * 4 + 1] &= ~PACKED;
  }

  read(at: StateAddress, lend: boolean): StoredList | undefined {
    const slot = this.finder.find(at);
    if (slot < 0) return undefined;
    const { shard } = this.last;
    if (isPacked(shard, slot) && !(lend && this.packed?.holdsObjects))
      return { items: this.packedAt(shard, slot), stamps: undefined };
    const items = this.unpack(shard, slot);
    if (lend && items.some(isObject)) {
      this.touch(shard, slot);
      setKept(shard, slot, 0);
    }
    return { items, stamps: stampsAt(shard, slot) };
  }

  append(at: StateAddress, item: unknown, stamp: number, lent = false): void {
    const mayPack = !lent && Number.isNaN(stamp);
    const slot = this.finder.find(at);
    if (slot < 0) {
      this.start(this.insert(at), item, stamp, mayPack);
      return;
    }
    const { shard } = this.last;
    this.touch(shard, slot);
    this.rowCount++;
    if (mayPack && isPacked(shard, slot) && lengthAt(shard, slot) < MAX_PACKED_LENGTH) {
      const index = (this.packed as PackedItems).add(item, lastAt(shard, slot), lengthAt(shard, slot));
      if (index !== NO_CHUNK) {
        shard.ints[slot * 4 + 2] = index;
        shard.ints[slot * 4 + 3]++;
        return;
      }
    }
    this.appendToArray(shard, slot, item, stamp);
  }

  private start(slot: number, item: unknown, stamp: number, mayPack: boolean): void {
    const { shard } = this.last;
    if (mayPack && this.packed === undefined) this.packWith(PackedItems.like(item));
    const index = mayPack && this.packed ? this.packed.add(item, NO_CHUNK, 0) : NO_CHUNK;
    if (index === NO_CHUNK) {
      this.fill(shard, slot, [item], Number.isNaN(stamp) ? undefined : [stamp]);
      return;
    }
    shard.ints[slot * 4 + 1] |= PACKED;
    shard.ints[slot * 4 + 2] = index;
    shard.ints[slot * 4 + 3] = 1;
    shard.setStamp(slot, stamp);
    this.rowCount++;
  }

  private appendToArray(shard: Shard, slot: number, item: unknown, stamp: number): void {
    const items = this.unpack(shard, slot);
    const stamps = stampsAt(shard, slot);
    if (stamps !== undefined || !Number.isNaN(stamp)) {
      if (stamps !== undefined) stamps.push(stamp);
      else shard.setValue(slot, { items, stamps: [...items.map(() => Number.NaN), stamp] });
      shard.setStamp(slot, Math.min(shard.stampAt(slot), stamp));
    }
    items.push(item);
  }

  replace(at: StateAddress, items: unknown[], stamps: number[] | undefined): void {
    const slot = this.finder.find(at);
    if (slot >= 0) {
      this.replaceEntry(this.last.shard, slot, items, stamps);
    } else if (items.length > 0) {
      const added = this.insert(at);
      this.fill(this.last.shard, added, items, stamps);
    }
  }

  private replaceEntry(shard: Shard, slot: number, items: unknown[], stamps: number[] | undefined): void {
    if (items.length === 0) {
      this.removeEntry(shard, slot);
      return;
    }
    this.dropItems(shard, slot);
    this.fill(shard, slot, items, stamps);
  }

  private dropItems(shard: Shard, slot: number): void {
    this.touch(shard, slot);
    this.rowCount -= lengthAt(shard, slot);
    if (isPacked(shard, slot)) this.dropPacked(shard, slot);
  }

  private fill(shard: Shard, slot: number, items: unknown[], stamps: number[] | undefined): void {
    shard.setValue(slot, stamps ? { items, stamps } : items);
    setKept(shard, slot, 0);
    shard.setStamp(slot, stamps ? stamps.reduce((oldest, stamp) => Math.min(oldest, stamp)) : Number.NaN);
    this.rowCount += items.length;
  }

  /** When few packed items are left, their lists become arrays, so that the pages can go. */
  override shrink(): boolean {
    if (this.packed?.chunks.isMostlyFree) {
      this.shards.forEachPacked((shard, slot) => this.unpack(shard, slot));
      this.packWith(undefined);
    }
    return super.shrink();
  }

  has(at: StateAddress, horizon: number): boolean {
    const slot = this.finder.find(at);
    return slot >= 0 && !stampsAt(this.last.shard, slot)?.every((stamp) => stamp <= horizon);
  }

  writeEntry(out: StateRowWriter, shard: Shard, slot: number, full: boolean, horizon: number): void {
    const kept = full ? 0 : keptAt(shard, slot);
    if (!full && kept === 0 && shard.ints[slot * 4 + 1] & STORED) out.remove();
    if (isPacked(shard, slot)) {
      for (const item of this.packedAt(shard, slot, kept)) out.append(item, Number.NaN);
      return;
    }
    const items = arrayAt(shard, slot);
    const stamps = stampsAt(shard, slot);
    for (let i = kept; i < items.length; i++) {
      const stamp = stamps === undefined ? Number.NaN : stamps[i];
      if (!(stamp <= horizon)) out.append(items[i], stamp);
    }
  }

  protected override startChanges(shard: Shard, slot: number): void {
    setKept(shard, slot, lengthAt(shard, slot));
  }

  protected override removeEntry(shard: Shard, slot: number): void {
    this.dropItems(shard, slot);
    super.removeEntry(shard, slot);
  }

  protected reviseEntry(shard: Shard, slot: number, revision: Revision): number {
    const before = this.unpack(shard, slot);
    const items: unknown[] = [];
    const stamps: number[] = [];
    before.forEach((item, i) => {
      const stamp = revisedStamp(stampsAt(shard, slot)?.[i] ?? Number.NaN, revision);
      if (stamp <= revision.horizon) return;
      items.push(revision.convert ? revision.convert(item) : item);
      stamps.push(stamp);
    });
    this.replaceEntry(shard, slot, items, stamps.every(Number.isNaN) ? undefined : stamps);
    return before.length;
  }
}
