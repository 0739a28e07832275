// A query advances in rounds, each of which ends at a checkpoint's barrier. An operator whose output can take rows
// back holds its changes until then. Barriers are aligned, so at that moment it has all the changes that follow
// from one prefix of each source and no others, and what it emits is the difference between two exact results.

import type { Push } from "../../base/push.ts";
import type { KeyId } from "../../codec/key.ts";
import type { OperatorContext, OperatorDefinition } from "../../operators/operator.ts";
import type { StateAddress } from "../../state/backend.ts";
import type { KeyedStore } from "../../state/step-state.ts";
import { END_OF_TIME } from "../../time/agenda.ts";
import { OperatorTime } from "../../time/operator-time.ts";
import { Timers } from "../../time/timers.ts";
import { IDLE } from "../../time/timestamp.ts";
import type { Pending } from "./pending.ts";

/** While an operator holds this many changes, its sources wait for a checkpoint. That bounds their memory. */
const MAX_HELD = 500_000;

export interface RoundOperator {
  inputs: Push[];
  /** Emits what the round has changed. It yields wherever it may be paused. */
  finish?(): Iterable<void>;
  /** A time that was given to `expireAt` has come. */
  expire?(at: StateAddress, time: number): void;
  /** After `finish` and `expire`. */
  close?(): Iterable<void>;
}

export class Rounds {
  /** Rows whose closing time is not after this are final. During `finish`, it is that of the round's end. */
  watermark: number;
  readonly ctx: OperatorContext;
  readonly store: KeyedStore;
  readonly time: OperatorTime;
  /** Has the key of the row in hand. */
  readonly current: StateAddress;
  #timers: Timers | undefined;
  #held = 0;
  #heard = -Infinity;
  #isIdle = false;

  constructor(ctx: OperatorContext) {
    this.ctx = ctx;
    this.store = ctx.state.keyed as KeyedStore;
    this.current = ctx.state.current as StateAddress;
    this.time = new OperatorTime(ctx);
    this.watermark = ctx.hadEnded ? END_OF_TIME : this.time.watermark;
  }

  emit(record: unknown): void {
    this.ctx.emit(record, this.time.stamp());
  }

  /** Counts a change that waits for the end of the round. */
  hold(): void {
    this.#held++;
  }

  /** Holds a row with the others of the current key. */
  holdIn<Held>(pending: Pending<Held[]>, row: Held): void {
    this.hold();
    const rows = pending.get(this.current);
    if (rows) rows.push(row);
    else pending.set(this.current, [row]);
  }

  /**
   * Sets a row aside if what it would change has been freed. The step that reads a table has done so for most;
   * these come from an input that was idle while time went on.
   */
  isLate(row: unknown[], closingTime: number): boolean {
    if (closingTime > this.watermark) return false;
    this.ctx.deadLetter({ reason: "late", record: row });
    return true;
  }

  expireAt(at: StateAddress, time: number): void {
    if (time === Infinity) return;
    this.enter(at);
    this.#timers?.set(time);
  }

  /** Makes a key the current one. */
  enter(at: StateAddress): void {
    const { current } = this.ctx.state;
    current.key = at.key;
    current.hash = at.hash;
  }

  /** One without `finish` emits only inserts, and at once. */
  static operator(create: (rounds: Rounds) => RoundOperator): OperatorDefinition {
    return {
      takes: "owns",
      create(ctx) {
        const rounds = new Rounds(ctx);
        const operator = create(rounds);
        if (operator.expire) rounds.#timers = new Timers(ctx.state, "$expiry");
        return {
          inputs: operator.inputs,
          watermark(time) {
            rounds.#isIdle = Number.isNaN(time);
            if (time > rounds.#heard) rounds.#heard = time;
            if (operator.finish) return;
            rounds.watermark = Math.max(rounds.watermark, rounds.#heard);
            while (rounds.#expireNext(operator));
            rounds.time.advance(time);
          },
          isFull: operator.finish && (() => rounds.#held >= MAX_HELD),
          beforeSnapshot: () => rounds.#endRound(operator, false),
          end: () => rounds.#endRound(operator, true),
        };
      },
    };
  }

  #expireNext(operator: RoundOperator): boolean {
    const time = this.#timers?.queue.next ?? Infinity;
    if (time > this.watermark) return false;
    const { current } = this.ctx.state;
    if (this.#timers?.take())
      operator.expire?.({ key: current.key as KeyId, hash: current.hash, namespace: 0 }, time);
    return true;
  }

  /** The watermark follows the changes that came before it. */
  *#endRound(operator: RoundOperator, isLast: boolean): Generator<void, void> {
    this.watermark = isLast ? END_OF_TIME : Math.max(this.watermark, this.#heard);
    this.#held = 0;
    yield* operator.finish?.() ?? [];
    while (this.#expireNext(operator)) yield;
    yield* operator.close?.() ?? [];
    if (isLast) return;
    if (operator.finish) {
      this.time.advance(this.#heard);
      if (this.#isIdle) this.time.advance(IDLE);
    }
    this.time.save();
  }
}
