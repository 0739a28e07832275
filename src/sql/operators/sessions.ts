import type { OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import type { Row } from "../expressions/types.ts";
import { beforeShuffle } from "./folds.ts";
import { Pending } from "./pending.ts";
import { Rounds } from "./rounds.ts";
import { difference, netted } from "./row-index.ts";
import { indexes, kept } from "./rows.ts";

/**
 * A row comes as `width` values, its time, its time plus the gap, and a weight: a session of its own. It leaves
 * in the same form, with the bounds of the session that it is in.
 */
export interface SessionSettings {
  width: number;
  gap: number;
  appendOnly: boolean;
  /** How long after its time a row is final. */
  closes: number;
}

/** Before the shuffle, makes one weighted row of rows that are alike and whose sessions meet. None is taken back. */
export function joinSessions({ width }: SessionSettings): OperatorDefinition {
  return beforeShuffle<Row>(
    indexes(width),
    (row, emit) => emit(row, Number.NaN),
    (folds) => (given) => {
      const row = given as number[];
      const known = folds.find(row) as number[] | undefined;
      if (!known) folds.set(row, row.slice());
      else if (row[width] > known[width + 1] || row[width + 1] < known[width]) {
        folds.send(known.slice());
        for (let at = width; at < row.length; at++) known[at] = row[at];
      } else {
        if (row[width] < known[width]) known[width] = row[width];
        if (row[width + 1] > known[width + 1]) known[width + 1] = row[width + 1];
        known[width + 2]++;
      }
    },
  );
}

export function sessions({ width, gap, appendOnly, closes }: SessionSettings): OperatorDefinition {
  const startOf = (row: Row) => row[width] as number;
  const endOf = (row: Row) => row[width + 1] as number;

  /** Copies of the rows, with the bounds of those that touch or overlap joined. */
  function merged(given: readonly Row[]): Row[] {
    const rows = given.map((row) => row.slice()).sort((a, b) => startOf(a) - startOf(b));
    for (let first = 0, next = 0; first < rows.length; first = next) {
      const start = startOf(rows[first]);
      let end = start;
      while (next < rows.length && startOf(rows[next]) <= end) end = Math.max(end, endOf(rows[next++]));
      for (let at = first; at < next; at++) {
        rows[at][width] = start;
        rows[at][width + 1] = end;
      }
    }
    return netted(rows);
  }

  return Rounds.operator((rounds) => {
    const state = rounds.store.table("rows", "value");
    const pending = new Pending<Row[]>(rounds.store);
    const stored = (at: StateAddress) => (state.get(at, false) ?? []) as Row[];
    const store = (at: StateAddress, rows: Row[]) =>
      rows.length > 0 ? state.set(at, rows, Number.NaN) : state.remove(at);

    /** A session that cannot split again need not remember its rows' own times. */
    const keepOpen = (at: StateAddress, rows: Row[]): void => {
      const open = rows.filter((row) => endOf(row) + closes > rounds.watermark);
      store(
        at,
        open.map((row) => kept(row.slice())),
      );
      if (open.length > 0) rounds.expireAt(at, endOf(open[0]) + closes);
    };
    return {
      inputs: [
        (given) => {
          const row = given as Row;
          // Rows that were joined before the shuffle go by the latest of them.
          if (!rounds.isLate(row, endOf(row) - gap + closes)) rounds.holdIn(pending, row);
        },
      ],
      *finish() {
        for (const changes of pending.drain()) {
          const { at } = pending;
          const old = stored(at);
          const rows = appendOnly
            ? old.concat(changes)
            : netted(old.map((row) => row.slice()).concat(changes.map(kept)));
          const after = merged(rows);
          if (appendOnly) keepOpen(at, after);
          else store(at, rows);
          for (const row of difference(merged(old), after)) yield rounds.emit(row);
        }
      },
      expire: appendOnly && closes < Infinity ? (at) => keepOpen(at, stored(at)) : undefined,
    };
  });
}
