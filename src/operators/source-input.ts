import { deferred } from "../base/deferred.ts";
import {
  type Block,
  type BlockContext,
  type BlockReader,
  EMPTY,
  type ReplayableSource,
  type RestoredSplit,
  type SourceReader,
} from "../contracts/source.ts";
import type { ListState } from "../contracts/state.ts";
import type { Input, InputTarget } from "../exchange/input.ts";
import type { SplitProgress } from "../metrics/stats.ts";
import type { SplitSet } from "../time/splits.ts";
import { IDLE } from "../time/timestamp.ts";
import type { OperatorContext } from "./operator.ts";
import { type AnyReader, bytesDone, bytesOf, isPaused, type OwnSplit, positionOf } from "./own-split.ts";
import { createPump, type Pump } from "./pump.ts";
import { assignSplits } from "./split-assignment.ts";

/** For a source that limits its open splits: how many more may be open while they are paused. */
const MAX_OPEN_PAUSED = 32;

/** Has the splits read in blocks, where that is worth it. */
export interface Dealer {
  /** In the place of `SourceInput.read`. */
  feed(limit: number): boolean;
  drained(): void;
}

export interface SourceHooks {
  wake(): void;
  /** All splits are done. The supervisor ends the source once that is true of all its subtasks. */
  drained(): void;
  assignSplits?: typeof assignSplits;
}

/** Reads one subtask's splits in turn, and keeps their positions in the checkpoint. */
export class SourceInput implements Input, SplitSet {
  begun = false;
  current = 0;
  strays = 0;
  dealt: Set<string> | undefined;
  dealer: Dealer | undefined;
  /** Of the record in hand, if it comes from a block. */
  line = Number.NaN;
  /** Since the last checkpoint. */
  skipped = 0;
  readonly all: OwnSplit[] = [];
  readonly #source: ReplayableSource<unknown>;
  readonly #hooks: SourceHooks;
  readonly #listeners: (() => void)[] = [];
  readonly #startListeners: (() => void)[] = [];
  readonly #open: OwnSplit[] = [];
  /** Neither open nor done. */
  #waiting: OwnSplit[] = [];
  /** By checkpoint, until it completes. */
  readonly #positions = new Map<number, [AnyReader, unknown][]>();
  readonly #firstShare = deferred();
  #ctx!: OperatorContext;
  #target!: InputTarget;
  #saved!: ListState<RestoredSplit<unknown>>;
  #pump!: Pump;
  #connection: SourceReader<unknown, unknown> | undefined;
  #turn = 0;
  #splitsChanged = true;
  #behind = 0;
  #announced = { caughtUp: false, drained: false };
  #listsAgain = false;
  #closed = false;

  constructor(source: ReplayableSource<unknown>, hooks: SourceHooks) {
    this.#source = source;
    this.#hooks = hooks;
  }

  get sourceId(): string {
    return this.#ctx.stepId;
  }

  onStart(listener: () => void): void {
    this.#startListeners.push(listener);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  changed(): void {
    this.#splitsChanged = true;
    this.#hooks.wake();
  }

  /** A source that had ended stays so: the steps after it have already said their last word. */
  async open(ctx: OperatorContext, target: InputTarget, hadEnded: boolean): Promise<void> {
    this.#ctx = ctx;
    this.#target = target;
    this.#pump = createPump(target.pushes[0], target.backpressure);
    this.#saved = ctx.state.operator.unionList("$splits");
    const restored = this.#saved.get();
    if (hadEnded) {
      if (ctx.subtask === 0) this.#add(restored);
      return;
    }
    const { run, stepId, subtask, parallelism, log, now, deadLetter, requestCheckpoint } = ctx;
    const context = {
      jobName: run.jobName,
      stepId,
      subtask,
      parallelism,
      log,
      now,
      deadLetter,
      skipped: () => void this.skipped++,
      requestCheckpoint,
    };
    this.#connection = await ctx.watch(Promise.resolve(this.#source.connect(context)));
    const { discoverEveryMs } = this.#source;
    this.#listsAgain = discoverEveryMs !== undefined;
    const assign = this.#hooks.assignSplits ?? assignSplits;
    this.dealt = await assign(ctx, this.#connection, restored, discoverEveryMs, (splits) =>
      this.#add(splits),
    );
    await this.#firstShare.promise;
  }

  /** Stops waiting for splits from a subtask that may be dead. */
  giveUp(): void {
    this.#closed = true;
    this.#firstShare.resolve();
  }

  feed(limit: number): boolean {
    if (this.#target.backpressure.stalls !== 0) return false;
    if (this.#splitsChanged) return this.#reviewSplits();
    if (this.#announce()) return true;
    return this.dealer ? this.dealer.feed(limit) : this.read(limit);
  }

  /** Hands on records of the split whose turn it is. */
  read(limit: number): boolean {
    const split = this.nextSplit();
    return split !== undefined && this.pump(split, limit);
  }

  /** The next of the splits that can be read now. */
  nextSplit(): OwnSplit | undefined {
    const open = this.#open;
    for (let tried = 0; tried < open.length; tried++) {
      this.#turn = (this.#turn + 1) % open.length;
      const split = open[this.#turn];
      if (split.reader && !split.starved && !isPaused(split)) return split;
    }
    return undefined;
  }

  pump(split: OwnSplit, limit: number): true {
    const reader = split.reader as AnyReader;
    this.current = split.index;
    const hasMore = this.#pump(reader, limit);
    if (!split.caughtUp && reader.caughtUp?.()) this.#markCaughtUp(split);
    if (!hasMore) this.#fill(split, reader);
    return true;
  }

  get canCut(): boolean {
    return this.#open.some(({ reader }) => reader?.cut);
  }

  /** Each block that it gives must be followed by `blockDone`, or by `rewind`. */
  cut(split: OwnSplit, size: number): Block | typeof EMPTY {
    const reader = split.reader as Required<AnyReader>;
    split.position = positionOf(split, reader);
    const block = reader.cut(size);
    if (block === EMPTY) this.#fill(split, reader);
    else {
      split.isCut = true;
      split.blocks++;
      split.inFlight++;
    }
    return block;
  }

  openBlock(block: Block, ctx: BlockContext): BlockReader<unknown, unknown> {
    return (this.#connection as Required<SourceReader<unknown, unknown>>).openBlock(block, ctx);
  }

  blockDone(split: OwnSplit): void {
    split.inFlight--;
    if (--split.blocks === 0 && split.isExhausted) this.#finish(split, split.reader as AnyReader);
  }

  /** Forgets the blocks that have not been handed on, and opens their splits again. */
  rewind(): void {
    for (const split of this.#open.filter(({ reader }) => reader?.cut)) {
      split.inFlight -= split.blocks;
      split.blocks = 0;
      this.#park(split, split.reader as AnyReader);
      this.#waiting.unshift(split);
    }
    this.changed();
  }

  /** Of all its splits, if each has a size. */
  bytes(): { done: number; total: number } | undefined {
    const sum = { done: 0, total: 0 };
    for (const split of this.all) {
      const bytes = bytesOf(split);
      if (!bytes) return undefined;
      sum.total += bytes.total;
      sum.done += bytes.done;
    }
    return sum;
  }

  /** Of the splits that are open. */
  progress(): SplitProgress[] {
    return this.#open.map((split) => ({ id: split.id, bytes: bytesOf(split), lag: split.reader?.lag?.() }));
  }

  get isDrained(): boolean {
    return this.#announced.drained;
  }

  get inTransaction(): boolean {
    return this.#open.some(({ reader }) => reader?.inTransaction?.());
  }

  /** As `feed`, but only up to the end of each transaction that has begun, even in a split that is paused. */
  finishTransactions(limit: number): boolean {
    const { backpressure } = this.#target;
    const split = this.#open.find(({ reader, starved }) => !starved && reader?.inTransaction?.());
    if (!split?.reader || backpressure.stalls !== 0) return false;
    const { reader } = split;
    this.current = split.index;
    let hasMore = true;
    for (let left = limit; left > 0 && hasMore && reader.inTransaction?.(); left--)
      hasMore = this.#pump(reader, 1);
    if (!hasMore) this.#fill(split, reader);
    return true;
  }

  /** Where the record in hand came from. */
  origin(): string | undefined {
    return this.all[this.current]?.reader?.origin?.(Number.isNaN(this.line) ? undefined : this.line);
  }

  beforeSnapshot(checkpointId: number): void {
    const readers: [AnyReader, unknown][] = [];
    for (const split of this.#open) {
      if (!split.reader) continue;
      split.position = positionOf(split, split.reader);
      if (split.reader.committed) readers.push([split.reader, split.position]);
    }
    this.#positions.set(checkpointId, readers);
    this.#saved.update(this.all.map(({ id, position, done }) => ({ id, position, done })));
  }

  /** How many records have been skipped since the last call. */
  takeSkipped(): number {
    const skipped = this.skipped;
    this.skipped = 0;
    return skipped;
  }

  checkpointComplete(checkpointId: number): void {
    for (const [reader, position] of this.#positions.get(checkpointId) ?? []) reader.committed?.(position);
    for (const id of this.#positions.keys()) if (id <= checkpointId) this.#positions.delete(id);
  }

  async close(): Promise<void> {
    try {
      await Promise.all(this.#open.map((split) => split.reader?.close?.()));
    } finally {
      await this.#connection?.close?.();
    }
  }

  #add(splits: RestoredSplit<unknown>[]): void {
    for (const listed of splits) {
      const { id, position, done } = listed;
      const view = { id, done, starved: false, paused: false, waits: 0, inFlight: 0 };
      const flags = { caughtUp: done, wasParked: false, ignoresPause: false };
      const cuts = { isCut: false, blocks: 0, isExhausted: false, bytesRead: 0 };
      const split: OwnSplit = {
        polledAt: undefined,
        overdueMs: () =>
          split.reader?.overdueMs?.() ??
          (split.polledAt === undefined ? 0 : this.#ctx.now() - split.polledAt),
        position,
        listed,
        index: this.all.length,
        reader: undefined,
        ...view,
        ...flags,
        ...cuts,
      };
      this.all.push(split);
      if (done) continue;
      this.#waiting.push(split);
      this.#behind++;
    }
    this.#firstShare.resolve();
    this.changed();
  }

  #reviewSplits(): true {
    this.#splitsChanged = false;
    const limit = this.#source.openSplitLimit ?? Infinity;
    if (limit < Infinity) this.#parkSurplus();
    let room = limit - this.#open.filter((split) => !isPaused(split)).length;
    this.#waiting = this.#waiting.filter((split) => {
      if (split.paused || room-- <= 0) return true;
      this.#openSplit(split);
      return false;
    });
    for (const listener of this.#startListeners.splice(0)) listener();
    for (const listener of this.#listeners) listener();
    if (this.#allDone()) this.#target.watermark(IDLE);
    else if (this.#listsAgain) this.#target.watermark(Number.NEGATIVE_INFINITY);
    this.begun = true;
    return true;
  }

  #allDone(): boolean {
    return this.#open.length === 0 && this.#waiting.length === 0;
  }

  #parkSurplus(): void {
    for (const split of this.#open.filter(isPaused).slice(MAX_OPEN_PAUSED)) {
      if (split.wasParked) split.ignoresPause = true;
      if (split.wasParked || split.starved || split.blocks > 0 || !split.reader) continue;
      split.wasParked = true;
      this.#park(split, split.reader);
      this.#waiting.push(split);
    }
  }

  #park(split: OwnSplit, reader: AnyReader): void {
    split.bytesRead = bytesDone(split);
    this.#closeSplit(split, reader);
    split.listed = { ...split.listed, position: split.position };
    split.isCut = split.isExhausted = split.starved = false;
  }

  #closeSplit(split: OwnSplit, reader: AnyReader): void {
    split.position = positionOf(split, reader);
    split.reader = undefined;
    this.#open.splice(this.#open.indexOf(split), 1);
    this.#ctx.watch(Promise.resolve(reader.close?.())).catch(this.#ctx.fail);
  }

  #openSplit(split: OwnSplit): void {
    this.#open.push(split);
    const opening = async () => {
      const reader = await (this.#connection as SourceReader<unknown, unknown>).open(split.listed);
      if (this.#closed) return reader.close?.();
      split.reader = reader;
      this.#hooks.wake();
    };
    this.#ctx.watch(opening()).catch(this.#ctx.fail);
  }

  #announce(): boolean {
    const announced = this.#announced;
    const isCaughtUp = !announced.caughtUp && this.#behind === 0;
    const isDrained = !announced.drained && this.#allDone() && !this.#listsAgain;
    // The end would hold checkpoints up until those records are through.
    if ((isCaughtUp || isDrained) && this.#hasLastRecordsInFlight()) return false;
    if (isCaughtUp) {
      announced.caughtUp = true;
      this.#target.caughtUp(0);
      return true;
    }
    if (isDrained) {
      announced.drained = true;
      this.dealer?.drained();
      this.#hooks.drained();
    }
    return false;
  }

  #hasLastRecordsInFlight(): boolean {
    return this.strays > 0 || this.all.some((split) => split.done && split.inFlight > 0);
  }

  #fill(split: OwnSplit, reader: AnyReader): void {
    const resume = () => {
      split.starved = false;
      this.#hooks.wake();
    };
    const apply = (answer: boolean | number): void => {
      if (this.#closed || split.reader !== reader) return;
      split.polledAt = undefined;
      if (typeof answer === "number") {
        if (!split.caughtUp && !reader.caughtUp) this.#markCaughtUp(split);
        split.waits++;
        this.#ctx.after(answer, resume);
      } else if (answer) resume();
      else if (split.blocks > 0) {
        split.isExhausted = true;
        this.#hooks.wake();
      } else this.#finish(split, reader);
    };
    const answer = reader.fill();
    split.starved = true;
    if (split.waits > 0) split.polledAt = this.#ctx.now();
    if (typeof answer === "object")
      this.#ctx
        .watch(answer)
        .then(apply)
        .catch((error) => split.reader === reader && this.#ctx.fail(error));
    else apply(answer);
  }

  #finish(split: OwnSplit, reader: AnyReader): void {
    this.#closeSplit(split, reader);
    split.done = true;
    split.starved = false;
    if (!split.caughtUp) this.#markCaughtUp(split);
    this.changed();
  }

  #markCaughtUp(split: OwnSplit): void {
    split.caughtUp = true;
    this.#behind--;
    this.#hooks.wake();
  }
}
