import { Alignment } from "../checkpoint/alignment.ts";
import type { StepState } from "../state/step-state.ts";
import { IDLE } from "../time/timestamp.ts";
import { WatermarkMerger } from "../time/watermark-merger.ts";
import { BatchReader, readRest } from "./batch-reader.ts";
import { DrainRate, FIRST_CREDIT } from "./credit.ts";
import type { Input, InputTarget } from "./input.ts";
import type { Batch, ChannelMessage } from "./messages.ts";
import { Overtaken } from "./overtaken.ts";

export interface ChannelOptions {
  edge: number;
  side: number;
  timed: boolean;
  isBroadcast?: boolean;
  grant(amount: number): void;
}

interface Channel extends ChannelOptions {
  index: number;
  queue: ChannelMessage[];
  window: number;
  /** The cost of its overtaken batches, whose credit goes back once they are handled. */
  owed: number;
  /** It has a say in the watermark. */
  counts: boolean;
  /** It has no say, but may yet send records that a clock further on must wait for. */
  isAwaited: boolean;
  greeted: boolean;
  caughtUp: boolean;
  ended: boolean;
}

interface Reading {
  channel: Channel;
  batch: Batch;
  reader: BatchReader;
  at: number;
}

export interface GateOptions {
  channels: ChannelOptions[];
  /** A clock gives timestamps to what comes through here. */
  feedsClock?: boolean;
  exactlyOnce: boolean;
  /** That of the thread's load. */
  stretch?: number;
  elapsed(): number;
  /** A barrier has arrived that is not the last of its checkpoint. */
  onAligning?(): void;
  /** Whether a checkpoint has waited so long that its barriers overtake. Left out, they never do. */
  isOverdue?(checkpointId: number): boolean;
}

/** The receiving end of all of a subtask's channels: queues, credit, watermarks and barrier alignment. */
export class Gate implements Input {
  begun = false;
  /** For metrics: sees each batch before it is read. */
  onBatch: ((batch: Batch) => void) | undefined = undefined;
  overtaken!: Overtaken;
  readonly alignment: Alignment;
  readonly #channels: Channel[];
  readonly #merger = new WatermarkMerger();
  readonly #rate: DrainRate;
  readonly #feedsClock: boolean;
  readonly #elapsed: () => number;
  readonly #onAligning: (() => void) | undefined;
  readonly #readers = new Map<number, BatchReader>();
  readonly #isOverdue: GateOptions["isOverdue"];
  /** The newest checkpoint whose barriers are arriving, and how many have. */
  readonly #barriers = { checkpointId: 0, count: 0 };
  #endsArrived = 0;
  /** Some channel is owed credit. */
  #owes = false;
  #state!: StepState;
  #target!: InputTarget;
  #reading: Reading | undefined;
  #turn = 0;
  #queued = 0;
  #busySince = 0;
  /** All that is queued waits for other channels, which says nothing of how fast the subtask is. */
  #isWaiting = true;

  constructor({
    channels,
    feedsClock = false,
    exactlyOnce,
    stretch,
    elapsed,
    onAligning,
    isOverdue,
  }: GateOptions) {
    // An input without event time, such as a stream of rules, does not hold the watermark back.
    const anyTimed = channels.some((channel) => channel.timed);
    this.#channels = channels.map((channel) => ({
      index: this.#merger.add(),
      queue: [],
      window: FIRST_CREDIT,
      owed: 0,
      counts: channel.timed || !(anyTimed || channel.isBroadcast),
      isAwaited: false,
      greeted: false,
      caughtUp: false,
      ended: false,
      ...channel,
    }));
    this.alignment = new Alignment(channels.length, exactlyOnce);
    this.#rate = new DrainRate(channels.length, stretch);
    this.#elapsed = elapsed;
    this.#onAligning = onAligning;
    this.#isOverdue = isOverdue;
    this.#feedsClock = feedsClock;
  }

  get allCaughtUp(): boolean {
    return this.#channels.every((channel) => channel.caughtUp);
  }

  /** While a checkpoint waits for this subtask. */
  get hasInputBeforeBarrier(): boolean {
    return (
      !this.overtaken.isEmpty ||
      this.#channels.some(
        (channel) =>
          (channel.queue.length > 0 || this.#reading?.channel === channel) &&
          !this.alignment.hasBarrier(channel.index),
      )
    );
  }

  get queuedRecords(): number {
    const unread = this.#reading ? this.#reading.batch.count - this.#reading.at : 0;
    const queued = this.#channels.flatMap(({ queue }) => queue);
    return queued.reduce(
      (sum, message) => sum + (message.kind === "batch" ? message.count : 0),
      unread + this.overtaken.recordCount,
    );
  }

  connect(target: InputTarget, state: StepState): void {
    const { current, keyed } = state;
    this.overtaken = new Overtaken(target, current);
    this.#state = state;
    this.#target = target;
    const { watermarks } = this.#merger;
    for (const { edge, side } of this.#channels) {
      if (this.#readers.has(edge)) continue;
      const push = target.pushes[side];
      this.#readers.set(
        edge,
        new BatchReader({
          push,
          current,
          keyed,
          backpressure: target.backpressure,
          watermarks,
          advance: this.#advance,
        }),
      );
    }
  }

  receive(channelIndex: number, message: ChannelMessage): void {
    const channel = this.#channels[channelIndex];
    if (!channel.greeted) {
      // A sender opens with a batch, which says whether it has anything to send at all.
      const { count, idle, watermark } = message as Batch;
      channel.greeted = true;
      const hasNothing = idle && count === 0 && watermark === -Infinity;
      this.#merger.idle[channelIndex] = !channel.counts || hasNothing;
      channel.isAwaited = !hasNothing && this.#mayAwait(channel);
    }
    if (this.#queued++ === 0) this.#startWork();
    channel.queue.push(message);
    if (message.kind === "end") this.#endsArrived++;
    if (message.kind !== "barrier") return;
    const barriers = this.#barriers;
    if (message.checkpointId > barriers.checkpointId)
      Object.assign(barriers, { checkpointId: message.checkpointId, count: 0 });
    if (message.checkpointId === barriers.checkpointId) barriers.count++;
  }

  feed(limit: number): boolean {
    if (!this.begun) return this.#begin();
    const stalled = this.#target.backpressure.stalls !== 0;
    this.overtaken.isTaking = this.#isOvertaking();
    if (!this.overtaken.isEmpty && !this.overtaken.isTaking) {
      if (!stalled) this.overtaken.feed(limit);
      return !stalled;
    }
    if (this.#owes && this.overtaken.isEmpty) this.#returnOwedCredit();
    if (this.#reading) return (!stalled || this.#overtakes(this.#reading.channel)) && this.#read(limit);

    const channel = this.#nextChannel(stalled);
    if (!channel) {
      this.#isWaiting = !stalled && this.#queued > 0;
      return false;
    }
    if (this.#isWaiting) this.#startWork();
    const message = channel.queue.shift() as ChannelMessage;
    if (message.kind === "batch") {
      const reader = this.#readers.get(channel.edge) as BatchReader;
      this.onBatch?.(message);
      reader.load(message);
      this.#reading = { channel, batch: message, reader, at: 0 };
      if (message.count > 0 && channel.counts && this.#merger.idle[channel.index]) {
        this.#advance(channel.index, Number.NEGATIVE_INFINITY);
      }
      if (message.count > 0 && !channel.counts) this.#await(channel, true);
      return this.#read(limit);
    }
    this.#queued--;
    if (message.kind === "barrier") {
      if (this.alignment.onBarrier(channel.index, message.checkpointId)) this.#target.barrier(message);
      else this.#onAligning?.();
    } else if (message.kind === "caught-up") {
      channel.caughtUp = true;
      const sideIsThrough = this.#channels.every((other) => other.side !== channel.side || other.caughtUp);
      if (sideIsThrough) this.overtaken.caughtUp(channel.side);
    } else {
      channel.ended = true;
      if (this.#channels.every((other) => other.ended)) this.#target.end();
      else if (!channel.counts) this.#await(channel, false);
      else this.#releaseIfEnded(channel.edge);
    }
    return true;
  }

  #startWork(): void {
    this.#isWaiting = !this.begun;
    if (!this.#owes) this.#busySince = this.#elapsed();
  }

  /** Reading sooner would let a sender that never has a record hold the first watermarks back. */
  #begin(): boolean {
    if (!this.#channels.every((channel) => channel.greeted)) return false;
    this.begun = true;
    this.#merger.merge();
    this.#announce();
    return true;
  }

  /**
   * Once all of an overdue checkpoint's barriers are in the queues, what lies before them is moved aside, where later
   * barriers need not wait for it. None passes the end: in a checkpoint, a step has ended everywhere or nowhere.
   */
  #isOvertaking(): boolean {
    const { checkpointId, count } = this.#barriers;
    const { length } = this.#channels;
    if (count < length || this.#endsArrived === length || !this.alignment.awaits(checkpointId)) return false;
    return this.#isOverdue !== undefined && (!this.overtaken.isEmpty || this.#isOverdue(checkpointId));
  }

  #overtakes(channel: Channel): boolean {
    return this.overtaken.isTaking && !channel.isBroadcast;
  }

  /** Takes the channels in turn. Only barriers, and what they overtake, pass a stall. */
  #nextChannel(stalled: boolean): Channel | undefined {
    if (this.#queued === 0) return undefined;
    const channels = this.#channels;
    for (let tried = 0; tried < channels.length; tried++) {
      this.#turn = (this.#turn + 1) % channels.length;
      const channel = channels[this.#turn];
      if (channel.queue.length === 0 || this.alignment.holds(channel.index)) continue;
      if (!stalled || channel.queue[0].kind === "barrier" || this.#overtakes(channel)) return channel;
    }
    return undefined;
  }

  #read(limit: number): true {
    const reading = this.#reading as Reading;
    const { channel, batch, reader } = reading;
    if (this.#overtakes(channel)) this.#moveAside(reading);
    else {
      reading.at = reader.read(batch, channel.index, reading.at, Math.min(batch.count, reading.at + limit));
      if (reading.at < batch.count) return true;
      if (batch.cost > 0) this.#returnCredit(channel, batch.cost);
    }

    this.#reading = undefined;
    this.#queued--;
    if (!channel.counts) {
      this.#await(channel, !batch.idle && !channel.ended);
      return true;
    }
    const merger = this.#merger;
    const moved = !batch.idle || batch.watermark > merger.watermarks[channel.index];
    if (moved && !channel.ended) this.#advance(channel.index, batch.watermark);
    if (batch.idle && merger.setIdle(channel.index)) this.#announce();
    if (channel.ended) this.#releaseIfEnded(channel.edge);
    return true;
  }

  #moveAside({ channel, batch, at }: Reading): void {
    const { current } = this.#state;
    const target = { current, watermarks: this.#merger.watermarks, advance: this.#advance };
    readRest(batch, channel.index, at, target, (record, time) =>
      this.overtaken.add(record, channel.side, time),
    );
    channel.owed += batch.cost;
    this.#owes = true;
  }

  #returnOwedCredit(): void {
    this.#owes = false;
    for (const channel of this.#channels) {
      if (channel.owed > 0) this.#returnCredit(channel, channel.owed);
      channel.owed = 0;
    }
  }

  #returnCredit(channel: Channel, cost: number): void {
    const now = this.#elapsed();
    this.#rate.record(cost, now - this.#busySince);
    this.#busySince = now;
    const window = this.#rate.window(channel.window, cost);
    channel.grant(cost + window - channel.window);
    channel.window = window;
  }

  readonly #advance = (channel: number, watermark: number): void => {
    if (this.#merger.advance(channel, watermark)) this.#announce();
  };

  /** An edge's senders end together, and one that was idle may still emit as it does. */
  #releaseIfEnded(edge: number): void {
    const senders = this.#channels.filter((channel) => channel.edge === edge);
    if (!senders.every((channel) => channel.ended)) return;
    for (const { index } of senders) if (this.#merger.setIdle(index)) this.#announce();
  }

  #mayAwait({ counts, isBroadcast }: Channel): boolean {
    return this.#feedsClock && !counts && !isBroadcast;
  }

  #await(channel: Channel, isActive: boolean): void {
    if (channel.isAwaited === isActive || !this.#mayAwait(channel)) return;
    channel.isAwaited = isActive;
    this.#announce();
  }

  #announce(): void {
    this.overtaken.watermark(this.#merger.current);
    if (this.#merger.allIdle && !this.#channels.some((channel) => channel.isAwaited))
      this.overtaken.watermark(IDLE);
  }
}
