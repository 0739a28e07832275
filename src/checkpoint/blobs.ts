import { crc32 } from "node:zlib";
import type { BlobRef } from "./manifest.ts";
import type { Storage } from "./storage.ts";

const MB = 1024 * 1024;
/** A large blob gets a file of its own, so that keeping it does not keep its neighbours. */
const OWN_FILE_BYTES = MB;
const PACK_BYTES = 4 * MB;
const MAX_WRITING_BYTES = 32 * MB;
const READ_BYTES = 8 * MB;

/** Writes the blobs of one checkpoint, in the background. */
export class BlobWriter {
  readonly #storage: Storage;
  readonly #nextFile: () => string;
  readonly #maxWritingBytes: number;
  readonly #writing = new Set<Promise<void>>();
  #writingBytes = 0;
  #pack: { file: string; blobs: Uint8Array[]; length: number } | undefined;
  #failure: { error: unknown } | undefined;

  constructor(storage: Storage, nextFile: () => string, maxWritingBytes = MAX_WRITING_BYTES) {
    this.#maxWritingBytes = maxWritingBytes;
    this.#storage = storage;
    this.#nextFile = nextFile;
  }

  /**
   * Waits only to bound memory. `bytes` must not change afterwards. Failures are left to `flush`.
   * `onWritten` is called for a large blob, once its bytes are no longer needed.
   */
  async add(bytes: Uint8Array, checksum = crc32(bytes), onWritten?: () => void): Promise<BlobRef> {
    const { file, offset } =
      bytes.length >= OWN_FILE_BYTES ? this.#addAlone(bytes, onWritten) : this.#addToPack(bytes);
    const ref = { file, offset, length: bytes.length, crc32: checksum };
    while (this.#writingBytes > this.#maxWritingBytes) await Promise.race(this.#writing);
    return ref;
  }

  /** As `Storage.link`. Gives the new data file, whose blobs are for the caller to describe. */
  async link(path: string): Promise<string | undefined> {
    const file = this.#nextFile();
    return (await this.#storage.link?.(file, path)) ? file : undefined;
  }

  /** Resolves once all that was added so far is durable. After one failed write it always rejects. */
  async flush(): Promise<void> {
    this.#writePack();
    await Promise.all(this.#writing);
    if (this.#failure) throw this.#failure.error;
  }

  #addAlone(bytes: Uint8Array, onWritten?: () => void): { file: string; offset: number } {
    const file = this.#nextFile();
    this.#write(file, bytes, onWritten);
    return { file, offset: 0 };
  }

  #addToPack(bytes: Uint8Array): { file: string; offset: number } {
    this.#pack ??= { file: this.#nextFile(), blobs: [], length: 0 };
    const place = { file: this.#pack.file, offset: this.#pack.length };
    this.#pack.blobs.push(bytes);
    this.#pack.length += bytes.length;
    if (this.#pack.length >= PACK_BYTES) this.#writePack();
    return place;
  }

  #writePack(): void {
    if (this.#pack) this.#write(this.#pack.file, Buffer.concat(this.#pack.blobs));
    this.#pack = undefined;
  }

  #write(file: string, bytes: Uint8Array, onWritten?: () => void): void {
    if (this.#failure) return;
    this.#writingBytes += bytes.length;
    const writing: Promise<void> = this.#storage
      .write(file, bytes, { isUnreferenced: true })
      .catch((error) => {
        this.#failure ??= { error };
      })
      .then(() => {
        this.#writingBytes -= bytes.length;
        this.#writing.delete(writing);
        onWritten?.();
      });
    this.#writing.add(writing);
  }
}

/** Told that a data file is damaged, and how. */
export type OnDamage = (file: string, damage: string) => Promise<never>;

const MISSING = "is missing";
const CUT_SHORT = "is shorter than it was written";
const ALTERED = "does not match its checksum";

/** Blobs that lie close together in one file, and so are fetched by one read. */
interface Run {
  file: string;
  offset: number;
  length: number;
  refs: BlobRef[];
}

function runsOf(refs: BlobRef[]): Run[] {
  const runs: Run[] = [];
  const byPlace = (a: BlobRef, b: BlobRef) =>
    a.file === b.file ? a.offset - b.offset : a.file < b.file ? -1 : 1;
  for (const ref of refs.toSorted(byPlace)) {
    const run = runs.at(-1);
    const end = ref.offset + ref.length;
    if (run?.file === ref.file && end - run.offset <= READ_BYTES) {
      run.length = Math.max(run.length, end - run.offset);
      run.refs.push(ref);
    } else {
      runs.push({ file: ref.file, offset: ref.offset, length: ref.length, refs: [ref] });
    }
  }
  return runs;
}

async function readRange(
  storage: Storage,
  { file, offset, length }: Omit<BlobRef, "crc32">,
  onDamage: OnDamage,
): Promise<Uint8Array> {
  const bytes = await storage.read(file, { offset, length });
  if (!bytes) return onDamage(file, MISSING);
  return bytes.length === length ? bytes : onDamage(file, CUT_SHORT);
}

async function readRun(storage: Storage, run: Run, onDamage: OnDamage): Promise<[BlobRef, Uint8Array][]> {
  const bytes = await readRange(storage, run, onDamage);
  const blobs = run.refs.map((ref): [BlobRef, Uint8Array] => {
    const start = ref.offset - run.offset;
    return [ref, bytes.subarray(start, start + ref.length)];
  });
  return blobs.every(([ref, blob]) => crc32(blob) === ref.crc32) ? blobs : onDamage(run.file, ALTERED);
}

/** Yields each blob, checked, in the order of the files. The bytes may be views of a larger buffer. */
export async function* readBlobs(
  storage: Storage,
  refs: BlobRef[],
  onDamage: OnDamage,
): AsyncGenerator<[BlobRef, Uint8Array]> {
  for (const run of runsOf(refs)) yield* await readRun(storage, run, onDamage);
}

/** The bytes have a buffer of their own, so that they can be transferred to another thread. */
export async function readBlob(storage: Storage, ref: BlobRef, onDamage: OnDamage): Promise<Uint8Array> {
  const [[, bytes]] = await readRun(storage, { refs: [ref], ...ref }, onDamage);
  return bytes.length === bytes.buffer.byteLength ? new Uint8Array(bytes.buffer) : new Uint8Array(bytes);
}

/** Holds no more than one read in memory, however large the blobs are. */
export async function verifyBlobs(storage: Storage, refs: BlobRef[], onDamage: OnDamage): Promise<void> {
  for (const run of runsOf(refs)) {
    if (run.length <= READ_BYTES) {
      await readRun(storage, run, onDamage);
      continue;
    }
    let sum = 0;
    for (let done = 0; done < run.length; done += READ_BYTES) {
      const length = Math.min(READ_BYTES, run.length - done);
      sum = crc32(
        await readRange(storage, { file: run.file, offset: run.offset + done, length }, onDamage),
        sum,
      );
    }
    if (sum !== run.refs[0].crc32) await onDamage(run.file, ALTERED);
  }
}
