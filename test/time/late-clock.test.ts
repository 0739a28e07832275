import { expect, test } from "vitest";
import { collect, defineJob, fromArray, generate, tumbling } from "weirflow";
import { simulate } from "weirflow/testing";
import { range, sorted } from "../support/jobs.ts";

const clock = (stream, id, delay = 0) => stream.withEventTime(id, { timestamp: (time) => time, delay });
const count = { create: () => 0, add: (total) => total + 1 };

const holdsToTheEnd = (ctx) => {
  const held = ctx.operatorState.list("held");
  return { onRecord: (time) => held.add(time), onEnd: () => held.get().forEach(ctx.emit) };
};

/** Gives the times 1, 2 and 3, and takes its time over that. */
const slowly = () => generate({ count: 3, make: (index) => index + 1, perSecond: 100 });

const WAYS = {
  "an actor that emits at its end": (flow) => flow.from("slow", slowly()).process("hold", holdsToTheEnd),
  "that actor behind a first clock": (flow) =>
    clock(flow.from("slow", slowly()), "first").process("hold", holdsToTheEnd),
  "that actor behind a shuffle": (flow) =>
    flow.from("slow", slowly()).rebalance().process("hold", holdsToTheEnd),
  "a union of a finished timed input and an untimed one": (flow) =>
    clock(flow.from("timed", fromArray([1])), "first")
      .union(flow.from("slow", slowly()).filter((time) => time > 1))
      .rebalance(),
};

test.each(Object.keys(WAYS))("a clock waits for the records of %s", async (way) => {
  const job = defineJob("late", (flow) => {
    const ahead = generate({ count: 60, make: (index) => 1000 + index, perSecond: 1000 });
    clock(WAYS[way](flow), "second", 10)
      .union(clock(flow.from("ahead", ahead), "other"))
      .keyBy(() => 0)
      .window(tumbling(100))
      .aggregate("count", count)
      .map(({ value }) => value)
      .to("out", collect());
  });
  for (const seed of range(4)) {
    const run = await simulate(job, { seed, faults: { rescales: seed % 2 } });
    expect([run.deadLetters.count, sorted(run.collected.out)]).toEqual([0, [3, 60]]);
  }
});

test("a subtask without a split holds no clock back behind such an actor", async () => {
  const job = defineJob("endless", (flow) => {
    const times = flow
      .from("times", fromArray([]))
      .process("pass", (ctx) => ({ onRecord: ctx.emit, onEnd() {} }));
    clock(times, "clock")
      .keyBy(() => 0)
      .window(tumbling(100))
      .aggregate("count", count)
      .to("out", collect());
  });
  const run = await simulate(job, { script: [["times", 1], ["times", 500], "1h"], stopAfter: "1m" });
  expect(run.collected.out).toMatchObject([{ start: 0, value: 1 }]);
});

test("a clock follows the splits of a source that has threads of its own", async () => {
  const twoSplits = {
    identity: "two",
    connect: () => ({
      splits: () => [1, 1000].map((position) => ({ id: `${position}`, position })),
      open: ({ position }) =>
        fromArray([position, position + 1])
          .connect()
          .open({}),
    }),
  };
  const job = defineJob("own", (flow) => {
    clock(flow.from("times", twoSplits, { ownThreads: true }), "clock")
      .keyBy(() => 0)
      .window(tumbling(100))
      .aggregate("count", count)
      .to("out", collect());
  });
  const run = await simulate(job, { parallelism: 1, checkpointAfter: [] });
  expect([run.deadLetters.count, run.collected.out.length]).toEqual([0, 2]);
});
