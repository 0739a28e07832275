import type { Push } from "../base/push.ts";
import { specialize } from "../base/specialize.ts";
import type { ClockReading } from "../exchange/block-messages.ts";
import { IdleAdvance } from "../time/idle-advance.ts";
import { peerChannels } from "../time/peer-channels.ts";
import { SplitAligner } from "../time/split-aligner.ts";
import { LAGGING_RUN, type SplitClock, SplitClocks, watermarkOf } from "../time/split-clocks.ts";
import type { SplitSet, SplitTime } from "../time/splits.ts";
import { MAX_TIME, toTimestamp } from "../time/timestamp.ts";
import { type OnError, screened, withRemedy } from "./bad-records.ts";
import type { Operator, OperatorContext, OperatorDefinition } from "./operator.ts";

export interface ClockOptions<T> {
  timestamp: (record: T) => unknown;
  delayMs: number;
  /** Infinity for never. */
  idleAfterMs: number;
  advanceWhenIdle: boolean;
  /** Infinity for no limit. */
  maxAheadMs: number;
  onError: OnError;
}

export interface ClockOperator extends Operator {
  splitTimes(): SplitTime[];
  /** Before records of the current split that a `blockClock` has stamped: the watermarks that they can have. */
  beforePiece(reading: ClockReading): WatermarkRange;
  afterPiece(reading: ClockReading): void;
}

export interface WatermarkRange {
  lowest: number;
  highest: number;
}

export interface BlockClock extends Operator {
  restart(): void;
  /** Of the piece so far. */
  reading(): ClockReading;
  endPiece(): void;
}

const MAX_TICK_MS = 100;
/** Among the stored splits, whose names are JSON arrays: how far time has gone on without records. */
const ADVANCED = "advanced";
/** Thrown for a timestamp beyond `maxAhead`. */
const TOO_FAR_AHEAD = Symbol("too far ahead");

const stamping =
  <T>(
    timestampOf: (record: T) => unknown,
    check: (time: unknown) => number,
    maxTime: number,
    splits: SplitSet,
    clocks: SplitClocks,
    mark: (time: number) => void,
    emit: Push,
  ): Push =>
  (record) => {
    const given = timestampOf(record);
    const time = typeof given === "number" && given > 0 && given <= maxTime ? given : check(given);
    if (splits.current !== clocks.currentIndex) clocks.turnTo(splits.current, time);
    emit(record, time);
    if (time > clocks.current.highest) clocks.raise(time);
    if (--clocks.current.untilMark === 0) mark(time);
  };

const stampingBlock =
  <T>(
    timestampOf: (record: T) => unknown,
    check: (time: unknown) => number,
    maxTime: number,
    reading: ClockReading,
    raise: (time: number) => void,
    emit: Push,
  ): Push =>
  (record) => {
    const given = timestampOf(record);
    const time = typeof given === "number" && given > 0 && given <= maxTime ? given : check(given);
    emit(record, time);
    reading.last = time;
    reading.records++;
    if (time > reading.highest) raise(time);
  };

/** The way into a clock. `stamp` is given how to read a timestamp, and how to check an unusual one. */
function clockInput<T>(
  ctx: OperatorContext,
  { timestamp, maxAheadMs, onError }: ClockOptions<T>,
  stamp: (read: (record: T) => unknown, check: (time: unknown) => number) => Push,
): Push {
  const check = (time: unknown) =>
    toTimestamp(time, `The timestamp that step "${ctx.stepId}" reads from a record`);
  const checkOrFail = (time: unknown) => {
    try {
      return check(time);
    } catch (error) {
      throw withRemedy(error, "BAD_TIMESTAMP", "withEventTime");
    }
  };
  const open = (read: (record: T) => unknown) => stamp(read, checkOrFail);
  if (maxAheadMs === Infinity)
    return onError === "fail" ? open(timestamp) : screened(timestamp, check, ctx.reject, open);
  const checkAhead = (given: unknown): void => {
    const due = (onError === "fail" ? checkOrFail(given) : check(given)) - maxAheadMs;
    if (due > ctx.recentNow() && due > ctx.now()) throw TOO_FAR_AHEAD;
  };
  const reason = "ahead: its timestamp is further ahead of the wall clock than maxAhead";
  const reject = (record: T, error: unknown) =>
    error === TOO_FAR_AHEAD ? ctx.deadLetter({ reason, record }) : ctx.reject(record, error);
  return screened(timestamp, checkAhead, reject, open);
}

/** Stamps the records of one block, and makes the watermark that they alone would. */
export function blockClock<T>(options: ClockOptions<T>): OperatorDefinition {
  return {
    takes: "passes",
    immediate: true,
    create(ctx): BlockClock {
      const reading = { highest: -Infinity, last: -Infinity, records: 0 };
      const raise = (time: number): void => {
        reading.highest = time;
        ctx.emitWatermark(watermarkOf(time, options.delayMs));
      };
      const input = clockInput(ctx, options, (read, check) =>
        specialize(stampingBlock<T>)(read, check, MAX_TIME, reading, raise, ctx.emit),
      );
      return {
        inputs: [input],
        restart() {
          reading.highest = -Infinity;
        },
        reading: () => ({ ...reading }),
        endPiece() {
          reading.records = 0;
        },
      };
    },
  };
}

/** After a shuffle, all that a subtask gets counts as one split. It is done while its senders are idle. */
function wholeInput({ subtask, parallelism }: OperatorContext) {
  const id = `subtask ${subtask} of ${parallelism}`;
  const split = { id, done: false, starved: true, caughtUp: false, waits: 0, paused: false, inFlight: 0 };
  const nothing = () => {};
  const listeners = { onStart: nothing, onChange: nothing, changed: nothing };
  return {
    sourceId: "",
    all: [split],
    current: 0,
    strays: 0,
    dealt: undefined,
    ...listeners,
  } satisfies SplitSet;
}

/** Gives records their timestamps, and makes the watermark. */
export function eventTime<T>(options: ClockOptions<T>): OperatorDefinition {
  const { delayMs, idleAfterMs, advanceWhenIdle } = options;
  return {
    takes: "passes",
    immediate: true,
    create(ctx): ClockOperator {
      const input = wholeInput(ctx);
      const splits = ctx.splits ?? input;
      const saved = ctx.state.operator.unionList<[name: string, highest: number]>("$clocks");
      const restored = new Map(saved.get());
      const advanced = Math.max(...saved.get().flatMap(([name, time]) => (name === ADVANCED ? time : [])));
      const nameOf = (splitId: string) => JSON.stringify([splits.sourceId, splitId]);
      // The splits may be done while an actor between them and the clock still holds their records.
      let isInputIdle = false;
      const emitWatermark = (time: number): void => {
        if (isInputIdle || idleAfterMs < Infinity || !Number.isNaN(time)) ctx.emitWatermark(time);
      };
      const clocks = new SplitClocks(splits, {
        delayMs,
        idleAfterMs,
        advanceWhenIdle,
        restored: (splitId) => restored.get(nameOf(splitId)),
        emitWatermark,
        onChange: () => afterChange(),
      });
      const peers = peerChannels(ctx.peers);
      const aligner = new SplitAligner({ ...ctx, peers: peers.channel("align") }, clocks);
      const advance = advanceWhenIdle
        ? new IdleAdvance(ctx, peers.channel("advance"), clocks, idleAfterMs, advanced)
        : undefined;
      peers.connect();
      let mayAdvance = advanceWhenIdle && !ctx.hadEnded;

      // Ticks run only while one could change something, so that a quiet job sleeps.
      const tickMs = Math.max(1, Math.min(MAX_TICK_MS, idleAfterMs / 4));
      const isWatched = (clock: SplitClock) =>
        (clock.counts && idleAfterMs < Infinity) || aligner.waitsFor(clock);
      let ticking = false;
      const tick = (due: number): void => {
        ticking = false;
        const wasBusy = ctx.backpressure.stalls !== 0 || ctx.now() - due > idleAfterMs / 2;
        if (!wasBusy && clocks.tick(tickMs) && clocks.allIdle) advance?.reportQuiet();
        afterChange();
      };
      const afterChange = (): void => {
        aligner.review();
        if (ticking || !(mayAdvance || clocks.all.some(isWatched))) return;
        ticking = true;
        const due = ctx.now() + tickMs;
        ctx.after(tickMs, () => tick(due));
      };
      const mark = (time: number): void => {
        if (aligner.mark(time)) afterChange();
      };
      splits.onChange(() => clocks.review());

      const stamp = clockInput(ctx, options, (read, check) =>
        specialize(stamping<T>)(read, check, MAX_TIME, splits, clocks, mark, ctx.emit),
      );
      return {
        inputs: [stamp],
        beforePiece({ last, records }) {
          if (records > 0) clocks.turnTo(splits.current, last);
          return clocks.range();
        },
        afterPiece({ highest, last, records }) {
          if (records === 0) return;
          if (highest > clocks.current.highest) clocks.raise(highest);
          clocks.current.untilMark -= records;
          if (clocks.current.untilMark <= 0) mark(last);
        },
        watermark(time) {
          if (isInputIdle === Number.isNaN(time) && (ctx.splits || clocks.all.length > 0)) return;
          isInputIdle = Number.isNaN(time);
          input.all[0].done = isInputIdle;
          clocks.review();
        },
        caughtUp() {
          input.all[0].caughtUp = true;
        },
        end() {
          mayAdvance = false;
        },
        beforeSnapshot() {
          const started = clocks.all.filter(({ highest }) => Number.isFinite(highest));
          saved.update(started.map(({ split, highest }) => [nameOf(split.id), highest]));
          if (advance && Number.isFinite(advance.time)) saved.add([ADVANCED, advance.time]);
        },
        splitTimes() {
          // Has the next record sampled.
          clocks.currentIndex = Number.NaN;
          return clocks.all.map(({ split, highest, finished, idle, quietMs, sampled, lagRun }) => ({
            id: split.id,
            highest,
            watermark: clocks.watermarkOf(highest),
            lagging: lagRun >= LAGGING_RUN ? sampled : undefined,
            status: finished
              ? "done"
              : idle
                ? "idle"
                : split.paused
                  ? "paused"
                  : quietMs > 0
                    ? "starved"
                    : "active",
          }));
        },
      };
    },
  };
}
