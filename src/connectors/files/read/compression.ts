import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import type { Compression } from "../../../formats/compressors.ts";
import { BadInput, CutShort } from "../../../formats/format.ts";

/** A file's bytes from an offset on, valid until any file's next read, or `undefined` at its end. */
export type ReadAt = (offset: number, most?: number) => Buffer | undefined | Promise<Buffer | undefined>;

export type { Compression };

/** Enough to tell every compression by. */
export const MAGIC_BYTES = 4;
/** zlib works on another thread, and each call waits for this one's event loop, so it is given much at once. */
const MOST_GATHERED = 4;
const INFLATED_BYTES = 2 ** 20;

export function compressionOf(start: Buffer | undefined): Compression | undefined {
  const magic = start?.toString("hex", 0, MAGIC_BYTES) ?? "";
  if (magic.startsWith("1f8b")) return "gzip";
  // pzstd starts with a frame that is to be skipped.
  return /^(28b52ffd|5.2a4d18)/.test(magic) ? "zstd" : undefined;
}

export function decompress(compression: Compression, readAt: ReadAt): AsyncGenerator<Buffer, undefined> {
  return compression === "gzip" ? gunzip(readAt) : unzstd(readAt);
}

async function* copiesFrom(start: number, readAt: ReadAt): AsyncGenerator<Buffer> {
  for (let offset = start; ; ) {
    // Awaiting bytes that are there already would let another file's read overwrite them.
    const read = readAt(offset);
    const bytes = read instanceof Promise ? await read : read;
    if (!bytes) return;
    offset += bytes.length;
    yield Buffer.from(bytes);
  }
}

/** Joins chunks, the more of them the further it has got. */
async function* gathered(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const held: Buffer[] = [];
  let wanted = 1;
  for await (const chunk of chunks) {
    if (held.push(chunk) < wanted) continue;
    yield Buffer.concat(held.splice(0));
    wanted = Math.min(wanted + 1, MOST_GATHERED);
  }
  if (held.length > 0) yield Buffer.concat(held);
}

/** zlib goes on from one member to the next, but stops at the zeros with which tapes and `dd` pad them. */
async function* gunzip(readAt: ReadAt): AsyncGenerator<Buffer, undefined> {
  for (let start: number | undefined = 0; start !== undefined; ) {
    const packed: Readable = Readable.from(gathered(copiesFrom(start, readAt)), { objectMode: false });
    const members = createGunzip({ chunkSize: INFLATED_BYTES });
    try {
      // A failure reaches the reader through the iterator.
      yield* pipeline(packed, members, () => {}) as AsyncIterable<Buffer>;
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (code === "Z_BUF_ERROR") throw new CutShort("the gzip data is cut short");
      throw code?.startsWith("Z_") ? new BadInput(`the file is not sound gzip data (${message})`) : error;
    } finally {
      packed.destroy();
    }
    start = await skipZeros(start + members.bytesWritten, readAt);
  }
}

async function skipZeros(start: number, readAt: ReadAt): Promise<number | undefined> {
  let offset = start;
  for await (const bytes of copiesFrom(start, readAt)) {
    const at = bytes.findIndex((byte) => byte !== 0);
    if (at >= 0) return offset + at;
    offset += bytes.length;
  }
  return undefined;
}

async function* unzstd(readAt: ReadAt): AsyncGenerator<Buffer, undefined> {
  yield* (await import("../../../formats/zstd.ts")).unzstd(copiesFrom(0, readAt));
}
