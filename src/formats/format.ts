import { isAscii } from "node:buffer";
import type { EMPTY } from "../contracts/source.ts";
import { type Boundary, CR, LF } from "./line-breaks.ts";

export { CR, LF };

/** What a parser returns for lines that hold no record, such as a blank row. */
export const NO_RECORD: unique symbol = Symbol("no record");

/** One record is at fault, so `onInvalid` applies. The cursor is already past it. */
export class BadRecord extends Error {}

/** The input as a whole is at fault: skipping would misread or drop valid records. */
export class BadInput extends Error {
  readonly linesAhead: number;

  constructor(message: string, linesAhead = 0) {
    super(message);
    this.linesAhead = linesAhead;
  }
}

/** A compressed file ends before its data does. If it is followed, the rest may still come. */
export class CutShort extends BadInput {}

export const NOT_UTF8 =
  'the text is not valid UTF-8; if it is in another encoding, such as "windows-1252" or "utf-16le", name that in the `encoding` option';

const NO_BYTES = Buffer.alloc(0);
const NO_WORDS = new DataView(new ArrayBuffer(0));

/** A parser's place in a run of whole lines of UTF-8. A line ends at LF, CRLF or a lone CR. */
export class Cursor {
  bytes: Buffer = NO_BYTES;
  /** The same bytes, to be read four at a time. */
  words: DataView = NO_WORDS;
  /** Where the last line that has an LF ends. */
  terminatedTo = 0;
  isAscii = true;
  at = 0;
  /** How many lines of the input lie before `at`. */
  line = 0;
  /** No bytes follow these, and their last line may lack a line break. */
  final = false;
  /** More may follow, but not soon. */
  idle = false;
  /** A run of the bytes that is known to be ASCII. */
  private asciiFrom = 0;
  private asciiTo = 0;
  private characters: string | undefined;
  private nextCr = -1;
  private nextLf = -1;

  load(bytes: Buffer = NO_BYTES): this {
    this.bytes = bytes;
    this.words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.characters = undefined;
    this.terminatedTo = bytes.lastIndexOf(LF) + 1;
    this.asciiFrom = 0;
    this.isAscii = isAscii(bytes);
    this.asciiTo = this.isAscii ? bytes.length : 0;
    this.moveTo(0, this.line);
    return this;
  }

  /** The bytes as one character each, to be searched, and cut where they are ASCII. */
  get latin1(): string {
    this.characters ??= this.bytes.toString("latin1");
    return this.characters;
  }

  /** Another cursor at the same place, for looking ahead. Its lines count from there. */
  fork(): Cursor {
    return Object.assign(new Cursor(), this, { line: 0 });
  }

  moveTo(at: number, line: number): void {
    this.at = at;
    this.line = line;
    this.nextCr = this.nextLf = -1;
  }

  text(start: number, end: number): string {
    return end <= this.asciiTo && start >= this.asciiFrom
      ? this.latin1.slice(start, end)
      : this.decode(start, end);
  }

  /** Moves past the current line, and returns where its text ends. */
  skipLine(): number {
    const { latin1, at } = this;
    // Both are kept, or text with only one of them would take quadratic time.
    if (this.nextCr < at) this.nextCr = indexOrEnd(latin1, "\r", at);
    if (this.nextLf < at) this.nextLf = indexOrEnd(latin1, "\n", at);
    const end = Math.min(this.nextCr, this.nextLf);
    this.at = afterBreak(this.bytes, end);
    this.line++;
    return end;
  }

  readLine(): string {
    return this.text(this.at, this.skipLine());
  }

  /** Finds how far the bytes from `start` on are ASCII, so that the next texts need no look. */
  private decode(start: number, end: number): string {
    const { bytes, words } = this;
    let at = start;
    // A text before the known run is a cell that is read out of order.
    const ahead = start >= this.asciiFrom;
    const limit = ahead ? bytes.length : end;
    while (at + 4 <= limit && (words.getInt32(at, true) & 0x80808080) === 0) at += 4;
    while (at < limit && bytes[at] < 0x80) at++;
    if (ahead) {
      this.asciiFrom = start;
      this.asciiTo = at;
    }
    return at >= end ? this.latin1.slice(start, end) : bytes.toString(undefined, start, end);
  }
}

function indexOrEnd(text: string, wanted: string, from: number): number {
  const index = text.indexOf(wanted, from);
  return index < 0 ? text.length : index;
}

/** Where the next line starts, given where a line's text ends. */
export function afterBreak(bytes: Uint8Array, end: number): number {
  if (end >= bytes.length) return end;
  return bytes[end] === CR && end + 1 < bytes.length && bytes[end + 1] === LF ? end + 2 : end + 1;
}

/** What it makes of a record never depends on the records before it, so it can start at any. */
export interface Parser<T> {
  /** Consumes one record, or returns `EMPTY`, having consumed nothing, if it needs more lines. */
  parse(cursor: Cursor): T | typeof NO_RECORD | typeof EMPTY;
}

/** A `Dialect` is how one input is written. It is plain data, and is stored in checkpoints. */
export interface Format<T, Dialect = unknown> {
  /** Part of the source's identity. */
  readonly name: string;
  /** Spreadsheets save it in other encodings, so a record that is not UTF-8 is probably valid. */
  readonly fromSpreadsheets?: boolean;
  /** For a format whose records are not lines: what rewrites one input's UTF-8 so that they are. */
  toLines?(): (bytes: Buffer | undefined) => Buffer;
  /** Names such a line in a message. */
  place?(name: string, line: number): string;
  /**
   * Finds the dialect from the start of an input, and moves the cursor to the first record. Returns
   * `EMPTY` if it needs more lines. Unless the cursor is idle, more lines would not change its answer.
   */
  settle(head: Cursor): Dialect | typeof EMPTY;
  /** `oneLineRecords`: the input is cut at line breaks, so a record must not hold one. */
  parser(dialect: Dialect, oneLineRecords: boolean): Parser<T>;
  /** Where the last whole record ends in bytes that start with a record, and that more bytes follow. */
  lastBoundary(bytes: Buffer, dialect: Dialect): Boundary;
}

export function placeIn(format: Format<unknown>, name: string, line: number): string {
  return format.place?.(name, line) ?? `${name}:${line}`;
}

/** Text made from more than this would be allocated outside the young generation. */
export const TEXT_CHUNK_BYTES = 64 * 1024;

/** Bytes that are only cut into blocks are read this many at a time, which the processor's cache still holds. */
export const MOST_READ_BYTES = 512 * 1024;

/** How far into an input to look for the answer to a question that must have one. */
export const LONGEST_HEAD_BYTES = 16 * 1024 * 1024;

/** Quotes a piece of the input for a message. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
