import { inspect } from "node:util";
import type { TableColumnType } from "../../contracts/table.ts";
import { MAX_TIME } from "../../time/timestamp.ts";
import { checkTime } from "./values/calendar.ts";
import { compareDecimals, parseDecimal } from "./values/decimal.ts";
import { formatInterval, spanMs } from "./values/interval.ts";
import { compareJson, jsonOfValue } from "./values/json.ts";
import { compareDoubles } from "./values/number.ts";
import { compareArrays, compareText } from "./values/text.ts";

/** A `timestamp` is a moment, Postgres's timestamptz with UTC as the session's zone. A local one has no zone. */
export const VALUE_TYPES = [
  "boolean",
  "integer",
  "double",
  "decimal",
  "text",
  "timestamp",
  "local timestamp",
  "date",
  "interval",
  "json",
  "text[]",
] as const;

/** `unknown` is a quoted literal, a parameter or a null that its context has yet to give a type. */
export type SqlType = (typeof VALUE_TYPES)[number] | "unknown";

/**
 * Values are primitives, so rows are shuffled, stored and compared without knowing their types. An integer is a
 * safe one, a timestamp or date is milliseconds since 1970, and a decimal, JSON or an array is text.
 */
export type Value = null | boolean | number | string;
export type Row = Value[];

const SQL_TYPES = new Map<string, SqlType>([
  ["string", "text"],
  ["number", "double"],
  ["boolean", "boolean"],
  ["date", "timestamp"],
  ["bigint", "integer"],
  ["integer", "integer"],
  ["decimal", "decimal"],
  ["json", "json"],
]);

export function sqlTypeOf(declared: TableColumnType): SqlType | undefined {
  return SQL_TYPES.get(String(declared).replace(/\?$/, ""));
}

/** Checks and converts a field of a record. `column` names it in an error. */
export function valueReader(declared: TableColumnType, column: string): (field: unknown) => Value {
  const type = sqlTypeOf(declared);
  const isOptional = declared.endsWith("?");
  const wrong = (field: unknown, why: string): TypeError =>
    new TypeError(
      `Column ${column} is declared as "${declared}", but ${inspect(field, { depth: 0, maxStringLength: 80 })} ${why}.`,
    );

  /** For all but the usual value. */
  function other(field: unknown): Value {
    if (field === null || field === undefined) {
      if (isOptional) return null;
      throw new TypeError(`Column ${column} has no value. If that may happen, declare it as "${declared}?".`);
    }
    const isNumber = typeof field === "number" || typeof field === "bigint";
    if (isNumber && (type === "integer" || type === "double")) {
      if (Number.isSafeInteger(Number(field))) return Number(field);
      if (typeof field === "number" && !Number.isInteger(field)) throw wrong(field, "is not a whole number");
      throw wrong(field, 'would be rounded. Declare the column as "decimal"');
    }
    try {
      if (type === "json") return jsonOfValue(field);
      if (type === "decimal" && (isNumber || typeof field === "string")) return parseDecimal(String(field));
      if (type === "timestamp" && (field instanceof Date || isNumber))
        return checkTime(Math.floor(Number(field)));
    } catch (error) {
      throw wrong(field, `does not fit: ${(error as Error).message.slice(0, -1)}`);
    }
    throw wrong(
      field,
      type === "timestamp" ? "is not a Date, or milliseconds since 1970" : `is of type ${typeof field}`,
    );
  }

  switch (type) {
    case "text":
      return (field) => (typeof field === "string" ? field : other(field));
    case "boolean":
      return (field) => (typeof field === "boolean" ? field : other(field));
    case "double":
      return (field) => (typeof field === "number" ? field + 0 : other(field));
    case "integer":
      return (field) => (Number.isSafeInteger(field) ? (field as number) + 0 : other(field));
    case "timestamp":
      return (field) => {
        const time = field instanceof Date ? field.getTime() : (field as number);
        return Number.isInteger(time) && time > 0 && time <= MAX_TIME ? time : other(field);
      };
    default:
      return other;
  }
}

export function isTime(type: SqlType): boolean {
  return type === "timestamp" || type === "local timestamp" || type === "date";
}

export function mayBeString(type: SqlType): boolean {
  return !isTime(type) && type !== "boolean" && type !== "integer" && type !== "double";
}

/** What a value that is not null becomes as it leaves SQL. */
export function valueWriter(type: SqlType): (value: Value) => unknown {
  if (isTime(type)) return (value) => new Date(value as number);
  if (type === "json" || type === "text[]") return (value) => JSON.parse(value as string);
  return type === "interval" ? (value) => formatInterval(value as number) : (value) => value;
}

const COMPARATORS: Partial<Record<SqlType, (a: never, b: never) => number>> = {
  double: compareDoubles,
  decimal: compareDecimals,
  text: compareText,
  unknown: compareText,
  json: compareJson,
  interval: (a, b) => spanMs(a) - spanMs(b),
  "text[]": (a, b) => compareArrays(JSON.parse(a), JSON.parse(b)),
};

/** Postgres's order, for values that are not null. */
export function comparator(type: SqlType): (a: Value, b: Value) => number {
  return (COMPARATORS[type] ?? ((a: number, b: number) => a - b)) as (a: Value, b: Value) => number;
}

const SQL_NAMES: Partial<Record<SqlType, string>> = {
  double: "double precision",
  decimal: "numeric",
  timestamp: "timestamptz",
  "local timestamp": "timestamp",
  json: "jsonb",
};

/** As a cast would name it. */
export function typeName(type: SqlType): string {
  return SQL_NAMES[type] ?? type;
}
