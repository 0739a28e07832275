import { isEndless } from "../contracts/source.ts";
import type { Combining } from "../operators/combiner/combiner.ts";
import { ancestors, type Graph, type Step } from "./graph.ts";
import { isStateless } from "./logic.ts";
import type { Plan } from "./plan.ts";
import { upstreamTime } from "./upstream.ts";

/** How a step's records can be folded before they are shuffled to it, if they can. */
export function combiningOf(step: Step, plan: Plan): Combining | undefined {
  // What a cluster's task has sent outlives it, and may be read under any watermark, or by other code.
  if (plan.only) return undefined;
  if ((step.kind === "aggregate" || step.kind === "sortBy") && step.aggregator?.anyOrder) {
    // The state of an aggregate that may not end is there to be queried.
    const isPrompt =
      !upstreamTime(step, plan).isFinite ||
      [...ancestors(step.inputs)].some(({ source }) => source && isEndless(source));
    return { aggregator: step.aggregator, grid: undefined, isPrompt };
  }
  if (step.kind !== "window" || step.fold.kind !== "aggregate" || !step.fold.aggregator.anyOrder)
    return undefined;
  const { windows } = step;
  if ("size" in windows || typeof windows.shape === "number" || windows.earlyMs !== undefined)
    return undefined;
  const isPrompt = windows.time === "processing";
  return { aggregator: step.fold.aggregator, grid: isPrompt ? undefined : windows.shape, isPrompt };
}

/** Whether each of a step's records ends up folded into one accumulator of a tumbling or sliding window. */
export function onlyFeedsFolds(step: Step, graph: Graph): boolean {
  return graph.steps.every((reader) => {
    if (!reader.inputs.some((input) => input.step === step)) return true;
    if (isStateless(reader)) return onlyFeedsFolds(reader, graph);
    if (reader.kind !== "window" || reader.fold.kind === "process" || "size" in reader.windows) return false;
    const { shape, earlyMs } = reader.windows;
    const isSliced =
      reader.fold.kind === "aggregate" && "merge" in reader.fold.aggregator && earlyMs === undefined;
    return typeof shape !== "number" && (isSliced || shape.overlapStep === Number.POSITIVE_INFINITY);
  });
}

/** Whether any result can depend on the order in which a step's records, and its watermarks, reach its readers. */
export function orderMatters(step: Step, graph: Graph): boolean {
  return graph.steps.some(
    (reader) => reader.inputs.some((input) => input.step === step) && needsOrder(reader, graph),
  );
}

function needsOrder(step: Step, graph: Graph): boolean {
  if (isStateless(step)) return orderMatters(step, graph);
  return step.kind === "aggregate" ? !step.aggregator.anyOrder : step.kind !== "sortBy";
}
