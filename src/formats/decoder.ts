import { isUtf8 } from "node:buffer";
import { crc32 } from "node:zlib";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { markFatal, WeirflowError } from "../base/errors.ts";
import type { DeadLetter, Logger } from "../contracts/reporting.ts";
import { EMPTY } from "../contracts/source.ts";
import { BlockCutter, type TextBlock } from "./block-cutter.ts";
import {
  BadInput,
  BadRecord,
  CR,
  Cursor,
  type Format,
  LF,
  LONGEST_HEAD_BYTES,
  NO_RECORD,
  NOT_UTF8,
  type Parser,
  TEXT_CHUNK_BYTES,
} from "./format.ts";
import { wholeLinesLength } from "./line-breaks.ts";
import { SchemaCheck } from "./schema.ts";
import { startText } from "./signatures.ts";

const SKIPS_LOGGED = 10;
/** A live input has no end to wait for, so this many unreadable records at its start stand for all of it. */
const UNREADABLE_WHILE_IDLE = 100;

export interface Decoding<T> {
  format: Format<T>;
  schema?: StandardSchemaV1;
  encoding?: string;
  onInvalid: "fail" | "skip" | "dead-letter";
  maxRecordBytes: number;
  /** Each record is given as a `Numbered`. */
  lineNumbers?: boolean;
}

/** A record, and the line on which it starts, counted from 1. */
export interface Numbered<T> {
  file: string;
  line: number;
  value: T;
}

/** How far an input has been consumed. It is stored in checkpoints. */
export interface Progress {
  /** UTF-8 bytes, after any unpacking. */
  bytes: number;
  lines: number;
  /** CRC-32 of those bytes. */
  crc: number;
  /** The last line was taken for a record because the input ended there. */
  unterminated?: boolean;
  /** The format's dialect, once it is settled. */
  parser?: unknown;
}

export interface DecoderContext {
  /** Names a line, counted from 1, such as `data.csv:12`. */
  origin(line: number): string;
  log: Logger;
  deadLetter?(letter: DeadLetter): void;
  /** Called for each record that `onInvalid: "skip"` drops. */
  skipped?(): void;
  /** Set if the bytes are one part of a file: the offset at which they start. */
  partFrom?: number;
  /** For decoders that share one count of skipped records, of which only some are logged. */
  skips?: { count: number };
  /** The bytes are a block's: they stay as they are, and their checksum is known. */
  isBlock?: boolean;
}

/**
 * Turns UTF-8 bytes, cut anywhere, into records, and knows how many bytes those have used. It first
 * settles the input's dialect, unless it starts from a `Progress` that has one.
 */
export class RecordDecoder<T> {
  private readonly decoding: Decoding<T>;
  private readonly ctx: DecoderContext;
  private readonly schema: SchemaCheck | undefined;
  private readonly cursor = new Cursor();
  /** Lags behind the cursor, so that the checksum is made of long runs of bytes. */
  private readonly counted: Progress;
  /** The place in the cursor's bytes that `counted` has reached. */
  private countedTo = 0;
  private parser: Parser<T> | undefined;
  /** What follows the cursor's bytes. */
  private waiting: Buffer[] = [];
  private waitingBytes = 0;
  /** How many of those are whole lines. */
  private waitingLineBytes = 0;
  /** The cursor's bytes were too few, so it is worth trying again only with this many more. */
  private wantedBytes = 0;
  private validUtf8 = true;
  private file: string | undefined;
  private readonly skips: { count: number };
  /** Takes all bytes from the first `cut` on. */
  private cutter: BlockCutter | undefined;
  /** Where the last record starts. */
  recordLine = 0;

  constructor(decoding: Decoding<T>, ctx: DecoderContext, from: Progress = { bytes: 0, lines: 0, crc: 0 }) {
    this.decoding = decoding;
    this.ctx = ctx;
    this.skips = ctx.skips ?? { count: 0 };
    this.schema = decoding.schema && new SchemaCheck(decoding.schema);
    this.counted = { ...from };
    this.cursor.line = from.lines;
    // Format 1 stores no dialect for lines and JSON.
    if (from.parser !== undefined || from.lines > 0 || ctx.partFrom)
      this.parser = this.parserFor(from.parser);
  }

  /** Set while `next` gives `EMPTY` because a schema is validating asynchronously. */
  get validating(): Promise<void> | undefined {
    return this.schema?.pending;
  }

  /** It holds lines back to settle the dialect, and `idle` may release them. */
  get settling(): boolean {
    return this.parser === undefined && this.cursor.bytes.length > 0 && !this.cursor.idle;
  }

  /** Bytes that have arrived and are in no record yet. */
  get heldBytes(): number {
    return this.cursor.bytes.length - this.cursor.at + this.waitingBytes;
  }

  /** How many bytes are best pushed next. */
  get appetite(): number {
    return this.cutter?.appetite ?? TEXT_CHUNK_BYTES;
  }

  /** Keeps no reference to `bytes`. */
  push(bytes: Buffer): void {
    if (bytes.length === 0) return;
    if (this.cutter) {
      this.cutter.push(bytes);
      return;
    }
    const whole = wholeLinesLength(bytes);
    if (whole > 0 || this.waiting.at(-1)?.at(-1) === CR) this.waitingLineBytes = this.waitingBytes + whole;
    this.cursor.idle = false;
    this.waiting.push(bytes);
    this.waitingBytes += bytes.length;
    if (this.waitingLineBytes > this.wantedBytes) this.load(this.waitingLineBytes);
    else this.waiting[this.waiting.length - 1] = Buffer.from(bytes);
  }

  /** A live input has no more bytes for now, so the decoder must not wait for any. */
  idle(): void {
    if (this.waitingLineBytes > 0) this.load(this.waitingLineBytes);
    if (!this.cursor.idle) this.wantedBytes = 0;
    this.cursor.idle = true;
  }

  end(): void {
    this.cutter?.end();
    this.load(this.waitingBytes);
    this.cursor.final = true;
  }

  next(): T | typeof EMPTY {
    for (;;) {
      const record = this.step();
      if (record !== NO_RECORD)
        return this.decoding.lineNumbers && record !== EMPTY ? this.numbered(record) : record;
    }
  }

  /** In the place of `next`, from now on: the records that follow, unread, in about `size` bytes. */
  cut(size: number): TextBlock | typeof EMPTY {
    if (this.parser === undefined && this.step() === EMPTY) return EMPTY;
    if (!this.cutter) {
      const { bytes, at, final } = this.cursor;
      this.cutter = new BlockCutter(this.decoding, this.progress());
      for (const unread of [bytes.subarray(at), ...this.waiting.splice(0)]) this.cutter.push(unread);
      this.waitingBytes = 0;
      if (final) this.cutter.end();
    }
    return this.cutter.cut(size);
  }

  /** Consumes one record, or one stretch of lines that holds none. The first step settles the dialect. */
  step(): T | typeof NO_RECORD | typeof EMPTY {
    const { cursor, parser } = this;
    const { at, line } = cursor;
    if (at >= cursor.bytes.length) return this.starve();
    if (parser === undefined) return this.settle();
    try {
      const record = this.read(parser, cursor, this.schema);
      if (record === EMPTY && !this.validating) return this.starve();
      this.recordLine = line + 1;
      return record;
    } catch (error) {
      return this.reject(error, at, line);
    }
  }

  origin(line = this.recordLine): string {
    return this.ctx.origin(line);
  }

  progress(): Progress {
    if (this.cutter) return this.cutter.progress;
    this.count();
    return { ...this.counted };
  }

  /** The error for a fault in the bytes that follow the last record. No restart would mend it. */
  unreadable(cause: string, linesAhead = 0): WeirflowError {
    const origin = this.ctx.origin((this.cutter?.linesPushed ?? this.cursor.line) + linesAhead + 1);
    return markFatal(new WeirflowError("UNREADABLE_RECORD", `${origin}: ${cause}.`));
  }

  private numbered(value: T): T {
    this.file ??= this.origin().replace(/:\d+$/, "");
    return { file: this.file, line: this.recordLine, value } satisfies Numbered<T> as T;
  }

  private parserFor(dialect: unknown): Parser<T> {
    return this.decoding.format.parser(dialect, this.ctx.partFrom !== undefined);
  }

  private read(parser: Parser<T>, cursor: Cursor, schema?: SchemaCheck): T | typeof NO_RECORD | typeof EMPTY {
    const { at, line } = cursor;
    const record = parser.parse(cursor);
    if (record === EMPTY) return EMPTY;
    if (cursor.at - at > this.decoding.maxRecordBytes) this.checkSize(at, cursor.at);
    if (!this.validUtf8 && !this.isText(at, cursor.at)) throw new BadRecord(NOT_UTF8);
    if (schema === undefined || record === NO_RECORD) return record;
    const valid = schema.validate(record) as T | typeof EMPTY;
    if (valid === EMPTY) cursor.moveTo(at, line);
    return valid;
  }

  private settle(): typeof NO_RECORD | typeof EMPTY {
    if (this.wantedBytes > 0) return this.starve();
    const { cursor } = this;
    const head = cursor.fork();
    try {
      startText(head);
      const dialect = this.settleFormat(head);
      if (dialect === EMPTY) return this.starve();
      const parser = this.parserFor(dialect);
      if (this.decoding.onInvalid === "skip" && !this.hasReadableRecord(parser, head)) return this.starve();
      this.parser = parser;
      this.counted.parser = dialect;
      cursor.moveTo(head.at, head.line);
      return NO_RECORD;
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      throw this.unreadable(error.message, error.linesAhead);
    }
  }

  private settleFormat(head: Cursor): unknown {
    try {
      const dialect = this.decoding.format.settle(head);
      if (this.isText(0, head.at)) return dialect;
    } catch (error) {
      // A header in another encoding seems to lack its columns.
      if (!(error instanceof BadInput && error.message.includes("\ufffd")) || this.validUtf8) throw error;
    }
    throw new BadInput(NOT_UTF8);
  }

  /** Skipping every record would hide that the input is of another kind. False if it needs more lines. */
  private hasReadableRecord(parser: Parser<T>, head: Cursor): boolean {
    const ahead = head.fork();
    const schema = this.decoding.schema && new SchemaCheck(this.decoding.schema);
    let first: BadInput | undefined;
    let unreadable = 0;
    while (ahead.at < Math.min(ahead.bytes.length, LONGEST_HEAD_BYTES)) {
      const { at, line } = ahead;
      try {
        const record = this.read(parser, ahead, schema);
        if (record === EMPTY && !schema?.pending) break;
        if (record !== NO_RECORD) return true;
      } catch (error) {
        // Any other fault is reported when its turn comes.
        if (!(error instanceof BadRecord)) return true;
        unreadable++;
        const cause = this.isText(at, ahead.at) ? error.message : NOT_UTF8;
        first ??= new BadInput(
          `${cause}. No record of this input can be read, so none is skipped`,
          head.line + line,
        );
      }
    }
    const seenAll = ahead.final || ahead.at >= LONGEST_HEAD_BYTES;
    if (first && (seenAll || (ahead.idle && unreadable >= UNREADABLE_WHILE_IDLE))) throw first;
    return seenAll || ahead.idle;
  }

  /** Gives the cursor this many of the waiting bytes. */
  private load(count: number): void {
    this.count();
    const { cursor } = this;
    const isAtHand = this.ctx.isBlock && cursor.at === cursor.bytes.length && this.waiting.length === 1;
    const all = isAtHand
      ? this.waiting[0]
      : Buffer.concat([cursor.bytes.subarray(cursor.at), ...this.waiting]);
    this.waitingBytes -= count;
    const end = all.length - this.waitingBytes;
    this.waiting = this.waitingBytes > 0 ? [Buffer.from(all.subarray(end))] : [];
    this.waitingLineBytes = this.wantedBytes = this.countedTo = 0;
    cursor.load(all.subarray(0, end));
    this.validUtf8 = cursor.isAscii || isUtf8(cursor.bytes);
  }

  private count(): void {
    const { counted, cursor } = this;
    if (cursor.at === this.countedTo) return;
    if (!this.ctx.isBlock) counted.crc = crc32(cursor.bytes.subarray(this.countedTo, cursor.at), counted.crc);
    counted.bytes += cursor.at - this.countedTo;
    counted.lines = cursor.line;
    counted.unterminated =
      cursor.final &&
      cursor.at === cursor.bytes.length &&
      cursor.bytes[cursor.at - 1] !== LF &&
      cursor.line > 0;
    this.countedTo = cursor.at;
  }

  private starve(): typeof EMPTY {
    const { cursor } = this;
    const { maxRecordBytes } = this.decoding;
    const unused = cursor.bytes.length - cursor.at;
    // A followed file may now lie idle for long, beside thousands of others.
    if (unused === 0 && cursor.at > 0) {
      this.count();
      this.countedTo = 0;
      cursor.load();
    }
    // Waiting for twice the head keeps the time spent on it linear.
    if (this.parser === undefined) this.wantedBytes = unused;
    const record = this.parser ? this.heldBytes : this.waitingBytes - this.waitingLineBytes;
    // One byte more may be the CR that ends a record of just the greatest size.
    if (record > maxRecordBytes + 1 || unused > maxRecordBytes + LONGEST_HEAD_BYTES) {
      throw this.unreadable(this.tooLong());
    }
    return EMPTY;
  }

  private tooLong(): string {
    const hint = this.decoding.format.name === "csv" ? "look for a quote that is never closed, or " : "";
    return `the record is longer than ${this.decoding.maxRecordBytes} bytes; ${hint}raise \`maxRecordSize\``;
  }

  private checkSize(start: number, end: number): void {
    if (this.textEnd(start, end) - start > this.decoding.maxRecordBytes) throw new BadInput(this.tooLong());
  }

  /** Where a record ends without its line break. */
  private textEnd(start: number, end: number): number {
    const { bytes } = this.cursor;
    const beforeLf = end > start && bytes[end - 1] === LF ? end - 1 : end;
    return beforeLf > start && bytes[beforeLf - 1] === CR ? beforeLf - 1 : beforeLf;
  }

  private isText(start: number, end: number): boolean {
    return this.validUtf8 || isUtf8(this.cursor.bytes.subarray(start, end));
  }

  private reject(error: unknown, at: number, line: number): typeof NO_RECORD {
    const { cursor, ctx } = this;
    const { onInvalid, format } = this.decoding;
    const end = cursor.at;
    const isText = this.isText(at, end);
    const mayBeValid = !isText && format.fromSpreadsheets;
    if (!(error instanceof BadRecord) || onInvalid === "fail" || (onInvalid === "skip" && mayBeValid)) {
      cursor.moveTo(at, line);
      if (error instanceof BadInput) throw this.unreadable(error.message, error.linesAhead);
      throw error instanceof BadRecord ? this.unreadable(isText ? error.message : NOT_UTF8) : error;
    }
    const cause = isText ? error.message : NOT_UTF8;
    if (onInvalid === "dead-letter") {
      const record = isText
        ? cursor.text(at, this.textEnd(at, end))
        : new Uint8Array(cursor.bytes.subarray(at, end));
      ctx.deadLetter?.({ reason: `unreadable: ${cause}`, record, origin: ctx.origin(line + 1) });
      return NO_RECORD;
    }
    ctx.skipped?.();
    const skipped = ++this.skips.count;
    if (skipped <= SKIPS_LOGGED || Number.isInteger(Math.log10(skipped))) {
      ctx.log.warn(`Skipped ${ctx.origin(line + 1)}: ${cause}.`, { skipped });
    }
    return NO_RECORD;
  }
}
