// biome-ignore lint/suspicious/noTsIgnore: Kysely is optional, and without it the type is `any`
/** @ts-ignore */
import type { CompiledQuery } from "kysely";
import { misuse } from "../base/misuse.ts";
import { checkOptionNames } from "../base/options.ts";
import type { SqlFunction } from "./expressions/bind.ts";
import { shown } from "./operators/records.ts";
import { parse } from "./parse.ts";
import { columnsUsedBy, queryTable } from "./query.ts";
import { QueryError } from "./query-error.ts";
import type { QueryTable } from "./query-table.ts";
import type { Columns, Table } from "./table.ts";

export interface SqlOptions {
  /** The values of `$1`, `$2` and so on. */
  parameters?: readonly unknown[];
  /** Functions written in TypeScript, by their names in the query. */
  functions?: Readonly<Record<string, SqlFunction>>;
  /** Of the steps that keep state by key. Default: the job's. */
  parallelism?: number;
}

/** A table that always holds what the query gives over `tables`. */
export function sql<Row = Record<string, unknown>>(
  id: string,
  query: string | CompiledQuery<Row>,
  tables: Readonly<Record<string, Table>>,
  options: SqlOptions = {},
): QueryTable<Row> {
  const text: string = typeof query === "string" ? query : query?.sql;
  if (typeof id !== "string" || id === "" || typeof text !== "string")
    throw misuse(
      'sql takes an id, a query and its tables, as in sql("total", "select count(*) from orders", { orders }).',
    );
  checkOptionNames(options, ["parameters", "functions", "parallelism"], `query "${id}"`);
  const parameters = options.parameters ?? (typeof query === "string" ? [] : query.parameters);
  if (!Array.isArray(parameters))
    throw misuse(`The parameters of query "${id}" must be an array, not ${shown(parameters)}.`);
  return queryTable(id, { text, parse }, tables, { ...options, parameters }, (name) => {
    throw new QueryError(`Two result columns are called "${name}". Give one another name with as.`);
  });
}

/** By table, the columns that a query reads, so that a source can skip the others. A table that it does not read is left out. */
export function columnsUsed(
  text: string,
  tables: Readonly<Record<string, Columns>>,
  options: SqlOptions = {},
): Record<string, string[]> {
  return columnsUsedBy({ text, parse }, tables, options);
}
