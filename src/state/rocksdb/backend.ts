import { rename } from "node:fs/promises";
import { join } from "node:path";
import type { BackendSnapshot, KeyedBackend, PartRequest, TableSpec, Tables } from "../backend.ts";
import { stateLabel } from "../errors.ts";
import { type RestoredPart, replayPortable } from "../format/restore.ts";
import type { RowSink } from "../format/rows.ts";
import { keyGroupRange } from "../key-groups.ts";
import type { BackendChoice, KeyContext, StepStateOptions } from "../step-state.ts";
import { type Budget, splitBudget } from "./budget.ts";
import { Cache } from "./cache.ts";
import { Compactor } from "./compactor.ts";
import { Compression } from "./compression.ts";
import { Database } from "./database.ts";
import { exportRows } from "./export.ts";
import {
  download,
  type Files,
  filesOf,
  manifestBytes,
  type RocksLayout,
  toSnapshot,
  upload,
} from "./files.ts";
import { type Library, loadLibrary } from "./library.ts";
import { RocksListTable } from "./list-table.ts";
import { RocksMapTable } from "./map-table.ts";
import { nativeReplay } from "./read.ts";
import type { RocksTable, StoredTable } from "./table.ts";
import { isUndoFile, UndoLog, undoLaterWrites } from "./undo.ts";
import { RocksValueTable } from "./value-table.ts";
import { createWorkFolder, removeFolder, type WorkFolder } from "./work-folder.ts";

const TABLES = { value: RocksValueTable, list: RocksListTable, map: RocksMapTable };
/** RocksDB's manifest grows with each flush, and starts afresh when the database is opened. */
const MAX_MANIFEST_BYTES = 4 * 2 ** 20;

type OpenTable = { spec: TableSpec; table: RocksTable };
type Wanted = { name: string; horizon: number }[];

export async function openRocksBackend(
  options: StepStateOptions,
  { memoryBytes, dir }: Extract<BackendChoice, { kind: "rocksdb" }>,
  current: KeyContext,
  restored: RestoredPart[],
): Promise<KeyedBackend> {
  const library = await loadLibrary();
  const budget = splitBudget(memoryBytes, options.keyedSubtasks);
  const folder = await createWorkFolder(library, dir);
  let backend: RocksBackend | undefined;
  try {
    const [part] = restored;
    const native = part?.layout.native as RocksLayout | undefined;
    const isWhole = restored.length === 1 && part.share === 1 && part.tables.length === native?.tables.length;
    const files = native && isWhole ? filesOf(native, part.blobs) : undefined;
    if (files) await download(files, join(folder.path, "db"), options.read);
    backend = new RocksBackend(options, library, folder, budget, current);
    if (native && files) await backend.adopt(part, native, files);
    else await backend.replay(restored, dir);
    return backend;
  } catch (error) {
    await (backend ? backend.close() : folder.remove());
    throw error;
  }
}

/** Keeps state in one RocksDB database, behind a write-back cache. */
class RocksBackend implements KeyedBackend {
  private readonly options: StepStateOptions;
  private readonly library: Library;
  private readonly folder: WorkFolder;
  private readonly budget: Budget;
  private readonly database: Database;
  private readonly cache: Cache;
  private readonly compactor: Compactor;
  private readonly compression: Compression;
  private readonly held = new Map<string, OpenTable>();
  /** The files of the previous snapshot, and how many writes the database had taken by then. */
  private previous: { files: Files; writes: number } | undefined = undefined;
  private cutting: Promise<unknown> | undefined = undefined;
  private exporting: Database | undefined = undefined;
  private cuts = 0;
  private closing: Promise<void> | undefined = undefined;

  constructor(
    options: StepStateOptions,
    library: Library,
    folder: WorkFolder,
    budget: Budget,
    current: KeyContext,
  ) {
    this.options = options;
    this.library = library;
    this.folder = folder;
    this.budget = budget;
    this.database = new Database(library, join(folder.path, "db"), budget);
    this.cache = new Cache(budget.cacheBytes, current, this.database);
    this.compression = new Compression(this.database, budget.memtableBytes);
    const { subtask, keyGroups, parallelism } = options;
    this.compactor = new Compactor(this.database, keyGroups, keyGroupRange(subtask, keyGroups, parallelism));
  }

  table<Shape extends keyof Tables>(spec: TableSpec<Shape>): Tables[Shape] {
    return this.hold(spec) as unknown as Tables[Shape];
  }

  private hold(spec: TableSpec, stored?: StoredTable): RocksTable {
    let held = this.held.get(spec.name);
    if (!held) {
      const { database, cache, options } = this;
      const table = new TABLES[spec.shape]({
        id: stored?.id ?? Math.max(-1, ...Array.from(this.held.values(), ({ table }) => table.id)) + 1,
        namespaced: spec.namespaced,
        label: stateLabel(options.stepId, spec.name),
        keyGroups: options.keyGroups,
        database,
        cache,
        stored,
      });
      held = { spec, table: table as RocksTable };
      this.held.set(spec.name, held);
    }
    return held.table;
  }

  /** The database was opened on the files of this part. */
  async adopt(part: RestoredPart, layout: RocksLayout, files: Files): Promise<void> {
    this.remember(files, 0);
    await undoLaterWrites(this.database, this.breathe);
    for (const [index, { spec, horizon }] of part.tables.entries()) {
      const table = this.hold(spec, layout.tables[index]);
      if (horizon === -Infinity) continue;
      for (const _ of table.revise({ horizon, start: Number.NaN, restart: false }))
        await this.options.breathe();
    }
  }

  async replay(parts: RestoredPart[], dir: string | undefined): Promise<void> {
    for (const part of parts) {
      const replay = part.layout.native ? nativeReplay(dir) : replayPortable;
      await replay(part, this.options, ({ spec }) => this.hold(spec) as Partial<RowSink>);
    }
  }

  async snapshot(request: PartRequest, wanted: Wanted): Promise<BackendSnapshot> {
    const path = join(this.folder.path, `cut-${this.cuts++}`);
    const previous = request.standalone || request.portable ? undefined : this.previous;
    this.previous = undefined;
    const held = wanted.map(({ name, horizon }) => ({ ...(this.held.get(name) as OpenTable), horizon }));
    const write = (bytes: Uint8Array) => {
      this.checkOpen();
      return request.write(bytes);
    };
    try {
      const cutting = this.cut(path, held, previous?.writes);
      this.cutting = cutting;
      const { tables, writes } = await cutting;
      this.checkOpen();
      if (request.portable) return await this.export(path, held, write);
      const files =
        writes === previous?.writes
          ? previous.files
          : await upload(path, previous?.files, { write, link: request.link });
      this.checkOpen();
      if (files !== previous?.files && manifestBytes(files) > MAX_MANIFEST_BYTES && !this.compactor.running) {
        this.database.reopen();
      }
      this.remember(files, writes);
      return toSnapshot(tables, files);
    } finally {
      await removeFolder(path);
    }
  }

  /** Gets the state as of this call into a folder, unless the database has taken just `knownWrites`. */
  private async cut(path: string, held: OpenTable[], knownWrites: number | undefined) {
    const { cache, database, folder } = this;
    const sizes = held.map(({ table }) => table.size);
    const undo = new UndoLog(folder.path);
    cache.betweenCalls();
    cache.nextEpoch();
    cache.undo = undo;
    try {
      while (cache.drain()) await this.breathe();
      const { writes } = database;
      const tables = held.map(({ spec, table }, i): StoredTable => {
        return { name: spec.name, id: table.id, heads: sizes[i], oldest: String(table.oldest) };
      });
      if (writes === knownWrites) return { tables, writes };
      this.compression.review();
      await this.compactor.tidy(held.map(({ table }) => table));
      await database.checkpoint(path);
      cache.undo = undefined;
      for (const name of undo.finish()) await rename(join(folder.path, name), join(path, name));
      return { tables, writes };
    } finally {
      cache.undo = undefined;
    }
  }

  private remember(files: Files, writes: number): void {
    // With writes to undo, the files hold another state than the database had after `writes`.
    this.previous = { files, writes: [...files.keys()].some(isUndoFile) ? Number.NaN : writes };
  }

  private async export(
    path: string,
    held: (OpenTable & { horizon: number })[],
    write: PartRequest["write"],
  ): Promise<BackendSnapshot> {
    const { keyGroups } = this.options;
    const groups = { start: 0, end: keyGroups };
    const readings = held.map(({ spec, table, horizon }) => ({
      id: table.id,
      spec,
      keyGroups,
      groups,
      horizon,
    }));
    this.exporting = new Database(this.library, path);
    try {
      await undoLaterWrites(this.exporting, this.breathe);
      return await exportRows(this.exporting, readings, { write }, this.breathe);
    } finally {
      this.exporting.close();
      this.exporting = undefined;
    }
  }

  private readonly breathe = async (): Promise<void> => {
    await this.options.breathe();
    this.checkOpen();
  };

  private checkOpen(): void {
    if (this.closing) throw new Error("The state was closed while its snapshot was being written.");
  }

  prefetch(): void {}

  maintain(): boolean {
    // The indexes and filters of the files are in memory too, and take their room from the cache.
    const { cacheBytes } = this.budget;
    const indexBytes = this.database.property("estimate-table-readers-mem");
    this.cache.betweenCalls(Math.max(cacheBytes - indexBytes / 2, cacheBytes / 8));
    this.cache.makeRoom();
    return false;
  }

  close(): Promise<void> {
    this.closing ??= this.release();
    return this.closing;
  }

  private async release(): Promise<void> {
    this.compactor.stopped = true;
    // An upload is not waited for: the store may be out of reach.
    await this.cutting?.catch(() => {});
    await this.compactor.running;
    try {
      this.exporting?.close();
      this.database.close();
    } finally {
      await this.folder.remove();
    }
  }
}
