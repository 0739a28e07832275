import { deferred } from "../../src/base/deferred.ts";
import { toErrorData } from "../../src/base/error-data.ts";
import { messageOf } from "../../src/base/errors.ts";
import type { History } from "../../src/checkpoint/history.ts";
import type { Persist } from "../../src/checkpoint/journal.ts";
import { type Clock, within } from "../host.ts";
import type { Client, Outcome } from "../job-spec.ts";
import type { Calls } from "./calls.ts";
import type { Deliveries } from "./deliveries.ts";

export type Ending = Pick<Outcome, "status" | "failure">;

const failedWith = (error: unknown): Ending => ({ status: "failed", failure: { error: toErrorData(error) } });

/** Whether the run has been asked to end. A cancel overrules a stop. */
export class EndRequest {
  status: "stopped" | "cancelled" | undefined;
  readonly #interrupted = deferred();
  readonly #cancelled = deferred();
  /** Ends a wait between attempts. */
  readonly interrupted = this.#interrupted.promise;
  readonly cancelled = this.#cancelled.promise;

  get isMade(): boolean {
    return this.status !== undefined;
  }

  get ending(): Ending {
    return { status: this.status ?? "cancelled", failure: undefined };
  }

  stop(): void {
    this.status ??= "stopped";
    this.#interrupted.resolve();
  }

  cancel(): void {
    this.status = "cancelled";
    this.#cancelled.resolve();
    this.#interrupted.resolve();
  }
}

/** A run whose last attempt is over. */
export interface EndingRun {
  host: Clock;
  client: Client;
  history: History;
  calls: Calls;
  deliveries: Deliveries;
  request: EndRequest;
  persist: Persist;
  timeoutMs: number;
  /** A run from a savepoint has the folder only once it has taken it over. */
  hasFolder(): boolean;
  takeFolder(): Promise<void>;
  warn(message: string): void;
}

/** Leaves the folder so that the next run does what the ending says. A stop that cannot be stored is a failure. */
export async function storeEnding(run: EndingRun, ending: Ending): Promise<Ending> {
  const { history, deliveries } = run;
  const store = async () => {
    if (ending.status !== "failed") await run.takeFolder();
    if (!run.hasFolder()) return;
    await run.client.releaseFeeds();
    if (ending.status === "finished") return;
    await history.settle();
    run.calls.onDurable(history.latest.checkpointId);
    await deliveries.sendCollected();
    await deliveries.record();
  };
  const taken = Promise.race([deliveries.close(), run.request.cancelled]);
  if (ending.status === "stopped") await within(run.host, run.timeoutMs, taken);
  try {
    await (ending.status === "stopped" ? run.persist(store) : store());
  } catch (error) {
    run.warn(`The job's end was not stored, so running it again may repeat output: ${messageOf(error)}`);
    if (ending.status === "stopped") return failedWith(error);
  }
  return ending;
}

/**
 * The next run of a finished job starts afresh, and that of any other has nothing left to do. So this comes
 * last, after the program has reported the end: a process that is killed meanwhile repeats nothing.
 */
export async function markFinished({ history, persist, request }: EndingRun): Promise<Ending> {
  try {
    await persist(() => history.publish({ ...history.latest, finished: true }));
    return { status: "finished", failure: undefined };
  } catch (error) {
    if (request.status === "cancelled") return request.ending;
    return failedWith(
      new Error(`All output is committed, but the run may not be marked as finished: ${messageOf(error)}`),
    );
  }
}
