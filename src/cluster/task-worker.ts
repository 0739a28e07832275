import type { Port, WorkerHost } from "../../actors/host.ts";
import type { Deployment, SupervisorApi } from "../../actors/messages.ts";
import type { Attempt } from "../../actors/supervisor/attempt.ts";
import { WorkerActor } from "../../actors/worker/worker.ts";
import type { JobDefinition } from "../api/job.ts";
import { WeirflowError } from "../base/errors.ts";
import type { CheckpointStore } from "../checkpoint/store.ts";
import type { Barrier } from "../exchange/messages.ts";
import type { StepStats } from "../metrics/stats.ts";
import type { Plan } from "../plan/plan.ts";
import { notInCluster } from "../run/cluster-options.ts";
import { partsOf, type RunLayout, type TaskId } from "./layout.ts";
import type { HostApi } from "./messages.ts";
import type { TaskLink } from "./task-link.ts";

/** Long enough for a sink to finish a commit, when its task moves away. */
export const HANDLER_GRACE_MS = 5000;
const [HERE, ELSEWHERE] = [0, 1];

/** The job as one task sees it: its own subtask is on the one thread, and all others are behind one port. */
export function planOf({ plan }: RunLayout, task: TaskId): Plan {
  const only = partsOf(task);
  const chains = plan.chains.map(({ steps, threads }, chain) => ({
    steps,
    threads: threads.map((_, subtask) =>
      chain === only.chain && subtask === only.subtask ? HERE : ELSEWHERE,
    ),
  }));
  return { ...plan, chains, threadCount: 1, only };
}

export interface WorkerParts {
  job: JobDefinition;
  workerHost: WorkerHost;
  link: TaskLink;
  attempt: Attempt;
  store: CheckpointStore;
  host: HostApi;
}

/** A local job's worker, with Kafka for a port and its attempt on the same thread. */
export class TaskWorker extends WorkerActor {
  readonly #link: TaskLink;

  constructor(parts: WorkerParts) {
    const { link, job, workerHost } = parts;
    const host = {
      ...workerHost,
      handlerGraceMs: HANDLER_GRACE_MS,
      openPort: (port: unknown) => port as Port,
      assignSplits: link.assigner.assignSplits,
    };
    super(host, supervisorOf(parts), async () => job);
    this.#link = link;
  }

  override async deploy(deployment: Deployment): Promise<boolean> {
    // Barriers go into all channels at one offset, so aligning them costs nothing.
    const isOpen = await super.deploy({ ...deployment, exactlyOnce: true, ports: [undefined, this.#link] });
    for (const { steps } of await this.ping())
      for (const { step, states } of steps) refuseUnionLists(deployment.plan.steps[step].id, states);
    return isOpen;
  }

  override inject(attempt: number, barrier: Barrier): Promise<void> {
    return super.inject(attempt, this.#link.inject(barrier));
  }

  override async endSource(attempt: number, chain: number): Promise<void> {
    this.#link.end();
    if (this.#link.isSource) await super.endSource(attempt, chain);
  }
}

/** The engine's own union lists need only their own subtask's items while the parallelism stays. */
function refuseUnionLists(stepId: string, states: StepStats["states"]): void {
  const union = states.find(({ name, kind }) => kind === "union-list" && !name.startsWith("$"));
  if (!union) return;
  throw notInCluster(
    stepId,
    `its subtasks are restored one by one, so the union list "${union.name}" would lack the others' items. Use a list.`,
  );
}

function supervisorOf({ link, attempt, store, host }: WorkerParts): SupervisorApi {
  const refusedAtStart = () => Promise.reject(new Error("A cluster has neither journals nor deliveries."));
  return {
    async report(_, report) {
      if (report.kind === "snapshot") link.isBusy = Boolean(report.busy?.length);
      if (report.kind === "drained") link.onDrained();
      // Reports come from the middle of a subtask's turn.
      else queueMicrotask(() => attempt.isOver || attempt.onReport(report));
    },
    output: (output) => host.output(output),
    async writeBlob(_, checkpointId, bytes, crc32) {
      if (attempt.isOver) throw new WeirflowError("RESTARTING", "The attempt is over.");
      // Between threads, bytes that share their buffer are copied, and their writer may count on that.
      return attempt.drafts.write(
        checkpointId,
        bytes.length < bytes.buffer.byteLength ? new Uint8Array(bytes) : bytes,
        crc32,
      );
    },
    linkFile: async (_, ...file) => (attempt.isOver ? undefined : attempt.drafts.link(...file)),
    readBlob: (ref) => store.read(ref),
    readJournal: refusedAtStart,
    trimJournal: refusedAtStart,
    deliver: refusedAtStart,
  };
}
