import { agg, defineJob } from "weirflow";
import { readCsv, writeCsv } from "weirflow/files";

const pause = new Int32Array(new SharedArrayBuffer(4));

// It waits now and then, so that it lasts through many checkpoints on any machine.
export default defineJob("folded", (flow, { input, output, killAt }) => {
  flow
    .from("rows", readCsv(input, { columns: { key: "number", n: "number" } }))
    .filter(({ n }) => {
      if (killAt !== undefined && n % 20 === 0) Atomics.wait(pause, 0, 0, 1);
      if (n === Number(killAt)) process.kill(process.pid, "SIGKILL");
      return true;
    })
    .keyBy(({ key }) => key)
    .aggregate(
      "sums",
      agg.sum(({ n }) => n),
    )
    .to("report", writeCsv(output, { header: false }));
});
