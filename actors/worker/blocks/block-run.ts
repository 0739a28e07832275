import { toErrorData } from "../../../src/base/error-data.ts";
import type { Block, BlockContext, BlockReader } from "../../../src/contracts/source.ts";
import type { Piece, Stops, Tally } from "../../../src/exchange/block-messages.ts";
import { createPump, type Pump } from "../../../src/operators/pump.ts";
import type { SourceInput } from "../../../src/operators/source-input.ts";
import type { FaultSite } from "../../faults/injector.ts";
import type { Failure } from "../../messages.ts";
import type { StepOwner } from "../step-runtime.ts";
import type { ThreadContext } from "../thread-context.ts";
import { BlockChain, type BlockOwner } from "./block-chain.ts";
import { packTally } from "./stops.ts";

/** The fewest records between two stops. The most follows from a stride. */
const STOP_GAP = 24;

/** Reads one block after another through a `BlockChain`, and gives what comes of each in pieces. A failure ends it. */
export class BlockRun implements BlockOwner {
  held = 0;
  readonly index: number;
  readonly thread: ThreadContext;
  readonly site: FaultSite;
  readonly splits = undefined;
  readonly deadLetters: Piece["deadLetters"] = [];
  readonly chain: BlockChain;
  readonly wake: () => void;
  readonly proceed: () => void;
  /** It waits for its chain to open, or for its reader. */
  isWaiting = true;
  /** The block in hand has no more records. */
  isAtEnd = false;
  failure: Piece["failure"];
  readonly #host: StepOwner;
  readonly #source: SourceInput;
  #pump!: Pump;
  #reader: BlockReader<unknown, unknown> | undefined;
  #skipped = 0;
  #stops: Stops = { positions: [], tallies: [] };
  #countAtStop = 0;

  /** `host` is the subtask whose thread and connection it uses. */
  constructor(host: StepOwner, source: SourceInput, chain: number) {
    this.#host = host;
    this.#source = source;
    this.index = host.index;
    this.thread = host.thread;
    this.site = host.site;
    this.wake = this.proceed = () => host.wake();
    this.chain = new BlockChain(this, chain);
    this.#waitFor(
      this.chain.openHead().then(({ pushes, backpressure }) => {
        this.#pump = createPump(pushes[0], backpressure);
      }),
    );
  }

  begin(block: Block | undefined, owner: number, foldsWindows: boolean): void {
    const [head] = this.chain.steps;
    const ctx: BlockContext = {
      deadLetter: (letter) => head.deadLetter(head.step.id, letter),
      skipped: () => void this.#skipped++,
    };
    // Faults name the subtask whose records these are.
    for (const { site } of this.chain.steps) site.subtask = owner;
    this.isAtEnd = block === undefined;
    this.#guard(() => {
      this.chain.beginBlock(foldsWindows);
      this.#reader = block && this.#source.openBlock(block, ctx);
    });
  }

  /** Works on up to `limit` records. */
  read(limit: number): void {
    const reader = this.#reader as BlockReader<unknown, unknown>;
    if (this.failure) return;
    try {
      if (this.held > 0) this.chain.steps.findLast((step) => step.resume());
      else if (!this.#pump(reader, limit)) this.#onFilled(reader.fill());
    } catch (error) {
      this.chain.steps[0].fail(error);
    }
  }

  /** Lets the owner break off here, unless it could just before. */
  addStop(): void {
    if (this.held > 0 || this.isWaiting || !this.chain.isDivisible) return;
    const count = this.chain.chainedCount;
    if (count - this.#countAtStop < (this.thread.host.tinyBlock ? 1 : STOP_GAP)) return;
    this.#countAtStop = count;
    this.#guard(() => {
      this.#stops.positions.push(this.#reader?.position());
      packTally(this.#tally(), this.#stops.tallies);
    });
  }

  take(keepsFolds: boolean): Omit<Piece, "kind" | "blockId" | "last"> {
    const { chain } = this;
    let after: Piece["after"];
    this.#guard(() => {
      if (!keepsFolds) chain.flushCombiners();
      if (this.held === 0) after = { position: this.#reader?.position() };
      // The owner cannot go back to the middle of a record, should a later fold turn out to be wrong.
      else chain.foldWindows(false);
    });
    const skipped = this.#skipped;
    const stops = this.#stops;
    this.#skipped = this.#countAtStop = 0;
    this.#stops = { positions: [], tallies: [] };
    return {
      ...chain.take(),
      stops,
      deadLetterCount: this.deadLetters.length,
      deadLetters: this.deadLetters.splice(0),
      skipped,
      after,
      failure: this.failure,
    };
  }

  async close(): Promise<void> {
    const reader = this.#reader;
    this.#reader = undefined;
    await reader?.close?.();
  }

  /** The owner fails with it once it has handed on all that comes before. */
  fail(error: unknown, where: Omit<Failure, "error">): void {
    const { step, origin } = where;
    // An owner that breaks off reads the block again, where the job's own error recurs, but no injected one.
    if (Object(error).code === "INJECTED_FAULT") this.#host.fail(error, where);
    this.failure ??= { error: toErrorData(error), step, origin, isLocal: this.chain.metNonValue };
    this.wake();
  }

  origin(): string | undefined {
    return this.#reader?.origin?.();
  }

  line(): number {
    return this.#reader?.line?.() ?? Number.NaN;
  }

  watch<T>(promise: PromiseLike<T>): Promise<T> {
    return this.#host.watch(promise);
  }

  exempt<T>(promise: Promise<T>): Promise<T> {
    return this.#host.exempt(promise);
  }

  post(): never {
    throw new Error("A step that runs on blocks has no mailbox");
  }

  #tally(): Tally {
    const { given, counts, clocks } = this.chain.tally();
    return { given, counts, clocks, deadLetterCount: this.deadLetters.length, skipped: this.#skipped };
  }

  #onFilled(answer: boolean | Promise<boolean>): void {
    if (typeof answer === "boolean") this.isAtEnd = !answer;
    else this.#waitFor(this.watch(answer).then((hasMore) => this.#onFilled(hasMore)));
  }

  #waitFor(work: Promise<void>): void {
    this.isWaiting = true;
    work.catch(this.chain.steps[0].fail).then(() => {
      this.isWaiting = false;
      this.wake();
    });
  }

  #guard(work: () => void): void {
    try {
      if (!this.failure) work();
    } catch (error) {
      this.chain.steps[0].fail(error);
    }
  }
}
