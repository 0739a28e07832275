import { expect, test } from "vitest";
import { fromArray, markFatal, tumbling } from "weirflow";
import { range, run, sorted } from "../support/jobs.ts";
import { count, oneKey, rows, simulateFlow, splitSource, stopwatch, times, withLate } from "./support.ts";

const numbers = (flow, length) => flow.from("in", fromArray(range(length)));

/** Fails a record's first `failures(record)` attempts, so that its result takes simulated time. */
const flaky =
  (failures) =>
  async (record, { attempt }) => {
    if (attempt < failures(record)) throw new Error(`attempt ${attempt} failed`);
    return record;
  };
const uneven = flaky((record) => (record * 7) % 3);
const retry = { attempts: 2, delay: 5 };

test.each([
  ["chained to its source", (input) => input],
  ["after a shuffle", (input) => input.global()],
  ["after keyBy", oneKey],
])("results come once each and in order through crashes and rescales, %s", async (_, route) => {
  for (const seed of range(6)) {
    const { collected } = await simulateFlow(
      (flow) => {
        const results = route(numbers(flow, 100)).mapAsync("call", uneven, { concurrency: 2, retry });
        return { out: results.global() };
      },
      { seed, faults: { crashes: 2, rescales: 1 } },
    );
    expect(collected.out, `seed ${seed}`).toEqual(range(100));
  }
});

test("without order, results overtake each other but no watermark overtakes a result", async () => {
  for (const seed of range(4)) {
    const { collected } = await simulateFlow(
      (flow) => {
        const results = times(flow, range(100)).mapAsync("call", uneven, { ordered: false, retry });
        return { results, ...withLate(oneKey(results).window(tumbling(50)).aggregate("count", count)) };
      },
      { seed, faults: { crashes: 1, rescales: 1 } },
    );
    expect(collected.results).not.toEqual(range(100));
    expect(sorted(collected.results)).toEqual(range(100));
    expect([rows(collected.out), collected.late]).toEqual([
      [
        [0, 50, 50],
        [50, 100, 50],
      ],
      [],
    ]);
  }
});

test("slow calls bound both the calls in flight and the records taken in", async () => {
  const state = { read: 0, open: new Set(), mostOpen: 0, mostAhead: 0 };
  const source = splitSource({ only: range(600) }, { onRead: () => state.read++ });
  const call = async (record, context) => {
    state.mostOpen = Math.max(state.mostOpen, state.open.add(record).size);
    state.mostAhead = Math.max(state.mostAhead, state.read - record);
    await flaky(() => 1)(record, context);
    state.open.delete(record);
  };
  await simulateFlow((flow) => ({
    out: flow.from("in", source).mapAsync("call", call, { concurrency: 3, retry }),
  }));
  expect(state.mostOpen).toBe(3);
  expect(state.mostAhead).toBeLessThan(80);
});

test("retries back off, each with the record as it came, also while the input is ending", async () => {
  const spoiling = async (box, context) => flaky(() => 4)(box.pop(), context);
  const { collected } = await simulateFlow(
    (flow) => ({
      out: flow
        .from("in", fromArray([["whole"]]))
        .global()
        .mapAsync("call", spoiling, { retry: { attempts: 4, delay: "1s", maxDelay: "3s" } })
        .process("when", stopwatch),
    }),
    { parallelism: 1 },
  );
  expect(collected.out.map(({ record, afterMs }) => [record, Math.round(afterMs / 1000)])).toEqual([
    ["whole", 1 + 2 + 3 + 3],
  ]);
});

test("a call that fails for good fails the job, unless onError answers", async () => {
  const attempt = (call, options) =>
    simulateFlow((flow) => ({ out: numbers(flow, 2).mapAsync("call", call, options) }), {
      restart: { strategy: "none" },
    });
  const always = flaky((record) => record * 99);
  await expect(attempt(always, { retry })).rejects.toThrow(/"call".*attempt 2 failed/s);
  await expect(attempt(always, { retry: { when: () => false } })).rejects.toThrow(/attempt 0 failed/);
  const fatal = (_, context) => Promise.reject(markFatal(new Error(`attempt ${context.attempt}`)));
  await expect(attempt(fatal, { retry })).rejects.toThrow(/attempt 0/);
  await expect(attempt(async () => () => {})).rejects.toThrow(/function/);
  await expect(attempt(always, { concurency: 2 })).rejects.toThrow(/"concurency" is not an option/);
  const { collected } = await attempt(always, {
    onError: async (error, record) => `${record}: ${error.message}`,
  });
  expect(collected.out).toEqual([0, "1: attempt 0 failed"]);
});

test("on real threads, a checkpoint covers calls that hang, and a timeout aborts a call's signal", async () => {
  const { collected, restarts } = await run("test/jobs/time/hanging-calls.ts", { parallelism: 1 });
  expect([restarts, collected.resumed]).toEqual([1, range(5)]);
  expect(collected.timedOut).toEqual([["TIMEOUT", "TIMEOUT"]]);
});

const bursts = {
  "a flatMap": (flow) => numbers(flow, 2).flatMap((half) => range(300).map((n) => 300 * half + n)),
  "an aggregate's end": (flow) =>
    numbers(flow, 600)
      .keyBy((n) => n)
      .aggregate("count", count)
      .map(({ key }) => key),
  "a window's firing": (flow) =>
    times(flow, range(600))
      .keyBy((n) => n)
      .window(tumbling(300))
      .aggregate("count", count)
      .map(({ key }) => key),
  "another mapAsync": (flow) => numbers(flow, 600).mapAsync("first", async (n) => n, { concurrency: 200 }),
};

test.each(Object.keys(bursts))("results leave while %s before it waits for room", async (burst) => {
  for (const seed of range(4)) {
    const { collected } = await simulateFlow(
      (flow) => ({
        out: bursts[burst](flow).mapAsync("call", uneven, { concurrency: 3, ordered: seed % 2 === 0, retry }),
      }),
      { seed, parallelism: 1, faults: { crashes: 2 } },
    );
    expect(sorted(collected.out), `seed ${seed}`).toEqual(range(600));
  }
});
