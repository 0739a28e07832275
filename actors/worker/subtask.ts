import { crc32 } from "node:zlib";
import type { Work } from "../../src/base/backpressure.ts";
import { deferred } from "../../src/base/deferred.ts";
import { STAGE } from "../../src/checkpoint/ending.ts";
import { journalSource } from "../../src/connectors/host/journal-source.ts";
import type { DeadLetter } from "../../src/contracts/reporting.ts";
import type { Gate } from "../../src/exchange/gate.ts";
import type { Input } from "../../src/exchange/input.ts";
import type { Barrier } from "../../src/exchange/messages.ts";
import { SourceInput } from "../../src/operators/source-input.ts";
import type { FaultSite } from "../faults/injector.ts";
import type { Failure } from "../messages.ts";
import { BarrierWait } from "./barrier-wait.ts";
import { shareBlocks } from "./blocks/sharing.ts";
import type { BlockWorker } from "./blocks/worker.ts";
import { Chain, type Signals } from "./chain.ts";
import { CheckpointProgress } from "./checkpoint-progress.ts";
import { InFlightStore } from "./in-flight.ts";
import type { MessageReceiver } from "./messaging.ts";
import { Meter } from "./meter.ts";
import type { Runnable } from "./scheduler.ts";
import type { StepOwner, StepRuntime } from "./step-runtime.ts";
import { STRIDE_MS, Stride } from "./stride.ts";
import type { ThreadContext } from "./thread-context.ts";

/** A control message in progress. It yields wherever the chain has to settle before it goes on. */
type ControlMessage = Iterator<void, void>;

const PROMISE_STRIDE = 15;
/** Upkeep of keyed state: how long it rests while records come, and once they have stopped. */
const MAINTENANCE_EVERY_MS = 100;
const IDLE_MAINTENANCE_EVERY_MS = 1000;

/**
 * The actor that runs one parallel instance of a chain. Records come from its input, and all else
 * through its mailbox; it handles one message at a time, and control messages only while no step
 * is in the middle of a record.
 */
export class Subtask implements Runnable, StepOwner {
  held = 0;
  readonly index: number;
  readonly chainIndex: number;
  readonly thread: ThreadContext;
  readonly chain: Chain;
  readonly splits: SourceInput | undefined;
  readonly deadLetters: (DeadLetter & { step: string })[] = [];
  readonly turnMs: number;
  readonly wake: () => void;
  readonly site: FaultSite;
  readonly meter: Meter = new Meter(this);
  gate: Gate | undefined;
  blockWorker: BlockWorker | undefined;
  #input!: Input;
  readonly #mailbox: ControlMessage[] = [];
  /** The control messages that steps have posted to themselves, until they are begun. */
  readonly #posted = new Map<ControlMessage, StepRuntime>();
  readonly #stride = new Stride();
  /** Until when the subtask may go on from promise to promise, without a trip through the event loop. */
  #proceedUntil: number | undefined;
  /** How many more it may take before it looks at the clock, as it last did at `clockedAt`. */
  #unclocked = 0;
  #clockedAt = 0;
  #reading = true;
  /** The full sinks for which its source waits. */
  readonly #pausedFor = new Set<string>();
  /** Its steps that can be full, and whether each is. */
  readonly #levels = new Map<StepRuntime, boolean>();
  readonly #wait: BarrierWait;
  #inFlight: InFlightStore | undefined;
  /** Its barrier is out, and its snapshot waits for the barriers of those that send it messages. */
  #awaited: number | undefined;
  #isMessagesTurn = false;
  readonly #progress: CheckpointProgress;
  /** Barriers and commits that are in the mailbox. */
  #checkpointMessages = 0;
  /** At a source, the barrier that waits for the end of a transaction. */
  #heldBarrier: Barrier | undefined;
  #promisesKept = 0;
  #snapshotting: Promise<void> | undefined;

  constructor(thread: ThreadContext, chainIndex: number, index: number) {
    this.thread = thread;
    this.chainIndex = chainIndex;
    this.index = index;
    this.wake = thread.scheduler.wake;
    this.chain = new Chain(this, chainIndex);
    this.#wait = new BarrierWait(thread, this.chain.outlets);
    const { source, id } = thread.graph.steps[thread.deployment.plan.chains[chainIndex].steps[0]];
    const { supervisor, deployment } = thread;
    const steps = deployment.plan.chains[chainIndex].steps.map((step) => deployment.plan.steps[step].id);
    this.site = { steps, subtask: index, isSource: source !== undefined };
    this.splits =
      source &&
      new SourceInput(
        "feed" in source
          ? journalSource({
              read: (from, wait) => this.exempt(supervisor.readJournal(id, from, wait)),
              trim: (before) => supervisor.trimJournal(deployment.attempt, id, before),
            })
          : source,
        {
          wake: this.wake,
          assignSplits: thread.host.assignSplits,
          drained: () => thread.report({ kind: "drained", chain: chainIndex, subtask: index }),
        },
      );
    this.#progress = new CheckpointProgress(thread, {
      isBehind: () =>
        this.#checkpointMessages > 0 ||
        this.#heldBarrier !== undefined ||
        this.gate?.hasInputBeforeBarrier === true,
      workDone: () => this.chain.traffic + this.#promisesKept,
    });
    // Sources get shorter turns than the steps that drain them, which keeps queues short.
    this.turnMs = source ? 0.25 : 1;
  }

  async open(): Promise<void> {
    const signals: Signals = {
      barrier: (barrier) => this.#onBarrier(barrier),
      caughtUp: (side) => this.#send(this.#catchUp(side)),
      // A step with an address ends when its barriers say so.
      end: () => this.chain.receiver ?? this.end(),
    };
    if (this.splits) await this.chain.openFromSource(this.splits, signals);
    else this.gate = await this.chain.openFromEdges(signals, (id) => this.#wait.overdue === id);
    this.#input = this.splits ?? (this.gate as Gate);
    if (this.splits && this.chain.sharesBlocks) this.blockWorker = shareBlocks(this, this.splits, this.chain);
    for (const step of this.chain.steps) if (step.operator?.isFull) this.#levels.set(step, false);
    const [head] = this.chain.steps;
    if (this.chain.receiver) this.#levels.set(head, false);
    if (!this.splits && head.step.inputs.length === 0) signals.caughtUp(0);
    if (head.state.keyed) this.#maintainLater(head, MAINTENANCE_EVERY_MS);
    this.#inFlight = this.gate && new InFlightStore(this, head, this.gate.overtaken);
    await this.#inFlight?.restore().catch(head.fail);
  }

  watch<T>(promise: PromiseLike<T>): Promise<T> {
    return this.thread.host.watch(promise);
  }

  exempt<T>(promise: Promise<T>): Promise<T> {
    return this.thread.host.exempt?.(promise) ?? promise;
  }

  fail(error: unknown, where: Omit<Failure, "error">): void {
    this.thread.fail(error, where);
  }

  origin(): string | undefined {
    return this.splits?.origin();
  }

  post(step: StepRuntime, task: () => Work): void {
    const message = this.#inTurn([step], () => {
      this.#posted.delete(message);
      return task();
    });
    this.#posted.set(message, step);
    this.#send(message);
  }

  /** A checkpoint has begun. Only a subtask with no input stream takes the barrier from here. */
  inject(barrier: Barrier): void {
    this.#progress.onBegin(barrier.checkpointId);
    this.#wait.onBegin(barrier);
    this.wake();
    if (this.chain.steps[0].step.inputs.length > 0) return;
    // One that is still held has been aborted.
    this.#heldBarrier = this.splits?.inTransaction ? barrier : undefined;
    if (!this.#heldBarrier) this.#onBarrier(barrier);
  }

  abort(checkpointId: number): void {
    this.gate?.alignment.abort(checkpointId);
    this.chain.receiver?.gate.pass(checkpointId);
    this.#wait.onAbort(checkpointId);
    this.wake();
  }

  /** Only sources pause. A stall further on would hold up the very checkpoint that makes room. */
  setPaused(sink: string, isPaused: boolean): void {
    if (isPaused) this.#pausedFor.add(sink);
    else this.#pausedFor.delete(sink);
    this.wake();
  }

  /** Resolves once every step has heard of it, with whether that made one emit. */
  complete(checkpointId: number): Promise<boolean> {
    const done = deferred<boolean>();
    this.#checkpointMessages++;
    this.#progress.onCommit();
    this.#wait.setCommitting(true);
    this.#send(this.#commit(checkpointId, done.resolve));
    return done.promise;
  }

  end(): void {
    this.#send(this.#end());
  }

  turn(deadline: number): boolean {
    const { host, scheduler } = this.thread;
    let worked = false;
    this.#proceedUntil = undefined;
    try {
      scheduler.now = host.now();
      let before = host.elapsed();
      this.#stride.resume(before);
      for (; ; worked = true) {
        if (!this.#step()) break;
        const now = host.elapsed();
        this.#stride.took(before, now);
        if (now >= deadline || this.thread.scheduler.stopped) return this.#afterTurn(true);
        before = now;
      }
      // Out of work, so a quiet stream's records leave at once.
      this.flush();
    } catch (error) {
      this.chain.steps[0].fail(error);
    }
    return this.#afterTurn(worked);
  }

  #afterTurn(worked: boolean): boolean {
    this.#progress.afterTurn();
    if (this.#levels.size > 0) this.#reportLevels();
    return this.blockWorker?.turn() || worked;
  }

  #reportLevels(): void {
    for (const [step, wasFull] of this.#levels) {
      const isAddress = step.operator?.messages !== undefined;
      const isFull = (isAddress ? this.chain.receiver?.isCrowded : step.operator?.isFull?.()) === true;
      if (isFull === wasFull) continue;
      this.#levels.set(step, isFull);
      const level = {
        kind: "sink-level",
        step: step.step.index,
        subtask: this.index,
        isFull,
        isAddress,
      } as const;
      // Word through the supervisor takes long enough for thousands of records.
      this.thread.setSinkLevel(level);
      this.thread.report(level);
    }
  }

  stillCommitting(): void {
    this.#progress.onWritten();
  }

  /** Many async handlers never really wait, and a turn for each record would cost ten times the record. */
  proceed(): void {
    const { scheduler } = this.thread;
    this.#promisesKept++;
    this.wake();
    if (!this.#mayProceed() || scheduler.stopped) return;
    try {
      if (this.held === 0 || (this.#step() && !scheduler.stopped)) this.#step();
    } catch (error) {
      this.chain.steps[0].fail(error);
    }
  }

  #mayProceed(): boolean {
    if (this.#proceedUntil !== undefined && this.#unclocked-- > 0) return true;
    const { host, scheduler } = this.thread;
    const now = host.elapsed();
    if (this.#proceedUntil === undefined) {
      this.#proceedUntil = now + this.turnMs;
      scheduler.now = host.now();
    }
    const hasTime = now < this.#proceedUntil;
    this.#unclocked = hasTime && now - this.#clockedAt < STRIDE_MS ? PROMISE_STRIDE : 0;
    this.#clockedAt = now;
    return hasTime;
  }

  flush(): void {
    if (this.#input.begun) this.chain.flush();
  }

  /** Promises of handlers that have not returned yet. */
  pending(): Promise<void>[] {
    return this.chain.steps.flatMap((step) => step.backpressure.waiting ?? []);
  }

  /** Closes all that has opened, upstream first. One step's error does not keep the next from closing. */
  async close(): Promise<void> {
    this.thread.injector?.reach("close", this.site);
    await this.blockWorker?.close().catch((error) => this.chain.steps[0].warn("Closing failed", error));
    for (const step of this.chain.steps) {
      const closing = async () => (step.step.source ? this.splits?.close() : step.operator?.close?.());
      await this.watch(closing()).catch((error) => step.warn("Closing failed", error));
      await step.state?.close();
    }
  }

  #onBarrier(barrier: Barrier): void {
    this.#checkpointMessages++;
    this.#send(this.#checkpoint(barrier));
  }

  #send(message: ControlMessage): void {
    this.#mailbox.push(message);
    this.wake();
  }

  /** Does one piece of work: held work first, then control messages, then input. */
  #step(): boolean {
    if (this.held > 0) return this.#resumeLast() || this.#makeRoom();
    if (!this.#input.begun) return this.#input.feed(this.#stride.records);
    if (this.#mailbox.length === 0 && this.#heldBarrier) return this.#finishTransactions(this.#heldBarrier);
    const { receiver } = this.chain;
    if (this.#mailbox.length === 0)
      return this.#reading && !this.#wait.isHalted && (receiver ? this.#takeTurns(receiver) : this.#read());
    if (this.#awaited !== undefined && receiver?.gate.awaits(this.#awaited)) return false;
    const message = this.#mailbox[0];
    if (message.next().done) this.#mailbox.shift();
    return true;
  }

  /** New input waits for the messages that earlier input led to, unless a barrier is behind it. */
  #read(): boolean {
    if (this.#pausedFor.size > 0) return false;
    const mustWait = this.chain.sender.credit.stalls !== 0 && !this.#wait.isWaiting;
    return !mustWait && this.#input.feed(this.#stride.records);
  }

  /** Neither messages nor records can starve the other. */
  #takeTurns(receiver: MessageReceiver): boolean {
    if (this.#isMessagesTurn || !this.#read()) {
      if (receiver.feed(this.#stride.records)) {
        this.#isMessagesTurn = false;
        return true;
      }
      return this.#isMessagesTurn && this.#read();
    }
    this.#isMessagesTurn = true;
    return true;
  }

  #finishTransactions(barrier: Barrier): boolean {
    if (this.splits?.inTransaction) return this.splits.finishTransactions(this.#stride.records);
    this.#heldBarrier = undefined;
    this.#onBarrier(barrier);
    return true;
  }

  #resumeLast(): boolean {
    const { steps } = this.chain;
    for (let at = steps.length - 1; at >= 0; at--) if (steps[at].resume()) return true;
    return false;
  }

  /**
   * A full step, such as `mapAsync`, empties itself by a control message, which held work before it would wait for in vain.
   * Its message may pass a checkpoint's: with a step before it held, it has yet to take its snapshot.
   */
  #makeRoom(): boolean {
    if (this.#posted.size === 0) return false;
    for (const [message, step] of this.#posted) {
      if (!step.backpressure.holdsOthersUp) continue;
      this.#mailbox.splice(this.#mailbox.indexOf(message), 1);
      message.next();
      return true;
    }
    return false;
  }

  /** Each step finishes, and the chain settles, before the next step begins. */
  *#inTurn(steps: StepRuntime[], task: (step: StepRuntime) => Work): Generator<void, void> {
    for (const step of steps) {
      step.run(() => task(step));
      yield;
    }
  }

  *#checkpoint(barrier: Barrier): Generator<void, void> {
    const { checkpointId, timestamp } = barrier;
    const { steps, receiver } = this.chain;
    this.thread.injector?.reachBarrier(barrier.last, this.site);
    // Only an aborted checkpoint leaves a snapshot running this long.
    const earlier = this.#snapshotting;
    if (earlier) yield* this.#inTurn([steps[0]], () => this.exempt(earlier));
    if (receiver) yield* this.#endAsTold(barrier, receiver);
    yield* this.#inTurn(steps, (step) =>
      step.step.source
        ? this.splits?.beforeSnapshot(checkpointId)
        : step.operator?.beforeSnapshot?.({ checkpointId, timestamp }),
    );
    this.chain.sendAll(barrier);
    if (receiver) {
      this.#awaited = checkpointId;
      yield;
      this.#awaited = undefined;
      receiver.gate.storeBefore(barrier);
    }
    this.#wait.onSnapshot(barrier);
    this.#checkpointMessages--;
    this.#progress.onSnapshot(checkpointId);
    if (barrier.last && this.splits) this.#reading = false;
    this.#snapshotting = this.#snapshot(barrier).then(() => {
      this.#snapshotting = undefined;
    }, steps[0].fail);
  }

  /** All that it reports is fixed before its first `await`. */
  async #snapshot({ checkpointId, portable }: Barrier): Promise<void> {
    const { supervisor, deployment, output } = this.thread;
    const write = (bytes: Uint8Array) =>
      supervisor
        .writeBlob(deployment.attempt, checkpointId, bytes, crc32(bytes))
        .finally(() => this.#progress.onWritten());
    const link = (path: string, length: number) =>
      supervisor
        .linkFile(deployment.attempt, checkpointId, path, length)
        .finally(() => this.#progress.onWritten());
    const recordsRead = this.splits ? this.chain.steps[0].records : 0;
    const skipped = this.splits?.takeSkipped() ?? 0;
    const alignmentMs = this.meter.alignmentMs();
    const busy = this.chain.steps.flatMap(({ step, operator }) => (operator?.inFlight?.() ? step.index : []));
    if (this.gate?.overtaken.isEmpty === false) busy.push(this.chain.steps[0].step.index);
    const routed = this.deadLetters.splice(0);
    // What a checkpoint covers is never printed again, so it has to be out first.
    const printed = output.flush();
    const request = { checkpointId, portable, write, link };
    const [inFlight, ...steps] = await Promise.all([
      this.#inFlight?.snapshot(request),
      ...this.chain.steps.map((step) => step.snapshot(request)),
    ]);
    const deadLetters =
      routed.length > 0 ? routed.map((await this.watch(import("../../src/codec/json.ts"))).toJsonLine) : [];
    await printed;
    const { chainIndex: chain, index: subtask } = this;
    const counts = { deadLetters, skipped, recordsRead, alignmentMs, busy };
    this.thread.report({ kind: "snapshot", checkpointId, chain, subtask, steps, inFlight, ...counts });
    this.thread.injector?.reach("after-snapshot", this.site);
  }

  *#commit(checkpointId: number, done: (emitted: boolean) => void): Generator<void, void> {
    const { injector } = this.thread;
    const { traffic } = this.chain;
    const isLost = injector?.reach("before-commit", this.site);
    for (const step of isLost ? [] : this.chain.steps) {
      step.run(() =>
        step.step.source
          ? this.splits?.checkpointComplete(checkpointId)
          : step.operator?.checkpointComplete?.(checkpointId),
      );
      injector?.reach("during-commit", step.site);
      yield;
    }
    this.#checkpointMessages--;
    this.#progress.onCommitted();
    this.#wait.setCommitting(false);
    this.#reportLevels();
    done(this.chain.traffic > traffic);
  }

  *#catchUp(side: number): Generator<void, void> {
    const [head] = this.chain.steps;
    yield* this.#inTurn([head], () => head.operator?.caughtUp?.(side));
    if (this.gate?.allCaughtUp === false) return;
    this.chain.sendAll({ kind: "caught-up" });
    if (this.gate) this.thread.report({ kind: "caught-up", chain: this.chainIndex, subtask: this.index });
  }

  /** Timers fire before each snapshot from the first stage on, since messages may set more. */
  *#endAsTold(barrier: Barrier, receiver: MessageReceiver): Generator<void, void> {
    const [head, ...others] = this.chain.steps;
    const stage = barrier.stages?.[head.step.index] ?? STAGE.running;
    if (stage === STAGE.running) return;
    // No subtask is to get a message from a stage that it has yet to take itself.
    this.chain.sender.holdUntil(barrier);
    yield* this.#inTurn([head], () => head.operator?.messages?.fireTimers());
    if (stage >= STAGE.onEnd && receiver.stage < STAGE.onEnd && !head.hadEnded)
      yield* this.#inTurn([head], () => head.operator?.end?.());
    if (stage === STAGE.closed && receiver.stage < STAGE.closed) yield* this.#end(others);
    receiver.stage = Math.max(receiver.stage, stage);
  }

  /** The subtask lives on afterwards, to take part in checkpoints with the state that it has. */
  *#end(steps = this.chain.steps): Generator<void, void> {
    yield* this.#inTurn(steps, (step) => (step.hadEnded ? undefined : step.operator?.end?.()));
    this.thread.injector?.reach("end", this.site);
    this.chain.sendAll({ kind: "end" });
    this.thread.report({ kind: "ended", chain: this.chainIndex, subtask: this.index });
  }

  #maintainLater(step: StepRuntime, delayMs: number): void {
    const { records } = step;
    const restMs = () => (step.records === records ? IDLE_MAINTENANCE_EVERY_MS : MAINTENANCE_EVERY_MS);
    const maintain = () => this.#maintainLater(step, step.state.maintain() ? 1 : restMs());
    this.thread.after(delayMs, () => this.post(step, maintain), "chore");
  }
}
