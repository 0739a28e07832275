import { Pipe } from "../api/stream.ts";
import { misuse } from "../base/misuse.ts";
import { checkChoice } from "../base/options.ts";
import type { TableColumnType, TableSchema } from "../contracts/table.ts";
import { ancestors, type Tap } from "../plan/graph.ts";
import { sqlTypeOf } from "./expressions/types.ts";
import { BIGINT, INT } from "./expressions/widths.ts";
import { shown } from "./operators/records.ts";
import { unknownProperties } from "./plan/properties.ts";
import type { TableColumn, TableDefinition } from "./plan/table-definition.ts";

export type Columns = Readonly<Record<string, TableColumnType>>;

/** What a query can read: a stream with named columns, or the result of another query. */
export class Table {
  readonly schema: TableSchema;
  /** @internal */
  readonly definition: TableDefinition;

  /** @internal */
  constructor(definition: TableDefinition) {
    const { columns, properties } = definition;
    const names = columns.map(({ name }) => name);
    this.definition = definition;
    this.schema = {
      columns: names,
      key: properties.keys[0]?.map((at) => names[at]),
      appendOnly: properties.appendOnly,
    };
  }
}

/** @internal */
export function columnsFrom(given: Columns, owner: string): TableColumn[] {
  const entries = typeof given === "object" && !Array.isArray(given) ? Object.entries(given ?? {}) : [];
  if (entries.length === 0)
    throw misuse(
      `${owner} takes a stream and then its columns, as in { id: "integer", name: "string?" }, not ${shown(given)}.`,
    );
  return entries.map(([name, declared]) => {
    const type = typeof declared === "string" ? sqlTypeOf(declared) : undefined;
    if (type) return { name, type, declared, width: declared.startsWith("bigint") ? BIGINT : INT };
    throw misuse(
      `The column "${name}" of ${owner} has the type ${shown(declared)}. The types are "string", "number", "integer", ` +
        '"bigint", "decimal", "boolean", "date" and "json", with ? at the end if it may be null.',
    );
  });
}

/** @internal */
export function keyIn(columns: readonly TableColumn[], key: readonly string[], owner: string): number[] {
  const names = columns.map(({ name }) => name);
  return [...new Set(key)].map((name) => names.indexOf(checkChoice(name, names, `A key column of ${owner}`)));
}

/** @internal */
export function sourcesOf(taps: readonly Tap[]): string {
  return [...ancestors(taps)]
    .flatMap(({ id, source }) => (source ? id : []))
    .sort()
    .join("+");
}

/** @internal */
export function definitionOf(
  stream: unknown,
  records: "rows" | "changes",
  given: Columns,
  owner: string,
): TableDefinition {
  if (!(stream instanceof Pipe)) throw misuse(`${owner} takes a stream first, not ${shown(stream)}.`);
  const columns = columnsFrom(given, owner);
  const isRows = records === "rows";
  const notNull = new Set(columns.flatMap(({ declared }, at) => (declared?.endsWith("?") ? [] : at)));
  const properties = { ...unknownProperties(isRows), notNull };
  const { graph, taps } = stream;
  return {
    graph,
    taps,
    records,
    columns,
    properties,
    growsForEver: isRows,
    fingerprint: () => `${records} of ${sourcesOf(taps)}`,
    readers: [],
  };
}
