import type { Expression } from "../expressions/expression.ts";
import { shiftedColumn, splitCondition, timeBoundsOf } from "./join-condition.ts";
import { type Definition, memoized, type Relation, type RelationOf } from "./relation.ts";
import type { Properties } from "./table-definition.ts";
import { type Column, conjunctsOf } from "./terms.ts";

/** Joins multiply keys, and the first few are the useful ones. */
const MAX_KEYS = 16;

export function unknownProperties(appendOnly: boolean): Properties {
  return { appendOnly, keys: [], twins: [], notNull: new Set(), closing: new Map(), eventTime: new Set() };
}

export const propertiesOf: (relation: Relation) => Properties = memoized((relation) => {
  switch (relation.kind) {
    case "scan":
      return carried(
        relation.table.properties,
        relation.columns.map((column, id) => ({ column, expression: { ...column, id } })),
      );
    case "values":
      return { ...unknownProperties(true), keys: relation.rows.length > 1 ? [] : [[]] };
    case "filter": {
      const input = propertiesOf(relation.input);
      const tested = conjunctsOf(relation.condition).flatMap((conjunct) =>
        conjunct.kind === "call" && conjunct.name === "is not null" ? plainIds(conjunct.args) : [],
      );
      return { ...input, notNull: new Set([...input.notNull, ...tested]) };
    }
    case "extend": {
      const input = propertiesOf(relation.input);
      const copies = relation.definitions.flatMap(({ column, expression }): [number, number][] =>
        expression.kind === "column" ? [[column.id, expression.id]] : [],
      );
      const added = carried(input, relation.definitions);
      return {
        ...input,
        twins: [...input.twins, ...copies],
        notNull: new Set([...input.notNull, ...added.notNull]),
        closing: new Map([...input.closing, ...added.closing]),
        eventTime: new Set([...input.eventTime, ...added.eventTime]),
      };
    }
    case "repeat":
      return { ...propertiesOf(relation.input), keys: [] };
    case "timely": {
      const input = propertiesOf(relation.input);
      return { ...input, closing: new Map([...input.closing, [relation.time.id, 0]]) };
    }
    case "windows":
    case "sessions":
      return ofWindows(relation);
    case "join":
      return ofJoin(relation);
    case "aggregate": {
      const { keys, calls, isTotal } = relation;
      const input = propertiesOf(relation.input);
      return {
        ...carried(input, keys),
        appendOnly: input.appendOnly && calls.length === 0 && !isTotal,
        keys: [keys.map(({ column }) => column.id)],
        eventTime: new Set(),
      };
    }
    case "rank":
      return ofRank(relation);
    case "union": {
      const all = relation.branches.map(({ input, outputs }) =>
        carried(
          propertiesOf(input),
          outputs.map((expression, at) => ({ column: relation.columns[at], expression })),
        ),
      );
      const shared = (name: "notNull" | "closing" | "eventTime") =>
        [...all[0][name].keys()].filter((id) => all.every((branch) => branch[name].has(id)));
      const latest = (id: number) => Math.max(...all.map(({ closing }) => closing.get(id) as number));
      return {
        ...unknownProperties(all.every(({ appendOnly }) => appendOnly)),
        notNull: new Set(shared("notNull")),
        closing: new Map(shared("closing").map((id) => [id, latest(id)])),
        eventTime: new Set(shared("eventTime")),
      };
    }
  }
});

export function plainIds(expressions: Expression[]): number[] {
  return expressions.flatMap((expression) => (expression.kind === "column" ? expression.id : []));
}

/** The columns, and all that they decide. */
export function withTwins(ids: number[], twins: Properties["twins"]): Set<number> {
  const found = new Set(ids);
  for (const id of found) for (const pair of twins) if (pair.includes(id)) found.add(pair[0]).add(pair[1]);
  return found;
}

/** What holds for the same rows, cut down to these columns. */
export function carried(input: Properties, definitions: readonly Definition[]): Properties {
  const copiesOf = (id: number) =>
    definitions.flatMap(({ column, expression }) =>
      expression.kind === "column" && expression.id === id ? column.id : [],
    );
  const standInFor = (id: number): number | undefined =>
    [...withTwins([id], input.twins)].flatMap(copiesOf)[0];
  return {
    appendOnly: input.appendOnly,
    keys: input.keys
      .map((key) => [...new Set(key.map(standInFor))])
      .filter((key): key is number[] => !key.includes(undefined)),
    twins: input.twins.flatMap(([a, b]) =>
      copiesOf(a).flatMap((x) => copiesOf(b).map((y): [number, number] => [x, y])),
    ),
    notNull: new Set([...input.notNull].flatMap(copiesOf)),
    closing: new Map(
      definitions.flatMap(({ column, expression }): [number, number][] => {
        const shifted = shiftedColumn(expression);
        const offset = shifted && input.closing.get(shifted.column.id);
        return shifted && offset !== undefined ? [[column.id, offset - shifted.by]] : [];
      }),
    ),
    eventTime: new Set([...input.eventTime].flatMap(copiesOf)),
  };
}

function ofWindows(relation: RelationOf<"windows" | "sessions">): Properties {
  const { time, start, end } = relation;
  const input = propertiesOf(relation.input);
  const notNull = new Set([...input.notNull, time.id, start.id, end.id]);
  const offset = input.closing.get(time.id);
  if (relation.kind === "sessions") {
    const closing = new Map(offset === undefined ? [] : [[end.id, offset]]);
    return { ...input, appendOnly: false, notNull, closing, eventTime: new Set() };
  }
  const closing = new Map(input.closing);
  if (offset !== undefined || input.eventTime.has(time.id))
    closing.set(end.id, (offset ?? 0) - 1).set(start.id, (offset ?? 0) - 1 + relation.size);
  return {
    ...input,
    keys: input.keys.map((key) => (relation.slide < relation.size ? [...key, start.id] : key)),
    twins: [...input.twins, [start.id, end.id]],
    notNull,
    closing,
  };
}

function ofRank({ input: relation, name, partition, limit, number }: RelationOf<"rank">): Properties {
  const input = propertiesOf(relation);
  const ids = plainIds(partition);
  const isNumbered = name === "row_number" && ids.length === partition.length;
  const key = limit <= 1 ? ids : [...ids, number.id];
  return {
    ...input,
    appendOnly: false,
    keys: !isNumbered ? input.keys : limit <= 1 ? [key, ...input.keys] : [...input.keys, key],
    notNull: new Set([...input.notNull, number.id]),
    closing: new Map([...input.closing].filter(([id]) => ids.includes(id))),
    eventTime: new Set(),
  };
}

/** A side's time, and how long after it the side's rows are final, and then all that they are joined with. */
export interface SideTime {
  column: Column;
  closes: number;
  settles: number;
}

/** For each bound between two times that close. */
export function joinTimesOf(
  join: RelationOf<"join">,
): { left: SideTime; right: SideTime; span: number; lowest: number }[] {
  return timeBoundsOf(join).flatMap(({ left, right, lowest, highest }) => {
    const l = propertiesOf(join.left).closing.get(left.id);
    const r = propertiesOf(join.right).closing.get(right.id);
    if (l === undefined || r === undefined) return [];
    return {
      left: { column: left, closes: l, settles: Math.max(l, highest + r) },
      right: { column: right, closes: r, settles: Math.max(r, l - lowest) },
      span: highest - lowest,
      lowest,
    };
  });
}

function ofJoin(join: RelationOf<"join">): Properties {
  const { type } = join;
  const [left, right] = [propertiesOf(join.left), propertiesOf(join.right)];
  const sides = joinTimesOf(join).flatMap((times) =>
    type === "mark" ? times.left : [times.left, times.right],
  );
  const closing = new Map(sides.map(({ column, settles }) => [column.id, settles]));
  if (type === "mark") return { ...left, appendOnly: false, closing, eventTime: new Set() };
  if (type === "full") return { ...unknownProperties(false), closing };

  const { equalities } = splitCondition(join);
  const hasOneMatch = ({ keys, twins }: Properties, side: "left" | "right") => {
    const fixed = withTwins(plainIds(equalities.map((equality) => equality[side])), twins);
    return keys.some((key) => key.every((id) => fixed.has(id)));
  };
  const isInner = type === "inner";
  const equal = equalities.map((equality) => plainIds([equality.left, equality.right]));
  return {
    appendOnly: isInner && left.appendOnly && right.appendOnly,
    keys: [
      ...(hasOneMatch(right, "right") ? left.keys : []),
      ...(isInner && hasOneMatch(left, "left") ? right.keys : []),
      ...left.keys.flatMap((a) => right.keys.map((b) => [...a, ...b])),
    ].slice(0, MAX_KEYS),
    twins: [
      ...left.twins,
      ...right.twins,
      ...(equal.filter((pair) => isInner && pair.length === 2) as [number, number][]),
    ],
    notNull: new Set([...left.notNull, ...(isInner ? right.notNull : [])]),
    closing,
    eventTime: new Set(),
  };
}

/** The relation, with late rows set aside if that is what it takes for `time` to close. */
export function closingBy(input: Relation, time: Column): Relation {
  const { closing, eventTime } = propertiesOf(input);
  return !closing.has(time.id) && eventTime.has(time.id) ? { kind: "timely", input, time } : input;
}

/** If its last step emits a round's changes in runs, the columns in which the rows of a run agree, and no two runs do. */
export function runKeyOf(relation: Relation): number[] | undefined {
  if (relation.kind === "filter" || relation.kind === "extend") return runKeyOf(relation.input);
  if (relation.kind === "aggregate") return relation.keys.map(({ column }) => column.id);
  if (relation.kind !== "rank") return undefined;
  const ids = plainIds(relation.partition);
  return ids.length === relation.partition.length ? ids : undefined;
}
