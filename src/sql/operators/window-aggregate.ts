// An aggregate by window and other columns, whose calls keep no values. A row is folded once, however many windows
// it is in: its key ends with its span, the ends of its first and last window. Only the other columns are the key of
// the shuffle and of state, where a window's end is the namespace.

import type { Push } from "../../base/push.ts";
import type { OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import type { Slots } from "./accumulators.ts";
import { type AggregateSettings, layoutOf, updating } from "./aggregate.ts";
import { Pending } from "./pending.ts";
import { Rounds } from "./rounds.ts";

/** In its output, the window's start and end take the place of the span. The only closing is that of the end. */
export function windowAggregate(
  settings: AggregateSettings,
  size: number,
  slide: number,
): OperatorDefinition {
  return Rounds.operator((rounds) => {
    const { blank, keyAt } = layoutOf(settings);
    const [first, last] = [blank.length - 2, blank.length - 1];
    const offset = settings.closings[0]?.offset ?? Infinity;
    const windows = rounds.store.namespaced();
    const state = windows.value<Slots>("groups");
    const { update, merge } = updating(rounds, settings, {
      get: () => state.value(),
      set: (_, group) => state.update(group),
      remove: () => state.clear(),
    });
    const pending = new Pending<Slots[]>(rounds.store);

    const take: Push = (given) => {
      const changes = given as Slots;
      if (changes[first] + offset <= rounds.watermark) {
        rounds.isLate(changes.slice(), changes[first] + offset);
        while (changes[first] <= changes[last] && changes[first] + offset <= rounds.watermark)
          changes[first] += slide;
        if (changes[first] > changes[last]) return;
      }
      const latest = pending.get(rounds.current)?.at(-1);
      if (latest && latest[first] === changes[first] && latest[last] === changes[last])
        merge(latest, changes);
      else rounds.holdIn(pending, changes);
    };

    /** Updates a window with the changes whose spans have it, which are among those from `from` on. */
    const updateWindow = (at: StateAddress, all: Slots[], from: number, end: number): void => {
      const sum = blank.slice();
      for (let column = keyAt; column < first; column++) sum[column] = all[from][column];
      sum[first] = end - size;
      sum[last] = end;
      for (let next = from; next < all.length && all[next][first] <= end; next++)
        if (all[next][last] >= end) merge(sum, all[next]);
      rounds.enter(at);
      windows.namespace = end;
      update(at, sum);
    };

    return {
      inputs: [take],
      *finish() {
        for (const all of pending.drain()) {
          if (all.length > 1) all.sort((a, b) => a[first] - b[first]);
          let end = -Infinity;
          for (let from = 0; from < all.length; from++) {
            for (end = Math.max(end, all[from][first]); end <= all[from][last]; end += slide)
              yield updateWindow(pending.at, all, from, end);
          }
        }
      },
      expire:
        offset < Infinity
          ? (_, time) => {
              windows.namespace = time - offset;
              state.clear();
            }
          : undefined,
    };
  });
}
