import type { ErrorData } from "../src/base/error-data.ts";
import type { Segment } from "../src/checkpoint/journal.ts";
import type { BlobRef, StepSnapshot, SubtaskSnapshot } from "../src/checkpoint/manifest.ts";
import type { KeyId } from "../src/codec/key.ts";
import type { LogEntry } from "../src/contracts/options.ts";
import type { Run } from "../src/contracts/sink.ts";
import type { Barrier } from "../src/exchange/messages.ts";
import type { RecordSample, SubtaskStats } from "../src/metrics/stats.ts";
import type { Answer, Call } from "../src/operators/actor-calls.ts";
import type { CommitId } from "../src/operators/operator.ts";
import type { Plan } from "../src/plan/plan.ts";
import type { StepShape } from "../src/plan/shape.ts";
import type { BackendChoice } from "../src/state/step-state.ts";
import type { FaultPlan } from "./faults/ledger.ts";
import type { PortHandle } from "./host.ts";

/** All that a worker needs to run its share of one attempt. */
export interface Deployment {
  attempt: number;
  attemptId: string;
  run: Run;
  thread: number;
  plan: Plan;
  /** The job's arguments, as an encoded value. */
  args: Uint8Array;
  /** By step. */
  restored: (StepSnapshot | undefined)[];
  /** By step, the records that were in flight to it. */
  inFlight?: (StepSnapshot | undefined)[];
  exactlyOnce: boolean;
  /** Left out where barriers must not overtake. */
  overtakeAfterMs?: number;
  /** How often a subtask says that a slow checkpoint is advancing. */
  progressEveryMs: number;
  backend: BackendChoice;
  discardState: readonly string[];
  faults?: FaultPlan;
  /** By thread; none for this one. */
  ports: (PortHandle | undefined)[];
}

/** Where an attempt failed. A dead thread has no step, and the supervisor has neither. */
export interface Failure {
  error: ErrorData;
  step?: string;
  subtask?: number;
  thread?: number;
  /** Where the record in hand came from. */
  origin?: string;
  /** The ticket of the `tell` or `ask` whose handler was running. */
  call?: number;
}

/** One step's part in a subtask's snapshot. */
export interface StepReport {
  step: number;
  state: SubtaskSnapshot;
  /** Encoded values for the job's result, since the last snapshot. */
  collected: Uint8Array[];
}

export interface SnapshotReport {
  kind: "snapshot";
  checkpointId: number;
  chain: number;
  subtask: number;
  steps: StepReport[];
  /** The records that its barrier overtook, if it did. */
  inFlight?: SubtaskSnapshot;
  /** Lines of JSON, since the last snapshot. */
  deadLetters: string[];
  /** Unreadable records that its source has dropped since its last report. */
  skipped?: number;
  /** How many records the subtask has read from its source in this attempt. */
  recordsRead: number;
  alignmentMs: number;
  /** Its steps that had messages, records or calls in flight. */
  busy?: number[];
}

/** A sink holds as much as it may until its next commit, or has room again. */
export interface SinkLevel {
  kind: "sink-level";
  step: number;
  subtask: number;
  isFull: boolean;
  /** It is no sink, but an address with too many messages waiting, which no commit helps. */
  isAddress?: boolean;
}

/** What a subtask tells the supervisor. */
export type Report =
  | SnapshotReport
  | { kind: "caught-up" | "drained" | "ended"; chain: number; subtask: number }
  | { kind: "due" }
  /** Any checkpoint later than `after` covers these calls. It comes before the snapshot that does. */
  | { kind: "answers"; answers: Answer[]; after: number }
  | { kind: "advancing"; checkpointId: number }
  | SinkLevel
  | { kind: "failed"; failure: Failure };

export interface PageRequest {
  state: string;
  after: KeyId | undefined;
  limit: number;
}

/** Keys, each with what a state holds for it as an encoded value. */
export type Page = [key: KeyId, value: Uint8Array][];

/** What a job prints or logs. */
export type Output = string | LogEntry;

/** What the supervisor asks of a worker. Calls for any attempt but the worker's current one are ignored. */
export interface WorkerApi {
  load(): Promise<void>;
  /** Builds the graph for the first `deploy` ahead of it. Rejects if it has other steps. */
  prepare(job: { args: Uint8Array; steps: StepShape[] }): Promise<void>;
  /** Resolves once every subtask is open, or with false once one has reported a failure. */
  deploy(deployment: Deployment): Promise<boolean>;
  start(attempt: number): Promise<void>;
  inject(attempt: number, barrier: Barrier): Promise<void>;
  abort(attempt: number, checkpointId: number): Promise<void>;
  /** Resolves once every subtask has committed, with whether a step emitted as it heard of the checkpoint. */
  complete(attempt: number, checkpointId: number): Promise<boolean>;
  /** Sources read nothing while a sink that they feed is full. */
  setSinkLevel(attempt: number, level: SinkLevel): Promise<void>;
  endSource(attempt: number, chain: number): Promise<void>;
  /** The answer is an encoded value. */
  query(step: number, subtask: number, state: string, key: KeyId): Promise<Uint8Array>;
  scan(step: number, subtask: number, request: PageRequest): Promise<Page>;
  /** The answers come as reports. */
  call(attempt: number, chain: number, subtask: number, calls: Call[]): Promise<void>;
  ping(): Promise<SubtaskStats[]>;
  /** The first few records that have entered a step here since the last call, if that was just now. */
  sample(step: number): Promise<RecordSample[]>;
  /** Closes every subtask. Resolves to false if user code is still running, and the thread must go. */
  close(): Promise<boolean>;
}

/** What a worker asks of the supervisor. Whatever changes anything carries its attempt. */
export interface SupervisorApi {
  report(attempt: number, report: Report): Promise<void>;
  /** Resolves once it has been written. */
  output(output: Output[]): Promise<void>;
  /** The workers make the checksums, so that the supervisor never has to read the bytes. */
  writeBlob(attempt: number, checkpointId: number, bytes: Uint8Array, crc32: number): Promise<BlobRef>;
  /** As `SnapshotRequest.link`. */
  linkFile(attempt: number, checkpointId: number, path: string, length: number): Promise<string | undefined>;
  readBlob(ref: BlobRef): Promise<Uint8Array>;
  readJournal(stepId: string, from: number, wait: boolean): Promise<Segment | "empty" | "end">;
  trimJournal(attempt: number, stepId: string, before: number): Promise<void>;
  deliver(stepId: string, commitId: CommitId, bytes: Uint8Array): Promise<void>;
}
