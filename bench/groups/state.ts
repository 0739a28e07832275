import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Engine, flink, jet, weirflow, withFolder, withJob } from "../harness/engines.ts";
import type { EngineProcess } from "../harness/process.ts";
import { scaled, settings } from "../harness/settings.ts";
import { type Benchmark, rounded, sum } from "../harness/table.ts";
import { inTurn, medianOf, throughput } from "../harness/throughput.ts";

const module = "state";

/** `keyOf` needs a multiple of 16. */
const scaledKeys = (keys: number) => scaled(keys / 16) * 16;

async function afterCheckpoints(run: EngineProcess, count: number): Promise<void> {
  const before = run.reports("checkpoint").length;
  await run.until(() => run.reports("checkpoint").length >= before + count);
}

async function firstResultsMs(run: EngineProcess): Promise<number> {
  await run.until(() => run.reports("first-result").length >= settings.parallelism);
  return Math.max(...run.reports("first-result").map(({ atMs }) => atMs));
}

/** The time between `from` and `to` in which some thread was collecting garbage. */
function collectingMs(run: EngineProcess, from: number, to: number): number {
  const collections = run.reports("gc").map(({ values }) => values);
  let covered = 0;
  let reached = from;
  for (const [start, end] of collections.sort(([a], [b]) => a - b)) {
    covered += Math.max(0, Math.min(end, to) - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return covered;
}

/** Flink has to be told its last checkpoint; Weirflow resumes by itself. */
function lastFlinkCheckpoint(dir: string): string {
  const files = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((file) =>
    file.endsWith("/_metadata"),
  );
  return join(dir, dirname(files.sort(new Intl.Collator("en", { numeric: true }).compare)[files.length - 1]));
}

/** Fills the keys, goes on through four checkpoints, is killed, and starts again. */
function pauseAndRestore(engine: Engine) {
  return withFolder(async (dir) => {
    const job = { module, job: "laps", keys: scaledKeys(5_000_000), heapMb: 3072, dir };
    const first = await withJob(engine, job, async (run) => {
      const emptyStartMs = await firstResultsMs(run);
      // Subtasks move at different speeds, so one lap's worth of results may leave keys out.
      await run.until(() => run.total("wrote") >= 1.5 * job.keys);
      const filledAtMs = run.elapsedMs();
      await afterCheckpoints(run, 4);
      const pauses = run.reports("pause").map(({ values: [from, to], atMs }) => ({
        whole: to - from,
        own: atMs < filledAtMs ? 0 : to - from - collectingMs(run, from, to),
      }));
      const longest = (part: "whole" | "own") => Math.max(5, ...pauses.map((pause) => pause[part]));
      return { emptyStartMs, anyPauseMs: longest("whole"), checkpointPauseMs: longest("own") };
    });
    const restore = engine === flink ? lastFlinkCheckpoint(dir) : undefined;
    return withJob(engine, { ...job, restore }, async (run) => {
      const restoreMs = (await firstResultsMs(run)) - first.emptyStartMs;
      await run.until(() => run.total("wrote") >= job.keys / 10);
      return { ...first, restoreMs };
    });
  });
}

const largeState: Benchmark = {
  name: "pause-and-restore",
  async *run() {
    const [ours, theirs] = await inTurn([weirflow, flink], pauseAndRestore);
    const both = (field: "anyPauseMs" | "restoreMs") => ({
      unit: "ms",
      weirflow: ours.map((run) => run[field]),
      peer: { name: flink.name, figures: theirs.map((run) => run[field]) },
    });
    yield {
      measure: "longest pause while 5,000,000 keys are checkpointed, less garbage collection",
      unit: "ms",
      weirflow: ours.map((run) => run.checkpointPauseMs),
      target: { of: "figure", atMost: 20 },
    };
    yield {
      measure: "longest pause, garbage collection and table growth included",
      ...both("anyPauseMs"),
      target: { of: "figure", atMost: 100 },
    };
    yield {
      measure: "restore of 5,000,000 keys, beyond an empty start",
      ...both("restoreMs"),
      target: { of: "ratio", atMost: 0.5 },
    };
  },
};

/** Checkpoints come 20 a second, so that the average covers enough of them to include compaction. */
async function measureDeltas() {
  const keys = 200_000;
  const checkpoints = scaled(200);
  const job = (every: string) => ({
    module,
    job: "trickle",
    keys,
    perSecond: keys / 5,
    options: { checkpoint: { every } },
  });
  const fullBytes = await withJob(weirflow, { ...job("1h"), records: 1 }, async (run) => {
    await run.finished();
    return run.total("checkpoint");
  });
  return withJob(weirflow, job("50ms"), async (run) => {
    await run.until(() => run.total("wrote") >= 1.2 * keys);
    await afterCheckpoints(run, 2);
    const [sinceMs, before] = [run.elapsedMs(), run.total("wrote")];
    await afterCheckpoints(run, checkpoints);
    const bytes = run.values("checkpoint", sinceMs);
    return {
      percent: (100 * sum(bytes)) / bytes.length / fullBytes,
      changedPercent: (100 * (run.total("wrote") - before)) / bytes.length / keys,
    };
  });
}

const deltas: Benchmark = {
  name: "checkpoint-bytes",
  async *run() {
    const [ours] = await inTurn([weirflow], measureDeltas);
    yield {
      measure: "bytes of a checkpoint when 1% of keys changed, averaged with compaction",
      unit: "% of a full one",
      weirflow: ours.map((run) => run.percent),
      target: { of: "figure", atMost: 5 },
      note: ours.length > 0 ? `${rounded(medianOf(ours, "changedPercent"))}% of keys changed` : undefined,
    };
  },
};

const rocksdb = { module, rocksdbMb: 64, checkRecords: 200_000 };
const largeKeys = 420_000;

export default [
  throughput(
    { module, job: "million-keys", warmUpRecords: 4_000_000, heapMb: 2048 },
    "keyed count, 1,000,000 keys",
    2.5,
    [{ peer: jet, atLeast: 1 }],
  ),
  throughput({ module, job: "object-values" }, "object values, 100,000 keys", 2),
  throughput({ module, job: "list-state" }, "list state, 100,000 keys", 2),
  throughput({ module, job: "list-objects" }, "list state holding objects, 100,000 keys", 2),
  throughput({ module, job: "map-state" }, "map state, 100,000 keys", 2),
  throughput({ module, job: "ttl" }, "keyed count with TTL, 100,000 keys", 2),
  throughput({ ...rocksdb, job: "rocksdb-hot" }, "RocksDB in 64 MB, 99% of records on 10,000 keys", 3),
  throughput(
    {
      ...rocksdb,
      job: "rocksdb-large",
      warmUpRecords: 1.1 * largeKeys,
      // The check has fewer keys, so that it soon reads back what it wrote.
      prepare: (records) => ({ keys: scaledKeys(records ? 100_000 : largeKeys) }),
    },
    "RocksDB in 64 MB, uniform keys, 320 MB of state",
    2,
  ),
  largeState,
  deltas,
];
