import { asyncMisuse } from "../base/misuse.ts";
import { specialize } from "../base/specialize.ts";
import { createCopier } from "../codec/copy.ts";
import type { KeyedStore } from "../state/step-state.ts";
import { weigh } from "../state/weigh.ts";
import { OperatorTime, untimedRecord } from "../time/operator-time.ts";
import { TimerQueue } from "../time/timer-queue.ts";
import { WriteBuffer } from "../time/write-buffer.ts";
import { type Held, type JoinSide, type JoinTools, joinSide } from "./join-side.ts";
import { lateOutput } from "./late.ts";
import type { OperatorDefinition } from "./operator.ts";
import { createRetain } from "./retain.ts";
import { claimDefinition } from "./window/definition.ts";

export interface IntervalJoinSettings {
  /** A pair has `left + lowerMs <= right <= left + upperMs`. */
  lowerMs: number;
  upperMs: number;
  /** By side, whether a record without a partner gives a result too. */
  outer: [boolean, boolean];
  join: (left: unknown, right: unknown) => unknown;
}

/** For each input. */
const MAX_BUFFERED = 65_536;
/** What is buffered is on the heap, whatever the backend and its budget. */
const MAX_BUFFERED_BYTES = 32 * 2 ** 20;

const roomFor = (record: unknown) => Math.floor(MAX_BUFFERED_BYTES / weigh(record));

/** Pairs the records of two keyed inputs whose timestamps are close. */
export function intervalJoin({ lowerMs, upperMs, outer, join }: IntervalJoinSettings): OperatorDefinition {
  const width = Math.max(1, upperMs - lowerMs);
  // Once the watermark is this far past a record, no partner can come.
  const keepMs = [Math.max(upperMs, 0) + 1, Math.max(-lowerMs, 0) + 1];
  // The right input's buckets start this much later, so that a pair's are the same or neighbours.
  const shift = Math.floor((lowerMs + upperMs) / 2);
  const bucketLifeMs = width + Math.max(keepMs[0], shift + keepMs[1]);

  return {
    takes: "owns",
    sharesOutput: true,
    create(ctx) {
      claimDefinition(ctx, `intervalJoin(${lowerMs}, ${upperMs})`);
      const { current } = ctx.state;
      const states = (ctx.state.keyed as KeyedStore).namespaced();
      const buckets: JoinTools["buckets"] = states.value("$buckets");
      const operatorTime = new OperatorTime(ctx);
      const expiring = new TimerQueue(ctx.state.keyed);

      const held = [0, 1].map((side): Held => {
        const save = (index: number, entry: number) => sides[side].save(index, entry);
        const writeBuffer = new WriteBuffer({ current, fields: 3, maxCapacity: MAX_BUFFERED, save });
        return { writeBuffer, lastIndex: Number.NEGATIVE_INFINITY };
      });
      states.beforeSnapshot(() => {
        for (const side of sides) side.dropExpired(operatorTime.watermark);
        for (const { writeBuffer } of held) writeBuffer.saveAll();
      });

      const sides = [0, 1].map(
        (side): JoinSide =>
          specialize(joinSide)({
            current,
            states,
            buckets,
            operatorTime,
            expiring,
            unsettled: new TimerQueue(),
            width,
            isLeft: side === 0,
            outer: outer[side],
            judgesBySender: ctx.upstream.judgesBySender,
            ...(side === 0
              ? { from: lowerMs, to: upperMs, ownShift: 0, otherShift: shift }
              : { from: -upperMs, to: -lowerMs, ownShift: shift, otherShift: 0 }),
            keepMs: keepMs[side],
            maxBuckets: MAX_BUFFERED,
            roomFor,
            own: held[side],
            other: held[1 - side],
            retain: createRetain(`Step "${ctx.stepId}"`),
            copyOwn: createCopier(),
            copyOther: createCopier(),
            join,
            emit: ctx.emit,
            late: lateOutput(ctx, side),
            untimed: () => untimedRecord(ctx.stepId),
            notSync: () => asyncMisuse("intervalJoin"),
          }),
      );
      const [left, right] = sides;
      for (const owner of states.scan("$buckets")) {
        expiring.add(owner.namespace, owner);
        current.key = owner.key;
        current.hash = owner.hash;
        left.restore(owner.namespace);
        right.restore(owner.namespace);
      }

      const nextExpiry = () => expiring.next * width + bucketLifeMs;
      const expire = (): void => {
        states.namespace = expiring.take(current);
        buckets.clear();
      };
      const next = () => Math.min(left.nextAlone(), right.nextAlone(), nextExpiry());
      const fire = (): void => {
        const time = next();
        if (left.nextAlone() === time) left.emitAlone();
        else if (right.nextAlone() === time) right.emitAlone();
        else expire();
      };
      operatorTime.agenda = outer.includes(true) ? { next, fire } : { next: nextExpiry, fire: expire };
      operatorTime.lag = Math.max(...keepMs.map((ms, side) => (outer[side] ? ms : 0)));

      return {
        inputs: [left.add, right.add],
        watermark: operatorTime.advance,
        beforeSnapshot: operatorTime.save,
        end() {
          for (const side of sides) side.dropExpired(Number.POSITIVE_INFINITY);
          return operatorTime.end();
        },
      };
    },
  };
}
