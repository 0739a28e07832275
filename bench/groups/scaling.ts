import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BENCH, type JobSpec, weirflow, withFolder } from "../harness/engines.ts";
import { EngineProcess } from "../harness/process.ts";
import { isChosen, settings } from "../harness/settings.ts";
import { type Benchmark, type Row, rounded } from "../harness/table.ts";
import { click } from "../weirflow/inputs.ts";

/** Small, usual, and ten times that. */
type Sizes = [number, number, number];
type Spec = JobSpec & { records: number };
type Cost = { ms: number; mb: number };

const around = (usual: number): Sizes => [usual / 100, usual, 10 * usual];
/** Differences below these are the machine's noise, and would make a ratio meaningless. */
const NOISE: Cost = { ms: 100, mb: 20 };
/** Linear growth is 10. A sort, or a table that has outgrown the processor's cache, adds to that. */
const MOST_GROWTH = 15;

const JOB = join(BENCH, "weirflow/scaling.ts");
const cli = (...words: string[]) => [process.execPath, join(BENCH, "../dist/src/cli/main.js"), ...words];
const argsOf = ({ job, records, dir }: Spec) => ["--", "--job", job, "--records", `${records}`, "--dir", dir];

const interfaces = {
  library: (spec: Spec) => weirflow.command(spec),
  command: (spec: Spec, ...flags: string[]) =>
    cli(
      "run",
      JOB,
      "--no-ui",
      "-p",
      `${spec.parallelism}`,
      "--checkpoint-dir",
      `${spec.dir}/checkpoints`,
    ).concat(flags, argsOf(spec)),
  simulator: (spec: Spec) => [process.execPath, join(BENCH, "weirflow/simulate.js"), JSON.stringify(spec)],
};

async function costOf(command: string[], isJob = true): Promise<Cost> {
  const run = new EngineProcess(command);
  const cost = await run.costToEnd();
  if (isJob && run.total("wrote") === 0) throw new Error(`There was no result from: ${command.join(" ")}`);
  return cost;
}

function rowOf(measure: string, sizes: Sizes, costs: Cost[]): Row {
  const growth = (of: keyof Cost) => {
    const [small, usual, large] = costs.map((cost) => cost[of]);
    return Math.max(0, large - small) / Math.max(usual - small, NOISE[of]);
  };
  const all = (figures: number[]) => figures.map(rounded).join(" / ");
  return {
    measure: `${measure}, at ${all(sizes)}`,
    unit: "times",
    weirflow: [Math.max(growth("ms"), growth("mb"))],
    target: { of: "figure", atMost: MOST_GROWTH },
    note: `${all(costs.map(({ ms }) => ms))} ms; ${all(costs.map(({ mb }) => mb))} MB`,
  };
}

/** Each size runs once, in a folder of its own. */
async function atEachSize<T>(job: string, sizes: Sizes, measure: (spec: Spec) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  for (const records of sizes) {
    const spec = { module: "scaling", job, records, parallelism: settings.parallelism };
    results.push(await withFolder((dir) => measure({ ...spec, dir })));
  }
  return results;
}

const isWanted = () => !settings.checkOnly && isChosen(weirflow);

interface Variations {
  /** Makes the input, or changes the spec. */
  prepare?(spec: Spec): Partial<Spec> | void;
  only?: (keyof typeof interfaces)[];
  job?: string;
}

function feature(name: string, sizes: Sizes, { prepare, only, job = name }: Variations = {}): Benchmark {
  return {
    name: `scale-${name}`,
    async *run() {
      for (const through of isWanted() ? (only ?? (["library", "command", "simulator"] as const)) : []) {
        const costs = await atEachSize(job, sizes, async (spec) =>
          costOf(await interfaces[through]({ ...spec, ...prepare?.(spec) })),
        );
        yield rowOf(through, sizes, costs);
      }
    },
  };
}

function writeInput({ dir, records }: Spec, perFile: number, format: (rows: object[]) => string[]): void {
  mkdirSync(join(dir, "input"));
  for (let from = 0; from < records; from += perFile) {
    const rows = Array.from({ length: Math.min(perFile, records - from) }, (_, at) => click(from + at, at));
    writeFileSync(join(dir, "input", `${from}`), `${format(rows).join("\n")}\n`);
  }
}

const asCsv = (rows: object[]) => [Object.keys(rows[0]), ...rows.map(Object.values)].map((row) => row.join());
const asJson = (rows: object[]) => rows.map((row) => JSON.stringify(row));

/** On the checkpoint that the keyed-state job leaves. */
async function toolCosts(spec: Spec): Promise<Record<string, Cost>> {
  const [checkpoint, lines, imported] = ["checkpoints", "lines", "imported"].map((name) =>
    join(spec.dir, name),
  );
  const tool = (...words: string[]) =>
    costOf(["sh", "-c", 'exec "$@" > "$0"', lines, ...cli(...words)], false);
  await costOf(interfaces.command(spec));
  const restored = { ...spec, dir: join(spec.dir, "restored"), parallelism: spec.parallelism + 1 };
  return {
    "state list": await tool("state", "list", checkpoint),
    "state show --key": await tool("state", "show", checkpoint, "keep", "--key", "7"),
    "state export": await tool("state", "export", checkpoint),
    "state import": await costOf(cli("state", "import", lines, imported), false),
    "state diff": await tool("state", "diff", checkpoint, imported),
    check: await tool("check", JOB, "--from", imported, ...argsOf(spec)),
    "run --from, rescaled": await costOf(interfaces.command(restored, "--from", imported), false),
  };
}

const stateTools: Benchmark = {
  name: "scale-state-tools",
  async *run() {
    if (!isWanted()) return;
    const sizes = around(50_000);
    const bySize = await atEachSize("keyed-state", sizes, toolCosts);
    for (const name of Object.keys(bySize[0]))
      yield rowOf(
        name,
        sizes,
        bySize.map((costs) => costs[name]),
      );
  },
};

export default [
  ...["keyed-state", "one-key", "ttl", "operator-state", "broadcast", "timers", "async"].map((name) =>
    feature(name, around(30_000)),
  ),
  ...["windows", "joins", "dead-letters", "array-to-collect"].map((name) => feature(name, around(10_000))),
  feature("journal", around(20_000), { only: ["library", "command"] }),
  feature("csv", around(50_000), { prepare: (spec) => writeInput(spec, Infinity, asCsv) }),
  feature("many-files", around(10_000), { prepare: (spec) => writeInput(spec, 100, asJson) }),
  feature("many-steps", [1, 5, 50]),
  feature("parallelism", [1, 8, 80], { prepare: ({ records }) => ({ parallelism: records }) }),
  feature("rocksdb", around(20_000), {
    job: "keyed-state",
    only: ["library"],
    prepare: () => ({ rocksdbMb: 256 }),
  }),
  feature("check-exactly-once", [10, 1000, 10_000], {
    job: "array-to-collect",
    only: ["simulator"],
    prepare: () => ({ seeds: 10 }),
  }),
  stateTools,
];
