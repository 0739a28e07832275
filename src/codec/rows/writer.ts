import { type PackedPrimitives, packPrimitives, roomFor } from "./primitives.ts";

/**
 * Records taken apart into numbers and other primitives. Nothing in them can change, so they are as good
 * as a copy, and they need no tags, since a shape says what comes next. They are never stored.
 */
export interface Rows {
  /** A JSON line for each shape. */
  readonly shapes: string;
  /** For each record, its shape's line or `LOOSE`, and then its numbers. Codes of packed primitives follow. */
  readonly buffer: ArrayBuffer;
  readonly numberCount: number;
  readonly primitives: unknown[] | PackedPrimitives;
}

/** Stands for a record that has none of the shapes, and travels beside the rows. */
export const LOOSE = -1;

const NO_NUMBERS = new Float64Array(0);

/** The rows of one batch. Generated code writes to its fields. */
export class RowWriter {
  numbers = NO_NUMBERS;
  /** The length of `numbers`, which is slow to read. */
  capacity = 0;
  numberCount = 0;
  primitives = roomFor(0);
  primitiveCount = 0;
  /** About how many bytes the rows hold. It is 0 while all records have been loose. */
  size = 0;

  /** Makes room for `count` more numbers. */
  grow(count: number): Float64Array {
    const numbers = new Float64Array(2 * this.numberCount + count);
    numbers.set(this.numbers.subarray(0, this.numberCount));
    this.numbers = numbers;
    this.capacity = numbers.length;
    return numbers;
  }

  addLoose(): void {
    if (this.numberCount === this.capacity) this.grow(4);
    this.numbers[this.numberCount++] = LOOSE;
  }

  /** What was written since the last call, or nothing if all records were loose. */
  take(shapes: string, staysInThread: boolean): Rows | undefined {
    const { numberCount, primitives, primitiveCount, size } = this;
    this.numberCount = 0;
    if (size === 0) return undefined;
    // Storing into a young array costs less, and an old one would keep strings alive.
    this.primitives = roomFor(primitiveCount);
    this.primitiveCount = 0;
    this.size = 0;
    const codeCount = staysInThread ? 0 : primitiveCount;
    const { buffer } = Buffer.allocUnsafeSlow(8 * numberCount + 4 * codeCount);
    new Float64Array(buffer, 0, numberCount).set(this.numbers.subarray(0, numberCount));
    return {
      shapes,
      buffer,
      numberCount,
      primitives: staysInThread ? primitives : packPrimitives(primitives, codesOf(buffer, numberCount)),
    };
  }
}

export function codesOf(buffer: ArrayBuffer, numberCount: number): Int32Array {
  return new Int32Array(buffer, 8 * numberCount);
}
