import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { committedLines, event, node, ROOT, range, run, start, tempDir, weirflow } from "../support/jobs.ts";

const JOB = "test/jobs/engine/counter.mjs";

/** What counting `count` numbers by their remainder emits, in a fixed order. */
const expected = (count, keys = 7) => inOrder(range(count).map((n) => [n % keys, Math.floor(n / keys) + 1]));
const inOrder = (rows) => rows.toSorted((a, b) => a[0] - b[0] || a[1] - b[1]);

function expectWhole({ collected }, count = 1000) {
  expect(inOrder(collected.out)).toEqual(expected(count));
  expect(collected.totals.reduce((sum, { seen }) => sum + seen, 0)).toBe(count);
}

/** Leaves an unfinished job in a new folder. */
async function unfinished(options = {}) {
  const dir = tempDir();
  const handle = start(JOB, { args: { perSecond: 100 }, checkpoint: { dir }, ...options });
  await handle.results("out").next();
  expect((await handle.stop()).status).toBe("stopped");
  return dir;
}

describe("what the checkpoint folder holds", () => {
  test("an unfinished job resumes at any parallelism and says so; a finished one starts afresh", async () => {
    const dir = await unfinished({ args: { perSecond: 100, password: "hunter2" } });
    const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    for (const file of files)
      expect(readFileSync(join(file.parentPath, file.name), "latin1")).not.toContain("hunter2");

    const messages = [];
    const resumed = await run(JOB, {
      parallelism: 5,
      resume: true,
      checkpoint: { dir },
      log: ({ message }) => messages.push(message),
    });
    expect(messages).toEqual([
      expect.stringContaining("arguments have changed"),
      expect.stringMatching(/^Resuming "counter" from checkpoint \d+/),
    ]);
    expect(resumed.recordsRead).toBeLessThan(1000);
    expectWhole(resumed);

    const again = await run(JOB, { args: { count: 10 }, checkpoint: { dir } });
    expect(again.resumedFrom).toBeUndefined();
    expectWhole(again, 10);
  });

  test("another source, unclaimed state and a damaged file are refused, and nothing is lost", async () => {
    const dir = await unfinished();
    const checkpoint = { dir };
    await expect(run(JOB, { args: { items: [1] }, checkpoint })).rejects.toThrow(
      /source "numbers" read something else.*--fresh/,
    );
    await expect(run(JOB, { args: { stepId: "renamed" }, checkpoint })).rejects.toThrow(
      /state for "count", but this job lacks that step/,
    );

    const damaged = tempDir();
    cpSync(dir, damaged, { recursive: true });
    const file = readdirSync(join(damaged, "data")).sort().at(-1);
    truncateSync(join(damaged, "data", file), 3);
    await expect(run(JOB, { checkpoint: { dir: damaged } })).rejects.toThrow(file);
    expectWhole(
      await run(JOB, { args: { items: range(10) }, checkpoint: { dir: damaged }, fresh: true }),
      10,
    );

    expectWhole(await run(JOB, { checkpoint, resume: true }));
  });

  test("the lock of a live job is refused", async () => {
    const dir = tempDir();
    const first = start(JOB, { args: { perSecond: 1 }, checkpoint: { dir } });
    await event(first, "running");
    await expect(run(JOB, { checkpoint: { dir }, fresh: true })).rejects.toMatchObject({ code: "LOCKED" });
    await event(first, "checkpoint");
  });

  test("a file sink refuses another run's results, before anything is written", async () => {
    const args = { count: 10, output: tempDir() };
    await run(JOB, { args });
    const dir = join(tempDir(), "new");
    await expect(run(JOB, { args, checkpoint: { dir } })).rejects.toThrow(/Sink "out"/);
    expect(existsSync(dir)).toBe(false);
  });
});

test("20 rounds of kill -9, at changing parallelism, leave the output of an undisturbed run", {
  timeout: 180_000,
}, async () => {
  const [dir, output] = [tempDir(), tempDir()];
  const seen = new Map();
  const begin = (round, perSecond) =>
    weirflow([
      "run",
      join(ROOT, JOB),
      "--parallelism",
      `${1 + ((round * 3) % 5)}`,
      "--checkpoint-dir",
      dir,
      "--checkpoint-every",
      "15ms",
      "--resume",
      "--",
      "--count",
      "100000",
      "--per-second",
      `${perSecond}`,
      "--output",
      output,
    ]);
  const visible = () => readdirSync(output).filter((name) => !name.startsWith("."));
  for (let round = 0, seed = 7; round < 20; round++) {
    const before = visible().length;
    const { child, done } = begin(round, 4000);
    seed = (seed * 48271) % 2147483647;
    // Most kills fall among checkpoints and commits; every fourth falls into the start.
    if (round % 4 !== 3) while (visible().length <= before && child.exitCode === null) await sleep(5);
    await sleep(seed % (round % 4 === 3 ? 500 : 100));
    child.kill("SIGKILL");
    expect(await done).toMatchObject({ signal: "SIGKILL" });
    for (const name of visible())
      if (!seen.has(name)) seen.set(name, readFileSync(join(output, name), "utf8"));
  }
  expect(await begin(20, 1e7).done).toMatchObject({ code: 0, stderr: expect.stringContaining("Resuming") });
  expect(inOrder(committedLines(output).map((line) => JSON.parse(line)))).toEqual(expected(100_000));
  for (const [name, text] of seen) expect(readFileSync(join(output, name), "utf8")).toBe(text);
  expect(readdirSync(output)).toEqual(visible());
});

describe("a running job", () => {
  test("is rescaled, queried and saved; the savepoint moves, and restores at another parallelism", async () => {
    const [dir, savepoints] = [tempDir(), tempDir()];
    const handle = start(JOB, { args: { perSecond: 100 }, checkpoint: { dir } });
    await handle.rescale(4);
    await handle.rescale(1);
    for await (const [key] of handle.results("out")) if (key === 3) break;
    expect(await handle.query("count", "count", 3)).toBeGreaterThan(0);
    expect(await handle.query("count", "count", "3")).toBeUndefined();
    await expect(handle.query("count", "typo", 3)).rejects.toThrow("typo");
    const saved = await handle.savepoint(join(savepoints, "first"));
    await expect(handle.savepoint(saved)).rejects.toThrow("already holds");
    await event(handle, "checkpoint");
    expect(await handle.stop()).toMatchObject({ restarts: 0 });

    const from = join(savepoints, "moved");
    renameSync(saved, from);
    expectWhole(await run(JOB, { from, checkpoint: { dir }, parallelism: 2 }));
    rmSync(dir, { recursive: true });
    expectWhole(await run(JOB, { from, parallelism: 3 }));
  });

  test("that started from a savepoint resumes, rather than starting there again", async () => {
    const from = await unfinished();
    const dir = await unfinished({ from });
    const result = await run(JOB, { from, checkpoint: { dir }, resume: true });
    expect(result.resumedFrom).toBeDefined();
    expectWhole(result);
  });
});

describe("records from the host program", () => {
  test("survive kill -9 once send has resolved, with no checkpoint taken", async () => {
    const dir = tempDir();
    const script = `
      import { startJob } from "weirflow";
      const handle = startJob(${JSON.stringify(join(ROOT, JOB))}, { args: { host: true }, checkpoint: { dir: ${JSON.stringify(dir)}, every: "1h" } });
      await Promise.all(Array.from({ length: 50 }, (_, n) => handle.send("numbers", n)));
      process.kill(process.pid, "SIGKILL");`;
    expect(await node(["--input-type=module", "-e", script], { cwd: ROOT }).done).toMatchObject({
      signal: "SIGKILL",
      stderr: "",
    });

    const handle = start(JOB, { args: { host: true }, checkpoint: { dir } });
    await expect(handle.send("numbers", () => {})).rejects.toMatchObject({ code: "BAD_VALUE" });
    await expect(handle.send("typo", 1)).rejects.toThrow('no fromHost() source with the id "typo"');
    await pipeline(Readable.from(range(100).slice(50)), handle.writable("numbers"));
    expectWhole(await handle.result, 100);
    await expect(handle.send("numbers", 1)).rejects.toThrow("takes no more records");
    await expect(handle.end("numbers")).resolves.toBeUndefined();
  });

  test("and to it: toHost waits for its reader, and repeats nothing after a restart", async () => {
    const handle = start(JOB, { args: { streamed: true } });
    const rows = [];
    for await (const row of handle.results("out")) {
      if (rows.push(row) === 1) {
        await handle.killWorker(1);
        await event(handle, "failure");
      }
    }
    expect(inOrder(rows)).toEqual(expected(1000));
    expect((await handle.result).restarts).toBe(1);
  });
});

test("a stop after the reader has left leaves the other records to the next run", async () => {
  const args = { items: range(50), keys: 1, streamed: true };
  const options = { args, parallelism: 1, checkpoint: { dir: tempDir() } };
  const taken = [];
  for (const until of [3, 20, 50]) {
    const handle = start(JOB, options);
    for await (const record of handle.results("out")) if (taken.push(JSON.stringify(record)) === until) break;
    if (until < 50) expect((await handle.stop()).status).toBe("stopped");
    else expect((await handle.result).status).toBe("finished");
  }
  expect(new Set(taken).size).toBe(50);
});

test("so does a stop at a savepoint, to the run that starts from it", async () => {
  const options = { args: { streamed: true }, parallelism: 1 };
  const taken = [];
  const first = start(JOB, options);
  for await (const record of first.results("out")) if (taken.push(record) === 3) break;
  const from = await first.savepoint(tempDir(), { stop: true });
  expect((await first.result).status).toBe("stopped");
  for await (const record of start(JOB, { ...options, from }).results("out")) taken.push(record);
  expect(inOrder(taken)).toEqual(expected(1000));
});
