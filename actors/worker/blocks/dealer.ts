import { fromErrorData } from "../../../src/base/error-data.ts";
import { type Block, EMPTY } from "../../../src/contracts/source.ts";
import type { Piece, ToOwner, ToWorker } from "../../../src/exchange/block-messages.ts";
import type { OwnSplit } from "../../../src/operators/own-split.ts";
import type { SourceInput } from "../../../src/operators/source-input.ts";
import type { Chain } from "../chain.ts";
import type { StepOwner } from "../step-runtime.ts";
import { type Dealt, Epoch } from "./epoch.ts";
import { Forwarder } from "./forwarder.ts";
import { Pacing } from "./pacing.ts";

/** Input that is no larger, and that one thread reads in this time, is not worth another's warm-up. */
const ALONE = { ms: 20, bytes: 8 * 2 ** 20 };
/** A simulated input is short, and would be over before the first offer came. */
const SIMULATED_WAIT_MS = 2;
/** Barriers wait for the piece in hand. Steps that take this long over one have turned slow, and need no workers. */
const SLOW_PIECE_MS = 1000;
/** The simulator finds a piece slow when it draws a size of this or more. */
const SIMULATED_SLOW_FROM = 60;
/** A crash loses an epoch's work, so the first ones are shorter. */
const EPOCH_MS = { first: 25, most: 400 };

/**
 * Cuts a subtask's splits into blocks for the workers that offer, and hands on what they make of them in the
 * splits' order. So the subtask stays the only sender of its records. A split's position is that of the
 * last piece handed on, and a barrier need not wait for any worker.
 */
export class BlockDealer {
  #phase: "alone" | "waiting" | "asking" | "dealing" | "done" = "alone";
  readonly #owner: StepOwner;
  readonly #source: SourceInput;
  readonly #chain: Chain;
  /** Its own worker, and one on each other thread. */
  readonly #workers: number[];
  readonly #send: (worker: number, message: ToWorker) => void;
  readonly #queue: Dealt[] = [];
  readonly #offers: number[] = [];
  #forwarder!: Forwarder;
  #pacing!: Pacing;
  #ownOffers = 0;
  #nextId = 0;
  /** Until blocks have had to be read again, workers may fold windows and keep folds. */
  #trustsFolds = true;
  /** The last block was nearly all folded, so workers may as well keep their folds. */
  #keepsFolds = false;
  /** The one that takes blocks now. */
  #epoch: Epoch | undefined;
  #epochMs = EPOCH_MS.first;
  #startedAt: number | undefined;
  #lastPiece: { cost: number; at: number } | undefined;
  #onPiece: (() => void) | undefined;

  constructor(
    owner: StepOwner,
    source: SourceInput,
    chain: Chain,
    workers: number[],
    send: (worker: number, message: ToWorker) => void,
  ) {
    this.#owner = owner;
    this.#source = source;
    this.#chain = chain;
    this.#workers = workers;
    this.#send = send;
  }

  receive(worker: number, message: ToOwner): void {
    if (message.kind === "offer") {
      if (worker === this.#owner.index) this.#ownOffers++;
      else this.#offers.push(worker);
      return;
    }
    const dealt = this.#queue[message.blockId - this.#queue[0]?.id];
    if (dealt) this.#keep(dealt, message);
    else this.#acknowledge(worker);
  }

  #keep(dealt: Dealt, message: Piece): void {
    dealt.pieces.push(message);
    if (message.last && dealt.size !== undefined) {
      this.#pacing.onBlockRead(dealt.size, message.last);
      this.#keepsFolds = message.last.isFolded && this.#trustsFolds;
    }
    if (dealt.epoch) {
      dealt.epoch.onPiece(message, dealt);
      this.#acknowledge(dealt.worker);
    }
    if (dealt === this.#queue[0]) this.#onPiece?.();
  }

  /** In the place of `SourceInput.read`. */
  feed(limit: number): boolean {
    if (this.#phase === "alone" && this.#wantsHelp()) this.#ask();
    if (this.#phase === "asking" && this.#offers.length > 0) this.#phase = "dealing";
    if (this.#phase !== "dealing") return this.#phase !== "waiting" && this.#source.read(limit);

    const [first] = this.#queue;
    if (!this.#pacing.workersHelp || first?.epoch?.isOverdue(this.#now())) this.#readAgain(false);
    else if (first?.epoch?.isTooLarge) this.#readAgain(true);
    if (this.#queue[0] !== first || this.#phase !== "dealing") return true;
    if (this.#lastPiece) this.#pacing.onPieceTaken(this.#lastPiece.cost, this.#now() - this.#lastPiece.at);
    this.#lastPiece = undefined;
    if (this.#epoch && this.#isOver(this.#epoch)) this.#endEpoch();
    const isReady = first?.epoch ? first.epoch !== this.#epoch && first.epoch.isWhole : first?.pieces.length;
    // Workers come first, except in an epoch: there they never wait for the owner, so offers may never run out.
    const isUrgent = isReady && (first.epoch ?? this.#epoch);
    if (!isUrgent && this.#offers.length > 0 && this.#deal(limit)) return true;
    if (isReady) {
      const { backpressure } = this.#chain.steps[0];
      backpressure.run(first.epoch ? this.#takeEpoch(first.epoch) : this.#takeRecords(first));
      return true;
    }
    // Last, since this thread may be the one that the others wait for.
    return this.#ownOffers > 0 && this.#deal(limit);
  }

  /** It will deal no more blocks. */
  release(): void {
    if (this.#phase !== "alone" && this.#phase !== "done")
      for (const worker of this.#workers) this.#send(worker, { kind: "done" });
    this.#phase = "done";
  }

  #now(): number {
    return this.#owner.thread.host.elapsed();
  }

  #wantsHelp(): boolean {
    if (!this.#source.canCut) return false;
    const { tinyBlock } = this.#owner.thread.host;
    if (tinyBlock) return this.#chain.steps[0].records >= tinyBlock() - 1;
    const now = this.#now();
    if (this.#startedAt === undefined && (this.#source.bytes()?.total ?? 0) > ALONE.bytes) return true;
    this.#startedAt ??= now;
    return now - this.#startedAt >= ALONE.ms;
  }

  #ask(): void {
    const { thread, wake } = this.#owner;
    this.#forwarder = new Forwarder(this.#owner, this.#source, this.#chain);
    this.#pacing = new Pacing(this.#workers.length, this.#chain.steps[0].records);
    this.#phase = thread.host.tinyBlock ? "waiting" : "asking";
    for (const worker of this.#workers) this.#send(worker, { kind: "wanted" });
    if (this.#phase === "asking") return;
    thread.after(SIMULATED_WAIT_MS, () => {
      if (this.#phase === "waiting") this.#phase = "asking";
      wake();
    });
  }

  #deal(limit: number): boolean {
    const source = this.#source;
    const split = source.nextSplit();
    if (!split?.reader) return false;
    if (!split.reader.cut) return source.pump(split, limit);
    const { tinyBlock } = this.#owner.thread.host;
    const block = source.cut(split, tinyBlock?.() ?? this.#pacing.blockBytes);
    if (block === EMPTY) return true;
    const worker = this.#offers.shift() ?? this.#owner.index;
    if (worker === this.#owner.index) this.#ownOffers--;
    if (this.#keepsFolds && !this.#epoch) {
      this.#epoch = new Epoch(this.#now() + this.#epochMs, tinyBlock?.());
      this.#epochMs = Math.min(2 * this.#epochMs, EPOCH_MS.most);
    }
    this.#assign(worker, split, block);
    return true;
  }

  #assign(worker: number, split: OwnSplit, block: Block | undefined): void {
    const epoch = this.#epoch;
    const dealt = { id: this.#nextId++, split, worker, size: block?.size, pieces: [], epoch };
    this.#queue.push(dealt);
    epoch?.add(dealt, this.#now());
    this.#send(worker, {
      kind: "block",
      blockId: dealt.id,
      block,
      pieceCost: this.#pieceCost(),
      foldsWindows: this.#trustsFolds,
      keepsFolds: epoch !== undefined && block !== undefined,
    });
  }

  #isOver(epoch: Epoch): boolean {
    const { tinyBlock } = this.#owner.thread.host;
    const isDue = tinyBlock ? epoch.blocks.length > tinyBlock() + 2 : this.#now() >= epoch.endsAt;
    return isDue || !this.#keepsFolds || epoch.holdsSplitUp;
  }

  /** Asks its workers for their folds. */
  #endEpoch(): void {
    const epoch = this.#epoch;
    for (const worker of epoch?.workers ?? [])
      this.#assign(worker, (epoch as Epoch).blocks[0].split, undefined);
    this.#epoch = undefined;
  }

  *#takeEpoch({ blocks }: Epoch): Generator<void, void> {
    // A worker that has failed has lost its folds, so nothing may be handed on.
    const failure = blocks.flatMap(({ pieces }) => pieces).find((piece) => piece.failure)?.failure;
    if (failure) return this.#fail(failure);
    for (const { split, pieces, size } of this.#queue.splice(0, blocks.length)) {
      for (const piece of pieces) yield* this.#forwarder.forward(piece, () => false);
      if (size === undefined) continue;
      split.position = pieces[pieces.length - 1].after?.position;
      this.#source.blockDone(split);
    }
  }

  #fail({ error, step, origin }: NonNullable<Piece["failure"]>): void {
    this.#owner.fail(fromErrorData(error), { step, origin, subtask: this.#owner.index });
  }

  #pieceCost(): number {
    return this.#owner.thread.host.tinyBlock?.() ?? this.#pacing.pieceCost;
  }

  #acknowledge(worker: number): void {
    this.#send(worker, { kind: "taken", pieceCost: this.#pieceCost() });
  }

  /** Hands on pieces until one ends with a whole record. The source is held meanwhile, and so barriers wait. */
  *#takeRecords(dealt: Dealt): Generator<void, void> {
    const { split, worker, pieces } = dealt;
    for (let isFirst = true; ; isFirst = false) {
      if (pieces.length === 0) yield* this.#awaitPiece();
      const piece = pieces[0];
      const { failure } = piece;
      this.#source.current = split.index;
      const isFoldedTooLate = this.#forwarder.begin(piece);
      if (isFirst && (isFoldedTooLate || failure?.isLocal)) return this.#readAgain(!failure?.isLocal);
      pieces.shift();
      this.#acknowledge(worker);
      const at = this.#now();
      this.#lastPiece = { cost: piece.cost, at };
      const stop = yield* this.#forwarder.forward(piece, () => this.#isSlow(at));
      if (stop) {
        split.position = stop.position;
        return this.#readAgain(false);
      }
      if (failure) return this.#fail(failure);
      if (!piece.after) continue;
      split.position = piece.after.position;
      if (!piece.last) return;
      this.#queue.shift();
      return this.#source.blockDone(split);
    }
  }

  #isSlow(since: number): boolean {
    const { tinyBlock } = this.#owner.thread.host;
    return tinyBlock ? tinyBlock() >= SIMULATED_SLOW_FROM : this.#now() - since > SLOW_PIECE_MS;
  }

  *#awaitPiece(): Generator<void, void> {
    const { backpressure } = this.#chain.steps[0];
    backpressure.stallSelf(1);
    this.#onPiece = () => {
      this.#onPiece = undefined;
      backpressure.stallSelf(-1);
    };
    yield;
  }

  /**
   * Drops all that was dealt, and has it read again. Workers go on if one has folded a record that proves late, or an
   * epoch has grown too large. They do not if a record cannot leave their threads, or if they only cost time.
   */
  #readAgain(withWorkers: boolean): void {
    this.#endEpoch();
    const dropped = this.#queue.splice(0).filter(({ epoch }) => !epoch);
    for (const { worker, pieces } of dropped) for (const _ of pieces) this.#acknowledge(worker);
    this.#trustsFolds = this.#keepsFolds = false;
    this.#source.rewind();
    if (!withWorkers) this.release();
  }
}
