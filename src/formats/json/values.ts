import type { Cursor } from "../format.ts";
import { StringTable } from "../string-table.ts";
import { readAnyString, readScalar } from "./scalars.ts";

const [SPACE, QUOTE, COMMA, COLON, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from(' ",:[]{}');
const DEEPEST = 64;
const keys = new StringTable();

/** Passes over spaces, and gives the byte that follows. */
function peek(cursor: Cursor): number {
  let char = cursor.bytes[cursor.at];
  while (char === SPACE) char = cursor.bytes[++cursor.at];
  return char;
}

/** As `readScalar`, for a value of any shape. */
export function readValue(cursor: Cursor, depth: number): unknown {
  const opener = peek(cursor);
  if (opener !== OPEN_ARRAY && opener !== OPEN_OBJECT) return readScalar(cursor);
  if (depth === DEEPEST) return undefined;
  cursor.at++;
  return opener === OPEN_ARRAY ? readArray(cursor, depth + 1) : readMembers(cursor, {}, depth + 1);
}

function readArray(cursor: Cursor, depth: number): unknown[] | undefined {
  const items = [];
  for (let char = peek(cursor); char !== CLOSE_ARRAY; char = peek(cursor)) {
    if (items.length > 0 && cursor.bytes[cursor.at++] !== COMMA) return undefined;
    const item = readValue(cursor, depth);
    if (item === undefined) return undefined;
    items.push(item);
  }
  cursor.at++;
  return items;
}

function readMembers(cursor: Cursor, object: Record<string, unknown>, depth: number): object | undefined {
  for (let first = true; peek(cursor) !== CLOSE_OBJECT; first = false) {
    if (!first && cursor.bytes[cursor.at++] !== COMMA) return undefined;
    if (!readMember(cursor, object, depth)) return undefined;
  }
  cursor.at++;
  return object;
}

/**
 * Consumes the rest of an object whose keys are data, from its first key on. Without a prototype it is a hash table
 * from the start, so V8 makes no hidden class for each key, which is most of what `JSON.parse` spends on it.
 */
export function readMap(cursor: Cursor): object | undefined {
  const map = readMembers(cursor, Object.create(null), 0);
  return map && Object.setPrototypeOf(map, Object.prototype);
}

/** Consumes a key and its value, and adds them to the object. False if in doubt. */
export function readMember(cursor: Cursor, object: Record<string, unknown>, depth: number): boolean {
  const key = peek(cursor) === QUOTE ? readAnyString(cursor, keys) : undefined;
  // Assigning to `__proto__` would not make a property.
  if (key === undefined || key === "__proto__" || peek(cursor) !== COLON) return false;
  cursor.at++;
  const value = readValue(cursor, depth);
  object[key] = value;
  return value !== undefined;
}
