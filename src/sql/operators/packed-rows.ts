// Rows that stay in state for long are kept as text. As an array with its strings and boxed numbers, a row is many
// objects, each of which the garbage collector moves twice, and a snapshot has to fetch from memory.
//
// A row is a head, whose characters are bytes, and then its strings. The head has its own length, and then for each
// value a tag and any bytes that belong to it: a number's, or a string's length.

import type { Row } from "../expressions/types.ts";

const [NULL, FALSE, TRUE, INT32, DOUBLE, TEXT] = [0, 1, 2, 3, 4, 5];
const PAGE_ROWS = 32;
const double = new DataView(new ArrayBuffer(8));
/** Reused, since every row has one. */
const head: number[] = [];

function putInt(at: number, value: number): number {
  head[at] = value & 255;
  head[at + 1] = (value >> 8) & 255;
  head[at + 2] = (value >> 16) & 255;
  head[at + 3] = value >>> 24;
  return at + 4;
}

function intAt(text: string, at: number): number {
  return (
    text.charCodeAt(at) |
    (text.charCodeAt(at + 1) << 8) |
    (text.charCodeAt(at + 2) << 16) |
    (text.charCodeAt(at + 3) << 24)
  );
}

function addParts(row: Row, parts: string[]): void {
  const place = parts.push("") - 1;
  let at = putInt(0, 0);
  for (let column = 0; column < row.length; column++) {
    const value = row[column];
    if (typeof value === "string") {
      head[at] = TEXT;
      at = putInt(at + 1, value.length);
      parts.push(value);
    } else if (typeof value !== "number") head[at++] = value === null ? NULL : value ? TRUE : FALSE;
    else if (Object.is(value | 0, value)) {
      head[at] = INT32;
      at = putInt(at + 1, value);
    } else {
      head[at] = DOUBLE;
      double.setFloat64(0, value);
      at = putInt(putInt(at + 1, double.getInt32(0)), double.getInt32(4));
    }
  }
  putInt(0, at);
  if (head.length > at) head.length = at;
  parts[place] = String.fromCharCode.apply(null, head);
}

/** The text keeps none of the rows' strings alive. */
export function packRows(rows: readonly Row[]): string {
  const parts: string[] = [];
  for (const row of rows) addParts(row, parts);
  return parts.join("");
}

/** Where the row that was read last ends. */
let end = 0;

export function unpackRow(text: string, width: number, start = 0): Row {
  const row: Row = new Array(width);
  let at = start + 4;
  end = start + intAt(text, start);
  for (let column = 0; column < width; column++) {
    const tag = text.charCodeAt(at++);
    if (tag < INT32) {
      row[column] = tag === NULL ? null : tag === TRUE;
      continue;
    }
    const bits = intAt(text, at);
    at += 4;
    if (tag === INT32) row[column] = bits;
    else if (tag === TEXT) {
      row[column] = text.substring(end, end + bits);
      end += bits;
    } else {
      double.setInt32(0, bits);
      double.setInt32(4, intAt(text, at));
      at += 4;
      row[column] = double.getFloat64(0);
    }
  }
  return row;
}

/** In pages, since a string's length has a limit. */
export function packPages(rows: readonly Row[]): string[] {
  const pages: string[] = new Array(Math.ceil(rows.length / PAGE_ROWS));
  for (let page = 0; page < pages.length; page++)
    pages[page] = packRows(rows.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS));
  return pages;
}

export function unpackPages(pages: readonly string[], width: number): Row[] {
  const rows: Row[] = [];
  for (const text of pages) for (end = 0; end < text.length; ) rows.push(unpackRow(text, width, end));
  return rows;
}
