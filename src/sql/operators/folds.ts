import type { Push } from "../../base/push.ts";
import type { OperatorDefinition } from "../../operators/operator.ts";
import { IDLE } from "../../time/timestamp.ts";
import type { Row } from "../expressions/types.ts";
import { RowIndex } from "./row-index.ts";

const MAX_GROUPS = 32_768;
/** After a full table that has hardly folded anything, this many rows pass by it. */
const UNFOLDED_ROWS = 16 * MAX_GROUPS;

/** A bounded table of what a subtask's rows come to, by group, before the shuffle. */
export class Folds<Fold> {
  readonly #index: RowIndex<Fold>;
  readonly send: (fold: Fold) => void;
  readonly #onFull: () => void;
  /** How many rows the table has taken, or below zero how many are still to pass by. */
  #rows = 0;

  constructor(columns: readonly number[], send: (fold: Fold) => void, onFull: () => void) {
    this.#index = new RowIndex(columns);
    this.send = send;
    this.#onFull = onFull;
  }

  find(row: Row): Fold | undefined {
    return this.#rows++ >= 0 ? this.#index.find(row) : undefined;
  }

  /** For the row that `find` has just missed. The fold may leave at once. */
  add(row: Row, fold: Fold): void {
    if (this.#rows <= 0) {
      this.send(fold);
      return;
    }
    this.#index.add(row, fold);
    if (this.#index.size < MAX_GROUPS) return;
    if (this.#rows < 1.1 * MAX_GROUPS) this.#rows = -UNFOLDED_ROWS;
    this.#onFull();
  }

  /** For the row whose fold `find` has just given. */
  replace(row: Row, fold: Fold): void {
    this.#index.replace(row, fold);
  }

  flush(): void {
    for (const fold of this.#index.take()) this.send(fold);
    this.#rows = Math.min(this.#rows, 0);
  }
}

/** It has no state: all that it holds leaves before each barrier, and before the watermark that came after it. */
export function beforeShuffle<Fold>(
  columns: readonly number[],
  recordsOf: (fold: Fold, emit: Push) => void,
  adding: (folds: Folds<Fold>) => Push,
): OperatorDefinition {
  return {
    takes: "borrows",
    immediate: true,
    create({ emit, emitWatermark }) {
      let [watermark, isIdle] = [-Infinity, false];
      const flush = () => {
        folds.flush();
        emitWatermark(watermark);
        if (isIdle) emitWatermark(IDLE);
      };
      const folds: Folds<Fold> = new Folds(columns, (fold) => recordsOf(fold, emit), flush);
      return {
        inputs: [adding(folds)],
        watermark(time) {
          isIdle = Number.isNaN(time);
          if (time > watermark) watermark = time;
        },
        beforeSnapshot: flush,
        end: flush,
      };
    },
  };
}
