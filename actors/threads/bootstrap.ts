import { workerData } from "node:worker_threads";
import type { Boot, ThreadTask } from "./thread.ts";

/** Piscina would `require` the entry, which under tsx makes a second copy of the package beside the job's. */
async function load({ entry, children }: Boot): Promise<{ default(task: ThreadTask): unknown }> {
  if (children) (await import("./thread.ts")).bootAhead(children);
  return import(entry);
}

// It loads while the task is on its way, and a failure is the task's.
const loading = load(workerData.boot);
loading.catch(() => {});

export default async function bootstrap(task: ThreadTask): Promise<unknown> {
  return (await loading).default(task);
}
