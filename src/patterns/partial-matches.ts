// One key's partial matches are one array, so that an event reaches them all with two reads from memory. This is
// stored format. The array has, by position:
// - where its trees start, and how many nodes its log has;
// - the log: each event that was taken, once, with its timestamp, and after it a node for each step that took it;
// - the trees, in order of their first event. A tree is the partial matches that begin with one event, and so run
//   out of time together. After its head, it has each one's last node, and the bits that say how it may go on.

// biome-ignore lint/suspicious/noExplicitAny: the position says whether it is an event or a number
export type PartialMatches = any[];

export const NONE = -1;
export const [TREES, NODE_COUNT, LOG] = [0, 1, 2];
/** After an event. */
export const TIME = 1;
/** A node has its parent, its event, and its step plus `ONE_MORE` for each event that the step has taken. */
export const [PARENT, EVENT, PROGRESS, NODE_WIDTH] = [0, 1, 2, 3];
export const ONE_MORE = 32;
/**
 * A tree's head has its first node, how many nodes it has made, and its own length with what follows. With
 * skip-past-last, `FOUND` is the last node of a match that waits for the trees before this one to end.
 */
export const [ROOT, TAKEN, FOUND, LENGTH, HEAD] = [0, 1, 2, 3, 4];

export function noPartialMatches(): PartialMatches {
  return [LOG, 0];
}

export function stepOf(held: PartialMatches, node: number): number {
  return held[node + PROGRESS] & (ONE_MORE - 1);
}

export function timeOf(held: PartialMatches, node: number): number {
  return held[held[node + EVENT] + TIME];
}

/** The timestamp of each tree's first event. */
export function startsOf(held: PartialMatches): number[] {
  const starts: number[] = [];
  for (let tree = held[TREES]; tree < held.length; tree += held[tree + LENGTH])
    starts.push(timeOf(held, held[tree + ROOT]));
  return starts;
}

/** The events that a step has taken, in the partial match that ends with the node `last`. */
export function takenBy(held: PartialMatches, step: number, last: number): unknown[] {
  let node = last;
  while (node !== NONE && stepOf(held, node) > step) node = held[node + PARENT];
  if (node === NONE || stepOf(held, node) !== step) return [];
  const taken = new Array(Math.floor(held[node + PROGRESS] / ONE_MORE));
  for (let at = taken.length - 1; at >= 0; at--, node = held[node + PARENT])
    taken[at] = held[held[node + EVENT]];
  return taken;
}

/** Drops the nodes and events that no tree needs. The others keep their order. */
export function compact(held: PartialMatches): void {
  const trees = held.splice(held[TREES]);
  const links: number[] = [];
  for (let tree = 0; tree < trees.length; tree += trees[tree + LENGTH]) {
    links.push(tree + ROOT, tree + FOUND);
    for (let at = tree + HEAD; at < tree + trees[tree + LENGTH]; at += 2) links.push(at);
  }
  const moved = new Map([[NONE, NONE]]);
  const needed: number[] = [];
  for (const link of links) {
    for (let node = trees[link]; !moved.has(node); node = held[node + PARENT]) {
      moved.set(node, NONE);
      needed.push(node);
    }
  }
  let [end, oldEvent, event] = [LOG, NONE, NONE];
  for (const node of needed.sort((a, b) => a - b)) {
    if (held[node + EVENT] !== oldEvent) {
      oldEvent = held[node + EVENT];
      event = end;
      held[end++] = held[oldEvent];
      held[end++] = held[oldEvent + TIME];
    }
    moved.set(node, end);
    held[end++] = moved.get(held[node + PARENT]);
    held[end++] = event;
    held[end++] = held[node + PROGRESS];
  }
  for (const link of links) trees[link] = moved.get(trees[link]);
  held.length = held[TREES] = end;
  held[NODE_COUNT] = needed.length;
  for (const number of trees) held.push(number);
}
