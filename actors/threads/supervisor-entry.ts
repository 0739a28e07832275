import { MessageChannel } from "node:worker_threads";
import { openStorage } from "../../src/checkpoint/stores/open.ts";
import type { JobModule } from "../../src/loader/job-module.ts";
import type { SupervisorHost } from "../host.ts";
import type { Client } from "../job-spec.ts";
import type { WorkerApi } from "../messages.ts";
import { Supervisor } from "../supervisor/supervisor.ts";
import { drainConsole, realClock } from "./clock.ts";
import { BACKGROUND_COMPILERS, compileOnOwnThread } from "./compilers.ts";
import { realFaults } from "./faults.ts";
import { connect, serve } from "./rpc.ts";
import { startThread, type ThreadTask } from "./thread.ts";
import { workerBoot } from "./worker-boot.ts";

export function threadHost(jobModule: JobModule, workerEntry?: URL): SupervisorHost {
  return {
    ...realClock,
    random: Math.random,
    faults: realFaults,
    spawn(index, supervisor, heapBytes) {
      const booted = index < BACKGROUND_COMPILERS ? undefined : compileOnOwnThread();
      const thread = startThread<WorkerApi>(workerBoot(heapBytes, workerEntry), jobModule, supervisor);
      if (booted) thread.api.ping().then(booted, booted);
      return thread;
    },
    // Node 20 has no `transfer`.
    release: (bytes) => (bytes.buffer as { transfer?(length: number): void }).transfer?.(0),
    createPorts() {
      const { port1, port2 } = new MessageChannel();
      return [port1, port2];
    },
    openStorage,
  };
}

class ThreadSupervisor extends Supervisor {
  override async close(): Promise<void> {
    await super.close();
    await drainConsole();
  }
}

export default function runSupervisor({ ports, jobModule }: ThreadTask): Promise<never> {
  serve(ports[0], new ThreadSupervisor(threadHost(jobModule), connect<Client>(ports[1])));
  return new Promise(() => {});
}
