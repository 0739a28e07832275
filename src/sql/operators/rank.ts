import type { OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import type { Row } from "../expressions/types.ts";
import type { RankFunction } from "../plan/relation.ts";
import { beforeShuffle } from "./folds.ts";
import { packPages, packRows, unpackPages, unpackRow } from "./packed-rows.ts";
import { Pending } from "./pending.ts";
import { type RoundOperator, Rounds } from "./rounds.ts";
import { difference, isSameRow, netted } from "./row-index.ts";
import {
  type Closing,
  type Compare,
  closingTime,
  orderOf,
  type Sort,
  totalOrder,
  weightOf,
  withWeight,
} from "./rows.ts";
import { SortedRows } from "./sorted-rows.ts";

/** Its input has weights even if it only grows. */
export interface RankSettings {
  name: RankFunction;
  /** Of its input, without the weight. */
  width: number;
  /** It emits this many of a row's first values, and then the row's number if `isNumbered`. */
  outputWidth: number;
  isNumbered: boolean;
  order: Sort[];
  limit: number;
  /** Rows are never taken back and there is a limit, so those beyond it are never needed. */
  keepsLeaders: boolean;
  closings: Closing[];
}

/** Up to this many rows, moving each into place costs less than starting `sort`. */
const FEW = 24;

/** It keeps one row of each partition, as de-duplication does. */
function keepsOne({ name, limit, keepsLeaders }: RankSettings): boolean {
  return keepsLeaders && name === "row_number" && limit === 1;
}

function sort(rows: Row[], compare: Compare): Row[] {
  if (rows.length > FEW) return rows.sort(compare);
  for (let next = 1; next < rows.length; next++) {
    const row = rows[next];
    let at = next;
    for (; at > 0 && compare(rows[at - 1], row) > 0; at--) rows[at] = rows[at - 1];
    rows[at] = row;
  }
  return rows;
}

class Ranking {
  readonly compare: Compare;
  readonly #order: Compare;
  readonly #settings: RankSettings;

  constructor(settings: RankSettings) {
    this.#settings = settings;
    this.#order = orderOf(settings.order);
    this.compare = totalOrder(this.#order, settings.width);
  }

  /** Adds a row to others that may lead, and now and then drops those that cannot. */
  contend(rows: Row[], row: Row): void {
    const { limit, name } = this.#settings;
    // With as many rows as the limit in order, the last of them bars the way.
    if (name !== "dense_rank" && rows.length > limit && limit > 0 && this.#order(row, rows[limit - 1]) > 0)
      return;
    const length = rows.push(row);
    // Ties can keep the list long, so it is cut down only as it doubles.
    if (length === limit + 1 || (length > 2 * limit && (length & (length - 1)) === 0))
      rows.length = Math.min(length, Math.max(limit + 1, this.leaders(rows).length));
  }

  /** It sorts the rows. */
  leaders(rows: Row[]): Row[] {
    const best: Row[] = [];
    this.#eachRanked(sort(rows, this.compare), (row, _, copies) =>
      best.push(copies === weightOf(row) ? row : withWeight(row, copies)),
    );
    return best;
  }

  ranked(row: Row, number: number, weight: number): Row {
    const { outputWidth, isNumbered } = this.#settings;
    const ranked: Row = new Array(outputWidth + (isNumbered ? 2 : 1));
    for (let at = 0; at < outputWidth; at++) ranked[at] = row[at];
    ranked[outputWidth] = number;
    ranked[ranked.length - 1] = weight;
    return ranked;
  }

  outputOf(sorted: Iterable<Row>): Row[] {
    const { name, isNumbered } = this.#settings;
    const output: Row[] = [];
    const add = (row: Row, number: number, weight: number) => output.push(this.ranked(row, number, weight));
    this.#eachRanked(sorted, (row, number, copies) => {
      if (!isNumbered || name !== "row_number") add(row, number, copies);
      else for (let copy = 0; copy < copies; copy++) add(row, number + copy, 1);
    });
    return output;
  }

  /** Visits the rows within the limit, each with its first number and how many of its copies are in. */
  #eachRanked(sorted: Iterable<Row>, visit: (row: Row, number: number, copies: number) => void): void {
    const { name, limit } = this.#settings;
    let seen = 0;
    let number = 0;
    let previous: Row | undefined;
    for (const row of sorted) {
      if (name === "row_number" || !previous || this.#order(previous, row) !== 0)
        number = name === "dense_rank" ? number + 1 : seen + 1;
      if (number > limit) return;
      visit(row, number, name === "row_number" ? Math.min(weightOf(row), limit - seen) : weightOf(row));
      seen += weightOf(row);
      previous = row;
    }
  }
}

/** Before the shuffle, drops the rows that others of their partition beat. */
export function contenders(settings: RankSettings, partition: readonly number[]): OperatorDefinition {
  const ranking = new Ranking(settings);
  if (keepsOne(settings)) {
    return beforeShuffle<Row>(
      partition,
      (row, emit) => emit(row, Number.NaN),
      (folds) => (row) => {
        const best = folds.find(row as Row);
        if (!best || ranking.compare(row as Row, best) < 0) folds.set(row as Row, row as Row);
      },
    );
  }
  return beforeShuffle<Row[]>(
    partition,
    (rows, emit) => {
      for (const row of rows.length > settings.limit ? ranking.leaders(rows) : rows) emit(row, Number.NaN);
    },
    (folds) => (given) => {
      const row = given as Row;
      const rows = folds.find(row);
      if (rows) ranking.contend(rows, row);
      else folds.set(row, [row]);
    },
    2 * settings.limit,
  );
}

/** The rows of each partition. */
interface Partitions {
  /** Gives what that changes in the output. */
  change(at: StateAddress, changes: Row[], isFinal: boolean): Row[];
  clear(at: StateAddress): void;
}

function leadingRows({ store }: Rounds, ranking: Ranking, width: number): Partitions {
  const table = store.table("rows", "value");
  return {
    change(at, changes, isFinal) {
      const old = unpackPages((table.get(at, false) ?? []) as string[], width + 1);
      const rows = ranking.leaders(old.concat(changes));
      if (rows.length === old.length && rows.every((row, place) => row === old[place])) return [];
      if (!isFinal) table.set(at, packPages(rows), Number.NaN);
      return difference(ranking.outputOf(old), ranking.outputOf(rows));
    },
    clear: (at) => table.remove(at),
  };
}

function allRows({ store }: Rounds, ranking: Ranking): Partitions {
  const rows = new SortedRows(store, "rows", ranking.compare);
  return {
    change(at, changes) {
      const before = ranking.outputOf(rows.inOrder(at));
      for (const row of netted(changes)) rows.add(at, row);
      return difference(before, ranking.outputOf(rows.inOrder(at)));
    },
    clear: (at) => rows.clear(at),
  };
}

function firstRows(rounds: Rounds, ranking: Ranking, { width, closings }: RankSettings): RoundOperator {
  const { current, store } = rounds;
  const table = store.table("rows", "value");
  const pending = new Pending<string>(store);
  const update = (at: StateAddress, packed: string): void => {
    const stored = table.get(at, false) as string | undefined;
    const old = stored === undefined ? undefined : unpackRow(stored, width);
    const row = unpackRow(packed, width);
    if (old && ranking.compare(row, old) >= 0) return;
    const closes = closingTime(row, closings);
    if (closes > rounds.watermark) {
      table.set(at, packed, Number.NaN);
      if (!old) rounds.expireAt(at, closes);
    }
    const [before, after] = [old && ranking.ranked(old, 1, -1), ranking.ranked(row, 1, 1)];
    if (before && isSameRow(before, after, after.length - 1)) return;
    if (before) rounds.emit(before);
    rounds.emit(after);
  };
  return {
    inputs: [
      (given) => {
        const row = given as Row;
        if (rounds.isLate(row, closingTime(row, closings))) return;
        const best = pending.get(current);
        if (!best) rounds.hold();
        if (!best || ranking.compare(row, unpackRow(best, width)) < 0) pending.set(current, packRows([row]));
      },
    ],
    *finish() {
      for (const packed of pending.drain()) yield update(pending.at, packed);
    },
    expire: closings.length > 0 ? (at) => table.remove(at) : undefined,
  };
}

/** It emits a partition's changes one after another. */
export function rank(settings: RankSettings): OperatorDefinition {
  const { keepsLeaders, closings } = settings;
  const ranking = new Ranking(settings);
  return Rounds.operator((rounds): RoundOperator => {
    if (keepsOne(settings)) return firstRows(rounds, ranking, settings);
    const pending = new Pending<Row[]>(rounds.store);
    const partitions = keepsLeaders ? leadingRows(rounds, ranking, settings.width) : allRows(rounds, ranking);
    const update = (at: StateAddress, changes: Row[]): Row[] => {
      const closes = closingTime(changes[0], closings);
      const output = partitions.change(at, changes, closes <= rounds.watermark);
      if (closes <= rounds.watermark) partitions.clear(at);
      else rounds.expireAt(at, closes);
      return output;
    };
    return {
      inputs: [
        (given) => {
          const row = given as Row;
          if (rounds.isLate(row, closingTime(row, closings))) return;
          const rivals = keepsLeaders ? pending.get(rounds.current) : undefined;
          if (rivals) ranking.contend(rivals, row);
          else rounds.holdIn(pending, row);
        },
      ],
      *finish() {
        for (const changes of pending.drain()) {
          for (const row of update(pending.at, changes)) yield rounds.emit(row);
          yield;
        }
      },
      expire: closings.length > 0 ? partitions.clear : undefined,
    };
  });
}
