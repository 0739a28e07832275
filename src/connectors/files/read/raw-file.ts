import { closeSync, fstatSync, openSync, readSync, type Stats } from "node:fs";
import { crc32 } from "node:zlib";
import { MOST_READ_BYTES, TEXT_CHUNK_BYTES } from "../../../formats/format.ts";
import { nextLineStart } from "../../../formats/line-breaks.ts";

const TAIL_BYTES = 4096;
const scratch = Buffer.allocUnsafeSlow(MOST_READ_BYTES);

/** Differs after any write to a file. It is stored in checkpoints. */
export interface Stamp {
  inode: number;
  /** Tells a file from a later one that was given its inode. */
  bornMs: number;
  size: number;
  changedMs: number;
  /** When it was last written to. Older checkpoints lack it. */
  modifiedMs?: number;
}

export function stampOf({ ino, birthtimeMs, size, ctimeMs, mtimeMs }: Stats): Stamp {
  return { inode: ino, bornMs: birthtimeMs, size, changedMs: ctimeMs, modifiedMs: mtimeMs };
}

export function sameStamp(a: Stamp, b: Stamp | undefined): boolean {
  return a.inode === b?.inode && a.size === b.size && a.changedMs === b.changedMs;
}

/** A file has changed while it was read, and not plainly by growing. */
export class FileChanged extends Error {}

/**
 * Bytes that are valid until the next read of any file. Reads are synchronous: the thread is a worker's,
 * the system reads ahead, and a trip through the thread pool costs more than a read from the cache.
 */
export function readChunk(fd: number, offset: number, most = TEXT_CHUNK_BYTES): Buffer | undefined {
  const length = most > 0 ? readSync(fd, scratch, 0, Math.min(most, scratch.length), offset) : 0;
  return length > 0 ? scratch.subarray(0, length) : undefined;
}

/** The bytes of a file that may grow while it is read, but must not change otherwise. */
export class RawFile {
  stamp: Stamp;
  offset = 0;
  end = Number.POSITIVE_INFINITY;
  readonly path: string;
  private fd: number | undefined;
  /** A decompressor may still read ahead, and must not open the file again. */
  private isClosed = false;
  private tail = { length: 0, crc: 0 };

  constructor(path: string, stamp: Stamp) {
    this.path = path;
    this.stamp = stamp;
  }

  /** The next bytes, valid until any file's next read, or `undefined` at the present end. */
  read(most = TEXT_CHUNK_BYTES): Buffer | undefined {
    if (this.isClosed) return undefined;
    this.fd ??= openSync(this.path, "r");
    this.noticeChange(this.fd);
    const bytes = readChunk(this.fd, this.offset, Math.min(most, this.end - this.offset));
    if (!bytes) return undefined;
    this.offset += bytes.length;
    const tail = bytes.subarray(-TAIL_BYTES);
    const extend = this.tail.length + tail.length <= 2 * TAIL_BYTES && tail.length === bytes.length;
    this.tail = {
      length: (extend ? this.tail.length : 0) + tail.length,
      crc: crc32(tail, extend ? this.tail.crc : 0),
    };
    return bytes;
  }

  readAt(offset: number, most?: number): Buffer | undefined {
    if (offset !== this.offset) this.seek(offset);
    return this.read(most);
  }

  seek(offset: number): void {
    this.offset = offset;
    this.tail = { length: 0, crc: 0 };
  }

  /** The first line start at or after `offset`, or infinity. It moves the file's offset. */
  findLineStart(offset: number): number {
    if (offset === 0) return 0;
    for (this.seek(offset - 1); ; this.seek(this.offset - 1)) {
      const from = this.offset;
      const bytes = this.read();
      if (bytes === undefined || bytes.length === 1) return Number.POSITIVE_INFINITY;
      const start = nextLineStart(bytes, 0);
      if (start < bytes.length) return from + start;
    }
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
    this.isClosed = true;
  }

  private noticeChange(fd: number): void {
    const now = stampOf(fstatSync(fd));
    if (sameStamp(now, this.stamp)) return;
    const { length, crc } = this.tail;
    const grew =
      now.inode === this.stamp.inode &&
      now.size > this.stamp.size &&
      (length > 0 || this.offset === 0) &&
      crc32(scratch.subarray(0, readSync(fd, scratch, 0, length, this.offset - length))) === crc;
    if (!grew) throw new FileChanged();
    this.stamp = now;
  }
}
