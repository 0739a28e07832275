import { isDeepStrictEqual } from "node:util";
import { MessageChannel, type MessagePort, type ResourceLimits } from "node:worker_threads";
import { requirePackage } from "../../src/base/common-js.ts";
import { deferred } from "../../src/base/deferred.ts";
import { WeirflowError } from "../../src/base/errors.ts";
import type { JobModule } from "../../src/loader/job-module.ts";
import { connect, serve } from "./rpc.ts";

const BOOTSTRAP = new URL("../../actors/threads/bootstrap.js", import.meta.url);

/** What a thread needs before it has a task. */
export interface Boot {
  /** The URL of the module whose default export runs the task. */
  entry: string;
  resourceLimits: ResourceLimits;
  /** The threads that it is going to start. It boots them first of all, so that they load while it does. */
  children?: Boot[];
}

/** The one long-lived task of a thread. */
export interface ThreadTask {
  /** The thread serves its own calls on the first, and calls its parent on the second. */
  ports: [MessagePort, MessagePort];
  jobModule: JobModule;
}

export interface Thread<Api> {
  readonly api: Api;
  readonly dead: Promise<Error>;
  kill(): void;
}

function explain(cause: Error & { code?: string }): Error {
  if (cause.code === "ERR_WORKER_OUT_OF_MEMORY") {
    return new WeirflowError(
      "THREAD_OUT_OF_MEMORY",
      "It ran out of memory. Raise threadMemory, or keep less on the heap.",
    );
  }
  const exitCode = /^worker exited with code: (\d+)/.exec(cause.message)?.[1];
  return exitCode ? new WeirflowError("THREAD_EXITED", `It exited with code ${exitCode}.`) : cause;
}

/** Each thread has a pool of its own, so that threads can be added and ended one by one. */
function createPool(boot: Boot, minThreads: 0 | 1) {
  const { Piscina } = requirePackage<typeof import("piscina")>("piscina");
  const pool = new Piscina({
    filename: BOOTSTRAP.href,
    workerData: { boot },
    minThreads,
    maxThreads: 1,
    idleTimeout: Number.POSITIVE_INFINITY,
    atomics: "disabled",
    recordTiming: false,
    argv: process.argv.slice(2),
    resourceLimits: boot.resourceLimits,
  });
  const failed = deferred<Error>();
  pool.on("error", failed.resolve);
  return { boot, pool, failed };
}

const bootedAhead: ReturnType<typeof createPool>[] = [];

/** `startThread` takes these before it boots another of their kind. */
export function bootAhead(boots: Boot[]): void {
  for (const boot of boots) bootedAhead.push(createPool(boot, 1));
}

/** If the job is still being compiled, the thread boots meanwhile. */
export function startThread<Api extends object>(
  boot: Boot,
  jobModule: JobModule | Promise<JobModule>,
  parent: object,
): Thread<Api> {
  const at = bootedAhead.findIndex((ahead) => isDeepStrictEqual(ahead.boot, boot));
  const { pool, failed } =
    at >= 0 ? bootedAhead.splice(at, 1)[0] : createPool(boot, jobModule instanceof Promise ? 1 : 0);
  const [down, up] = [new MessageChannel(), new MessageChannel()];
  const ports: ThreadTask["ports"] = [down.port2, up.port2];
  const run = (jobModule: JobModule) =>
    pool.run({ ports, jobModule } satisfies ThreadTask, { transferList: ports as never });
  (jobModule instanceof Promise ? jobModule.then(run) : run(jobModule)).catch(failed.resolve);
  serve(up.port1, parent);

  // A task is given up before its thread has stopped, but `destroy` waits for the exit.
  const dead = failed.promise.then(async (cause) => {
    await pool.destroy();
    // A thread that was killed while it started never took its ports, so they did not close with it.
    down.port1.close();
    up.port1.close();
    return explain(cause);
  });
  return { api: connect(down.port1), dead, kill: () => failed.resolve(new Error("It was killed.")) };
}
