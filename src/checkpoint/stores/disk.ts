import { link, mkdir, open, readdir, rename, rm, rmdir, utimes, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { ByteRange } from "../storage.ts";

export interface DiskEntry {
  name: string;
  isFolder: boolean;
}

/**
 * The file-system calls under a `FolderStorage`. Paths are absolute, joined with `/`. A crash may undo
 * or tear whatever has not been synced. Errors carry POSIX codes.
 */
export interface Disk {
  /** Where a path lives, for messages. */
  locate(path: string): string;
  /** Rejects with `ENOENT` if the file's folder is absent; never creates that. */
  writeFile(path: string, bytes: Uint8Array): Promise<void>;
  /** Makes a hard link to a file on this machine. */
  link?(from: string, to: string): Promise<void>;
  /** Makes a file's content durable, but not its name. */
  syncFile(path: string): Promise<void>;
  /** Makes the names in a folder durable: those created, renamed and removed. */
  syncFolder(path: string): Promise<void>;
  /** `undefined` if absent. A range past the end gives what is there. */
  readFile(path: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  /** None if absent. */
  list(path: string): Promise<DiskEntry[]>;
  /** With any missing parents. Harmless if it exists. */
  makeFolder(path: string): Promise<void>;
  /** Atomic, and replaces a file. Rejects with `ENOENT` if `from` or the folder of `to` is absent. */
  rename(from: string, to: string): Promise<void>;
  /** Atomic. Replaces an empty folder; returns false, with nothing changed, if `to` holds anything. */
  renameFolder(from: string, to: string): Promise<boolean>;
  /** A file, or a folder with all that it holds. Harmless if absent. */
  remove(path: string): Promise<void>;
  /** Does nothing if the folder is absent or holds anything. */
  removeIfEmpty(path: string): Promise<void>;
  /** Sets the modification time to now. Rejects with `ENOENT` if absent. */
  touch(path: string): Promise<void>;
  /** Never from a cache. `undefined` if absent. */
  modifiedAt(path: string): Promise<number | undefined>;
}

/** A `catch` handler that turns errors with these codes into `undefined`. */
export function ignoring(...codes: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!codes.includes(error.code ?? "")) throw error;
    return undefined;
  };
}

const ABSENT = ["ENOENT", "ENOTDIR"];
const NOT_EMPTY = ["ENOTEMPTY", "EEXIST"];
const MAX_READ_BYTES = 2 ** 30;

async function sync(path: string, flags: string): Promise<void> {
  const file = await open(path, flags);
  try {
    await file.sync();
  } finally {
    await file.close();
  }
}

async function readFile(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
  const file = await open(path).catch(ignoring(...ABSENT));
  if (!file) return undefined;
  try {
    const { offset, length } = range ?? { offset: 0, length: Infinity };
    const available = Math.max(0, (await file.stat()).size - offset);
    const bytes = new Uint8Array(Math.min(length, available));
    for (let filled = 0; filled < bytes.length; ) {
      const wanted = Math.min(bytes.length - filled, MAX_READ_BYTES);
      const { bytesRead } = await file.read(bytes, filled, wanted, offset + filled);
      if (bytesRead === 0) return bytes.slice(0, filled);
      filled += bytesRead;
    }
    return bytes;
  } finally {
    await file.close();
  }
}

/** An NFS client answers `stat` from a cache for up to a minute, but asks the server at each `open`. */
async function modifiedAt(path: string): Promise<number | undefined> {
  const gone = ignoring("ENOENT", "ESTALE");
  const file = await open(path).catch(gone);
  try {
    return (await file?.stat().catch(gone))?.mtimeMs;
  } finally {
    await file?.close();
  }
}

/** A recursive `mkdir` reports a read-only or full disk as ENOENT. */
async function makeFolder(path: string): Promise<void> {
  const make = () => mkdir(path).catch(ignoring("EEXIST"));
  await make().catch(async (error) => {
    if (error.code !== "ENOENT" || dirname(path) === path) throw error;
    await makeFolder(dirname(path));
    await make();
  });
}

async function removeIfEmpty(path: string): Promise<void> {
  await rmdir(path).catch(ignoring("ENOENT", ...NOT_EMPTY));
}

async function renameFolder(from: string, to: string): Promise<boolean> {
  // Windows renames onto no folder, however empty, and reports that as EPERM.
  const windows = process.platform === "win32";
  if (windows) await removeIfEmpty(to);
  const taken = ignoring(...NOT_EMPTY, ...(windows ? ["EPERM"] : []));
  return (await rename(from, to).then(() => true, taken)) ?? false;
}

export const nodeDisk: Disk = {
  locate: (path) => path,
  writeFile: (path, bytes) => writeFile(path, bytes),
  link,
  syncFile: (path) => sync(path, "r+"),
  // Windows and some mounts cannot sync a folder, and a parent of ours may be closed to us.
  syncFolder: (path) => sync(path, "r").catch(ignoring("EACCES", "EPERM", "EINVAL", "EROFS", "ENOTSUP")),
  readFile,
  async list(path) {
    const entries = (await readdir(path, { withFileTypes: true }).catch(ignoring(...ABSENT))) ?? [];
    return entries.map((entry) => ({ name: entry.name, isFolder: entry.isDirectory() }));
  },
  makeFolder,
  rename,
  renameFolder,
  remove: (path) => rm(path, { recursive: true, force: true, maxRetries: 5 }),
  removeIfEmpty,
  touch: (path) => utimes(path, new Date(), new Date()),
  modifiedAt,
};
