import type { SourceContext } from "../../../contracts/source.ts";
import type { DecoderContext } from "../../../formats/decoder.ts";
import { placeIn } from "../../../formats/format.ts";
import { displayPath, statIfPresent } from "../paths.ts";
import { compressionFor } from "./content.ts";
import { countLinesBefore, locatePart } from "./parts.ts";
import { type FilePosition, type FileReading, inputLost } from "./position.ts";
import { FileChanged, RawFile, sameStamp, stampOf } from "./raw-file.ts";
import { FileRecords, reportingTo } from "./records.ts";
import { TextReader } from "./text-reader.ts";

/** Reads one file, or one part of it, to its end. Whenever the file is in doubt, it starts again from its position. */
export class FileSplitReader<T> extends TextReader<T, FilePosition> {
  protected readonly name: string;
  private readonly path: string;
  private readonly reading: FileReading<T>;
  private readonly ctx: SourceContext;
  private known: FilePosition;
  private file: RawFile | undefined;
  private linesBefore: number | undefined;

  /** `path` is absolute, whereas the position's may not be. */
  constructor(path: string, position: FilePosition, reading: FileReading<T>, ctx: SourceContext) {
    super();
    this.name = displayPath(path);
    this.path = path;
    this.known = position;
    this.reading = reading;
    this.ctx = ctx;
  }

  protected fileOffset(): number {
    return this.file?.offset ?? 0;
  }

  protected readMore(): boolean | Promise<boolean> {
    try {
      this.records ??= this.open();
      if (this.records === undefined) return false;
      const more = this.records.read();
      if (!(more instanceof Promise)) return more || this.finish();
      return more.then((hasMore) => hasMore || this.finish()).catch((error) => this.recover(error));
    } catch (error) {
      return this.recover(error);
    }
  }

  position(): FilePosition {
    const { records, file, known } = this;
    return records?.decoder && file ? { ...known, progress: records.progress(), stamp: file.stamp } : known;
  }

  close(): void {
    this.records?.close();
    this.file?.close();
  }

  /** Gives `undefined` for a part in which no line starts. */
  private open(): FileRecords<T> | undefined {
    const { path, reading } = this;
    const stats = statIfPresent(path);
    if (!stats) throw inputLost(path);
    const stamp = stampOf(stats);
    const file = new RawFile(path, stamp);
    this.file = file;
    const { part } = this.known;
    if (part) {
      const start = this.known.progress ? {} : locatePart(file, part.start, reading, this.decoderContext(0));
      this.known = start ? { ...this.known, ...start } : { path: this.known.path, part, stamp };
      if (!start) return undefined;
      file.end = file.findLineStart(part.end);
    }
    const { from = 0, progress } = this.known;
    const readAt = (offset: number, most?: number) => file.readAt(offset, most);
    const compression = part ? undefined : compressionFor(readAt(0), reading);
    const looksUnchanged = sameStamp(stamp, this.known.stamp);
    const start = { path, readAt, compression, from, progress, looksUnchanged };
    return new FileRecords(start, reading, this.decoderContext(from));
  }

  private finish(): true {
    this.records?.decoder?.end();
    this.close();
    this.ended = true;
    return true;
  }

  private recover(error: unknown): true {
    if (!(error instanceof FileChanged) && (error as NodeJS.ErrnoException).code !== "ENOENT")
      throw this.records?.located(error) ?? error;
    this.known = this.position();
    this.close();
    this.records = undefined;
    return true;
  }

  private decoderContext(from: number): DecoderContext {
    const { path } = this;
    return {
      ...reportingTo(this.ctx),
      partFrom: this.known.part && from,
      origin: (line) => {
        if (from === 0) return placeIn(this.reading.format, this.name, line);
        this.linesBefore ??= countLinesBefore(path, from);
        return `${this.name}:${this.linesBefore + line}`;
      },
    };
  }
}
