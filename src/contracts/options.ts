import type { Duration } from "../base/duration.ts";
import type { Size } from "../base/options.ts";
import type { LogLevel } from "./reporting.ts";

export interface CheckpointOptions {
  /** A path or a store's URL. Default `.weirflow/<job name>`. */
  dir?: string | URL;
  /** Default 1 s. */
  every?: Duration;
  /** A checkpoint that makes no progress for this long is aborted. Default 5 minutes. */
  timeout?: Duration;
  /** How many may time out in a row before the job restarts. Default 2. */
  tolerableTimeouts?: number;
  /** A barrier that has waited this long passes the records before it, which go into the checkpoint. Default 2 s. */
  overtakeAfter?: Duration;
  /** `"at-least-once"` never holds an input back, and may count a record twice after a failure. */
  mode?: "exactly-once" | "at-least-once";
  /** How many to keep. Default 2. */
  retain?: number;
}

export type RestartOptions =
  /** The default. Gives up after `attempts` restarts in a row in which the job got no further. */
  | { strategy?: "exponential"; attempts?: number; delay?: Duration; maxDelay?: Duration }
  /** Gives up after `attempts` restarts in all. */
  | { strategy: "fixed-delay"; attempts?: number; delay?: Duration }
  /** Gives up at more than `failures` failures `within` a span of time. */
  | { strategy: "failure-rate"; failures?: number; within?: Duration; delay?: Duration }
  | { strategy: "none" };

export type StateBackendOptions = "heap" | "rocksdb" | { kind: "rocksdb"; memory?: Size; dir?: string };

export interface LogEntry {
  time: number;
  level: LogLevel;
  message: string;
  step?: string;
  subtask?: number;
  fields?: Record<string, unknown>;
}

export interface UiOptions {
  /** Default: any free one. */
  port?: number;
  /** Default `127.0.0.1`, which no other machine can reach. */
  host?: string;
  /** Needed for state and for every action. Default: `WEIRFLOW_TOKEN`, or else a new random one. */
  token?: string;
}

export interface JobOptions {
  /** Subtasks per step. Default: the number of cores. */
  parallelism?: number;
  /** The most threads that the subtasks share. Default: the number of cores. */
  threads?: number;
  /** The most subtasks that keyed state can ever have. Default 128; fixed by the first checkpoint. */
  keyGroups?: number;
  checkpoint?: CheckpointOptions;
  restart?: RestartOptions;
  stateBackend?: StateBackendOptions;
  /** A thread that does not answer for this long is killed. Default 60 s. */
  hangTimeout?: Duration;
  /** The most heap that each thread may use. Default: Node's own limit. */
  threadMemory?: Size;
  /** Starts at a savepoint. */
  from?: string | URL;
  /** Discards an unfinished job in the checkpoint folder. */
  fresh?: boolean;
  /** Goes on with an unfinished bounded job although its code or arguments have changed. */
  resume?: boolean;
  /** If another process holds the checkpoint folder, waits for it to stop or die, and then takes over. */
  standby?: boolean;
  /** Stored state to drop on purpose, once: `"step"` or `"step/state"`. */
  discardState?: readonly string[];
  /** Where the job's messages go. Default: standard error, as `"text"`; `"json"` writes an object a line. */
  log?: false | "text" | "json" | ((entry: LogEntry) => void);
  /** Serves the dashboard, metrics and health checks. `false` opens no port at all, even for `weirflow status`. */
  ui?: boolean | UiOptions;
}
