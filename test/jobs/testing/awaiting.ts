import { setTimeout as sleep } from "node:timers/promises";
import { collect, defineJob, fromArray } from "weirflow";

export default defineJob("awaiting", (flow) => {
  flow
    .from("numbers", fromArray([1, 2]))
    .process<number>("double", (ctx) => ({
      async onRecord(n: number) {
        await sleep(120);
        const doubled: number = 2 * n; // breakpoint
        await sleep(1);
        ctx.emit(doubled);
      },
    }))
    .to("out", collect());
});
