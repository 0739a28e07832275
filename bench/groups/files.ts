import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { CACHE } from "../harness/engines.ts";
import { throughput, type Workload } from "../harness/throughput.ts";
import { type Click, click, keyOf, pair } from "../weirflow/inputs.ts";

const FILES = 4;

/**
 * Writes four files that share no key, `laps` times each. They are copies, since a file and a link to it
 * are read once. Sixty laps of a million records outlast a timed run.
 */
function writeInput(
  name: string,
  records: number,
  laps: number,
  format: (clicks: Click[]) => string[],
): string {
  const folder = join(CACHE, `${name}-${records}x${laps}`);
  if (existsSync(folder)) return folder;
  const draft = `${folder}.draft`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true });
  for (let file = 0; file < FILES; file++) {
    const indexes = Array.from({ length: records / FILES }, (_, row) => row * FILES + file);
    const path = (lap: number) => join(draft, `${lap}-${file}.${name}`);
    writeFileSync(
      path(0),
      `${format(indexes.map((index) => click(index, keyOf(index, 10_000)))).join("\n")}\n`,
    );
    for (let lap = 1; lap < laps; lap++) copyFileSync(path(0), path(lap));
  }
  renameSync(draft, folder);
  return folder;
}

/** In both formats a result is a line with three numbers: user, count and total. */
function readBack(dir: string) {
  const committed = readdirSync(join(dir, "output")).filter((file) => !file.startsWith("."));
  const lines = committed.flatMap((file) => readFileSync(join(dir, "output", file), "utf8").split("\n"));
  const rows = lines.map((line) => line.match(/\d+/g)?.map(Number)).filter((row) => row !== undefined);
  const digest = rows.reduce((sum, [user, count, total]) => (sum + pair(pair(user, count), total)) | 0, 0);
  return { results: rows.length, digest };
}

function workload(job: string, format: (clicks: Click[]) => string[]): Workload {
  const prepare = (records?: number) => ({
    input: writeInput(job, records ?? 1_000_000, records ? 1 : 60, format),
  });
  return { module: "files", job, checkRecords: 400_000, prepare, readBack };
}

const jsonLines = workload("json-lines", (clicks) => clicks.map((click) => JSON.stringify(click)));
const csv = workload("csv", (clicks) => [Object.keys(clicks[0]), ...clicks.map(Object.values)].map(String));

export default [
  throughput(jsonLines, "JSON Lines, file to running totals to file", 2),
  throughput(csv, "CSV, file to running totals to file", 2),
];
