import type { Assignment, BlockCost, ToOwner, ToWorker } from "../../../src/exchange/block-messages.ts";
import type { SourceInput } from "../../../src/operators/source-input.ts";
import type { StepOwner, StepRuntime } from "../step-runtime.ts";
import { Stride } from "../stride.ts";
import { BlockRun } from "./block-run.ts";

/** The next block is at hand when one ends. */
const BLOCKS_HELD = 2;
/** How many pieces may wait at the owner. It bounds the memory in flight. */
const PIECES_AHEAD = 12;
/** A block that gives little still moves its split's position this often. */
const LONGEST_PIECE_MS = 50;
const TURN_MS = 1;
/** A block counts as folded if at most one record in this many was not. */
const FOLDED_FROM = 8;

interface BlockInHand extends BlockCost {
  sentAtMs: number;
  /** Above 0 if too few of its records were folded. */
  unfolded: number;
}

/**
 * Reads blocks for its own subtask and, once that has nothing left to read, for the source's others. It serves
 * one owner at a time, so a block that is first in its owner's order never waits behind another's. It runs beside
 * its subtask's mailbox, and takes no part in checkpoints.
 */
export class BlockWorker {
  readonly #host: StepOwner;
  readonly #source: SourceInput;
  readonly #chain: number;
  readonly #send: (owner: number, message: ToOwner) => void;
  readonly #stride = new Stride();
  /** Those that want help. */
  readonly #owners: number[] = [];
  /** The first is in hand, if `current` is set. */
  readonly #blocks: Assignment[] = [];
  #owner: number | undefined;
  #isFree = false;
  #isInRecord = false;
  /** It has folds of blocks that have ended. */
  #hasKept = false;
  #offers = 0;
  #untaken = 0;
  #pieceCost = 1;
  #run: BlockRun | undefined;
  #current: BlockInHand | undefined;

  constructor(
    host: StepOwner,
    source: SourceInput,
    chain: number,
    send: (owner: number, message: ToOwner) => void,
  ) {
    this.#host = host;
    this.#source = source;
    this.#chain = chain;
    this.#send = send;
  }

  get steps(): StepRuntime[] {
    return this.#run?.chain.steps ?? [];
  }

  receive(owner: number, message: ToWorker): void {
    if (message.kind === "wanted") this.#owners.push(owner);
    else if (message.kind === "block") {
      if (message.block) this.#offers--;
      this.#blocks.push(message);
    } else if (message.kind === "taken") this.#untaken--;
    else {
      this.#owners.splice(this.#owners.indexOf(owner), 1);
      if (owner === this.#owner) this.#offers = 0;
    }
    if ("pieceCost" in message) this.#pieceCost = message.pieceCost;
    this.#offer();
  }

  /** Its own subtask has read all its splits. */
  setFree(): void {
    this.#isFree = true;
    this.#offer();
  }

  /** Returns false if there was nothing to do. */
  turn(): boolean {
    if (this.#blocks.length === 0) return false;
    const { host, scheduler } = this.#host.thread;
    const start = host.elapsed();
    let [now, worked] = [start, false];
    this.#stride.resume(start);
    while (now - start < TURN_MS && this.#blocks.length > 0 && this.#untaken < PIECES_AHEAD) {
      this.#run ??= new BlockRun(this.#host, this.#source, this.#chain);
      if (this.#run.isWaiting || scheduler.stopped) break;
      now = this.#work(this.#run, now);
      worked = true;
    }
    return worked;
  }

  async close(): Promise<void> {
    await this.#run?.close();
  }

  #offer(): void {
    const { index } = this.#host;
    const owners = this.#owners;
    const wanted = this.#isFree ? owners[index % owners.length] : owners.find((owner) => owner === index);
    if (this.#offers + this.#blocks.length + this.#untaken === 0 && !this.#hasKept) this.#owner = wanted;
    if (wanted === undefined || wanted !== this.#owner) return;
    while (this.#offers + this.#blocks.length < BLOCKS_HELD) {
      this.#offers++;
      this.#send(wanted, { kind: "offer" });
    }
  }

  /** Reads a stride of records, and sends a piece if one is due. Returns the time. */
  #work(run: BlockRun, before: number): number {
    const current = this.#current ?? this.#beginBlock(run);
    if (!run.isAtEnd) run.read(Math.min(this.#stride.records, this.#pieceCost));
    const now = this.#host.thread.host.elapsed();
    this.#stride.took(before, now);
    current.busyMs += now - before;
    const isDue =
      run.isAtEnd ||
      run.failure !== undefined ||
      run.chain.cost >= this.#pieceCost ||
      // The owner holds barriers up from the middle of a record to its end.
      (this.#isInRecord && run.held === 0) ||
      current.busyMs - current.sentAtMs >= LONGEST_PIECE_MS;
    if (isDue) this.#sendPiece(run, current);
    else run.addStop();
    return now;
  }

  #beginBlock(run: BlockRun): BlockInHand {
    const [{ block, foldsWindows }] = this.#blocks;
    run.begin(block, this.#owner as number, foldsWindows);
    this.#current = { busyMs: 0, fullPieces: 0, chainedBytes: 0, isFolded: false, sentAtMs: 0, unfolded: 0 };
    return this.#current;
  }

  #sendPiece(run: BlockRun, current: BlockInHand): void {
    const [{ blockId, keepsFolds }] = this.#blocks;
    const { cost } = run.chain;
    const isLast = run.isAtEnd || run.failure !== undefined;
    this.#isInRecord = run.held > 0 && !isLast;
    current.sentAtMs = current.busyMs;
    if (cost >= this.#pieceCost) current.fullPieces++;
    const piece = run.take(keepsFolds);
    const [[, records]] = piece.counts;
    current.unfolded += FOLDED_FROM * (cost + piece.deadLetterCount) - records;
    current.isFolded = run.chain.canKeepFolds && current.unfolded <= 0 && !piece.failure;
    this.#hasKept = keepsFolds;
    for (const { bytes } of piece.chained.flatMap(({ columns }) => columns)) current.chainedBytes += bytes;
    const last = isLast || piece.failure ? current : undefined;
    this.#untaken++;
    this.#send(this.#owner as number, { kind: "piece", blockId, last, ...piece });
    if (last) this.#endBlock(run);
  }

  #endBlock(run: BlockRun): void {
    const host = this.#host;
    host.watch(run.close()).catch((error) => host.fail(error, { subtask: host.index }));
    if (run.failure) this.#run = undefined;
    this.#current = undefined;
    this.#blocks.shift();
    this.#offer();
  }
}
