import type { MessagePort } from "node:worker_threads";
import { availableCores } from "../../src/base/cores.ts";
import { loadJob } from "../../src/loader/load-job.ts";
import type { WorkerHost } from "../host.ts";
import type { SupervisorApi } from "../messages.ts";
import { WorkerActor } from "../worker/worker.ts";
import { drainConsole, realClock } from "./clock.ts";
import { realFaults } from "./faults.ts";
import { openPort } from "./port.ts";
import { connect, serve } from "./rpc.ts";
import type { ThreadTask } from "./thread.ts";

export const workerHost: WorkerHost = {
  ...realClock,
  faults: realFaults,
  get cores() {
    return availableCores();
  },
  defer: (callback) => void setImmediate(callback),
  watch: (promise) => Promise.resolve(promise),
  openPort: (handle) => openPort(handle as MessagePort),
  // A message costs about as much as a thousand records; a local batch costs garbage collection instead.
  maxBatch: (local) => (local ? 512 : 4096),
};

class ThreadWorker extends WorkerActor {
  override async close(): Promise<boolean> {
    const isQuiet = await super.close();
    await drainConsole();
    return isQuiet;
  }
}

export default function runWorker({ ports, jobModule }: ThreadTask): Promise<never> {
  serve(
    ports[0],
    new ThreadWorker(workerHost, connect<SupervisorApi>(ports[1]), () => loadJob(jobModule, "worker")),
  );
  return new Promise(() => {});
}
