// Plans a query. It does without the parser, which threads that are given a syntax tree need not load.

import type { Node } from "libpg-query";
import { misuse } from "../base/misuse.ts";
import { ancestors, Graph } from "../plan/graph.ts";
import { typed } from "./bind/clause.ts";
import type { Environment } from "./bind/names.ts";
import { bindStatement } from "./bind/query.ts";
import { widthOf } from "./expressions/widths.ts";
import { Values } from "./lower/groups.ts";
import { growsForEver } from "./lower/keeping.ts";
import { Lowering, usedColumns } from "./lower/lower.ts";
import { Steps } from "./lower/steps.ts";
import { carried, propertiesOf, runKeyOf, unknownProperties } from "./plan/properties.ts";
import { pushDown } from "./plan/push-down.ts";
import { type Definition, outerReads } from "./plan/relation.ts";
import type { TableDefinition } from "./plan/table-definition.ts";
import { reads } from "./plan/terms.ts";
import { QueryError, showingPlace } from "./query-error.ts";
import { QueryTable } from "./query-table.ts";
import type { SqlOptions } from "./sql.ts";
import { type Columns, columnsFrom, Table } from "./table.ts";

export interface Statement {
  text: string;
  parse(text: string): Node;
}

/** The relation, and what the result reads of it: the columns, and then any other sort keys. */
function planQuery(
  { text, parse }: Statement,
  tables: Environment["tables"],
  { parameters = [], functions = {} }: SqlOptions,
) {
  const query = bindStatement(parse(text), { tables, parameters, functions });
  const names = query.outputs.map(({ name }) => name);
  const values = new Values(query.outputs.map(({ expression }) => typed(expression)));
  const order = query.order.map(values.sortOf);
  if (outerReads(query.relation).length > 0)
    throw new QueryError(
      "A subquery or a window function is used where its value is not known yet. Select it in a subquery of from.",
    );
  return {
    relation: pushDown(query.relation),
    names,
    values: values.all,
    order,
    needed: new Set(reads(...values.all)),
  };
}

/** `rename` is asked about a column whose name an earlier one has. */
export function queryTable<Row>(
  id: string,
  statement: Statement,
  tables: Readonly<Record<string, Table>>,
  options: SqlOptions,
  rename: (name: string, taken: readonly string[]) => string,
): QueryTable<Row> {
  const owner = `Query "${id}"`;
  const definitions = definitionsOf(tables, owner);
  const [first] = definitions.values();

  return showingPlace(owner, statement.text, () => {
    const { relation, names, values, order, needed } = planQuery(statement, definitions, options);
    for (const [at, name] of names.entries()) if (names.indexOf(name) < at) names[at] = rename(name, names);
    const steps = new Steps(first.graph, id, options.parallelism);
    const used = usedColumns(relation, needed);
    checkTransactionsStayWhole(
      [...used.keys()].flatMap((name) => definitions.get(name) ?? []),
      owner,
    );
    const [anyUsed] = used.keys();
    const rows = new Lowering(steps, used, definitions.get(anyUsed) ?? first).lower(relation, needed);
    const tap = steps.addResult(rows.select(values).asOneStep(steps));
    const results = values.map(
      (expression, id): Definition => ({ column: { kind: "column", type: expression.type, id }, expression }),
    );
    const properties = carried(propertiesOf(relation), results);
    const runKey = runKeyOf(relation);
    const [run] = carried({ ...propertiesOf(relation), keys: runKey ? [runKey] : [] }, results).keys;
    const definition: TableDefinition = {
      graph: first.graph,
      records: "result",
      taps: [tap],
      columns: names.map((name, at) => ({ name, type: values[at].type, width: widthOf(values[at]) })),
      hiddenColumns: values.length - names.length,
      growsForEver: growsForEver(relation),
      properties: {
        ...properties,
        keys: properties.keys.filter((key) => key.every((at) => at < names.length)),
      },
      fingerprint: () => steps.fingerprint,
      readers: steps.readers,
    };
    return new QueryTable<Row>(definition, steps, { order, values, run });
  });
}

function checkTransactionsStayWhole(tables: TableDefinition[], owner: string): void {
  const sources = new Map<string, string>();
  for (const { id, source } of ancestors(tables.flatMap(({ taps }) => taps))) {
    const database = source && "connect" in source ? source.transactionsOf : undefined;
    if (database === undefined) continue;
    if (sources.has(database)) {
      throw misuse(
        `${owner} reads one database through two sources, "${sources.get(database)}" and "${id}", so a result could ` +
          'hold half of a transaction. Give one source all the tables, as in readPostgresChanges(["orders", "customers"], ' +
          '{ url }), and tell them apart with .filter((change) => change.table === "orders").',
      );
    }
    sources.set(database, id);
  }
}

function definitionsOf(tables: unknown, owner: string): Map<string, TableDefinition> {
  const entries = Object.entries(tables ?? {});
  if (entries.length === 0) throw misuse(`${owner} needs its tables, as in { orders, customers }.`);
  for (const [name, table] of entries) {
    if (!(table instanceof Table))
      throw misuse(
        `${owner}: "${name}" is not a table. Make one of a stream with table.ofRows or table.ofChanges.`,
      );
    if (table.definition.graph !== entries[0][1].definition.graph)
      throw misuse(`${owner} has tables of different jobs.`);
  }
  return new Map(entries.map(([name, table]) => [name, table.definition]));
}

export function columnsUsedBy(
  statement: Statement,
  tables: Readonly<Record<string, Columns>>,
  options: SqlOptions = {},
): Record<string, string[]> {
  const definitions = new Map(
    Object.entries(tables).map(([name, columns]): [string, TableDefinition] => [
      name,
      {
        graph: new Graph(),
        records: "rows",
        taps: [],
        columns: columnsFrom(columns, `"${name}"`),
        growsForEver: true,
        properties: unknownProperties(true),
        fingerprint: () => "",
        readers: [],
      },
    ]),
  );
  const { relation, needed } = showingPlace("The query", statement.text, () =>
    planQuery(statement, definitions, options),
  );
  return Object.fromEntries(
    Array.from(usedColumns(relation, needed), ([name, used]) => [
      name,
      Object.keys(tables[name]).filter((_, at) => used.has(at)),
    ]),
  );
}
