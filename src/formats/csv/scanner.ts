import { afterBreak, CR, type Cursor, LF } from "../format.ts";

const SPACE = 32;

/** What cuts a row into cells. */
export interface CsvSyntax {
  delimiter: string;
  /** Spaces follow the delimiters, and are no part of the cells. */
  padded: boolean;
  /** Absent if the job has not said: then it is `"`. */
  quote?: string | false;
  /** What may stand before a quote inside a quoted cell, besides another quote. */
  escape?: string;
}

export type Scan = "row" | "open-quote" | "text-after-quote";

/** The bytes of the quote and the escape, or -1. */
export function quotingBytes({ quote = '"', escape: escaper }: CsvSyntax): {
  quote: number;
  escaper: number;
} {
  if (quote === false) return { quote: -1, escaper: -1 };
  return { quote: quote.charCodeAt(0), escaper: escaper && escaper !== quote ? escaper.charCodeAt(0) : -1 };
}

/**
 * Finds the cells of one CSV row without allocating. It is not a library's because none gives both
 * speed and exact positions: csv-parse is ten times too slow once it reports them, and papaparse and
 * udsv report no byte offsets or line numbers.
 */
export class CsvScanner {
  /** Cell `n` lies from `bounds[2 * n]` to `bounds[2 * n + 1]`, inside any quotes. */
  bounds = new Int32Array(64);
  count = 0;
  /** Where the next row starts. */
  next = 0;
  /** How many lines the row takes. */
  lines = 0;
  hasQuotes = false;
  /** A cell has a doubled quote or an escape. */
  hasEscapes = false;
  /** The `escape` stands before a quote. */
  usesEscape = false;
  private readonly delimiter: Buffer;
  private readonly padded: boolean;
  private readonly quote: number;
  private readonly escaper: number;

  constructor(syntax: CsvSyntax) {
    const { quote, escaper } = quotingBytes(syntax);
    this.delimiter = Buffer.from(syntax.delimiter);
    this.padded = syntax.padded;
    this.quote = quote;
    this.escaper = escaper;
  }

  /** Looks at the row at the cursor, which stays where it is. */
  scan({ bytes, at: from }: Cursor): Scan {
    const { padded, quote } = this;
    const delimiter = this.delimiter[0];
    const delimiterLength = this.delimiter.length;
    const { length } = bytes;
    let { bounds } = this;
    let at = from;
    let filled = 0;
    this.lines = 1;
    this.hasQuotes = this.hasEscapes = this.usesEscape = false;
    for (;;) {
      if (padded && at > from) while (at < length && bytes[at] === SPACE) at++;
      let start = at;
      let end: number;
      let char = at < length ? bytes[at] : LF;
      if (char === quote) {
        this.hasQuotes = true;
        end = this.closingQuote(bytes, ++start);
        if (end < 0) return "open-quote";
        at = end + 1;
        while (at < length && bytes[at] === SPACE && delimiter !== SPACE) at++;
        char = at < length ? bytes[at] : LF;
        const ends =
          char === delimiter
            ? delimiterLength === 1 || this.isDelimiter(bytes, at)
            : char === LF || char === CR;
        if (!ends) return "text-after-quote";
      } else {
        while (
          char === delimiter
            ? delimiterLength > 1 && !this.isDelimiter(bytes, at)
            : char > CR || (char !== LF && char !== CR)
        ) {
          char = ++at < length ? bytes[at] : LF;
        }
        end = at;
      }
      if (filled === bounds.length) bounds = this.grow();
      bounds[filled++] = start;
      bounds[filled++] = end;
      if (char !== delimiter) break;
      at += delimiterLength;
    }
    this.count = filled >> 1;
    this.next = afterBreak(bytes, at);
    return "row";
  }

  cell(cursor: Cursor, index: number): string {
    const start = this.bounds[2 * index];
    const cell = cursor.text(start, this.bounds[2 * index + 1]);
    return this.hasEscapes && cursor.bytes[start - 1] === this.quote ? this.unescape(cell) : cell;
  }

  cells(cursor: Cursor): string[] {
    return Array.from({ length: this.count }, (_, index) => this.cell(cursor, index));
  }

  /** Whether the cells from this one on hold nothing but white space. */
  isBlankFrom(cursor: Cursor, first: number): boolean {
    for (let index = first; index < this.count; index++) {
      const start = this.bounds[2 * index];
      if (start === this.bounds[2 * index + 1]) continue;
      if (cursor.bytes[start] > SPACE || this.cell(cursor, index).trim() !== "") return false;
    }
    return true;
  }

  /** Drops the first of each pair that `closingQuote` has passed over. */
  private unescape(cell: string): string {
    const { quote, escaper } = this;
    let text = "";
    let from = 0;
    for (let at = 0; at < cell.length - 1; at++) {
      const char = cell.charCodeAt(at);
      if (char !== quote && char !== escaper) continue;
      const following = cell.charCodeAt(at + 1);
      if (following !== quote && following !== char) continue;
      text += cell.slice(from, at);
      from = ++at;
    }
    return text + cell.slice(from);
  }

  private isDelimiter(bytes: Buffer, at: number): boolean {
    return this.delimiter.every((byte, index) => bytes[at + index] === byte);
  }

  private closingQuote(bytes: Buffer, from: number): number {
    const { quote, escaper } = this;
    const { length } = bytes;
    for (let at = from; at < length; at++) {
      const char = bytes[at];
      if (char === quote || char === escaper) {
        const following = at + 1 < length ? bytes[at + 1] : LF;
        if (following === quote || following === char) {
          this.hasEscapes = true;
          if (char === escaper && following === quote) this.usesEscape = true;
          at++;
        } else if (char === quote) return at;
      } else if (char <= CR && (char === CR || (char === LF && bytes[at - 1] !== CR))) this.lines++;
    }
    return -1;
  }

  private grow(): Int32Array<ArrayBuffer> {
    const larger = new Int32Array(this.bounds.length * 2);
    larger.set(this.bounds);
    this.bounds = larger;
    return larger;
  }
}
