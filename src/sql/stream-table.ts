import type { Stream } from "../api/stream.ts";
import { misuse } from "../base/misuse.ts";
import { checkChoice, checkOptionNames } from "../base/options.ts";
import type { Change, InputChange, TableSink } from "../contracts/table.ts";
import type { MirrorOptions, QueryTable } from "./query-table.ts";
import { sql } from "./sql.ts";
import { type Columns, definitionOf, keyIn, sourcesOf, Table } from "./table.ts";

export interface RowsOptions<Name> {
  /** The column that holds the stream's event time, or `false` if none does. Default: the one that a query uses as a time. */
  time?: Name | false;
}

export interface ChangesOptions<Name> {
  key: readonly Name[];
}

interface FieldTypes {
  string: string;
  number: number;
  integer: number;
  bigint: number;
  decimal: string;
  boolean: boolean;
  date: Date;
  json: unknown;
}

type RowOf<C extends Columns> = {
  -readonly [Name in keyof C]: C[Name] extends `${infer Type extends keyof FieldTypes}?`
    ? FieldTypes[Type] | null
    : FieldTypes[C[Name] & keyof FieldTypes];
};

/** A table that is made from a stream. Its own results are those of `select *`. */
export class StreamTable<Row> extends Table {
  #whole: QueryTable<Row> | undefined;

  changes(): Stream<Change<Row>> {
    return this.#selectAll().changes();
  }

  rows(): Stream<Row> {
    return this.#selectAll().rows();
  }

  to(id: string, sink: TableSink<Row>, options?: MirrorOptions<Row>): void {
    this.#selectAll().to(id, sink, options);
  }

  /** It has no id of its own, so its state goes by those of its sources, and its number among their tables. */
  #selectAll(): QueryTable<Row> {
    if (this.#whole) return this.#whole;
    const { graph, taps } = this.definition;
    const idOf = (number: number) => `${sourcesOf(taps)}:table-${number}`;
    let number = 1;
    while (graph.steps.some(({ id }) => id === idOf(number))) number++;
    this.#whole = sql<Row>(idOf(number), "select * from input", { input: this });
    return this.#whole;
  }
}

export const table = {
  /** A table that has each record of the stream as a row. */
  ofRows<const C extends Columns>(
    stream: Stream<object>,
    columns: C,
    options: RowsOptions<keyof C> = {},
  ): StreamTable<RowOf<C>> {
    const definition = definitionOf(stream, "rows", columns, "table.ofRows");
    checkOptionNames(options, ["time"], "table.ofRows");
    const { time } = options;
    const dates = definition.columns.filter(({ type }) => type === "timestamp");
    if (time !== undefined)
      checkChoice(time, [...dates.map(({ name }) => name), false], "The time of table.ofRows");
    if (definition.taps.every(({ step }) => step.timed)) {
      for (const column of dates.filter(({ name }) => (time ?? name) === name))
        definition.properties.eventTime.add(definition.columns.indexOf(column));
    } else if (time)
      throw misuse(
        `The time of table.ofRows is "${String(time)}", but its stream has no event time. Add withEventTime.`,
      );
    return new StreamTable(definition);
  },

  /** A table that has one row for each key, as the stream's inserts, updates and deletes leave it. */
  ofChanges<const C extends Columns>(
    stream: Stream<InputChange<object> | { op: string; row: object }>,
    columns: C,
    options: ChangesOptions<keyof C>,
  ): StreamTable<RowOf<C>> {
    const definition = definitionOf(stream, "changes", columns, "table.ofChanges");
    checkOptionNames(options ?? {}, ["key"], "table.ofChanges");
    if (!Array.isArray(options?.key) || options.key.length === 0)
      throw misuse('table.ofChanges needs the columns that tell its rows apart, as in { key: ["id"] }.');
    definition.properties.keys.push(keyIn(definition.columns, options.key, "table.ofChanges"));
    return new StreamTable(definition);
  },
};
