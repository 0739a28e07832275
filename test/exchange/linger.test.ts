import { expect, test } from "vitest";
import { Scheduler } from "#actors/worker/scheduler";
import { DrainRate, FIRST_CREDIT } from "#src/exchange/credit";
import { Outlet } from "#src/exchange/outlet";

const LANES = 16;

function sender() {
  const thread = { now: 0, isBehind: false, stalled: 0, alarms: [] };
  const batches = [];
  const outlet = new Outlet({
    routing: { kind: "rebalance" },
    timed: false,
    keyGroups: 128,
    subtask: 0,
    isStored: false,
    backpressure: { stallUpstream() {} },
    load: {
      get isSaturated() {
        return thread.isBehind || thread.stalled > 0;
      },
      countStalled: (change) => (thread.stalled += change),
      elapsed: () => thread.now,
      wakeAfter: (delayMs, callback) => thread.alarms.push({ at: thread.now + delayMs, callback }),
    },
    receivers: Array.from({ length: LANES }, () => ({
      local: true,
      maxBatch: 4096,
      send: (batch) => batches.push(batch),
    })),
  });
  for (const lane of outlet.lanes) lane.grant(100_000);
  /** Returns how many records have left. */
  const send = (records) => {
    for (let record = 0; record < records; record++) outlet.push(record, Number.NaN);
    outlet.flushIfDue();
    return batches.splice(0).reduce((sum, { count }) => sum + count, 0);
  };
  return { thread, outlet, send };
}

test("records leave at once from a thread that keeps up", () => {
  const { send, thread } = sender();
  for (let round = 0; round < 5; round++) expect(send(500)).toBe(500);
  expect(thread.alarms).toEqual([]);
});

test("a quiet stream's records leave at once from a saturated thread", () => {
  const { send, thread } = sender();
  thread.isBehind = true;
  for (; thread.now < 2000; thread.now += 20) expect(send(1)).toBe(1);
});

test("a busy outlet of a saturated thread gathers records until its alarm, or until the thread catches up", () => {
  const { send, thread, outlet } = sender();
  outlet.lanes[0].grant(-1e6);
  expect(send(500)).toBe(500);
  expect([send(500), send(500)]).toEqual([0, 0]);
  expect(thread.alarms).toHaveLength(1);
  thread.now = thread.alarms[0].at;
  thread.alarms[0].callback();
  expect(send(0)).toBe(1000);
  expect(send(500)).toBe(0);
  outlet.lanes[0].grant(1e6);
  expect(send(0)).toBe(500);
});

test.each([16, 64])(
  "%i channels soon carry large batches, and small ones again behind a slow step",
  (channels) => {
    const rate = new DrainRate(channels);
    const windows = Array(channels).fill(FIRST_CREDIT);
    const drain = (msEach) =>
      windows.forEach((window, channel) => {
        rate.record(window, window * msEach);
        windows[channel] = rate.window(window, window);
      });
    for (let round = 0; round < 10; round++) drain(0.002);
    expect(Math.min(...windows)).toBeGreaterThanOrEqual(1000);
    for (let round = 0; round < 2; round++) drain(10);
    expect(Math.max(...windows)).toBe(1);
  },
);

test("threads that far outnumber the cores still come to large batches, though each message takes long", () => {
  const windowWith = (cores) => {
    const { stretch } = new Scheduler({ now: () => 0, cores }, [], 64);
    const rate = new DrainRate(64, stretch);
    const windows = Array(64).fill(FIRST_CREDIT);
    for (let round = 0; round < 30; round++) {
      windows.forEach((window, channel) => {
        rate.record(window, 20 + window * 0.02);
        windows[channel] = rate.window(window, window);
      });
    }
    return Math.min(...windows);
  };
  expect(windowWith(2)).toBe(1024);
  // With a core for each thread, it is the step that is slow.
  expect(windowWith(64)).toBe(1);
});

test("a thread stays saturated when its credit returns, until it has nothing left to do", () => {
  const deferred = [];
  const scheduler = new Scheduler(
    { now: () => 0, elapsed: () => 0, defer: (slice) => deferred.push(slice) },
    [],
  );
  const seen = [];
  const runSlices = () => {
    scheduler.wake();
    while (deferred.length > 0) deferred.shift()();
    return seen.splice(0);
  };
  scheduler.start([{ turnMs: 1, flush() {}, turn: () => seen.push(scheduler.isSaturated) < 0 }]);
  expect(runSlices()).toEqual([false]);
  scheduler.countStalled(1);
  expect(runSlices()).toEqual([true]);
  scheduler.countStalled(-1);
  expect(runSlices()).toEqual([true, false]);
});
