import { defineJob, fromHost, toHost } from "weirflow";

/** Counts each user's visits, and reports the count an hour after the first. */
export default defineJob("reminders", (flow, args: { stateName?: string; failsToOpen?: boolean }) => {
  flow
    .from("visits", fromHost<string>())
    .keyBy((user) => user)
    .process<string>("remind", (ctx) => {
      if (args.failsToOpen) throw new Error("not now");
      const visits = ctx.keyedState.value<number>(args.stateName ?? "visits");
      return {
        onRecord() {
          if (!visits.value()) ctx.timers.processingTime.set(ctx.now() + 3_600_000);
          visits.update((visits.value() ?? 0) + 1);
        },
        onTimer: () => ctx.emit(`${ctx.key}:${visits.value()}`),
      };
    })
    .to("out", toHost());
});
