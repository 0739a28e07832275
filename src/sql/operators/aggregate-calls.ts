import { specialize } from "../../base/specialize.ts";
import { detach } from "../../codec/copy.ts";
import { fromKeyId, type KeyId, toKeyId } from "../../codec/key.ts";
import { ABSENT, type StateAddress } from "../../state/backend.ts";
import type { KeyedStore } from "../../state/step-state.ts";
import type { Row, SqlType, Value } from "../expressions/types.ts";
import type { AggregateCall } from "../plan/relation.ts";
import {
  type Accumulator,
  counting,
  extreme,
  type Slots,
  summingDecimals,
  summingDoubles,
  summingIntegers,
  summingIntervals,
} from "./accumulators.ts";
import { orderOf, type Sort, totalOrder, weightOf } from "./rows.ts";
import { SortedRows } from "./sorted-rows.ts";

export interface CallSettings {
  /** `first` is for a key whose equal values can be written in several ways. */
  name: AggregateCall["name"] | "first";
  type: SqlType;
  argumentType: SqlType | undefined;
  /** Where a row has its arguments, and then its sort keys. */
  args: number[];
  order: Sort[];
  distinct: boolean;
  /** Calls have the same number if their arguments are equal wherever they are not null. */
  family: number;
}

/** What a call does with the state of a group. */
export interface StoredCall {
  /** Brings a round's changes in. */
  apply(group: Slots, changes: Slots, at: StateAddress): void;
  result(group: Slots): Value;
  clear?(at: StateAddress): void;
}

export type AddRow = (changes: Slots, row: Row, weight: number) => void;

export interface Call extends Pick<Accumulator, "initial"> {
  /** A call that `keepsValues` may take over what `other` holds. */
  merge: Accumulator["merge"];
  /** Does its part, and then calls `next`. */
  adding(next: AddRow | undefined): AddRow | undefined;
  open(store: KeyedStore, name: string): StoredCall;
}

const addingValue =
  (at: number | undefined, add: Accumulator["add"], next: AddRow | undefined): AddRow =>
  (changes, row, weight) => {
    const value = at === undefined ? true : row[at];
    if (value !== null) add(changes, value, weight);
    next?.(changes, row, weight);
  };

/** Whether its state is more than its slots. */
export function keepsValues(
  { name, distinct }: Pick<CallSettings, "name" | "distinct">,
  appendOnly: boolean,
): boolean {
  return distinct || isOrdered(name, appendOnly);
}

function isOrdered(name: CallSettings["name"], appendOnly: boolean): boolean {
  return name === "string_agg" || (!appendOnly && (name === "min" || name === "max" || name === "any"));
}

/** The calls, with their slots one after another from `first`. */
export function callsFrom(first: number, all: readonly CallSettings[], appendOnly: boolean): Call[] {
  const families = new Map<number, Member[]>();
  let slot = first;
  return all.map((settings) => {
    const { name, args, distinct, family } = settings;
    let call: Call;
    if (isOrdered(name, appendOnly)) call = ordered(slot, settings);
    else if (!distinct) call = plain(slot, settings);
    else if (!appendOnly) call = distinctly(slot, args[0], accumulatorAt(slot + 1, settings));
    else {
      const members = families.get(family) ?? [];
      const isFirst = members.length === 0;
      const accumulator = accumulatorAt(isFirst ? slot + 1 : slot, settings);
      members.push({ at: args[0], accumulator });
      families.set(family, members.length < MAX_MEMBERS ? members : []);
      call = isFirst ? firstCopies(slot, members) : following(accumulator);
    }
    slot += call.initial.length;
    return call;
  });
}

function plain(slot: number, settings: CallSettings): Call {
  const { args } = settings;
  const { initial, add, merge, result } = accumulatorAt(slot, settings);
  return {
    initial,
    merge,
    adding: (next) => specialize(addingValue)(args[0], add, next),
    open: () => ({ apply: merge, result }),
  };
}

function accumulatorAt(slot: number, { name, type, argumentType }: CallSettings): Accumulator {
  if (name === "count") return specialize(counting)(slot);
  if (name === "min" || name === "max" || name === "any" || name === "first")
    return extreme(slot, type, name);
  if (argumentType === "decimal") return summingDecimals(slot, name === "sum_of_squares");
  if (argumentType === "interval") return summingIntervals(slot);
  return argumentType === "double" ? summingDoubles(slot) : summingIntegers(slot, type);
}

/** For a call that has to keep its values: its first slot gathers a round's, each with its net weight. */
function gathering(slot: number) {
  const add = (changes: Slots, value: Value, weight: number) => {
    changes[slot] ??= new Map();
    const weights: Map<Value, number> = changes[slot];
    weights.set(value, (weights.get(value) ?? 0) + weight);
  };
  const gathered = (changes: Slots): Iterable<[Value, number]> => changes[slot] ?? [];
  const merge = (changes: Slots, other: Slots) => {
    if (changes[slot] === null) changes[slot] = other[slot];
    else for (const [value, weight] of gathered(other)) add(changes, value, weight);
  };
  return { add, gathered, merge };
}

/** Hands a value to the accumulator when its first copy comes, and takes it back when its last one goes. */
function distinctly(slot: number, at: number, accumulator: Accumulator): Call {
  const { add, gathered, merge } = gathering(slot);
  return {
    initial: [null, ...accumulator.initial],
    merge,
    adding: (next) => specialize(addingValue)(at, add, next),
    open(store, name) {
      const copies = store.table(name, "map");
      return {
        apply(group, changes, address) {
          for (const [value, weight] of gathered(changes)) {
            if (weight === 0) continue;
            const id = toKeyId(value);
            const stored = copies.get(address, id, false);
            const count = stored === ABSENT ? weight : (stored as number) + weight;
            if (count === 0) copies.unset(address, id);
            else copies.put(address, id, count, Number.NaN);
            if (stored === ABSENT || count === 0) accumulator.add(group, value, count === 0 ? -1 : 1);
          }
        },
        result: accumulator.result,
        clear: (address) => copies.remove(address),
      };
    },
  };
}

/** A distinct call on values that are never taken back. */
interface Member {
  at: number;
  accumulator: Accumulator;
}

/** Each has a bit of a small integer. */
const MAX_MEMBERS = 30;
/** A list of values is first rid of repeats at this length, and then whenever it has doubled. */
const FIRST_CLEANING = 513;
/** How many of its latest values are looked through before it gets another. */
const RECENT = 4;

const addingToMembers =
  (places: number[], add: Accumulator["add"], next: AddRow | undefined): AddRow =>
  (changes, row, weight) => {
    let value: Value = null;
    let bits = 0;
    for (let member = 0; member < places.length; member++) {
      if (row[places[member]] === null) continue;
      value = row[places[member]];
      bits |= 1 << member;
    }
    if (bits !== 0) add(changes, value, bits);
    next?.(changes, row, weight);
  };

/**
 * As `distinctly`, for values that are never taken back, whose copies need no counting. The first call of a family
 * keeps each value once for them all, with a bit for each member that has had it. Its first slot lists a round's
 * values and bits, after the length at which that list is next rid of repeats.
 */
function firstCopies(slot: number, members: readonly Member[]): Call {
  const add = (changes: Slots, value: Value, bits: number) => {
    const list: Slots | null = changes[slot];
    if (list === null) {
      changes[slot] = [FIRST_CLEANING, value, bits];
      return;
    }
    for (let at = list.length - 2; at > 0 && at >= list.length - 2 * RECENT; at -= 2) {
      if (list[at] !== value) continue;
      list[at + 1] |= bits;
      return;
    }
    if (list.push(value, bits) >= list[0]) removeRepeats(list);
  };
  const [{ accumulator }] = members;
  return {
    initial: [null, ...accumulator.initial],
    merge(changes, other) {
      const list: Slots | null = other[slot];
      if (changes[slot] === null) changes[slot] = list;
      else if (list) for (let at = 1; at < list.length; at += 2) add(changes, list[at], list[at + 1]);
    },
    adding: (next) =>
      specialize(addingToMembers)(
        members.map(({ at }) => at),
        add,
        next,
      ),
    open(store, name) {
      const seen = store.table(name, "map");
      return {
        apply(group, changes, address) {
          const list: Slots = changes[slot] ?? [];
          for (let at = 1; at < list.length; at += 2) {
            const id = toKeyId(list[at]);
            const stored = seen.get(address, id, false);
            const known = stored === ABSENT ? 0 : (stored as number);
            const added = list[at + 1] & ~known;
            if (added === 0) continue;
            seen.put(address, id, known | added, Number.NaN);
            for (let member = 0; member < members.length; member++)
              if (added & (1 << member)) members[member].accumulator.add(group, list[at], 1);
          }
        },
        result: accumulator.result,
        clear: (address) => seen.remove(address),
      };
    },
  };
}

function removeRepeats(list: Slots): void {
  const places = new Map<Value, number>();
  let length = 1;
  for (let at = 1; at < list.length; at += 2) {
    const place = places.get(list[at]);
    if (place !== undefined) list[place + 1] |= list[at + 1];
    else {
      places.set(list[at], length);
      list[length++] = list[at];
      list[length++] = list[at + 1];
    }
  }
  list.length = length;
  list[0] = FIRST_CLEANING + 2 * length;
}

/** A later call of a family, whose slots the first one fills. */
function following({ initial, result }: Accumulator): Call {
  const nothing = () => {};
  return { initial, merge: nothing, adding: (next) => next, open: () => ({ apply: nothing, result }) };
}

/** Keeps the values in order, and the result in its second slot. */
function ordered(slot: number, { name, type, args, order, distinct }: CallSettings): Call {
  const { add, gathered, merge } = gathering(slot);
  const isText = name === "string_agg";
  const columns = [...args, ...order.map(({ at }) => at)];
  const byValue = name === "any" ? [] : [{ at: 0, type, descending: name === "max", nullsFirst: false }];
  const sorts = [...order.map((sort, at) => ({ ...sort, at: args.length + at })), ...byValue];
  const resultOf = (rows: Iterable<Row>): Value => {
    let text: string | null = null;
    for (const row of rows) {
      if (!isText) return row[0];
      for (let left = distinct ? 1 : weightOf(row); left > 0; left--)
        text = text === null ? (row[0] as string) : `${text}${row[1] ?? ""}${row[0]}`;
    }
    return text && detach(text);
  };
  return {
    initial: [null, null],
    merge,
    adding: (next) =>
      isText
        ? (changes, row, weight) => {
            if (row[args[0]] !== null) add(changes, toKeyId(columns.map((at) => row[at])), weight);
            next?.(changes, row, weight);
          }
        : specialize(addingValue)(args[0], add, next),
    open(store, stateName) {
      const rows = new SortedRows(store, stateName, totalOrder(orderOf(sorts), columns.length));
      return {
        apply(group, changes, address) {
          if (changes[slot] === null) return;
          for (const [value, weight] of gathered(changes))
            if (weight !== 0)
              rows.add(address, isText ? [...(fromKeyId(value as KeyId) as Row), weight] : [value, weight]);
          group[slot + 1] = resultOf(rows.inOrder(address));
        },
        result: (group) => group[slot + 1],
        clear: (address) => rows.clear(address),
      };
    },
  };
}
