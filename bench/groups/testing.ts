import { join } from "node:path";
import { BENCH, weirflow } from "../harness/engines.ts";
import { EngineProcess } from "../harness/process.ts";
import { scaled } from "../harness/settings.ts";
import type { Benchmark } from "../harness/table.ts";
import { inTurn } from "../harness/throughput.ts";

const seeds: Benchmark = {
  name: "seeds",
  async *run() {
    const [first, next] = [scaled(200), scaled(2000)];
    const [rounds] = await inTurn([weirflow], async () => {
      const run = new EngineProcess([
        process.execPath,
        join(BENCH, "weirflow/seeds.js"),
        `${first}`,
        `${next}`,
      ]);
      await run.finished();
      return run.values("seeds-a-second");
    });
    const measure = "checkExactlyOnce on a keyed count of 100 records";
    yield {
      measure: `${measure}, the first ${first} seeds of a process`,
      unit: "seeds/s",
      weirflow: rounds.map((rates) => rates[0]),
      note: "V8 is still compiling the engine",
    };
    yield {
      measure: `${measure}, the next ${next}`,
      unit: "seeds/s",
      weirflow: rounds.map((rates) => rates[1]),
      target: { of: "figure", atLeast: 200 },
    };
  },
};

export default [seeds];
