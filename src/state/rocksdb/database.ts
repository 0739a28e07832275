import { availableCores } from "../../base/cores.ts";
import { ByteReader, ByteWriter, damaged } from "../../codec/bytes.ts";
import { type Budget, MEMTABLES } from "./budget.ts";
import type { Handle, Library } from "./library.ts";
import type { StoredRecord } from "./records.ts";

const WARNINGS_ONLY = 2;
const COPY_MEMTABLE_BYTES = 2 * 2 ** 20;
/** The library reads every value up to this size into one buffer. */
const SHARED_BUFFER_BYTES = 64 * 1024;
/** One huge value must not cost its size for as long as the database is open. */
const MAX_IDLE_CAPACITY = 2 ** 20;

let shared: { buffer: Uint8Array; reader: ByteReader } | undefined;

function readerOf(buffer: Uint8Array): ByteReader {
  if (buffer.length !== SHARED_BUFFER_BYTES) return new ByteReader(buffer);
  if (shared?.buffer !== buffer) shared = { buffer, reader: new ByteReader(buffer) };
  shared.reader.position = 0;
  return shared.reader;
}

const ENCODING = {
  encoder: { encode: (bytes: Uint8Array) => bytes, decode: readerOf },
  keyEncoder: {
    writeKey(key: ByteWriter | Uint8Array, target: Uint8Array, start: number): number {
      const bytes = key instanceof ByteWriter ? key.buffer : key;
      const { length } = key;
      for (let i = 0; i < length; i++) target[start + i] = bytes[i];
      return start + length;
    },
    readKey(source: Buffer, start: number, end: number): Uint8Array {
      const key = Buffer.allocUnsafe(end - start);
      for (let i = start; i < end; i++) key[i - start] = source[i];
      return key;
    },
  },
};

export interface UndoRecorder {
  add(key: Uint8Array, before: Uint8Array | undefined): void;
}

/** One RocksDB database, in bytes. It has no log: after a crash, state comes from a checkpoint. */
export class Database {
  /** For callers to build keys and values in. */
  readonly key = new ByteWriter();
  readonly value = new ByteWriter();
  readonly path: string;
  /** Puts, removals and compactions on request, since it was opened. */
  writes = 0;
  removals = 0;
  /** Of all values put. */
  valueBytes = 0;
  /** While it is set, it is told what each write replaces. */
  recorder: UndoRecorder | undefined = undefined;
  private readonly open: () => Handle;
  private handle: Handle;

  /** Without a budget, it is a copy that is opened to be read through once. */
  constructor(library: Library, path: string, budget?: Budget) {
    // The default validation of transactions, which are not used, takes megabytes for each database.
    library.RocksDatabase.config({ occValidation: "serial" });
    const options = {
      ...ENCODING,
      infoLogLevel: WARNINGS_ONLY,
      disableWAL: true,
      writeBufferSize: budget?.memtableBytes ?? COPY_MEMTABLE_BYTES,
      maxWriteBufferNumber: MEMTABLES,
      maxWriteBufferSizeToMaintain: 1,
      // All databases share these threads for compactions, which take whatever they are given: the longer
      // one waits, the more flushed files it merges in one rewrite of the older data.
      parallelismThreads: Math.ceil(availableCores() / 2),
      // What is read again is in the write-back cache, and the operating system caches the files.
      noBlockCache: true,
      ...(!budget && { bloomFilterBitsPerKey: 0 }),
    };
    this.path = path;
    this.open = () => library.RocksDatabase.open(path, options);
    this.handle = this.open();
  }

  /** Valid until the next call on any database. */
  get(key: ByteWriter): ByteReader | undefined {
    return this.handle.getSync(key) as ByteReader | undefined;
  }

  getExisting(key: ByteWriter): ByteReader {
    const found = this.get(key);
    if (found === undefined) throw damaged("a part of a list is missing from RocksDB");
    return found;
  }

  put(key: ByteWriter, value: ByteWriter): void {
    const large = value.capacity > MAX_IDLE_CAPACITY;
    this.putBytes(
      key,
      large ? value.take() : new Uint8Array(value.buffer.buffer, value.buffer.byteOffset, value.length),
    );
  }

  putBytes(key: ByteWriter | Uint8Array, value: Uint8Array): void {
    this.beforeWrite(key);
    this.valueBytes += value.length;
    this.handle.putSync(key, value);
  }

  remove(key: ByteWriter | Uint8Array): void {
    this.beforeWrite(key);
    this.removals++;
    this.handle.removeSync(key);
  }

  private beforeWrite(key: ByteWriter | Uint8Array): void {
    this.writes++;
    if (this.recorder === undefined) return;
    const bytes = key instanceof ByteWriter ? key.buffer.subarray(0, key.length) : key;
    this.recorder.add(bytes, this.handle.getBinarySync(key) as Uint8Array | undefined);
  }

  /** The records between two keys, without either, as they were at the call. */
  scan(start: Uint8Array, end: Uint8Array): Iterable<StoredRecord> {
    return this.handle.getRange({ start, end, exclusiveStart: true }) as Iterable<StoredRecord>;
  }

  /** As `scan`, a page of results at a time. Nothing is held open between pages. */
  *pages<T>(
    start: Uint8Array,
    end: Uint8Array,
    pick: (record: StoredRecord) => T | undefined,
  ): Generator<T[]> {
    for (let after: Uint8Array | undefined = start; after !== undefined; ) {
      const page: T[] = [];
      let work = 0;
      const records = this.scan(after, end);
      after = undefined;
      for (const record of records) {
        const picked = pick(record);
        if (picked !== undefined) page.push(picked);
        work += picked === undefined ? 1 : 4;
        if (work < 1024) continue;
        after = record.key;
        break;
      }
      yield page;
    }
  }

  property(name: string): number {
    return this.handle.getDBIntProperty(`rocksdb.${name}`) ?? 0;
  }

  /** Whether new files are compressed. The database keeps this with its files. */
  get compresses(): boolean {
    return this.handle.compression.algorithm !== "none";
  }

  set compresses(on: boolean) {
    this.handle.setCompression(on ? "lz4" : "none");
  }

  /** Of the files that have not been compacted yet. NaN if there are none. */
  newestCompressionRatio(): number {
    const ratio = Number(this.handle.getDBProperty("rocksdb.compression-ratio-at-level0"));
    return ratio > 0 ? ratio : Number.NaN;
  }

  async compact(range?: { start: Uint8Array; end: Uint8Array }): Promise<void> {
    await this.handle.compact(range);
    this.writes++;
  }

  /** Links the database's files into a new folder. Writes that are made before it is done may be in them. */
  checkpoint(path: string): Promise<void> {
    return this.handle.createCheckpoint(path);
  }

  reopen(): void {
    this.handle.close();
    this.handle = this.open();
  }

  /** For good: its files are of no further use. */
  close(): void {
    try {
      this.handle.close();
    } catch {
      // It could not flush. The library would keep it, try again as the process exits, and set the exit code.
      this.handle.destroy();
    }
  }
}
