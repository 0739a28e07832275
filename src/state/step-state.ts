import type { BlobRef, StepSnapshot, SubtaskSnapshot } from "../checkpoint/manifest.ts";
import type { KeyId } from "../codec/key.ts";
import type {
  Aggregator,
  BroadcastStates,
  FoldingState,
  KeyedStateOptions,
  KeyedStates,
  ListState,
  OperatorStates,
  ValueState,
} from "../contracts/state.ts";
import type { Tables } from "./backend.ts";
import type { DeclaredState } from "./compare.ts";
import type { KeyContext } from "./key-context.ts";
import type { Ownership } from "./loans/ownership.ts";
import type { SpillList } from "./operator/spill.ts";

export type { KeyContext };

export interface Fold<In, Out> extends FoldingState<In, Out> {
  /** As `get`, for an operator that only passes the result on. It starts no loan. */
  result(): Out | undefined;
}

/** State under the current key and `namespace`, for built-in operators. Values are stored uncopied. */
export interface NamespacedStates {
  /** A window's end or the like. Set it before each use of a handle from here. */
  namespace: number;
  value<T>(name: string): ValueState<T>;
  list<T>(name: string): ListState<T>;
  /** Every key and namespace that the state holds. The entry just given may be changed or cleared. */
  scan(name: string): Iterable<{ key: KeyId; hash: number; namespace: number }>;
  /** For an operator that holds changes back: `write` is called just before each snapshot is fixed. */
  beforeSnapshot(write: () => void): void;
}

export interface KeyedStore extends KeyedStates {
  reducing<T>(name: string, reduce: (a: T, b: T) => T, options?: KeyedStateOptions<T>): Fold<T, T>;
  aggregating<In, Acc, Out = Acc>(
    name: string,
    aggregator: Aggregator<In, Acc, Out>,
    options?: KeyedStateOptions<Acc>,
  ): Fold<In, Out>;
  namespaced(): NamespacedStates;
  /** For built-in operators: a state as the backend has it, under the rules of backend.ts. `scan` walks it. */
  table<Shape extends keyof Tables>(name: string, shape: Shape): Tables[Shape];
  /** For an operator that hands objects from `namespaced` state to user code. */
  ownership(label: string): Ownership;
  /** Each key that has any state made by `KeyedStates`, once. State may change during the walk. */
  keys(): Iterable<{ key: KeyId; hash: number }>;
  /** A copy of what a state holds for a key, for live queries. It refreshes and changes nothing. */
  peek(name: string, key: KeyId): unknown;
  /** As `peek`, for up to `limit` keys that follow `after` in a fixed order. */
  page(name: string, after: KeyId | undefined, limit: number): [KeyId, unknown][];
  /** Call it before handling the records with these key hashes, a few hundred at most, to hide cache misses. */
  prefetch(hashes: Int32Array, from: number, to: number): void;
  /** A key with this hash, if one is at hand in memory. Using that string spares making and comparing another. */
  likelyKey(hash: number): KeyId | undefined;
}

export interface SnapshotRequest {
  checkpointId: number;
  /** For a savepoint: it must open on either backend, without the other's library. */
  portable: boolean;
  /** Takes over `bytes`, whose buffer is moved to another thread if the view spans all of it. */
  write(bytes: Uint8Array): Promise<BlobRef>;
  /** Makes a local file, which never changes, a data file of the store. Gives its name, if it can. */
  link?(path: string, length: number): Promise<string | undefined>;
}

export type BackendChoice = { kind: "heap" } | { kind: "rocksdb"; memoryBytes: number; dir?: string };

export interface StepStateOptions {
  stepId: string;
  subtask: number;
  parallelism: number;
  keyGroups: number;
  keyed: boolean;
  /** `memoryBytes` is for the whole process, which has `keyedSubtasks` keyed stores. */
  backend: BackendChoice;
  keyedSubtasks: number;
  attemptId: string;
  /** In the simulator and the harness, which look for shared objects in every call, and not in a sample. */
  simulated?: boolean;
  /** All subtasks' snapshots, at the parallelism they had. */
  restored: StepSnapshot | undefined;
  /** Names of restored states to drop on purpose. */
  discard: readonly string[];
  read(blob: BlobRef): Promise<Uint8Array>;
  /** Processing time. Cheap enough to call for each record. */
  now(): number;
  /** Resolves after the thread has had a turn at other work. Call it about each millisecond of a long task. */
  breathe(): Promise<void>;
}

/** All the state of one subtask of one step, for one attempt. Names that start with `$` are the engine's. */
export interface StepState {
  readonly current: KeyContext;
  readonly keyed: KeyedStore | undefined;
  readonly operator: OperatorStates;
  readonly broadcast: BroadcastStates;
  /** Declares a list that may outgrow memory, for a step with one subtask. It starts empty, even after a restore. */
  spilled(): SpillList;
  /** Gives the blocks that the list had in the restored snapshot. */
  restoreSpilled(take: (block: Uint8Array) => void): Promise<void>;
  /** What has been declared so far, for `compareStates`. */
  declared(): DeclaredState[];
  /** Ends the declaring of state. Rejects, fatally, if restored state is unclaimed or cannot be migrated. */
  seal(): Promise<void>;
  /**
   * Fixes the snapshot's content before it returns, and writes it while processing goes on. Called
   * between handler calls, and never before the previous snapshot has resolved. It may refer to the
   * blobs of that previous snapshot, or of the restored one: the supervisor keeps them.
   */
  snapshot(request: SnapshotRequest): Promise<SubtaskSnapshot>;
  /**
   * About a millisecond of background work, such as removing expired state. Called between handler
   * calls, ten times a second, and again soon while it returns true.
   */
  maintain(): boolean;
  /** Entries by state name, for metrics. May be an estimate, and must be cheap. */
  sizes(): Record<string, number>;
  close(): Promise<void>;
}
