import type { Push } from "../../base/push.ts";
import { specialize } from "../../base/specialize.ts";
import type { OperatorDefinition } from "../../operators/operator.ts";
import { IDLE } from "../../time/timestamp.ts";
import type { Row } from "../expressions/types.ts";
import { type RowIndex, rowIndex } from "./row-index.ts";

const MAX_ROWS = 32_768;
const MIN_GROUPS = 256;

/** A bounded table of what a subtask's rows come to, by group, before the shuffle. */
export interface Folds<Fold> {
  find(row: Row): Fold | undefined;
  /** For the row that `find` has just had. The fold may leave at once. */
  set(row: Row, fold: Fold): void;
  send(fold: Fold): void;
  flush(): void;
}

function foldTable<Fold>(
  index: RowIndex<Fold>,
  maxGroups: number,
  send: (fold: Fold) => void,
  onFull: () => void,
): Folds<Fold> {
  /** How many rows the table has taken, or below zero how many are still to pass by. */
  let rows = 0;
  return {
    find: (row) => (rows++ >= 0 ? index.find(row) : undefined),
    set(row, fold) {
      if (rows <= 0) return send(fold);
      index.set(row, fold);
      if (index.size() < maxGroups) return;
      // A table that has hardly folded anything is not worth filling again soon.
      if (rows < 1.1 * maxGroups) rows = -16 * maxGroups;
      onFull();
    },
    send,
    flush() {
      for (const fold of index.take()) send(fold);
      rows = Math.min(rows, 0);
    },
  };
}

/** It has no state: all that it holds leaves before each barrier, and before the watermark that came after it. */
export function beforeShuffle<Fold>(
  columns: readonly number[],
  recordsOf: (fold: Fold, emit: Push) => void,
  adding: (folds: Folds<Fold>) => Push,
  rowsPerFold = 1,
): OperatorDefinition {
  const maxGroups = Math.max(MIN_GROUPS, Math.floor(MAX_ROWS / Math.max(1, rowsPerFold)));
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
      const send = (fold: Fold) => recordsOf(fold, emit);
      const folds: Folds<Fold> = specialize(foldTable)(rowIndex(columns, true), maxGroups, send, flush);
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
