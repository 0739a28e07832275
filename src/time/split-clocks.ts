import type { SplitSet, SplitView } from "./splits.ts";
import { IDLE } from "./timestamp.ts";

const NEVER = Number.NEGATIVE_INFINITY;
/** So many sampled records in a row behind their own split's watermark are no stragglers. */
export const LAGGING_RUN = 3;

export function watermarkOf(highest: number, delayMs: number): number {
  return highest - delayMs - 1;
}

/** The event time of one split. */
export class SplitClock {
  readonly split: SplitView;
  /** The highest timestamp so far. */
  highest: number;
  idle = false;
  /** How long it has been starved since its last record, not counting time when the job was busy. */
  quietMs = 0;
  /** It has had a record since the last tick. */
  delivered = false;
  waitsAtTick = 0;
  /** Ticks in a row at which it was starved, since its last mark. */
  starvedTicks = 0;
  /** The timestamps of some of its latest records, evenly spaced. */
  readonly marks: number[] = [];
  /** The records left until the next sample, and those from the last mark to the last sample. */
  untilMark = 1;
  sinceMark = Number.POSITIVE_INFINITY;
  /** For a diagnosis: the last timestamp that `turnTo` saw, and how many in a row were behind the watermark. */
  sampled = NEVER;
  lagRun = 0;
  /** A step forward in time that is larger than this has the next record sampled. */
  leapMs = 0;

  constructor(split: SplitView, highest: number) {
    this.split = split;
    this.highest = highest;
  }

  get finished(): boolean {
    return this.split.done && this.split.inFlight === 0;
  }

  /** It has a say in the watermark. */
  get counts(): boolean {
    return !this.idle && !this.finished;
  }
}

export interface ClockSettings {
  delayMs: number;
  idleAfterMs: number;
  /** Time will go on while splits are idle, so one counts as idle only if its source is known to have nothing. */
  advanceWhenIdle: boolean;
  /** The highest timestamp that the checkpoint has for a split. */
  restored(splitId: string): number | undefined;
  emitWatermark(time: number): void;
  /** The splits that have a say may have changed. */
  onChange(): void;
}

/** The watermark of one subtask's splits: the lowest among those that have a say. It never goes back. */
export class SplitClocks {
  readonly all: SplitClock[] = [];
  /** The split that records are coming from, and its index. A source reads a run of records from each. */
  current: SplitClock;
  currentIndex = Number.NaN;
  /** The timestamp that the watermark stands for. */
  reached = NEVER;
  /** No split has a say. */
  allIdle = false;
  private readonly splits: SplitSet;
  private readonly settings: ClockSettings;
  /** Stands in for the split of a record that has none. */
  private readonly noSplit: SplitClock;
  /** The current split can take the watermark this far, before another one holds it back. */
  private limit = NEVER;

  constructor(splits: SplitSet, settings: ClockSettings) {
    this.splits = splits;
    this.settings = settings;
    this.noSplit = new SplitClock(
      { id: "", done: true, starved: false, waits: 0, paused: false, inFlight: 0 },
      NEVER,
    );
    this.current = this.noSplit;
  }

  watermarkOf(highest: number): number {
    return watermarkOf(highest, this.settings.delayMs);
  }

  /** The watermark, and how far the current split can take it. */
  range(): { lowest: number; highest: number } {
    return { lowest: this.watermarkOf(this.reached), highest: this.watermarkOf(this.limit) };
  }

  /** Before a record from another split than `currentIndex`. */
  turnTo(index: number, time: number): void {
    const clock = this.all[index] ?? this.noSplit;
    clock.delivered = true;
    if (clock.idle) {
      clock.idle = false;
      clock.quietMs = 0;
      this.review();
    }
    this.current = clock;
    clock.sampled = time;
    clock.lagRun = time <= this.watermarkOf(clock.highest) ? clock.lagRun + 1 : 0;
    this.currentIndex = clock.lagRun > 0 && clock.lagRun < LAGGING_RUN ? Number.NaN : index;
    this.limit = clock.counts ? this.lowest(clock) : NEVER;
  }

  /** After a record with the current split's highest timestamp so far. */
  raise(time: number): void {
    if (time - this.current.highest > this.current.leapMs) this.noteLeap(time - this.current.highest);
    this.current.highest = time;
    const reached = Math.min(time, this.limit);
    if (reached <= this.reached) return;
    this.reached = reached;
    this.settings.emitWatermark(this.watermarkOf(reached));
  }

  /** After any change in which splits there are, or which of them have a say. */
  review(): void {
    const { all, settings } = this;
    for (const split of this.splits.all.slice(all.length)) {
      all.push(new SplitClock(split, settings.restored(split.id) ?? NEVER));
    }
    this.currentIndex = Number.NaN;
    const lowest = this.lowest(undefined);
    const noneCounts = lowest === Number.POSITIVE_INFINITY;
    // With no split left to wait for, the furthest one decides.
    const reached = noneCounts ? all.reduce((most, { highest }) => Math.max(most, highest), NEVER) : lowest;
    this.reached = Math.max(this.reached, reached);
    this.allIdle = noneCounts;
    settings.emitWatermark(this.watermarkOf(this.reached));
    if (noneCounts) settings.emitWatermark(IDLE);
    settings.onChange();
  }

  /** Moves time on without a record, unless a split has a say again. */
  advanceTo(time: number): void {
    if (!this.allIdle || time <= this.reached) return;
    this.reached = time;
    this.review();
  }

  /**
   * Counts `tickMs` against each split that was starved. Ticks are counted, and not the time between
   * them, so that a thread that was blocked does not take its splits for idle. Returns whether all were starved.
   */
  tick(tickMs: number): boolean {
    let changed = false;
    let allStarved = true;
    for (const clock of this.all) {
      const { starved, waits, inFlight } = clock.split;
      const wasStarved = starved || waits !== clock.waitsAtTick;
      clock.starvedTicks = wasStarved ? clock.starvedTicks + 1 : 0;
      allStarved &&= wasStarved || clock.finished;
      const isInDoubt = this.settings.advanceWhenIdle && !clock.finished && this.mayHaveMore(clock.split);
      if (isInDoubt && clock.idle) [clock.idle, changed] = [false, true];
      if (clock.delivered || inFlight > 0 || isInDoubt) clock.quietMs = 0;
      else if (wasStarved) clock.quietMs += tickMs;
      clock.delivered = false;
      clock.waitsAtTick = waits;
      if (clock.counts && clock.quietMs >= this.settings.idleAfterMs) clock.idle = changed = true;
    }
    this.currentIndex = Number.NaN;
    if (changed) this.review();
    return allStarved;
  }

  /** It is silent, but its records may be on their way, or stuck. */
  private mayHaveMore(split: SplitView): boolean {
    return (
      split.inFlight > 0 || !split.caughtUp || (split.overdueMs?.() ?? 0) > this.settings.idleAfterMs / 2
    );
  }

  private noteLeap(leapMs: number): void {
    if (leapMs < Number.POSITIVE_INFINITY) this.current.leapMs = 2 * leapMs;
    this.currentIndex = Number.NaN;
  }

  private lowest(except: SplitClock | undefined): number {
    let lowest = this.splits.strays > 0 ? NEVER : Number.POSITIVE_INFINITY;
    for (const clock of this.all) {
      if (clock.highest < lowest && clock !== except && clock.counts) lowest = clock.highest;
    }
    return lowest;
  }
}
