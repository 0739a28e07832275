import { WeirflowError } from "../base/errors.ts";
import type { Run } from "../contracts/sink.ts";
import { copyJournals } from "./journal-files.ts";
import type { BlobRef, Fingerprint, Manifest } from "./manifest.ts";
import type { Storage } from "./storage.ts";
import { type BlobWriter, CheckpointStore } from "./store.ts";
import { whyUnwritable } from "./stores/folder.ts";

export const DEAD_LETTER_FOLDER = "dead-letters";
/** Collected records are merged into blobs of up to this size, which keeps their list short. */
const MERGED_BYTES = 4 * 2 ** 20;
/** Of checkpoints that are taken in a hurry, this many are marked and pruned together. */
const TIDY_EVERY = 32;

/** Locks a folder that holds no checkpoint yet. */
export async function takeForSavepoint(target: Storage): Promise<CheckpointStore> {
  const store = new CheckpointStore(target);
  if (await store.latest()) {
    throw new WeirflowError(
      "SAVEPOINT_EXISTS",
      `${target.locate()} already holds a savepoint or checkpoint. Name another folder.`,
    );
  }
  await target.lock().catch((error) => {
    // The store's own advice is about the job's checkpoint folder.
    const why = whyUnwritable(error.cause);
    if (!why) throw error;
    throw new WeirflowError(error.code, `Cannot write a savepoint to ${target.locate()}: ${why}.`, {
      cause: error.cause,
    });
  });
  return store;
}

/** One run's checkpoints: the newest, and what has to happen around publishing the next. */
export class History {
  readonly store: CheckpointStore;
  /** What a restart restores. Before the first checkpoint, one with no steps. */
  latest: Manifest;
  /** Where the blobs of `latest` are. A run from a savepoint reads them there until it has copied them. */
  source: CheckpointStore;
  /** Goes into each manifest. It takes a while, and nothing waits for it before the first is published. */
  fingerprint: Promise<Fingerprint> | undefined;
  /** Someone waits for the checkpoint, so all that is not needed to restore it is put off, and done in the background. */
  isInAHurry = (): boolean => false;
  readonly #retain: number;
  #lastId: number;
  /** Its publication failed, perhaps after it became visible, so it is published again before any restore. */
  #inDoubt: Manifest | undefined;
  /** How many checkpoints have been published in a hurry since the last tidying began. */
  #untidy = 0;
  #tidying: Promise<void> | undefined;

  constructor(store: CheckpointStore, latest: Manifest, retain: number) {
    this.store = store;
    this.source = store;
    this.latest = latest;
    this.#retain = retain;
    this.#lastId = latest.checkpointId;
  }

  get run(): Run {
    const { jobName, runId, ancestors } = this.latest;
    return { jobName, runId, ancestors };
  }

  readonly nextCheckpointId = (): number => ++this.#lastId;

  /** All its blobs are durable. */
  async publish(given: Manifest): Promise<void> {
    const manifest = this.fingerprint ? { ...given, fingerprint: await this.fingerprint } : given;
    this.#inDoubt = manifest;
    if (!manifest.finished && this.isInAHurry()) {
      await this.store.writeManifest(manifest);
      this.#untidy++;
    } else {
      if (this.#tidying) await this.quiet();
      await this.store.publish(manifest);
      this.#untidy = 0;
    }
    this.#inDoubt = undefined;
    this.latest = manifest;
    await this.#commitDeadLetters();
  }

  /** Finishes what a failure or a crash may have cut short. */
  settle(): Promise<void> {
    return this.#inDoubt ? this.publish(this.#inDoubt) : this.#commitDeadLetters();
  }

  /** In a hurry it only starts the work, and a later call rejects if that has failed. */
  async prune(): Promise<void> {
    if (this.#untidy === 0) return this.store.prune(this.#retain);
    if (this.#untidy < TIDY_EVERY) return;
    const earlier = this.#tidying;
    this.#tidying = undefined;
    this.#untidy = 0;
    await earlier;
    const { checkpointId } = this.latest;
    this.#tidying = this.store
      .markLatest(checkpointId)
      .then(() => this.store.prune(this.#retain, checkpointId));
    this.#tidying.catch(() => {});
  }

  /** Resolves once nothing is being written in the background. */
  async quiet(): Promise<void> {
    await this.#tidying?.catch(() => {});
    this.#tidying = undefined;
  }

  /** Adds bytes to a list of blobs, rewriting its tail as a binary counter carries. */
  async appended(blobs: BlobRef[], parts: Uint8Array[], writer: BlobWriter): Promise<BlobRef[]> {
    if (parts.length === 0) return blobs;
    const kept = [...blobs];
    const merged = [...parts];
    let length = parts.reduce((sum, part) => sum + part.length, 0);
    for (
      let last = kept.at(-1);
      last && last.length <= length * 2 && length < MERGED_BYTES;
      last = kept.at(-1)
    ) {
      merged.unshift(await this.store.read(last));
      length += last.length;
      kept.pop();
    }
    return [...kept, await writer.add(Buffer.concat(merged))];
  }

  /** Copies the newest checkpoint to a folder from `takeForSavepoint`. */
  async writeSavepoint(target: CheckpointStore, attemptId: string): Promise<void> {
    await copyJournals(this.latest.journalId, this.store.storage, target.storage);
    await target.copy(this.latest, this.store, {}, attemptId);
  }

  async #commitDeadLetters(): Promise<void> {
    const { deadLetters, runId, checkpointId } = this.latest;
    if (deadLetters.pending.length === 0) return;
    const parts = await Promise.all(deadLetters.pending.map((blob) => this.store.read(blob)));
    const name = `${DEAD_LETTER_FOLDER}/${runId}-${String(checkpointId).padStart(10, "0")}.jsonl`;
    await this.store.storage.write(name, Buffer.concat(parts));
  }
}
