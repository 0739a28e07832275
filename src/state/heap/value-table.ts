import { specialize } from "../../base/specialize.ts";
import { type Revision, revisedStamp, type StateAddress, type ValueTable } from "../backend.ts";
import type { StateRowWriter } from "../format/rows.ts";
import { CONSTANTS, valuePaths } from "./look-up.ts";
import { readerFor } from "./prefetch.ts";
import type { Shard } from "./shard.ts";
import type { TableOptions } from "./shards.ts";
import { HeapTable } from "./table.ts";

export class HeapValueTable extends HeapTable implements ValueTable {
  declare readonly get: ValueTable["get"];
  declare readonly set: ValueTable["set"];

  constructor(options: TableOptions) {
    super(options);
    ({ get: this.get, set: this.set } = specialize(valuePaths)(this, this.last, this.finder, CONSTANTS));
  }

  get stamp(): number {
    return this.last.shard.stampAt(this.last.slot);
  }

  get rowCount(): number {
    return this.size;
  }

  write(at: StateAddress, value: unknown, stamp: number): void {
    let slot = this.finder.find(at);
    if (slot < 0) slot = this.insert(at);
    else this.touch(this.last.shard, slot);
    if (typeof value === "object" && value !== null) this.readEntries ??= readerFor(value);
    this.last.shard.setValue(slot, value);
    this.last.shard.setStamp(slot, stamp);
  }

  has(at: StateAddress, horizon: number): boolean {
    const slot = this.finder.find(at);
    return slot >= 0 && !(this.last.shard.stampAt(slot) <= horizon);
  }

  writeEntry(out: StateRowWriter, shard: Shard, slot: number, full: boolean, horizon: number): void {
    const stamp = shard.stampAt(slot);
    if (!(stamp <= horizon)) out.set(shard.valueAt(slot), stamp);
    else if (!full) out.remove();
  }

  protected reviseEntry(shard: Shard, slot: number, revision: Revision): number {
    const stamp = revisedStamp(shard.stampAt(slot), revision);
    if (stamp <= revision.horizon) {
      this.removeEntry(shard, slot);
    } else {
      this.touch(shard, slot);
      shard.setStamp(slot, stamp);
      if (revision.convert) shard.setValue(slot, revision.convert(shard.valueAt(slot)));
    }
    return 1;
  }
}
