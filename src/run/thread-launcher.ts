import { url as inspectorUrl } from "node:inspector";
import { within } from "../../actors/host.ts";
import type { Client } from "../../actors/job-spec.ts";
import type { SupervisorControl } from "../../actors/supervisor/supervisor.ts";
import { realClock } from "../../actors/threads/clock.ts";
import { BACKGROUND_COMPILERS, setBackgroundCompiling } from "../../actors/threads/compilers.ts";
import { startThread } from "../../actors/threads/thread.ts";
import { WeirflowError } from "../base/errors.ts";
import { toJobModule } from "../loader/compile.ts";
import { loadJob } from "../loader/load-job.ts";
import type { Launched } from "./launcher.ts";
import type { RunOptions } from "./prepare.ts";
import type { Start } from "./start-job.ts";
import { tolerateClosedStdio } from "./stdio.ts";
import { earlyThreadsOf, supervisorBoot } from "./supervisor-boot.ts";

/** The supervisor's thread ends only after its workers, one of which may be stuck in native code. */
const CLOSE_DEADLINE_MS = 5000;

/** Starts a supervisor on a thread of its own. `known` is the job, if its module is the caller. */
export async function launchOnThreads(
  client: Client,
  jobUrl: string,
  options: RunOptions,
  { known, rewrite, isBuiltIn }: Start,
): Promise<Launched> {
  const compiling = isBuiltIn
    ? Promise.resolve({ url: jobUrl, digest: "" })
    : toJobModule(jobUrl).then((module) => ({ ...module, rewrite }));
  const restoreStdio = tolerateClosedStdio();
  const earlyThreads = earlyThreadsOf(options);
  const thread = startThread<SupervisorControl>(supervisorBoot(options), compiling, client);
  let mostThreads = 0;
  const close = async (): Promise<void> => {
    thread.kill();
    await within(realClock, CLOSE_DEADLINE_MS, thread.dead);
    // A supervisor that is killed while its workers boot leaves it off.
    if (mostThreads > BACKGROUND_COMPILERS) setBackgroundCompiling(true);
    restoreStdio();
  };
  const jobModule = await compiling.catch((error) => close().then(() => Promise.reject(error)));
  const death = thread.dead.then((cause): never => {
    throw new WeirflowError(
      "SUPERVISOR_DIED",
      `The supervisor's thread died: ${cause.message} The job can be resumed from its last checkpoint.`,
      { cause },
    );
  });
  const inWorkers = thread.api.warmUp(earlyThreads);
  const here = typeof known === "function" ? known() : (known ?? loadJob(jobModule, "program"));
  return {
    control: thread.api,
    // A module that starts its own job never finishes loading here; the workers say why.
    job: Promise.race([here, inWorkers.then(() => here)]),
    async warmUp({ settings }) {
      mostThreads = settings.threads;
      // Threads under a limit of memory replace the early ones, and a cluster's host starts its own.
      const isEarly = options.cluster === undefined && settings.threadMemoryBytes === undefined;
      const wanted = Math.min(settings.threads, settings.parallelism);
      await Promise.all([inWorkers, isEarly && wanted > earlyThreads && thread.api.warmUp(wanted)]);
    },
    codeDigest: jobModule.digest,
    death,
    isDebugged: inspectorUrl() !== undefined,
    close,
  };
}
