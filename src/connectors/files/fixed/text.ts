import type { SourceContext } from "../../../contracts/source.ts";
import type { Progress } from "../../../formats/decoder.ts";
import { placeIn, TEXT_CHUNK_BYTES } from "../../../formats/format.ts";
import { fileBlockOpener } from "../read/blocks.ts";
import { compressionFor } from "../read/content.ts";
import type { FileReading } from "../read/position.ts";
import { FileRecords, reportingTo } from "../read/records.ts";
import { TextReader } from "../read/text-reader.ts";
import type { FixedFormat, FixedPosition } from "./source.ts";
import type { OpenFile } from "./store.ts";

type Position = FixedPosition<Progress>;

/** A request costs about as much as this many bytes do. */
const RANGE_BYTES = 8 * 1024 * 1024;

export function textFormat<T>(reading: FileReading<T>): FixedFormat<T, Progress> {
  return {
    name: reading.format.name,
    // A schema may put one default value into many records.
    freshRecords: reading.schema === undefined,
    connect: async (store, ctx) => ({
      open: ({ position }) =>
        new TextSplitReader(store.open(position as Position), position as Position, reading, ctx),
      openBlock: fileBlockOpener(reading, ctx),
    }),
  };
}

class TextSplitReader<T> extends TextReader<T, Position> {
  protected readonly name: string;
  private readonly file: OpenFile;
  private readonly start: Position;
  private readonly reading: FileReading<T>;
  private readonly ctx: SourceContext;
  /** The range in hand and the one after it, which is fetched meanwhile, by their numbers. */
  private ranges = new Map<number, Promise<Uint8Array>>();
  private offset = 0;

  constructor(file: OpenFile, start: Position, reading: FileReading<T>, ctx: SourceContext) {
    super();
    this.name = file.name;
    this.file = file;
    this.start = start;
    this.reading = reading;
    this.ctx = ctx;
  }

  protected fileOffset(): number {
    return this.offset;
  }

  protected async readMore(): Promise<boolean> {
    try {
      this.records ??= await this.open();
      this.ended = !(await this.records.read());
      if (this.ended) this.records.decoder?.end();
      return true;
    } catch (error) {
      throw this.records?.located(error) ?? error;
    }
  }

  position(): Position {
    return { ...this.start, progress: this.records?.progress() ?? this.start.progress };
  }

  close(): void {
    this.records?.close();
    this.file.close();
  }

  private async open(): Promise<FileRecords<T>> {
    const { file, reading, start } = this;
    const { name: path } = file;
    const compression = compressionFor(await this.readAt(0), reading);
    const readAt = (offset: number, most?: number) => this.readAt(offset, most);
    const ctx = { ...reportingTo(this.ctx), origin: (line: number) => placeIn(reading.format, path, line) };
    const from = { path, readAt, compression, from: 0, progress: start.progress, looksUnchanged: true };
    return new FileRecords(from, reading, ctx);
  }

  private async readAt(offset: number, most = TEXT_CHUNK_BYTES): Promise<Buffer | undefined> {
    if (offset >= this.start.size) return undefined;
    const number = Math.floor(offset / RANGE_BYTES);
    const rangeOf = (at: number) =>
      this.ranges.get(at) ?? this.file.read(at * RANGE_BYTES, (at + 1) * RANGE_BYTES);
    const [range, following] = [rangeOf(number), rangeOf(number + 1)];
    // Its failure is met when its turn comes.
    following.catch(() => {});
    this.ranges = new Map([range, following].map((bytes, ahead) => [number + ahead, bytes]));
    const bytes = (await range).subarray(offset % RANGE_BYTES).subarray(0, most);
    this.offset = offset + bytes.length;
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }
}
