import { type Engine, flink, weirflow, withJob } from "../harness/engines.ts";
import { isChosen, scaled, settings } from "../harness/settings.ts";
import { type Benchmark, median, quantile, rounded } from "../harness/table.ts";
import { inTurn, medianOf, steadyRuns, warmUp } from "../harness/throughput.ts";
import { countNumbers } from "./engine.ts";

const job = { module: "latency", job: "latency" };

function measureLatency(engine: Engine, perSecond: number) {
  // An odd stride takes samples from every source subtask.
  const sampleEvery = Math.floor(perSecond / 2000) | 1;
  // Flink would hold its buffers for 100 ms. It sends each record at once, or under load each millisecond.
  const flushMs = perSecond > 10_000 ? 1 : 0;
  return withJob(engine, { ...job, perSecond, sampleEvery, flushMs }, async (run) => {
    await warmUp(engine, run);
    const sinceMs = run.elapsedMs();
    await run.wait(scaled(2000 * settings.seconds));
    const samples = run.values("latency", sinceMs);
    return { p50: median(samples), p99: quantile(samples, 0.99) };
  });
}

/** `rate` is records a second, or the engine at half of whose keyed-count throughput to run. */
function latency(name: string, rate: number | Engine, engines: Engine[]): Benchmark {
  return {
    name,
    async *run() {
      if (settings.checkOnly || (typeof rate !== "number" && !isChosen(rate))) return;
      const perSecond =
        typeof rate === "number"
          ? rate
          : Math.round(medianOf(await steadyRuns(rate, countNumbers), "recordsPerSecond") / 2);
      const [ours, theirs = []] = await inTurn(engines, (engine) => measureLatency(engine, perSecond));
      const load = typeof rate === "number" ? "" : `, half of ${rate.name}'s full load`;
      const row = {
        measure: `p99 latency at ${rounded(perSecond)} records a second${load}`,
        unit: "ms",
        weirflow: ours.map((run) => run.p99),
      };
      const medians = [ours, theirs].flatMap((runs) =>
        runs.length > 0 ? rounded(medianOf(runs, "p50")) : [],
      );
      yield { ...row, target: { of: "figure", atMost: 5 }, note: `p50 ${medians.join(" vs ")} ms` };
      if (theirs.length === 0) return;
      const peer = { name: flink.name, figures: theirs.map((run) => run.p99) };
      yield { ...row, peer, target: { of: "ratio", atMost: 1 } };
    },
  };
}

const idle: Benchmark = {
  name: "idle",
  async *run() {
    const [ours, theirs] = await inTurn([weirflow, flink], (engine) =>
      withJob(engine, { ...job, perSecond: 0.001, sampleEvery: 1 }, async (run) => {
        const shareOver = async (ms: number) => {
          const [sinceMs, cpuBeforeMs] = [run.elapsedMs(), run.cpuMs()];
          await run.wait(scaled(ms));
          return (100 * (run.cpuMs() - cpuBeforeMs)) / (run.elapsedMs() - sinceMs);
        };
        await warmUp(engine, run);
        // For half a minute both runtimes still compile code and compact the heap that start-up left.
        return { early: await shareOver(30_000), settled: await shareOver(20_000) };
      }),
    );
    const early = [ours, theirs].flatMap((runs) => (runs.length > 0 ? rounded(medianOf(runs, "early")) : []));
    yield {
      measure: "CPU of an idle job, checkpoints on",
      unit: "% of a core",
      weirflow: ours.map((run) => run.settled),
      peer: { name: flink.name, figures: theirs.map((run) => run.settled) },
      target: { of: "figure", atMost: 1 },
      note: `after 30 s; ${early.join(" vs ")}% until then`,
    };
  },
};

export default [
  latency("latency-quiet", 1000, [weirflow, flink]),
  latency("latency-busy", flink, [weirflow, flink]),
  latency("latency-half-load", weirflow, [weirflow]),
  idle,
];
