import { toKeyId } from "../../codec/key.ts";
import { ABSENT, type StateAddress } from "../../state/backend.ts";
import type { KeyedStore } from "../../state/step-state.ts";
import type { Row } from "../expressions/types.ts";
import { packPages, unpackPages } from "./packed-rows.ts";
import { Pending } from "./pending.ts";
import { kept, weightOf, withWeight } from "./rows.ts";

const NO_ROWS: Row[] = [];

/** The rows of one side of a join, by key. What `read` gives is the state's own, and holds until the next change. */
export interface SideRows {
  read(at: StateAddress): readonly Row[];
  has(at: StateAddress): boolean;
  add(at: StateAddress, row: Row): void;
  drop(at: StateAddress, isOld: (row: Row) => boolean): void;
}

/** For rows that are never taken back, and have no strings. */
export function listedRows(store: KeyedStore, name: string): SideRows {
  const lists = store.table(name, "list");
  const read = (at: StateAddress) => (lists.read(at, false)?.items ?? NO_ROWS) as Row[];
  return {
    read,
    has: (at) => lists.has(at, -Infinity),
    add: (at, row) => lists.append(at, row, Number.NaN),
    drop(at, isOld) {
      const rows = read(at);
      const left = rows.filter((row) => !isOld(row));
      if (left.length === rows.length) return;
      if (left.length > 0) lists.replace(at, left, undefined);
      else lists.remove(at);
    },
  };
}

/** Rows that come close together in time are packed together. This many wait for that, and most die young. */
const MAX_RECENT = 4096;

/** As `listedRows`, for rows with strings, of which a list would keep each as an object. */
export function pagedRows(store: KeyedStore, name: string, width: number): SideRows {
  const lists = store.table(name, "list");
  const recent = new Pending<Row[]>(store);
  let recentCount = 0;
  const stored = (at: StateAddress) => {
    const pages = lists.read(at, false)?.items as string[] | undefined;
    return pages ? unpackPages(pages, width) : NO_ROWS;
  };
  const save = (): void => {
    if (recentCount === 0) return;
    recentCount = 0;
    for (const rows of recent.drain())
      for (const page of packPages(rows)) lists.append(recent.at, page, Number.NaN);
  };
  store.namespaced().beforeSnapshot(save);
  return {
    read(at) {
      const older = stored(at);
      const newer = recent.get(at);
      return older === NO_ROWS ? (newer ?? older) : newer ? older.concat(newer) : older;
    },
    has: (at) => recent.get(at) !== undefined || lists.has(at, -Infinity),
    add(at, row) {
      const rows = recent.get(at);
      if (rows) rows.push(row);
      else recent.set(at, [row]);
      if (++recentCount === MAX_RECENT) save();
    },
    drop(at, isOld) {
      save();
      const rows = stored(at);
      const left = rows.filter((row) => !isOld(row));
      if (left.length === rows.length) return;
      if (left.length > 0) lists.replace(at, packPages(left), undefined);
      else lists.remove(at);
    },
  };
}

export function weightedRows(store: KeyedStore, name: string, width: number): SideRows {
  const maps = store.table(name, "map");
  const idOf = (row: Row) => toKeyId(width === 1 ? row[0] : row.slice(0, width));
  const read = (at: StateAddress) => Array.from(maps.read(at, false)?.values.values() ?? NO_ROWS) as Row[];
  return {
    read,
    has: (at) => maps.has(at, -Infinity),
    add(at, row) {
      const id = idOf(row);
      const old = maps.get(at, id, false);
      const weight = weightOf(row) + (old === ABSENT ? 0 : weightOf(old as Row));
      if (weight === 0) maps.unset(at, id);
      else maps.put(at, id, kept(withWeight(row, weight)), Number.NaN);
    },
    drop(at, isOld) {
      for (const row of read(at)) if (isOld(row)) maps.unset(at, idOf(row));
    },
  };
}
