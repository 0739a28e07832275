import type { Tap } from "../../plan/graph.ts";
import { asKey, call } from "../expressions/bind.ts";
import { type Expression, isLiteral, literal } from "../expressions/expression.ts";
import { type AggregateSettings, aggregate, fold, groupKey } from "../operators/aggregate.ts";
import { type CallSettings, keepsValues } from "../operators/aggregate-calls.ts";
import { contenders, type RankSettings, rank } from "../operators/rank.ts";
import { keyFunction, type Sort } from "../operators/rows.ts";
import { joinSessions, sessions } from "../operators/sessions.ts";
import { windowAggregate } from "../operators/window-aggregate.ts";
import { plainIds, propertiesOf } from "../plan/properties.ts";
import { define, type RelationOf, type SortKey } from "../plan/relation.ts";
import type { Properties } from "../plan/table-definition.ts";
import { type Column, describe, idsOf, isSame, partition, readsAny } from "../plan/terms.ts";
import { closingsIn, growsForEver, keeping } from "./keeping.ts";
import { Rows, WEIGHT } from "./rows.ts";
import type { StepPlan, Steps } from "./steps.ts";

/** The values of a step's input rows, each once. */
export class Values {
  readonly all: Expression[];

  constructor(first: readonly Expression[]) {
    this.all = [...first];
  }

  placeOf = (expression: Expression): number => {
    const at = this.all.findIndex((value) => isSame(value, expression));
    return at < 0 ? this.all.push(expression) - 1 : at;
  };

  sortOf = ({ expression, ...direction }: SortKey): Sort => ({
    at: this.placeOf(expression),
    type: expression.type,
    ...direction,
  });

  keyOf = (expression: Expression): Expression =>
    asKey({ kind: "column", type: expression.type, id: this.placeOf(expression) });

  /** The id of each that is a column. */
  get ids(): number[] {
    return this.all.map((value) => (value.kind === "column" ? value.id : 0));
  }
}

const listed = (expressions: readonly Expression[]) => expressions.map(describe).join(", ");

function folded(
  steps: Steps,
  rows: Rows,
  plan: Pick<StepPlan, "settings" | "operator" | "explanation">,
): Tap[] {
  return rows
    .taps(steps)
    .map((tap) =>
      steps.add({ ...plan, name: "fold", runsOnBlocks: true, inputs: [{ taps: [tap] }], hasRounds: true }),
    );
}

export function lowerWindows(relation: RelationOf<"windows">, rows: Rows, asSpan: boolean): Rows {
  const { input, time, size, slide, start, end } = relation;
  const { layout } = rows;
  const isFirstToClose =
    propertiesOf(relation).closing.has(end.id) && !propertiesOf(input).closing.has(time.id);
  const eventTime = isFirstToClose ? describe(time) : undefined;
  return rows.through(
    { kind: "windows", width: layout.length, at: layout.indexOf(time.id), size, slide, asSpan, eventTime },
    [...layout, start.id, end.id],
    `finds the windows of ${describe(time)}`,
  );
}

/** Its keys that are the start or the end of the windows, and the others. */
function splitKeys({ keys }: RelationOf<"aggregate">, { start, end }: RelationOf<"windows">) {
  return partition(
    keys,
    ({ expression }) => expression.kind === "column" && [start.id, end.id].includes(expression.id),
  );
}

/** Whether it is an aggregate for `windowAggregate`: nothing tells one of a row's windows from another but its key. */
export function foldsBySpan(relation: RelationOf<"aggregate">): boolean {
  const { input, calls } = relation;
  if (input.kind !== "windows") return false;
  const [bounds, others] = splitKeys(relation, input);
  const values = [...others.map(({ expression }) => expression), ...calls.flatMap(({ args }) => args)];
  const { closing } = propertiesOf(relation);
  return (
    bounds.length > 0 &&
    bounds.length === new Set(plainIds(bounds.map(({ expression }) => expression))).size &&
    !values.some((value) => readsAny(value, idsOf([input.start, input.end]))) &&
    !others.some(({ column }) => closing.has(column.id)) &&
    !calls.some((call) => keepsValues(call, propertiesOf(input).appendOnly))
  );
}

/** What an argument is in the rows that pass the call's filter. */
function unfiltered(argument: Expression): Expression {
  if (argument.kind !== "call" || argument.name !== "case" || argument.args.length !== 3) return argument;
  const [, value, otherwise] = argument.args;
  return isLiteral(otherwise) && otherwise.value === null ? value : argument;
}

/** With `windows`, the input has each row once, with its span in place of a window's start and end. */
export function lowerAggregate(
  steps: Steps,
  relation: RelationOf<"aggregate">,
  input: Rows,
  properties: Properties,
  windows?: RelationOf<"windows">,
): Rows {
  const { isTotal } = relation;
  const { appendOnly } = input;
  const [bounds, others] = windows ? splitKeys(relation, windows) : [[], relation.keys];
  const boundOf = (column: Column) =>
    bounds.find(({ expression }) => readsAny(expression, idsOf([column]))) ?? define(column);
  const keys = windows ? [...others, boundOf(windows.start), boundOf(windows.end)] : others;
  const values = new Values(keys.map(({ expression }) => asKey(expression)));
  const families = new Values([]);
  const spelled = keys.filter(({ expression }, at) => values.all[at] !== expression);
  const firsts = spelled.map(({ column, expression }) => ({
    column,
    name: "first" as const,
    args: [expression],
    order: [],
    distinct: false,
  }));
  const all = [...relation.calls, ...firsts];
  const calls = all.map(
    ({ column, name, args, order, distinct }): CallSettings => ({
      name,
      type: column.type,
      argumentType: args[0]?.type,
      args: args.map(values.placeOf),
      order: order.map(values.sortOf),
      distinct,
      family: distinct ? families.placeOf(unfiltered(args[0])) : 0,
    }),
  );
  const closings = windows
    ? closingsIn([...new Array(keys.length - 1).fill(0), windows.end.id], propertiesOf(windows))
    : closingsIn(
        keys.map(({ column }) => column.id),
        properties,
      );
  const onlyInserts = properties.appendOnly;
  const settings: AggregateSettings = {
    keyWidth: keys.length,
    calls,
    appendOnly,
    onlyInserts,
    isTotal,
    closings,
  };
  const taps = folded(steps, input.select(values.all), {
    settings,
    operator: fold(settings),
    explanation: "folds rows before the shuffle",
  });
  const hasValues = calls.some((call) => keepsValues(call, appendOnly));
  const computed =
    [...new Set(relation.calls.map(({ column }) => describe(column)))].join(", ") || "the distinct rows";
  const kept = `a row for each group${hasValues ? " and its distinct values" : ""}`;
  const tap = steps.add({
    name: "aggregate",
    settings: [settings, windows?.size, windows?.slide],
    operator: windows ? windowAggregate(settings, windows.size, windows.slide) : aggregate(settings),
    explanation:
      `finds ${computed}${keys.length > 0 ? ` by ${listed(relation.keys.map(({ expression }) => expression))}` : ""}; ` +
      (keys.length > 0 || hasValues
        ? keeping(kept, closings.length > 0, growsForEver(relation.input))
        : "keeps one row"),
    inputs: [{ taps, keyOf: groupKey(settings, others.length) }],
    isSingle: others.length === 0,
    hasRounds: true,
  });
  const layout = [
    ...keys.map((key) => (spelled.includes(key) ? 0 : key.column.id)),
    ...all.map(({ column }) => column.id),
  ];
  return Rows.of([tap], onlyInserts ? layout : [...layout, WEIGHT.id]);
}

export function lowerRank(steps: Steps, relation: RelationOf<"rank">, input: Rows, needed: Column[]): Rows {
  const { name, partition, limit, number } = relation;
  const keepsLeaders = input.appendOnly && limit < Infinity;
  const columns = needed.filter(({ id }) => id !== number.id);
  const values = new Values(columns);
  const order = relation.order.map(values.sortOf);
  const key = partition.map(values.keyOf);
  const width = values.all.length;
  const closings = closingsIn(values.ids, propertiesOf(relation));
  const isNumbered = columns.length < needed.length;
  const settings: RankSettings = {
    name,
    width,
    outputWidth: columns.length,
    isNumbered,
    order,
    limit,
    keepsLeaders,
    closings,
  };
  const places = partition.map(values.placeOf);
  const rows = input.project(values.all, input.weight);
  const taps = keepsLeaders
    ? folded(steps, rows, {
        settings: [settings, places],
        operator: contenders(settings, places),
        explanation: "drops beaten rows before the shuffle",
      })
    : rows.taps(steps);
  const what = `${limit < Infinity ? `finds the first ${limit}` : "numbers the rows"} by ${listed(relation.order.map(({ expression }) => expression)) || "value"}`;
  const kept = keeping(
    keepsLeaders ? "those rows" : "all rows",
    closings.length > 0,
    growsForEver(relation.input),
  );
  const tap = steps.add({
    name: "rank",
    settings: [settings, key],
    operator: rank(settings),
    explanation:
      key.length > 0
        ? `${what} for each ${listed(partition)}; ${kept}`
        : `${what}; ${keepsLeaders ? "keeps those rows" : kept}`,
    inputs: [{ taps, keyOf: keyFunction(key, width) }],
    isSingle: key.length === 0,
    hasRounds: true,
  });
  return Rows.of(
    [tap],
    [...columns, ...(isNumbered ? [number] : []), WEIGHT].map(({ id }) => id),
  );
}

export function lowerSessions(
  steps: Steps,
  relation: RelationOf<"sessions">,
  input: Rows,
  needed: Column[],
): Rows {
  const { time, gap, partition, start, end } = relation;
  const { appendOnly } = input;
  const values = new Values(needed.filter(({ id }) => id !== start.id && id !== end.id));
  const key = partition.map(values.keyOf);
  const settings = {
    width: values.all.length,
    gap,
    appendOnly,
    closes: propertiesOf(relation).closing.get(end.id) ?? Infinity,
  };
  const bounds = [time, call("+", [time, literal("interval", gap)])];
  const rows = input.project(
    [...values.all, ...bounds],
    input.weight,
    undefined,
    call("is not null", [time]),
  );
  const taps = appendOnly
    ? folded(steps, rows, {
        settings: ["sessions", settings],
        operator: joinSessions(settings),
        explanation: "joins rows of one session before the shuffle",
      })
    : rows.taps(steps);
  const tap = steps.add({
    name: "sessions",
    settings: [settings, key],
    operator: sessions(settings),
    explanation:
      `finds the sessions of ${listed(partition) || "the whole table"}; ` +
      keeping("their rows", appendOnly && settings.closes < Infinity, growsForEver(relation.input)),
    inputs: [{ taps, keyOf: keyFunction(key, settings.width) }],
    isSingle: key.length === 0,
    hasRounds: true,
  });
  return Rows.of([tap], [...values.ids, start.id, end.id, WEIGHT.id]);
}
