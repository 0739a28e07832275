import { dirname } from "node:path";
import { markFatal, WeirflowError } from "../../base/errors.ts";
import type { ByteRange, Storage, WriteOptions } from "../storage.ts";
import { type Disk, ignoring, nodeDisk } from "./disk.ts";
import { FolderLock, temporaryPath } from "./folder-lock.ts";
import { lockLost } from "./lease.ts";
import { type LockOwner, threadOwner } from "./owner.ts";

const FREE_SPACE = "Free some space there";
const ALLOW = "Change its owner or permissions";
/** By error code: why a folder cannot be written, and the remedy. */
const UNWRITABLE: Record<string, [cause: string, remedy: string]> = {
  ENOSPC: ["its disk is full", FREE_SPACE],
  EDQUOT: ["its disk quota is used up", FREE_SPACE],
  EFBIG: ["a file would be larger than is allowed", "Raise the limit on file size (ulimit -f)"],
  EROFS: ["its file system is read-only", "Mount it for writing"],
  EACCES: ["this user may not write there", ALLOW],
  EPERM: ["this user may not write there", ALLOW],
  ENOTDIR: ["it, or a part of its path, is a file", "Move that file"],
  EIO: ["its disk reports an I/O error", "Check the disk or the mount"],
};

/** The cause and the remedy, if a system error means that a folder cannot be written. */
export function whyUnwritable(error: unknown): string | undefined {
  const errno = (error as NodeJS.ErrnoException | undefined)?.code ?? "";
  if (!UNWRITABLE[errno]) return undefined;
  const [cause, remedy] = UNWRITABLE[errno];
  return `${cause} (${errno}). ${remedy}, or choose another folder`;
}

/** Storage on a file system that renames atomically. Nothing is created before a `lock` or a `write`. */
export class FolderStorage implements Storage {
  readonly #root: string;
  readonly #disk: Disk;
  readonly #owner: LockOwner;
  readonly #lock: FolderLock;
  readonly #durableFolders = new Set<string>();
  /** By folder, the sync that removals can still join, and the newest. */
  readonly #removalSyncs = new Map<string, { next?: Promise<void>; last: Promise<unknown> }>();
  /** Stays true after `close`, so that a straggling write is fenced off too. */
  #tookLock = false;
  #temporaries = 0;

  /** `root` is an absolute path. */
  constructor(root: string, disk: Disk = nodeDisk, owner: LockOwner = threadOwner()) {
    this.#root = root;
    this.#disk = disk;
    this.#owner = owner;
    this.#lock = new FolderLock(root, disk, owner);
  }

  locate(name = ""): string {
    return this.#disk.locate(this.#path(name));
  }

  async write(name: string, bytes: Uint8Array, { isUnreferenced }: WriteOptions = {}): Promise<void> {
    const path = this.#path(name);
    const temporary = this.#temporary();
    try {
      await this.#makeDurableFolder(dirname(path));
      await this.#disk.writeFile(temporary, bytes);
      if (isUnreferenced) {
        // A journalling file system then commits both at once.
        await this.#disk.rename(temporary, path);
        await Promise.all([this.#disk.syncFile(path), this.#disk.syncFolder(dirname(path))]);
        return;
      }
      await this.#disk.syncFile(temporary);
      await this.#disk.rename(temporary, path);
      await this.#disk.syncFolder(dirname(path));
    } catch (error) {
      // On a full disk the remains would keep it full.
      await this.#disk.remove(temporary).catch(() => {});
      await this.#assertNotFenced();
      throw this.#explain(error);
    }
  }

  async link(name: string, source: string): Promise<boolean> {
    if (!this.#disk.link) return false;
    const path = this.#path(name);
    const temporary = this.#temporary();
    try {
      await this.#makeDurableFolder(dirname(path));
      await this.#disk.link(source, temporary);
      // RocksDB syncs the files that it writes, but not those that a restore has put there.
      await this.#disk.syncFile(temporary);
      await this.#disk.rename(temporary, path);
      await this.#disk.syncFolder(dirname(path));
      return true;
    } catch {
      // If the fault is the folder's, the write that takes its place names it.
      await this.#disk.remove(temporary).catch(() => {});
      return false;
    }
  }

  read(name: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return this.#disk.readFile(this.#path(name), range);
  }

  async list(folder: string): Promise<string[]> {
    const entries = await this.#disk.list(this.#path(folder));
    return entries.filter((entry) => !entry.isFolder).map((entry) => entry.name);
  }

  async remove(name: string): Promise<void> {
    const path = this.#path(name);
    const temporary = this.#temporary();
    await this.#disk.rename(path, temporary).catch((error) => {
      if (error.code !== "ENOENT") throw this.#explain(error);
      return this.#assertNotFenced();
    });
    await this.#syncRemovals(dirname(path));
    await this.#disk.remove(temporary);
  }

  async lock(): Promise<void> {
    await this.#lock.acquire().catch((error) => {
      const explained = this.#explain(error, "BAD_OPTION");
      throw explained === error ? error : markFatal(explained as Error);
    });
    this.#tookLock = true;
  }

  /** A lock that cannot be removed, as from a disk that has turned read-only, falls silent and is taken over. */
  close(): Promise<void> {
    return this.#lock.release().catch(ignoring(...Object.keys(UNWRITABLE)));
  }

  /** Files that are removed together share a sync. */
  #syncRemovals(folder: string): Promise<void> {
    const syncs = this.#removalSyncs.get(folder) ?? { last: Promise.resolve() };
    this.#removalSyncs.set(folder, syncs);
    if (!syncs.next) {
      syncs.next = syncs.last.then(() => {
        syncs.next = undefined;
        return this.#disk.syncFolder(folder).catch(ignoring("ENOENT"));
      });
      syncs.last = syncs.next.catch(() => {});
    }
    return syncs.next;
  }

  #explain(error: unknown, code = "STORE_UNWRITABLE"): unknown {
    const why = whyUnwritable(error);
    if (!why) return error;
    return new WeirflowError(
      code,
      `Cannot write checkpoints to ${this.locate()}: ${why} (--checkpoint-dir). ` +
        "To resume from that one, copy this one's files to it first.",
      { cause: error },
    );
  }

  #path(name: string): string {
    return name ? `${this.#root}/${name}` : this.#root;
  }

  #temporary(): string {
    const number = this.#temporaries++;
    return this.#tookLock ? `${this.#lock.gate}/${number}` : temporaryPath(this.#root, this.#owner, number);
  }

  async #assertNotFenced(): Promise<void> {
    if (this.#tookLock && !(await this.#lock.isHeld())) throw lockLost(this.locate());
  }

  /** Syncs the parents of a folder that exists, too: whoever made it may have died before doing so. */
  async #makeDurableFolder(path: string): Promise<void> {
    if (this.#durableFolders.has(path)) return;
    await this.#disk.makeFolder(path);
    const unsynced: string[] = [];
    for (let at = path; dirname(at) !== at && !this.#durableFolders.has(at); at = dirname(at)) {
      unsynced.push(at);
    }
    await Promise.all(unsynced.map((folder) => this.#disk.syncFolder(dirname(folder))));
    for (const folder of unsynced) this.#durableFolders.add(folder);
  }
}
