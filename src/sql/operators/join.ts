import type { Push } from "../../base/push.ts";
import { specialize } from "../../base/specialize.ts";
import type { OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import { compileRow, compileValue } from "../expressions/compile.ts";
import { type Expression, literal } from "../expressions/expression.ts";
import type { Row } from "../expressions/types.ts";
import type { JoinType } from "../plan/relation.ts";
import { Pending } from "./pending.ts";
import { type RoundOperator, Rounds } from "./rounds.ts";
import { netted } from "./row-index.ts";
import { indexes, weightOf } from "./rows.ts";
import { listedRows, pagedRows, type SideRows, weightedRows } from "./side-rows.ts";

export interface SideSettings {
  /** Without the weight. */
  width: number;
  appendOnly: boolean;
  /** Some of its values are strings. */
  hasText: boolean;
  /** A row matches nothing unless this is true, as when its key is null. */
  canMatch: Expression | undefined;
  /** Where a row has its time, and how long after that it is final, and then no longer needed. */
  time: { at: number; closes: number; expires: number } | undefined;
}

/** Its expressions number the left row's columns, and then the right row's. */
export interface JoinSettings {
  type: JoinType;
  sides: [SideSettings, SideSettings];
  /** What two rows with the same key must also fulfil. */
  condition: Expression | undefined;
  columns: Expression[];
  /** Rows are freed at multiples of this, so that a key has few timers. */
  expiryStep: number;
}

const NO_ROWS: Row[] = [];

/** A row without values still takes a place, so that it is counted. */
const endToEnd = (length: number) => ({
  hold(values: Row, row: Row): void {
    if (length === 0) values.push(null);
    for (let at = 0; at < length; at++) values.push(row[at]);
  },
  rowsIn(values: Row): Row[] {
    const rows: Row[] = new Array(values.length / (length || 1));
    for (let next = 0; next < rows.length; next++)
      rows[next] = values.slice(next * length, (next + 1) * length);
    return rows;
  },
});

class Side {
  readonly settings: SideSettings;
  readonly rows: SideRows;
  readonly canMatch: ((row: Row) => unknown) | undefined;
  readonly hold: (values: Row, row: Row) => void;
  readonly rowsIn: (values: Row) => Row[];
  /** What stands in for a row of this side where the other has no match. */
  readonly nulls: Row;
  readonly #rounds: Rounds;
  readonly #expiryStep: number;

  constructor(rounds: Rounds, name: string, settings: SideSettings, expiryStep: number) {
    const { appendOnly, hasText, width, canMatch } = settings;
    this.settings = settings;
    this.rows = (appendOnly ? (hasText ? pagedRows : listedRows) : weightedRows)(rounds.store, name, width);
    this.canMatch = canMatch && compileValue(canMatch, [indexes(width)]);
    ({ hold: this.hold, rowsIn: this.rowsIn } = specialize(endToEnd)(appendOnly ? width : width + 1));
    this.nulls = new Array(width).fill(null);
    this.#rounds = rounds;
    this.#expiryStep = expiryStep;
  }

  weightOf(row: Row): number {
    return this.settings.appendOnly ? 1 : weightOf(row);
  }

  isLate(row: Row): boolean {
    const { time } = this.settings;
    return time !== undefined && this.#rounds.isLate(row, (row[time.at] as number) + time.closes);
  }

  keep(at: StateAddress, row: Row): void {
    const { time } = this.settings;
    if (time !== undefined) {
      const expires = (row[time.at] as number) + time.expires;
      if (expires <= this.#rounds.watermark) return;
      this.#rounds.expireAt(at, Math.ceil(expires / this.#expiryStep) * this.#expiryStep);
    }
    this.rows.add(at, row);
  }

  expire(at: StateAddress): void {
    const { time } = this.settings;
    if (time) this.rows.drop(at, (row) => (row[time.at] as number) + time.expires <= this.#rounds.watermark);
  }
}

/** One side's rows of a key in a round: those that go, those that come, and those that were there and stay. */
class SideChanges {
  readonly side: Side;
  readonly gone: Row[];
  readonly come: Row[];
  readonly #at: StateAddress;
  #staying: readonly Row[] | undefined;

  constructor(side: Side, at: StateAddress, changes: Row[]) {
    this.side = side;
    this.#at = at;
    const rows = changes.some((row) => side.weightOf(row) < 0) ? netted(changes) : undefined;
    this.gone = rows?.filter((row) => weightOf(row) < 0) ?? NO_ROWS;
    this.come = rows?.filter((row) => weightOf(row) > 0) ?? changes;
    for (const row of this.gone) side.rows.add(at, row);
  }

  get staying(): readonly Row[] {
    this.#staying ??= this.side.rows.read(this.#at);
    return this.#staying;
  }

  get anyStays(): boolean {
    return this.side.rows.has(this.#at);
  }
}

/** Of two tables that only grow, so each pair can leave as soon as its second row comes. */
function growingJoin(
  rounds: Rounds,
  [left, right]: Side[],
  { sides, condition, columns }: JoinSettings,
): RoundOperator {
  const { emit } = rounds.ctx;
  const pair = compileRow(columns, condition, [
    indexes(sides[0].width),
    indexes(sides[1].width, sides[0].width),
  ]);
  const input =
    (own: Side, other: Side): Push =>
    (given, time) => {
      const row = given as Row;
      if (own.isLate(row)) return;
      const at = rounds.current;
      for (const match of other.rows.read(at)) {
        const joined = own === left ? pair(row, match) : pair(match, row);
        if (joined) emit(joined, time);
      }
      own.keep(at, row);
    };
  return { inputs: [input(left, right), input(right, left)] };
}

/**
 * It only ever pairs rows that were there together before the round, or are after it. So no expression sees a
 * row that is in neither result.
 */
class ChangingJoin implements RoundOperator {
  readonly inputs: Push[];
  readonly #rounds: Rounds;
  readonly #sides: Side[];
  readonly #type: JoinType;
  readonly #matches: ((left: Row, right: Row) => unknown) | undefined;
  readonly #combine: (left: Row, right: Row) => Row | undefined;
  /** Each side's rows with their weights, end to end. As arrays they would be many for the garbage collector to move. */
  readonly #pending: Pending<[Row, Row]>;
  /** Rows that cannot match, and so need no state. */
  #alone: [Side, Row][] = [];

  constructor(rounds: Rounds, sides: Side[], { type, condition, columns }: JoinSettings) {
    const [left, right] = sides.map(({ settings }) => settings.width);
    const layouts = [indexes(left), indexes(right, left)];
    // In a mark join's output, the mark takes the place of the right row.
    const output = type === "mark" ? [layouts[0], [left]] : layouts;
    this.#rounds = rounds;
    this.#pending = new Pending(rounds.store);
    this.#sides = sides;
    this.#type = type;
    this.#matches = condition && compileValue(condition, layouts);
    this.#combine = compileRow([...columns, literal("integer", 1)], undefined, output);
    this.inputs = sides.map((side, index) => (row) => this.#take(side, index, row as Row));
  }

  *finish(): Generator<void> {
    for (const [side, row] of this.#alone.splice(0))
      yield this.#emitAlone(side, row, false, side.weightOf(row));
    for (const changes of this.#pending.drain()) {
      const { at } = this.#pending;
      const [left, right] = this.#sides.map(
        (side, index) => new SideChanges(side, at, side.rowsIn(changes[index])),
      );
      if (this.#type !== "mark") {
        if (left.gone.length > 0) yield* this.#pairs(left.gone, right.staying.concat(right.gone), -1);
        if (right.gone.length > 0) yield* this.#pairs(left.staying, right.gone, -1);
        if (left.come.length > 0) yield* this.#pairs(left.come, right.staying.concat(right.come), 1);
        if (right.come.length > 0) yield* this.#pairs(left.staying, right.come, 1);
      }
      if (this.#type !== "inner") yield* this.#unmatched(left, right);
      if (this.#type === "full") yield* this.#unmatched(right, left);
      for (const { side, come } of [left, right]) for (const row of come) side.keep(at, row);
      yield;
    }
  }

  #take(side: Side, index: number, row: Row): void {
    const rounds = this.#rounds;
    rounds.hold();
    if (side.canMatch && side.canMatch(row) !== true) this.#alone.push([side, row]);
    else if (!side.isLate(row)) {
      let changes = this.#pending.get(rounds.current);
      if (!changes) {
        changes = [[], []];
        this.#pending.set(rounds.current, changes);
      }
      side.hold(changes[index], row);
    }
  }

  *#pairs(lefts: readonly Row[], rights: readonly Row[], sign: 1 | -1): Generator<void> {
    if (rights.length === 0) return;
    const [leftSide, rightSide] = this.#sides;
    for (const left of lefts) {
      for (const right of rights) {
        if (this.#matches && this.#matches(left, right) !== true) continue;
        this.#emit(left, right, sign * Math.abs(leftSide.weightOf(left) * rightSide.weightOf(right)));
      }
      yield;
    }
  }

  /** For a side whose rows are in the result with or without a match. */
  *#unmatched(own: SideChanges, other: SideChanges): Generator<void> {
    const { side } = own;
    const test = this.#matches;
    const isLeft = side === this.#sides[0];
    const among = (rows: readonly Row[], row: Row) =>
      test ? rows.some((match) => (isLeft ? test(row, match) : test(match, row)) === true) : rows.length > 0;
    const amongStaying = (row: Row) => (test ? among(other.staying, row) : other.anyStays);
    for (const row of own.gone)
      yield this.#emitAlone(side, row, among(other.gone, row) || amongStaying(row), side.weightOf(row));
    for (const row of own.come)
      yield this.#emitAlone(side, row, among(other.come, row) || amongStaying(row), side.weightOf(row));

    const [loses, gains] = [other.gone.length > 0, other.come.length > 0];
    if (test ? !loses && !gains : loses === gains || other.anyStays) return;
    for (const row of own.staying) {
      const [had, has] = [among(other.gone, row), among(other.come, row)];
      if (had === has || amongStaying(row)) continue;
      this.#emitAlone(side, row, had, -side.weightOf(row));
      yield this.#emitAlone(side, row, has, side.weightOf(row));
    }
  }

  #emitAlone(side: Side, row: Row, isMatched: boolean, weight: number): void {
    const [left, right] = this.#sides;
    if (this.#type === "mark") this.#emit(row, [isMatched], weight);
    else if (!isMatched)
      this.#emit(side === left ? row : left.nulls, side === left ? right.nulls : row, weight);
  }

  #emit(left: Row, right: Row, weight: number): void {
    const row = this.#combine(left, right) as Row;
    row[row.length - 1] = weight;
    this.#rounds.emit(row);
  }
}

export function join(settings: JoinSettings): OperatorDefinition {
  return Rounds.operator((rounds) => {
    const sides = settings.sides.map(
      (side, at) => new Side(rounds, at === 0 ? "left" : "right", side, settings.expiryStep),
    );
    const onlyGrows = settings.type === "inner" && settings.sides.every(({ appendOnly }) => appendOnly);
    const operator: RoundOperator = onlyGrows
      ? growingJoin(rounds, sides, settings)
      : new ChangingJoin(rounds, sides, settings);
    if (settings.sides[0].time) {
      operator.expire = (at) => {
        for (const side of sides) side.expire(at);
      };
    }
    return operator;
  });
}
