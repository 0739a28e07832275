import type { EventEmitter } from "node:events";
import type { Client, Outcome, SupervisorEvent } from "../../actors/job-spec.ts";
import type { Failure, Output } from "../../actors/messages.ts";
import type { SupervisorControl } from "../../actors/supervisor/supervisor.ts";
import { toErrorData } from "../base/error-data.ts";
import { messageOf, withoutStack } from "../base/errors.ts";
import { formatDuration } from "../base/format.ts";
import type { LogEntry } from "../contracts/options.ts";
import type { Logger, LogLevel } from "../contracts/reporting.ts";
import type { Run } from "../contracts/sink.ts";
import type { Answer } from "../operators/actor-calls.ts";
import type { CommitId } from "../operators/operator.ts";
import type { Caller } from "./caller.ts";
import type { JobEvents } from "./events.ts";
import { describeError, JobFailure } from "./failure.ts";
import { Feeds } from "./feeds.ts";
import { JobRecord } from "./job-record.ts";
import { logWriter } from "./log.ts";
import type { PreparedJob } from "./prepare.ts";
import { Results } from "./results.ts";
import { Sinks } from "./sinks.ts";
import { progressOf } from "./status/progress.ts";

/** The program's side of a running job: answers the supervisor, and turns its news into events and logs. */
export class JobClient implements Client {
  readonly feeds = new Feeds();
  readonly results = new Results();
  readonly record = new JobRecord();
  resumedFrom: number | undefined;
  /** A feed or standard output has failed, which no restart can mend. */
  failure: JobFailure | undefined;
  onFinishing: ((outcome: Outcome) => unknown) | undefined;
  sinks!: Sinks;
  /** The failure that was last logged. */
  lastShown: Failure | undefined;
  readonly #events: EventEmitter<JobEvents>;
  readonly #print: (text: string) => Promise<void>;
  readonly #caller: Caller;
  #isOutputClosed = false;
  #job!: PreparedJob;
  #control!: SupervisorControl;

  constructor(events: EventEmitter<JobEvents>, print: (text: string) => Promise<void>, caller: Caller) {
    this.#caller = caller;
    this.#events = events;
    this.#print = print;
  }

  attach(job: PreparedJob, control: SupervisorControl): void {
    this.#job = job;
    this.sinks = new Sinks(job);
    this.record.expect(job);
    this.#control = control;
    this.results.declare(job.graph);
  }

  checkSinks(run: Run): Promise<void> {
    return this.sinks.check(run);
  }

  setUpSinks(run: Run): Promise<void> {
    return this.sinks.setUp(run);
  }

  async finishing(outcome: Outcome): Promise<void> {
    this.record.noteFinishing(outcome.recordsRead);
    await this.sinks.finish();
    await this.onFinishing?.(outcome);
  }

  async secret(name: string): Promise<string | undefined> {
    return this.#job.secret?.(name);
  }

  /** The job is ending, perhaps at a savepoint, which is only certain once the supervisor has that folder. */
  releaseFeeds(): Promise<void> {
    this.results.stopWaitingForReaders();
    return this.feeds.release();
  }

  deliver(stepId: string, commitId: CommitId, bytes: Uint8Array): Promise<void> {
    return this.results.deliver(stepId, commitId, bytes);
  }

  async answer(answers: Answer[]): Promise<void> {
    this.#caller.onAnswers(answers);
  }

  async recordsTaken(): Promise<number> {
    return this.results.recordsTaken;
  }

  async output(output: Output[]): Promise<void> {
    await Promise.all(
      output.map((item) =>
        typeof item === "string" ? this.#print(item).catch(this.#onPrintError) : this.#write(item),
      ),
    );
  }

  async notify(event: SupervisorEvent): Promise<void> {
    this.record.note(event);
    switch (event.kind) {
      case "opened":
        this.#onOpened(event);
        break;
      case "running":
        this.#emit("running", { attempt: event.attempt, parallelism: event.parallelism });
        break;
      case "checkpoint":
        this.#emit("checkpoint", {
          checkpointId: event.checkpointId,
          bytes: event.bytes,
          durationMs: event.durationMs,
        });
        break;
      case "checkpoint-aborted":
        this.log(
          "warn",
          `Checkpoint ${event.checkpointId} timed out waiting for ${event.waitingFor.join(", ")}.`,
        );
        this.#emit("checkpointAborted", { checkpointId: event.checkpointId, waitingFor: event.waitingFor });
        break;
      case "failure":
        this.#onFailure(
          withoutStack(() => new JobFailure(event.failure)),
          event,
        );
        break;
      case "collected":
        this.results.collect(event.step, event.bytes);
        break;
      case "stats":
        this.#emit("progress", { recordsRead: this.record.recordsRead, input: progressOf(this.record) });
    }
  }

  log(level: LogLevel, message: string, more?: Pick<LogEntry, "step" | "fields">): void {
    this.#write({ time: Date.now(), level, message, ...more });
  }

  /** What a sink prints has nowhere to go. A reader that has seen enough, such as `head`, is no failure. */
  readonly #onPrintError = async (error: NodeJS.ErrnoException): Promise<void> => {
    if (this.#isOutputClosed) return;
    this.#isOutputClosed = true;
    if (error.code !== "EPIPE") {
      const cause = new Error(`Standard output cannot be written: ${error.message}`);
      this.failure ??= new JobFailure({ error: toErrorData(cause) });
    }
    await this.#control.cancel().catch(() => {});
  };

  #write(entry: LogEntry): void {
    try {
      logWriter(this.#job?.options.log)(entry, this.#job?.spec.jobName);
    } catch (error) {
      // Whatever was being logged has yet to be acted on.
      logWriter("text")({
        ...entry,
        message: `${entry.message}\nThe log function failed: ${messageOf(error)}`,
      });
    }
    this.#emit("log", entry);
  }

  /** A listener's exception is the program's own, and must not be lost in a reply to the supervisor. */
  #emit<Name extends keyof JobEvents>(name: Name, ...payload: JobEvents[Name]): void {
    queueMicrotask(() => (this.#events as EventEmitter).emit(name, ...payload));
  }

  #onOpened({ resumedFrom, location, endedSources }: SupervisorEvent & { kind: "opened" }): void {
    const { graph, spec } = this.#job;
    this.resumedFrom = resumedFrom;
    if (resumedFrom !== undefined)
      this.log("info", `Resuming "${spec.jobName}" from checkpoint ${resumedFrom} in ${location}.`);
    const logger = (step: string): Logger => {
      const at =
        (level: LogLevel): Logger[LogLevel] =>
        (message, fields) =>
          this.log(level, message, { step, fields });
      return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
    };
    const onError = (step: string, error: unknown): void => {
      if (this.failure) return;
      this.failure = new JobFailure({ error: toErrorData(error), step, subtask: 0 });
      this.#onFailure(this.failure, {});
      // A stop rather than a cancel, so that what has been processed is committed.
      this.#control.stop().catch(() => {});
    };
    this.feeds.start({ graph, control: this.#control, endedSources, logger, onError });
  }

  #onFailure(
    error: JobFailure,
    { failure, restartInMs, isRepeat, isStopping }: Partial<SupervisorEvent & { kind: "failure" }>,
  ): void {
    // The last failure is reported by whoever awaits the result.
    if (restartInMs !== undefined && !isRepeat) {
      const next = isStopping
        ? "Stopping at the last checkpoint."
        : `Restarting from the last checkpoint in ${formatDuration(restartInMs)}. Repeats of this error are not shown.`;
      this.lastShown = failure;
      this.log("warn", `${describeError(error)}\n${next}`);
    }
    this.#emit("failure", { error, restartInMs });
  }
}
