import { inspect } from "node:util";
import { type MatchSettings, TIMED_OUT_OUTPUT } from "../api/match.ts";
import { refusal } from "../base/errors.ts";
import type { Push } from "../base/push.ts";
import { fromKeyId, type KeyId } from "../codec/key.ts";
import { inOrderOfTime } from "../operators/event-order.ts";
import type { OperatorDefinition } from "../operators/operator.ts";
import { claimDefinition } from "../operators/window/definition.ts";
import type { StateAddress } from "../state/backend.ts";
import type { KeyedStore } from "../state/step-state.ts";
import { TimerQueue } from "../time/timer-queue.ts";
import { describe, type PatternStep } from "./automaton.ts";
import { type Give, Matcher } from "./matcher.ts";
import { noPartialMatches, type PartialMatches, startsOf } from "./partial-matches.ts";

/** On average, for each partial match that a key may have. */
const MAX_EVENTS_TAKEN = 100;

/** Finds a pattern in each key's events. */
export function matching(
  steps: readonly PatternStep[],
  withinMs: number,
  { afterMatch, maxPartialMatches }: MatchSettings,
): OperatorDefinition {
  return {
    takes: "owns",
    sharesOutput: true,
    create(ctx) {
      claimDefinition(ctx, `${describe(steps)}.within(${withinMs}), with afterMatch "${afterMatch}"`);
      const { current } = ctx.state;
      const store = ctx.state.keyed as KeyedStore;
      const table = store.table("$partial-matches", "value");
      const here = current as StateAddress;
      const key = () => fromKeyId(current.key as KeyId);
      /** Results have the time at which they became certain, so that none is late. */
      let now = 0;
      const giving =
        (push: Push): Give =>
        (start, end, events) =>
          push({ key: key(), start, end, events }, now);
      const timedOut = ctx.output(TIMED_OUT_OUTPUT);
      const matcher = new Matcher({
        steps,
        withinMs,
        skipsPastLast: afterMatch === "skip-past-last",
        onMatch: giving(ctx.emit),
        onTimeout: timedOut && giving(timedOut),
      });

      const deadlines = new TimerQueue(store);
      for (const owner of store.namespaced().scan("$partial-matches"))
        for (const start of startsOf(table.get(owner, false) as PartialMatches))
          deadlines.add(start + withinMs, owner);

      const checkSize = (): void => {
        const { partialMatches, eventsTaken } = matcher.size;
        if (partialMatches <= maxPartialMatches && eventsTaken <= MAX_EVENTS_TAKEN * maxPartialMatches)
          return;
        throw refusal(
          "TOO_MANY_PARTIAL_MATCHES",
          `The key ${inspect(key())} has ${partialMatches} partial matches, which have taken ${eventsTaken} events. ` +
            `That is more than maxPartialMatches (${maxPartialMatches}) allows. Raise it and run the job again, or ` +
            "narrow the pattern: a shorter within, stricter conditions, a max for repeated steps, or followedBy in " +
            "place of followedByAny.",
        );
      };

      /** For the keys that have none. */
      let spare = noPartialMatches();
      const onEvent: Push = (event, time) => {
        now = time;
        const held = (table.get(here, true) as PartialMatches | undefined) ?? spare;
        if (matcher.add(held, event, time)) deadlines.add(time + withinMs, current);
        if (matcher.size.trees === 0) {
          if (held !== spare) table.remove(here);
          return;
        }
        checkSize();
        if (held !== spare) return;
        table.set(here, held, Number.NaN);
        spare = noPartialMatches();
      };
      const onDeadline = (): void => {
        now = deadlines.take(current);
        const held = table.get(here, true) as PartialMatches | undefined;
        if (held === undefined) return;
        matcher.expire(held, now);
        if (matcher.size.trees === 0) table.remove(here);
      };
      return inOrderOfTime(ctx, onEvent, { next: () => deadlines.next, fire: onDeadline });
    },
  };
}
