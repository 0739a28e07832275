import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startJob } from "weirflow";
import { checkExactlyOnce, simulate } from "weirflow/testing";
import reminders from "../jobs/testing/reminders.ts";
import { event, range, start, tempDir } from "../support/jobs.ts";

const JOB = new URL("../jobs/testing/reminders.ts", import.meta.url);
const root = tempDir(undefined, afterAll);
const [dir, from] = [join(root, "state"), join(root, "savepoint")];

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name), "hex")]);

beforeAll(async () => {
  const job = startJob(JOB, { parallelism: 1, log: false, checkpoint: { dir } });
  await Promise.all(["ada", "bob", "ada"].map((user) => job.send("visits", user)));
  while ((await job.query("remind", "visits", "ada")) !== 2) await sleep(10);
  await job.savepoint(from);
  await job.stop();
});

const laterVisits = { from, script: [["visits", "ada"], "30m", ["visits", "bob"], "31m"], capture: ["out"] };

test("a simulation goes on from a real savepoint, at its time and with other connectors", async () => {
  const before = filesIn(from);
  const run = () => simulate(reminders, { ...laterVisits, faults: { crashes: 2 } });
  const first = await run();
  expect(first.collected.out.sort()).toEqual(["ada:3", "bob:2"]);
  expect((await run()).trace).toEqual(first.trace);
  // After a crash a timer may be due before the later visits are read again.
  const invariant = (run) => /^ada:[23],bob:[12]$/.test(run.collected.out.sort());
  await checkExactlyOnce(reminders, { ...laterVisits, seeds: 5, invariant });
  expect(filesIn(from)).toEqual(before);
});

test.each(["kill", "torn-write"])("a %s while the savepoint is taken over loses nothing", async (kind) => {
  for (const nth of range(5)) {
    const run = await simulate(reminders, {
      ...laterVisits,
      seed: nth,
      faults: [{ kind, at: "write", nth: nth + 1 }],
    });
    expect([run.faults.length, run.collected.out.sort()]).toEqual([1, ["ada:3", "bob:2"]]);
  }
});

test("a start that is refused for a state's name writes nothing, and leaves the job that was there", async () => {
  for (const folder of [tempDir(), dir]) {
    const before = filesIn(folder);
    const job = start(JOB, {
      from,
      parallelism: 1,
      checkpoint: { dir: folder },
      args: { stateName: "other" },
    });
    const sent = job.send("visits", "eve");
    await Promise.all([job.result, sent].map((it) => expect(it).rejects.toThrow(/"visits"/)));
    expect(filesIn(folder)).toEqual(before);
  }
});

test("a job that is stopped as it starts from a savepoint resumes without it", async () => {
  const stopped = await simulate(reminders, { ...laterVisits, stopAfter: 0 });
  const { from: _, ...rest } = laterVisits;
  const resumed = await simulate(reminders, { ...rest, resume: stopped, discardState: ["visits", "out"] });
  expect([stopped.status, resumed.collected.out.sort()]).toEqual(["stopped", ["ada:3", "bob:2"]]);
});

test("a start whose steps keep failing to open can be stopped, and keeps what was sent", async () => {
  const options = { parallelism: 1, checkpoint: { dir: tempDir() } };
  const restart = { strategy: "fixed-delay", attempts: 1, delay: "5s" };
  const failing = start(JOB, { ...options, from, restart, args: { failsToOpen: true } });
  const sent = failing.send("visits", "eve");
  await event(failing, "failure");
  expect((await failing.stop()).status).toBe("stopped");
  await sent;
  const resumed = start(JOB, options);
  await expect.poll(() => resumed.query("remind", "visits", "eve"), { timeout: 20_000 }).toBe(1);
});
