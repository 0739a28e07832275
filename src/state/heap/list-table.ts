import { type Address, type ListTable, type Revision, revisedStamp, type StoredList } from "../backend.ts";
import type { RowWriter } from "../format/rows.ts";
import type { Blocks } from "./blocks.ts";
import { prefetchBlocks } from "./prefetch.ts";
import { type Shard, STORED } from "./shard.ts";
import { HeapTable } from "./table.ts";

/**
 * A list that is not in a block. Without stamps it is its bare array, which saves an object and a cache
 * miss for each key.
 */
type List = unknown[] | { items: unknown[]; stamps: number[] };

const LARGEST_BLOCK = 64;

const isObject = (item: unknown) => typeof item === "object";
const isNumber = (item: unknown) => typeof item === "number";

/** The stored array, or a new one for a block. */
function itemsAt(shard: Shard, slot: number): unknown[] {
  if (!shard.isBlock(slot)) {
    const list = (shard.refs as List[])[slot];
    return Array.isArray(list) ? list : list.items;
  }
  const { numbers } = shard.blocks as Blocks;
  const start = shard.blockAt(slot);
  const items = new Array<number>(shard.lengthAt(slot));
  for (let i = 0; i < items.length; i++) items[i] = numbers[start + i];
  return items;
}

function stampsAt(shard: Shard, slot: number): number[] | undefined {
  if (shard.isBlock(slot)) return undefined;
  const list = (shard.refs as List[])[slot];
  return Array.isArray(list) ? undefined : list.stamps;
}

function lengthAt(shard: Shard, slot: number): number {
  return shard.isBlock(slot) ? shard.lengthAt(slot) : itemsAt(shard, slot).length;
}

/**
 * How many of a list's items are as they were when the epoch of its last change began. A snapshot of
 * changes need only write the rest.
 */
function keptAt(shard: Shard, slot: number): number {
  const bits = shard.ints[slot * 4 + 3];
  return shard.isBlock(slot) ? bits >>> 16 : bits;
}

function setKept(shard: Shard, slot: number, count: number): void {
  shard.ints[slot * 4 + 3] = shard.isBlock(slot) ? (count << 16) | shard.lengthAt(slot) : count;
}

export class HeapListTable extends HeapTable implements ListTable {
  rowCount = 0;

  read(at: Address, lend: boolean): StoredList | undefined {
    const slot = this.finder.find(at);
    if (slot < 0) return undefined;
    const { shard } = this.last;
    const items = itemsAt(shard, slot);
    if (lend && !shard.isBlock(slot) && items.some(isObject)) {
      this.touch(shard, slot);
      setKept(shard, slot, 0);
    }
    return { items, stamps: stampsAt(shard, slot) };
  }

  append(at: Address, item: unknown, stamp: number): void {
    const slot = this.finder.find(at);
    if (slot < 0) {
      const added = this.insert(at);
      this.fill(this.last.shard, added, [item], Number.isNaN(stamp) ? undefined : [stamp]);
      return;
    }
    const { shard } = this.last;
    this.touch(shard, slot);
    this.rowCount++;
    const length = shard.lengthAt(slot);
    if (typeof item === "number" && Number.isNaN(stamp) && shard.isBlock(slot) && length < LARGEST_BLOCK) {
      const start = shard.resizeBlock(slot, length + 1);
      (shard.blocks as Blocks).numbers[start + length] = item;
    } else {
      this.appendToArray(shard, slot, item, stamp);
    }
  }

  private appendToArray(shard: Shard, slot: number, item: unknown, stamp: number): void {
    const items = itemsAt(shard, slot);
    if (shard.isBlock(slot)) {
      const kept = keptAt(shard, slot);
      shard.dropValue(slot);
      shard.setValue(slot, items);
      setKept(shard, slot, kept);
    }
    const stamps = stampsAt(shard, slot);
    if (stamps !== undefined || !Number.isNaN(stamp)) {
      if (stamps !== undefined) stamps.push(stamp);
      else shard.setValue(slot, { items, stamps: [...items.map(() => Number.NaN), stamp] });
      shard.setStamp(slot, Math.min(shard.stampAt(slot), stamp));
    }
    items.push(item);
  }

  replace(at: Address, items: unknown[], stamps: number[] | undefined): void {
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
    shard.dropValue(slot);
  }

  private fill(shard: Shard, slot: number, items: unknown[], stamps: number[] | undefined): void {
    if (stamps === undefined && items.length <= LARGEST_BLOCK && items.every(isNumber)) {
      const start = shard.newBlock(slot, items.length);
      const { numbers } = shard.blocks as Blocks;
      for (let i = 0; i < items.length; i++) numbers[start + i] = items[i];
    } else {
      shard.setValue(slot, stamps ? { items, stamps } : items);
      setKept(shard, slot, 0);
    }
    shard.setStamp(slot, stamps ? stamps.reduce((oldest, stamp) => Math.min(oldest, stamp)) : Number.NaN);
    this.rowCount += items.length;
  }

  override prefetch(hashes: Int32Array, from: number, count: number): number {
    return super.prefetch(hashes, from, count) | prefetchBlocks(this.shards, 16);
  }

  has(at: Address, horizon: number): boolean {
    const slot = this.finder.find(at);
    return slot >= 0 && !stampsAt(this.last.shard, slot)?.every((stamp) => stamp <= horizon);
  }

  writeEntry(out: RowWriter, shard: Shard, slot: number, full: boolean, horizon: number): void {
    const items = itemsAt(shard, slot);
    const stamps = stampsAt(shard, slot);
    const kept = full ? 0 : keptAt(shard, slot);
    if (!full && kept === 0 && shard.ints[slot * 4 + 1] & STORED) out.remove();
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
    const before = itemsAt(shard, slot);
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
