import { createWriteStream, mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { buildGraph, type JobDefinition } from "../api/job.ts";
import { deferred } from "../base/deferred.ts";
import { messageOf, WeirflowError } from "../base/errors.ts";
import { badOption } from "../base/options.ts";
import type { CsvOptions } from "../connectors/files/readers.ts";
import type { Change } from "../contracts/table.ts";
import type { RunOptions } from "../run/prepare.ts";
import { startOnThreads } from "../run/start-job.ts";
import { parse, parserLoading } from "../sql/parse.ts";
import { showingPlace } from "../sql/query-error.ts";
import type { QueryTable } from "../sql/query-table.ts";
import { writeLines } from "./output.ts";
import job, { buildQuery, type QueryArgs } from "./sql-job.ts";
import { csvLines, jsonArray, jsonLines, showLive, textTable } from "./sql-output.ts";
import {
  type FileTable,
  type InputFormat,
  inspectTable,
  setType,
  splitTableFlag,
  strayNotes,
} from "./sql-tables.ts";

export interface SqlFlags extends CsvOptions {
  table?: string[];
  type?: string[];
  follow?: boolean;
  format?: "table" | "csv" | "json" | "jsonl";
  inputFormat?: InputFormat;
  parallelism?: number;
}

type Row = Record<string, unknown>;

/** Unless the table was asked for by name. */
const MAX_ROWS_SHOWN = 1000;
const TYPE_ADVICE =
  "A column's type is inferred from the start of its file. Set another with --type column=type.";

/** A folder that goes with the process, however that ends short of SIGKILL. */
function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "weirflow-sql-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
  return folder;
}

async function inspectTables(
  { table = [], type = [], follow, inputFormat, format: _, parallelism: __, ...options }: SqlFlags,
  folder: string,
) {
  const tables: FileTable[] = [];
  for (const [name, given] of table.map(splitTableFlag)) {
    if (tables.some((other) => other.name === name)) {
      throw badOption(
        `Two tables are called "${name}". To read several files as one, give a folder or a quoted glob.`,
      );
    }
    if (given === "-" && follow) throw badOption("--follow needs files, and cannot follow standard input.");
    // It is read twice: for its columns, and for its rows.
    const input = given === "-" ? join(folder, "stdin") : given;
    if (given === "-") await pipeline(process.stdin, createWriteStream(input));
    tables.push(await inspectTable(name, input, inputFormat, options));
  }
  for (const flag of type) setType(tables, flag);
  return tables;
}

/** A result with no key has no updates, so a reader can always tell which row a change is about. */
async function* changeRows(
  changes: AsyncIterable<Change<Row>>,
  label: string | undefined,
): AsyncIterable<Row> {
  for await (const { op, row } of changes) yield label ? { ...row, [label]: op } : row;
}

export async function runQuery(text: string, flags: SqlFlags): Promise<void> {
  const { follow = false, format = process.stdout.isTTY ? "table" : "csv", parallelism } = flags;
  if (follow && format === "json")
    throw badOption("With --follow a JSON array would never end. Use --format jsonl.");
  const folder = scratchFolder();
  const options: RunOptions = {
    parallelism,
    // Nothing is resumed, so a checkpoint serves only to let results out.
    checkpoint: { dir: join(folder, "checkpoints"), every: follow ? "250ms" : "1h", retain: 1 },
    restart: { strategy: "none" },
    log: ({ level, message }) => level === "warn" && console.error(message),
  };
  const planned = deferred<QueryTable>();
  /** Runs while the threads boot. The arguments are read only once it has given the job. */
  const plan = async (): Promise<JobDefinition> => {
    const tables = await inspectTables(flags, folder);
    for (const note of strayNotes(tables, text)) console.error(note);
    await parserLoading;
    const tree = showingPlace("The query", text, () => JSON.stringify(parse(text)));
    const args: QueryArgs = { text, tree, tables, follow };
    buildGraph({ ...job, build: (flow) => planned.resolve(buildQuery(flow, args)) }, args);
    options.args = args;
    return job;
  };
  const handle = startOnThreads(new URL("./sql-job.js", import.meta.url), options, {
    known: plan,
    isBuiltIn: true,
  });
  const result = await Promise.race([planned.promise, handle.result.then(() => planned.promise)]);
  try {
    await Promise.all([
      handle.result,
      show(
        handle.results("query:output"),
        result,
        { ...flags, format },
        flags.format ? Infinity : MAX_ROWS_SHOWN,
      ),
    ]);
  } catch (error) {
    // The steps are not the user's, but the file and line are.
    const message = messageOf(error)
      .replace(/^Step ".*?" \(subtask \d+\) failed(?: on |: )/, "")
      .replace("`decimal`", "--decimal")
      .replace("`dateOrder`", "--date-order");
    throw new WeirflowError(
      "QUERY_FAILED",
      /is declared as|column "/.test(message) ? `${message}\n${TYPE_ADVICE}` : message,
    );
  }
}

function show(
  output: AsyncIterable<unknown>,
  result: QueryTable,
  { follow, format }: SqlFlags,
  limit: number,
): Promise<void> {
  const { columns } = result.definition;
  const changes = output as AsyncIterable<Change<Row>>;
  if (format === "table")
    return follow
      ? showLive(changes, result)
      : writeLines(textTable(output as AsyncIterable<Row>, columns, limit));
  const lines = format === "csv" ? csvLines : format === "json" ? jsonArray : jsonLines;
  if (!follow) return writeLines(lines(output as AsyncIterable<Row>, columns));
  if (result.schema.appendOnly) return writeLines(lines(changeRows(changes, undefined), columns));
  let label = "op";
  while (result.schema.columns.includes(label)) label = `_${label}`;
  return writeLines(lines(changeRows(changes, label), [{ name: label, type: "text" }, ...columns]));
}
