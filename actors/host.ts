import type { Storage } from "../src/checkpoint/storage.ts";
import type { StorageOptions } from "../src/checkpoint/stores/open.ts";
import type { Fault, FaultPoint } from "../src/contracts/faults.ts";
import type { Envelope } from "../src/exchange/messages.ts";
import type { SendTo } from "../src/operators/operator.ts";
import type { assignSplits } from "../src/operators/split-assignment.ts";
import type { KeyContext } from "../src/state/step-state.ts";
import type { FaultSite } from "./faults/injector.ts";
import type { Failure, SupervisorApi, WorkerApi } from "./messages.ts";

/**
 * All that the supervisor and the workers know of the world. Worker threads are one host, and the
 * seeded simulator is the other; the protocol code cannot tell them apart.
 */
export interface Clock {
  /** Milliseconds since 1970. */
  now(): number;
  /** Milliseconds on a clock that never goes back. */
  elapsed(): number;
  /**
   * Returns a function that cancels the call. A `chore` is upkeep that repeats for ever and may come
   * late: the simulator does not wake for one, which lets it skip idle hours.
   */
  after(delayMs: number, callback: () => void, kind?: "chore"): () => void;
}

/** What injected faults need of a host. */
export interface FaultHost {
  /** Ends the calling thread. */
  die(): void;
  /** Ends the process. */
  kill(): void;
  /** Keeps the calling thread from running. */
  stall(delayMs: number): void;
  /** Strikes somewhere inside the next write, where the host can see inside one. */
  breakDisk?(how: "tear" | "kill"): void;
  /** A simulated thread that has died may still be unwinding, and must reach no further point. */
  isDead?(): boolean;
  /** Told of each point that is reached, and again for each fault that fires there. */
  observe?(point: FaultPoint, site: FaultSite | undefined, fired?: Fault, recordsCheckpointed?: number): void;
}

/** One end of a direct, ordered link between two workers. */
export interface Port {
  post(envelope: Envelope): void;
  /** What was posted earlier is delivered too. */
  listen(receive: (envelope: Envelope) => void): void;
  /** May deliver what has arrived, without a trip through the event loop. */
  poll(): void;
  close(): void;
}

/** A port on its way from the supervisor to a worker. Only the host knows what it is. */
export type PortHandle = unknown;

/** Stands between a subtask's actors and the channels for their messages. */
export interface MessageScrambler {
  wrap(send: SendTo, sender: () => KeyContext): SendTo;
  releaseAll(): void;
}

export interface WorkerHost extends Clock {
  /** Calls back once the thread has seen to its messages and timers. */
  defer(callback: () => void): void;
  /** Marks a wait for something outside the engine, during which simulated time stands still. */
  watch<T>(promise: PromiseLike<T>): Promise<T>;
  /** Marks a wait for the engine itself, on which one watched promise depends: time goes on for it. */
  exempt?<T>(promise: Promise<T>): Promise<T>;
  readonly faults?: FaultHost;
  /** How many threads can run at once, if there is a limit. */
  readonly cores?: number;
  /** Deals a source's splits where its subtasks do not start together. */
  readonly assignSplits?: typeof assignSplits;
  /** How long an ending attempt waits for its handlers, where killing the thread would hurt other attempts. */
  readonly handlerGraceMs?: number;
  /** Nobody can ask for the job's status, so turns need not be measured. */
  readonly isUnwatched?: boolean;
  /** Checks that a real job makes on a sample, such as for shared objects, are made every time. */
  readonly checksEverything?: boolean;
  /** Told of each failure, also of one that comes after its attempt has ended and so fails nothing. */
  readonly onFailure?: (failure: Failure) => void;
  /** A small number by chance, in the place of the measured sizes of blocks and of what comes of them. */
  readonly tinyBlock?: () => number;
  /** For a host that delays and reorders messages. It calls `wake` when it has let some go. */
  scrambler?(wake: () => void): MessageScrambler;
  openPort(handle: PortHandle): Port;
  /** The most records in a batch on a new channel. */
  maxBatch(local: boolean): number;
}

export interface WorkerThread {
  /** Calls reject once the thread is dead. */
  readonly api: WorkerApi;
  /** Resolves, with the cause, once the thread has stopped running. */
  readonly dead: Promise<Error>;
  kill(): void;
}

export interface SupervisorHost extends Clock {
  /** From 0 up to 1. */
  random(): number;
  readonly faults?: FaultHost;
  /** `heapBytes` limits the old generation of its JavaScript heap. */
  spawn(thread: number, supervisor: SupervisorApi, heapBytes: number | undefined): WorkerThread;
  /** Frees bytes that came from another thread now, and not at the next garbage collection. */
  release?(bytes: Uint8Array): void;
  createPorts(): [PortHandle, PortHandle];
  openStorage(location: string, options: StorageOptions): Promise<Storage>;
}

export function randomId(host: SupervisorHost): string {
  return Array.from({ length: 12 }, () => Math.floor(host.random() * 36).toString(36)).join("");
}

/** Resolves to false if the time runs out first. */
export function within(clock: Clock, timeoutMs: number, promise: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = clock.after(timeoutMs, () => resolve(false));
    const settled = () => {
      cancel();
      resolve(true);
    };
    promise.then(settled, settled);
  });
}
