import { MOST_SCANNED_BYTES, sharedScan } from "./scan.ts";

export const LF = 10;
export const CR = 13;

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
  const scan = sharedScan();
  let breaks = 0;
  if (!scan) {
    for (let at = 0; at < bytes.length; at++)
      if (bytes[at] === LF || (bytes[at] === CR && bytes[at + 1] !== LF)) breaks++;
    return breaks;
  }
  for (let from = 0, to = 0; from < bytes.length; from = to) {
    to = Math.min(from + MOST_SCANNED_BYTES, bytes.length);
    if (to < bytes.length && bytes[to - 1] === CR && bytes[to] === LF) to--;
    breaks += scan.loops.countLineBreaks(scan.load(bytes, from, to));
  }
  return breaks;
}
