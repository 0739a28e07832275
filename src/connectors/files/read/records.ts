import { EMPTY, type SourceContext } from "../../../contracts/source.ts";
import { type DecoderContext, type Progress, RecordDecoder } from "../../../formats/decoder.ts";
import { BadInput } from "../../../formats/format.ts";
import { isTranscoded } from "../../../formats/transcode.ts";
import { CatchUp } from "./catch-up.ts";
import type { Compression, ReadAt } from "./compression.ts";
import { asUtf8, type Content, unpacked } from "./content.ts";
import type { FileReading } from "./position.ts";

/** File times are coarse, so they alone are only trusted where checking the content would take long. */
const ALWAYS_VERIFIED_BYTES = 16 * 1024 * 1024;

export interface RecordsStart {
  path: string;
  readAt: ReadAt;
  compression: Compression | undefined;
  /** The byte from which `progress` counts. */
  from: number;
  progress: Progress | undefined;
  /** Nothing suggests that the bytes which `progress` covers have changed. */
  looksUnchanged: boolean;
  skipsHole?: boolean;
}

/** The records of one file from a position on. It knows nothing of how the file is found or kept open. */
export class FileRecords<T> {
  private readonly reading: FileReading<T>;
  private readonly ctx: DecoderContext;
  private readonly content: Content;
  /** Set, in the place of the decoder, until the content has been read up to the position. */
  private catchUp: CatchUp | undefined;
  private readonly start: Progress | undefined;
  /** Its text is its bytes: it is neither compressed nor transcoded. */
  private readonly isPlain: boolean;
  private textBytes = 0;
  decoder: RecordDecoder<T> | undefined;

  constructor(start: RecordsStart, reading: FileReading<T>, ctx: DecoderContext) {
    const { path, readAt, compression, from, progress } = start;
    this.reading = reading;
    this.ctx = ctx;
    this.start = progress;
    this.isPlain = !compression && !isTranscoded(reading);
    const seeks =
      start.looksUnchanged &&
      this.isPlain &&
      progress !== undefined &&
      progress.bytes > ALWAYS_VERIFIED_BYTES &&
      !progress.unterminated;
    const bytes = unpacked(readAt, compression, seeks ? from + progress.bytes : from);
    this.content = asUtf8(bytes, reading, start.skipsHole && !seeks);
    if (progress && !seeks) this.catchUp = new CatchUp(path, progress);
    else this.decoder = new RecordDecoder(reading, ctx, progress);
  }

  next(): T | typeof EMPTY {
    return this.decoder === undefined ? EMPTY : this.decoder.next();
  }

  /** Hands the decoder more bytes. Answers `false` at the present end of the file. */
  read(): boolean | Promise<boolean> {
    const bytes = this.content.read(this.decoder?.appetite);
    return bytes instanceof Promise ? bytes.then((arrived) => this.accept(arrived)) : this.accept(bytes);
  }

  progress(): Progress | undefined {
    return this.decoder?.progress() ?? this.start;
  }

  /** About where in the file a progress lies, given that the file has been read up to `offset`. */
  bytesBefore(progress: Progress | undefined, offset: number): number {
    const bytes = progress?.bytes ?? 0;
    return this.isPlain ? bytes : Math.round(offset * Math.min(1, bytes / Math.max(1, this.textBytes)));
  }

  /** Gives a fault of the whole file its name and line. Other errors stay as they are. */
  located(error: unknown): unknown {
    if (!(error instanceof BadInput)) return error;
    return (this.decoder ?? new RecordDecoder(this.reading, this.ctx, this.start)).unreadable(error.message);
  }

  close(): void {
    this.content.close();
  }

  private accept(bytes: Buffer | undefined): boolean {
    const { catchUp } = this;
    this.textBytes += bytes?.length ?? 0;
    const fresh = catchUp && bytes ? catchUp.pass(bytes) : bytes;
    if (catchUp && (fresh || !bytes)) {
      catchUp.end();
      this.catchUp = undefined;
      this.decoder = new RecordDecoder(this.reading, this.ctx, catchUp.progress);
    }
    if (fresh) this.decoder?.push(fresh);
    return bytes !== undefined;
  }
}

/** Where a decoder reports the records that it cannot read. */
export function reportingTo(ctx: SourceContext): Omit<DecoderContext, "origin"> {
  return { log: ctx.log, skipped: ctx.skipped, deadLetter: (letter) => ctx.deadLetter(letter) };
}
