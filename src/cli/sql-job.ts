// The job that `weirflow sql` runs.
import type { Flow } from "../api/job.ts";
import type { Stream } from "../api/stream.ts";
import { type ColumnType, readCsv, readJsonLines, readParquet } from "../connectors/files/index.ts";
import { toHost } from "../connectors/host/to-host.ts";
import { fromArray } from "../connectors/memory/from-array.ts";
import { defineJob } from "../launch/define-job.ts";
import { parseTime } from "../sql/expressions/values/timestamp.ts";
import { columnsUsedBy, queryTable } from "../sql/query.ts";
import type { QueryTable } from "../sql/query-table.ts";
import { type Columns, definitionOf, Table } from "../sql/table.ts";
import type { FileColumnType, FileTable } from "./sql-tables.ts";

export interface QueryArgs {
  text: string;
  /** Its syntax tree as JSON, so that only one thread loads the parser. */
  tree: string;
  tables: FileTable[];
  follow: boolean;
}

type Fields = Record<string, unknown>;

/** What a CSV cell is read as, where that is not the column's own type. */
const CELLS: Partial<Record<FileColumnType, string>> = {
  integer: "number",
  decimal: "string",
  json: "string",
};

function optional<Type>(columns: [string, string][]): Record<string, Type> {
  return Object.fromEntries(columns.map(([name, type]) => [name, `${type}?` as Type]));
}

function declared({ columns }: FileTable): Columns {
  return optional(Object.entries(columns));
}

function records(
  flow: Flow,
  { name, input, format, columns, options }: FileTable,
  used: string[],
  follow: boolean,
): Stream<Fields> {
  const wanted = used.map((column): [string, FileColumnType] => [column, columns[column]]);
  const parsing = (stream: Stream<Fields>, type: FileColumnType, parse: (text: string) => unknown) => {
    const names = used.filter((column) => columns[column] === type);
    if (names.length === 0) return stream;
    return stream.map((record) => {
      for (const column of names)
        if (typeof record?.[column] === "string") record[column] = parse(record[column]);
      return record;
    });
  };
  if (format === "parquet") return flow.from(name, readParquet(input, { columns: optional<never>(wanted) }));
  if (format === "jsonl") {
    const lines = flow.from(name, readJsonLines<Fields>(input, { ...options, follow }));
    return parsing(lines, "date", (text) => parseTime(text, "timestamp"));
  }
  const cells = optional<ColumnType>(wanted.map(([column, type]) => [column, CELLS[type] ?? type]));
  const rows = flow.from(name, readCsv(input, { ...options, columns: cells, otherColumns: "drop", follow }));
  return parsing(rows, "json", JSON.parse);
}

function tableOf(stream: unknown, columns: Columns): Table {
  return new Table(definitionOf(stream, "rows", columns, "table.ofRows"));
}

/** No code reads these columns by name, so `select max(a), max(b)` needs no aliases. */
function numbered(name: string, taken: readonly string[]): string {
  let number = 2;
  while (taken.includes(`${name}_${number}`)) number++;
  return `${name}_${number}`;
}

/** Its sink gets the rows, or the changes if it follows the files. */
export function buildQuery(flow: Flow, { text, tree, tables, follow }: QueryArgs): QueryTable {
  const statement = { text, parse: () => JSON.parse(tree) };
  const used = new Map(
    Object.entries(
      columnsUsedBy(statement, Object.fromEntries(tables.map((file) => [file.name, declared(file)]))),
    ),
  );
  const inputs = tables.flatMap((file) => {
    const columns = used.get(file.name);
    return columns ? [[file.name, tableOf(records(flow, file, columns, follow), declared(file))]] : [];
  });
  // A query of constants still needs a source to run on.
  if (inputs.length === 0)
    inputs.push(["", tableOf(flow.from("nothing", fromArray([])), { none: "string" })]);
  const result = queryTable<Fields>("query", statement, Object.fromEntries(inputs), {}, numbered);
  const output: Stream<unknown> = follow ? result.changes() : result.rows();
  output.to("query:output", toHost());
  return result;
}

export default defineJob("sql", (flow, args: QueryArgs) => void buildQuery(flow, args));
