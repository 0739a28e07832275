import { asyncMisuse, isThenable } from "../base/misuse.ts";
import { END, isNegative, onward, type PatternStep, type Transition, transitionsFrom } from "./automaton.ts";
import {
  compact,
  EVENT,
  FOUND,
  HEAD,
  LENGTH,
  LOG,
  NODE_COUNT,
  NODE_WIDTH,
  NONE,
  noPartialMatches,
  ONE_MORE,
  PARENT,
  type PartialMatches,
  PROGRESS,
  ROOT,
  stepOf,
  TAKEN,
  TREES,
  takenBy,
  timeOf,
} from "./partial-matches.ts";

// Below these two, a partial match has a bit for each transition, which is set while that is open.
/** No event has come since its last one. */
const FRESH = 1 << 29;
/** It has been given as a match, and so does not time out. */
const MATCHED = 1 << 28;
const TRANSITIONS = MATCHED - 1;
/** A log is compacted once it has this many more nodes than twice those of its trees. */
const SPARE_NODES = 4;

export type Give = (start: number, end: number, events: Record<string, unknown[]>) => void;

export interface MatcherOptions {
  steps: readonly PatternStep[];
  withinMs: number;
  skipsPastLast: boolean;
  onMatch: Give;
  onTimeout: Give | undefined;
}

/** Moves one key's partial matches on. It is given events in order of time, and keeps nothing itself. */
export class Matcher {
  /** Of the key that it had last. */
  readonly size = { trees: 0, partialMatches: 0, eventsTaken: 0 };
  private readonly options: MatcherOptions;
  private readonly steps: readonly PatternStep[];
  private readonly entries: number[];
  private readonly transitions: Transition[][];
  /** What conditions get. Its arrays are made when they are read, for the partial match in hand. */
  private readonly taken: object = {};
  private held = noPartialMatches();
  private node = NONE;
  private event: unknown;
  private time = 0;
  /** Where the log has the event, once a step has taken it. */
  private logged = NONE;
  /** The trees as they were, since the log grows over them. */
  private readonly before: number[] = [];
  /** The trees as they will be, up to `end`. The last one starts at `tree`. */
  private readonly after: number[] = [];
  private tree = 0;
  private end = 0;

  constructor(options: MatcherOptions) {
    const { steps } = options;
    this.options = options;
    this.steps = steps;
    this.entries = onward(steps, NONE).flatMap(({ to }) => (to === END ? [] : to));
    this.transitions = steps.map((_, index) => transitionsFrom(steps, index));
    for (const [index, step] of steps.entries()) {
      if (isNegative(step)) continue;
      const get = () => takenBy(this.held, index, this.node);
      Object.defineProperty(this.taken, step.name, { get, enumerable: true });
    }
  }

  /** Returns whether the event begins a tree that is still there. */
  add(held: PartialMatches, event: unknown, time: number): boolean {
    const { before, entries } = this;
    const length = this.load(held, before);
    this.event = event;
    this.time = time;
    this.logged = NONE;
    this.end = 0;
    for (let tree = 0; tree < length; tree += before[tree + LENGTH]) this.advance(tree);

    const begun = this.end;
    for (let entry = 0; entry < entries.length; entry++) {
      this.node = NONE;
      if (!this.fits(this.steps[entries[entry]])) continue;
      if (this.end === begun) this.startTree(NONE, 0, NONE);
      this.take(NONE, entries[entry] + ONE_MORE);
      this.after[begun + LENGTH] = this.end - begun;
    }
    return this.settle(0) === begun;
  }

  /** Ends the partial matches that no event at `time` or later could complete. */
  expire(held: PartialMatches, time: number): void {
    const { after, options } = this;
    this.size.trees = 1;
    while (this.size.trees > 0 && timeOf(held, held[held[TREES] + ROOT]) + options.withinMs <= time) {
      this.end = this.load(held, after);
      this.tree = 0;
      const length = after[LENGTH];
      const timedOut: number[] = [];
      const complete: number[] = [];
      for (let at = HEAD; at < length; at += 2) {
        const transitions = this.transitions[stepOf(held, after[at])];
        const { to, notFollowedBy } = transitions[transitions.length - 1];
        const hasLasted =
          to === END && notFollowedBy.length > 0 && after[at + 1] & (1 << (transitions.length - 1));
        if (hasLasted) complete.push(after[at]);
        else if (options.onTimeout && !(after[at + 1] & MATCHED)) timedOut.push(after[at]);
      }
      if (complete.length > 1) complete.sort((a, b) => a - b);
      for (const node of complete) this.complete(node);
      if (after[FOUND] === NONE) for (const node of timedOut) this.give(options.onTimeout as Give, 0, node);
      // The head moves up to the next tree, over the partial matches.
      after[LENGTH] = HEAD;
      for (let at = HEAD - 1; at >= 0; at--) after[length - HEAD + at] = after[at];
      this.settle(length - HEAD);
    }
  }

  /** Copies the trees, and returns their length. */
  private load(held: PartialMatches, into: number[]): number {
    this.held = held;
    const start = held[TREES];
    for (let at = start; at < held.length; at++) into[at - start] = held[at];
    return held.length - start;
  }

  private startTree(root: number, taken: number, found: number): void {
    const { after, end } = this;
    after[end + ROOT] = root;
    after[end + TAKEN] = taken;
    after[end + FOUND] = found;
    after[end + LENGTH] = HEAD;
    this.tree = end;
    this.end = end + HEAD;
  }

  private keepOpen(node: number, bits: number): void {
    if (!(bits & TRANSITIONS)) return;
    this.after[this.end++] = node;
    this.after[this.end++] = bits;
  }

  private advance(old: number): void {
    const { before, after, held } = this;
    this.startTree(before[old + ROOT], before[old + TAKEN], before[old + FOUND]);
    const { tree } = this;
    for (let at = old + HEAD; at < old + before[old + LENGTH] && after[tree + FOUND] === NONE; at += 2) {
      const node = before[at];
      const from = stepOf(held, node);
      const transitions = this.transitions[from];
      const isFresh = (before[at + 1] & FRESH) !== 0;
      let bits = before[at + 1] & ~FRESH;
      this.node = node;
      for (let index = 0; index < transitions.length; index++) {
        if (!(bits & (1 << index))) continue;
        const { to, skips, branches, notNext, notFollowedBy } = transitions[index];
        let staysOpen = skips;
        if ((isFresh && this.fitsAny(notNext)) || this.fitsAny(notFollowedBy)) staysOpen = false;
        else if (to === END) {
          staysOpen = notFollowedBy.length > 0;
          if (!staysOpen) bits |= this.complete(node);
        } else if (this.fits(this.steps[to])) {
          staysOpen = branches;
          this.take(node, (to === from ? held[node + PROGRESS] : to) + ONE_MORE);
        }
        if (!staysOpen) bits &= ~(1 << index);
      }
      this.keepOpen(node, bits);
    }
    after[tree + LENGTH] = this.end - tree;
  }

  private take(parent: number, progress: number): void {
    const { held, after, tree } = this;
    let node = held[TREES];
    if (this.logged === NONE) {
      this.logged = node;
      held[node++] = this.event;
      held[node++] = this.time;
    }
    held[node + PARENT] = parent;
    held[node + EVENT] = this.logged;
    held[node + PROGRESS] = progress;
    held[TREES] = node + NODE_WIDTH;
    held[NODE_COUNT]++;
    if (after[tree + TAKEN]++ === 0) after[tree + ROOT] = node;

    const step = stepOf(held, node);
    const count = Math.floor(progress / ONE_MORE);
    const { min, max } = this.steps[step];
    const transitions = this.transitions[step];
    const last = transitions.length - 1;
    let bits = (count < max ? 1 : 0) | (count >= min ? (2 << last) - 2 : 0);
    const { to, notNext, notFollowedBy } = transitions[last];
    if (count >= min && to === END && notNext.length + notFollowedBy.length === 0)
      bits = (bits & ~(1 << last)) | this.complete(node);
    this.keepOpen(node, bits | FRESH);
  }

  private complete(node: number): typeof MATCHED {
    const { after, tree } = this;
    if (!this.options.skipsPastLast) this.give(this.options.onMatch, tree, node);
    else if (after[tree + FOUND] === NONE) after[tree + FOUND] = node;
    return MATCHED;
  }

  /**
   * Gives the matches that no earlier one can displace now, and stores the trees from `first` on that are not
   * done with. Returns the last of those.
   */
  private settle(first: number): number {
    const { held, after, size } = this;
    let end = held[TREES];
    let trees = 0;
    let eventsTaken = 0;
    let last = NONE;
    let skipTo = NONE;
    for (let tree = first; tree < this.end; tree += after[tree + LENGTH]) {
      if (skipTo !== NONE && held[after[tree + ROOT] + EVENT] <= skipTo) continue;
      const found = after[tree + FOUND];
      if (found !== NONE && trees === 0) {
        this.give(this.options.onMatch, tree, found);
        skipTo = held[found + EVENT];
      } else if (found !== NONE || after[tree + LENGTH] > HEAD) {
        for (let at = tree; at < tree + after[tree + LENGTH]; at++) held[end++] = after[at];
        trees++;
        eventsTaken += after[tree + TAKEN];
        last = tree;
      }
    }
    size.trees = trees;
    size.partialMatches = (end - held[TREES] - trees * HEAD) / 2;
    size.eventsTaken = eventsTaken;
    if (trees === 0) {
      end = held[TREES] = LOG;
      held[NODE_COUNT] = 0;
    }
    // Setting the length would be a call into V8's runtime.
    while (held.length > end) held.pop();
    if (held[NODE_COUNT] > 2 * eventsTaken + SPARE_NODES) compact(held);
    return last;
  }

  private fits(step: PatternStep): boolean {
    const answer = step.fits(this.event, this.taken);
    if (typeof answer === "object" && isThenable(answer)) throw asyncMisuse("a pattern");
    return Boolean(answer);
  }

  private fitsAny(steps: PatternStep[]): boolean {
    for (let i = 0; i < steps.length; i++) if (this.fits(steps[i])) return true;
    return false;
  }

  private give(to: Give, tree: number, last: number): void {
    const { held } = this;
    const events: Record<string, unknown[]> = {};
    for (let index = 0; index < this.steps.length; index++)
      if (!isNegative(this.steps[index])) events[this.steps[index].name] = takenBy(held, index, last);
    to(timeOf(held, this.after[tree + ROOT]), timeOf(held, last), events);
  }
}
