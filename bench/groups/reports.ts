import { createReadStream, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { finished } from "node:stream/promises";
import { installDuckDb } from "../../test/services/servers/duckdb.ts";
import { BENCH, CACHE } from "../harness/engines.ts";
import { type Cost, EngineProcess } from "../harness/process.ts";
import { isChosen, settings } from "../harness/settings.ts";
import { type Benchmark, geometricMean, judge, median, type Row, rounded } from "../harness/table.ts";
import * as inputs from "../reports/inputs.ts";

interface Report {
  name: string;
  /** Its name in each program of ../reports. */
  report: string;
  input: inputs.Input;
  /** Runs it with `weirflow sql`, over the table `t`, in place of a job. */
  query?: string;
  /** The peers that can run it, each with the least ratio to its speed that is aimed at, if there is one. */
  peers: { script?: number; duckdb?: number | undefined };
}

const REPORTS: Report[] = [
  { name: "narrow-csv", report: "stations", input: inputs.measurements, peers: { script: 1.2, duckdb: 1 } },
  { name: "wide-csv", report: "fares", input: inputs.trips, peers: { script: 1.2, duckdb: 1 } },
  { name: "flat-json", report: "revenue", input: inputs.orders, peers: { script: 1.2, duckdb: 0.5 } },
  { name: "ragged-json", report: "commits", input: inputs.events, peers: { script: 1.2, duckdb: 0.5 } },
  { name: "gzip", report: "fares", input: inputs.gzippedTrips, peers: { script: 1.2, duckdb: undefined } },
  {
    name: "ordered-log",
    report: "reloads",
    input: inputs.accessLog,
    peers: { script: 1.2, duckdb: undefined },
  },
  { name: "heavy-map", report: "depots", input: inputs.trips, peers: { script: 1.2 } },
  { name: "parquet", report: "parquetFares", input: inputs.parquetTrips, peers: { duckdb: 0.5 } },
  {
    name: "sql-narrow-csv",
    report: "stations",
    input: inputs.measurements,
    query: "select station, min(temperature), avg(temperature), max(temperature) from t group by 1",
    peers: { duckdb: 1 },
  },
  {
    name: "sql-wide-csv",
    report: "fares",
    input: inputs.trips,
    query: "select zone, count(*), sum(fare) from t group by 1",
    peers: { duckdb: 1 },
  },
];

const COMMAND = join(BENCH, "../dist/src/cli/main.js");
const program = (name: string) => join(BENCH, "reports", name);

/** Each gives what follows `node`. `dir` is an empty folder. */
const ENGINES: Record<
  string,
  (report: string, input: string, output: string, dir: string) => Promise<string[]>
> = {
  weirflow: async (report, input, output, dir) => [
    ...(settings.cpuProf ? ["--cpu-prof", `--cpu-prof-dir=${CACHE}/profiles/${report}`] : []),
    ...[COMMAND, "run", program("job.js"), "--checkpoint-dir", dir],
    ...["--", "--report", report, "--input", input, "--output", output],
  ],
  script: async (...given) => [program("script.js"), ...given.slice(0, 3)],
  duckdb: async (...given) => [program("duckdb.js"), ...given.slice(0, 3), await installDuckDb()],
};

async function runOnce(
  engine: string,
  { report, query }: Report,
  input: string,
): Promise<Cost & { rows: string[][] }> {
  const dir = mkdtempSync(join(CACHE, "report-"));
  try {
    const output = join(dir, "report.csv");
    const isQuery = query !== undefined && engine === "weirflow";
    const command = isQuery
      ? [
          "sh",
          "-c",
          'exec "$@" > "$0"',
          output,
          process.execPath,
          COMMAND,
          "sql",
          query,
          "--table",
          `t=${input}`,
        ]
      : [process.execPath, ...(await ENGINES[engine](report, input, output, join(dir, "checkpoints")))];
    const cost = await new EngineProcess(command).costToEnd();
    const lines = readFileSync(output, "utf8")
      .trim()
      .split(/\r?\n/)
      .slice(isQuery ? 1 : 0);
    return { ...cost, rows: lines.sort().map((line) => line.split(",")) };
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/** The peers round after each addition, so the last digits of their sums differ. */
function checkEqual(engine: string, rows: string[][], expected: string[][]): void {
  const isSame = (cell: string, other: string) =>
    cell === other || Math.abs(Number(cell) - Number(other)) <= 1e-9 * Math.max(1, Math.abs(Number(other)));
  const differs = (row: string[] = [], other: string[] = []) =>
    row.length !== other.length || row.some((cell, at) => !isSame(cell, other[at]));
  for (let at = 0; at < Math.max(rows.length, expected.length); at++) {
    if (differs(rows[at], expected[at]))
      throw new Error(`${engine} gave "${rows[at]}", and not "${expected[at]}".`);
  }
}

/** By size, Weirflow's speed over the script's in each report so far. */
const overScript = new Map<number, number[]>();

async function* measure(report: Report, megabytes: number): AsyncIterable<Row> {
  const { input, peers } = report;
  const path = await input(megabytes);
  // Or the first engine alone would read it from the disk.
  await finished(createReadStream(path).resume());
  const engines = ["weirflow", ...Object.keys(peers)].filter((name) => isChosen({ name }));
  const costs = Object.fromEntries(Object.keys(ENGINES).map((name): [string, Cost[]] => [name, []]));
  let expected: string[][] | undefined;
  for (let round = 0; round < (settings.checkOnly ? 1 : settings.rounds); round++) {
    for (const engine of engines) {
      const { rows, ...cost } = await runOnce(engine, report, path);
      expected ??= rows;
      checkEqual(engine, rows, expected);
      if (!settings.checkOnly) costs[engine].push(cost);
    }
  }
  const speeds = (engine: string) => costs[engine].map(({ ms }) => (1000 * megabytes) / ms);
  const cpu = (engine: string) => `${rounded(median(costs[engine].map(({ cpuMs }) => cpuMs / 1000)))} s`;
  for (const [name, atLeast] of Object.entries(peers)) {
    const row: Row = {
      measure: `${megabytes} MB, from process start to exit`,
      unit: "MB/s",
      weirflow: speeds("weirflow"),
      peer: { name, figures: speeds(name) },
      target: atLeast === undefined ? undefined : { of: "ratio", atLeast },
      equal: engines.includes(name) && engines.includes("weirflow"),
      note: `CPU ${cpu("weirflow")} against ${cpu(name)}`,
    };
    const { ratio } = judge(row);
    if (name === "script" && ratio) overScript.set(megabytes, [...(overScript.get(megabytes) ?? []), ratio]);
    yield row;
  }
  const peaks = costs.weirflow.map(({ mb }) => mb);
  yield {
    measure: `${megabytes} MB, peak memory`,
    unit: "MB",
    weirflow: peaks,
    target: { of: "figure", atMost: 400 },
  };
}

export default [
  ...REPORTS.map(
    (report): Benchmark => ({
      name: `report-${report.name}`,
      async *run() {
        for (const megabytes of settings.megabytes) yield* measure(report, megabytes);
      },
    }),
  ),
  {
    name: "report-mean",
    async *run(): AsyncIterable<Row> {
      for (const [megabytes, ratios] of overScript) {
        yield {
          measure: `${megabytes} MB, speed over the script's, geometric mean of ${ratios.length} reports`,
          unit: "times",
          weirflow: [geometricMean(ratios)],
          target: { of: "figure", atLeast: 2 },
        };
      }
    },
  },
];
