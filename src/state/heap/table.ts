import { specialize } from "../../base/specialize.ts";
import { detach } from "../../codec/copy.ts";
import type { KeyId } from "../../codec/key.ts";
import type { GroupRange, Revision, StateAddress, Table } from "../backend.ts";
import type { StateRowWriter } from "../format/rows.ts";
import { keyGroupOf } from "../key-groups.ts";
import { CONSTANTS, type Finder, finder, LookUp, NO_SLOT } from "./look-up.ts";
import { prefetch, type ReadEntries } from "./prefetch.ts";
import {
  BLOCK_SHIFT,
  EMPTY_SHARD,
  EPOCH_SHIFT,
  INT_KEY,
  isIntKey,
  OTHER_KEY,
  type Shard,
  STORED,
} from "./shard.ts";
import { Shards, type TableOptions } from "./shards.ts";

/** The snapshot that is being written from a table. */
export interface Capture {
  isPending(flags: number): boolean;
  /** Writes a pending entry now, because it is about to change. */
  writeEarly(shard: Shard, slot: number): void;
}

/** Epochs go up in twos and wrap around; the odd one below marks what a snapshot has written. */
export const EPOCH_MASK = 0xffff;
const SLOTS_PER_STEP = 131_072;
/** What revising one value costs, in slots passed over. */
const REVISION_COST = 32;

/** Addresses in shards, and what has changed since the last snapshot. Subclasses say what an entry holds. */
export abstract class HeapTable implements Table {
  size = 0;
  declare readonly shards: Shards;
  epoch = 0;
  capture: Capture | undefined = undefined;
  /** Stored addresses removed in this epoch: key, hash and namespace of each. */
  removed: KeyId[] = [];
  /** Set while restoring, when what is added counts as stored and what is removed is not noted. */
  private restoring = false;
  private namespaceAtPrefetch = 0;
  /** How a prefetch goes on from the slots, once entries hold more than a number. */
  protected readEntries: ReadEntries | undefined = undefined;
  declare protected readonly options: TableOptions;

  protected readonly last = new LookUp();
  declare protected readonly finder: Finder;

  constructor(options: TableOptions) {
    this.options = options;
    this.shards = new Shards(options, (from, flags, to) => {
      if (flags >>> EPOCH_SHIFT === this.epoch) to.changed++;
      else if (from.pending > 0 && this.capture?.isPending(flags)) to.pending++;
    });
    this.finder = specialize(finder)(this.shards, this.last, options.namespaced, CONSTANTS);
  }

  /** How many rows a full snapshot would have. */
  abstract get rowCount(): number;
  abstract has(at: StateAddress, horizon: number): boolean;
  /** Writes the rows of an entry: all that have not expired if `full`, else what the epoch changed. */
  abstract writeEntry(out: StateRowWriter, shard: Shard, slot: number, full: boolean, horizon: number): void;
  /** Returns how many values it looked at. It may remove the entry. */
  protected abstract reviseEntry(shard: Shard, slot: number, revision: Revision): number;
  /** An entry that equals what snapshots hold is about to have its first change of the epoch. */
  protected startChanges(_shard: Shard, _slot: number): void {}

  /** Must come before any change to an entry, also one that a caller makes in place. */
  touch(shard: Shard, slot: number): void {
    if (shard.ints[slot * 4 + 1] >>> EPOCH_SHIFT !== this.epoch) this.firstTouch(shard, slot);
  }

  private firstTouch(shard: Shard, slot: number): void {
    const at = slot * 4 + 1;
    if (shard.pending > 0 && this.capture?.isPending(shard.ints[at])) this.capture.writeEarly(shard, slot);
    shard.ints[at] = (shard.ints[at] & 0xff) | (this.epoch << EPOCH_SHIFT);
    shard.changed++;
    shard.changedBlocks[slot >> BLOCK_SHIFT] = 1;
    this.startChanges(shard, slot);
  }

  /** Adds the address that `find` has just missed, and returns its slot in `last.shard`. */
  protected insert(at: StateAddress): number {
    if (this.last.shard.size >= this.last.shard.limit) return this.growAndInsert(at);
    const { shard } = this.last;
    const { key } = at;
    const slot = ~this.last.slot;
    let flags = (this.epoch << EPOCH_SHIFT) | (this.restoring ? STORED : 0);
    if (isIntKey(key)) {
      flags |= INT_KEY;
    } else {
      flags |= OTHER_KEY;
      shard.setKey(slot, typeof key === "string" && !this.restoring ? detach(key) : key);
    }
    shard.ints[slot * 4] = at.hash;
    shard.ints[slot * 4 + 1] = flags;
    if (shard.namespaces !== undefined) shard.namespaces[slot] = at.namespace;
    shard.size++;
    shard.changed++;
    shard.changedBlocks[slot >> BLOCK_SHIFT] = 1;
    this.size++;
    this.last.slot = slot;
    return slot;
  }

  private growAndInsert(at: StateAddress): number {
    this.shards.grow(at.hash);
    this.forgetLookUp();
    this.finder.find(at);
    return this.insert(at);
  }

  remove(at: StateAddress): void {
    const slot = this.finder.find(at);
    if (slot >= 0) this.removeEntry(this.last.shard, slot);
  }

  protected removeEntry(shard: Shard, slot: number): void {
    this.touch(shard, slot);
    if (shard.ints[slot * 4 + 1] & STORED && !this.restoring) {
      this.removed.push(shard.keyAt(slot), shard.ints[slot * 4], shard.namespaceAt(slot));
    }
    shard.delete(slot);
    shard.changed--;
    this.size--;
    this.last.slot = NO_SLOT;
  }

  addresses({ start, end }: GroupRange): StateAddress[] {
    const { keyGroups } = this.options;
    const found: StateAddress[] = [];
    for (const shard of this.shards.covering({ start, end })) {
      for (let slot = 0; slot < shard.capacity; slot++) {
        if (shard.ints[slot * 4 + 1] === 0) continue;
        const hash = shard.ints[slot * 4];
        const group = keyGroupOf(hash, keyGroups);
        if (group < start || group >= end) continue;
        found.push({ key: shard.keyAt(slot), hash, namespace: shard.namespaceAt(slot) });
      }
    }
    return found;
  }

  *revise(revision: Revision): Iterator<void> {
    const walk = { slot: 0, budget: SLOTS_PER_STEP };
    for (let index = 0; index < this.shards.all.length; index++) {
      walk.slot = 0;
      while (!this.reviseSome(this.shards.all[index], walk, revision)) {
        yield;
        walk.budget = SLOTS_PER_STEP;
      }
    }
  }

  /** Returns whether it reached the shard's end. */
  private reviseSome(shard: Shard, walk: { slot: number; budget: number }, revision: Revision): boolean {
    const { horizon } = revision;
    const all = revision.restart || revision.convert !== undefined;
    let { slot, budget } = walk;
    for (; slot < shard.capacity && budget > 0; slot++, budget--) {
      if (shard.ints[slot * 4 + 1] === 0 || (!all && shard.stampAt(slot) > horizon)) continue;
      const { size } = shard;
      budget -= this.reviseEntry(shard, slot, revision) * REVISION_COST;
      // Another entry may have moved into the emptied slot.
      if (shard.size < size) slot--;
    }
    walk.slot = slot;
    walk.budget = budget;
    return slot >= shard.capacity;
  }

  /** Gives back the memory of shards that have become nearly empty. Returns whether there may be more. */
  shrink(): boolean {
    let budget = SLOTS_PER_STEP;
    for (let index = 0; index < this.shards.all.length && budget > 0; index++) {
      const { size, capacity } = this.shards.all[index];
      if (capacity <= 256 || size * 16 > capacity) continue;
      this.shards.resize(index, size + (size >> 2));
      this.forgetLookUp();
      budget -= capacity;
    }
    return budget <= 0;
  }

  /** Makes room for the entries to come. Until `endRestore`, changes count as already stored. */
  startRestore(entries: number): void {
    this.restoring = true;
    this.shards.expect(entries);
  }

  endRestore(): void {
    this.restoring = false;
    this.shards.expect(0);
    this.nextEpoch();
  }

  /** Makes every entry count as unchanged. */
  nextEpoch(): void {
    this.epoch = (this.epoch + 2) & EPOCH_MASK;
    this.removed = [];
    for (const shard of this.shards.all) {
      shard.changed = 0;
      shard.changedBlocks.fill(0);
    }
  }

  private forgetLookUp(): void {
    this.last.slot = NO_SLOT;
    this.last.shard = EMPTY_SHARD;
  }

  /** Only for a table without namespaces. */
  likelyKey(hash: number): KeyId | undefined {
    const { byStripe } = this.shards;
    const shard = byStripe[keyGroupOf(hash, byStripe.length)];
    const { ints, mask } = shard;
    for (let slot = shard.home(hash); ints[slot * 4 + 1] !== 0; slot = (slot + 1) & mask) {
      if (ints[slot * 4] === hash) return shard.keyAt(slot);
    }
    return undefined;
  }

  /** Reads the slots where these hashes belong, so that their cache misses overlap. */
  prefetch(hashes: Int32Array, from: number, count: number): number {
    // A namespace that has lasted since the previous call, such as a window, is likely to be the next records' too.
    const { namespace } = this.last;
    const hasLasted = namespace === this.namespaceAtPrefetch;
    this.namespaceAtPrefetch = namespace;
    return hasLasted ? prefetch(this.shards, hashes, from, count, namespace, this.readEntries) : 0;
  }
}
