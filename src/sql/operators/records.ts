// Between the user's records and rows. Each table has code of its own, which then sees one shape of record.

import { inspect } from "node:util";
import { markFatal, WeirflowError } from "../../base/errors.ts";
import { generatesCode } from "../../base/specialize.ts";
import type { Fields } from "../../codec/fields.ts";
import { generate, literalSource } from "../../codec/generate.ts";
import type { TableColumnType } from "../../contracts/table.ts";
import { type Row, type Value, valueReader, valueWriter } from "../expressions/types.ts";
import type { TableColumn } from "../plan/table-definition.ts";

export interface Field {
  table: string;
  name: string;
  declared: TableColumnType;
}

export function badData(message: string): WeirflowError {
  return markFatal(new WeirflowError("BAD_DATA", message));
}

export function shown(value: unknown): string {
  return inspect(value, { depth: 2, breakLength: Infinity, maxStringLength: 80 });
}

export function fieldReader({ table, name, declared }: Field): (value: unknown) => Value {
  return valueReader(declared, `${table}.${name}`);
}

function refuseRecord(record: unknown): never {
  throw badData(`A table's row must be an object, not ${shown(record)}.`);
}

export function rowReader(fields: readonly Field[]): (record: unknown) => Row {
  const readers = fields.map(fieldReader);
  if (!generatesCode()) {
    return (record) =>
      typeof record === "object" && record !== null
        ? fields.map(({ name }, at) => readers[at]((record as Fields)[name]))
        : refuseRecord(record);
  }
  // V8 need not allocate an array literal that the next step only reads.
  const scope = fields.flatMap(({ name }, at) => [
    [`name${at}`, name],
    [`read${at}`, readers[at]],
  ]);
  const row = `[${fields.map((_, at) => `read${at}(record[name${at}])`)}]`;
  return generate(
    { ...Object.fromEntries(scope), refuseRecord },
    `return (record) => typeof record === "object" && record !== null ? ${row} : refuseRecord(record);`,
  );
}

export function recordWriter(columns: readonly TableColumn[]): (row: Row) => Fields {
  const writers = columns.map(({ type }) => valueWriter(type));
  const names = columns.map(({ name }) => name);
  if (!generatesCode())
    return (row) =>
      Object.fromEntries(names.map((name, at) => [name, row[at] === null ? null : writers[at](row[at])]));
  const fields = names.map((_, at) => `const v${at} = row[${at}] === null ? null : write${at}(row[${at}]);`);
  return generate(
    Object.fromEntries(writers.map((write, at) => [`write${at}`, write])),
    `return (row) => { ${fields.join(" ")} return ${literalSource(names)}; };`,
  );
}
