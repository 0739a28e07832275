import { type Deferred, deferred, Signal } from "../src/base/deferred.ts";
import { toErrorData } from "../src/base/error-data.ts";
import { messageOf, signalError, WeirflowError } from "../src/base/errors.ts";
import { badOption, checkWholeNumber } from "../src/base/options.ts";
import { DEAD_LETTER_FOLDER, type History } from "../src/checkpoint/history.ts";
import { Journal } from "../src/checkpoint/journal.ts";
import { matchSteps } from "../src/checkpoint/resume.ts";
import { hashKey, type KeyId } from "../src/codec/key.ts";
import type { SubtaskStats } from "../src/metrics/stats.ts";
import { type Plan, plan } from "../src/plan/plan.ts";
import { keyGroupOf, ownerOf } from "../src/state/key-groups.ts";
import { YOUNG_GENERATION_BYTES } from "../src/state/rocksdb/budget.ts";
import { Attempt, type AttemptEnd, type AttemptOwner } from "./attempt.ts";
import { Deliveries } from "./deliveries.ts";
import { Drill } from "./faults/drill.ts";
import { type SupervisorHost, type ThreadMemory, within } from "./host.ts";
import type { Client, JobSpec, Outcome, Settings, SupervisorEvent } from "./job-spec.ts";
import type { Failure, SupervisorApi } from "./messages.ts";
import { openHistory } from "./open-history.ts";
import { RestartPolicy } from "./restart-policy.ts";
import { WorkerPool } from "./worker-pool.ts";

/** What the program that started the job can ask of the supervisor. */
export type SupervisorControl = Pick<
  Supervisor,
  | "warmUp"
  | "run"
  | "stop"
  | "cancel"
  | "savepoint"
  | "rescale"
  | "query"
  | "killWorker"
  | "append"
  | "endFeed"
  | "releaseFeeds"
  | "close"
>;

export function threadMemoryOf({ threadMemoryBytes, backend }: Settings): ThreadMemory {
  return {
    oldBytes: threadMemoryBytes,
    youngBytes: backend.kind === "rocksdb" ? YOUNG_GENERATION_BYTES : undefined,
  };
}

const over = () => new WeirflowError("JOB_OVER", "The job has ended.");

/** Runs one job to its end: deploys attempts, and after a failure starts the next from the last checkpoint. */
export class Supervisor implements AttemptOwner {
  readonly host: SupervisorHost;
  readonly pool: WorkerPool;
  drill: Drill | undefined;
  readonly #client: Client;
  readonly #journals = new Map<string, Journal>();
  /** By step id: how much of what it collected the client has been sent. */
  readonly #sentBytes = new Map<string, number>();
  readonly #interrupted = deferred();
  readonly #attemptChanged = new Signal();
  #spec!: JobSpec;
  #history!: History;
  #deliveries!: Deliveries;
  #policy!: RestartPolicy;
  #attempt: Attempt | undefined;
  #attempts = 0;
  #parallelism = 0;
  #wish: "stop" | "cancel" | undefined;
  #savepoints: { location: string; done: Deferred<string> }[] = [];
  #rescale: { parallelism: number; done: Deferred<void> } | undefined;
  #counts = { restarts: 0, checkpoints: 0, recordsRead: 0 };
  #readByEarlierAttempts = 0;
  #storeWasAway = false;
  #isOver = false;

  constructor(host: SupervisorHost, client: Client) {
    this.host = host;
    this.#client = client;
    this.pool = new WorkerPool(host, this.#workerApi(), {
      onDeath: (thread, cause) =>
        this.#attempt?.end({ kind: "failed", failure: { thread, error: toErrorData(cause) } }),
      onStats: (stats) => this.#attempt && this.#sendStats(this.#attempt, stats),
    });
  }

  /** Starts threads while the client is still loading the job. Rejects if they cannot load it. */
  async warmUp(threads: number): Promise<void> {
    await this.pool.ensure(threads);
  }

  /** Rejects only if the job is refused. */
  async run(spec: JobSpec): Promise<Outcome> {
    const { settings } = spec;
    this.#spec = spec;
    this.#parallelism = settings.parallelism;
    this.#policy = new RestartPolicy(settings.restart);
    await this.pool.prepare(spec);
    const storage = await this.host.openStorage(settings.checkpoint.location, { warn: this.#warnOfStore });
    if (spec.faults) {
      this.drill = new Drill(spec.faults, this.host, 0);
      this.drill.killWorker = () => void this.killWorker(0);
      this.drill.watchWrites(storage);
    }
    try {
      await this.#open(await openHistory(this.host, this.#client, spec, storage));
      await this.pool.limitMemory(threadMemoryOf(settings));
      this.pool.watch(settings.hangTimeoutMs);
      const ending = await this.#runAttempts();
      const deadLetters = {
        count: this.#history.latest.deadLetters.total,
        location: storage.locate(DEAD_LETTER_FOLDER),
      };
      await this.#client.releaseFeeds();
      await this.#deliveries
        .record()
        .catch((error) => this.warn(`A resume may repeat the last toHost commit: ${messageOf(error)}`));
      return { deadLetters, ...ending, ...this.#counts };
    } finally {
      await this.close();
      await storage.close();
    }
  }

  /** Takes a last checkpoint, from which the job can be resumed. */
  async stop(): Promise<void> {
    this.#wish ??= "stop";
    this.#interrupted.resolve();
    this.#attempt?.stop();
  }

  async cancel(): Promise<void> {
    this.#wish = "cancel";
    this.#interrupted.resolve();
    this.#attempt?.end({ kind: "cancelled" });
  }

  /** Takes a checkpoint now, or after the one that is under way. */
  checkpointNow(): void {
    this.#attempt?.send({ kind: "due" });
  }

  async savepoint(location: string, thenStop = false): Promise<string> {
    if (thenStop)
      throw badOption(
        "Only a cluster stops at a savepoint. Stop this job, and start --from its checkpoint folder.",
      );
    const done = deferred<string>();
    if (this.#isOver) done.reject(over());
    this.#savepoints.push({ location, done });
    this.#attempt?.send({ kind: "savepoint-wanted" });
    return done.promise;
  }

  /** Resolves once the job runs at the new parallelism. */
  async rescale(parallelism: number): Promise<void> {
    this.#planFor(parallelism);
    while (this.#rescale) await this.#rescale.done.promise;
    if (this.#isOver) throw over();
    this.#rescale = { parallelism, done: deferred() };
    this.#attempt?.send({ kind: "halt-wanted" });
    return this.#rescale.done.promise;
  }

  /** Waits through a restart. The answer is an encoded value. */
  async query(step: number, state: string, key: KeyId): Promise<Uint8Array> {
    while (!this.#isOver) {
      const attempt = this.#attempt;
      const next = this.#attemptChanged.wait();
      try {
        if (attempt && !attempt.isOver) {
          const { chains, chainOf, keyGroups, parallelism } = attempt.plan;
          const subtask = ownerOf(keyGroupOf(hashKey(key), keyGroups), keyGroups, parallelism[step]);
          const workers = await attempt.running.promise;
          return await workers[chains[chainOf[step]].threads[subtask]].query(step, subtask, state, key);
        }
      } catch (error) {
        if (!["RESTARTING", "THREAD_GONE"].includes((error as WeirflowError).code)) throw error;
      }
      await next;
    }
    throw over();
  }

  /** For drills: the job recovers as it would from any dead thread. */
  async killWorker(thread: number): Promise<void> {
    checkWholeNumber(thread, "The thread to kill", 0, this.#planFor(this.#parallelism).threadCount - 1);
    this.pool.kill(thread, signalError("THREAD_KILLED", "It was killed on request."));
  }

  append(stepId: string, bytes: Uint8Array): Promise<void> {
    return this.#journalOf(stepId).append(bytes);
  }

  async endFeed(stepId: string): Promise<void> {
    this.#journalOf(stepId).end();
  }

  /** The job is ending, so appends no longer wait for it to catch up. */
  async releaseFeeds(): Promise<void> {
    for (const journal of this.#journals.values()) journal.unbound();
  }

  async close(): Promise<void> {
    this.#isOver = true;
    for (const { done } of this.#savepoints) done.reject(over());
    this.#rescale?.done.reject(over());
    this.#attemptChanged.notify();
    await this.pool.close();
  }

  notify(event: SupervisorEvent): void {
    this.#client.notify(event).catch(() => {});
  }

  warn(message: string): void {
    this.#client.output([{ time: this.host.now(), level: "warn", message }]).catch(() => {});
  }

  storeWasAway(): boolean {
    const wasAway = this.#storeWasAway;
    this.#storeWasAway = false;
    return wasAway;
  }

  async onPublished(recordsRead: number): Promise<void> {
    this.#counts.checkpoints++;
    this.#counts.recordsRead = this.#readByEarlierAttempts + recordsRead;
    await this.#sendCollected();
  }

  onProgress(): void {
    this.#policy.onProgress();
  }

  savepointWriter(): (attemptId: string) => Promise<void> {
    const wanted = [...this.#savepoints];
    return async (attemptId) => {
      for (const { location, done } of wanted) {
        await this.#writeSavepoint(location, attemptId).then(done.resolve, done.reject);
      }
      this.#savepoints = this.#savepoints.filter((request) => !wanted.includes(request));
    };
  }

  readonly #warnOfStore = (message: string): void => {
    this.#storeWasAway = true;
    this.warn(message);
    this.notify({ kind: "store-warning", message });
  };

  #sendStats({ pending }: Attempt, stats: SubtaskStats[]): void {
    const sources = stats.flatMap(({ steps }) =>
      steps.filter(({ step }) => !this.#spec.steps[step].inputs.length),
    );
    const recordsRead = sources.reduce((sum, { records }) => sum + records, this.#readByEarlierAttempts);
    const { silentThreads } = this.pool;
    this.notify({ kind: "stats", time: this.host.now(), stats, recordsRead, silentThreads, pending });
  }

  async #open({ history, resumed }: { history: History; resumed: boolean }): Promise<void> {
    this.#history = history;
    this.#deliveries = new Deliveries(this.#client, history);
    const { storage } = history.store;
    const { journalId, ancestors, runId, checkpointId } = history.latest;
    for (const { id, journalled } of this.#spec.steps) {
      if (journalled)
        this.#journals.set(id, await Journal.open(storage, journalId, id, ancestors.length > 0));
    }
    const location = storage.locate();
    const ended = matchSteps(history.latest, this.#spec, location).flatMap((step) =>
      step?.ended ? step.id : [],
    );
    this.notify({
      kind: "opened",
      runId,
      resumedFrom: resumed ? checkpointId : undefined,
      location,
      endedSources: ended,
    });
  }

  async #runAttempts(): Promise<Pick<Outcome, "status" | "failure">> {
    for (;;) {
      const { end, cleanUp } = await this.#runAttempt();
      const delayMs = end.kind === "failed" ? this.#judge(end.failure) : 0;
      const resumeAt = this.host.elapsed() + (delayMs ?? 0);
      await cleanUp();
      if (this.#history.latest.finished) return { status: "finished", failure: undefined };
      if (end.kind === "failed" && delayMs === undefined) return { status: "failed", failure: end.failure };
      if (end.kind === "failed") {
        await within(this.host, resumeAt - this.host.elapsed(), this.#interrupted.promise);
      }
      if (this.#wish) return { status: this.#wish === "stop" ? "stopped" : "cancelled", failure: undefined };
      if (end.kind === "failed") this.#counts.restarts++;
    }
  }

  async #runAttempt(): Promise<{ end: AttemptEnd; cleanUp(): Promise<void> }> {
    try {
      await this.#history.settle();
      await this.#sendCollected();
    } catch (error) {
      return { end: { kind: "failed", failure: { error: toErrorData(error) } }, cleanUp: async () => {} };
    }
    if (this.#wish === "cancel") return { end: { kind: "cancelled" }, cleanUp: async () => {} };
    const rescale = this.#rescale;
    const parallelism = rescale?.parallelism ?? this.drill?.takeParallelism() ?? this.#parallelism;
    if (this.drill) this.drill.attempt = this.#attempts;
    const attempt = new Attempt(
      this,
      this.#spec,
      this.#history,
      this.#planFor(parallelism),
      this.#attempts++,
    );
    this.#parallelism = parallelism;
    this.#attempt = attempt;
    this.#readByEarlierAttempts = this.#counts.recordsRead;
    this.#attemptChanged.notify();
    if (this.#savepoints.length > 0) attempt.send({ kind: "savepoint-wanted" });
    if (this.#wish === "stop") attempt.stop();
    const onRunning = () => {
      this.notify({ kind: "running", attempt: attempt.number, parallelism });
      if (rescale) this.#rescale = undefined;
      rescale?.done.resolve();
    };
    attempt.running.promise.then(onRunning, () => {});

    const end = await attempt.run();
    const cleanUp = async () => {
      await Promise.all([this.pool.closeAttempt(), attempt.quiet()]);
    };
    return { end, cleanUp };
  }

  /** Reports the failure at once, and returns the delay before the restart, if there is to be one. */
  #judge(failure: Failure): number | undefined {
    const restartInMs = this.#policy.judge(this.host.elapsed(), failure);
    this.notify({ kind: "failure", failure, restartInMs, isStopping: this.#wish !== undefined });
    return restartInMs;
  }

  /** Sends the client what the newest checkpoint holds for it beyond what it has had. */
  async #sendCollected(): Promise<void> {
    const { latest, store } = this.#history;
    for (const { id, collected } of latest.steps) {
      let start = 0;
      for (const blob of collected) {
        const sent = this.#sentBytes.get(id) ?? 0;
        if (sent < start + blob.length) {
          this.notify({ kind: "collected", step: id, bytes: (await store.read(blob)).slice(sent - start) });
          this.#sentBytes.set(id, start + blob.length);
        }
        start += blob.length;
      }
    }
  }

  async #writeSavepoint(location: string, attemptId: string): Promise<string> {
    const target = await this.host.openStorage(location, { warn: (message) => this.warn(message) });
    try {
      await this.#history.writeSavepoint(target, attemptId);
      return location;
    } finally {
      await target.close();
    }
  }

  #planFor(parallelism: number): Plan {
    const { steps, settings } = this.#spec;
    return plan(steps, { parallelism, threads: settings.threads, keyGroups: this.#history.latest.keyGroups });
  }

  #journalOf(stepId: string): Journal {
    return this.#journals.get(stepId) as Journal;
  }

  #workerApi(): SupervisorApi {
    const current = (attempt: number) =>
      this.#attempt?.number === attempt && !this.#attempt.isOver ? this.#attempt : undefined;
    return {
      report: async (attempt, report) => current(attempt)?.onReport(report),
      output: (output) => this.#client.output(output),
      writeBlob: async (attempt, checkpointId, bytes) => {
        const drafts = current(attempt)?.drafts;
        if (!drafts) throw signalError("RESTARTING", "The attempt is over.");
        return drafts.write(checkpointId, bytes, () => this.host.release?.(bytes));
      },
      readBlob: (ref) => this.#history.store.read(ref),
      readJournal: (stepId, from, wait) => this.#journalOf(stepId).read(from, wait),
      trimJournal: async (attempt, stepId, before) =>
        current(attempt) && this.#journalOf(stepId).trim(before),
      deliver: (stepId, commitId, bytes) => this.#deliveries.deliver(stepId, commitId, bytes),
    };
  }
}
