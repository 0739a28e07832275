import type { Push } from "../../base/push.ts";
import type { Fields } from "../../codec/fields.ts";
import type { Change } from "../../contracts/table.ts";
import type { OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import { END_OF_TIME } from "../../time/agenda.ts";
import type { Row } from "../expressions/types.ts";
import type { TableColumn } from "../plan/table-definition.ts";
import { Pending } from "./pending.ts";
import { badData, recordWriter, shown } from "./records.ts";
import { Rounds } from "./rounds.ts";
import { agree, grouped, netted } from "./row-index.ts";
import {
  type Closing,
  closingTime,
  kept,
  orderOf,
  type Sort,
  totalOrder,
  weightOf,
  withWeight,
} from "./rows.ts";

/** For a table that only grows. */
export function newRows(columns: readonly TableColumn[], asChanges: boolean): OperatorDefinition {
  return {
    takes: "borrows",
    immediate: true,
    create({ emit }) {
      const write = recordWriter(columns);
      return {
        inputs: [
          (row, time) => emit(asChanges ? { op: "insert", row: write(row as Row) } : write(row as Row), time),
        ],
      };
    },
  };
}

export interface ChangeSettings {
  columns: readonly TableColumn[];
  key: readonly string[] | undefined;
}

/** Given all of a round's changes to one key, or without a key to one row, visits what they come to. */
function eachChange({ columns, key }: ChangeSettings) {
  const write = recordWriter(columns);
  return (changes: Row[], visit: (change: Change<Fields>) => void): void => {
    let before: Row | undefined;
    let after: Row | undefined;
    for (const row of netted(changes)) {
      const weight = weightOf(row);
      if (key && (Math.abs(weight) > 1 || (weight < 0 ? before : after)))
        throw badData(`Several rows have the same key (${key.join(", ")}) as ${shown(write(row))}.`);
      if (weight < 0) before = row;
      else after = row;
    }
    if (before && after) visit({ op: "update", row: write(after), before: write(before) });
    else if (after)
      for (let left = weightOf(after); left > 0; left--) visit({ op: "insert", row: write(after) });
    else if (before)
      for (let left = weightOf(before); left < 0; left++) visit({ op: "delete", row: write(before) });
  };
}

/** A round's net changes, the deletes first. Rows come by their key if the table has one, and else by all their values. */
export function netChanges(settings: ChangeSettings): OperatorDefinition {
  return Rounds.operator((rounds) => {
    const net = eachChange(settings);
    const pending = new Pending<Row[]>(rounds.store);
    const emit = (change: Change<Fields>) => rounds.emit(change);
    const isDelete = (rows: Row[]) => rows.reduce((sum, row) => sum + weightOf(row), 0) < 0;
    return {
      inputs: [(row) => rounds.holdIn(pending, row as Row)],
      *finish() {
        const others: Row[][] = [];
        for (const rows of pending.drain()) yield isDelete(rows) ? net(rows, emit) : void others.push(rows);
        for (const rows of others) yield net(rows, emit);
      },
    };
  });
}

/**
 * The same without a shuffle, and with deletes in any order, after a step that emits a round's changes in runs. Rows
 * of a run agree in the columns `run`, and rows of different runs never agree in `identity`.
 */
export function netRuns(
  settings: ChangeSettings,
  run: readonly number[],
  identity: readonly number[],
): OperatorDefinition {
  return {
    takes: "owns",
    immediate: true,
    create({ emit, emitWatermark }) {
      const net = eachChange(settings);
      let rows: Row[] | undefined;
      let timestamp = Number.NaN;
      const send = (change: Change<Fields>) => emit(change, timestamp);
      const flush = () => {
        if (!rows) return;
        const isOneKey = rows.length === 1 || (rows.length === 2 && agree(rows[0], rows[1], identity));
        if (isOneKey) net(rows, send);
        else for (const changes of grouped(rows, identity)) net(changes, send);
        rows = undefined;
      };
      const take: Push = (row, time) => {
        if (rows && !agree(rows[0], row as Row, run)) flush();
        if (rows) rows.push(row as Row);
        else rows = [row as Row];
        timestamp = time;
      };
      const watermark = (time: number) => {
        flush();
        emitWatermark(time);
      };
      return { inputs: [take], watermark, beforeSnapshot: flush, end: flush };
    },
  };
}

export interface FinalRowsSettings {
  columns: readonly TableColumn[];
  /** Of a row, without the weight. It may have sort keys after its columns. */
  width: number;
  closings: Closing[];
  order: Sort[];
}

/** Keeps each row until it can no longer change. Rows come by all their values. */
export function finalRows({ columns, width, closings, order }: FinalRowsSettings): OperatorDefinition {
  return Rounds.operator((rounds) => {
    const { ctx, time } = rounds;
    const write = recordWriter(columns);
    const state = rounds.store.table("rows", "value");
    const pending = new Pending<Row[]>(rounds.store);
    const closed: Row[] = [];
    const closesAt = (row: Row) => Math.min(closingTime(row, closings), END_OF_TIME);
    const release = (at: StateAddress): void => {
      const row = state.get(at, false) as Row | undefined;
      if (!row) return;
      closed.push(row);
      state.remove(at);
    };
    function* emitClosed(): Generator<void> {
      if (order.length > 0) closed.sort(totalOrder(orderOf(order), width));
      // Windows leave in the order in which they close, however many a round closes.
      else if (closings.length > 0) closed.sort((a, b) => closesAt(a) - closesAt(b));
      for (const row of closed.splice(0)) {
        const closes = closesAt(row);
        for (let left = weightOf(row); left > 0; left--)
          yield ctx.emit(write(row), closes < END_OF_TIME ? closes : time.stamp());
      }
    }
    time.emitsAtEnd = true;
    return {
      inputs: [
        (row) => void (rounds.isLate(row as Row, closesAt(row as Row)) || rounds.holdIn(pending, row as Row)),
      ],
      *finish() {
        for (const changes of pending.drain()) {
          const { at } = pending;
          const old = state.get(at, false) as Row | undefined;
          const row = withWeight(
            changes[0],
            changes.reduce((sum, change) => sum + weightOf(change), old ? weightOf(old) : 0),
          );
          const isFinal = closesAt(row) <= rounds.watermark;
          if (isFinal) closed.push(row);
          if (isFinal || weightOf(row) === 0) state.remove(at);
          else {
            state.set(at, kept(row), Number.NaN);
            if (!old) rounds.expireAt(at, closingTime(row, closings));
          }
          yield;
        }
      },
      expire: closings.length > 0 ? release : undefined,
      *close() {
        for (const at of rounds.watermark === END_OF_TIME ? rounds.store.namespaced().scan("rows") : []) {
          yield release(at);
          if (order.length === 0) yield* emitClosed();
        }
        yield* emitClosed();
      },
    };
  });
}
