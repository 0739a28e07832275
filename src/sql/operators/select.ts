import { inspect } from "node:util";
import { refusal } from "../../base/errors.ts";
import type { Push } from "../../base/push.ts";
import { specialize } from "../../base/specialize.ts";
import type { OperatorContext, OperatorDefinition } from "../../operators/operator.ts";
import { EvenGrid } from "../../time/grid.ts";
import { OperatorTime } from "../../time/operator-time.ts";
import { compileRow } from "../expressions/compile.ts";
import type { Expression } from "../expressions/expression.ts";
import type { Row } from "../expressions/types.ts";
import { type Field, rowReader } from "./records.ts";
import { Rounds } from "./rounds.ts";
import { indexes } from "./rows.ts";

/** What is done to each row by itself. */
export type Stage =
  | { kind: "read"; fields: Field[] }
  | { kind: "project"; width: number; columns: Expression[]; condition: Expression | undefined }
  /**
   * Gives the row for each of its windows, with the start and end added. With `asSpan` it gives the row once, with
   * the ends of its first and last window. With `eventTime`, the label of the column, closed windows are left out.
   */
  | {
      kind: "windows";
      width: number;
      at: number;
      size: number;
      slide: number;
      asSpan: boolean;
      eventTime: string | undefined;
    }
  | { kind: "timely"; at: number; eventTime: string };

const mapping =
  (change: (row: Row) => Row | undefined, next: Push): Push =>
  (given, time) => {
    const row = change(given as Row);
    if (row !== undefined) next(row, time);
  };

/** The watermark here, and the record in hand, which becomes a dead letter if it is late. */
class Lateness {
  record: unknown;
  readonly time: OperatorTime;
  readonly #ctx: OperatorContext;

  constructor(ctx: OperatorContext) {
    this.#ctx = ctx;
    this.time = new OperatorTime(ctx);
  }

  setAside(): void {
    this.#ctx.deadLetter({ reason: "late", record: this.record });
  }

  /** The watermark says nothing about any other column, and would free rows that are still needed. */
  check(column: string, value: unknown, time: number): void {
    if (value === time) return;
    const [held, stamp] = [value, time].map((ms) =>
      ms === null ? "null" : new Date(ms as number).toISOString(),
    );
    throw refusal(
      "BAD_JOB",
      `The query takes "${column}" for its table's event time, but that is ${held} in a record whose timestamp is ` +
        `${stamp}: ${inspect(this.record, { depth: 1, breakLength: Infinity })}. Say which column the stream's withEventTime ` +
        'reads, as in table.ofRows(stream, columns, { time: "at" }), or that none is, with { time: false }.',
    );
  }
}

const windowing = (
  { at, size, slide, asSpan, eventTime }: Extract<Stage, { kind: "windows" }>,
  grid: EvenGrid,
  judge: Lateness | undefined,
  extended: (row: Row, bounds: Row) => Row | undefined,
  next: Push,
): Push => {
  return (given, time) => {
    const row = given as Row;
    const value = row[at] as number | null;
    if (value !== time) judge?.check(eventTime as string, value, time);
    if (value === null) return;
    let first = grid.endAfter(value);
    const last = first + Math.floor((value + size - first) / slide) * slide;
    if (first > last) return;
    const watermark = judge ? judge.time.watermark : -Infinity;
    if (last - 1 <= watermark) return judge?.setAside();
    if (first - 1 <= watermark) first = grid.endAfter(watermark + 1);
    if (asSpan) next(extended(row, [first, last]), time);
    else for (let end = first; end <= last; end += slide) next(extended(row, [end - size, end]), time);
  };
};

function open(stage: Stage, next: Push, lateness: Lateness | undefined): Push {
  switch (stage.kind) {
    case "read":
      return specialize(mapping)(rowReader(stage.fields), next);
    case "project":
      return specialize(mapping)(compileRow(stage.columns, stage.condition, [indexes(stage.width)]), next);
    case "windows": {
      const { width, size, slide, eventTime } = stage;
      const columns = indexes(width + 2).map((id): Expression => ({ kind: "column", type: "unknown", id }));
      const extended = compileRow(columns, undefined, [indexes(width), indexes(2, width)]);
      const judge = eventTime === undefined ? undefined : lateness;
      return specialize(windowing)(stage, new EvenGrid(size, slide, 0), judge, extended, next);
    }
    case "timely": {
      const judge = lateness as Lateness;
      return (row, time) => {
        judge.check(stage.eventTime, (row as Row)[stage.at], time);
        if (time > judge.time.watermark) next(row, time);
        else judge.setAside();
      };
    }
  }
}

/** It changes no row that it is given, so all its readers can share one. */
export function select(stages: readonly Stage[]): OperatorDefinition {
  const judgesTime = stages.some((stage) => "eventTime" in stage && stage.eventTime !== undefined);
  return {
    takes: "borrows",
    immediate: true,
    create(ctx) {
      const lateness = judgesTime ? new Lateness(ctx) : undefined;
      const push = stages.reduceRight((next, stage) => open(stage, next, lateness), ctx.emit);
      if (!lateness) return { inputs: [push] };
      const take: Push = (record, time) => {
        lateness.record = record;
        push(record, time);
      };
      return { inputs: [take], watermark: lateness.time.advance, beforeSnapshot: lateness.time.save };
    },
  };
}

/** Emits its rows in the first round. It reads a stream only for its barriers. */
export function constants(rows: readonly Expression[][]): OperatorDefinition {
  const operator = Rounds.operator(({ ctx }) => {
    const done = ctx.state.operator.unionList<true>("emitted");
    let isDue = ctx.subtask === 0 && done.get().length === 0;
    done.update(ctx.subtask === 0 ? [true] : []);
    return {
      inputs: [() => {}],
      *finish() {
        for (const row of isDue ? rows : []) yield ctx.emit(compileRow(row, undefined, [[]])([]), Number.NaN);
        isDue = false;
      },
    };
  });
  return { ...operator, takes: "borrows" };
}
