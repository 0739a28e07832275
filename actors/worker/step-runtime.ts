import { inspect } from "node:util";
import { Backpressure, type BackpressureOwner, type Work } from "../../src/base/backpressure.ts";
import { messageOf } from "../../src/base/errors.ts";
import { decodeValue, encodeValue } from "../../src/codec/value.ts";
import type { DeadLetter, Logger, LogLevel } from "../../src/contracts/reporting.ts";
import type { RecordSampler } from "../../src/metrics/record-sampler.ts";
import type { Stopwatch } from "../../src/metrics/stopwatch.ts";
import { UserMetrics } from "../../src/metrics/user-metrics.ts";
import { isRecordsFault, reasonOf } from "../../src/operators/bad-records.ts";
import type { Operator, OperatorContext } from "../../src/operators/operator.ts";
import { onlyFeedsFolds } from "../../src/plan/folding.ts";
import { ancestors, type Step } from "../../src/plan/graph.ts";
import { discardsOf } from "../../src/plan/resume.ts";
import { isKeyed } from "../../src/plan/shape.ts";
import { feedsClock, upstreamTime } from "../../src/plan/upstream.ts";
import { openStepState } from "../../src/state/open.ts";
import type { SnapshotRequest, StepState, StepStateOptions } from "../../src/state/step-state.ts";
import type { SplitSet } from "../../src/time/splits.ts";
import type { FaultSite } from "../faults/injector.ts";
import type { Failure, StepReport } from "../messages.ts";
import type { ThreadContext } from "./thread-context.ts";

/** The subtask, as its steps see it. */
export interface StepOwner extends BackpressureOwner {
  readonly index: number;
  readonly thread: ThreadContext;
  readonly splits: SplitSet | undefined;
  readonly deadLetters: (DeadLetter & { step: string })[];
  readonly site: FaultSite;
  exempt<T>(promise: Promise<T>): Promise<T>;
  fail(error: unknown, where: Omit<Failure, "error">): void;
  origin(): string | undefined;
  stillCommitting?(): void;
  post(step: StepRuntime, task: () => Work): void;
}

export type Outputs = Pick<OperatorContext, "emit" | "output" | "emitWatermark" | "messageLinks">;

/** One step within one subtask: its state, its operator, and the context that joins them to the rest. */
export class StepRuntime {
  readonly step: Step;
  readonly backpressure: Backpressure;
  readonly site: FaultSite;
  records = 0;
  /** Set only for the odd turn of a slow chain, or during a look. Until then, optimized code has no test for it. */
  probe: Stopwatch | RecordSampler | undefined = undefined;
  sampledMs = 0;
  awaitMs = 0;
  readonly metrics = new UserMetrics((message) => this.#logger().warn(message));
  state!: StepState;
  /** A source has none, and nor has a stateless step. */
  operator: Operator | undefined;
  /** Since the last snapshot. */
  readonly collected: Uint8Array[] = [];
  readonly #owner: StepOwner;

  constructor(step: Step, upstream: Backpressure | undefined, owner: StepOwner) {
    this.step = step;
    this.#owner = owner;
    this.site = { steps: [step.id], subtask: owner.index, isSource: step.source !== undefined };
    this.backpressure = new Backpressure(upstream, owner, this.fail);
  }

  /** The restored checkpoint came after the end of this step's input. */
  get hadEnded(): boolean {
    return this.#owner.thread.deployment.restored[this.step.index]?.ended === true;
  }

  readonly fail = (error: unknown): void => {
    const owner = this.#owner;
    owner.fail(error, { step: this.step.id, subtask: owner.index });
  };

  /** Fails on the record in hand, and returns the error to throw on. */
  readonly failOnRecord = (error: unknown): unknown => this.failAs(this.step.id, error);

  /** The same, for a function of the step `id` that runs here. */
  failAs(id: string, error: unknown): unknown {
    const owner = this.#owner;
    owner.fail(error, { step: id, subtask: owner.index, origin: this.#origin() });
    return error;
  }

  /** Where the record in hand was read. After a `mapAsync`, the source has moved on. */
  #origin(): string | undefined {
    const passed = [this.step, ...ancestors(this.step.inputs)];
    return passed.some(({ kind }) => kind === "mapAsync") ? undefined : this.#owner.origin();
  }

  /** For a record on which the step's function has failed: makes it a dead letter, or fails and throws. */
  readonly reject = (record: unknown, error: unknown): void => {
    if (this.step.options.onError !== "dead-letter") throw this.failOnRecord(error);
    this.setAside(this.step.id, record, error);
  };

  /** Makes the record in hand a dead letter of the step `id`, unless the error is no fault of the record. */
  setAside(id: string, record: unknown, error: unknown): void {
    if (!isRecordsFault(error)) throw this.failOnRecord(error);
    const origin = this.#origin();
    this.deadLetter(id, { reason: reasonOf(error), record, ...(origin && { origin }) });
  }

  /** Between two functions a record need not be a value, and is then kept as text. */
  deadLetter(step: string, letter: DeadLetter): void {
    let record: unknown;
    try {
      record = decodeValue(encodeValue(letter.record));
    } catch {
      record = inspect(letter.record, { depth: 8 });
    }
    this.#owner.deadLetters.push({ step, ...letter, record });
  }

  /** The job has faults, for which each record is a point. */
  get hasFaults(): boolean {
    return this.#owner.thread.injector !== undefined;
  }

  reachRecord(): void {
    try {
      this.#owner.thread.injector?.reach("record", this.site);
    } catch (error) {
      throw this.failOnRecord(error);
    }
  }

  /** Starts work in this step's name. */
  run(task: () => Work): void {
    try {
      this.backpressure.run(task());
    } catch (error) {
      this.fail(error);
    }
  }

  /** Goes on with held work, if it can. Returns whether it did. */
  resume(): boolean {
    try {
      return this.backpressure.resume();
    } catch (error) {
      throw this.failOnRecord(error);
    }
  }

  async snapshot(request: SnapshotRequest): Promise<StepReport> {
    const collected = this.collected.splice(0);
    try {
      return { step: this.step.index, state: await this.state.snapshot(request), collected };
    } catch (error) {
      this.fail(error);
      throw error;
    }
  }

  warn(what: string, error: unknown): void {
    this.#logger().warn(`${what}: ${messageOf(error)}`);
  }

  async openState(): Promise<void> {
    this.state = await openStepState(this.stateOptions());
  }

  stateOptions(): StepStateOptions {
    const { deployment, supervisor, scheduler, host } = this.#owner.thread;
    const { plan } = deployment;
    const { id, index } = this.step;
    return {
      stepId: id,
      subtask: this.#owner.index,
      parallelism: plan.parallelism[index],
      keyGroups: plan.keyGroups,
      keyed: isKeyed(plan.steps[index]),
      backend: deployment.backend,
      keyedSubtasks: plan.steps.reduce(
        (sum, step, at) => sum + (isKeyed(step) ? plan.parallelism[at] : 0),
        0,
      ),
      attemptId: deployment.attemptId,
      simulated: host.checksEverything,
      restored: deployment.restored[index],
      discard: discardsOf(id, deployment.discardState),
      read: (blob) => supervisor.readBlob(blob),
      now: () => scheduler.now,
      breathe: scheduler.breathe,
    };
  }

  context(outputs: Outputs): OperatorContext {
    const owner = this.#owner;
    const { thread, index: subtask } = owner;
    const { deployment, host, router } = thread;
    const { plan } = deployment;
    const { id, index, inputs } = this.step;
    const post = (task: () => Work) => owner.post(this, task);
    return {
      run: deployment.run,
      stepId: id,
      subtask,
      parallelism: plan.parallelism[index],
      keyGroups: plan.keyGroups,
      attempt: deployment.attempt,
      attemptId: deployment.attemptId,
      isRestored: deployment.restored[index] !== undefined,
      hadEnded: this.hadEnded,
      restoresInFlight: deployment.inFlight?.[index] !== undefined,
      timed: inputs.some((input) => input.step.timed),
      upstream: upstreamTime(this.step, plan),
      state: this.state,
      backpressure: this.backpressure,
      splits: owner.splits,
      isolated: plan.only !== undefined,
      peers: {
        tell: (to, value) =>
          router.send(plan.chains[plan.chainOf[index]].threads[to], {
            kind: "peer",
            step: index,
            to,
            bytes: encodeValue(value),
          }),
        listen: (listener) =>
          router.listen({ kind: "peer", step: index, to: subtask }, ({ bytes }) =>
            listener(decodeValue(bytes)),
          ),
      },
      hasHadRecords: () => this.records > 0,
      onlyFeedsFolds: () => onlyFeedsFolds(this.step, thread.graph),
      feedsClock: () => feedsClock(this.step, thread.graph),
      log: this.#logger(),
      metrics: this.metrics,
      deadLetter: (letter) => this.deadLetter(id, letter),
      reject: this.reject,
      collect: (bytes) => this.collected.push(bytes),
      deliver: (commitId, bytes) => owner.exempt(thread.supervisor.deliver(id, commitId, bytes)),
      print(text) {
        const written = thread.output.add(text);
        return written && owner.exempt(written);
      },
      now: () => host.now(),
      recentNow: () => thread.scheduler.now,
      requestCheckpoint: () => thread.report({ kind: "due" }),
      stillCommitting: () => owner.stillCommitting?.(),
      post,
      after: (delayMs, task) => thread.after(delayMs, () => post(task)),
      schedule: (delayMs, callback) => thread.after(delayMs, callback),
      watch: (promise) => host.watch(promise),
      exempt: (promise) => owner.exempt(promise),
      fail: this.fail,
      ...outputs,
    };
  }

  #logger(): Logger {
    const { thread, index: subtask } = this.#owner;
    const at =
      (level: LogLevel): Logger[LogLevel] =>
      (message, fields) =>
        void thread.output.add({
          time: thread.host.now(),
          level,
          message: String(message),
          step: this.step.id,
          subtask,
          fields: fields && cloneable(fields),
        });
    return { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
  }
}

/** A copy that can cross threads. Logging must not fail a job, so what cannot cross becomes text. */
function cloneable(fields: Record<string, unknown>): Record<string, unknown> {
  const copy = (value: unknown) => {
    try {
      return structuredClone(value);
    } catch {
      return String(value);
    }
  };
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, copy(value)]));
}
