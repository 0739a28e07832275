// A RocksDB checkpoint as blobs. This is stored format: see docs/state-format.md.

import { mkdir, open, readdir } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import type { BlobRef } from "../../checkpoint/manifest.ts";
import { damaged } from "../../codec/bytes.ts";
import type { BackendSnapshot } from "../backend.ts";
import type { NativeLayout } from "../format/layout.ts";
import type { SnapshotRequest, StepStateOptions } from "../step-state.ts";
import type { StoredTable } from "./table.ts";
import { isUndoFile } from "./undo.ts";

const PIECE_BYTES = 2 * 1024 * 1024;
/** RocksDB's manifest only grows, so all its pieces but the last are written once. */
const MANIFEST_PIECE_BYTES = 32 * 1024;
/** All but the write-ahead log, which is empty. */
const NEEDED = /^(\d+\.(sst|blob)|(MANIFEST|OPTIONS|UNDO)-\d+|CURRENT)$/;
const IMMUTABLE = /\.(sst|blob)$/;

export interface RocksLayout extends NativeLayout {
  version: 1;
  tables: StoredTable[];
  /** Each file's name and how many blobs it is cut into. The blobs are in this order. */
  files: [name: string, pieces: number][];
}

/** The blobs of each file, by its name. */
export type Files = Map<string, BlobRef[]>;

export function filesOf(layout: RocksLayout, blobs: readonly BlobRef[]): Files {
  if (layout.version !== 1) throw damaged(`a RocksDB checkpoint has the unknown version ${layout.version}`);
  let next = 0;
  return new Map(
    layout.files.map(([name, pieces]) => {
      if (!NEEDED.test(name)) throw damaged(`${JSON.stringify(name)} is not a file of RocksDB's`);
      next += pieces;
      return [name, blobs.slice(next - pieces, next)];
    }),
  );
}

export function toSnapshot(tables: StoredTable[], files: Files): BackendSnapshot {
  const native: RocksLayout = {
    backend: "rocksdb",
    version: 1,
    tables,
    files: Array.from(files, ([name, pieces]) => [name, pieces.length]),
  };
  return { blobs: [...files.values()].flat(), native };
}

export function manifestBytes(files: Files): number {
  const pieces = [...files].flatMap(([name, blobs]) => (name.startsWith("MANIFEST") ? blobs : []));
  return pieces.reduce((sum, { length }) => sum + length, 0);
}

/** Writes what `earlier`, the files of a previous checkpoint of the same database, lacks. Large files are linked if possible. */
export async function upload(
  folder: string,
  earlier: Files | undefined,
  { write, link }: Pick<SnapshotRequest, "write" | "link">,
): Promise<Files> {
  const files: Files = new Map();
  let scratch: Buffer | undefined;
  for (const name of (await readdir(folder)).filter((name) => NEEDED.test(name)).sort()) {
    const known = name === "CURRENT" || isUndoFile(name) ? undefined : earlier?.get(name);
    const grows = name.startsWith("MANIFEST");
    const pieces = known?.filter(({ length }) => !grows || length === MANIFEST_PIECE_BYTES) ?? [];
    files.set(name, pieces);
    if (known && !grows) continue;
    const pieceBytes = grows ? MANIFEST_PIECE_BYTES : PIECE_BYTES;
    const file = await open(join(folder, name));
    try {
      const { size } = await file.stat();
      const isLinkable = size >= PIECE_BYTES && IMMUTABLE.test(name);
      const linked = isLinkable ? await link?.(join(folder, name), size) : undefined;
      for (let offset = pieces.length * pieceBytes; offset < size; offset += pieceBytes) {
        const length = Math.min(pieceBytes, size - offset);
        if (linked) scratch ??= Buffer.allocUnsafeSlow(PIECE_BYTES);
        const bytes = linked && scratch ? scratch.subarray(0, length) : Buffer.allocUnsafeSlow(length);
        const { bytesRead } = await file.read(bytes, 0, bytes.length, offset);
        if (bytesRead < bytes.length) throw new Error(`${join(folder, name)} could not be read to its end.`);
        pieces.push(linked ? { file: linked, offset, length, crc32: crc32(bytes) } : await write(bytes));
      }
    } finally {
      await file.close();
    }
  }
  return files;
}

export async function download(files: Files, folder: string, read: StepStateOptions["read"]): Promise<void> {
  await mkdir(folder);
  for (const [name, pieces] of files) {
    const file = await open(join(folder, name), "wx");
    try {
      for (let i = 0; i < pieces.length; i += 2) {
        for (const bytes of await Promise.all(pieces.slice(i, i + 2).map((piece) => read(piece)))) {
          await file.appendFile(bytes);
        }
      }
    } finally {
      await file.close();
    }
  }
}
