import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import { type Deferred, deferred, Signal } from "../base/deferred.ts";
import { refusal } from "../base/errors.ts";
import type { Storage } from "./storage.ts";

/** Records that arrived together, as values written one after another. */
export interface Segment {
  number: number;
  bytes: Uint8Array;
}

/** Runs a write, and again if it fails, for as long as that is allowed. */
export type Persist = (write: () => Promise<void>) => Promise<void>;

const FOLDER = "journal";
/** Appending waits while the job has this much left to read. */
const MAX_UNREAD_BYTES = 16 * 2 ** 20;

export async function journalFiles(storage: Storage): Promise<string[]> {
  const names = await storage.list(FOLDER);
  return names.filter((name) => name.endsWith(".records")).map((name) => `${FOLDER}/${name}`);
}

export async function removeJournals(storage: Storage): Promise<void> {
  for (const file of await journalFiles(storage)) await storage.remove(file);
}

/** What was acknowledged but not yet processed belongs to a savepoint too. */
export async function copyJournals(journalId: string, from: Storage, to: Storage): Promise<void> {
  for (const file of await journalFiles(from)) {
    const bytes = file.startsWith(`${FOLDER}/${journalId}-`) && (await from.read(file));
    if (bytes) await to.write(file, bytes);
  }
}

/** Makes one unreplayable source replayable: its records are stored before the job sees them. */
export class Journal {
  readonly #storage: Storage;
  readonly #persist: Persist;
  readonly #prefix: string;
  /** The segments in the store, in order. The newest is never removed, so numbers never go back. */
  readonly #stored: number[];
  /** Going back to a savepoint skips what the abandoned run had already processed. */
  readonly #mayHaveGaps: boolean;
  readonly #unread = new Map<number, Uint8Array>();
  readonly #changed = new Signal();
  #unreadBytes = 0;
  #next: { parts: Uint8Array[]; written: Deferred<void> } | undefined;
  /** Each write follows from the one before, so none comes after a failure and leaves a hole in the input. */
  #lastWrite = Promise.resolve();
  #writing = false;
  #ended = false;
  #bounded = true;

  private constructor(
    storage: Storage,
    persist: Persist,
    prefix: string,
    stored: number[],
    mayHaveGaps: boolean,
  ) {
    this.#storage = storage;
    this.#persist = persist;
    this.#prefix = prefix;
    this.#stored = stored;
    this.#mayHaveGaps = mayHaveGaps;
  }

  static async open(
    storage: Storage,
    journalId: string,
    stepId: string,
    mayHaveGaps: boolean,
    persist: Persist,
  ): Promise<Journal> {
    const prefix = `${FOLDER}/${journalId}-${createHash("sha256").update(stepId).digest("hex").slice(0, 16)}-`;
    const own = (await journalFiles(storage)).filter((file) => file.startsWith(prefix));
    const stored = own.map((file) => Number.parseInt(file.slice(prefix.length), 10)).sort((a, b) => a - b);
    return new Journal(storage, persist, prefix, stored, mayHaveGaps);
  }

  /** Resolves once durable. Appends that arrive during a write share the next one. */
  append(bytes: Uint8Array): Promise<void> {
    this.#next ??= { parts: [], written: deferred() };
    this.#next.parts.push(bytes);
    const { promise } = this.#next.written;
    if (!this.#writing) void this.#writeAll();
    return promise;
  }

  /** No more will be appended. */
  end(): void {
    this.#ended = true;
    this.#changed.notify();
  }

  /** The job reads no more, so appends must not wait for it. */
  unbound(): void {
    this.#bounded = false;
    this.#changed.notify();
  }

  /** The first segment whose number is at least `from`. */
  async read(from: number, wait: boolean): Promise<Segment | "empty" | "end"> {
    for (;;) {
      const number = this.#stored.find((stored) => stored >= from);
      if (number !== undefined) {
        if (number > from && !this.#mayHaveGaps) throw this.#damaged(from, "is missing");
        return { number, bytes: this.#takeUnread(number) ?? (await this.#load(number)) };
      }
      if (this.#ended && !this.#writing) return "end";
      if (!wait) return "empty";
      await this.#changed.wait();
    }
  }

  /** A checkpoint covers every segment before this one. */
  async trim(before: number): Promise<void> {
    while (this.#stored.length > 1 && this.#stored[0] < before) {
      await this.#storage.remove(this.#fileOf(this.#stored.shift() as number));
    }
  }

  async #writeAll(): Promise<void> {
    this.#writing = true;
    while (this.#next) {
      while (this.#bounded && this.#unreadBytes > MAX_UNREAD_BYTES) await this.#changed.wait();
      const { parts, written } = this.#next;
      this.#next = undefined;
      this.#lastWrite = this.#lastWrite.then(() => this.#write(parts));
      await this.#lastWrite.then(written.resolve, written.reject);
    }
    this.#writing = false;
    this.#changed.notify();
  }

  async #write(parts: Uint8Array[]): Promise<void> {
    const number = (this.#stored.at(-1) ?? -1) + 1;
    const file = Buffer.concat([Buffer.alloc(4), ...parts]);
    const bytes = new Uint8Array(file.subarray(4));
    file.writeUInt32LE(crc32(bytes));
    await this.#persist(() => this.#storage.write(this.#fileOf(number), file));
    this.#stored.push(number);
    this.#unread.set(number, bytes);
    this.#unreadBytes += bytes.length;
    this.#changed.notify();
  }

  #takeUnread(number: number): Uint8Array | undefined {
    const bytes = this.#unread.get(number);
    this.#unread.delete(number);
    this.#unreadBytes -= bytes?.length ?? 0;
    this.#changed.notify();
    return bytes;
  }

  async #load(number: number): Promise<Uint8Array> {
    const file = await this.#storage.read(this.#fileOf(number));
    if (!file) throw this.#damaged(number, "is missing");
    const bytes = new Uint8Array(file.subarray(4));
    if (file.length < 4 || Buffer.from(file.subarray(0, 4)).readUInt32LE() !== crc32(bytes)) {
      throw this.#damaged(number, "does not match its checksum");
    }
    return bytes;
  }

  #fileOf(number: number): string {
    return `${this.#prefix}${String(number).padStart(12, "0")}.records`;
  }

  #damaged(number: number, damage: string): Error {
    const message =
      `The journal is damaged: ${this.#storage.locate(this.#fileOf(number))} ${damage}. ` +
      "Put the file back from a copy, or discard the job's state with --fresh.";
    return refusal("DAMAGED_CHECKPOINT", message);
  }
}
