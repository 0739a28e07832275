/** What a sender may send before it has heard from the receiver. */
export const FIRST_CREDIT = 4;
/** A record larger than this costs more than one credit. */
const BYTES_PER_CREDIT = 128;

/** A barrier waits behind what is queued, so a queue holds only so much of its receiver's time, and of memory. */
interface Bound {
  records: number;
  ms: number;
}

/** For all of a subtask's channels together. */
const QUEUE: Bound = { records: 32_768, ms: 25 };
/** A slow receiver would run dry with so little, so a queue of a few records may hold more of its time. */
const SHORT_QUEUE: Bound = { records: 64, ms: 100 };
/** A message costs as much as hundreds of records, so a queue that many channels share has this much for each. */
const PER_CHANNEL: Bound = { records: 2048, ms: 12 };
const LONGEST_QUEUE: Bound = { records: 65_536, ms: 750 };
/** The drain rate is that of the receiver's recent work: about this many queues of it. */
const QUEUES_REMEMBERED = 4;
/**
 * What is queued cannot be taken back when a receiver turns slow, so a window has to be earned: it grows by a
 * share of what it carries. A quick start, such as a sink filling its buffer, then leaves a short queue.
 * A batch on every channel costs a message for each pair of subtasks, so with many pairs it grows in fewer steps.
 */
const GROWTH = { least: 1 / 16, perPair: 1 / 256, most: 4 };

export function costOf(count: number, bytes: number): number {
  return Math.max(count, Math.ceil(bytes / BYTES_PER_CREDIT));
}

/** Measures how fast a subtask drains its input, and sizes its channels' credit to that. */
export class DrainRate {
  readonly #channels: number;
  readonly #shared: Bound;
  readonly #queueMs: number;
  readonly #growth: number;
  #cost = 0;
  #busyMs = 0;
  #earned = 0;

  /** `stretch` is that of the thread's load. */
  constructor(channels: number, stretch = 1) {
    this.#channels = channels;
    this.#shared = {
      records: Math.min(LONGEST_QUEUE.records, PER_CHANNEL.records * channels),
      ms: Math.min(LONGEST_QUEUE.ms, PER_CHANNEL.ms * channels) * stretch,
    };
    this.#queueMs = Math.max(QUEUE.ms, this.#shared.ms);
    this.#growth = Math.min(GROWTH.most, Math.max(GROWTH.least, GROWTH.perPair * channels ** 2));
  }

  /** `busyMs` is how long the subtask had work, whether it ran, waited its turn or was stalled. */
  record(cost: number, busyMs: number): void {
    const memoryMs = QUEUES_REMEMBERED * this.#queueMs;
    const weightOfPast = memoryMs / (memoryMs + 2 * busyMs);
    this.#cost = this.#cost * weightOfPast + cost;
    this.#busyMs = this.#busyMs * weightOfPast + busyMs;
  }

  /** A channel's next window. It shrinks at once, and grows slowly. */
  window(current: number, used: number): number {
    this.#earned += used * this.#growth;
    const growth = Math.floor(this.#earned);
    this.#earned -= growth;
    const queued = Math.max(this.#fitting(SHORT_QUEUE), this.#fitting(QUEUE), this.#fitting(this.#shared));
    // The first batches may only have waited for their turn, which says nothing of the rate.
    const least = this.#busyMs < this.#queueMs ? Math.min(current, FIRST_CREDIT) : 1;
    return Math.max(least, Math.min(current + growth, Math.floor(queued / this.#channels)));
  }

  #fitting({ records, ms }: Bound): number {
    return Math.min(records, (this.#cost * ms) / Math.max(this.#busyMs, 1e-3));
  }
}
