import { expect, test } from "vitest";
import { fromArray, fromHost, generate, tumbling } from "weirflow";
import { range, sorted } from "../support/jobs.ts";
import {
  clocked,
  count,
  oneKey,
  rows,
  simulateFlow,
  splitSource,
  stopwatch,
  times,
  withLate,
} from "./support.ts";

const counted = (timed, size = 10_000) => oneKey(timed).window(tumbling(size)).aggregate("count", count);
const total = (results) => results.reduce((sum, { value }) => sum + value, 0);

test("an idle split, and subtasks with none, let a window fire while the job runs", async () => {
  const source = splitSource({ busy: [1000, 25_000, { wait: 5000 }], silent: [{ wait: 5000 }] });
  const firedAfter = async (idleAfter) => {
    const { collected } = await simulateFlow(
      (flow) => ({
        out: counted(clocked(flow.from("in", source), { idleAfter })).process("when", stopwatch),
      }),
      { parallelism: 4 },
    );
    return collected.out.find(({ record }) => record.start === 0).afterMs;
  };
  expect(await firedAfter(200)).toBeLessThan(400);
  expect(await firedAfter(undefined)).toBeGreaterThan(4000);
});

test("a split that comes back from idleness holds the watermark again", async () => {
  const source = splitSource({
    a: [1000, { wait: 1000 }, 50_000, { wait: 100 }, 50_001],
    b: [{ wait: 950 }, 2000, { wait: 100 }, 3000],
  });
  const { collected } = await simulateFlow((flow) =>
    withLate(counted(clocked(flow.from("in", source), { idleAfter: 200 }))),
  );
  expect([collected.late, total(collected.out)]).toEqual([[], 5]);
});

test.each([1, 2])("a stalled thread is not taken for idle, at parallelism %i", async (parallelism) => {
  const source = splitSource({
    ahead: range(40).map((index) => 100_000 + index),
    behind: range(40).flatMap((index) => [index, { wait: 10 }]),
  });
  const { collected, faults } = await simulateFlow(
    (flow) => withLate(counted(clocked(flow.from("in", source), { idleAfter: 100 }))),
    { parallelism, faults: [{ kind: "stall", nth: 45, for: 500 }] },
  );
  expect([faults.length, collected.late, total(collected.out)]).toEqual([1, [], 80]);
});

const AHEAD = range(8).map((index) => 100_000 + 10_000 * index);
const BEHIND = [{ wait: 300 }, ...range(8).map((index) => 1000 + 10_000 * index)];
const slowSplit = (flow) => flow.from("in", splitSource({ a: AHEAD, b: BEHIND }));
const slowUnion = (flow) =>
  flow.from("a", fromArray(AHEAD)).union(flow.from("b", splitSource({ b: BEHIND })));
const asyncActor = (ctx) => ({ onRecord: async (time) => ctx.emit(await time) });

test.each([
  ["two splits", slowSplit],
  [
    "splits that are opened one at a time",
    (flow) => flow.from("in", splitSource({ a: AHEAD, b: BEHIND }, { openSplitLimit: 1 })),
  ],
  ["a union", slowUnion],
  ["a union and a map", (flow) => slowUnion(flow).map((time) => time)],
  ["an async actor", (flow) => slowSplit(flow).process("pass", asyncActor)],
  ["mapAsync", (flow) => slowSplit(flow).mapAsync("pass", async (time) => time, { concurrency: 2 })],
])("no record of a slow split is late, also after a restore: %s", async (_, input) => {
  for (const seed of range(6)) {
    const { collected } = await simulateFlow((flow) => withLate(counted(clocked(input(flow)))), {
      seed,
      parallelism: 1 + (seed % 3),
      faults: { crashes: seed % 2, rescales: seed % 3 },
    });
    expect([collected.late, total(collected.out)], `seed ${seed}`).toEqual([[], 16]);
  }
});

test("splits that are cut anew by a rescale make no record late", async () => {
  for (const seed of range(6)) {
    const { collected } = await simulateFlow(
      (flow) => {
        const numbers = flow.from("in", generate({ count: 120, make: (index) => index }));
        return withLate(
          counted(clocked(seed % 2 ? numbers.mapAsync("pass", async (time) => time) : numbers), 10),
        );
      },
      { seed, parallelism: 1, faults: [{ kind: "throw", nth: 70, parallelism: 3 }], checkpointAfter: [40] },
    );
    expect(rows(collected.out)).toEqual(range(12).map((index) => [10 * index, 10 * index + 10, 10]));
  }
});

test.each([1, 3])("the watermark is restored, here at parallelism %i", async (parallelism) => {
  const { collected, restarts } = await simulateFlow(
    (flow) => withLate(counted(times(flow, [1, 12, 5]), 10)),
    {
      checkpointAfter: [2],
      faults: [{ kind: "throw", nth: 3, parallelism }],
    },
  );
  expect([restarts, rows(collected.out), collected.late]).toEqual([
    1,
    [
      [0, 10, 1],
      [10, 20, 1],
    ],
    [5],
  ]);
});

test.each([Number.NaN, undefined, "5", Infinity, new Date(Number.NaN)])(
  "the timestamp %s is refused",
  async (bad) => {
    const run = simulateFlow(
      (flow) => ({ out: flow.from("in", fromArray([1])).withEventTime("clock", { timestamp: () => bad }) }),
      { restart: { strategy: "none" } },
    );
    await expect(run).rejects.toThrow(/step "clock" reads from a record must be milliseconds/);
  },
);

test("a Date serves as a timestamp", async () => {
  const { collected } = await simulateFlow((flow) => ({
    out: counted(times(flow, [new Date(3), new Date(14)]), 10),
  }));
  expect(rows(collected.out)).toEqual([
    [0, 10, 1],
    [10, 20, 1],
  ]);
});

test("after a record that is a year ahead, the others are late: in the late output, or else dead letters", async () => {
  const input = [365 * 86_400_000, 1, 2, 3];
  const read = await simulateFlow((flow) => withLate(counted(times(flow, input))));
  expect([sorted(read.collected.late), read.deadLetters.count]).toEqual([[1, 2, 3], 0]);
  const { deadLetters } = await simulateFlow((flow) => ({ out: counted(times(flow, input)) }));
  expect(deadLetters.lines.map((line) => JSON.parse(line).json)).toMatchObject(
    [1, 2, 3].map((record) => ({ step: "count", reason: "late", record })),
  );
});

test("a stop does not close a window", async () => {
  const build = (flow) => ({ out: counted(clocked(flow.from("in", fromHost())), 10) });
  const sending = (records, finish) => async (driver) => {
    for (const record of records) await driver.send("in", record);
    await driver.sleep("1s");
    void finish(driver.job);
  };
  const first = await simulateFlow(build, { drive: sending([1, 12, 13], (job) => job.stop()) });
  expect(rows(first.collected.out)).toEqual([[0, 10, 1]]);
  const second = await simulateFlow(build, { resume: first, drive: sending([14], (job) => job.end("in")) });
  expect(rows(second.collected.out)).toEqual([
    [0, 10, 1],
    [10, 20, 3],
  ]);
});

test("what a finished input still has to emit is not late beside one that goes on", async () => {
  for (const seed of range(6)) {
    const { collected } = await simulateFlow(
      (flow) => {
        const short = counted(times(flow, [1, 2]), 10).map(({ start }) => start);
        const long = clocked(flow.from("long", fromArray(range(100))), {}, "long clock");
        return withLate(oneKey(short.union(long)).window(tumbling(10)).aggregate("both", count));
      },
      { seed },
    );
    expect([collected.late, total(collected.out)]).toEqual([[], 101]);
  }
});

test("event-time steps without a clock are refused when the job is built", async () => {
  await expect(simulateFlow((flow) => ({ out: counted(flow.from("in", fromArray([1]))) }))).rejects.toThrow(
    /"count" works in event time, but its input from "in" has none/,
  );
  const mixed = (flow) =>
    times(flow, [1])
      .union(flow.from("plain", fromArray([2])))
      .process("pass", asyncActor);
  await expect(simulateFlow((flow) => ({ out: counted(mixed(flow)) }))).rejects.toThrow(
    /without a timestamp/,
  );
});

/** Reads the lists, and notes the order of records and how many splits were open at once. */
async function backfill(lists, extras, parallelism, window = counted) {
  const seen = { order: [], open: 0, mostOpen: 0 };
  const onRead = (what, id) => {
    if (what === "record") seen.order.push(id);
    else seen.open += what === "open" ? 1 : -1;
    seen.mostOpen = Math.max(seen.mostOpen, seen.open);
  };
  const { collected } = await simulateFlow(
    (flow) => {
      const timed = clocked(flow.from("in", splitSource(lists, { ...extras, onRead })));
      const results = window(timed.filter((time) => time % 1000 === 0));
      return { ...withLate(results), fired: results.map(() => seen.order.length) };
    },
    { parallelism, checkpointAfter: [] },
  );
  return { ...seen, ...collected };
}

const buffered = (timed) =>
  timed
    .keyBy(() => 0)
    .window(tumbling(1000))
    .process("count", (records) => records.length);

test.each([
  { parallelism: 1, window: counted, records: 60_000, lead: 40_000 },
  { parallelism: 2, window: buffered, records: 60_000, lead: 40_000 },
  { parallelism: 2, window: counted, records: 300_000, lead: 270_000 },
])("a split is paused before it is $lead records ahead, at parallelism $parallelism", async (given) => {
  const slow = range(40).flatMap((index) => [1000 * index, { wait: 5 }]);
  const fast = range(given.records).map((index) => 1e6 + index);
  const { order, late } = await backfill({ slow, fast }, {}, given.parallelism, given.window);
  expect(order.lastIndexOf("slow")).toBeLessThan(given.lead);
  expect([order.length, late]).toEqual([given.records + 40, []]);
});

test("a quiet split pauses no other", async () => {
  const { order } = await backfill(
    { quiet: [1, { wait: 60_000 }, 2], fast: range(40_000).map((index) => 1e6 + index) },
    {},
    1,
  );
  expect(order.at(-1)).toBe("quiet");
});

test("a backfill of many files closes windows as it goes, with few of them open", async () => {
  const days = Object.fromEntries(
    range(45).map((day) => [`day ${day}`, range(7000).map((index) => 10_000 * day + index)]),
  );
  const { order, fired, mostOpen, out, late } = await backfill(days, { openSplitLimit: 1 }, 1);
  expect([order.length, total(out), late]).toEqual([315_000, 315, []]);
  expect(fired[0]).toBeLessThan(220_000);
  expect(mostOpen).toBeLessThan(40);
});
