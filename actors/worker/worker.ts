import { buildGraph, type JobDefinition } from "../../src/api/job.ts";
import { toErrorData } from "../../src/base/error-data.ts";
import { WeirflowError } from "../../src/base/errors.ts";
import { misuse } from "../../src/base/misuse.ts";
import { generatesCode, type SharedCode, withSharedCode } from "../../src/base/specialize.ts";
import type { KeyId } from "../../src/codec/key.ts";
import { decodeValue, encodeValue } from "../../src/codec/value.ts";
import type { Barrier } from "../../src/exchange/messages.ts";
import type { RecordSample, SubtaskStats } from "../../src/metrics/stats.ts";
import type { Call } from "../../src/operators/actor-calls.ts";
import type { Graph } from "../../src/plan/graph.ts";
import { type Plan, sourcesOf } from "../../src/plan/plan.ts";
import { differenceOf, type StepShape, shapeOf } from "../../src/plan/shape.ts";
import type { KeyedStore } from "../../src/state/step-state.ts";
import { FaultInjector } from "../faults/injector.ts";
import { type WorkerHost, within } from "../host.ts";
import type {
  Deployment,
  Failure,
  Page,
  PageRequest,
  Report,
  SinkLevel,
  SupervisorApi,
  WorkerApi,
} from "../messages.ts";
import { OutputBuffer } from "./output-buffer.ts";
import { Router } from "./router.ts";
import { Scheduler } from "./scheduler.ts";
import { Subtask } from "./subtask.ts";
import type { ThreadContext } from "./thread-context.ts";

/** How long an ending attempt waits for handlers that have not returned. */
const HANDLER_GRACE_MS = 500;
/** Code of its own makes a subtask faster. With this many of a chain on a thread, warming it all up costs more. */
const SHARE_CODE_FROM = 4;

function sharedThreadsOf({ chains, steps }: Plan): number {
  return new Set(chains.flatMap((chain) => (steps[chain.steps[0]].ownThreads ? [] : chain.threads))).size;
}

/** One attempt's subtasks on one thread. */
class ThreadAttempt implements ThreadContext {
  readonly host: WorkerHost;
  readonly supervisor: SupervisorApi;
  readonly deployment: Deployment;
  readonly graph: Graph;
  readonly scheduler: Scheduler;
  readonly router: Router;
  readonly output: OutputBuffer;
  readonly injector: FaultInjector | undefined;
  readonly subtasks: Subtask[];
  readonly opening = new Map<Subtask, Promise<void>>();
  readonly #timers = new Set<() => void>();
  #opening: Promise<unknown> = Promise.resolve();

  constructor(host: WorkerHost, supervisor: SupervisorApi, deployment: Deployment, graph: Graph) {
    this.host = host;
    this.supervisor = supervisor;
    this.deployment = deployment;
    this.graph = graph;
    this.injector = deployment.faults && new FaultInjector(deployment.faults, host, deployment.attempt);
    const ports = deployment.ports.map((handle) => {
      const port = handle === undefined ? undefined : host.openPort(handle);
      return (port && this.injector?.slowable(port)) ?? port;
    });
    this.scheduler = new Scheduler(
      host,
      ports.filter((port) => port !== undefined),
      sharedThreadsOf(deployment.plan),
    );
    this.router = new Router(ports, this.scheduler.wake);
    this.output = new OutputBuffer(host, supervisor);
    this.subtasks = deployment.plan.chains.flatMap(({ threads }, chain) =>
      threads.flatMap((thread, index) =>
        thread === deployment.thread ? new Subtask(this, chain, index) : [],
      ),
    );
  }

  /** A subtask that fails to open has reported it. */
  async open(): Promise<boolean> {
    const { plan, thread } = this.deployment;
    const shared = plan.chains.map(({ threads }): SharedCode | undefined =>
      generatesCode() && threads.filter((other) => other === thread).length >= SHARE_CODE_FROM
        ? new Map()
        : undefined,
    );
    for (const subtask of this.subtasks) {
      const code = shared[subtask.chainIndex];
      this.opening.set(subtask, code ? withSharedCode(code, () => subtask.open()) : subtask.open());
    }
    this.#opening = Promise.allSettled(this.opening.values());
    await this.#opening;
    return !this.scheduler.stopped;
  }

  report(report: Report): void {
    if (!this.scheduler.stopped) this.supervisor.report(this.deployment.attempt, report).catch(() => {});
  }

  setSinkLevel({ step, subtask, isFull }: SinkLevel): void {
    const { steps, chains } = this.deployment.plan;
    const sources = sourcesOf(steps)[step];
    for (const own of this.subtasks)
      if (sources.has(chains[own.chainIndex].steps[0])) own.setPaused(`${step}/${subtask}`, isFull);
  }

  fail(error: unknown, where: Omit<Failure, "error">): void {
    this.output.flush();
    const call = this.subtasks.find(
      ({ index, site }) => index === where.subtask && site.steps.includes(where.step as string),
    )?.chain.receiver?.calls.inHand;
    const failure = {
      thread: this.deployment.thread,
      error: toErrorData(error),
      ...where,
      ...(call !== undefined && { call }),
    };
    this.host.onFailure?.(failure);
    this.report({ kind: "failed", failure });
    this.scheduler.stopped = true;
  }

  after(delayMs: number, callback: () => void, kind?: "chore"): () => void {
    if (this.scheduler.stopped) return () => {};
    const due = () => {
      this.#timers.delete(cancel);
      callback();
    };
    const cancel = this.host.after(delayMs, due, kind);
    this.#timers.add(cancel);
    return () => {
      this.#timers.delete(cancel);
      cancel();
    };
  }

  async close(): Promise<boolean> {
    this.scheduler.stopped = true;
    this.router.close();
    for (const cancel of this.#timers) cancel();
    for (const subtask of this.subtasks) subtask.splits?.giveUp();
    const running = Promise.all([this.#opening, ...this.subtasks.flatMap((subtask) => subtask.pending())]);
    const settled = await within(this.host, this.host.handlerGraceMs ?? HANDLER_GRACE_MS, running);
    await Promise.all(this.subtasks.map((subtask) => subtask.close()));
    this.output.flush();
    return settled;
  }
}

/** A worker thread's side of the protocol. It outlives attempts, so that a restart finds it warm. */
export class WorkerActor implements WorkerApi {
  readonly #host: WorkerHost;
  readonly #supervisor: SupervisorApi;
  readonly #loadJob: () => Promise<JobDefinition>;
  #job: JobDefinition | undefined;
  #prepared: Graph | undefined;
  #current: ThreadAttempt | undefined;

  constructor(host: WorkerHost, supervisor: SupervisorApi, loadJob: () => Promise<JobDefinition>) {
    this.#host = host;
    this.#supervisor = supervisor;
    this.#loadJob = loadJob;
  }

  async load(): Promise<void> {
    this.#job = await this.#loadJob();
  }

  async prepare({ args, steps }: { args: Uint8Array; steps: StepShape[] }): Promise<void> {
    this.#prepared = this.#build(args, steps);
  }

  async deploy(deployment: Deployment): Promise<boolean> {
    const graph = this.#prepared ?? this.#build(deployment.args, deployment.plan.steps);
    this.#prepared = undefined;
    this.#current = new ThreadAttempt(this.#host, this.#supervisor, deployment, graph);
    return this.#current.open();
  }

  async start(attempt: number): Promise<void> {
    // Downstream first, so that what a source has sent is drained before it sends more.
    this.#current?.scheduler.start(
      this.#subtasksOf(attempt)
        .map((subtask) => (this.#host.isUnwatched ? subtask : subtask.meter))
        .reverse(),
    );
  }

  async inject(attempt: number, barrier: Barrier): Promise<void> {
    for (const subtask of this.#subtasksOf(attempt)) subtask.inject(barrier);
  }

  async abort(attempt: number, checkpointId: number): Promise<void> {
    for (const subtask of this.#subtasksOf(attempt)) subtask.abort(checkpointId);
  }

  async complete(attempt: number, checkpointId: number): Promise<boolean> {
    const emitted = this.#subtasksOf(attempt).map((subtask) => subtask.complete(checkpointId));
    return (await Promise.all(emitted)).includes(true);
  }

  async setSinkLevel(attempt: number, level: SinkLevel): Promise<void> {
    if (this.#current?.deployment.attempt === attempt) this.#current.setSinkLevel(level);
  }

  async endSource(attempt: number, chain: number): Promise<void> {
    for (const subtask of this.#subtasksOf(attempt)) if (subtask.chainIndex === chain) subtask.end();
  }

  async call(attempt: number, chain: number, subtask: number, calls: Call[]): Promise<void> {
    for (const own of this.#subtasksOf(attempt))
      if (own.chainIndex === chain && own.index === subtask) own.chain.receiver?.calls.add(calls);
  }

  query(step: number, subtask: number, state: string, key: KeyId): Promise<Uint8Array> {
    return this.#read(step, subtask, (store) => encodeValue(store.peek(state, key)));
  }

  scan(step: number, subtask: number, { state, after, limit }: PageRequest): Promise<Page> {
    return this.#read(step, subtask, (store) =>
      store.page(state, after, limit).map(([key, value]): Page[number] => [key, encodeValue(value)]),
    );
  }

  async #read<T>(step: number, subtask: number, read: (store: KeyedStore) => T): Promise<T> {
    const current = this.#current;
    const chain = current?.deployment.plan.chainOf[step];
    const own = current?.subtasks.find(({ chainIndex, index }) => chainIndex === chain && index === subtask);
    const isOpen = own && (await Promise.allSettled([current?.opening.get(own)]))[0].status === "fulfilled";
    const store = isOpen && current === this.#current && own.chain.steps[0].state.keyed;
    if (!store) throw new WeirflowError("RESTARTING", "The job is restarting.");
    return read(store);
  }

  async ping(): Promise<SubtaskStats[]> {
    return (this.#current?.subtasks ?? []).map(({ meter }) => meter.stats());
  }

  async sample(step: number): Promise<RecordSample[]> {
    return (this.#current?.subtasks ?? []).flatMap(({ meter }) => meter.sample(step));
  }

  async close(): Promise<boolean> {
    const closing = this.#current;
    this.#current = undefined;
    return closing?.close() ?? true;
  }

  #build(args: Uint8Array, expected: StepShape[]): Graph {
    const graph = buildGraph(this.#job as JobDefinition, decodeValue(args));
    const difference = differenceOf(expected, shapeOf(graph));
    if (!difference) return graph;
    throw misuse(
      `The job builds a different graph in each thread: ${difference}. ` +
        "Its steps may depend on its arguments, but not on chance, the clock or the thread. " +
        "If its code has been edited since this process loaded it, start a new process.",
    );
  }

  #subtasksOf(attempt: number): Subtask[] {
    return this.#current?.deployment.attempt === attempt ? this.#current.subtasks : [];
  }
}
