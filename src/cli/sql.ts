import { type Command, Option } from "commander";
import { bootThreads } from "../run/supervisor-boot.ts";
import { withCsvFlags } from "./inspect.ts";
import { wholeNumber } from "./job-options.ts";

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addSqlCommand(program: Command): void {
  const command = program
    .command("sql")
    .description("run a query over CSV, JSON Lines and Parquet files")
    .argument("<query>", "a select, in Postgres's dialect")
    .option(
      "-t, --table <name=file>",
      "a file, a folder, a quoted glob, or - for standard input; repeatable",
      repeated,
    )
    .option("-f, --follow", "keep the result up to date as the files grow")
    .addOption(
      new Option("--format <format>", "default: table on a terminal, and else csv").choices([
        "table",
        "csv",
        "json",
        "jsonl",
      ]),
    )
    .option("--type <column=type>", "in place of the inferred type; repeatable", repeated)
    .addOption(
      new Option("--input-format <format>", "default: by the file's extension, and else csv").choices([
        "csv",
        "jsonl",
        "parquet",
      ]),
    )
    .option("-p, --parallelism <n>", "subtasks per step (default: the number of cores)", wholeNumber);
  withCsvFlags(command).action(async (query: string, flags) => {
    bootThreads(flags);
    const { runQuery } = await import("./sql-run.ts");
    await runQuery(query, flags);
  });
}
