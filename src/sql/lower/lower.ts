import { asKey, call } from "../expressions/bind.ts";
import { changeKey, currentRows, readChanges } from "../operators/current-rows.ts";
import type { Field } from "../operators/records.ts";
import { keyFunction } from "../operators/rows.ts";
import { constants } from "../operators/select.ts";
import { propertiesOf } from "../plan/properties.ts";
import {
  byId,
  columnsOf,
  inputsOf,
  neededOf,
  type Relation,
  type RelationOf,
  trimmed,
} from "../plan/relation.ts";
import type { TableDefinition } from "../plan/table-definition.ts";
import { type Column, describe, substitute } from "../plan/terms.ts";
import { foldsBySpan, lowerAggregate, lowerRank, lowerSessions, lowerWindows } from "./groups.ts";
import { lowerJoin } from "./joins.ts";
import { Rows, WEIGHT } from "./rows.ts";
import type { Steps } from "./steps.ts";

type Ids = ReadonlySet<number>;

/** By table name, the indexes of the columns that are read to give the `needed` ones. */
export function usedColumns(
  node: Relation,
  needed: Ids,
  used = new Map<string, Set<number>>(),
): Map<string, Set<number>> {
  const relation = trimmed(node, needed);
  if (relation.kind === "scan") {
    const { name, table, columns } = relation;
    const indexes = used.get(name) ?? new Set(table.records === "changes" ? table.properties.keys[0] : []);
    for (const [at, { id }] of columns.entries()) if (needed.has(id)) indexes.add(at);
    used.set(name, indexes);
  }
  for (const input of inputsOf(relation)) usedColumns(input, neededOf(relation, input, needed), used);
  return used;
}

/** Turns relations into steps, which shuffle and store only the columns that something reads. */
export class Lowering {
  readonly #steps: Steps;
  readonly #used: ReadonlyMap<string, Ids>;
  /** Any table of the query, for the barriers that constant rows need. */
  readonly #anyTable: TableDefinition;

  constructor(steps: Steps, used: ReadonlyMap<string, Ids>, anyTable: TableDefinition) {
    this.#steps = steps;
    this.#used = used;
    this.#anyTable = anyTable;
  }

  /** Rows that have at least the `needed` columns, and weights unless the relation only grows. */
  lower(node: Relation, needed: Ids): Rows {
    const steps = this.#steps;
    const relation = trimmed(node, needed);
    const columns = columnsOf(relation).filter(({ id }) => needed.has(id));
    const ids = columns.map(({ id }) => id);
    if (relation.kind === "aggregate" && foldsBySpan(relation)) {
      const windows = relation.input as RelationOf<"windows">;
      const wanted = neededOf(windows, windows.input, neededOf(relation, windows, needed));
      const spans = lowerWindows(windows, this.lower(windows.input, wanted), true);
      return lowerAggregate(steps, relation, spans, propertiesOf(node), windows);
    }
    const inputs = inputsOf(relation).map((input) => this.lower(input, neededOf(relation, input, needed)));
    const [rows] = inputs;
    const properties = propertiesOf(node);
    switch (relation.kind) {
      case "scan":
        return this.#scan(relation, columns);
      case "values": {
        const values = relation.rows.map((row) => row.filter((_, at) => needed.has(relation.columns[at].id)));
        const plan = {
          name: "values",
          settings: values,
          operator: constants(values),
          explanation: "gives constant rows",
        };
        return Rows.of(
          [
            steps.add({
              ...plan,
              inputs: [{ taps: this.#anyTable.taps.slice(0, 1) }],
              hasRounds: true,
              timed: false,
            }),
          ],
          ids,
        );
      }
      case "filter":
        return rows.keep(columns, relation.condition);
      case "extend":
        return rows.select(
          columns.map((column) => substitute(column, byId(relation.definitions))),
          ids,
        );
      case "repeat":
        return rows.project(columns, call("*", [rows.weight, relation.times]), ids);
      case "timely": {
        const eventTime = describe(relation.time);
        const stage = { kind: "timely", at: rows.layout.indexOf(relation.time.id), eventTime } as const;
        return rows.through(stage, rows.layout, `sets aside rows whose ${eventTime} is late`);
      }
      case "windows":
        return lowerWindows(relation, rows, false);
      case "union": {
        const branches = relation.branches.map(({ outputs }, at) =>
          inputs[at].project(outputs, properties.appendOnly ? undefined : inputs[at].weight, ids),
        );
        return new Rows(
          branches.flatMap((branch) => branch.branches),
          branches[0].layout,
        );
      }
      case "sessions":
        return lowerSessions(steps, relation, rows, columns);
      case "aggregate":
        return lowerAggregate(steps, relation, rows, properties);
      case "rank":
        return lowerRank(steps, relation, rows, columns);
      case "join":
        return lowerJoin(steps, relation, inputs, columns);
    }
  }

  #scan({ name, table, columns: all }: RelationOf<"scan">, columns: Column[]): Rows {
    const steps = this.#steps;
    const idsAt = (indexes: number[]) => indexes.map((at) => all[at].id);
    steps.reads(name, table.fingerprint(), table.taps);
    if (table.records === "result") {
      if (!table.properties.appendOnly && !table.readers.includes(steps.id)) table.readers.push(steps.id);
      // Sort keys may come between the columns and the weight.
      const layout = [...all.map(({ id }) => id), ...new Array(table.hiddenColumns ?? 0).fill(0)];
      return Rows.of(table.taps, table.properties.appendOnly ? layout : [...layout, WEIGHT.id]);
    }
    const fieldsAt = (indexes: number[]) =>
      indexes.map(
        (at) =>
          ({ table: name, name: table.columns[at].name, declared: table.columns[at].declared }) as Field,
      );
    const reading = (fields: Field[]) =>
      `reads ${fields.map((field) => field.name).join(", ") || "no column"} of ${name}`;
    if (table.records === "rows") {
      const indexes = columns.map((column) => all.indexOf(column));
      const fields = fieldsAt(indexes);
      return Rows.of(table.taps, []).through({ kind: "read", fields }, idsAt(indexes), reading(fields));
    }

    const [key] = table.properties.keys;
    const indexes = [...new Set([...key, ...[...(this.#used.get(name) ?? [])].sort((a, b) => a - b)])];
    const fields = fieldsAt(indexes);
    const keyOf = keyFunction(
      key.map((at, id) => asKey({ kind: "column", type: all[at].type, id })),
      key.length,
    );
    const settings = [fields, key.length];
    const taps = table.taps.map((tap) =>
      steps.add({
        name: "changes",
        settings,
        operator: readChanges(fields, key.length, keyOf),
        explanation: reading(fields),
        inputs: [{ taps: [tap] }],
      }),
    );
    const tap = steps.add({
      name: "table",
      settings,
      operator: currentRows(name, fields.length),
      explanation: `keeps the current rows of ${name}, and so grows and shrinks with it`,
      inputs: [{ taps, keyOf: changeKey(keyOf) }],
      hasRounds: true,
    });
    return Rows.of([tap], [...idsAt(indexes), WEIGHT.id]);
  }
}
