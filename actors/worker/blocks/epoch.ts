import type { Piece } from "../../../src/exchange/block-messages.ts";
import type { OwnSplit } from "../../../src/operators/own-split.ts";

/** A block that has been dealt, and the pieces of it that have come back. */
export interface Dealt {
  id: number;
  split: OwnSplit;
  worker: number;
  /** None if it only asks for kept folds. */
  size: number | undefined;
  pieces: Piece[];
  epoch: Epoch | undefined;
}

/** Its pieces wait at the owner, so it is given up if they are more than folds could be. In the unit of credit. */
const MAX_COST = 2 ** 20;
/** Its splits' positions stand still meanwhile, so it is given up too if a step turns slow. */
const OVERDUE_MS = 5000;

/**
 * A run of blocks across which workers keep what they have folded, so that each key is sent once and not for each
 * block. No position within it says what has been sent. So it is handed on all at once, when the workers have given
 * up their folds, and a checkpoint before then has none of it.
 */
export class Epoch {
  readonly blocks: Dealt[] = [];
  /** Until then it takes more blocks. */
  readonly endsAt: number;
  readonly #maxCost: number;
  #unfinished = 0;
  #cost = 0;
  #dealtAt = 0;

  constructor(endsAt: number, maxCost = MAX_COST) {
    this.#maxCost = maxCost;
    this.endsAt = endsAt;
  }

  get workers(): Set<number> {
    return new Set(this.blocks.map(({ worker }) => worker));
  }

  /** All that was dealt has come back. */
  get isWhole(): boolean {
    return this.#unfinished === 0;
  }

  /** One of its splits cannot finish before it does. */
  get holdsSplitUp(): boolean {
    return this.blocks.some(({ split }) => split.isExhausted);
  }

  get isTooLarge(): boolean {
    return !this.isWhole && this.#cost >= this.#maxCost;
  }

  isOverdue(now: number): boolean {
    return !this.isWhole && now > this.#dealtAt + OVERDUE_MS;
  }

  add(dealt: Dealt, now: number): void {
    this.#dealtAt = now;
    this.blocks.push(dealt);
    this.#unfinished++;
  }

  onPiece({ cost, deadLetters, last }: Piece, { size }: Dealt): void {
    if (size !== undefined) this.#cost += cost + deadLetters.length;
    if (last) this.#unfinished--;
  }
}
