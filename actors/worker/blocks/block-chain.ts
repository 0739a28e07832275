import { specialize } from "../../../src/base/specialize.ts";
import { type ColumnEncoder, createColumnCodec } from "../../../src/codec/column.ts";
import type { ChainedColumn, Piece, Tally } from "../../../src/exchange/block-messages.ts";
import { costOf } from "../../../src/exchange/credit.ts";
import type { ChannelMessage } from "../../../src/exchange/messages.ts";
import type { Outlet } from "../../../src/exchange/outlet.ts";
import { type BlockClock, blockClock } from "../../../src/operators/event-time.ts";
import type { OperatorDefinition } from "../../../src/operators/operator.ts";
import type { Link, PlanNode } from "../../../src/plan/passes.ts";
import { Chain, type CreateOutlet } from "../chain.ts";
import type { Receiver } from "../links.ts";
import type { StepOwner, StepRuntime } from "../step-runtime.ts";

export interface BlockOwner extends StepOwner {
  /** Of the record in hand. */
  line(): number;
}

export type ChainTally = Pick<Tally, "given" | "clocks" | "counts">;
export type PieceOutput = ChainTally & Pick<Piece, "batches" | "chained" | "foldedUntil" | "cost">;

/** A column's text then stays in the young generation. */
const COLUMN_BYTES = 64 * 1024;

/** Collects the records for one link that stays on the owner's thread. */
class ChainedOutput {
  readonly records: ColumnEncoder = createColumnCodec().encoder();
  notes = new Float64Array(3 * 64);
  watermark = Number.NEGATIVE_INFINITY;
  hasRefused = false;
  readonly columns: ChainedColumn[] = [];
  readonly link: Link;

  constructor(link: Link) {
    this.link = link;
  }

  get count(): number {
    return this.columns.reduce((sum, { records }) => sum + records.count, this.records.count);
  }

  grow(): void {
    const { notes } = this;
    this.notes = new Float64Array(2 * notes.length);
    this.notes.set(notes);
  }

  endColumn(): void {
    const { count, size: bytes } = this.records;
    if (count === 0) return;
    const notes = this.notes.slice(0, 3 * count);
    this.columns.push({ records: this.records.take("another thread"), bytes, notes });
  }
}

const collecting =
  (output: ChainedOutput, records: ColumnEncoder, owner: BlockOwner, maxBytes: number): Receiver["push"] =>
  (record, time) => {
    const at = 3 * records.count;
    try {
      records.add(record);
    } catch (error) {
      output.hasRefused = true;
      throw error;
    }
    if (at === output.notes.length) output.grow();
    const { notes } = output;
    notes[at] = output.watermark;
    notes[at + 1] = time;
    notes[at + 2] = owner.line();
    if (records.size > maxBytes) output.endColumn();
  };

/** The steps of a source's chain that run on blocks. It has no state, and keeps what leaves it for the owner. */
export class BlockChain extends Chain {
  readonly #owner: BlockOwner;
  readonly #chained: ChainedOutput[] = [];
  #batches: Piece["batches"] = [];
  #batchesCost = 0;

  constructor(owner: BlockOwner, chain: number) {
    super(owner, chain);
    this.#owner = owner;
  }

  /** Of what it has kept so far. */
  get cost(): number {
    let cost = this.#batchesCost;
    for (const { records, columns } of this.#chained) {
      cost += costOf(records.count, records.size);
      for (const column of columns) cost += costOf(column.records.count, column.bytes);
    }
    for (const { lanes } of this.outlets)
      for (const { count, records } of lanes) cost += costOf(count, records.size);
    return cost;
  }

  /** A record was no value. On the owner's thread it would reach its step as it is. */
  get metNonValue(): boolean {
    return this.#chained.some(({ hasRefused }) => hasRefused);
  }

  /** Whether a part of a piece can be handed on: batches and folds cannot be taken apart. */
  get isDivisible(): boolean {
    return this.outlets.length === 0 && this.steps.every(({ step }) => step.kind !== "table");
  }

  /** Whether it folds, and its folds may wait for those of later blocks. */
  get canKeepFolds(): boolean {
    const combiners = [...this.combiners.values()];
    return (
      this.#chained.length === 0 &&
      !this.steps.some(({ step }) => step.timed) &&
      !combiners.some(({ isPrompt }) => isPrompt) &&
      (combiners.length > 0 || this.steps.some(({ operator }) => operator?.beforeSnapshot))
    );
  }

  /** The records in the piece so far that go on from the owner's thread. */
  get chainedCount(): number {
    return this.#chained.reduce((sum, { count }) => sum + count, 0);
  }

  /** A block's event time starts from nothing. */
  beginBlock(foldsWindows: boolean): void {
    for (const [, clock] of this.#clocks()) clock.restart();
    for (const output of this.#chained) output.watermark = Number.NEGATIVE_INFINITY;
    for (const outlet of this.outlets) outlet.restartTime();
    this.foldWindows(foldsWindows);
  }

  foldWindows(isAllowed: boolean): void {
    for (const combiner of this.combiners.values()) combiner.restartTime(isAllowed);
  }

  /** A query's folds are steps of their own. */
  override flushCombiners(): void {
    for (const { step, operator } of this.steps)
      if (step.kind === "table") operator?.beforeSnapshot?.(undefined as never);
    super.flushCombiners();
  }

  tally(): ChainTally {
    return {
      given: this.#chained.map(({ count }) => count),
      clocks: this.#clocks().map(([step, clock]) => [step, clock.reading()]),
      counts: this.steps.map(({ step, records, sampledMs }) => [step.index, records, sampledMs]),
    };
  }

  take(): PieceOutput {
    for (const outlet of this.outlets) outlet.flush();
    for (const output of this.#chained) output.endColumn();
    const { cost } = this;
    const batches = this.#batches;
    this.#batches = [];
    this.#batchesCost = 0;
    const tally = this.tally();
    for (const runtime of this.steps) runtime.records = runtime.sampledMs = 0;
    for (const [, clock] of this.#clocks()) clock.endPiece();
    return {
      ...tally,
      batches,
      chained: this.#chained.map(({ link, columns }) => ({
        step: link.to.step.index,
        input: link.edge?.input ?? 0,
        columns: columns.splice(0),
      })),
      foldedUntil: new Map([...this.combiners].map(([edge, combiner]) => [edge, combiner.takeEarliestDue()])),
      cost,
    };
  }

  protected override operatorOf({ step }: PlanNode): OperatorDefinition | undefined {
    if (step.kind === "table") return step.blockOperator;
    return step.kind === "withEventTime" ? blockClock(step.clock) : undefined;
  }

  protected override openStep(_runtime: StepRuntime, create: () => Promise<void>): Promise<void> {
    return create();
  }

  protected override async openLink(link: Link, from: StepRuntime): Promise<Receiver> {
    // Only the owner knows whose turn it is in a rebalance.
    const staysWithOwner = link.edge
      ? link.edge.routing === "rebalance" && !link.to.combining
      : !link.to.inBlocks;
    if (!staysWithOwner) return super.openLink(link, from);
    const output = new ChainedOutput(link);
    this.#chained.push(output);
    return {
      push: specialize(collecting)(output, output.records, this.#owner, COLUMN_BYTES),
      watermark(time) {
        output.watermark = time;
      },
    };
  }

  protected override connectOutlet(edge: { id: number }, peers: number[], create: CreateOutlet): Outlet {
    const receivers = peers.map((_, lane) => ({
      local: false,
      maxBatch: this.#owner.thread.host.maxBatch(false),
      send: (batch: ChannelMessage) => {
        if (batch.kind !== "batch" || batch.count === 0) return;
        this.#batches.push({ edge: edge.id, lane, batch });
        this.#batchesCost += batch.cost;
      },
    }));
    const outlet = create(receivers);
    // The owner spends the credit, as it forwards the batches.
    for (const lane of outlet.lanes) lane.grant(Number.POSITIVE_INFINITY);
    return outlet;
  }

  #clocks(): [step: number, clock: BlockClock][] {
    return this.steps
      .filter(({ step, operator }) => step.kind === "withEventTime" && operator)
      .map(({ step, operator }) => [step.index, operator as BlockClock]);
  }
}
