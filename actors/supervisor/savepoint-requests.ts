import { type Deferred, deferred } from "../../src/base/deferred.ts";
import { WeirflowError } from "../../src/base/errors.ts";
import { type History, takeForSavepoint } from "../../src/checkpoint/history.ts";
import type { Storage } from "../../src/checkpoint/storage.ts";
import type { CheckpointStore } from "../../src/checkpoint/store.ts";

interface Request {
  location: string;
  done: Deferred<string>;
}

/** The savepoint that the job stops at. */
interface LastRequest extends Request {
  target: CheckpointStore;
  /** The newest checkpoint that was taken in a savepoint's form since the request. */
  taken?: { checkpointId: number; attemptId: string };
}

/** The savepoints that have been asked for and not yet written. They outlive attempts. */
export class SavepointRequests {
  readonly #openStorage: (location: string) => Promise<Storage>;
  #wanted: Request[] = [];
  #last: LastRequest | undefined;
  #isStopping = false;
  #closed: (() => Error) | undefined;

  constructor(openStorage: (location: string) => Promise<Storage>) {
    this.#openStorage = openStorage;
  }

  get isWanted(): boolean {
    return this.#wanted.length > 0;
  }

  get isLastWanted(): boolean {
    return this.#last !== undefined;
  }

  /** Resolves with the location once the savepoint is there. */
  add(location: string): Promise<string> {
    const done = deferred<string>();
    this.#wanted.push({ location, done });
    return done.promise;
  }

  /**
   * Asks for the savepoint to stop at. Closing the input cannot be undone, so the folder is taken first: a
   * bad one leaves the job running.
   */
  async addLast(location: string, closeInput: () => Promise<void>, stop: () => void): Promise<string> {
    if (this.#isStopping) throw new WeirflowError("JOB_OVER", "The job is stopping at another savepoint.");
    this.#isStopping = true;
    let storage: Storage | undefined;
    try {
      storage = await this.#openStorage(location);
      const target = await takeForSavepoint(storage);
      await closeInput();
      if (this.#closed) throw this.#closed();
      this.#last = { location, target, done: deferred() };
    } catch (error) {
      this.#isStopping = false;
      await storage?.close();
      throw error;
    }
    stop();
    return this.#last.done.promise;
  }

  /** Returns what writes those wanted so far, from the newest checkpoint. That never rejects. */
  writer(history: History): (attemptId: string) => Promise<void> {
    const wanted = [...this.#wanted];
    return async (attemptId) => {
      this.useLatestAsLast(history, attemptId);
      for (const { location, done } of wanted) {
        await this.#write(history, location, attemptId).then(() => done.resolve(location), done.reject);
      }
      this.#wanted = this.#wanted.filter((request) => !wanted.includes(request));
    };
  }

  /** The newest checkpoint will do for the savepoint to stop at, if one is wanted. */
  useLatestAsLast(history: History, attemptId: string): void {
    if (this.#last) this.#last.taken = { checkpointId: history.latest.checkpointId, attemptId };
  }

  /** Whether the newest checkpoint can be the savepoint to stop at. */
  hasLast(history: History): boolean {
    return this.#last?.taken?.checkpointId === history.latest.checkpointId;
  }

  /** The job has ended, so that savepoint also says which commits the program has taken. This never rejects. */
  async writeLast(history: History): Promise<void> {
    const last = this.#last;
    if (!last?.taken || !this.hasLast(history)) return;
    this.#last = undefined;
    await history
      .writeSavepoint(last.target, last.taken.attemptId)
      .finally(() => last.target.storage.close())
      .then(() => last.done.resolve(last.location), last.done.reject);
  }

  async close(reason: () => Error): Promise<void> {
    this.#closed = reason;
    const last = this.#last;
    this.#last = undefined;
    for (const { done } of this.#wanted) done.reject(reason());
    last?.done.reject(reason());
    await last?.target.storage.close().catch(() => {});
  }

  async #write(history: History, location: string, attemptId: string): Promise<void> {
    const target = await this.#openStorage(location);
    try {
      await history.writeSavepoint(await takeForSavepoint(target), attemptId);
    } finally {
      await target.close();
    }
  }
}
