import { Cursor, TEXT_CHUNK_BYTES } from "../format.ts";
import { type Boundary, CR, countLineBreaks, LF, wholeLinesLength } from "../line-breaks.ts";
import { CsvScanner, type CsvSyntax, quotingBytes } from "./scanner.ts";

/** Passes over rows just as `RowSplitter` does, but looks only at their quotes. */
export function lastRowBoundary(bytes: Buffer, syntax: CsvSyntax): Boundary {
  const whole = bytes.subarray(0, wholeLinesLength(bytes));
  const { quote, escaper } = quotingBytes(syntax);
  const delimiter = syntax.delimiter.charCodeAt(0);
  const isUsual = !syntax.padded && delimiter < 128;
  let end = quote >= 0 && whole.includes(quote) ? 0 : whole.length;
  for (let step = TEXT_CHUNK_BYTES; end < whole.length; ) {
    // A chunk at a time, since text may be made of it.
    const isLast = end + step >= whole.length;
    const chunk = whole.subarray(end, end + step);
    const lines = isLast ? chunk : chunk.subarray(0, wholeLinesLength(chunk));
    const passed = (isUsual && passWellQuoted(lines, delimiter, quote, escaper)) || passRows(lines, syntax);
    if (passed === 0 && isLast) break;
    end += passed;
    step = passed > 0 ? TEXT_CHUNK_BYTES : 2 * step;
  }
  return { bytes: end, lines: countLineBreaks(whole.subarray(0, end)) };
}

/** The length of the first rows that end with an LF, as far as each quote is doubled or at an end of its cell. */
function passWellQuoted(lines: Buffer, delimiter: number, quote: number, escaper: number): number {
  const words = new DataView(lines.buffer, lines.byteOffset, lines.length);
  const quotes = Math.imul(quote, 0x01010101);
  const escapers = escaper < 0 ? quotes : Math.imul(escaper, 0x01010101);
  let passed = 0;
  let isInside = false;
  for (let at = 0, last = lines.length - 5; at < last; ) {
    const word = words.getInt32(at, true);
    const lows = ((word ^ quotes) - 0x01010101) | ((word ^ escapers) - 0x01010101);
    const found = (lows | ((word ^ 0x0a0a0a0a) - 0x01010101)) & ~word & 0x80808080;
    if (found === 0) {
      at += 4;
      continue;
    }
    at += (31 - Math.clz32(found & -found)) >> 3;
    const char = lines[at++];
    if (char === quote) {
      const beside = isInside ? lines[at] : at === 1 ? LF : lines[at - 2];
      if (isInside && beside === quote) at++;
      else if (beside === delimiter || beside === LF || beside === CR) isInside = !isInside;
      else break;
    } else if (char === LF) passed = isInside ? passed : at;
    else if (isInside) break;
  }
  return passed;
}

/** The length of the whole rows in these whole lines. */
function passRows(lines: Buffer, syntax: CsvSyntax): number {
  const cursor = new Cursor().load(lines);
  const scanner = new CsvScanner(syntax);
  const mark = String.fromCharCode(quotingBytes(syntax).quote);
  for (let nextQuote = -1; cursor.at < lines.length; ) {
    const { at } = cursor;
    if (nextQuote < at) nextQuote = cursor.latin1.indexOf(mark, at) >>> 0;
    if (cursor.skipLine() <= nextQuote) continue;
    const lineEnd = cursor.at;
    cursor.at = at;
    const scan = scanner.scan(cursor);
    if (scan === "open-quote") return at;
    cursor.at = scan === "row" ? scanner.next : lineEnd;
  }
  return lines.length;
}
