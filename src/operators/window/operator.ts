import type { Push } from "../../base/push.ts";
import { specialize } from "../../base/specialize.ts";
import { fromKeyId, type KeyId } from "../../codec/key.ts";
import type { KeyContext, KeyedStore } from "../../state/step-state.ts";
import { Alarm, andThen, END_OF_TIME, type Firing, fireUpTo } from "../../time/agenda.ts";
import { EvenGrid, type Grid } from "../../time/grid.ts";
import { OperatorTime, untimedRecord } from "../../time/operator-time.ts";
import { TimerQueue } from "../../time/timer-queue.ts";
import { lateOutput } from "../late.ts";
import type { Operator, OperatorContext, OperatorDefinition } from "../operator.ts";
import type { Contents, WindowFunction } from "./contents.ts";
import { claimDefinition } from "./definition.ts";
import { fixedWindows } from "./fixed.ts";
import { sessionWindows } from "./sessions.ts";
import { slicedWindows } from "./sliced.ts";
import { STATUS, type Windows, WindowTime, type WindowTools } from "./windows.ts";

export interface TimeWindowSettings {
  /** As the job wrote it, in milliseconds. */
  name: string;
  /** A grid, or the gap of sessions. */
  shape: Grid | number;
  windowFunction: WindowFunction;
  time: "event" | "processing";
  latenessMs: number;
  onlyFinal: boolean;
  earlyMs: number | undefined;
  /** With two inputs, windows hold `[side, record]`. */
  sides: 1 | 2;
}

const emitting =
  (
    current: KeyContext,
    contents: Contents,
    operatorTime: OperatorTime,
    emit: Push,
    keyOf: typeof fromKeyId,
    STATUS: WindowTools["STATUS"],
    firesOnce: boolean,
    inEventTime: boolean,
  ): WindowTools["emit"] =>
  (held, start, end, status) => {
    const fired = status & STATUS.fired;
    const revision = Math.floor(status / STATUS.revision);
    const value = contents.result(held, start, end, !(fired && firesOnce));
    const final = fired !== 0 && (firesOnce || operatorTime.ended);
    const key = keyOf(current.key as KeyId);
    emit({ key, start, end, value, revision, final }, inEventTime ? end - 1 : operatorTime.stamp());
    return (revision + 1) * STATUS.revision + fired;
  };

const adding =
  (
    windows: Windows,
    now: WindowTime,
    operatorTime: OperatorTime,
    current: KeyContext,
    { latenessMs }: TimeWindowSettings,
    judgesBySender: boolean,
    tag: number | undefined,
    late: Push,
    refuse: () => Error,
  ): Push =>
  (record, time) => {
    if (Number.isNaN(time)) throw refuse();
    const { watermark } = operatorTime;
    now.watermark = watermark - operatorTime.lag;
    const judge = judgesBySender ? Math.max(watermark, current.senderWatermark) : watermark;
    now.closedEnd = Math.max(judge - latenessMs + 1, now.closedBefore);
    const taken = windows.add(tag === undefined ? record : [tag, record], time);
    // A record in a gap between windows is late only if the watermark has passed it.
    if (!taken && time + 1 <= now.closedEnd) late(record, time);
  };

/** The wall clock may be set back, but no record may land in a window that has fired. */
function steadily(now: () => number): () => number {
  // A variable would hold each reading in an object of its own.
  const clock = { latest: Number.NEGATIVE_INFINITY };
  return () => {
    clock.latest = Math.max(clock.latest, now());
    return clock.latest;
  };
}

const addingNow =
  (windows: Windows, current: KeyContext, read: () => number, alarm: Alarm): Push =>
  (record, time) => {
    current.time = time;
    windows.add(record, read());
    alarm.set(windows.next() + 1);
  };

function openWindows(
  ctx: OperatorContext,
  settings: TimeWindowSettings,
  operatorTime: OperatorTime,
  now: WindowTime,
) {
  const { shape, windowFunction, latenessMs, onlyFinal } = settings;
  const { current } = ctx.state;
  const early = settings.earlyMs !== undefined;
  const overlaps = shape instanceof EvenGrid && shape.slide < shape.size;
  const sliced = overlaps && windowFunction.sliceable && !early;
  const how = `${sliced ? " in slices" : ""} in ${settings.time} time${onlyFinal ? ", only final" : ""}`;
  claimDefinition(ctx, `${settings.name}.${windowFunction.kind}${how}`);

  const contents = windowFunction.open(ctx, overlaps && !sliced);
  const lateness = onlyFinal ? 0 : latenessMs;
  const inEventTime = settings.time === "event";
  const tools: WindowTools = {
    current,
    states: (ctx.state.keyed as KeyedStore).namespaced(),
    contents,
    now,
    lateness,
    early,
    STATUS,
    newQueue: () => new TimerQueue(ctx.state.keyed),
    emit: specialize(emitting)(
      current,
      contents,
      operatorTime,
      ctx.emit,
      fromKeyId,
      STATUS,
      lateness === 0,
      inEventTime,
    ),
  };
  if (typeof shape === "number") return specialize(sessionWindows)(tools, shape);
  return sliced ? specialize(slicedWindows)(tools, shape) : specialize(fixedWindows)(tools, shape);
}

function byEventTime(
  ctx: OperatorContext,
  settings: TimeWindowSettings,
  operatorTime: OperatorTime,
  now: WindowTime,
  windows: Windows,
): Operator {
  // Giving only the final result is the same as firing once, by a watermark that is `lateness` behind.
  const lag = settings.onlyFinal ? settings.latenessMs : 0;
  operatorTime.lag = lag;
  operatorTime.agenda = { next: () => windows.next() + lag, fire: windows.fire };
  const closed = ctx.state.operator.unionList<number>("$closed");
  now.closedBefore = (ctx.restoresInFlight && closed.get().length > 0 ? Math.min : Math.max)(...closed.get());
  const beforeSnapshot = (): void => {
    operatorTime.save();
    closed.update([Math.max(now.closedBefore, operatorTime.watermark - settings.latenessMs + 1)]);
  };
  const input = (side: number, tag?: number) =>
    specialize(adding)(
      windows,
      now,
      operatorTime,
      ctx.state.current,
      settings,
      ctx.upstream.judgesBySender,
      tag,
      lateOutput(ctx, side),
      () => untimedRecord(ctx.stepId),
    );
  return {
    inputs: settings.sides === 1 ? [input(0)] : [input(0, 0), input(1, 1)],
    beforeSnapshot,
    end: operatorTime.end,
  };
}

function byProcessingTime(
  ctx: OperatorContext,
  sides: number,
  operatorTime: OperatorTime,
  windows: Windows,
): Operator {
  const read = specialize(steadily)(ctx.recentNow);
  const alarm: Alarm = new Alarm(ctx, () =>
    andThen(fireUpTo(read() - 1, windows, ctx.backpressure), () => alarm.set(windows.next() + 1)),
  );
  alarm.set(windows.next() + 1);
  operatorTime.emitsAtEnd = true;
  const add = specialize(addingNow)(windows, ctx.state.current, read, alarm);
  return {
    inputs: sides === 1 ? [add] : [0, 1].map((side) => (record, time) => add([side, record], time)),
    beforeSnapshot: operatorTime.save,
    end() {
      alarm.stop();
      return fireUpTo(END_OF_TIME, windows, ctx.backpressure);
    },
  };
}

/** Tumbling, sliding and session windows. */
export function timeWindows(settings: TimeWindowSettings): OperatorDefinition {
  return {
    takes: "owns",
    sharesOutput: true,
    create(ctx) {
      const operatorTime = new OperatorTime(ctx);
      const now = new WindowTime();
      const windows = openWindows(ctx, settings, operatorTime, now);
      const { earlyMs } = settings;
      const { changed } = windows;
      if (earlyMs !== undefined && changed) {
        ctx.after(earlyMs, function* giveEarly(): Firing {
          yield* fireUpTo(END_OF_TIME, changed, ctx.backpressure);
          ctx.after(earlyMs, giveEarly);
        });
      }
      const driver =
        settings.time === "event"
          ? byEventTime(ctx, settings, operatorTime, now, windows)
          : byProcessingTime(ctx, settings.sides, operatorTime, windows);
      return { ...driver, watermark: operatorTime.advance };
    },
  };
}
