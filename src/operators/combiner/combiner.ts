import type { Push } from "../../base/push.ts";
import { specialize } from "../../base/specialize.ts";
import { createCopier, detach } from "../../codec/copy.ts";
import { fromKeyId, type KeyId } from "../../codec/key.ts";
import { MARK } from "../../codec/key-speller.ts";
import {
  type Accumulate,
  createAccumulate,
  type FoldLogic,
  isSelfContained,
} from "../../state/accumulate.ts";
import { type Copy, noCopy } from "../../state/copier.ts";
import { createOwnership } from "../../state/loans/ownership.ts";
import type { Grid } from "../../time/grid.ts";
import { checkingAnyOrder } from "./any-order-check.ts";
import { createKeyIds } from "./key-ids.ts";
import { isPartial, type SentPartial } from "./partials.ts";
import { boundsAt, type Cell, Slice } from "./slices.ts";

/** What the plan says of a step whose records are folded before they are shuffled. */
export interface Combining {
  aggregator: FoldLogic;
  /** For windows in event time. */
  grid: Grid | undefined;
  /** Records may wait no longer than in a batch, since it shows when they arrive. */
  isPrompt: boolean;
}

export interface CombinerOptions extends Combining {
  stepId: string;
  keyOf(record: unknown): unknown;
  /** Makes the way into the edge. */
  open(keyOf: () => unknown): Push;
  /** The most accumulators that it holds. */
  capacity: number;
  /** The receivers' watermark at the start, which after a restore may be ahead of their senders'. */
  restoredWatermark: number;
  checksEverything: boolean;
  /** Fails the job in the name of the step whose aggregator this is. Returns what to throw. */
  fail(error: unknown): unknown;
}

/** An accumulator may grow with each record, so their number is bounded too. */
const MAX_RECORDS = 2 ** 21;
/** With fewer records than this to a partial, folding costs more than it saves. */
const MIN_GAIN = 2;
/** It then stands aside for this many times as many records as it took to find that out. */
const PATIENCE = 16;
/** Most keys find their cells by a quick hash, which takes a third of the time that a Map does. */
const RECENT_CELLS = 2 ** 14;
const NO_SLICE = new Slice();

const folding =
  (
    combiner: Combiner,
    { keyOf, fail }: CombinerOptions,
    toId: (key: unknown) => KeyId,
    accumulate: Accumulate,
    keep: Copy,
    pass: (key: unknown, record: unknown, time: number) => void,
    isSliced: boolean,
    recent: (Cell | undefined)[],
    slotOf: (key: unknown) => number,
  ): Push =>
  (record, time) => {
    const key = keyOf(record);
    if (combiner.passes > 0) {
      combiner.passes--;
      return pass(key, record, time);
    }
    let slice: Slice | undefined = combiner.latest;
    if (isSliced && !(time >= slice.from && time < slice.to)) {
      slice = combiner.turnTo(time);
      if (slice === undefined) return pass(key, record, time);
    }
    const slot = slotOf(key) & (recent.length - 1);
    let cell = recent[slot];
    if (cell === undefined || cell.key !== key || cell.slice !== slice || cell.records === 0) {
      const id = toId(key);
      cell = slice.cells.get(id);
      if (cell === undefined || cell.records === 0) cell = combiner.begin(cell, id, record, time);
      if (id === key) recent[slot] = cell;
    }
    const input = keep(record);
    try {
      cell.held = accumulate(cell.held, input);
    } catch (error) {
      throw fail(error);
    }
    cell.records++;
    if (--combiner.recordsLeft <= 0) combiner.flush();
  };

/** It looks at only a few characters of a string. Keys that it confuses are still found, in the Map. */
const quickHashing = () => (key: unknown) => {
  if (typeof key !== "string") return typeof key === "number" ? key | 0 : 0;
  const last = key.length - 1;
  if (last < 2) return last < 0 ? 0 : key.charCodeAt(0) * 97 + key.charCodeAt(last);
  const head = key.charCodeAt(0) ^ (key.charCodeAt(last >> 2) << 8) ^ (key.charCodeAt(last >> 1) << 16);
  const tail = key.charCodeAt(last) ^ (key.charCodeAt(last - 1) << 8) ^ (key.charCodeAt(last - 2) << 16);
  return Math.imul(Math.imul(head ^ (last << 24), 0x85ebca6b) ^ tail, 0x9e3779b1) >>> 18;
};

const passing =
  (current: { key: unknown }, push: Push, looksPartial: typeof isPartial) =>
  (key: unknown, record: unknown, time: number) => {
    current.key = key;
    push(looksPartial(record) ? { $records: 0, $held: record } : record, time);
  };

/**
 * Folds one sender's records by key and slice, and sends the accumulators in their place. It has no state: all
 * leaves before a barrier. It folds a record only while no receiver can have fired a window of it, so late
 * records and the firings that they cause are as without it.
 */
export class Combiner {
  readonly push: Push;
  readonly isPrompt: boolean;
  /** How many more records go unfolded. */
  passes = 0;
  /** How many more it takes before a flush. */
  recordsLeft = MAX_RECORDS;
  /** Most records fall into the slice of the one before. */
  latest = NO_SLICE;
  readonly #options: CombinerOptions;
  readonly #current: { key: unknown } = { key: undefined };
  readonly #send: Push;
  readonly #copy = createCopier();
  /** By where they start. */
  readonly #slices = new Map<number, Slice>();
  /** A flushed slice, whose cells are likely to be wanted again. */
  #spare: Slice | undefined;
  #size = 0;
  #watermark: number;
  #nextDue = Number.POSITIVE_INFINITY;
  #earliestDue = Number.POSITIVE_INFINITY;
  /** Since the gain was last judged. */
  #sent = { partials: 0, records: 0 };

  constructor(options: CombinerOptions) {
    const { aggregator, stepId, checksEverything, keyOf, fail } = options;
    const current = this.#current;
    this.#options = options;
    this.#watermark = options.restoredWatermark;
    this.isPrompt = options.isPrompt;
    this.#send = options.open(() => current.key);
    const ownership = createOwnership(`The accumulator of step "${stepId}"`, checksEverything);
    const idOf = createKeyIds();
    const isTrusted = isSelfContained(aggregator.add);
    const checks = checksEverything && !(isTrusted && isSelfContained(aggregator.merge));
    this.push = specialize(folding)(
      this,
      checks ? { ...options, keyOf: checkingAnyOrder(stepId, aggregator, keyOf, idOf, fail) } : options,
      idOf,
      // It takes only records, and never partials.
      createAccumulate({ ...aggregator, anyOrder: false }, ownership, noCopy),
      isTrusted ? noCopy : this.#copy,
      specialize(passing)(current, this.#send, isPartial),
      options.grid !== undefined,
      new Array(Math.min(RECENT_CELLS, 2 ** (32 - Math.clz32(options.capacity)))).fill(undefined),
      specialize(quickHashing)(),
    );
  }

  /** Call it before the edge hears of the watermark. */
  watermark(time: number): void {
    if (this.#options.grid === undefined) return;
    // Receivers go on without an idle sender, which never learns how far.
    if (Number.isNaN(time)) this.stop();
    else if (time > this.#watermark) {
      this.#watermark = time;
      if (time >= this.#nextDue) this.#flushDue(time);
    }
  }

  flush(): void {
    if (this.#slices.size > 0) this.#flushDue(Number.POSITIVE_INFINITY);
    this.recordsLeft = MAX_RECORDS;
  }

  /** From now on, all records pass. */
  stop(): void {
    this.flush();
    this.passes = Number.POSITIVE_INFINITY;
  }

  /** For a block worker, whose watermark starts anew with each block. Windows are folded only if `folds`. */
  restartTime(folds: boolean): void {
    if (this.#options.grid === undefined) return;
    this.#watermark = this.#options.restoredWatermark;
    if (!folds) this.stop();
    else if (this.passes === Number.POSITIVE_INFINITY) this.passes = 0;
  }

  /** The earliest watermark that fires a window of what it has folded since the last call. */
  takeEarliestDue(): number {
    const due = this.#earliestDue;
    this.#earliestDue = Number.POSITIVE_INFINITY;
    return due;
  }

  /** Whether it would itself have folded records whose windows fire no earlier than this. */
  mayFold(due: number): boolean {
    const isStopped = this.passes === Number.POSITIVE_INFINITY;
    return this.#options.grid === undefined || due > (isStopped ? Number.MAX_VALUE : this.#watermark);
  }

  /** Gives the slice for a record, unless it has to go unfolded. */
  turnTo(time: number): Slice | undefined {
    const bounds = boundsAt(this.#options.grid, time);
    if (bounds === undefined || bounds[2] <= this.#watermark) return undefined;
    let slice = this.#slices.get(bounds[0]);
    if (!slice) {
      slice = this.#spare ?? new Slice();
      this.#spare = undefined;
      [slice.from, slice.to, slice.due] = bounds;
      slice.time = time;
      this.#slices.set(slice.from, slice);
      this.#nextDue = Math.min(this.#nextDue, slice.due);
      this.#earliestDue = Math.min(this.#earliestDue, slice.due);
    }
    this.latest = slice;
    return slice;
  }

  /** Gives the cell for a key's first record in the latest slice. */
  begin(found: Cell | undefined, id: KeyId, record: unknown, time: number): Cell {
    // Without windows it is found here, or V8 would drop the code of the whole chain after the first flush.
    const unused = this.latest === NO_SLICE ? this.turnTo(time)?.cells.get(id) : found;
    if (++this.#size >= this.#options.capacity) this.recordsLeft = 0;
    if (unused) return unused;
    // What could not be sent unfolded is refused here too.
    this.#copy(record);
    const key = typeof id === "string" && id.charCodeAt(0) !== MARK ? detach(id) : id;
    const cell = { key, slice: this.latest, held: undefined, records: 0 };
    this.latest.cells.set(cell.key, cell);
    return cell;
  }

  #flushDue(watermark: number): void {
    this.latest = NO_SLICE;
    this.#nextDue = Number.POSITIVE_INFINITY;
    for (const slice of this.#slices.values()) {
      if (slice.due <= watermark) this.#flushSlice(slice);
      else this.#nextDue = Math.min(this.#nextDue, slice.due);
    }
    const { partials, records } = this.#sent;
    if (partials < this.#options.capacity / 4) return;
    if (records < MIN_GAIN * partials) this.passes += PATIENCE * records;
    this.#sent = { partials: 0, records: 0 };
  }

  #flushSlice(slice: Slice): void {
    let partials = 0;
    for (const cell of slice.cells.values()) {
      if (cell.records === 0) continue;
      this.#current.key = fromKeyId(cell.key);
      this.#send({ $records: cell.records, $held: cell.held } satisfies SentPartial, slice.time);
      this.#sent.records += cell.records;
      partials++;
      cell.records = 0;
      cell.held = undefined;
    }
    this.#sent.partials += partials;
    this.#size -= partials;
    this.#slices.delete(slice.from);
    if (this.#spare === undefined && 2 * partials >= slice.cells.size) this.#spare = slice;
    else slice.cells.clear();
  }
}
