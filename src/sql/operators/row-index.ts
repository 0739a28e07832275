import { specialize } from "../../base/specialize.ts";
import { hashKey } from "../../codec/key.ts";
import type { Row, Value } from "../expressions/types.ts";
import { HashIndex } from "./hash-index.ts";
import { indexes, isSameValue } from "./rows.ts";

/** A hash table whose keys are some of a row's values. It finds a row's entry without making a key of them. */
export interface RowIndex<Entry> {
  size(): number;
  find(row: Row): Entry | undefined;
  /** For the row that `find` has just had. */
  set(row: Row, entry: Entry): void;
  /** Empties it. */
  take(): Entry[];
}

function indexing<Entry>(
  columns: readonly number[],
  index: HashIndex,
  hashOf: typeof hashKey,
): RowIndex<Entry> {
  const width = columns.length;
  const [first] = columns;
  /** For a key that is one text, whose hash V8 has already. */
  const byText = new Map<string, Entry>();
  /** `keys` has the key values of all entries, end to end. */
  const table = { entries: [] as Entry[], keys: [] as Value[], hash: 0, found: -1 };
  return {
    size: () => index.size + byText.size,
    find(row) {
      if (width === 1 && typeof row[first] === "string") return byText.get(row[first]);
      let hash = 0;
      for (let at = 0; at < width; at++) {
        const value = row[columns[at]];
        const isPlain = typeof value === "string" || (typeof value === "number" && !Number.isNaN(value));
        hash = (Math.imul(hash, 31) + (isPlain ? hashOf(value) : value ? 1 : 0)) | 0;
      }
      const { keys } = table;
      let entry = index.first(hash);
      for (; entry >= 0; entry = index.next(entry)) {
        let at = 0;
        for (; at < width; at++) {
          const known = keys[entry * width + at];
          const value = row[columns[at]];
          if (known !== value && !Object.is(known, value)) break;
        }
        if (at === width) break;
      }
      table.hash = hash;
      table.found = entry;
      return entry < 0 ? undefined : table.entries[entry];
    },
    set(row, entry) {
      if (width === 1 && typeof row[first] === "string") byText.set(row[first], entry);
      else if (table.found >= 0) table.entries[table.found] = entry;
      else {
        for (let at = 0; at < width; at++) table.keys.push(row[columns[at]]);
        table.entries.push(entry);
        index.add(table.hash);
      }
    },
    take() {
      const entries = table.entries.concat([...byText.values()]);
      table.entries = [];
      table.keys = [];
      byText.clear();
      index.clear();
      return entries;
    },
  };
}

/** One that `lasts` has code of its own, which sees one kind of row. */
export function rowIndex<Entry>(columns: readonly number[], lasts = false): RowIndex<Entry> {
  return (lasts ? specialize(indexing) : indexing)(columns, new HashIndex(), hashKey);
}

/** Up to this many rows, comparing each with each costs less than hashing them. */
const FEW = 32;

/** The rows, sorted into lists that agree in the columns. */
export function grouped(rows: readonly Row[], columns: readonly number[]): Row[][] {
  const index = rows.length > FEW ? rowIndex<Row[]>(columns) : undefined;
  const groups: Row[][] = [];
  for (const row of rows) {
    const group = index ? index.find(row) : groups.find(([other]) => agree(row, other, columns));
    if (group) group.push(row);
    else if (index) index.set(row, [row]);
    else groups.push([row]);
  }
  return index?.take() ?? groups;
}

export function agree(a: Row, b: Row, columns: readonly number[]): boolean {
  for (const at of columns) if (!isSameValue(a[at], b[at])) return false;
  return true;
}

/** One row for all that are equal, with the sum of their weights, unless that is zero. It changes the rows. */
export function netted(rows: Row[]): Row[] {
  if (rows.length < 2) return rows;
  const width = rows[0].length - 1;
  const index = rows.length > FEW ? rowIndex<Row>(indexes(width)) : undefined;
  const distinct: Row[] = [];
  for (const row of rows) {
    const known = index ? index.find(row) : distinct.find((other) => isSameRow(row, other, width));
    if (known) (known[width] as number) += row[width] as number;
    else if (index) index.set(row, row);
    else distinct.push(row);
  }
  return (index?.take() ?? distinct).filter((row) => row[width] !== 0);
}

export function isSameRow(a: Row, b: Row, width: number): boolean {
  for (let at = 0; at < width; at++) if (!isSameValue(a[at], b[at])) return false;
  return true;
}

/** The changes that turn one set of rows into another. It changes the rows. */
export function difference(before: Row[], after: Row[]): Row[] {
  if (before.length === 0) return after;
  for (const row of before) (row[row.length - 1] as number) *= -1;
  return netted(before.concat(after));
}
