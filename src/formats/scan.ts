import { readFileSync } from "node:fs";

/** TypeScript declares it only for browsers. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object) => { exports: Loops };
};

/** `scan.wat` says what each does. `bounds`, `table` and `out` are addresses. */
interface Loops {
  memory: { buffer: ArrayBuffer; grow(pages: number): number };
  text: { value: number };
  index: { value: number };
  hasEscapes: { value: number };
  countLineBreaks(length: number): number;
  passRows(length: number, delimiter: number, quote: number, escaper: number): number;
  findRows(length: number, delimiter: number, quote: number, escaper: number, width: number): number;
  findCells(rows: number, width: number, column: number, bounds: number): void;
  readNumbers(rows: number, bounds: number, mark: number, out: number): void;
  lookUp(rows: number, bounds: number, table: number, out: number): number;
}

export const MOST_SCANNED_BYTES = 64 * 1024;
const PAGE_BYTES = 64 * 1024;

let compiled: object | undefined;
let shared: Scan | null | undefined;

/** The SIMD loops of `scan.wat`, with a memory of their own. */
export class Scan {
  readonly loops: Loops;
  readonly bytes: Buffer;
  readonly ints: Int32Array;
  readonly floats: Float64Array;
  /** The address of the text. */
  readonly textAt: number;
  private free: number;

  /**
   * With `room` bytes to `reserve`. Undefined where WebAssembly is off, or cannot have its address space, as
   * under `ulimit -v`. Callers then do without, more slowly.
   */
  static create(room: number): Scan | undefined {
    if (shared === null) return undefined;
    const code = compiled ? undefined : readFileSync(new URL("../../src/formats/scan.wasm", import.meta.url));
    try {
      compiled ??= new WebAssembly.Module(code as Buffer);
      return new Scan(new WebAssembly.Instance(compiled).exports, room);
    } catch {
      shared = null;
      return undefined;
    }
  }

  private constructor(loops: Loops, room: number) {
    const { memory } = loops;
    this.loops = loops;
    this.free = memory.grow(Math.ceil(room / PAGE_BYTES)) * PAGE_BYTES;
    this.bytes = Buffer.from(memory.buffer);
    this.ints = new Int32Array(memory.buffer);
    this.floats = new Float64Array(memory.buffer);
    this.textAt = loops.text.value;
  }

  /** The address of that many bytes, all 0. */
  reserve(bytes: number): number {
    this.free += bytes;
    return this.free - bytes;
  }

  /** Makes these bytes the text, and returns its length. */
  load(bytes: Uint8Array, from: number, to: number): number {
    // `set` reads shared memory a byte at a time.
    if (to > from) this.bytes.fill(bytes.subarray(from, to), this.textAt, this.textAt + to - from);
    return to - from;
  }
}

/** For callers that leave nothing in it. */
export function sharedScan(): Scan | undefined {
  shared ??= Scan.create(0);
  return shared;
}
