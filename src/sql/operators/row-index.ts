import { hashKey } from "../../codec/key.ts";
import type { Row, Value } from "../expressions/types.ts";
import { HashIndex } from "./hash-index.ts";
import { indexes, isSameValue } from "./rows.ts";

/** A hash table whose keys are some of a row's values. It finds a row's entry without making a key of them. */
export class RowIndex<Entry> {
  #entries: Entry[] = [];
  readonly #columns: readonly number[];
  /** The key values of all entries, end to end. */
  #keys: Value[] = [];
  readonly #index = new HashIndex();
  /** For a key that is one text, whose hash V8 has already. */
  readonly #byText = new Map<string, Entry>();
  #hash = 0;
  #found = 0;

  constructor(columns: readonly number[]) {
    this.#columns = columns;
  }

  find(row: Row): Entry | undefined {
    const columns = this.#columns;
    const width = columns.length;
    if (this.#isText(row)) return this.#byText.get(row[columns[0]] as string);
    let hash = 0;
    for (let at = 0; at < width; at++) {
      const value = row[columns[at]];
      const isPlain = typeof value === "string" || (typeof value === "number" && !Number.isNaN(value));
      hash = (Math.imul(hash, 31) + (isPlain ? hashKey(value) : value ? 1 : 0)) | 0;
    }
    const keys = this.#keys;
    const index = this.#index;
    for (let entry = index.first(hash); entry >= 0; entry = index.next(entry)) {
      let at = 0;
      while (at < width && isSameValue(keys[entry * width + at], row[columns[at]])) at++;
      if (at < width) continue;
      this.#found = entry;
      return this.#entries[entry];
    }
    this.#hash = hash;
    return undefined;
  }

  /** Adds an entry for the row that `find` has just missed. */
  add(row: Row, entry: Entry): void {
    const columns = this.#columns;
    if (this.#isText(row)) {
      this.#byText.set(row[columns[0]] as string, entry);
      return;
    }
    for (let at = 0; at < columns.length; at++) this.#keys.push(row[columns[at]]);
    this.#index.add(this.#hash);
    this.#entries.push(entry);
  }

  /** For the row whose entry `find` has just given. */
  replace(row: Row, entry: Entry): void {
    if (this.#isText(row)) this.#byText.set(row[this.#columns[0]] as string, entry);
    else this.#entries[this.#found] = entry;
  }

  #isText(row: Row): boolean {
    return this.#columns.length === 1 && typeof row[this.#columns[0]] === "string";
  }

  get size(): number {
    return this.#entries.length + this.#byText.size;
  }

  /** Empties it. */
  take(): Entry[] {
    const entries = this.#entries.concat([...this.#byText.values()]);
    this.#entries = [];
    this.#keys = [];
    this.#byText.clear();
    this.#index.clear();
    return entries;
  }
}

/** Up to this many rows, comparing each with each costs less than hashing them. */
const FEW = 32;

/** The rows, sorted into lists that agree in the columns. */
export function grouped(rows: readonly Row[], columns: readonly number[]): Row[][] {
  const index = rows.length > FEW ? new RowIndex<Row[]>(columns) : undefined;
  const groups: Row[][] = [];
  for (const row of rows) {
    const group = index ? index.find(row) : groups.find(([other]) => agree(row, other, columns));
    if (group) group.push(row);
    else if (index) index.add(row, [row]);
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
  const index = rows.length > FEW ? new RowIndex<Row>(indexes(width)) : undefined;
  const distinct: Row[] = [];
  for (const row of rows) {
    const known = index ? index.find(row) : distinct.find((other) => isSameRow(row, other, width));
    if (known) (known[width] as number) += row[width] as number;
    else if (index) index.add(row, row);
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
