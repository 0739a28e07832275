import { type Block, EMPTY, type SplitReader } from "../../../contracts/source.ts";
import type { Progress } from "../../../formats/decoder.ts";
import { toFileBlock } from "./blocks.ts";
import type { FileRecords } from "./records.ts";

/** Gives a text file's records, or its blocks. A subclass knows where the bytes come from. */
export abstract class TextReader<T, Position extends { progress?: Progress }>
  implements SplitReader<T, Position>
{
  /** Set once the file is open. */
  protected records: FileRecords<T> | undefined;
  protected ended = false;
  /** What messages call the file. */
  protected abstract readonly name: string;

  next(): T | typeof EMPTY {
    return this.records === undefined ? EMPTY : this.records.next();
  }

  cut(size: number): Block | typeof EMPTY {
    const text = this.records?.decoder?.cut(size) ?? EMPTY;
    return text === EMPTY ? EMPTY : toFileBlock(text, this.name, this.position());
  }

  fill(): boolean | Promise<boolean> {
    return this.records?.decoder?.validating?.then(() => true) ?? (!this.ended && this.readMore());
  }

  origin(line?: number): string {
    return this.records?.decoder?.origin(line) ?? this.name;
  }

  bytesRead({ progress }: Position): number {
    return this.records?.bytesBefore(progress, this.fileOffset()) ?? 0;
  }

  abstract position(): Position;

  /** As `fill`. It opens the file if need be. */
  protected abstract readMore(): boolean | Promise<boolean>;

  /** How far the file has been read. */
  protected abstract fileOffset(): number;
}
