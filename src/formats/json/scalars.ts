import type { Cursor } from "../format.ts";
import { POWERS_OF_TEN, readLongFraction } from "../numbers.ts";
import { StringTable } from "../string-table.ts";

const [QUOTE, BACKSLASH, MINUS, PLUS, POINT] = Buffer.from('"\\-+.');
const MOST_DIGITS = 100;
const otherStrings = new StringTable();

/**
 * Consumes the string, number, boolean or null at the cursor, after which a line break must come
 * somewhere. Returns `undefined` for anything else, or anything in doubt.
 */
export function readScalar(cursor: Cursor): unknown {
  const char = cursor.bytes[cursor.at];
  if (char === QUOTE) return readString(cursor);
  if (char <= 57) return readNumber(cursor);
  if (char === 116) return readWord(cursor, "true") ? true : undefined;
  if (char === 102) return readWord(cursor, "false") ? false : undefined;
  return readWord(cursor, "null") ? null : undefined;
}

function readWord(cursor: Cursor, word: string): boolean {
  const { bytes, at } = cursor;
  for (let index = 0; index < word.length; index++)
    if (bytes[at + index] !== word.charCodeAt(index)) return false;
  cursor.at = at + word.length;
  return true;
}

/** Cutting ASCII from the text costs less than looking it up, unless it is to be a key. */
export function readString(cursor: Cursor): string | undefined {
  const start = cursor.at + 1;
  const end = plainEnd(cursor, start, 0x80808080 | 0);
  if (cursor.bytes[end] !== QUOTE) return readAnyString(cursor);
  cursor.at = end + 1;
  return cursor.latin1.substring(start, end);
}

/** One that has been seen before is not decoded or hashed again. */
export function readAnyString(cursor: Cursor, strings = otherStrings): string | undefined {
  const { bytes } = cursor;
  const start = cursor.at + 1;
  let at = plainEnd(cursor, start, 0);
  for (let char = bytes[at]; char !== QUOTE; char = bytes[++at]) {
    if (char === BACKSLASH) return readEscaped(cursor, at);
    if (char < 32) return undefined;
  }
  cursor.at = at + 1;
  return strings.get(cursor, start, at);
}

/**
 * Goes four bytes at a time to the first quote, backslash, byte below a space, or byte with a bit of `stops`. Near the
 * end of the bytes it gives up, before those.
 */
function plainEnd({ bytes, words }: Cursor, start: number, stops: number): number {
  let at = start;
  for (const last = bytes.length - 4; at < last; at += 4) {
    const word = words.getInt32(at, true);
    const lows = (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word;
    const found = (lows & 0x80808080) | (word & stops);
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  return at;
}

function readEscaped(cursor: Cursor, backslash: number): string | undefined {
  const { bytes, at: start } = cursor;
  let at = backslash;
  for (; bytes[at] !== QUOTE; at++) {
    if (bytes[at] === BACKSLASH) at++;
    if (bytes[at] < 32) return undefined;
  }
  cursor.at = at + 1;
  try {
    return JSON.parse(cursor.text(start, at + 1));
  } catch {
    return undefined;
  }
}

export function readNumber(cursor: Cursor): number | bigint | undefined {
  const { bytes, at: start } = cursor;
  const first = bytes[start] === MINUS ? start + 1 : start;
  let at = first;
  let digits = 0;
  let char = bytes[at];
  for (; char >= 48 && char <= 57; char = bytes[++at]) digits = digits * 10 + (char - 48);
  const point = at;
  if (at === first || (at - first > 1 && bytes[first] === 48)) return undefined;
  if (char === POINT) {
    for (char = bytes[++at]; char >= 48 && char <= 57; char = bytes[++at]) digits = digits * 10 + (char - 48);
    if (at === point + 1) return undefined;
  }
  if ((char | 32) === 101 || at - first > 15) return readLongNumber(cursor, at, at === point);
  cursor.at = at;
  // Up to 15 digits and a power of ten are both exact, so their quotient is rounded correctly.
  if (at > point) digits /= POWERS_OF_TEN[at - point - 1];
  return first > start ? -digits : digits;
}

function readLongNumber(cursor: Cursor, digitsEnd: number, whole: boolean): number | bigint | undefined {
  const { bytes, at: start } = cursor;
  let at = digitsEnd;
  if ((bytes[at] | 32) !== 101) {
    const value = readLongFraction(bytes, start, at, POINT);
    cursor.at = at;
    if (!Number.isNaN(value)) return value;
  } else {
    at += bytes[at + 1] === MINUS || bytes[at + 1] === PLUS ? 2 : 1;
    while (bytes[at] >= 48 && bytes[at] <= 57) at++;
  }
  if (at - start > MOST_DIGITS) return undefined;
  cursor.at = at;
  const text = cursor.latin1.slice(start, at);
  const value = Number(text);
  if (whole && at === digitsEnd && !Number.isSafeInteger(value)) return BigInt(text);
  return Number.isFinite(value) ? value : undefined;
}
