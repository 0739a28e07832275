import type { Client, JobSpec } from "../../actors/job-spec.ts";
import type { SupervisorControl } from "../../actors/supervisor/supervisor.ts";
import type { JobDefinition } from "../api/job.ts";
import type { ControlPort, ServedJob } from "./control-port.ts";
import type { RunOptions } from "./prepare.ts";

/** A supervisor that has been started on some host, and has yet to be given its job. */
export interface Launched {
  control: SupervisorControl;
  job: Promise<JobDefinition>;
  /** Starts the threads that the job turns out to want. Rejects if one cannot load it. */
  warmUp?(spec: JobSpec): Promise<void>;
  codeDigest?: string;
  /** Rejects if the supervisor dies. */
  death: Promise<never>;
  /** A thread at a breakpoint is silent, and must not be taken for hung. */
  isDebugged?: boolean;
  /** Ends the supervisor. */
  close(): Promise<void>;
}

export interface Launcher {
  launch(client: Client): Promise<Launched>;
  print(text: string): Promise<void>;
  /** Opens the control port, if the job is to have one. A simulation has none. */
  listen?(job: ServedJob, ui: RunOptions["ui"]): Promise<ControlPort | undefined>;
}
