import type { ValueState } from "../api/state.ts";
import type { KeyId } from "../codec/key.ts";
import type { NamespacedStates, StepState } from "../state/step-state.ts";
import { FreshTimers } from "./fresh-timers.ts";
import { type Owner, TimerQueue } from "./timer-queue.ts";

/** Where timers are kept for checkpoints. Each call is about the current key, if there are keys. */
interface TimerStore {
  /** Both return whether anything changed. */
  add(time: number): boolean;
  remove(time: number): boolean;
  all(): Iterable<Owner & { namespace: number }>;
}

/**
 * One entry of keyed state for each timer, so that timers are incremental and follow their keys. A timer
 * gets its entry when it has lived long, or at the next snapshot.
 */
class KeyedTimerStore implements TimerStore {
  private readonly cursor: Owner;
  private readonly states: NamespacedStates;
  private readonly name: string;
  private readonly state: ValueState<number>;
  private readonly fresh = new FreshTimers((key, hash, time) => this.save(key, hash, time));
  /** State has no timer after this. */
  private latestSaved = Number.POSITIVE_INFINITY;

  constructor(cursor: Owner, states: NamespacedStates, name: string) {
    this.cursor = cursor;
    this.states = states;
    this.name = name;
    this.state = states.value(name);
    states.beforeSnapshot(() => this.fresh.saveAll());
  }

  add(time: number): boolean {
    if (this.fresh.has(time, this.cursor) || this.isSaved(time)) return false;
    this.fresh.add(time, this.cursor);
    return true;
  }

  remove(time: number): boolean {
    if (this.fresh.remove(time, this.cursor.key, this.cursor.hash)) return true;
    if (!this.isSaved(time)) return false;
    this.state.clear();
    return true;
  }

  *all() {
    this.fresh.saveAll();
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

  private save(key: KeyId, hash: number, time: number): void {
    const { cursor } = this;
    const { key: currentKey, hash: currentHash } = cursor;
    cursor.key = key;
    cursor.hash = hash;
    this.states.namespace = time;
    this.state.update(0);
    cursor.key = currentKey;
    cursor.hash = currentHash;
    if (time > this.latestSaved) this.latestSaved = time;
  }
}

function unkeyedTimerStore(state: StepState, name: string): TimerStore {
  const times: Set<number> = new Set(state.operator.checkpointed(name, (): Iterable<number> => times));
  return {
    add: (time) => times.size < times.add(time).size,
    remove: (time) => times.delete(time),
    all: () => Array.from(times, (namespace) => ({ key: undefined, hash: 0, namespace })),
  };
}

/** Deleted timers stay in the queue until there are this many more of them than live ones. */
const MAX_EXCESS_DELETED = 65_536;

/** The timers of one time domain: at most one for each key and time. */
export class Timers {
  readonly queue = new TimerQueue();
  size = 0;
  private readonly cursor: Owner;
  private readonly store: TimerStore;

  constructor(state: StepState, name: string) {
    this.cursor = state.cursor;
    this.store = state.keyed
      ? new KeyedTimerStore(state.cursor, state.keyed.namespaced(), name)
      : unkeyedTimerStore(state, name);
    this.rebuildQueue();
  }

  set(time: number): void {
    if (!this.store.add(time)) return;
    this.size++;
    this.queue.add(time, this.cursor);
  }

  delete(time: number): void {
    if (this.store.remove(time) && this.queue.size > 2 * --this.size + MAX_EXCESS_DELETED)
      this.rebuildQueue();
  }

  /** Removes the queue's first timer and makes its key current. Returns false if it had been deleted. */
  take(): boolean {
    if (!this.store.remove(this.queue.take(this.cursor))) return false;
    this.size--;
    return true;
  }

  private rebuildQueue(): void {
    this.queue.clear();
    for (const timer of this.store.all()) this.queue.add(timer.namespace, timer);
    this.size = this.queue.size;
  }
}
