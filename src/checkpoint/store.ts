import { refusal } from "../base/errors.ts";
import { BlobWriter, type OnDamage, readBlob, readBlobs, verifyBlobs } from "./blobs.ts";
import {
  DATA_FOLDER,
  dataFileName,
  idOfDataFile,
  idOfManifest,
  LATEST_FILE,
  manifestName,
} from "./layout.ts";
import { type BlobRef, blobsOf, FORMAT_VERSION, type Manifest, mapBlobs } from "./manifest.ts";
import { decodeManifest, encodeManifest } from "./manifest-file.ts";
import type { Storage } from "./storage.ts";

export type { BlobWriter };

const REMOVALS_AT_ONCE = 16;
const COPIES_AT_ONCE = 4;

/** The checkpoints in one folder. Whoever writes to it holds the storage's lock. */
export class CheckpointStore {
  readonly storage: Storage;
  /** By checkpoint id: the data files that its manifest refers to. Spares `prune` from reading it. */
  readonly #filesInUse = new Map<number, Set<string>>();
  #filesWritten = 0;

  constructor(storage: Storage) {
    this.storage = storage;
  }

  /** The newest checkpoint. If that is damaged this rejects: an older one would repeat output. */
  async latest(): Promise<Manifest | undefined> {
    for (let id = await this.#newestId(); id !== undefined; ) {
      const found = await this.#tryManifest(id);
      if (!("damage" in found)) return found;
      // A running job may have published the next one and pruned this one since we looked.
      const newest = await this.#newestId();
      if (newest === id) return this.#refuse(manifestName(id), found.damage, id);
      id = newest;
    }
    const pointer = await this.storage.read(LATEST_FILE);
    if (!pointer || idNamedBy(pointer) !== undefined) return undefined;
    return this.#refuse(LATEST_FILE, "is unreadable, and every manifest is missing", 0);
  }

  async manifest(checkpointId: number): Promise<Manifest> {
    const found = await this.#tryManifest(checkpointId);
    return "damage" in found ? this.#refuse(manifestName(checkpointId), found.damage, checkpointId) : found;
  }

  /** Rejects unless every blob is as it was written. */
  verify(manifest: Manifest): Promise<void> {
    return verifyBlobs(this.storage, blobsOf(manifest), this.#onDamagedData);
  }

  /** The bytes are checked, and have a buffer of their own. */
  read(ref: BlobRef): Promise<Uint8Array> {
    return readBlob(this.storage, ref, this.#onDamagedData);
  }

  writer(checkpointId: number, attemptId: string, maxWritingBytes?: number): BlobWriter {
    return new BlobWriter(
      this.storage,
      () => dataFileName(checkpointId, attemptId, this.#filesWritten++),
      maxWritingBytes,
    );
  }

  /** Its blobs must have been flushed. Replaces a manifest with the same id. */
  async publish(manifest: Manifest): Promise<void> {
    await this.writeManifest(manifest);
    await this.markLatest(manifest.checkpointId);
  }

  /** From here on, a restore finds the checkpoint. */
  async writeManifest(manifest: Manifest): Promise<void> {
    this.#filesInUse.delete(manifest.checkpointId);
    await this.storage.write(manifestName(manifest.checkpointId), encodeManifest(manifest));
    this.#filesInUse.set(manifest.checkpointId, filesOf(manifest));
  }

  /** From here on, the loss of its manifest is noticed. */
  markLatest(checkpointId: number): Promise<void> {
    return this.storage.write(LATEST_FILE, Buffer.from(`${manifestName(checkpointId)}\n`));
  }

  /** Keeps the newest `retain` checkpoints up to `upToId`, and the files of any later one. */
  async prune(retain: number, upToId = Number.POSITIVE_INFINITY): Promise<void> {
    const ids = (await this.#manifestIds()).filter((id) => id <= upToId);
    const kept = ids.splice(-Math.max(1, retain));
    const newest = kept.at(-1);
    if (newest === undefined) return;
    const inUse = await Promise.all(kept.map((id) => this.#filesInUseBy(id, id === newest)));
    await this.#removeManifests(ids);
    await this.#removeData((file, id) => id <= newest && !inUse.some((files) => files.has(file)));
  }

  /** Removes every checkpoint. A crash on the way leaves the newest one whole, or none. */
  async clear(): Promise<void> {
    const newest = await this.#newestId();
    if (newest !== undefined) {
      await this.#removeManifests((await this.#manifestIds()).filter((id) => id !== newest));
    }
    await this.storage.remove(LATEST_FILE);
    if (newest !== undefined) await this.#removeManifests([newest]);
    await this.#removeData(() => true);
  }

  /** Copies a checkpoint of `from` into this store, with all its blobs, and publishes it. */
  async copy(
    manifest: Manifest,
    from: CheckpointStore,
    overrides: Partial<Manifest>,
    attemptId: string,
  ): Promise<Manifest> {
    const original = { ...manifest, format: FORMAT_VERSION, ...overrides };
    const placeOf = (ref: BlobRef) => `${ref.file} ${ref.offset} ${ref.length}`;
    const writer = this.writer(original.checkpointId, attemptId);
    const moved = new Map<string, BlobRef>();
    for await (const [ref, bytes] of readBlobs(from.storage, blobsOf(original), from.#onDamagedData)) {
      if (moved.has(placeOf(ref))) continue;
      // A small view would keep its whole read in memory until the pack is written.
      const compact = bytes.length < bytes.buffer.byteLength ? new Uint8Array(bytes) : bytes;
      moved.set(placeOf(ref), await writer.add(compact, ref.crc32));
    }
    await writer.flush();
    const copy = mapBlobs(original, (ref) => ({ ...(moved.get(placeOf(ref)) as BlobRef) }));
    await this.publish(copy);
    return copy;
  }

  /** Copies the data files of a checkpoint of `from` under their own names, so that its references hold here too. */
  async copyFiles(manifest: Manifest, from: CheckpointStore): Promise<void> {
    const files = [...filesOf(manifest)];
    const copyRest = async () => {
      for (let file = files.pop(); file !== undefined; file = files.pop()) {
        const bytes = (await from.storage.read(file)) ?? (await from.#onDamagedData(file, "is missing"));
        await this.storage.write(file, bytes);
      }
    };
    const outcomes = await Promise.allSettled(Array.from({ length: COPIES_AT_ONCE }, copyRest));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  async #manifestIds(): Promise<number[]> {
    const ids = (await this.storage.list("")).map(idOfManifest);
    return ids.filter((id) => id !== undefined).sort((a, b) => a - b);
  }

  /** There may be a manifest newer than the one that `LATEST_FILE` names. */
  async #newestId(): Promise<number | undefined> {
    const named = idNamedBy(await this.storage.read(LATEST_FILE));
    const listed = (await this.#manifestIds()).at(-1);
    return named === undefined ? listed : Math.max(named, listed ?? named);
  }

  async #tryManifest(id: number): Promise<Manifest | { damage: string }> {
    const bytes = await this.storage.read(manifestName(id));
    if (!bytes) return { damage: "is missing" };
    const found = decodeManifest(bytes, this.storage.locate(manifestName(id)));
    if ("damage" in found || found.checkpointId === id) return found;
    return { damage: `holds checkpoint ${found.checkpointId}, not ${id}` };
  }

  async #filesInUseBy(id: number, mustBeWhole: boolean): Promise<Set<string>> {
    let files = this.#filesInUse.get(id);
    if (!files) {
      const found = await (mustBeWhole ? this.manifest(id) : this.#tryManifest(id));
      files = "damage" in found ? new Set() : filesOf(found);
      this.#filesInUse.set(id, files);
    }
    return files;
  }

  async #removeManifests(ids: number[]): Promise<void> {
    await this.#removeAll(ids.map(manifestName));
    for (const id of ids) this.#filesInUse.delete(id);
  }

  async #removeData(isUnwanted: (file: string, checkpointId: number) => boolean): Promise<void> {
    const files = (await this.storage.list(DATA_FOLDER)).map((name) => `${DATA_FOLDER}/${name}`);
    await this.#removeAll(
      files.filter((file) => {
        const id = idOfDataFile(file);
        return id !== undefined && isUnwanted(file, id);
      }),
    );
  }

  async #removeAll(names: string[]): Promise<void> {
    for (let start = 0; start < names.length; start += REMOVALS_AT_ONCE) {
      await Promise.all(
        names.slice(start, start + REMOVALS_AT_ONCE).map((name) => this.storage.remove(name)),
      );
    }
  }

  readonly #onDamagedData: OnDamage = (file, damage) => this.#refuse(file, damage, Infinity);

  /** Offers the newest checkpoint before `beforeId` that is whole. */
  async #refuse(file: string, damage: string, beforeId: number): Promise<never> {
    const { storage } = this;
    let older = "There is no older checkpoint to fall back on.";
    for (const id of (await this.#manifestIds()).reverse()) {
      if (id >= beforeId || !(await this.#isWhole(id))) continue;
      older =
        `You can go back to an older checkpoint with --from ${storage.locate(manifestName(id))} ` +
        `--checkpoint-dir ${storage.locate()}-recovered and produce the output since then again.`;
      break;
    }
    throw refusal(
      "DAMAGED_CHECKPOINT",
      `The checkpoint is damaged: ${storage.locate(file)} ${damage}. ${older} You can put the file back from a ` +
        "copy, or discard the job's state with --fresh. Unless the file is put back, first give each file sink " +
        'ifExists: "overwrite", so that it replaces the output that is produced again, and only that.',
    );
  }

  async #isWhole(id: number): Promise<boolean> {
    const found = await this.#tryManifest(id);
    if ("damage" in found) return false;
    return verifyBlobs(this.storage, blobsOf(found), () => Promise.reject()).then(
      () => true,
      () => false,
    );
  }
}

function idNamedBy(latestFile: Uint8Array | undefined): number | undefined {
  return idOfManifest(new TextDecoder().decode(latestFile).trim());
}

function filesOf(manifest: Manifest): Set<string> {
  return new Set(blobsOf(manifest).map((ref) => ref.file));
}
