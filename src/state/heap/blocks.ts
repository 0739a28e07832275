/** One cache line. */
const SMALLEST_BLOCK = 8;
const NONE = -1;
/** Less than this is not worth giving back. */
const SMALL_CAPACITY = 16_384;

/** How many numbers fit in the block that holds `length` of them: a power of two. */
export function blockSize(length: number): number {
  return length <= SMALLEST_BLOCK ? SMALLEST_BLOCK : 1 << (32 - Math.clz32(length - 1));
}

/**
 * Short lists and small maps of numbers, each in a block of one typed array. As arrays they would be two objects each,
 * made anew as they grow, which live just long enough for the garbage collector to move them twice.
 */
export class Blocks {
  /** Replaced when it grows. */
  numbers = new Float64Array(SMALLEST_BLOCK * 4);
  private end = 0;
  private used = 0;
  /** By leading zeros of the size, the block freed last. Each free block starts with the one before. */
  private readonly freed = new Int32Array(32).fill(NONE);

  get isMostlyFree(): boolean {
    return this.end > SMALL_CAPACITY && this.used * 4 < this.end;
  }

  /** Returns where a block for `length` numbers starts. */
  allocate(length: number): number {
    const size = blockSize(length);
    this.used += size;
    const start = this.freed[Math.clz32(size)];
    if (start !== NONE) {
      this.freed[Math.clz32(size)] = this.numbers[start];
      return start;
    }
    this.end += size;
    if (this.end > this.numbers.length) {
      const numbers = new Float64Array(this.end * 2);
      numbers.set(this.numbers);
      this.numbers = numbers;
    }
    return this.end - size;
  }

  /** Allocates for `room` numbers, and fills in the first `length` from a block of `from`. */
  copy(from: Blocks, source: number, length: number, room: number): number {
    const start = this.allocate(room);
    const { numbers } = this;
    for (let i = 0; i < length; i++) numbers[start + i] = from.numbers[source + i];
    return start;
  }

  free(start: number, length: number): void {
    const size = blockSize(length);
    this.used -= size;
    this.numbers[start] = this.freed[Math.clz32(size)];
    this.freed[Math.clz32(size)] = start;
  }
}
