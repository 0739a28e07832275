// A stream of changes names rows by key. These operators turn it into rows with weights, for which they keep each
// key's current row. Between them a change is its values, the key's first, and then what to do with them.

import type { Fields } from "../../codec/fields.ts";
import { hashKey, toKeyId } from "../../codec/key.ts";
import type { InputChange } from "../../contracts/table.ts";
import type { OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import { keyGroupOf } from "../../state/key-groups.ts";
import type { Row } from "../expressions/types.ts";
import { Pending } from "./pending.ts";
import { badData, type Field, fieldReader, rowReader, shown } from "./records.ts";
import { Rounds } from "./rounds.ts";
import { isSameRow } from "./row-index.ts";
import { kept } from "./rows.ts";

const SET = 1;
const DELETE = 2;
/** Values that are `undefined` stay as they are. */
const PATCH = 3;
/** Its first value is any key of the key group to empty. */
const TRUNCATE = 4;

function keyOfEachGroup(keyGroups: number): number[] {
  const keys = new Map<number, number>();
  for (let key = 0; keys.size < keyGroups; key++) keys.set(keyGroupOf(hashKey(key), keyGroups), key);
  return [...keys.values()];
}

export function changeKey(keyOf: (row: Row) => unknown): (change: Row) => unknown {
  return (change) => (change[change.length - 1] === TRUNCATE ? change[0] : keyOf(change));
}

export function readChanges(
  fields: Field[],
  keyWidth: number,
  keyOf: (row: Row) => unknown,
): OperatorDefinition {
  const { table } = fields[0];
  return {
    takes: "borrows",
    immediate: true,
    create({ emit, keyGroups }) {
      const [readRow, readKey] = [rowReader(fields), rowReader(fields.slice(0, keyWidth))];
      const readers = fields.map(fieldReader);
      const keyNames = fields.slice(0, keyWidth).map(({ name }) => name);
      const send = (values: unknown[], action: number, time: number) => {
        values.push(action);
        emit(values, time);
      };
      const set = (
        { row, before, unchanged, identity }: Extract<InputChange<Fields>, { before?: unknown }>,
        time: number,
      ) => {
        const unwatched = identity && keyNames.find((name) => !identity.includes(name));
        if (unwatched) {
          throw badData(
            `The key of "${table}" has the column "${unwatched}", but its source names rows by (${identity.join(", ")}), ` +
              "so a changed key would go unseen. Use that key or, in Postgres, give the table replica identity full.",
          );
        }
        const stays = ({ name }: Field) => unchanged?.includes(name) && row[name] === undefined;
        const isPatch = unchanged !== undefined && fields.some(stays);
        const values = isPatch
          ? fields.map((field, at) =>
              at >= keyWidth && stays(field) ? undefined : readers[at](row[field.name]),
            )
          : readRow(row);
        const oldKey = before && readKey({ ...row, ...before });
        if (oldKey && toKeyId(keyOf(oldKey)) !== toKeyId(keyOf(values as Row))) {
          if (isPatch)
            throw badData(
              `A change that gives a row of "${table}" another key must have all its columns: ${shown(row)}.`,
            );
          send(oldKey, DELETE, time);
        }
        send(values, isPatch ? PATCH : SET, time);
      };
      const take = (given: unknown, time: number): void => {
        const change = given as InputChange<Fields> | undefined;
        if (change?.op === "truncate")
          for (const key of keyOfEachGroup(keyGroups)) send([key], TRUNCATE, time);
        else if (change?.row && change.op === "delete") send(readKey(change.row), DELETE, time);
        else if (change?.row && (change.op === "insert" || change.op === "update")) set(change, time);
        else
          throw badData(
            `A change to "${table}" must be { op: "insert" | "update" | "delete", row }, not ${shown(given)}.`,
          );
      };
      return { inputs: [take] };
    },
  };
}

export function currentRows(table: string, width: number): OperatorDefinition {
  return Rounds.operator((rounds) => {
    const rows = rounds.store.table("rows", "value");
    const { current } = rounds;
    /** Null stands for a deleted row. */
    const pending = new Pending<Row | null>(rounds.store);
    let isTruncated = false;

    const patched = (change: Row): Row => {
      const held = pending.get(current);
      const old = held !== undefined || isTruncated ? held : (rows.get(current, false) as Row | undefined);
      if (old) return change.map((value, at) => (value === undefined ? old[at] : value));
      throw badData(
        `A change leaves columns of "${table}" unchanged, but there is no row with its key: ${shown(change)}.`,
      );
    };
    const replace = (at: StateAddress, row: Row | null): void => {
      const old = rows.get(at, false) as Row | undefined;
      if (old && row && isSameRow(old, row, width)) return;
      if (old) rounds.emit([...old, -1]);
      if (row) rounds.emit([...row, 1]);
      if (row) rows.set(at, kept(row.slice()), Number.NaN);
      else if (old) rows.remove(at);
    };
    return {
      inputs: [
        (given) => {
          const change = given as Row;
          const action = change.pop();
          if (action === TRUNCATE) {
            isTruncated = true;
            pending.clear();
            return;
          }
          rounds.hold();
          pending.get(current);
          pending.set(current, action === SET ? change : action === PATCH ? patched(change) : null);
        },
      ],
      *finish() {
        if (isTruncated)
          for (const at of rounds.store.namespaced().scan("rows"))
            if (pending.get(at) === undefined) yield replace(at, null);
        isTruncated = false;
        for (const row of pending.drain()) yield replace(pending.at, row);
      },
    };
  });
}
