import { pathToFileURL } from "node:url";
import type { Client } from "../../actors/job-spec.ts";
import { isJob, type JobDefinition } from "../api/job.ts";
import { badOption } from "../base/options.ts";
import type { JobModule } from "../loader/job-module.ts";
import { refuseIfLoading } from "../loader/load-job.ts";
import { JobHandle } from "./job-handle.ts";
import type { Launcher } from "./launcher.ts";
import type { RunOptions } from "./prepare.ts";

export function toJobUrl(job: string | URL): string {
  if (isJob(job)) {
    throw badOption(
      "Each worker thread imports the job, so name its file: runJob(new URL('./job.ts', import.meta.url)), " +
        "or end that file with: await job.main(import.meta.url).",
    );
  }
  const text = job instanceof URL ? job.href : job;
  if (typeof text !== "string" || text === "")
    throw badOption("A job is given as the path or file URL of its module.");
  return text.startsWith("file:") ? new URL(text).href : pathToFileURL(text).href;
}

function print(text: string): Promise<void> {
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (error) => (error ? reject(error) : resolve())),
  );
}

export interface Start {
  /** Spares loading a module that is the caller itself. A function is called while the threads boot. */
  known?: JobDefinition | (() => Promise<JobDefinition>);
  /** The job is the package's own, and is never resumed. So it needs neither compiling nor a fingerprint. */
  isBuiltIn?: boolean;
  listen?: Launcher["listen"];
  rewrite?: JobModule["rewrite"];
}

export function startOnThreads(
  job: string | URL,
  options: RunOptions,
  { listen, ...start }: Start = {},
): JobHandle {
  refuseIfLoading();
  const launch = async (client: Client) => {
    const url = toJobUrl(job);
    // Worker threads import this module too, and have no use for a thread pool.
    const { launchOnThreads } = await import("./thread-launcher.ts");
    return launchOnThreads(client, url, options ?? {}, start);
  };
  return new JobHandle({ launch, print, listen }, options);
}
