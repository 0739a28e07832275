import { join } from "node:path";
import { expect, test } from "vitest";
import { node, ROOT, tempDir } from "../support/jobs.ts";

/** Whether a new thread of the program compiles in the background, after it has cancelled a job that was starting. */
async function compilesInBackgroundAfterJob(flags) {
  const script = `
    import { once } from "node:events";
    import { Worker } from "node:worker_threads";
    import { startJob } from "weirflow";
    const probe = 'import("node:worker_threads").then((m) => m.parentPort.postMessage(%IsConcurrentRecompilationSupported()))';
    const isOn = async () => (await once(new Worker(probe, { eval: true }), "message"))[0];
    const options = { args: { host: true }, parallelism: 5, threads: 5, checkpoint: { dir: ${JSON.stringify(tempDir())} } };
    const handle = startJob(${JSON.stringify(join(ROOT, "test/jobs/engine/counter.mjs"))}, options);
    let isRunning = false;
    handle.send("numbers", 1).then(() => (isRunning = true), () => {});
    const wasOn = ${flags.length === 0};
    while (!isRunning && (await isOn()) === wasOn);
    await handle.cancel();
    console.log(await isOn());`;
  const args = ["--allow-natives-syntax", ...flags, "--input-type=module", "-e", script];
  const { stdout } = await node(args, { cwd: ROOT }).done;
  return JSON.parse(stdout);
}

test("a job that is cancelled while its threads boot leaves V8's flags as they were", async () => {
  expect(await compilesInBackgroundAfterJob([])).toBe(true);
});

test("so does one in a program that has turned background compiling off", async () => {
  expect(await compilesInBackgroundAfterJob(["--no-concurrent-recompilation"])).toBe(false);
});
