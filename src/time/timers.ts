import type { ValueState } from "../contracts/state.ts";
import type { NamespacedStates, StepState } from "../state/step-state.ts";
import { type Owner, TimerQueue } from "./timer-queue.ts";
import { WriteBuffer } from "./write-buffer.ts";

/** Where timers are kept for checkpoints. Each call is about the current key, if there are keys. */
interface TimerStore {
  /** Returns a hint at where the timer is, or -1 if it was set already. `count` is how many there are. */
  add(time: number, count: number): number;
  /** Returns whether it was set. A wrong hint only costs time. */
  remove(time: number, hint: number): boolean;
  all(): Iterable<Owner & { namespace: number }>;
}

const MAX_BUFFERED = 131_072;

/**
 * One entry of keyed state for each timer, so that timers are incremental and follow their keys. A timer
 * gets its entry when it has lived long, or at the next snapshot.
 */
class KeyedTimerStore implements TimerStore {
  private readonly states: NamespacedStates;
  private readonly name: string;
  private readonly state: ValueState<number>;
  private readonly writeBuffer: WriteBuffer;
  /** State has no timer after this. */
  private latestSaved = Number.POSITIVE_INFINITY;

  constructor(current: Owner, states: NamespacedStates, name: string) {
    this.states = states;
    this.name = name;
    this.state = states.value(name);
    this.writeBuffer = new WriteBuffer({
      current,
      fields: 0,
      maxCapacity: MAX_BUFFERED,
      save: (time) => this.save(time),
    });
    states.beforeSnapshot(() => this.writeBuffer.saveAll());
  }

  add(time: number, count: number): number {
    if (this.writeBuffer.newest(time) >= 0 || this.isSaved(time)) return -1;
    if (count < MAX_BUFFERED) return this.writeBuffer.add(time);
    // So many timers live too long to fire from the buffer, and would only lengthen a snapshot's pause.
    this.save(time);
    return 0;
  }

  remove(time: number, hint: number): boolean {
    const { writeBuffer } = this;
    writeBuffer.readAhead(hint);
    const entry = writeBuffer.isAt(hint, time) ? hint : writeBuffer.newest(time);
    if (entry >= 0) {
      writeBuffer.remove(entry);
      return true;
    }
    if (!this.isSaved(time)) return false;
    this.state.clear();
    return true;
  }

  *all() {
    this.writeBuffer.saveAll();
    this.latestSaved = Number.NEGATIVE_INFINITY;
    for (const timer of this.states.scan(this.name)) {
      this.latestSaved = Math.max(this.latestSaved, timer.namespace);
      yield timer;
    }
  }

  private isSaved(time: number): boolean {
    if (time > this.latestSaved) return false;
    this.states.namespace = time;
    return this.state.value() !== undefined;
  }

  private save(time: number): void {
    this.states.namespace = time;
    this.state.update(0);
    if (time > this.latestSaved) this.latestSaved = time;
  }
}

function unkeyedTimerStore(state: StepState, name: string): TimerStore {
  const times: Set<number> = new Set(state.operator.checkpointed(name, (): Iterable<number> => times));
  return {
    add: (time) => (times.size < times.add(time).size ? 0 : -1),
    remove: (time) => times.delete(time),
    all: () => Array.from(times, (namespace) => ({ key: undefined, hash: 0, namespace })),
  };
}

/** Deleted timers stay in the queue until there are this many more of them than live ones. */
const MAX_EXCESS_DELETED = 65_536;

/** The timers of one time domain: at most one for each key and time. */
export class Timers {
  readonly queue: TimerQueue;
  size = 0;
  private readonly current: Owner;
  private readonly store: TimerStore;

  constructor(state: StepState, name: string) {
    this.queue = new TimerQueue(state.keyed);
    this.current = state.current;
    this.store = state.keyed
      ? new KeyedTimerStore(state.current, state.keyed.namespaced(), name)
      : unkeyedTimerStore(state, name);
    this.rebuildQueue();
  }

  set(time: number): void {
    const hint = this.store.add(time, this.size);
    if (hint < 0) return;
    this.size++;
    this.queue.add(time, this.current, hint);
  }

  delete(time: number): void {
    if (this.store.remove(time, 0) && this.queue.size > 2 * --this.size + MAX_EXCESS_DELETED)
      this.rebuildQueue();
  }

  /** Removes the queue's first timer and makes its key current. Returns false if it had been deleted. */
  take(): boolean {
    if (!this.store.remove(this.queue.take(this.current), this.queue.note)) return false;
    this.size--;
    return true;
  }

  private rebuildQueue(): void {
    this.queue.clear();
    for (const timer of this.store.all()) this.queue.add(timer.namespace, timer);
    this.size = this.queue.size;
  }
}
