import { crc32 } from "node:zlib";
import { EMPTY } from "../contracts/source.ts";
import { BlockBuffers, release } from "./block-buffers.ts";
import type { Decoding, Progress } from "./decoder.ts";
import { MOST_READ_BYTES, TEXT_CHUNK_BYTES } from "./format.ts";
import type { Boundary } from "./line-breaks.ts";

/** Bytes that start with a record, and where in their input they lie. */
export interface TextBlock {
  bytes: Uint8Array;
  from: Progress;
  /** The checksum of the input up to their end. */
  crc: number;
  /** They end with a record. If not, they are one record that is too long, for their reader to refuse. */
  isWhole: boolean;
}

const buffersBySource = new WeakMap<Decoding<unknown>, BlockBuffers>();

/** Cuts UTF-8 bytes, pushed in any chunks, between records, without reading the records. */
export class BlockCutter {
  /** Up to the end of the last block. */
  progress: Progress;
  readonly #decoding: Decoding<unknown>;
  readonly #buffers: BlockBuffers;
  #buffer: Buffer = Buffer.alloc(0);
  #start = 0;
  #end = 0;
  /** How many bytes the next block is looked for in. */
  #wanted = 0;
  #ended = false;

  constructor(decoding: Decoding<unknown>, from: Progress) {
    this.#decoding = decoding;
    this.progress = from;
    this.#buffers = buffersBySource.get(decoding) ?? new BlockBuffers();
    buffersBySource.set(decoding, this.#buffers);
  }

  /** How many whole lines have been pushed. */
  get linesPushed(): number {
    return this.progress.lines + this.#lastBoundary(this.#end - this.#start).lines;
  }

  /** How many bytes are best pushed next. Few large reads cost less than many small ones. */
  get appetite(): number {
    return Math.min(Math.max(this.#wanted - (this.#end - this.#start), TEXT_CHUNK_BYTES), MOST_READ_BYTES);
  }

  /** Keeps no reference to `bytes`. */
  push(bytes: Buffer): void {
    if (this.#end + bytes.length > this.#buffer.length) release(this.#moveRest(bytes.length));
    // `copy` writes to shared memory a word at a time.
    if (bytes.length > 0) this.#buffer.fill(bytes, this.#end, this.#end + bytes.length);
    this.#end += bytes.length;
  }

  end(): void {
    this.#ended = true;
  }

  /** A block of about `size` bytes, or `EMPTY` if that takes more bytes, or none are left. */
  cut(size: number): TextBlock | typeof EMPTY {
    const held = this.#end - this.#start;
    // The longest record, and a CRLF.
    const longest = this.#decoding.maxRecordBytes + 2;
    this.#wanted ||= Math.min(size, longest);
    for (; held >= this.#wanted; this.#wanted = Math.min(2 * this.#wanted, longest)) {
      // What is left over has to be copied.
      const boundary = this.#lastBoundary(held < Math.min(1.5 * this.#wanted, longest) ? held : this.#wanted);
      if (boundary.bytes > 0) return this.#take(boundary, true);
      if (this.#wanted === longest) return this.#take({ bytes: longest, lines: 0 }, false);
    }
    if (this.#ended && held === 0) this.#close();
    return this.#ended && held > 0 ? this.#take({ bytes: held, lines: 0 }, true) : EMPTY;
  }

  #close(): void {
    release(this.#buffer);
    this.#buffer = Buffer.alloc(0);
    this.#start = this.#end = 0;
  }

  #lastBoundary(within: number): Boundary {
    const bytes = this.#buffer.subarray(this.#start, this.#start + within);
    return this.#decoding.format.lastBoundary(bytes, this.progress.parser);
  }

  #take({ bytes: length, lines }: Boundary, isWhole: boolean): TextBlock {
    const from = this.progress;
    let bytes: Uint8Array = this.#buffer.subarray(this.#start, this.#start + length);
    this.#start += length;
    // A buffer holds one block, so the smaller of the block and the rest is copied.
    if (length < this.#end - this.#start || length < TEXT_CHUNK_BYTES) bytes = new Uint8Array(bytes);
    else this.#moveRest(0);
    this.#wanted = 0;
    const crc = crc32(bytes, from.crc);
    this.progress = { bytes: from.bytes + length, lines: from.lines + lines, crc, parser: from.parser };
    return { bytes, from, crc, isWhole };
  }

  /** To a new buffer, with room for a block, `more` bytes and a further chunk. Returns the old one. */
  #moveRest(more: number): Buffer {
    const rest = this.#buffer.subarray(this.#start, this.#end);
    this.#buffer = this.#buffers.take(Math.max(this.#wanted, rest.length) + more + TEXT_CHUNK_BYTES);
    this.#start = 0;
    this.#end = rest.copy(this.#buffer);
    return rest;
  }
}
