import type { ErrorData } from "../base/error-data.ts";
import type { PackedColumn } from "../codec/column.ts";
import type { DeadLetter } from "../contracts/reporting.ts";
import type { Block } from "../contracts/source.ts";
import type { Batch } from "./messages.ts";

/** Records that must go on from the owner's thread, one by one: to a chained step, or into a rebalance. */
export interface ChainedRecords {
  step: number;
  /** Its place among the step's inputs. */
  input: number;
  columns: ChainedColumn[];
}

export interface ChainedColumn {
  records: PackedColumn;
  bytes: number;
  /** Three numbers a record: the watermark before it, its timestamp, and its line. */
  notes: Float64Array;
}

/** What a clock has seen in one piece. */
export interface ClockReading {
  highest: number;
  last: number;
  records: number;
}

/** How long a block took, how many pieces it filled, and the size of its records for chained steps. */
export interface BlockCost {
  busyMs: number;
  fullPieces: number;
  chainedBytes: number;
  /** Nearly all its records were folded, in a way that time has no part in. */
  isFolded: boolean;
}

/** What a piece's records add up to, from its start to some point. */
export interface Tally {
  /** For each of `chained`, how many records it has had. */
  given: number[];
  /** By step. */
  clocks: [step: number, reading: ClockReading][];
  /** By step, how many records it took, and the time that was sampled in it. */
  counts: [step: number, records: number, sampledMs: number][];
  deadLetterCount: number;
  skipped: number;
}

/** The points within a piece at which its owner may break off: the split's position at each, and its packed tally. */
export interface Stops {
  positions: unknown[];
  tallies: number[];
}

/** All that came of a run of a block's records. Its watermarks are those of the block alone. */
export interface Piece extends Tally {
  kind: "piece";
  blockId: number;
  batches: { edge: number; lane: number; batch: Batch }[];
  chained: ChainedRecords[];
  stops: Stops;
  /** By edge: the earliest watermark that fires a window of what was folded for it. */
  foldedUntil: Map<number, number>;
  deadLetters: (DeadLetter & { step: string })[];
  /** In the unit of credit. */
  cost: number;
  /** The split's position after it. None if it ends inside what a `flatMap` makes of one record. */
  after: { position: unknown } | undefined;
  /** Set on a block's last piece. */
  last: BlockCost | undefined;
  /** `isLocal`: it would not have happened on the owner's thread. */
  failure: { error: ErrorData; step?: string; origin?: string; isLocal: boolean } | undefined;
}

export interface Assignment {
  kind: "block";
  blockId: number;
  /** Without one, it needs no offer, and the worker only sends the folds that it has kept. */
  block: Block | undefined;
  pieceCost: number;
  foldsWindows: boolean;
  keepsFolds: boolean;
}

/** From the subtask that owns a split to a block worker. `pieceCost` is how large a piece may be from now on. */
export type ToWorker = { kind: "wanted" | "done" } | Assignment | { kind: "taken"; pieceCost: number };

/** An offer is good for one block. */
export type ToOwner = { kind: "offer" } | Piece;

export type BlockMessage = ToWorker | ToOwner;

export function buffersOfBlock(
  message: BlockMessage,
  ofBatch: (batch: Batch) => ArrayBuffer[],
): ArrayBuffer[] {
  if (message.kind !== "piece") return [];
  return [
    ...message.batches.flatMap(({ batch }) => ofBatch(batch)),
    ...message.chained
      .flatMap(({ columns }) => columns)
      .flatMap(({ records, notes }) => [records.buffer, notes.buffer as ArrayBuffer]),
  ];
}
