import { TEXT_CHUNK_BYTES } from "../../../formats/format.ts";
import { type TextForm, transcoderFor } from "../../../formats/transcode.ts";
import { type Compression, compressionOf, decompress, type ReadAt } from "./compression.ts";

type Chunk = Buffer | undefined;

/** A file's content. `read` gives bytes that are valid until the next, or `undefined` at the end. */
export interface Content {
  read(most?: number): Chunk | Promise<Chunk>;
  close(): void;
}

export function compressionFor(start: Chunk, { gzip }: { gzip?: boolean }): Compression | undefined {
  if (gzip) return "gzip";
  const found = compressionOf(start);
  return found === "gzip" && gzip === false ? undefined : found;
}

/** The bytes that a file stands for. Only one that is not compressed can be read from the middle. */
export function unpacked(readAt: ReadAt, compression: Compression | undefined, from = 0): Content {
  if (compression) {
    const chunks = decompress(compression, readAt);
    let rest: Chunk;
    const take = (bytes: Chunk, most: number): Chunk => {
      rest = bytes && bytes.length > most ? bytes.subarray(most) : undefined;
      return bytes?.subarray(0, most);
    };
    return {
      read: (most = TEXT_CHUNK_BYTES) =>
        rest ? take(rest, most) : chunks.next().then(({ value }) => take(value, most)),
      close: () => void chunks.return(undefined).catch(() => {}),
    };
  }
  let offset = from;
  return mapped({ read: (most) => readAt(offset, most), close() {} }, (bytes) => {
    offset += bytes?.length ?? 0;
    return bytes;
  });
}

/** `skipsHole`: drops the zeros that a truncated file starts with if its writer goes on at its old offset. */
export function asUtf8(content: Content, form: TextForm & { pollMs?: number }, skipsHole = false): Content {
  const transcode = transcoderFor(form);
  if (!transcode) return skipsHole ? withoutLeadingZeros(content) : content;
  return mapped(content, (bytes) => {
    if (bytes !== undefined) return transcode(bytes);
    if (form.pollMs === undefined) transcode(undefined);
    return undefined;
  });
}

function withoutLeadingZeros(content: Content): Content {
  let isInHole = true;
  return mapped(content, (bytes) => {
    if (!isInHole || !bytes) return bytes;
    const start = bytes.findIndex((byte) => byte !== 0);
    isInHole = start < 0;
    return bytes.subarray(isInHole ? bytes.length : start);
  });
}

function mapped(content: Content, convert: (bytes: Chunk) => Chunk): Content {
  return {
    read(most) {
      // Awaiting bytes that are there already would let another file's read overwrite them.
      const bytes = content.read(most);
      return bytes instanceof Promise ? bytes.then(convert) : convert(bytes);
    },
    close: () => content.close(),
  };
}
