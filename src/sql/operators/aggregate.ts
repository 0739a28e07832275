// Rows are folded before the shuffle into one array of changes for each group: the net number of rows, the slots of
// the calls, and then the key. After the shuffle those are merged, and brought into state once a round.

import type { Push } from "../../base/push.ts";
import { specialize } from "../../base/specialize.ts";
import type { OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import type { Row } from "../expressions/types.ts";
import type { Slots } from "./accumulators.ts";
import { type AddRow, type CallSettings, callsFrom } from "./aggregate-calls.ts";
import { beforeShuffle, type Folds } from "./folds.ts";
import { Pending } from "./pending.ts";
import { Rounds } from "./rounds.ts";
import { isSameRow } from "./row-index.ts";
import { addressOf, type Closing, closingTime, indexes, pairKey } from "./rows.ts";

export interface AggregateSettings {
  /** A row starts with its key, in the form that equal keys share. */
  keyWidth: number;
  calls: CallSettings[];
  /** Of the input. */
  appendOnly: boolean;
  /** The output has no weights. */
  onlyInserts: boolean;
  isTotal: boolean;
  /** By place in the key. */
  closings: Closing[];
}

export function layoutOf({ calls: settings, appendOnly, keyWidth }: AggregateSettings) {
  const calls = callsFrom(1, settings, appendOnly);
  const empty: Slots = [0, ...calls.flatMap(({ initial }) => initial)];
  return { calls, empty, keyAt: empty.length, blank: [...empty, ...new Array(keyWidth).fill(null)] };
}

/** By the first `width` values of the key. */
export function groupKey(settings: AggregateSettings, width: number): (changes: Slots) => unknown {
  const { keyAt } = layoutOf(settings);
  if (width === 0) return () => 0;
  if (width === 1) return (changes) => changes[keyAt];
  if (width === 2) return (changes) => pairKey(changes[keyAt], changes[keyAt + 1]);
  return (changes) => changes.slice(keyAt, keyAt + width);
}

const folding =
  (folds: Folds<Slots>, blank: Slots, keyAt: number, add: AddRow | undefined, appendOnly: boolean): Push =>
  (given) => {
    const row = given as Row;
    const weight = appendOnly ? 1 : (row[row.length - 1] as number);
    const known = folds.find(row);
    const changes = known ?? blank.slice();
    changes[0] += weight;
    add?.(changes, row, weight);
    if (known !== undefined) return;
    for (let at = keyAt; at < changes.length; at++) changes[at] = row[at - keyAt];
    folds.set(row, changes);
  };

export function fold(settings: AggregateSettings): OperatorDefinition {
  return beforeShuffle<Slots>(
    indexes(settings.keyWidth),
    (changes, emit) => emit(changes, Number.NaN),
    (folds) => {
      const { calls, keyAt, blank } = layoutOf(settings);
      const add = calls.reduceRight<AddRow | undefined>((next, call) => call.adding(next), undefined);
      return specialize(folding)(folds, blank, keyAt, add, settings.appendOnly);
    },
  );
}

/** Where groups are kept. `set` comes after a `get` of the same address. */
export interface Groups {
  get(at: StateAddress): Slots | undefined;
  set(at: StateAddress, group: Slots): void;
  remove(at: StateAddress): void;
}

/**
 * `update` brings a round's changes into a group. It emits the key, and then the result of each call: the
 * group's old and new row, one after the other.
 */
export function updating(rounds: Rounds, settings: AggregateSettings, groups: Groups) {
  const { isTotal, onlyInserts, keyWidth } = settings;
  const { calls, empty, keyAt } = layoutOf(settings);
  const closings = settings.closings.map(({ at, offset }) => ({ at: keyAt + at, offset }));
  const stored = calls.map((call, at) => call.open(rounds.store, `values-${at + 1}`));
  const width = keyWidth + calls.length;

  const rowOf = (group: Slots, changes: Slots, weight: number): Row => {
    const row: Row = new Array(onlyInserts ? width : width + 1);
    for (let at = 0; at < keyWidth; at++) row[at] = changes[keyAt + at];
    for (let at = keyWidth; at < width; at++) row[at] = stored[at - keyWidth].result(group);
    if (!onlyInserts) row[width] = weight;
    return row;
  };
  const forget = (at: StateAddress, isStored = true): void => {
    if (isStored) groups.remove(at);
    for (const call of stored) call.clear?.(at);
  };
  const update = (at: StateAddress, changes: Slots): void => {
    const old = groups.get(at);
    const before = old && rowOf(old, changes, -1);
    const group = old ?? empty.slice();
    group[0] += changes[0];
    for (const call of stored) call.apply(group, changes, at);
    const after = group[0] > 0 || isTotal ? rowOf(group, changes, 1) : undefined;
    const closes = closingTime(changes, closings);
    if (!after || closes <= rounds.watermark) forget(at, old !== undefined);
    else {
      groups.set(at, group);
      if (!old) rounds.expireAt(at, closes);
    }
    if (before && after && isSameRow(before, after, width)) return;
    if (before) rounds.emit(before);
    if (after) rounds.emit(after);
  };
  const merge = (changes: Slots, other: Slots): void => {
    changes[0] += other[0];
    for (const call of calls) call.merge(changes, other);
  };
  return { closings, update, forget, merge };
}

export function aggregate(settings: AggregateSettings): OperatorDefinition {
  return Rounds.operator((rounds) => {
    const { current, store } = rounds;
    const table = store.table("groups", "value");
    const { closings, update, forget, merge } = updating(rounds, settings, {
      get: (at) => table.get(at, true) as Slots | undefined,
      set: (at, group) => table.set(at, group, Number.NaN),
      remove: (at) => table.remove(at),
    });
    const pending = new Pending<Slots>(store);
    const take: Push = (given) => {
      const changes = given as Slots;
      if (rounds.isLate(changes, closingTime(changes, closings))) return;
      const known = pending.get(current);
      if (known) merge(known, changes);
      else {
        pending.set(current, changes);
        rounds.hold();
      }
    };
    return {
      inputs: [take],
      *finish() {
        if (settings.isTotal && pending.size === 0 && !table.has(addressOf(0), -Infinity))
          yield update(addressOf(0), layoutOf(settings).blank);
        for (const changes of pending.drain()) yield update(pending.at, changes);
      },
      expire: closings.length > 0 ? (at) => forget(at) : undefined,
    };
  });
}
