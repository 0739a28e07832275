import type { Barrier } from "../../src/exchange/messages.ts";
import type { Outlet } from "../../src/exchange/outlet.ts";
import type { ThreadContext } from "./thread-context.ts";

/** The credit that each outlet is lent: about as much as a full queue, or all it may need once no gate reads on. */
const OVERDRAFT = { usual: 32_768, halted: 2 ** 29 };

/**
 * The time for which a checkpoint waits for one subtask. Once it is overdue, barriers overtake the subtask's queue.
 * Then, and for a commit, what it has in hand may overdraw its credit, rather than wait for a slow step to make room.
 */
export class BarrierWait {
  /** The checkpoint that has waited too long, if there is one. */
  overdue: number | undefined;
  /** It has taken its snapshot for a checkpoint that halts the job, and leaves what is in flight to the next run. */
  isHalted = false;
  readonly #thread: ThreadContext;
  readonly #outlets: Outlet[];
  #begun = 0;
  #passed = 0;
  #isCommitting = false;
  #lent = 0;
  #cancel = (): void => {};

  constructor(thread: ThreadContext, outlets: Outlet[]) {
    this.#thread = thread;
    this.#outlets = outlets;
  }

  get isWaiting(): boolean {
    return this.#begun > this.#passed;
  }

  /** The news may come after the snapshot. */
  onBegin({ checkpointId, timestamp }: Barrier): void {
    const { deployment, host, scheduler } = this.#thread;
    const { overtakeAfterMs } = deployment;
    this.#stop();
    this.#begun = checkpointId;
    if (!this.isWaiting || overtakeAfterMs === undefined) return;
    const patienceMs = overtakeAfterMs * scheduler.stretch;
    const leftMs = Math.min(patienceMs, Math.max(0, timestamp + patienceMs - host.now()));
    this.#cancel = this.#thread.after(leftMs, () => {
      this.overdue = checkpointId;
      this.#review();
      scheduler.wake();
    });
  }

  onSnapshot({ checkpointId, halts }: Barrier): void {
    this.#pass(checkpointId, halts === true && checkpointId > this.#passed);
  }

  onAbort(checkpointId: number): void {
    this.#pass(checkpointId, this.isHalted && checkpointId < this.#passed);
  }

  setCommitting(isCommitting: boolean): void {
    this.#isCommitting = isCommitting && this.#thread.deployment.overtakeAfterMs !== undefined;
    this.#review();
  }

  #pass(checkpointId: number, isHalted: boolean): void {
    this.#passed = Math.max(this.#passed, checkpointId);
    this.isHalted = isHalted;
    if (this.isWaiting) this.#review();
    else this.#stop();
  }

  #stop(): void {
    this.#cancel();
    this.overdue = undefined;
    this.#review();
  }

  #review(): void {
    const isPressed = this.overdue !== undefined || this.#isCommitting;
    const lent = this.isHalted ? OVERDRAFT.halted : isPressed ? OVERDRAFT.usual : 0;
    if (lent === this.#lent) return;
    for (const { lanes } of this.#outlets)
      for (const lane of lanes)
        lane.grant(Math.ceil(lent / lanes.length) - Math.ceil(this.#lent / lanes.length));
    this.#lent = lent;
  }
}
