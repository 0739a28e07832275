import type { Backpressure, Work } from "../base/backpressure.ts";
import type { StepState } from "../state/step-state.ts";
import type { SplitSet } from "./splits.ts";

/** What the graph says about the event time that reaches a step. */
export interface UpstreamTime {
  /** Its input can go idle and then come back. Otherwise idle input has been read to its end. */
  mayIdle: boolean;
  /** Its sources are known to end. */
  isFinite: boolean;
  /**
   * One clock's records reach it over several paths, which race. It then judges whether a record is
   * late by the watermark that the record's sender had, and so gets the answer that one path would give.
   */
  judgesBySender: boolean;
}

/** Messages between the subtasks of one step, outside the stream and outside checkpoints. */
export interface Peers {
  tell(subtask: number, value: unknown): void;
  /** Gets what was told earlier too. The listener runs outside the mailbox, and must not emit. */
  // biome-ignore lint/suspicious/noExplicitAny: each operator knows what its peers tell it
  listen(listener: (value: any) => void): void;
}

/** What watermarks and timers need of the subtask that they run in. */
export interface TimeContext {
  readonly subtask: number;
  readonly parallelism: number;
  /** Some input carries event time. */
  readonly timed: boolean;
  readonly upstream: UpstreamTime;
  /** The restored checkpoint overtook records on their way here, so the subtasks were at different watermarks. */
  readonly restoresInFlight?: boolean;
  /** Declare state before `create` resolves. */
  readonly state: StepState;
  readonly backpressure: Backpressure;
  /** The source's splits, if the step is chained to a source. */
  readonly splits: SplitSet | undefined;
  /** In a cluster: the step's other subtasks have attempts of their own, and `peers` does not reach them. */
  readonly isolated?: boolean;
  readonly peers: Peers;
  emitWatermark(time: number): void;
  /** In this attempt. */
  hasHadRecords(): boolean;
  /** A clock further on reads timestamps from what this step emits. */
  feedsClock(): boolean;
  /** All that the step emits is folded into windows, so state grows with those and not with each record. */
  onlyFeedsFolds?(): boolean;
  now(): number;
  /** Posts `task` after a delay. Returns a function that cancels it. */
  after(delayMs: number, task: () => Work): () => void;
}
