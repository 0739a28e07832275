import type { BlobRef } from "../../checkpoint/manifest.ts";
import type { ColumnCodec } from "../../codec/column.ts";
import { hashKey, type KeyId } from "../../codec/key.ts";
import type { BackendSnapshot, KeyedBackend, PartRequest, TableSpec, Tables } from "../backend.ts";
import { inState, stateLabel } from "../errors.ts";
import { BlobBuffers, BlobPacker } from "../format/blobs.ts";
import { byteLength, type Section, type StoredRows } from "../format/layout.ts";
import type { Replay, RestoredPart } from "../format/restore.ts";
import { type Chunk, createRowCodec } from "../format/rows.ts";
import { keyGroupRange } from "../key-groups.ts";
import type { StepStateOptions } from "../step-state.ts";
import { FIRST_SLICE_WORK, SLICE_WORK, type SliceBudget, TableCapture } from "./capture.ts";
import { MAX_DELTAS, planSnapshot } from "./compaction.ts";
import { HeapListTable } from "./list-table.ts";
import { HeapMapTable } from "./map-table.ts";
import { OpenDelta } from "./open-delta.ts";
import { MAX_PREFETCH } from "./prefetch.ts";
import type { HeapTable } from "./table.ts";
import { HeapValueTable } from "./value-table.ts";

const TABLES = { value: HeapValueTable, list: HeapListTable, map: HeapMapTable };
/** Smaller tables stay in the processor's cache. */
const PREFETCH_SIZE = 3000;

interface OpenTable {
  spec: TableSpec;
  table: HeapTable;
  codec: ColumnCodec;
  /** The table's rows in the previous snapshot, if the next can build on them. */
  stored: StoredRows | undefined;
  /** The end of `stored`. */
  openDelta: OpenDelta | undefined;
}

export type HeapOptions = Pick<
  StepStateOptions,
  "stepId" | "subtask" | "parallelism" | "keyGroups" | "read" | "breathe"
>;

/** Keeps state in memory. Its snapshots are always portable. */
export class HeapBackend implements KeyedBackend {
  /** Only there so that the compiler keeps the reads of `prefetch`. */
  prefetched = 0;
  private readonly options: HeapOptions;
  private readonly held = new Map<string, OpenTable>();
  /** The blobs of the previous snapshot. */
  private blobs: BlobRef[] = [];
  private buffers = new BlobBuffers();
  private sliceWork = FIRST_SLICE_WORK;
  private closed = false;
  /** The first table whose slots depend on the key alone. */
  private byKey: HeapTable | undefined = undefined;

  constructor(options: HeapOptions) {
    this.options = options;
  }

  table<Shape extends keyof Tables>(spec: TableSpec<Shape>): Tables[Shape] {
    return this.hold(spec).table as unknown as Tables[Shape];
  }

  private hold(spec: TableSpec): OpenTable {
    let held = this.held.get(spec.name);
    if (!held) {
      const { subtask, keyGroups, parallelism } = this.options;
      const table = new TABLES[spec.shape]({
        namespaced: spec.namespaced,
        keyGroups,
        groups: keyGroupRange(subtask, keyGroups, parallelism),
        seed: hashKey(`${spec.name}/${parallelism}`),
      });
      held = { spec, table, codec: createRowCodec(), stored: undefined, openDelta: undefined };
      this.held.set(spec.name, held);
      if (!spec.namespaced) this.byKey ??= table;
    }
    return held;
  }

  async restore(parts: RestoredPart[], replay: Replay): Promise<void> {
    const entries = new Map<OpenTable, number>();
    for (const { tables, share } of parts) {
      for (const { spec, rows } of tables) {
        const held = this.hold(spec);
        entries.set(held, (entries.get(held) ?? 0) + (rows?.entries ?? 0) * share);
      }
    }
    for (const [{ table }, count] of entries) table.startRestore(count);
    for (const part of parts) {
      const thinned = await replay(part, this.options, ({ spec }) => this.hold(spec).table);
      if (parts.length > 1 || part.share < 1) continue;
      // These tables now equal the stored rows, so the next snapshot needs only their changes.
      this.blobs = part.blobs;
      for (const { spec, rows } of part.tables)
        if (!thinned.includes(spec.name)) this.hold(spec).stored = rows;
    }
    for (const { table } of entries.keys()) table.endRestore();
  }

  async snapshot(
    request: PartRequest,
    tables: { name: string; horizon: number }[],
  ): Promise<BackendSnapshot> {
    const { keyGroups } = this.options;
    const held = tables.map(({ name }) => this.held.get(name) as OpenTable);
    const plans = planSnapshot(held, request);
    const jobs = held.map((state, i) => {
      const base = plans[i] === "full" ? undefined : state.stored;
      if (plans[i] === "keep") return { state, base, sections: [...(base?.sections ?? [])] };
      const reopened = base && state.openDelta;
      const sections = base?.sections.slice(0, reopened?.start) ?? [];
      state.openDelta = base && (reopened ?? new OpenDelta(sections.length, base.baseBytes / MAX_DELTAS));
      const options = { full: !base, horizon: tables[i].horizon, codec: state.codec, keyGroups };
      return { state, base, sections, reopened, capture: new TableCapture(state.table, options) };
    });
    const packer = new BlobPacker(request, this.blobs, this.buffers);
    try {
      const budget = { left: this.sliceWork };
      for (const { state, capture, sections } of jobs) {
        if (capture) await this.write(state, capture, sections, packer, budget);
      }
    } finally {
      for (const { capture } of jobs) capture?.release();
    }
    const { blobs, sections } = await packer.finish(jobs.map((job) => job.sections));
    this.blobs = blobs;
    if (!this.buffers.isWorthKeeping) this.buffers = new BlobBuffers();
    const rows = jobs.map(({ state, base, capture, reopened }, i) => {
      state.stored = capture
        ? extend(base, capture, sections[i], reopened !== undefined)
        : { ...(base as StoredRows), sections: sections[i] };
      return state.stored;
    });
    return { blobs, rows };
  }

  private async write(
    state: OpenTable,
    capture: TableCapture,
    sections: Section[],
    packer: BlobPacker,
    budget: SliceBudget,
  ) {
    const { openDelta } = state;
    const take = (chunks: Chunk[]) => {
      packer.add(sections, chunks);
      openDelta?.add(chunks);
    };
    const takeEarly = (chunks: Chunk[]) => {
      packer.addSeparately(sections, chunks);
      openDelta?.add(chunks);
    };
    try {
      packer.add(sections, openDelta?.chunks ?? []);
      for (const _ of capture.write(budget, take, takeEarly)) {
        await packer.room();
        await this.options.breathe();
        if (this.closed) throw new Error("The state was closed while its snapshot was being written.");
        this.sliceWork = Math.min(SLICE_WORK, Math.ceil(this.sliceWork * 1.1));
        budget.left = this.sliceWork;
      }
      packer.endSeparate(sections);
      if (!openDelta?.staysOpen()) state.openDelta = undefined;
    } catch (error) {
      throw inState(stateLabel(this.options.stepId, state.spec.name), error);
    }
  }

  prefetch(hashes: Int32Array, from: number, to: number): void {
    const count = Math.min(to - from, MAX_PREFETCH);
    for (const { table } of this.held.values()) {
      if (table.size > PREFETCH_SIZE) this.prefetched = table.prefetch(hashes, from, count);
    }
  }

  likelyKey(hash: number): KeyId | undefined {
    return this.byKey?.likelyKey(hash);
  }

  maintain(): boolean {
    for (const { table } of this.held.values()) if (table.shrink()) return true;
    return false;
  }

  async close(): Promise<void> {
    this.closed = true;
  }
}

function extend(
  base: StoredRows | undefined,
  capture: TableCapture,
  sections: Section[],
  isSameDelta: boolean,
): StoredRows {
  const bytes = byteLength(sections);
  const growth = Math.max(1, capture.entries / (base?.entries || 1));
  return {
    sections,
    entries: capture.entries,
    count: (base?.count ?? 0) + capture.rowCount,
    baseBytes: base ? Math.min(bytes, Math.round(base.baseBytes * growth)) : bytes,
    deltas: base ? base.deltas + (isSameDelta ? 0 : 1) : 0,
  };
}
