import { MAX_PREFETCH, type ReadEntries } from "./prefetch.ts";
import { PACKED } from "./shard.ts";

export const NO_CHUNK = -1;

const PAGE_BITS = 10;
export const PAGE_CHUNKS = 1 << PAGE_BITS;

const wanted = new Int32Array(MAX_PREFETCH);

export class Page {
  declare readonly numbers: Float64Array;
  /** The same memory. */
  declare readonly shorts: Uint16Array;
  /** For what is no number. Made on first use. */
  others: unknown[] | undefined = undefined;

  constructor(length: number) {
    this.numbers = new Float64Array(length);
    this.shorts = new Uint16Array(this.numbers.buffer);
  }
}

/** Runs of numbers, all of one length, outside the garbage collector's heap. A `PACKED` slot points to one. */
export class Chunks {
  private readonly pages: Page[] = [];
  declare private readonly length: number;
  /** The chunk freed last, whose first number is the one freed before it. */
  private freed = NO_CHUNK;
  private end = 0;
  private used = 0;

  constructor(length: number) {
    this.length = length;
  }

  get isMostlyFree(): boolean {
    return this.pages.length > 4 && this.used * 8 < this.end;
  }

  pageOf(chunk: number): Page {
    return this.pages[chunk >> PAGE_BITS];
  }

  /** Where a chunk is in its page's `numbers`. */
  startOf(chunk: number): number {
    return (chunk & (PAGE_CHUNKS - 1)) * this.length;
  }

  allocate(): number {
    const chunk = this.freed;
    this.used++;
    if (chunk !== NO_CHUNK) {
      this.freed = this.pageOf(chunk).numbers[this.startOf(chunk)] | 0;
      return chunk;
    }
    if (this.end === this.pages.length * PAGE_CHUNKS) this.pages.push(new Page(PAGE_CHUNKS * this.length));
    return this.end++;
  }

  free(chunk: number): void {
    this.pageOf(chunk).numbers[this.startOf(chunk)] = this.freed;
    this.freed = chunk;
    this.used--;
  }

  /** Reads the start, middle and end of each packed entry's chunk, which may be in three cache lines. */
  readonly prefetch: ReadEntries = ({ ints }, slots, start, end) => {
    let count = 0;
    for (let i = start; i < end; i++) {
      wanted[count] = ints[slots[i] * 4 + 2];
      // With no branch, which could not be predicted.
      count += (ints[slots[i] * 4 + 1] << Math.clz32(PACKED)) >>> 31;
    }
    const { pages } = this;
    const shortsEach = 4 * this.length;
    let sum = 0;
    for (let i = 0; i < count; i++) {
      const { shorts } = pages[wanted[i] >> PAGE_BITS];
      const first = (wanted[i] & (PAGE_CHUNKS - 1)) * shortsEach;
      sum |= shorts[first] | shorts[first + (shortsEach >> 1)] | shorts[first + shortsEach - 1];
    }
    return sum;
  };
}
