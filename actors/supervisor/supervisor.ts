import { type Deferred, deferred, Signal } from "../../src/base/deferred.ts";
import { toErrorData } from "../../src/base/error-data.ts";
import { signalError, WeirflowError } from "../../src/base/errors.ts";
import { checkWholeNumber } from "../../src/base/options.ts";
import { DEAD_LETTER_FOLDER, type History } from "../../src/checkpoint/history.ts";
import type { Persist } from "../../src/checkpoint/journal.ts";
import type { KeyId } from "../../src/codec/key.ts";
import type { RecordSample, SubtaskStats } from "../../src/metrics/stats.ts";
import type { Answer, Call } from "../../src/operators/actor-calls.ts";
import { type Plan, plan } from "../../src/plan/plan.ts";
import { matchSteps } from "../../src/plan/resume.ts";
import { FaultInjector } from "../faults/injector.ts";
import { randomId, type SupervisorHost } from "../host.ts";
import type { Client, JobSpec, Outcome, SupervisorEvent } from "../job-spec.ts";
import type { Page, PageRequest, SupervisorApi } from "../messages.ts";
import { Attempt, type AttemptContext, type AttemptEnd } from "./attempt.ts";
import { Calls } from "./calls.ts";
import { answerInTime, unlessDown } from "./deadlines.ts";
import { Deliveries } from "./deliveries.ts";
import { Journals } from "./journals.ts";
import { type OpenedHistory, openHistory } from "./open-history.ts";
import { persist, RestartLoop } from "./restart-loop.ts";
import { type Ending, type EndingRun, EndRequest, markFinished, storeEnding } from "./run-end.ts";
import { SavepointRequests } from "./savepoint-requests.ts";
import { waitForLock } from "./standby.ts";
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
  | "sample"
  | "killWorker"
  | "append"
  | "endFeed"
  | "releaseFeeds"
  | "close"
> &
  // A cluster has neither.
  Partial<Pick<Supervisor, "call" | "scan">>;

const unstarted = (end: AttemptEnd) => ({ end, cleanUp: async () => {} });
const over = () => new WeirflowError("JOB_OVER", "The job has ended.");

/** Runs one job to its end: deploys attempts, and after a failure starts the next from the last checkpoint. */
export class Supervisor implements AttemptContext {
  readonly host: SupervisorHost;
  readonly pool: WorkerPool;
  injector: FaultInjector | undefined;
  readonly #client: Client;
  readonly #journals = new Journals();
  readonly #calls: Calls;
  readonly #savepoints: SavepointRequests;
  readonly #endRequest = new EndRequest();
  readonly #attemptChanged = new Signal();
  #spec!: JobSpec;
  #history!: History;
  #deliveries!: Deliveries;
  #loop!: RestartLoop;
  #takeOver: OpenedHistory["takeOver"];
  #attempt: Attempt | undefined;
  #attempts = 0;
  #parallelism = 0;
  #rescale: { parallelism: number; done: Deferred<void> } | undefined;
  #counts = { restarts: 0, checkpoints: 0, recordsRead: 0 };
  #readByEarlierAttempts = 0;
  #storeWasAway = false;
  #isFinished = false;
  #isOver = false;

  constructor(host: SupervisorHost, client: Client) {
    this.host = host;
    this.#client = client;
    this.#calls = new Calls(host, (answers) => client.answer(answers));
    this.#savepoints = new SavepointRequests((location) =>
      host.openStorage(location, { warn: (message) => this.warn(message) }),
    );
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
    this.#loop = new RestartLoop(settings.restart, this.host);
    await this.pool.prepare(spec);
    const storage = await this.host.openStorage(settings.checkpoint.location, { warn: this.#warnOfStore });
    if (spec.faults) {
      this.injector = new FaultInjector(spec.faults, this.host, 0, () => void this.killWorker(0));
      this.injector.watchWrites(storage);
    }
    let opened: OpenedHistory | undefined;
    try {
      const say = (message: string) => this.#log("info", message);
      if (settings.standby && !(await waitForLock(this.host, storage, this.#endRequest.interrupted, say))) {
        const deadLetters = { count: 0, location: storage.locate(DEAD_LETTER_FOLDER) };
        return { ...this.#endRequest.ending, ...this.#counts, deadLetters };
      }
      opened = await openHistory(this.host, this.#client, spec, storage, this.#persist);
      this.#history = opened.history;
      this.#history.isInAHurry = () => this.#calls.areWaiting && !this.#endRequest.isMade;
      this.#deliveries = new Deliveries(this.#client, opened.history, () => this.#stopAtLastCheckpoint());
      this.#takeOver = opened.takeOver;
      if (!opened.takeOver) await this.#begin(opened.resumed);
      await this.pool.limitMemory(settings.threadMemoryBytes);
      this.pool.watch(settings.hangTimeoutMs);
      return await this.#end(await this.#runAttempts());
    } finally {
      await this.close();
      await opened?.history.quiet();
      await opened?.close();
      await storage.close();
    }
  }

  /** Takes a last checkpoint, from which the job can be resumed. */
  async stop(): Promise<void> {
    const drained = this.#calls.drain();
    if (this.#calls.areWaiting) await drained;
    this.#endRequest.stop();
    this.#attempt?.stop();
  }

  async cancel(): Promise<void> {
    this.#endRequest.cancel();
    this.#attempt?.end({ kind: "cancelled" });
  }

  /** Takes a checkpoint now, or after the one that is under way. */
  checkpointNow(): void {
    this.#attempt?.send({ kind: "due" });
  }

  savepoint(location: string, thenStop = false): Promise<string> {
    return this.#unlessDown(this.#savepoint(location, thenStop));
  }

  /** Resolves once the job runs at the new parallelism. */
  rescale(parallelism: number): Promise<void> {
    return this.#unlessDown(this.#rescaleTo(parallelism));
  }

  /** The answers go to the client. */
  async call(calls: Call[]): Promise<void> {
    this.#calls.add(calls);
  }

  /** The answer is an encoded value. */
  query(step: number, state: string, key: KeyId): Promise<Uint8Array> {
    return this.#read((attempt) => attempt.keys.query(step, state, key));
  }

  scan(step: number, request: PageRequest): Promise<Page> {
    return this.#read((attempt) => attempt.keys.scan(step, request));
  }

  sample(step: number): Promise<RecordSample[]> {
    return this.pool.sample(step);
  }

  /** Nobody reads its commit, so no other can follow it. */
  #stopAtLastCheckpoint(): void {
    this.#savepoints.useLatestAsLast(this.#history, randomId(this.host));
    this.#endRequest.stop();
    this.#attempt?.end({ kind: "cancelled" });
  }

  /** Waits through a short restart. */
  #read<T>(read: (attempt: Attempt) => Promise<T>): Promise<T> {
    return answerInTime(this.host, async (isWanted) => {
      while (!this.#isOver && isWanted()) {
        const attempt = this.#attempt;
        const next = this.#attemptChanged.wait();
        try {
          if (attempt && !attempt.isOver) return await read(attempt);
        } catch (error) {
          if (!["RESTARTING", "THREAD_GONE"].includes((error as WeirflowError).code)) throw error;
        }
        await next;
      }
      throw over();
    });
  }

  /** For fault injection: the job recovers as it would from any dead thread. */
  async killWorker(thread: number): Promise<void> {
    checkWholeNumber(thread, "The thread to kill", 0, this.#planFor(this.#parallelism).threadCount - 1);
    this.pool.kill(thread, signalError("THREAD_KILLED", "It was killed on request."));
  }

  append(stepId: string, bytes: Uint8Array, count: number): Promise<void> {
    return this.#journals.of(stepId).append(bytes, count);
  }

  async endFeed(stepId: string): Promise<void> {
    this.#journals.of(stepId).end();
  }

  /** The job is ending, so appends no longer wait for it to catch up. */
  async releaseFeeds(): Promise<void> {
    this.#journals.stopBackpressure();
  }

  async close(): Promise<void> {
    this.#isOver = true;
    this.#rescale?.done.reject(over());
    this.#attemptChanged.notify();
    await Promise.all([this.#savepoints.close(over), this.pool.close(), this.#calls.close()]);
  }

  notify(event: SupervisorEvent): void {
    this.#client.notify(event).catch(() => {});
    if (event.kind === "checkpoint-aborted" && this.#calls.needCheckpoint)
      queueMicrotask(() => this.checkpointNow());
  }

  warn(message: string): void {
    this.#log("warn", message);
  }

  #log(level: "info" | "warn", message: string): void {
    this.#client.output([{ time: this.host.now(), level, message }]).catch(() => {});
  }

  storeWasAway(): boolean {
    const wasAway = this.#storeWasAway;
    this.#storeWasAway = false;
    return wasAway;
  }

  async onOpen(): Promise<void> {
    if (!this.#takeOver) return;
    await this.#takeOver();
    await this.#begin(false);
    this.#takeOver = undefined;
  }

  onPublishing(recordsRead: number): void {
    this.#counts.recordsRead = this.#readByEarlierAttempts + recordsRead;
  }

  async onPublished(): Promise<void> {
    if (this.#calls.onDurable(this.#history.latest.checkpointId)) this.onProgress();
    this.#counts.checkpoints++;
    await this.#deliveries.sendCollected();
  }

  async onFinished(): Promise<void> {
    this.#isFinished = true;
  }

  onAnswers(answers: Answer[], after: number): void {
    this.#calls.onHandled(answers, after);
  }

  onProgress(): void {
    this.#loop.onProgress();
  }

  isWaitingForReader(): Promise<boolean> {
    return this.#deliveries.isWaitingForReader(this.#endRequest.isMade);
  }

  savepointWriter(): (attemptId: string) => Promise<void> {
    return this.#savepoints.writer(this.#history);
  }

  async #savepoint(location: string, thenStop: boolean): Promise<string> {
    if (this.#isOver) throw over();
    if (thenStop) {
      return this.#savepoints.addLast(
        location,
        () => this.#client.releaseFeeds(),
        () => this.#attempt?.send({ kind: "halt-at-savepoint-wanted" }),
      );
    }
    const written = this.#savepoints.add(location);
    this.#attempt?.send({ kind: "savepoint-wanted" });
    return written;
  }

  async #rescaleTo(parallelism: number): Promise<void> {
    this.#planFor(parallelism);
    while (this.#rescale) await this.#rescale.done.promise;
    if (this.#isOver) throw over();
    this.#rescale = { parallelism, done: deferred() };
    this.#attempt?.send({ kind: "halt-wanted" });
    return this.#rescale.done.promise;
  }

  #unlessDown<T>(request: Promise<T>): Promise<T> {
    const health = () => ({ ...this.#counts, isRunning: this.#attempt?.isRunning === true });
    return unlessDown(this.host, this.#spec.settings.checkpoint.timeoutMs, health, request);
  }

  readonly #warnOfStore = (message: string): void => {
    this.#storeWasAway = true;
    this.warn(message);
    this.notify({ kind: "store-warning", message });
  };

  #sendStats({ pending, number }: Attempt, stats: SubtaskStats[]): void {
    const sources = stats
      .flatMap(({ attempt, steps }) => (attempt === number ? steps : []))
      .filter(({ step }) => this.#spec.steps[step].kind === "source");
    const reported = sources.reduce((sum, { records }) => sum + records, this.#readByEarlierAttempts);
    // The threads of a failed attempt report nothing, though its checkpoints stand.
    const recordsRead = Math.max(reported, this.#counts.recordsRead);
    const { silentThreads } = this.pool;
    const { restartsLeft } = this.#loop;
    const time = this.host.now();
    this.notify({ kind: "stats", time, stats, recordsRead, silentThreads, pending, restartsLeft });
  }

  /** For a write outside any attempt, which no restart would repeat. */
  readonly #persist: Persist = (write) =>
    persist(
      write,
      new RestartLoop(this.#spec.settings.restart, this.host),
      this.#endRequest.cancelled,
      (message) => this.warn(message),
    );

  /** The folder now holds this run, so its feeds can start. */
  async #begin(resumed: boolean): Promise<void> {
    const history = this.#history;
    const { runId, checkpointId } = history.latest;
    await this.#journals.open(history, this.#spec, this.#persist);
    const location = history.store.storage.locate();
    const ended = matchSteps(history.latest, this.#spec, location).flatMap((step) =>
      step?.ended ? step.id : [],
    );
    this.notify({
      kind: "opened",
      runId,
      resumedFrom: resumed ? checkpointId : undefined,
      location,
      endedSources: ended,
      deadLetters: history.latest.deadLetters.total,
    });
  }

  async #runAttempts(): Promise<Ending> {
    let last: { end: AttemptEnd; cleanUp(): Promise<void> };
    const failure = await this.#loop.run({
      attempt: async () => {
        last = await this.#runAttempt();
        const failure = last.end.kind === "failed" ? last.end.failure : undefined;
        if (!this.#calls.disconnect(failure, this.injector !== undefined)) return failure;
        // The call has been rejected, so this is no failure of the job, and the next attempt follows at once.
        this.warn(
          `A call to "${failure?.step}" was rejected, and undone by going back to the last checkpoint: ${failure?.error.message}`,
        );
        return undefined;
      },
      cleanUp: async () => {
        await last.cleanUp();
        if (last.end.kind === "halted" && this.#savepoints.hasLast(this.#history)) this.#endRequest.stop();
      },
      isOver: () => this.#isFinished || this.#endRequest.isMade,
      interrupted: this.#endRequest.interrupted,
      onFailure: (notice) => this.notify({ kind: "failure", ...notice, isStopping: this.#endRequest.isMade }),
      onRestart: () => this.#counts.restarts++,
    });
    if (this.#isFinished) return { status: "finished", failure: undefined };
    if (failure) return { status: "failed", failure };
    return this.#endRequest.ending;
  }

  async #end(ending: Ending): Promise<Outcome> {
    const history = this.#history;
    const run: EndingRun = {
      host: this.host,
      client: this.#client,
      history,
      calls: this.#calls,
      deliveries: this.#deliveries,
      request: this.#endRequest,
      persist: this.#persist,
      timeoutMs: this.#spec.settings.checkpoint.timeoutMs,
      hasFolder: () => !this.#takeOver,
      takeFolder: () => this.onOpen(),
      warn: (message) => this.warn(message),
    };
    const stored = await storeEnding(run, ending);
    await this.#savepoints.writeLast(history);
    const {
      skipped,
      deadLetters: { total: count },
    } = history.latest;
    const deadLetters = { count, location: history.store.storage.locate(DEAD_LETTER_FOLDER) };
    const outcome = { deadLetters, ...(skipped && { skipped }), ...stored, ...this.#counts };
    if (stored.status !== "finished") return outcome;
    await Promise.all([this.#client.finishing(outcome), this.pool.close()]);
    await this.close();
    this.injector?.finish();
    return { ...outcome, ...(await markFinished(run)) };
  }

  async #runAttempt(): Promise<{ end: AttemptEnd; cleanUp(): Promise<void> }> {
    try {
      await this.#history.settle();
      this.#calls.rollBackTo(this.#history.latest.checkpointId);
      await this.#deliveries.sendCollected();
    } catch (error) {
      return unstarted({ kind: "failed", failure: { error: toErrorData(error) } });
    }
    if (this.#endRequest.status === "cancelled") return unstarted({ kind: "cancelled" });
    const rescale = this.#rescale;
    const parallelism = rescale?.parallelism ?? this.injector?.takeParallelism() ?? this.#parallelism;
    if (this.injector) this.injector.attempt = this.#attempts;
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
    if (this.#savepoints.isLastWanted) attempt.send({ kind: "halt-at-savepoint-wanted" });
    if (this.#savepoints.isWanted) attempt.send({ kind: "savepoint-wanted" });
    if (this.#endRequest.status === "stopped") attempt.stop();
    const onRunning = () => {
      const { restartsLeft } = this.#loop;
      this.notify({ kind: "running", attempt: attempt.number, parallelism, restartsLeft });
      if (!attempt.isOver)
        this.#calls.connect(
          (calls) => attempt.keys.call(calls),
          () => attempt.send({ kind: "due" }),
        );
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

  #planFor(parallelism: number): Plan {
    const { steps, settings } = this.#spec;
    return plan(steps, { parallelism, threads: settings.threads, keyGroups: this.#history.latest.keyGroups });
  }

  #workerApi(): SupervisorApi {
    const current = (attempt: number) =>
      this.#attempt?.number === attempt && !this.#attempt.isOver ? this.#attempt : undefined;
    return {
      report: async (attempt, report) => current(attempt)?.onReport(report),
      output: (output) => this.#client.output(output),
      writeBlob: async (attempt, checkpointId, bytes, crc32) => {
        const drafts = current(attempt)?.drafts;
        if (!drafts) throw signalError("RESTARTING", "The attempt is over.");
        return drafts.write(checkpointId, bytes, crc32, () => this.host.release?.(bytes));
      },
      linkFile: async (attempt, ...file) => current(attempt)?.drafts.link(...file),
      readBlob: (ref) => this.#history.source.read(ref),
      readJournal: (stepId, from, wait) => this.#journals.of(stepId).read(from, wait),
      trimJournal: async (attempt, stepId, before) => current(attempt) && this.#journals.trim(stepId, before),
      deliver: (stepId, commitId, bytes) => this.#deliveries.deliver(stepId, commitId, bytes),
    };
  }
}
