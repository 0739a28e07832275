import { call } from "../expressions/bind.ts";
import { mayBeString } from "../expressions/types.ts";
import { type JoinSettings, join, type SideSettings } from "../operators/join.ts";
import { keyFunction } from "../operators/rows.ts";
import { splitCondition } from "../plan/join-condition.ts";
import { joinTimesOf, plainIds, propertiesOf, withTwins } from "../plan/properties.ts";
import { columnsOf, type RelationOf } from "../plan/relation.ts";
import { and, type Column, describe, partition, reads, TRUE } from "../plan/terms.ts";
import { Values } from "./groups.ts";
import { growsForEver, keeping } from "./keeping.ts";
import { positional, Rows, WEIGHT } from "./rows.ts";
import type { Steps } from "./steps.ts";

const SIDES = ["left", "right"] as const;
const MIN_EXPIRY_STEP_MS = 1000;

/** Columns that the rest of the key decides on both sides, as a window's start does its end, are cheaper to test than to shuffle by. */
function shuffledBy(relation: RelationOf<"join">): ReturnType<typeof splitCondition> {
  const { equalities, rest } = splitCondition(relation);
  if (relation.type !== "inner") return { equalities, rest };
  const [decided, deciding] = partition(equalities, (equality) => {
    const earlier = equalities.slice(0, equalities.indexOf(equality));
    const isDecided = (side: "left" | "right") => {
      const value = equality[side];
      const known = plainIds(earlier.map((other) => other[side]));
      return value.kind === "column" && withTwins(known, propertiesOf(relation[side]).twins).has(value.id);
    };
    return !equality.matchesNull && SIDES.every(isDecided);
  });
  return {
    equalities: deciding,
    rest: [...decided.map(({ left, right }) => call("=", [left, right])), ...rest],
  };
}

export function lowerJoin(
  steps: Steps,
  relation: RelationOf<"join">,
  inputs: Rows[],
  columns: Column[],
): Rows {
  const { type, mark } = relation;
  const { equalities, rest } = shuffledBy(relation);
  const [times] = joinTimesOf(relation);
  const wanted = new Set(reads(...columns, ...rest));
  const isPreserved = [type !== "inner", type === "full"];

  const sides = SIDES.map((side, index) => {
    const input = inputs[index];
    const values = new Values(columnsOf(relation[side]).filter(({ id }) => wanted.has(id)));
    const key = equalities.map((equality) => values.keyOf(equality[side]));
    const own = times?.[side];
    const { notNull } = propertiesOf(relation[side]);
    const strict = [
      ...equalities.flatMap((equality) => (equality.matchesNull ? [] : equality[side])),
      ...(own ? [own.column] : []),
    ]
      .filter((value) => !(value.kind === "column" && notNull.has(value.id)))
      .map((value) => call("is not null", [{ kind: "column", type: value.type, id: values.placeOf(value) }]));
    // A row of the other side that is in the result even alone must be able to tell that it has had a match.
    const reach = times && (side === "left" ? times.lowest + times.span : -times.lowest);
    const neededFor = times && isPreserved[1 - index] ? reach + times[SIDES[1 - index]].settles : -Infinity;
    const time = own && {
      at: values.placeOf(own.column),
      closes: own.closes,
      expires: Math.max(own.settles, neededFor),
    };
    const canMatch = and(strict);
    const width = values.all.length;
    let rows = input.select(values.all);
    if (!isPreserved[index] && canMatch !== TRUE) rows = rows.where(canMatch, values.all);
    const settings: SideSettings = {
      width,
      appendOnly: input.appendOnly,
      hasText: values.all.some(({ type }) => mayBeString(type)),
      canMatch: isPreserved[index] && canMatch !== TRUE ? canMatch : undefined,
      time,
    };
    return {
      settings,
      key,
      ids: values.ids,
      input: { taps: rows.taps(steps), keyOf: keyFunction(key, width) },
    };
  });

  const [left, right] = sides;
  const layout = [...left.ids, ...right.ids];
  const settings: JoinSettings = {
    type,
    sides: [left.settings, right.settings],
    condition: rest.length > 0 ? positional(and(rest), layout) : undefined,
    columns: columns.map((column) => positional(column, mark ? [...left.ids, mark.id] : layout)),
    expiryStep: Math.max(MIN_EXPIRY_STEP_MS, Math.ceil((times?.span ?? 0) / 4)),
  };
  const { appendOnly } = propertiesOf(relation);
  const what = type === "mark" ? "looks for a match" : `${type} join`;
  const on = relation.condition === TRUE ? "" : ` on ${describe(relation.condition)}`;
  const tap = steps.add({
    name: "join",
    settings: [settings, left.key, right.key],
    operator: join(settings),
    explanation:
      `${what}${on}${equalities.length === 0 ? ", in one subtask since it has no equality" : ""}; ` +
      keeping("the rows of both sides", times !== undefined, growsForEver(relation)),
    inputs: [left.input, right.input],
    isSingle: equalities.length === 0,
    hasRounds: !appendOnly,
  });
  return Rows.of(
    [tap],
    [...columns, ...(appendOnly ? [] : [WEIGHT])].map(({ id }) => id),
  );
}
