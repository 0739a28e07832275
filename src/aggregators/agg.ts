import { inspect } from "node:util";
import { refusal } from "../base/errors.ts";
import { requireSyncFunction } from "../base/misuse.ts";
import { badOption, checkWholeNumber } from "../base/options.ts";
import { specialize } from "../base/specialize.ts";
import { compareValues } from "../codec/compare.ts";
import { createCopier, detach } from "../codec/copy.ts";
import { type KeyId, toKeyId } from "../codec/key.ts";
import type { Aggregator } from "../contracts/state.ts";
import { ranking } from "../operators/sort/ranking.ts";
import { selfContained } from "../state/accumulate.ts";
import { all } from "./all.ts";
import { addKey, type DistinctSketch, estimateDistinct, mergeSketches } from "./distinct-sketch.ts";
import { createExactAdder, type ExactSum, mergeExactly, roundSum } from "./exact-sum.ts";
import { addSample, emptyHistogram, mergeHistograms, quantileOf } from "./quantile-sketch.ts";

type Missing = null | undefined;
/** If the function can give nothing, so can the aggregator. */
type NullIfMissing<Value> = Value extends Missing ? null : never;
type Read<In, Value = unknown> = (record: In) => Value;
/** The accumulators are the library's own business. */
type Of<In, Out> = Aggregator<In, unknown, Out>;

interface Logic<Acc, Value, Out> {
  create(): Acc;
  add(accumulator: Acc, value: Value): Acc;
  merge(a: Acc, b: Acc): Acc;
  result(accumulator: Acc): Out;
}

const reading =
  <In, Acc, Value>(
    read: Read<In>,
    add: (accumulator: Acc, value: Value) => Acc,
    refuse?: Read<unknown, Error>,
  ) =>
  (accumulator: Acc, record: In): Acc => {
    const value = read(record);
    if (typeof value !== "number") {
      if (value == null) return accumulator;
      if (refuse !== undefined) throw refuse(value);
    }
    return add(accumulator, value as Value);
  };

/** An aggregator of what `read` gives, apart from null and undefined. */
function ofValues<In, Acc, Value, Out>(
  name: string,
  read: Read<In>,
  takes: "numbers" | "values",
  { create, add, merge, result }: Logic<Acc, Value, Out>,
): Of<In, Out> {
  requireSyncFunction(read, `agg.${name}`);
  const refuse = (value: unknown) =>
    refusal(
      "BAD_VALUE",
      `agg.${name} takes numbers, but its function gave ${inspect(value, { depth: 0 })}. ` +
        "Convert it with Number(), or give null for a record that should not count.",
    );
  return {
    anyOrder: true,
    create,
    add: selfContained(
      specialize(reading<In, Acc, Value>)(read, add, takes === "numbers" ? refuse : undefined),
    ),
    merge: selfContained(merge),
    result,
  } as Of<In, Out>;
}

/** The number of records. */
function count<In = unknown>(): Of<In, number> {
  return {
    anyOrder: true,
    create: () => 0,
    add: selfContained((records: unknown) => (records as number) + 1),
    merge: selfContained((a: unknown, b: unknown) => (a as number) + (b as number)),
    result: (records) => records as number,
  };
}

/** The exact sum, rounded once. */
function sum<In>(read: Read<In, number | Missing>): Of<In, number> {
  return ofValues("sum", read, "numbers", {
    create: (): ExactSum => 0,
    add: createExactAdder(),
    merge: mergeExactly,
    result: roundSum,
  });
}

type Mean = { sum: ExactSum; count: number };

const addingToMean = (add: (sum: ExactSum, term: number) => ExactSum) => (held: Mean, value: number) => {
  held.sum = add(held.sum, value);
  held.count++;
  return held;
};

function mean<In, Value extends number | Missing>(
  read: Read<In, Value>,
): Of<In, number | NullIfMissing<Value>> {
  return ofValues("mean", read, "numbers", {
    create: (): Mean => ({ sum: 0, count: 0 }),
    add: specialize(addingToMean)(createExactAdder()),
    merge: (a, b) => ({ sum: mergeExactly(a.sum, b.sum), count: a.count + b.count }),
    result: ({ sum, count }) => (count === 0 ? null : roundSum(sum) / count),
  }) as Of<In, number>;
}

const keepingExtreme =
  (sign: 1 | -1, compare: typeof compareValues, copy: (value: unknown) => unknown) =>
  (held: unknown, value: unknown) => {
    // Most numbers change nothing, and passing a fraction to a function would allocate it.
    if (typeof value === "number" && typeof held === "number" && sign * value < sign * held) return held;
    return held === null || sign * compare(value, held) > 0 ? copy(value) : held;
  };

function extreme<In, Out>(name: string, read: Read<In>, sign: 1 | -1): Of<In, Out> {
  const copy = createCopier({ detach: true });
  const add = specialize(keepingExtreme)(sign, compareValues, copy);
  return ofValues(name, read, "values", {
    create: () => null,
    add,
    merge: (a, b) => (b === null ? a : add(a, b)),
    result: (held) => held as Out,
  });
}

/** The least of numbers, strings, dates or arrays of them. */
function min<In, Value>(read: Read<In, Value>): Of<In, NonNullable<Value> | NullIfMissing<Value>> {
  return extreme("min", read, -1);
}

function max<In, Value>(read: Read<In, Value>): Of<In, NonNullable<Value> | NullIfMissing<Value>> {
  return extreme("max", read, 1);
}

function leading<In>(name: string, read: Read<In>, limit: number, descending: boolean) {
  requireSyncFunction(read, `agg.${name}`);
  return ranking(read, { limit, descending, skipsMissing: true }) as Required<Of<In, In[]>>;
}

function leader<In>(name: string, read: Read<In>, descending: boolean): Of<In, In> {
  const leaders = leading(name, read, 1, descending);
  return { ...leaders, result: (held) => leaders.result(held)[0] ?? (null as In) };
}

/** The record for which the function gives the least. */
function minBy<In, Value>(read: Read<In, Value>): Of<In, In | NullIfMissing<Value>> {
  return leader("minBy", read, false);
}

function maxBy<In, Value>(read: Read<In, Value>): Of<In, In | NullIfMissing<Value>> {
  return leader("maxBy", read, true);
}

/** The `n` records for which the function gives the most, highest first. */
function top<In>(n: number, read: Read<In>): Of<In, In[]> {
  return leading("top", read, checkWholeNumber(n, "The first argument of agg.top"), true);
}

/** How many different values there are, compared as keys are. It keeps each of them. */
function countDistinct<In>(read: Read<In>): Of<In, number> {
  return ofValues("countDistinct", read, "values", {
    create: () => new Set<KeyId>(),
    add(seen, value) {
      const id = toKeyId(value);
      return seen.has(id) ? seen : seen.add(typeof id === "string" ? detach(id) : id);
    },
    merge(seen, other) {
      for (const id of other) seen.add(id);
      return seen;
    },
    result: (seen) => seen.size,
  });
}

/** As `countDistinct`, in about 16 KB, with a standard error of 0.8%. */
function approxDistinct<In>(read: Read<In>): Of<In, number> {
  return ofValues("approxDistinct", read, "values", {
    create: (): DistinctSketch => new Set(),
    add: (sketch, value) => addKey(sketch, toKeyId(value)),
    merge: mergeSketches,
    result: estimateDistinct,
  });
}

/** One of the numbers, within 1% of the lowest that the fraction `q` of them do not exceed. The median is at 0.5. */
function quantile<In, Value extends number | Missing>(
  read: Read<In, Value>,
  q: number,
): Of<In, number | NullIfMissing<Value>> {
  if (typeof q !== "number" || !(q >= 0 && q <= 1))
    throw badOption(`agg.quantile takes a function and then a fraction from 0 to 1, not ${inspect(q)}.`);
  return ofValues("quantile", read, "numbers", {
    create: emptyHistogram,
    add: addSample,
    merge: mergeHistograms,
    result: (sketch) => quantileOf(sketch, q) as number,
  });
}

/** Aggregators that give the same bits in any order of records. They leave out null and undefined. */
export const agg = {
  count,
  sum,
  mean,
  min,
  max,
  minBy,
  maxBy,
  top,
  countDistinct,
  approxDistinct,
  quantile,
  all,
};
