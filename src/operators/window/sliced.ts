import type { EvenGrid } from "../../time/grid.ts";
import type { Windows, WindowTools } from "./windows.ts";

/**
 * A key's slices: the end of its next window to fire, and then for each slice the ends of the first and
 * the last window that it belongs to, and its accumulator. Sorted by last end, and then by first.
 */
type Row = number[];

/** Sliding windows that fold each record into one slice, and merge slices when a window is due. */
export function slicedWindows(tools: WindowTools, grid: EvenGrid): Windows {
  const { current, states, contents, now, lateness, STATUS, emit } = tools;
  const { size, slide } = grid;
  const { copy, merge, sparesLater } = contents;
  const LAST = 1;
  const HELD = 2;
  const WIDTH = 3;
  const NONE = Number.POSITIVE_INFINITY;
  const rows = states.value<Row>("$slices");
  /** By window, while it takes late records. */
  const statuses = states.value<number>("$statuses");
  // Each holds window ends.
  const [due, closing] = [tools.newQueue(), tools.newQueue()];

  function currentRow(): Row | undefined {
    states.namespace = 0;
    return rows.value();
  }

  for (const owner of states.scan("$slices")) {
    current.key = owner.key;
    current.hash = owner.hash;
    const [nextEnd] = currentRow() as Row;
    if (nextEnd !== NONE) due.add(nextEnd, owner);
  }
  for (const window of states.scan("$statuses")) closing.add(window.namespace, window);

  /** Merges copies, since other windows need the slices too. The window has at least one. */
  function merged(row: Row, end: number): unknown {
    let at = 1;
    while (row[at] > end || row[at + LAST] < end) at += WIDTH;
    // Never undefined, so that V8 keeps a number unboxed.
    let held = copy(row[at + HELD]);
    const lastEnd = end + size;
    for (at += WIDTH; at < row.length && row[at + LAST] < lastEnd; at += WIDTH) {
      if (row[at] <= end) held = merge(held, sparesLater ? row[at + HELD] : copy(row[at + HELD]));
    }
    return held;
  }

  function give(row: Row, end: number): void {
    const held = merged(row, end);
    if (lateness === 0) {
      emit(held, end - size, end, STATUS.fired);
      return;
    }
    states.namespace = end;
    const status = statuses.value();
    if (status === undefined) closing.add(end, current);
    statuses.update(emit(held, end - size, end, status ?? STATUS.fired));
  }

  function expect(row: Row, end: number): void {
    row[0] = end;
    if (end !== NONE) due.add(end, current);
  }

  /** Drops the slices whose last window ends by `end`. */
  function dropSlices(row: Row, end: number): void {
    let at = 1;
    while (at < row.length && row[at + LAST] <= end) at += WIDTH;
    states.namespace = 0;
    if (at === row.length) rows.clear();
    // Slices that are over do no harm, and moving the rest for each of them would cost as much as firing.
    else if (4 * (at - 1) >= row.length) row.splice(1, at - 1);
  }

  function fireDue(): void {
    const end = due.take(current);
    const row = currentRow();
    if (row?.[0] !== end) return;
    give(row, end);
    let nextEnd = NONE;
    for (
      let at = 1;
      at < row.length && nextEnd > end + slide && row[at + LAST] - size < nextEnd;
      at += WIDTH
    ) {
      if (row[at + LAST] > end) nextEnd = Math.min(nextEnd, Math.max(row[at], end + slide));
    }
    expect(row, nextEnd);
    if (lateness === 0) dropSlices(row, end);
  }

  function close(): void {
    const end = closing.take(current);
    states.namespace = end;
    statuses.clear();
    const row = currentRow();
    if (row) dropSlices(row, end);
  }

  function addSlice(row: Row | undefined, at: number, first: number, last: number, held: number): Row {
    const grown = row ?? [NONE, first, last, held];
    if (row === undefined) rows.update(grown);
    else if (at === row.length) row.push(first, last, held);
    else row.splice(at, 0, first, last, held);
    const firstToCome = first - 1 > now.watermark ? first : grid.endAfter(now.watermark + 1);
    if (firstToCome <= last && firstToCome < grown[0]) expect(grown, firstToCome);
    return grown;
  }

  return {
    add(record, time) {
      const last = grid.endAfter(time + size) - slide;
      if (last <= now.closedEnd) return false;
      let first = grid.endAfter(time);
      let firstOpen = first;
      if (first <= now.closedEnd) {
        firstOpen = grid.endAfter(now.closedEnd);
        // A window that is closed only to this record has yet to fire, and must do so without it.
        if (firstOpen - slide - 1 + lateness > now.watermark) first = firstOpen;
      }

      let row = currentRow();
      let at = row === undefined ? 1 : row.length;
      let found = false;
      for (; row !== undefined && at > 1; at -= WIDTH) {
        const order = row[at - WIDTH + LAST] - last || row[at - WIDTH] - first;
        found = order === 0;
        if (order <= 0) break;
      }
      if (row !== undefined && found) row[at - 1] = contents.add(row[at - 1], record, 0) as number;
      else row = addSlice(row, at, first, last, contents.add(undefined, record, 0) as number);

      for (let end = firstOpen; end <= last && end - 1 <= now.watermark; end += slide) give(row, end);
      return true;
    },
    next: () => Math.min(due.next, closing.next + lateness) - 1,
    fire: () => (due.next <= closing.next + lateness ? fireDue() : close()),
  };
}
