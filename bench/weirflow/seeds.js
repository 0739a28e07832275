// A test of a 100-record job, with default options: one check for each count of seeds on the command line.
import { collect, defineJob, fromArray } from "weirflow";
import { checkExactlyOnce } from "weirflow/testing";

const clicks = Array.from({ length: 100 }, (_, index) => ({ user: `user ${index % 7}`, page: index }));

const job = defineJob("count", (flow) => {
  flow
    .from("clicks", fromArray(clicks))
    .keyBy((click) => click.user)
    .process("count", (ctx) => {
      const seen = ctx.keyedState.value("seen");
      return {
        onRecord() {
          seen.update((seen.value() ?? 0) + 1);
          ctx.emit([ctx.key, seen.value()]);
        },
      };
    })
    .to("out", collect());
});

let seed = 1;
for (const seeds of process.argv.slice(2).map(Number)) {
  const startedAt = performance.now();
  await checkExactlyOnce(job, { seed, seeds });
  console.log(`@seeds-a-second ${(1000 * seeds) / (performance.now() - startedAt)}`);
  seed += seeds;
}
