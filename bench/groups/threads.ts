import { type Job, weirflow, withFolder } from "../harness/engines.ts";
import { EngineProcess } from "../harness/process.ts";
import { isChosen, scaled, settings } from "../harness/settings.ts";
import { type Benchmark, median, rounded } from "../harness/table.ts";

// These measure CPU time, and so mean something also where the threads outnumber the cores.

interface Width {
  parallelism: number;
  threads: number;
}

const TWO: Width = { parallelism: 2, threads: 2 };
/** Each thread compiles the job's code for itself, and is through with most of that after about this many records. */
const WARM_RECORDS_PER_THREAD = 250_000;
const FURTHER_RECORDS = 12_000_000;
const SMALL_JOB_RECORDS = 200_000;

const isWanted = () => !settings.checkOnly && isChosen(weirflow);

/** Of the whole process, from its start to its exit. */
async function cpuMsOf(records: number, { parallelism, threads }: Width): Promise<number> {
  const job: Job = { module: "threads", job: "two-shuffles", records, options: { threads } };
  return withFolder(async (dir) => {
    const run = new EngineProcess(await weirflow.command({ ...job, parallelism, dir }));
    await run.finished();
    if (run.total("wrote") !== records)
      throw new Error(`${run.total("wrote")} of ${records} records came out.`);
    return run.total("cpu-ms");
  });
}

/** In one run that never ends, since a wide job's start takes much CPU time, and never twice the same. */
async function nsForEachFurtherRecord({ parallelism, threads }: Width): Promise<number> {
  const job: Job = { module: "threads", job: "two-shuffles", records: 2 ** 40, options: { threads } };
  return withFolder(async (dir) => {
    const run = new EngineProcess(await weirflow.command({ ...job, parallelism, dir }));
    // As a checkpoint completes, the queues are in the same phase each time.
    const markAfter = async (records: number) => {
      await run.until(() => run.total("wrote") >= records);
      const checkpoints = run.reports("checkpoint").length;
      await run.until(() => run.reports("checkpoint").length > checkpoints);
      return { records: run.total("wrote"), cpuMs: run.cpuMs() };
    };
    try {
      const from = await markAfter(scaled(WARM_RECORDS_PER_THREAD * threads));
      const to = await markAfter(from.records + scaled(FURTHER_RECORDS));
      return ((to.cpuMs - from.cpuMs) * 1e6) / (to.records - from.records);
    } finally {
      await run.end("SIGKILL");
    }
  });
}

interface Comparison {
  measure: string;
  wide: Width;
  costOf(width: Width): Promise<number>;
  unit: string;
  atMost: number;
}

function againstTwo(name: string, { measure, wide, costOf, unit, atMost }: Comparison): Benchmark {
  return {
    name,
    async *run() {
      if (!isWanted()) return;
      const [two, many]: number[][] = [[], []];
      for (let round = 0; round < settings.rounds; round++) {
        two.push(await costOf(TWO));
        many.push(await costOf(wide));
      }
      yield {
        measure,
        unit: "times",
        weirflow: many.map((cost, round) => cost / two[round]),
        target: { of: "figure", atMost },
        note: `${rounded(median(many))} against ${rounded(median(two))} ${unit}`,
      };
    },
  };
}

function furtherRecord(threads: number, atMost: number): Benchmark {
  return againstTwo(`threads-${threads}`, {
    measure: `CPU for each further record through two shuffles, ${threads} threads against 2`,
    wide: { parallelism: threads, threads },
    costOf: nsForEachFurtherRecord,
    unit: "ns",
    atMost,
  });
}

export default [
  furtherRecord(16, 1.5),
  furtherRecord(64, 2),
  againstTwo("subtasks-64", {
    measure: `CPU of a job of ${rounded(SMALL_JOB_RECORDS)} records on 2 threads, parallelism 64 against 2`,
    wide: { parallelism: 64, threads: 2 },
    costOf: (width) => cpuMsOf(SMALL_JOB_RECORDS, width),
    unit: "ms",
    atMost: 4,
  }),
];
