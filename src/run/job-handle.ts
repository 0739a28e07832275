import { EventEmitter } from "node:events";
import type { Writable } from "node:stream";
import { firedFaults } from "../../actors/faults/ledger.ts";
import type { Outcome } from "../../actors/job-spec.ts";
import type { Failure } from "../../actors/messages.ts";
import type { SupervisorControl } from "../../actors/supervisor/supervisor.ts";
import { deferred } from "../base/deferred.ts";
import { messageOf, WeirflowError } from "../base/errors.ts";
import { badOption, checkChoice, checkOptionNames, checkWholeNumber } from "../base/options.ts";
import { fromKeyId, toKeyId } from "../codec/key.ts";
import { decodeValue } from "../codec/value.ts";
import type { Address } from "../contracts/address.ts";
import type { RecordSample } from "../metrics/stats.ts";
import { checkResultsCanCome } from "../plan/graph.ts";
import { isKeyed } from "../plan/shape.ts";
import { loadLibrary } from "../state/rocksdb/library.ts";
import { unlessAborted } from "./abort.ts";
import { Caller, type CallOptions, notInCluster, replyOf } from "./caller.ts";
import type { ControlPort, UiAddress } from "./control-port.ts";
import type { JobEvents, JobResult } from "./events.ts";
import { describeError, isSameFailure, JobFailure } from "./failure.ts";
import { feedWritable } from "./feed-writable.ts";
import { JobClient } from "./job-client.ts";
import type { Launched, Launcher } from "./launcher.ts";
import { checkSteps, type PreparedJob, prepareJob, type RunOptions } from "./prepare.ts";
import { fromCursor, SCAN_LIMIT, type ScanOptions, type ScanPage, toCursor } from "./scan.ts";
import { toLocation } from "./settings.ts";
import type { Observation } from "./status/activity.ts";
import type { JobStatus } from "./status/types.ts";

const CALL_ANSWERED = "the call was answered";

function endedBefore(what: string, cause?: unknown): WeirflowError {
  const why = cause ? ` ${messageOf(cause)}` : "";
  return new WeirflowError("JOB_OVER", `The job ended before ${what}.${why}`, cause ? { cause } : undefined);
}

/** A running job. No call hangs: once the job has ended, each answers or rejects. */
export class JobHandle extends EventEmitter<JobEvents> {
  /** @internal Has the result before the run is marked as finished, which a cluster's run never waits for. */
  onFinishing: ((result: JobResult) => Promise<void>) | undefined;
  readonly #client: JobClient;
  readonly #outcome: Promise<JobResult>;
  readonly #result: Promise<JobResult>;
  readonly #prepared = deferred<PreparedJob & { control: SupervisorControl }>();
  readonly #caller = new Caller(this.#prepared.promise);
  readonly #cancelled = deferred();
  #port: ControlPort | undefined;
  #isFresh = false;
  #isWatched = false;
  #isOver = false;

  /** @internal */
  constructor(launcher: Launcher, options: RunOptions) {
    super();
    this.#client = new JobClient(this, launcher.print, this.#caller);
    this.#outcome = this.#run(launcher, options);
    this.#result = this.#outcome.finally(() => this.#port?.close());
    this.#result.catch((error) => {
      if (!this.#isWatched) this.#client.log("error", describeError(error));
    });
  }

  /** Resolves after the last commit. Rejects if the job is refused, or fails for good. */
  get result(): Promise<JobResult> {
    this.#isWatched = true;
    return this.#result;
  }

  /** Takes a checkpoint and ends the job, so that running it again resumes. */
  stop(): Promise<JobResult> {
    this.askToStop();
    return this.result;
  }

  /** @internal */
  askToStop(): void {
    this.#client.results.stopWaitingForReaders();
    const stopping = async () => {
      await this.#client.feeds.releaseToStop();
      await this.#caller.sending;
      await (await this.#prepared.promise).control.stop();
    };
    stopping().catch(() => {});
  }

  /** Ends the job at once. Running it again resumes from its last checkpoint. */
  async cancel(): Promise<void> {
    this.#cancelled.resolve();
    this.#prepared.promise.then(({ control }) => control.cancel()).catch(() => {});
    await this.#result.catch(() => {});
  }

  /**
   * Writes a self-contained copy of a new checkpoint to `dir`. Resolves with `dir`, for the `from` option.
   * With `stop`, the job ends there, on all hosts, with no input or output after it.
   */
  async savepoint(dir: string | URL, options: { stop?: boolean } = {}): Promise<string> {
    checkOptionNames(options, ["stop"], "savepoint");
    const stop = checkChoice(options.stop ?? false, [true, false], "A savepoint's stop");
    const location = toLocation(dir, "A savepoint's folder");
    const written = await this.#onceOpen("the savepoint was taken", (control) =>
      control.savepoint(location, stop),
    );
    // The caller may start the next job in the same checkpoint folder.
    if (stop) await this.#outcome.catch(() => {});
    return written;
  }

  /** Goes on from a checkpoint at another parallelism. Steps that name their own keep it. */
  async rescale(parallelism: number): Promise<void> {
    checkWholeNumber(parallelism, "parallelism");
    await this.#onceOpen("it was rescaled", (control) => control.rescale(parallelism));
  }

  /**
   * What a keyed state holds for a key right now, which a failure may still roll back. It rejects with
   * `NOT_RUNNING` after 10 s without an answer, and with the reason of `signal` once that aborts.
   */
  async query<T = unknown>(
    stepId: string,
    stateName: string,
    key: unknown,
    options: { signal?: AbortSignal } = {},
  ): Promise<T | undefined> {
    checkOptionNames(options, ["signal"], "query");
    return unlessAborted(options.signal, async () => {
      const step = await this.#keyedStep(stepId);
      const id = toKeyId(key);
      const answer = await this.#request("the query was answered", (control) =>
        control.query(step, stateName, id),
      );
      return decodeValue(answer) as T;
    });
  }

  /**
   * A page of what a keyed state holds right now, as `query` gives it for one key. A key that has state from the
   * first page to the last is in exactly one, even across a restart or a rescale. The order means nothing.
   */
  async scan<Key = unknown, Value = unknown>(
    stepId: string,
    stateName: string,
    options: ScanOptions = {},
  ): Promise<ScanPage<Key, Value>> {
    checkOptionNames(options, ["limit", "after", "signal"], "scan");
    const limit = checkWholeNumber(options.limit ?? SCAN_LIMIT.usual, "A scan's limit", 1, SCAN_LIMIT.most);
    const after = options.after === undefined ? undefined : fromCursor(options.after);
    return unlessAborted(options.signal, async () => {
      const step = await this.#keyedStep(stepId);
      const found = await this.#request("the scan was answered", async (control) => {
        if (!control.scan || (await this.#prepared.promise).options.cluster !== undefined)
          throw notInCluster("scan");
        // One more shows whether there is another page.
        return control.scan(step, { state: stateName, after, limit: limit + 1 });
      });
      const entries = found
        .slice(0, limit)
        .map(([key, value]) => ({ key: fromKeyId(key) as Key, value: decodeValue(value) as Value }));
      return { entries, next: found.length > limit ? toCursor(found[limit - 1][0]) : undefined };
    });
  }

  async #keyedStep(stepId: string): Promise<number> {
    const { spec } = await this.#prepared.promise;
    const step = spec.steps.findIndex((shape) => shape.id === stepId && isKeyed(shape));
    if (step >= 0) return step;
    throw new WeirflowError("NO_SUCH_STEP", `The job has no keyed step with the id "${stepId}".`);
  }

  /** Gives a message to a key's `onMessage`. Resolves once it has been handled and its effects are durable. */
  async tell<Key, Message, Reply>(
    to: Address<Key, Message, Reply>,
    key: NoInfer<Key>,
    message: NoInfer<Message>,
    options: CallOptions = {},
  ): Promise<void> {
    checkOptionNames(options, ["id", "signal"], "tell");
    await unlessAborted(options.signal, () => this.#caller.call(to, key, message, options.id));
  }

  /** As `tell`, and resolves with what the handler gave to `ctx.reply`. No crash can contradict a reply. */
  async ask<Key, Message, Reply>(
    to: Address<Key, Message, Reply>,
    key: NoInfer<Key>,
    message: NoInfer<Message>,
    options: CallOptions = {},
  ): Promise<Reply> {
    checkOptionNames(options, ["id", "signal"], "ask");
    const reply = await unlessAborted(options.signal, () => this.#caller.call(to, key, message, options.id));
    return replyOf(to, reply) as Reply;
  }

  /** Rates, load, watermarks, checkpoints, failures, and a diagnosis in words. At most about a second old. */
  async status(): Promise<JobStatus> {
    const { statusOf } = await import("./status/status.ts");
    return statusOf(await this.observe());
  }

  /** Where the dashboard, the metrics and the HTTP API are served. It needs the `ui` option. */
  async dashboard(): Promise<UiAddress> {
    await this.#prepared.promise;
    if (!this.#port) throw badOption("The job has no dashboard. Start it with ui: true.");
    return this.#port.address;
  }

  /** @internal */
  async observe(): Promise<Observation> {
    const { observe } = await import("./status/activity.ts");
    return observe(await this.#prepared.promise, this.#client.record);
  }

  /** @internal The first few records that have entered a step since the last call, if that was just now. */
  async sample(stepId: string): Promise<RecordSample[]> {
    const step = (await this.#prepared.promise).spec.steps.findIndex(({ id }) => id === stepId);
    if (step < 0) throw new WeirflowError("NO_SUCH_STEP", `The job has no step with the id "${stepId}".`);
    return this.#request("its records were sampled", (control) => control.sample(step));
  }

  /** Kills a worker thread, to see the job recover as it would from any dead thread. */
  killWorker(thread = 0): Promise<void> {
    return this.#onceOpen("the worker was killed", (control) => control.killWorker(thread));
  }

  /** Puts a record into a `fromHost()` source. Resolves once it is durable. */
  send(sourceId: string, record: unknown): Promise<void> {
    return this.#client.feeds.push(sourceId, [record]);
  }

  /** Ends the input of a `fromHost()` source, after all that was sent. */
  end(sourceId: string): Promise<void> {
    return this.#client.feeds.end(sourceId);
  }

  /** A Node stream of records into a `fromHost()` source. Ending it ends the input. */
  writable(sourceId: string): Writable {
    return feedWritable(this.#client.feeds, sourceId);
  }

  /** The records of a `collect()` or `toHost()` sink, as they commit. Each reader gets them all. It ends or throws with the job. */
  results<T = unknown>(sinkId: string): AsyncGenerator<T> {
    return this.#client.results.read(sinkId) as AsyncGenerator<T>;
  }

  /** @internal How to go on with the job once it has ended unfinished. */
  get resumeAdvice(): string {
    return this.#isFresh
      ? "Run the command again without --fresh (the fresh option) to resume."
      : "Run the same command again to resume.";
  }

  /** @internal Adds a message to the job's log. */
  say(message: string): void {
    this.#client.log("info", message);
  }

  /** For what needs the checkpoint folder. Feeds start once the supervisor has that. */
  async #onceOpen<T>(what: string, question: (control: SupervisorControl) => Promise<T>): Promise<T> {
    await this.#client.feeds.started;
    return this.#request(what, question);
  }

  async #request<T>(what: string, question: (control: SupervisorControl) => Promise<T>): Promise<T> {
    const over = async (): Promise<never> => {
      const cause = await this.#outcome.then(
        () => undefined,
        (error) => error,
      );
      throw endedBefore(what, cause);
    };
    const { control } = await this.#prepared.promise;
    if (this.#isOver) return over();
    return question(control).catch((error) =>
      ["JOB_OVER", "THREAD_GONE"].includes(error.code) ? over() : Promise.reject(error),
    );
  }

  async #run(launcher: Launcher, options: RunOptions): Promise<JobResult> {
    const client = this.#client;
    let launched: Launched | undefined;
    try {
      launched = await launcher.launch(client);
      const result = await Promise.race([this.#supervise(launcher, launched, options), launched.death]);
      this.#caller.close(endedBefore(CALL_ANSWERED));
      client.feeds.fail(endedBefore("it had its checkpoint folder"));
      client.results.close("ended");
      client.record.state = result.status;
      return result;
    } catch (error) {
      client.record.state = "failed";
      this.#prepared.reject(error);
      this.#caller.close(endedBefore(CALL_ANSWERED, error));
      client.feeds.fail(error);
      client.results.close({ error });
      throw error;
    } finally {
      this.#isOver = true;
      await launched?.close();
    }
  }

  async #prepare(job: Launched["job"], options: RunOptions): Promise<PreparedJob> {
    const prepared = await prepareJob(await job, options);
    if (prepared.spec.settings.backend.kind === "rocksdb") await loadLibrary();
    checkResultsCanCome(prepared.graph);
    await checkSteps(prepared.graph, (step) => step.source?.check?.());
    this.#isFresh = prepared.spec.settings.fresh;
    return prepared;
  }

  #neverStarted(durationMs: number): JobResult {
    const over = new WeirflowError("JOB_OVER", "The job ended before it started: it was cancelled.");
    this.#prepared.reject(over);
    this.#client.feeds.fail(over);
    const counts = { restarts: 0, checkpoints: 0, recordsRead: 0, deadLetters: { count: 0, location: "" } };
    return { status: "cancelled", ...counts, resumedFrom: undefined, collected: {}, durationMs };
  }

  async #supervise(
    launcher: Launcher,
    { job, warmUp, codeDigest, control, death, isDebugged }: Launched,
    options: RunOptions,
  ): Promise<JobResult> {
    const startedAt = performance.now();
    const client = this.#client;
    // A module's top level, or a source's check, may take any time.
    const prepared = await Promise.race([this.#prepare(job, options), this.#cancelled.promise]);
    if (!prepared) return this.#neverStarted(performance.now() - startedAt);
    prepared.spec.codeDigest = codeDigest;
    if (isDebugged) prepared.spec.settings.hangTimeoutMs = Number.POSITIVE_INFINITY;
    client.attach(prepared, control);
    const warn = (message: string) => client.log("warn", message);
    const served = { name: prepared.spec.jobName, handle: this, outcome: this.#outcome, warn };
    this.#port = await launcher.listen?.(served, prepared.options.ui);
    if (warmUp && !(await Promise.race([warmUp(prepared.spec).then(() => true), this.#cancelled.promise])))
      return this.#neverStarted(performance.now() - startedAt);
    const toResult = ({ status, failure, ...counts }: Outcome): JobResult => {
      if (client.failure) throw client.failure;
      if (status === "failed")
        throw Object.assign(new JobFailure(failure as Failure), {
          restarts: counts.restarts,
          wasShown: isSameFailure(failure as Failure, client.lastShown),
          advice: this.resumeAdvice,
        });
      const skipped = (counts.skipped ?? 0) + client.feeds.skipped;
      return {
        status,
        ...counts,
        ...(skipped > 0 && { skipped }),
        resumedFrom: client.resumedFrom,
        collected: client.results.collected,
        durationMs: performance.now() - startedAt,
        ...(prepared.spec.faults && { faults: firedFaults(prepared.spec.faults) }),
      };
    };
    client.onFinishing = async (outcome) =>
      client.failure ? undefined : this.onFinishing?.(toResult(outcome));
    const running = control.run(prepared.spec);
    this.#prepared.resolve({ control, ...prepared });
    const outcome = await running.catch((error) =>
      error.code === "THREAD_GONE" ? death : Promise.reject(error),
    );
    if (outcome.status === "finished") {
      // A cluster has no supervisor to ask for this. A host that comes when all is over takes no part.
      if (outcome.checkpoints > 0) await client.sinks.finish();
      await client.sinks.cleanUp();
    }
    return toResult(outcome);
  }
}
