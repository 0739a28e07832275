// A group's accumulators are slots of one array, so that the array is shuffled and stored as a plain value.

import {
  addExactly,
  type ExactSum,
  mergeExactly,
  roundSum,
  subtractExactly,
} from "../../aggregators/exact-sum.ts";
import { detach } from "../../codec/copy.ts";
import { comparator, type SqlType, type Value } from "../expressions/types.ts";
import { fromScaled, scaleOf, tenTo } from "../expressions/values/decimal.ts";
import { addIntervals, type Interval, scaleInterval } from "../expressions/values/interval.ts";
import { badData } from "./records.ts";
import { compareAny } from "./rows.ts";

// biome-ignore lint/suspicious/noExplicitAny: each accumulator knows its own slots
export type Slots = any[];

export interface Accumulator {
  /** What its slots hold for no rows: primitives, which groups can share. */
  initial: unknown[];
  /** The value is not null. */
  // biome-ignore lint/suspicious/noExplicitAny: of the aggregate's type
  add(group: Slots, value: any, weight: number): void;
  /** It shares nothing that can change with `other`, which may go on to be merged into other windows. */
  merge(group: Slots, other: Slots): void;
  result(group: Slots): Value;
}

export function counting(slot: number): Accumulator {
  return {
    initial: [0],
    add(group, _, weight) {
      group[slot] += weight;
    },
    merge(group, other) {
      group[slot] += other[slot];
    },
    result: (group) => group[slot],
  };
}

function addIntegers(a: number | bigint, b: number | bigint): number | bigint {
  if (typeof a === "number" && typeof b === "number" && Number.isSafeInteger(a + b)) return a + b;
  return BigInt(a) + BigInt(b);
}

function times(value: number | bigint, weight: number): number | bigint {
  return typeof value === "number" && Number.isSafeInteger(value * weight)
    ? value * weight
    : BigInt(value) * BigInt(weight);
}

/** A count and a sum, which is a bigint once it has been too large for a number. */
export function summingIntegers(slot: number, type: SqlType): Accumulator {
  return {
    initial: [0, 0],
    add(group, value, weight) {
      group[slot] += weight;
      group[slot + 1] = addIntegers(group[slot + 1], weight === 1 ? value : times(value, weight));
    },
    merge(group, other) {
      group[slot] += other[slot];
      group[slot + 1] = addIntegers(group[slot + 1], other[slot + 1]);
    },
    result(group) {
      const sum = group[slot + 1];
      if (group[slot] === 0) return null;
      if (type === "decimal") return String(sum);
      if (Number.isSafeInteger(Number(sum))) return Number(sum);
      throw badData(`A sum is ${sum}, which a JavaScript number would round. Write sum(x::decimal).`);
    },
  };
}

export function summingDoubles(slot: number): Accumulator {
  return {
    initial: [0, 0],
    add(group, value, weight) {
      let sum: ExactSum = group[slot + 1];
      for (let left = weight; left > 0; left--) sum = addExactly(sum, value);
      for (let left = weight; left < 0; left++) sum = subtractExactly(sum, value);
      group[slot] += weight;
      group[slot + 1] = sum;
    },
    merge(group, other) {
      group[slot] += other[slot];
      group[slot + 1] = mergeExactly(group[slot + 1], other[slot + 1]);
    },
    result: (group) => (group[slot] === 0 ? null : roundSum(group[slot + 1]) + 0),
  };
}

export function summingIntervals(slot: number): Accumulator {
  const addSum = (group: Slots, count: number, sum: Interval) => {
    group[slot] += count;
    group[slot + 1] = addIntervals(group[slot + 1], sum);
  };
  return {
    initial: [0, 0],
    add: (group, value, weight) =>
      addSum(
        group,
        weight,
        scaleInterval(value, (part) => part * weight),
      ),
    merge: (group, other) => addSum(group, other[slot], other[slot + 1]),
    result: (group) => (group[slot] === 0 ? null : group[slot + 1]),
  };
}

/** The terms that have one number of decimal places. A sum shows as many places as any of its present terms has. */
type Terms = [places: number, count: number, units: number | bigint];

export function summingDecimals(slot: number, isOfSquares: boolean): Accumulator {
  const addTerms = (group: Slots, places: number, count: number, units: number | bigint) => {
    group[slot] ??= [];
    const all: Terms[] = group[slot];
    const terms = all.find((each) => each[0] === places);
    if (!terms) all.push([places, count, units]);
    else {
      terms[1] += count;
      terms[2] = addIntegers(terms[2], units);
    }
  };
  return {
    initial: [null],
    add(group, value: string, weight) {
      const [digits, places] = [value.replace(".", ""), scaleOf(value)];
      if (isOfSquares) addTerms(group, 2 * places, weight, times(BigInt(digits) ** 2n, weight));
      else
        addTerms(group, places, weight, times(digits.length < 16 ? Number(digits) : BigInt(digits), weight));
    },
    merge(group, other) {
      for (const terms of (other[slot] ?? []) as Terms[]) addTerms(group, ...terms);
    },
    result(group) {
      const all = ((group[slot] ?? []) as Terms[]).filter(([, count]) => count !== 0);
      if (all.length === 0) return null;
      const places = Math.max(...all.map(([each]) => each));
      const sum = all.reduce((total, [each, , units]) => total + BigInt(units) * tenTo(places - each), 0n);
      return fromScaled(sum, places);
    },
  };
}

/** For values that are never taken back. Only `first` depends on the order in which they come. */
export function extreme(slot: number, type: SqlType, name: "min" | "max" | "any" | "first"): Accumulator {
  const compare = comparator(type);
  const sign = name === "max" ? -1 : name === "min" ? 1 : 0;
  const add = (group: Slots, value: Value) => {
    const known = group[slot];
    if (known !== null) {
      if (value === known || name === "first") return;
      if (((sign !== 0 && sign * compare(value, known)) || compareAny(value, known)) >= 0) return;
    }
    group[slot] = typeof value === "string" ? detach(value) : value;
  };
  return {
    initial: [null],
    add,
    merge(group, other) {
      if (other[slot] !== null) add(group, other[slot]);
    },
    result: (group) => group[slot],
  };
}
