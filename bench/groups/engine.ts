import { bytewax, flink, jet, weirflow, withJob } from "../harness/engines.ts";
import { isChosen, settings } from "../harness/settings.ts";
import { type Benchmark, median, rounded } from "../harness/table.ts";
import { inTurn, medianOf, steady, steadyRuns, throughput, type Workload } from "../harness/throughput.ts";

const module = "engine";
export const countNumbers = { module, job: "count-numbers" };
const countStrings = { module, job: "count-strings" };
const chain = { module, job: "chain" };

const otherPeers = [
  { peer: jet, atLeast: 1 },
  { peer: bytewax, atLeast: 10 },
];

const HEAPS_MB = [24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048];
const FULL_SPEED_SHARE = 0.9;

async function smallestHeapMb(workload: Workload, fullSpeed: number): Promise<number | undefined> {
  for (const heapMb of HEAPS_MB) {
    // Too small a heap ends the JVM.
    const run = await steady(flink, { ...workload, heapMb, lean: true }).catch(() => undefined);
    const share = (run?.recordsPerSecond ?? 0) / fullSpeed;
    console.error(`${workload.job}: Flink keeps ${rounded(share * 100)}% of its speed in ${heapMb} MB`);
    if (share >= FULL_SPEED_SHARE) return heapMb;
  }
}

/** `knownHeapMb` is what --find-heap last found. */
function memory(workload: Workload, knownHeapMb: number): Benchmark {
  return {
    name: `memory-${workload.job}`,
    async *run() {
      if (settings.checkOnly) return;
      const fullSpeed = isChosen(flink) ? medianOf(await steadyRuns(flink, workload), "recordsPerSecond") : 0;
      const heapMb = settings.findHeap ? await smallestHeapMb(workload, fullSpeed) : knownHeapMb;
      const ours = isChosen(weirflow) ? await steadyRuns(weirflow, workload) : [];
      const [theirs] = await inTurn([flink], () => steady(flink, { ...workload, heapMb, lean: true }));
      const share = rounded((medianOf(theirs, "recordsPerSecond") / fullSpeed) * 100);
      yield {
        measure: "peak resident memory",
        unit: "MB",
        weirflow: ours.map((run) => run.peakRssMb),
        peer: { name: flink.name, figures: theirs.map((run) => run.peakRssMb) },
        target: { of: "ratio", atMost: 1 / 3 },
        note: isChosen(flink) ? `Flink has a ${heapMb} MB heap, and ${share}% of its full speed` : undefined,
      };
    },
  };
}

const startUp: Benchmark = {
  name: "start-up",
  async *run() {
    const [ours, theirs] = await inTurn([weirflow, flink], (engine) =>
      withJob(engine, { ...countNumbers, records: 1000, heapMb: 256, lean: true }, async (run) => {
        await run.finished();
        if (run.total("wrote") !== 1000) throw new Error(`${engine.name} gave ${run.total("wrote")} results`);
        return run.elapsedMs();
      }),
    );
    yield {
      measure: "a 1,000-record job, process start to exit",
      unit: "ms",
      weirflow: ours,
      peer: { name: flink.name, figures: theirs },
      target: { of: "ratio", atMost: 1 / 5 },
    };
  },
};

const recovery: Benchmark = {
  name: "recovery",
  async *run() {
    const options = { restart: { strategy: "fixed-delay", attempts: 100, delay: 0 } };
    const [ours] = await inTurn([weirflow], () =>
      withJob(weirflow, { module, job: "recovery", options }, async (run) => {
        await run.until(() => run.values("recovered").length >= 3);
        const killedAt = run.values("killed");
        return median(run.values("recovered").map((recoveredAt, kill) => recoveredAt - killedAt[kill]));
      }),
    );
    yield {
      measure: "killed thread to its next output",
      unit: "ms",
      weirflow: ours,
      target: { of: "figure", atMost: 300 },
    };
  },
};

export default [
  throughput(countNumbers, "keyed count, 10,000 number keys", 2.5, otherPeers),
  throughput(countStrings, "keyed count, 50,000 string keys", 2, otherPeers),
  throughput(chain, "five chained steps into object state", 2),
  memory(countNumbers, 32),
  memory(countStrings, 384),
  memory(chain, 96),
  startUp,
  recovery,
];
