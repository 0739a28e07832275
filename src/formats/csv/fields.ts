import { readPlainDate } from "../dates.ts";
import { BadInput, BadRecord, type Cursor, excerpt } from "../format.ts";
import { readPlainNumber, toNumber } from "../numbers.ts";
import { StringTable } from "../string-table.ts";
import type { CsvDialect, CsvReading } from "./dialect.ts";
import { unescapeFormula } from "./formulas.ts";
import { looseName, missingColumns } from "./header.ts";
import { DATE_ORDER, DECIMAL, settledReader } from "./notation.ts";
import type { CsvScanner } from "./scanner.ts";
import { columnNames } from "./splitter.ts";

export interface CellTypes {
  string: string;
  number: number;
  bigint: bigint;
  boolean: boolean;
  date: Date;
}

export const CELL_TYPES: readonly (keyof CellTypes)[] = ["string", "number", "bigint", "boolean", "date"];

/** With `?`, a cell with no value or a missing column gives `undefined`. */
export type ColumnType = keyof CellTypes | `${keyof CellTypes}?`;

/** One property of the rows, and how it is read. */
export interface Field {
  key: string;
  /** -1 for an optional column that the file lacks. */
  index: number;
  type: keyof CellTypes;
  /** The value of a cell with no escapes in it. */
  fromBytes(cursor: Cursor, start: number, end: number): unknown;
  fromText(cell: string): unknown;
}

/** None of these is a number, a date or a boolean. As text, NA is Namibia. */
export const USUAL_NULLS = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "\\N"];

const BOOLEANS = new Map([
  ...["true", "t", "yes", "y", "1"].map((word) => [word, true] as const),
  ...["false", "f", "no", "n", "0"].map((word) => [word, false] as const),
]);

/** The byte of the decimal mark that a number may hold with no more ado, or -1. */
export function plainMark({ decimal, delimiter }: CsvDialect): number {
  return decimal?.charCodeAt(0) ?? (delimiter === ";" ? -1 : 46);
}

/** Matches the job's columns to a header's names. The job's come first, in its order and spelling. */
export function planFields(dialect: CsvDialect, options: CsvReading): Field[] {
  const names = columnNames(dialect);
  const fields = Object.entries(options.columns ?? {}).map(([key, type]) => {
    const same = names.includes(key)
      ? (name: string) => name === key
      : (name: string) => looseName(name) === looseName(key);
    const index = names.findIndex(same);
    if (index !== names.findLastIndex(same))
      throw new BadInput(`the header has the column ${excerpt(key)} twice`);
    if (index < 0 && !type.endsWith("?")) throw new BadInput(missingColumns([key], names));
    return createField(key, index, type, dialect, options);
  });
  if (options.otherColumns === "drop") return fields;
  const claimed = new Set(fields.map((field) => field.index));
  const seen = new Set<string>();
  names.forEach((key, index) => {
    if (seen.has(key)) {
      throw new BadInput(
        key === ""
          ? "the header has several columns with no name; if the header is further down, set `skipLines`"
          : `the header has the column ${excerpt(key)} twice`,
      );
    }
    seen.add(key);
    if (!claimed.has(index)) fields.push(createField(key, index, "string", dialect, options));
  });
  return fields;
}

function createField(
  key: string,
  index: number,
  columnType: ColumnType,
  dialect: CsvDialect,
  options: CsvReading,
): Field {
  const type = columnType.replace("?", "") as keyof CellTypes;
  const optional = columnType.endsWith("?");
  const nulls = new Set(["", ...(type === "string" ? [] : USUAL_NULLS), ...(options.nulls ?? [])]);
  const convert = converter(type, dialect, options);

  function fromText(cell: string): unknown {
    if (columnType === "string") return convert(cell);
    if (nulls.has(cell.trim()) || nulls.has(cell)) {
      if (optional) return undefined;
      const lack = cell.trim() === "" ? "is empty" : `has no value (${excerpt(cell)})`;
      throw new BadRecord(`column ${excerpt(key)} ${lack}; to allow that, end its type with "?"`);
    }
    try {
      return convert(cell);
    } catch (error) {
      if (error instanceof Error)
        error.message = `${excerpt(cell)} in column ${excerpt(key)} ${error.message}`;
      throw error;
    }
  }

  const strings = new StringTable();
  const mark = plainMark(dialect);
  const anyCell: Field["fromBytes"] = (cursor, start, end) => fromText(strings.get(cursor, start, end));
  // Only a blank cell has no value, unless `nulls` says more.
  const optionalText: Field["fromBytes"] = (cursor, start, end) =>
    nulls.size === 1 && start < end && cursor.bytes[start] > 32 && cursor.bytes[start] < 128
      ? strings.get(cursor, start, end)
      : anyCell(cursor, start, end);
  const quick: Partial<Record<keyof CellTypes, Field["fromBytes"]>> = {
    string: options.unescapeFormulas
      ? anyCell
      : optional
        ? optionalText
        : (cursor, start, end) => strings.get(cursor, start, end),
    number(cursor, start, end) {
      const value = readPlainNumber(cursor.bytes, start, end, mark);
      if (!Number.isNaN(value)) return value;
      return optional && start === end ? undefined : anyCell(cursor, start, end);
    },
    date(cursor, start, end) {
      const time = readPlainDate(cursor.bytes, start, end);
      return Number.isNaN(time) ? anyCell(cursor, start, end) : new Date(time);
    },
  };
  const fromBytes = (type !== "string" && hasValueAsNull(options) ? undefined : quick[type]) ?? anyCell;
  return { key, index, type, fromBytes, fromText };
}

/** As with -999 or 1900-01-01, which must be compared as text before they are converted. */
export function hasValueAsNull({ nulls = [] }: CsvReading): boolean {
  return nulls.some((text) => /\d/.test(text));
}

function converter(
  type: keyof CellTypes,
  dialect: CsvDialect,
  options: CsvReading,
): (cell: string) => unknown {
  if (type === "string") return options.unescapeFormulas ? unescapeFormula : (cell) => cell;
  if (type === "number") {
    const read = settledReader(DECIMAL, dialect, options);
    const hasPoint = plainMark(dialect) === 46;
    // For what `readPlainNumber` has not seen, or finds too long.
    return (cell) => (hasPoint && /^-?\d{1,15}\.\d+$/.test(cell) ? Number(cell) : toNumber(read(cell)));
  }
  if (type === "date") {
    const read = settledReader(DATE_ORDER, dialect, options);
    return (cell) => new Date(read(cell));
  }
  return type === "bigint" ? toBigInt : toBoolean;
}

function toBigInt(cell: string): bigint {
  if (!/^[+-]?\d{1,1000}$/.test(cell.trim())) throw new BadRecord("is not an integer in plain digits");
  return BigInt(cell);
}

function toBoolean(cell: string): boolean {
  const value = BOOLEANS.get(cell) ?? BOOLEANS.get(cell.trim().toLowerCase());
  if (value === undefined) throw new BadRecord("is not true, false, yes, no, 1 or 0");
  return value;
}

/** The field's value in the row that the scanner has just found. */
export function readField(
  { index, type, fromBytes, fromText }: Field,
  row: CsvScanner,
  cursor: Cursor,
): unknown {
  if (index < 0) return undefined;
  // No other type has a value with a quote in it.
  return row.hasEscapes && type === "string"
    ? fromText(row.cell(cursor, index))
    : fromBytes(cursor, row.bounds[2 * index], row.bounds[2 * index + 1]);
}
