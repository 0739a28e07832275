import { generatesCode } from "../../base/specialize.ts";
import type { Cursor } from "../format.ts";
import { propertySource } from "../object-source.ts";
import type { CsvDialect, CsvReading } from "./dialect.ts";
import { type Field, readField } from "./fields.ts";
import { PlainRows } from "./plain-rows.ts";
import type { CsvScanner } from "./scanner.ts";

export type CsvRecord = Record<string, unknown>;

/** Makes the record of the row that the scanner has just found. */
export type RowBuilder = (row: CsvScanner, cursor: Cursor) => CsvRecord;

/** Consumes the row at the cursor if it is plain. Otherwise it returns `undefined`. */
export type PlainRowParser = (cursor: Cursor) => CsvRecord | undefined;

/** V8 does not optimise a function past a certain size. */
const MOST_PLAIN_FIELDS = 256;
const MOST_BUILT_FIELDS = 1000;

/** One object literal, so that each row is made in its final shape at once. */
function recordSource(fields: readonly Field[], value: (field: Field, n: number) => string): string {
  return `{${fields.map((field, n) => propertySource(field.key, field.index < 0 ? "undefined" : value(field, n)))}}`;
}

export function compileBuilder(fields: readonly Field[]): RowBuilder {
  if (!generatesCode() || fields.length > MOST_BUILT_FIELDS) {
    return (row, cursor) =>
      Object.fromEntries(fields.map((field) => [field.key, readField(field, row, cursor)]));
  }
  const record = recordSource(fields, (_, n) => `readField(fields[${n}], row, cursor)`);
  return new Function("fields", "readField", `return (row, cursor) => (${record})`)(fields, readField);
}

/** Undefined where only `RowSplitter` can read the rows. */
export function compilePlainRow(
  fields: readonly Field[],
  dialect: CsvDialect,
  options: CsvReading,
): PlainRowParser | undefined {
  const rows =
    generatesCode() && fields.length <= MOST_PLAIN_FIELDS && PlainRows.of(fields, dialect, options);
  if (!rows) return undefined;
  const record = recordSource(fields, (_, n) => {
    const { numbersAt, idsAt } = rows.columns[n];
    const read = `column${n}.read(cursor, row)`;
    if (numbersAt) return `(value = floats[${numbersAt / 8} + row]) === value ? value : ${read}`;
    return idsAt ? `values${n}[ints[${idsAt / 4} + row]] ?? ${read}` : read;
  });
  const source = `const { ints, floats } = rows.scan;
  ${fields.map((_, n) => `const column${n} = rows.columns[${n}], values${n} = column${n}.values;`).join("\n")}
  return (cursor) => {
    const row = rows.take(cursor);
    let value;
    return row < 0 ? undefined : ${record};
  }`;
  return new Function("rows", source)(rows);
}
