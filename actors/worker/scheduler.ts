import { deferred } from "../../src/base/deferred.ts";
import type { ThreadLoad } from "../../src/exchange/linger.ts";
import type { Port, WorkerHost } from "../host.ts";

export interface Runnable {
  /** Works until about `deadline`. Returns false if there was nothing to do. */
  turn(deadline: number): boolean;
  /** Sends what waits in unfinished batches. */
  flush(): void;
  /** How long a turn is. */
  readonly turnMs: number;
}

/** The thread goes back to its event loop this often, so that control calls and I/O are seen. */
const SLICE_MS = 4;
/** With more, queues are long enough to last a slice, and what it posts to one thread had better leave together. */
const MOST_POLLED_PORTS = 4;
/** The times that bound queues leave room for this many. */
const THREADS_PER_CORE = 4;

/** Shares one thread among its subtasks. An idle thread sleeps until something wakes it. */
export class Scheduler implements ThreadLoad {
  /** Processing time, as of the current turn. */
  now: number;
  stopped = false;
  /** From when a slice ends with work left, or a lane has no credit, until the thread has nothing left to wait for. */
  isSaturated = false;
  readonly stretch: number;
  readonly #host: WorkerHost;
  readonly #polled: Port[];
  #runnables: Runnable[] = [];
  #scheduled = false;
  #woken = false;
  #stalledLanes = 0;

  /** `threads` are those that the job's subtasks share. A step's own threads mostly wait. */
  constructor(host: WorkerHost, ports: Port[], threads = 1) {
    this.#host = host;
    this.#polled = ports.length <= MOST_POLLED_PORTS ? ports : [];
    this.stretch =
      threads > THREADS_PER_CORE ? Math.max(1, threads / THREADS_PER_CORE / (host.cores ?? threads)) : 1;
    this.now = host.now();
  }

  start(runnables: Runnable[]): void {
    this.#runnables = runnables;
    this.wake();
  }

  countStalled(change: 1 | -1): void {
    this.#stalledLanes += change;
    this.isSaturated = true;
  }

  elapsed(): number {
    return this.#host.elapsed();
  }

  wakeAfter(delayMs: number, callback: () => void): void {
    this.#host.after(delayMs, () => {
      callback();
      this.wake();
    });
  }

  readonly wake = (): void => {
    this.#woken = true;
    if (this.#scheduled) return;
    this.#scheduled = true;
    this.#host.defer(this.#slice);
  };

  /** Resolves after the thread has had a turn at other work. */
  readonly breathe = (): Promise<void> => {
    const { promise, resolve } = deferred();
    this.#host.defer(resolve);
    return promise;
  };

  readonly #slice = (): void => {
    const host = this.#host;
    const end = host.elapsed() + SLICE_MS;
    let busy = true;
    while (busy && !this.stopped) {
      this.#woken = false;
      busy = false;
      for (const port of this.#polled) port.poll();
      for (const runnable of this.#runnables) {
        if (!this.stopped && runnable.turn(host.elapsed() + runnable.turnMs)) busy = true;
      }
      busy ||= this.#woken;
      if (host.elapsed() >= end) break;
    }
    if (this.stopped) return;
    // A busy sender may fill some of its batches slowly, and they must not wait for that.
    if (busy) for (const runnable of this.#runnables) runnable.flush();
    const wasSaturated = this.isSaturated;
    this.isSaturated = busy || this.#stalledLanes > 0;
    this.#scheduled = false;
    // Once the thread has caught up, one more round sends what has lingered.
    if (busy || (wasSaturated && !this.isSaturated)) this.wake();
  };
}
