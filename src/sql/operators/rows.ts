// Rows are arrays. In a table that can take rows back, each has its weight last: how many copies it adds, or
// with a negative number removes. Operators get positional expressions, whose column ids are indexes.

import { specialize } from "../../base/specialize.ts";
import { detach } from "../../codec/copy.ts";
import { hashKey, type KeyId } from "../../codec/key.ts";
import type { StateAddress } from "../../state/backend.ts";
import { compileRow, compileValue } from "../expressions/compile.ts";
import type { Expression } from "../expressions/expression.ts";
import { comparator, type Row, type SqlType, type Value } from "../expressions/types.ts";

export type Compare = (a: Row, b: Row) => number;

export interface Sort {
  at: number;
  type: SqlType;
  descending: boolean;
  nullsFirst: boolean;
}

/** The watermark at which a row is final is its value there plus the offset. */
export interface Closing {
  at: number;
  offset: number;
}

export function indexes(count: number, first = 0): number[] {
  return Array.from({ length: count }, (_, at) => first + at);
}

export function addressOf(key: KeyId): StateAddress {
  return { key, hash: hashKey(key), namespace: 0 };
}

export function keyFunction(key: readonly Expression[], width: number): (row: Row) => unknown {
  if (key.length === 0) return () => 0;
  const layouts = [indexes(width)];
  if (key.length > 2) return compileRow(key, undefined, layouts);
  const [first, second] = key.map((part) => compileValue(part, layouts));
  return second ? specialize(pairing)(first, second, pairKey) : first;
}

const PAIRED_BITS = 26;

/** Two small whole numbers make one number, which is a far cheaper key than an array. */
export function pairKey(a: Value, b: Value): unknown {
  const mask = (1 << PAIRED_BITS) - 1;
  const fits = typeof a === "number" && typeof b === "number" && (a & mask) === a && (b & mask) === b;
  return fits ? a * (mask + 1) + b : [a, b];
}

const pairing =
  (first: (row: Row) => Value, second: (row: Row) => Value, keyOf: typeof pairKey) => (row: Row) =>
    keyOf(first(row), second(row));

export function closingTime(row: readonly unknown[], closings: readonly Closing[]): number {
  let time = Infinity;
  for (let next = 0; next < closings.length; next++) {
    const { at, offset } = closings[next];
    if (row[at] !== null) time = Math.min(time, (row[at] as number) + offset);
  }
  return time;
}

/** For a row of the operator's own that enters state, where a string must not keep its whole batch alive. */
export function kept(row: Row): Row {
  for (let at = 0; at < row.length; at++) {
    const value = row[at];
    if (typeof value === "string") row[at] = detach(value);
  }
  return row;
}

export function withWeight(row: Row, weight: number): Row {
  const copy = row.slice();
  copy[row.length - 1] = weight;
  return copy;
}

export function weightOf(row: Row): number {
  return row[row.length - 1] as number;
}

export function isSameValue(a: unknown, b: unknown): boolean {
  return a === b || (Number.isNaN(a) && Number.isNaN(b));
}

export function orderOf(sorts: readonly Sort[]): Compare {
  const keys = sorts.map((sort) => ({ ...sort, compare: comparator(sort.type) }));
  return (a, b) => {
    for (const { at, descending, nullsFirst, compare } of keys) {
      const x = a[at];
      const y = b[at];
      if (x === y) continue;
      if (x === null || y === null) return (x === null) === nullsFirst ? -1 : 1;
      const order = compare(x, y);
      if (order !== 0) return descending ? -order : order;
    }
    return 0;
  };
}

/** Breaks ties by the first `width` values, so that no result depends on the order in which rows came. */
export function totalOrder(order: Compare, width: number): Compare {
  return (a, b) => {
    let result = order(a, b);
    for (let at = 0; at < width && result === 0; at++) result = compareAny(a[at], b[at]);
    return result;
  };
}

export function compareAny(a: Value, b: Value): number {
  if (isSameValue(a, b)) return 0;
  if (a === null || b === null) return a === null ? 1 : -1;
  if (typeof a !== typeof b) return typeof a < typeof b ? -1 : 1;
  return a < b || Number.isNaN(b) ? -1 : 1;
}
