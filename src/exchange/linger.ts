/** The sender's thread, as all its outlets see it. */
export interface ThreadLoad {
  /** It has more work than time, or a lane without credit. Records then wait in queues anyway. */
  readonly isSaturated: boolean;
  /**
   * 1, unless threads far outnumber the cores. A message then takes this many times as long as queues and periods
   * allow for. They are stretched by it, or batches would shrink until the messages were all the work.
   */
  readonly stretch?: number;
  /** Told when a lane runs out of credit (1), and when it has some again (-1). */
  countStalled(change: 1 | -1): void;
  elapsed(): number;
  /** Calls back after that long, and then has the outlets flushed. */
  wakeAfter(delayMs: number, callback: () => void): void;
}

/** A flush by all senders is a message for each pair of subtasks, so the period grows with the number of pairs. */
const MS_PER_PAIR = 1;
const MOST_MS = 750;
/** An outlet with fewer records and batches than this in a period is quiet. */
const QUIET_TRAFFIC = 64;

/**
 * Decides when an outlet's unfinished batches leave: at once, unless both the outlet and its thread are busy.
 * Then they leave once a period, since small batches would only make the thread busier.
 */
export class Linger {
  /** Records and batches sent in this period. */
  traffic = 0;
  readonly load: ThreadLoad;
  readonly #periodMs: number;
  #periodEnd = Number.NEGATIVE_INFINITY;
  #wasQuiet = true;
  #willWake = false;

  constructor(load: ThreadLoad, lanes: number) {
    this.load = load;
    this.#periodMs = lanes > 1 ? Math.min(MOST_MS, MS_PER_PAIR * lanes ** 2) * (load.stretch ?? 1) : 0;
  }

  /** Call it whenever all lanes are flushed. */
  startPeriod(): void {
    this.#periodEnd = this.load.elapsed() + this.#periodMs;
    this.#wasQuiet = this.traffic < QUIET_TRAFFIC;
    this.traffic = 0;
  }

  isDue(): boolean {
    const { load } = this;
    if (!load.isSaturated) return true;
    const now = load.elapsed();
    if (now >= this.#periodEnd) {
      this.startPeriod();
      return true;
    }
    if (this.#wasQuiet && this.traffic < QUIET_TRAFFIC) return true;
    if (!this.#willWake) {
      load.wakeAfter(Math.ceil(this.#periodEnd - now), () => {
        this.#willWake = false;
      });
    }
    this.#willWake = true;
    return false;
  }
}
