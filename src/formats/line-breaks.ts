export const LF = 10;
export const CR = 13;
/** Few enough words for a byte to count them. */
const RUN_BYTES = 1016;

/** A place between two records: how many bytes and lines lie before it. */
export interface Boundary {
  bytes: number;
  lines: number;
}

/** Where the line after the one at `from` starts, or the end of the bytes. */
export function nextLineStart(bytes: Uint8Array, from: number): number {
  for (let at = from; at < bytes.length; at++) {
    if (bytes[at] === LF) return at + 1;
    if (bytes[at] === CR) return bytes[at + 1] === LF ? at + 2 : at + 1;
  }
  return bytes.length;
}

/** How many of the bytes are whole lines. A CR at the very end may be half of a CRLF, so it waits. */
export function wholeLinesLength(bytes: Buffer): number {
  const afterLf = bytes.lastIndexOf(LF) + 1;
  return afterLf + bytes.subarray(afterLf, -1).lastIndexOf(CR) + 1;
}

export function lastLineBoundary(bytes: Buffer): Boundary {
  const whole = bytes.subarray(0, wholeLinesLength(bytes));
  return { bytes: whole.length, lines: countLineBreaks(whole) };
}

export function countLineBreaks(bytes: Buffer): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const count = bytes.includes(CR) ? countBreaksInWords : countLfsInWords;
  let [breaks, at] = [0, 0];
  for (; at + RUN_BYTES < bytes.length; at += RUN_BYTES) {
    const sums = count(words, at);
    breaks += (sums & 255) + ((sums >> 8) & 255) + ((sums >> 16) & 255) + (sums >>> 24);
  }
  for (; at < bytes.length; at++)
    if (bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF)) breaks++;
  return breaks;
}

/** Of a run of bytes. Each byte of the result counts for that byte of the words. */
function countLfsInWords(words: DataView, from: number): number {
  let sums = 0;
  for (let at = from; at < from + RUN_BYTES; at += 8) {
    const first = zeroBytes(words.getInt32(at, true) ^ 0x0a0a0a0a);
    sums = (sums + first + zeroBytes(words.getInt32(at + 4, true) ^ 0x0a0a0a0a)) | 0;
  }
  return sums;
}

/** The same, with each CR that no LF follows. */
function countBreaksInWords(words: DataView, from: number): number {
  let sums = 0;
  for (let at = from; at < from + RUN_BYTES; at += 4) {
    const word = words.getInt32(at, true);
    const loneCrs = zeroBytes(word ^ 0x0d0d0d0d) & ~zeroBytes(words.getInt32(at + 1, true) ^ 0x0a0a0a0a);
    sums = (sums + (zeroBytes(word ^ 0x0a0a0a0a) | loneCrs)) | 0;
  }
  return sums;
}

/** 1 in each byte that is 0 in the word, and 0 in the others. */
function zeroBytes(word: number): number {
  return (~(((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) >>> 7) & 0x01010101;
}
