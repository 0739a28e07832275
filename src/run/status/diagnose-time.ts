import { formatDuration, formatTime } from "../../base/format.ts";
import { sourcesOf } from "../../plan/plan.ts";
import type { SplitTime } from "../../time/splits.ts";
import { maxBy, type Observation } from "./activity.ts";
import type { Finding } from "./types.ts";

/** A split has stalled when its time has stood still for this long. */
const STALL_MS = 2500;
const QUIET_MS = 4500;
/** Gaps in event time that are smaller than this are ordinary disorder. */
const FAR_MS = 60_000;
/** A split that moves lags only if it would need this many such stretches to catch up. */
const LAG_STRETCHES = 10;

interface Split extends SplitTime {
  step: string;
  sources: string[];
  subtask: number;
  /** How far its time has moved in the last `spanMs`. */
  movedMs: number;
  spanMs: number;
}

const naming = ({ id, step, subtask, sources }: Split) => ({ step, subtask, split: id, sources });
const sourceOf = ({ sources }: Split) => `source ${sources.map((id) => `"${id}"`).join(" or ")}`;
const nameOf = (split: Split) => `Split "${split.id}" of ${sourceOf(split)}`;

/** Why windows do not fire, or fire without their records. */
export function diagnoseTime(observation: Observation): Finding[] {
  const { steps } = observation.plan;
  const sources = sourcesOf(steps).map((own) => [...own].map((source) => steps[source].id));
  const splits = observation.steps.map((subtasks, index) =>
    subtasks.flatMap(({ id: step, actor: { subtask, spanMs }, first, last }) =>
      last.splits.map((split): Split => {
        const before = first.splits.find(({ id }) => id === split.id);
        const movedMs =
          split.highest === before?.highest ? 0 : split.highest - (before?.highest ?? -Infinity);
        return { ...split, step, sources: sources[index], subtask, spanMs, movedMs };
      }),
    ),
  );
  const leapt = splits.flat().filter(hasLeapt);
  const held = meetingClocks(observation).flatMap((clocks) => {
    const together = clocks.flatMap((clock) => splits[clock]);
    return together.some(hasLeapt) ? [] : (holdingBack(together) ?? standingStill(together) ?? []);
  });
  return [
    ...leapt.slice(0, 3).map(farAhead),
    ...new Map(held.map((found) => [found.message, found])).values(),
  ];
}

/** The sets of watermark-making steps whose records end up in one step. */
function meetingClocks({ plan, steps }: Observation): number[][] {
  const clocks: number[][] = [];
  plan.steps.forEach(({ inputs }, index) => {
    const isClock = steps[index].some(({ last }) => last.splits.length > 0);
    clocks.push(isClock ? [index] : [...new Set(inputs.flatMap(({ from }) => clocks[from]))].sort());
  });
  const distinct = [...new Map(clocks.map((set) => [set.join(), set])).values()];
  const isWithin = (set: number[], other: number[]) => set !== other && set.every((at) => other.includes(at));
  return distinct.filter((set) => set.length > 0 && !distinct.some((other) => isWithin(set, other)));
}

function hasLeapt({ highest, lagging, movedMs }: Split): boolean {
  return lagging !== undefined && highest - lagging >= FAR_MS && movedMs === 0;
}

function farAhead(split: Split): Finding {
  const { highest, lagging = highest } = split;
  return {
    kind: "far-ahead",
    level: "warning",
    ...naming(split),
    message:
      `${nameOf(split)} had a timestamp of ${formatTime(highest)}, ${formatDuration(highest - lagging)} ahead of ` +
      "the records that follow it. They are behind its watermark, and so are late unless another split is slower.",
    advice:
      `Set maxAhead in the withEventTime step "${split.step}". Then run the job once with ` +
      "--discard-state @watermarks, or start it from a savepoint that is older than that record.",
  };
}

function holdingBack(splits: Split[]): Finding | undefined {
  const counting = splits.filter(({ status }) => status !== "done" && status !== "idle");
  const slowest = maxBy(counting, ({ highest }) => -highest);
  const leader = maxBy(splits, ({ highest }) => highest);
  if (!slowest || !leader || slowest.spanMs < STALL_MS || leader.highest === slowest.highest)
    return undefined;
  const lagMs = leader.highest - slowest.highest;
  const hasStalled = slowest.movedMs === 0;
  const lags = lagMs >= FAR_MS && lagMs >= LAG_STRETCHES * slowest.movedMs;
  if (!lags && !(hasStalled && leader.movedMs > 0)) return undefined;
  const other = leader.step === slowest.step ? `"${leader.id}"` : sourceOf(leader);
  const where = Number.isFinite(lagMs)
    ? `it ${hasStalled ? "has stopped" : "is"} at ${formatTime(slowest.highest)}, ${formatDuration(lagMs)} behind ${other}`
    : `it has delivered no record, while ${other} is at ${formatTime(leader.highest)}`;
  return {
    kind: "watermark",
    level: hasStalled ? "warning" : "note",
    ...naming(slowest),
    message: `${nameOf(slowest)} holds the watermark back: ${where}.`,
    advice: hasStalled
      ? `Windows and timers wait for it. If it may be quiet, set idleAfter in the withEventTime step "${slowest.step}".`
      : "Windows and timers wait for it, and their state grows until it has caught up.",
  };
}

function standingStill(splits: Split[]): Finding | undefined {
  const open = splits.filter(({ status }) => status !== "done");
  const slowest = maxBy(open, ({ highest }) => -highest);
  const isStill = open.every(({ movedMs, spanMs }) => movedMs === 0 && spanMs >= QUIET_MS);
  if (!slowest || !isStill || !Number.isFinite(slowest.highest)) return undefined;
  return {
    kind: "watermark",
    level: "note",
    ...naming(slowest),
    message: `Event time stands still: no split of ${sourceOf(slowest)} has had a newer timestamp for some seconds.`,
    advice: "A window fires only once a record arrives that is past its end by the delay, or the input ends.",
  };
}
