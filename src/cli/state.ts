import { createReadStream } from "node:fs";
import type { Command } from "commander";
import { messageOf, WeirflowError } from "../base/errors.ts";
import { formatNumber } from "../base/format.ts";
import { inspectWhole } from "../base/inspect-whole.ts";
import { keysMeantBy } from "../codec/key-text.ts";
import type { ExportLine, StateEntry } from "../state-tools/lines.ts";
import { table, writeLines } from "./output.ts";

const SNAPSHOT = "a savepoint, a checkpoint folder, or one manifest in it";

async function tools() {
  const [library, json] = await Promise.all([import("../state-tools/index.ts"), import("../codec/json.ts")]);
  return { ...library, ...json };
}

function addressOf(entry: StateEntry): string {
  const place = ["keyGroup", "subtask", "namespace"].flatMap((field) =>
    field in entry ? `${field} ${entry[field as keyof StateEntry]}` : [],
  );
  return [
    `${entry.step}/${entry.state}`,
    ...("key" in entry ? [inspectWhole(entry.key)] : []),
    ...place,
  ].join("  ");
}

async function* mapLines<T>(items: AsyncIterable<T>, toLine: (item: T) => string): AsyncGenerator<string> {
  for await (const item of items) yield toLine(item);
}

async function* linesOf(file: string): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let partial = "";
  for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() as string;
    yield* lines;
  }
  yield partial + decoder.decode();
}

async function importFile(file: string, to: string): Promise<void> {
  const { importState, fromJsonLine } = await tools();
  let lineNumber = 0;
  let isReading = true;
  async function* parsed(): AsyncGenerator<ExportLine> {
    for await (const line of linesOf(file)) {
      lineNumber++;
      if (line.trim() !== "") yield fromJsonLine(line, { opaque: true }) as ExportLine;
    }
    isReading = false;
  }
  await importState(parsed(), to).catch((error) => {
    if (!isReading) throw error;
    const cause = error.code === "BAD_STATE_LINE" ? error.cause : error;
    throw new WeirflowError(
      "BAD_STATE_LINE",
      `${file}${lineNumber > 0 ? `:${lineNumber}` : ""}: ${messageOf(cause)}`,
    );
  });
  console.error(`Wrote a savepoint to ${to}. Start a job there with --from.`);
}

export function addStateCommands(program: Command): void {
  const state = program.command("state").description("look into a checkpoint or savepoint, or make one");

  state
    .command("list")
    .description("list the states, with their kinds and sizes")
    .argument("<snapshot>", SNAPSHOT)
    .option("--json", "print JSON")
    .action(async (snapshot: string, { json }) => {
      const listing = await (await tools()).listState(snapshot);
      if (json) return writeLines([JSON.stringify(listing)]);
      const rows = listing.states.map((row) => [
        row.step,
        row.state,
        row.kind,
        row.version ?? "",
        formatNumber(row.entries),
      ]);
      await writeLines([
        `Checkpoint ${listing.checkpointId} of "${listing.job}", taken at ${listing.takenAt.toISOString()}`,
        ...table([["STEP", "STATE", "KIND", "VERSION", "ENTRIES"], ...rows]),
      ]);
    });

  state
    .command("show")
    .description("print entries")
    .argument("<snapshot>", SNAPSHOT)
    .argument("[step]", "only this step")
    .argument("[state]", "only this state")
    .option("--key <key>", "only this key: its text, or its JSON")
    .option("--json", "print a line of superjson for each entry")
    .action(async (snapshot: string, step: string | undefined, name: string | undefined, { key, json }) => {
      const { readState, toJsonLine } = await tools();
      const keys = key === undefined ? undefined : keysMeantBy(key);
      const toLine = json
        ? toJsonLine
        : (entry: StateEntry) => `${addressOf(entry)}  ${inspectWhole(entry.value)}`;
      const entries = readState(snapshot, { step, state: name, keys, opaque: true });
      await writeLines(mapLines(entries, toLine));
    });

  state
    .command("diff")
    .description("print the entries that were added (+), removed (-) or changed (~)")
    .argument("<before>", SNAPSHOT)
    .argument("<after>", SNAPSHOT)
    .argument("[step]", "only this step")
    .argument("[state]", "only this state")
    .option("--json", "print a line of superjson for each difference")
    .action(
      async (first: string, second: string, step: string | undefined, name: string | undefined, { json }) => {
        const { diffState, toJsonLine } = await tools();
        await writeLines(
          mapLines(diffState(first, second, { step, state: name }), (difference) => {
            if (json) return toJsonLine(difference);
            const { before, after } = difference;
            const entries = [before, after].filter((entry) => entry !== undefined);
            const sign = before && after ? "~" : after ? "+" : "-";
            return `${sign} ${addressOf(entries[0])}  ${entries.map(({ value }) => inspectWhole(value)).join(" -> ")}`;
          }),
        );
      },
    );

  state
    .command("export")
    .description("print everything as lines of superjson, to edit and import")
    .argument("<snapshot>", SNAPSHOT)
    .action(async (snapshot: string) => {
      const { exportState, toJsonLine } = await tools();
      await writeLines(mapLines(exportState(snapshot, { opaque: true }), toJsonLine));
    });

  state
    .command("import")
    .description("write a savepoint from lines of superjson")
    .argument("<file>", "the lines, or - for standard input")
    .argument("<savepoint>", "a new folder")
    .action(importFile);
}
