import { setTimeout as sleep } from "node:timers/promises";
import { describe, test, vi } from "vitest";
import { type JobHandle, startJob } from "weirflow";
import { simulate } from "weirflow/testing";
import { diagnoseLoad } from "#src/run/status/diagnose-load";
import job from "../jobs/ops/problems.mjs";
import { tempDir } from "../support/jobs.ts";

const JOB = new URL("../jobs/ops/problems.mjs", import.meta.url);

/** These jobs mostly wait, so they run side by side, where the shared helpers cannot tell whose test it is. */
function start({ onTestFinished }, name, options = {}) {
  const checkpoint = { dir: tempDir(undefined, onTestFinished) };
  const handle = startJob(JOB, {
    args: { case: name },
    parallelism: 2,
    threads: 2,
    log: false,
    ...options,
    checkpoint: { ...checkpoint, ...options.checkpoint },
  });
  onTestFinished(() => handle.cancel());
  return handle;
}

/** Waits for a status whose findings are just these. */
function diagnosed({ expect }, handle, ...findings) {
  const check = async () => {
    const status = await handle.status();
    expect(status.findings).toMatchObject(findings);
    return status;
  };
  return vi.waitFor(check, { timeout: 50_000, interval: 200 });
}

describe.concurrent("the diagnosis", () => {
  test("finds nothing wrong with a healthy job", async (context) => {
    const { expect } = context;
    const handle = start(context, "healthy");
    let status = await handle.status();
    for (; status.throughput.length < 7; status = await handle.status()) await sleep(200);
    expect(status).toMatchObject({ state: "running", findings: [] });
    const count = status.steps.find(({ id }) => id === "count");
    expect(count.states).toEqual([{ name: "count", entries: 64, queryable: true }]);
    expect(Math.max(...count.hotKeys.map(({ share }) => share))).toBeLessThan(0.1);
  });

  test("names an async sink behind two shuffles, and not the steps that it holds up", async (context) => {
    const message = context.expect.stringContaining("waits for its own async work");
    const found = { kind: "bottleneck", step: "slow", message };
    const { actors } = await diagnosed(context, start(context, "asyncSink"), found);
    context.expect(actors[0].backpressured).toBeGreaterThan(0.5);
  });

  test("names the one slow step in the middle of a chain", async (context) => {
    const found = { kind: "bottleneck", step: "slow", message: context.expect.stringContaining("computes") };
    await diagnosed(context, start(context, "slowInChain", { parallelism: 1 }), found);
  });

  test("names a mapAsync that is at its concurrency", async (context) => {
    await diagnosed(context, start(context, "slowCalls", { parallelism: 1 }), {
      kind: "bottleneck",
      step: "slow",
      advice: context.expect.stringContaining("Raise its concurrency"),
    });
  });

  test("names a toHost that nobody reads, and the call that reads it", async (context) => {
    const advice = context.expect.stringContaining('job.results("results")');
    await diagnosed(context, start(context, "unread", { parallelism: 1 }), { kind: "unread", advice });
  });

  test("says that a job keeps failing, though it gets on in between, and since when", async (context) => {
    const message = context.expect.stringMatching(/keeps failing: 2 failures.*Now and then/s);
    const found = { kind: "failing", step: "flaky", message };
    const { findings, failures } = await diagnosed(
      context,
      start(context, "flapping", { parallelism: 1 }),
      found,
    );
    context.expect(findings[0].since).toBe(failures[0].time);
  });

  test("gives the share of the input that becomes dead letters", async (context) => {
    const message = context.expect.stringMatching(/^(3[5-9]|4[0-5])% .*Two in five/);
    const found = { kind: "dead-letters", level: "warning", step: "map#1", message };
    await diagnosed(context, start(context, "deadLetters", { parallelism: 1 }), found);
  });

  test("names a source that has never had input", async (context) => {
    const found = { kind: "no-input", level: "warning", step: "orders" };
    await diagnosed(context, start(context, "noInput", { parallelism: 1 }), found);
  });

  test("names a skewed step and its hot key", async (context) => {
    const message = context.expect.stringMatching(/hot key is 'celebrity' \((7[5-9]|8[0-5])%\)/);
    await diagnosed(context, start(context, "hotKey"), { kind: "skew", step: "count", message });
  });

  test("names the split that holds the watermark back", async (context) => {
    const message = context.expect.stringContaining("has stopped at 2026-01-01T00:00:00.190Z");
    const found = { kind: "watermark", level: "warning", step: "clock", split: "south", message };
    const { findings } = await diagnosed(context, start(context, "silentSplit"), found);
    context.expect(findings[0].message).toContain('of source "sensors"');
  });

  test("says when no split moves the watermark", async (context) => {
    const found = { kind: "watermark", message: context.expect.stringContaining("stands still") };
    await diagnosed(context, start(context, "allSilent", { parallelism: 1 }), found);
  });

  test("names a timestamp that is a year ahead, and its split, though only a few records follow", async (context) => {
    const message = context.expect.stringContaining("2027-01-01T00:00:00.100Z, 365 days ahead");
    await diagnosed(context, start(context, "farAhead", { parallelism: 1 }), {
      kind: "far-ahead",
      advice: context.expect.stringMatching(/maxAhead.*--discard-state @watermarks/),
      split: "south",
      message,
    });
  });

  for (const name of ["stuckHandler", "stuckCommit"]) {
    test(`names the actor that a checkpoint waits for: ${name}`, async (context) => {
      const who = { step: "stuck", subtask: 1 };
      await diagnosed(
        context,
        start(context, name),
        { kind: "checkpoint", ...who },
        { kind: "bottleneck", ...who },
      );
    });
  }

  test("counts what a checkpoint waits behind when a fast step has turned slow", async (context) => {
    const handle = start(context, "", {
      args: { case: "backpressure", fastFor: 5000, slowMs: 400 },
      checkpoint: { overtakeAfter: "1h" },
      parallelism: 1,
    });
    const message = context.expect.stringMatching(/"slow" \(subtask 0\), which has [\d,]+ records queued/);
    await diagnosed(context, handle, { kind: "checkpoint", message }, { kind: "bottleneck", step: "slow" });
  });

  test("names a thread that is blocked", async (context) => {
    const thread = { kind: "blocked-thread", message: context.expect.stringContaining("Thread 1") };
    await diagnosed(context, start(context, "blockedThread"), thread, { kind: "checkpoint", subtask: 1 });
  });

  test("names the step whose server is away", async (context) => {
    const message = context.expect.stringContaining("The database refuses connections.");
    await diagnosed(context, start(context, "outage", { parallelism: 1 }), {
      kind: "outage",
      step: "database",
      message,
    });
  });
});

test.for([
  ["growing", [{ step: "count", state: "count" }]],
  ["bounded", []],
])("state that only grows is told from state that levels off: %s", async ([name, expected], { expect }) => {
  let handle: JobHandle;
  await simulate(job, {
    args: { case: name },
    parallelism: 2,
    async drive({ job, sleep }) {
      handle = job;
      await sleep("40s");
      await job.stop();
    },
    log: false,
  });
  const findings = diagnoseLoad(await handle.observe());
  expect(findings.filter(({ kind }) => kind === "state-growth")).toMatchObject(expected);
});
