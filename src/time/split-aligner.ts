import type { TimeContext } from "./context.ts";
import type { SplitClock, SplitClocks } from "./split-clocks.ts";
import type { SplitSet } from "./splits.ts";

/** How many records a subtask's splits may deliver, together, beyond the time of the slowest split. */
const LEAD_RECORDS = 32_768;
/**
 * That is a few milliseconds' work, so threads would often wait for each other. Records that are folded fill state
 * far less, and may lead this many times as far, on each subtask and on all of them together.
 */
const FOLDED_LEADS = { each: 8, inAll: 32 };
const MIN_LEAD_RECORDS = 4096;
const MARKS = 8;
/** A split that is starved at this many ticks in a row is live, and waiting would not speed it up. */
const LIVE_TICKS = 3;

/** Two clocks on one source might each pause the split that the other waits for, so only the first may. */
const aligned = new WeakSet<SplitSet>();

/**
 * Pauses splits that run far ahead in event time, so that a backfill's windows can close. "Far" is counted
 * in records, since those are what fills state. The marks are records' own times and not the split's
 * highest, so one record that is a year ahead pauses nothing; and the slowest split is never paused,
 * since none of its marks is above its highest time.
 */
export class SplitAligner {
  readonly #ctx: TimeContext;
  readonly #clocks: SplitClocks;
  readonly #splits: SplitSet | undefined;
  /** By subtask, the highest timestamp of its slowest split. */
  readonly #floors: number[];
  /** How many of a split's samples go to one mark. */
  readonly #stride: number;
  #markEvery = LEAD_RECORDS;

  constructor(ctx: TimeContext, clocks: SplitClocks) {
    this.#ctx = ctx;
    this.#clocks = clocks;
    this.#floors = new Array(ctx.parallelism).fill(ctx.isolated ? Infinity : -Infinity);
    this.#stride = strideOf(ctx);
    if (!ctx.splits || aligned.has(ctx.splits)) return;
    aligned.add(ctx.splits);
    this.#splits = ctx.splits;
    ctx.peers.listen(([subtask, floor]: [number, number]) => {
      this.#floors[subtask] = floor;
      this.#pauseAndResume();
    });
  }

  /** Whether other splits may be paused for this one. */
  waitsFor(clock: SplitClock): boolean {
    const hasOthers = this.#clocks.all.length > 1 || this.#floors.length > 1;
    return this.#splits !== undefined && hasOthers && clock.counts && clock.starvedTicks < LIVE_TICKS;
  }

  /** Notes the time of the current split's record, when its `untilMark` has run out. Returns whether a review is due. */
  mark(time: number): boolean {
    const clock = this.#clocks.current;
    const wasLive = clock.starvedTicks >= LIVE_TICKS;
    // A block's piece may have gone far past the sample.
    clock.sinceMark += this.#markEvery - clock.untilMark;
    clock.untilMark = this.#markEvery;
    clock.starvedTicks = 0;
    if (clock.sinceMark < this.#stride * this.#markEvery) return wasLive;
    clock.sinceMark = 0;
    if (clock.marks.push(time) > MARKS) clock.marks.shift();
    return true;
  }

  /** After anything that may have changed which split is the slowest, or how far it has come. */
  review(): void {
    if (!this.#splits) return;
    const { subtask, peers } = this.#ctx;
    const unfinished = this.#clocks.all.filter((clock) => !clock.finished);
    this.#markEvery = Math.ceil(Math.max(MIN_LEAD_RECORDS, LEAD_RECORDS / (unfinished.length || 1)) / MARKS);
    let floor = Number.POSITIVE_INFINITY;
    for (const clock of unfinished) if (clock.highest < floor && this.waitsFor(clock)) floor = clock.highest;
    if (floor !== this.#floors[subtask]) {
      this.#floors[subtask] = floor;
      for (const peer of this.#floors.keys()) if (peer !== subtask) peers.tell(peer, [subtask, floor]);
    }
    this.#pauseAndResume();
  }

  #pauseAndResume(): void {
    const floor = Math.min(...this.#floors);
    for (const clock of this.#clocks.all) {
      const paused = isAhead(clock, floor);
      if (paused === clock.split.paused) continue;
      clock.split.paused = paused;
      this.#splits?.changed();
    }
  }
}

function strideOf({ parallelism, onlyFeedsFolds }: TimeContext): number {
  if (parallelism === 1 || !onlyFeedsFolds?.()) return 1;
  return Math.min(FOLDED_LEADS.each, Math.ceil(FOLDED_LEADS.inAll / parallelism));
}

/** A paused split waits until half of its lead is used up, so that it then reads a long run. */
function isAhead({ marks, split }: SplitClock, floor: number): boolean {
  if (split.done || marks.length < MARKS) return false;
  let ahead = 0;
  for (const mark of marks) if (mark > floor) ahead++;
  return split.paused ? ahead > MARKS / 2 : ahead === MARKS;
}
