import type { ByteRange } from "../../checkpoint/storage.ts";
import type { Disk, DiskEntry } from "../../checkpoint/stores/disk.ts";
import { diskError, File, type FileTree, Folder } from "./file-tree.ts";
import { delayOf } from "./network.ts";
import type { Life, World } from "./world.ts";

/** A durable write is this many calls: write, sync, rename, and sync of the folder. */
const CALLS_PER_WRITE = 4;

/** One process's way to a file tree. Calls take simulated time, and a dead process makes none. */
export class VirtualDisk implements Disk {
  readonly #world: World;
  readonly #life: Life;
  readonly #tree: FileTree;
  readonly #typicalMs: number;
  readonly #mayBreak: boolean;
  #trouble: { callsLeft: number; strike(path: string): void } | undefined;

  /** Unless a write `mayBreak` off, nothing can see inside one, so all of its time goes to its rename. */
  constructor(world: World, life: Life, tree: FileTree, mayBreak: boolean) {
    this.#mayBreak = mayBreak;
    this.#world = world;
    this.#life = life;
    this.#tree = tree;
    this.#typicalMs = life.random.pick([0.01, 0.05, 0.3]);
  }

  /** Has `strike` happen just before or after one of the next write's calls. */
  breakNextWrite(strike: (path: string) => void): void {
    const earlier = this.#trouble;
    this.#trouble = {
      callsLeft: this.#life.random.between(1, CALLS_PER_WRITE),
      strike(path) {
        try {
          earlier?.strike(path);
        } finally {
          strike(path);
        }
      },
    };
  }

  locate(path: string): string {
    return `simulated:${path}`;
  }

  writeFile(path: string, bytes: Uint8Array): Promise<void> {
    return this.#inner(path, () => this.#tree.put(path, new File(new Uint8Array(bytes))));
  }

  syncFile(path: string): Promise<void> {
    return this.#inner(path, () => {
      (this.#existing(path) as File).isSynced = true;
    });
  }

  syncFolder(path: string): Promise<void> {
    return this.#inner(path, () => {
      const folder = this.#existing(path) as Folder;
      folder.durable = new Map(folder.entries);
    });
  }

  readFile(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return this.#call(() => {
      const file = this.#tree.find(path);
      return file instanceof File
        ? file.bytes.slice(range?.offset, range && range.offset + range.length)
        : undefined;
    });
  }

  list(path: string): Promise<DiskEntry[]> {
    return this.#call(() => {
      const folder = this.#tree.find(path);
      const entries = folder instanceof Folder ? [...folder.entries] : [];
      return entries.map(([name, item]) => ({ name, isFolder: item instanceof Folder }));
    });
  }

  makeFolder(path: string): Promise<void> {
    return this.#inner(path, () => this.#tree.makeFolder(path));
  }

  rename(from: string, to: string): Promise<void> {
    const move = () => this.#move(from, to);
    return this.#mayBreak ? this.#change(to, move) : this.#call(move, CALLS_PER_WRITE);
  }

  renameFolder(from: string, to: string): Promise<boolean> {
    return this.#call(() => {
      if (this.#holdsAnything(to)) return false;
      this.#move(from, to);
      return true;
    });
  }

  remove(path: string): Promise<void> {
    return this.#call(() => this.#tree.remove(path));
  }

  removeIfEmpty(path: string): Promise<void> {
    return this.#call(() => void (this.#holdsAnything(path) || this.#tree.remove(path)));
  }

  touch(path: string): Promise<void> {
    return this.#call(() => void this.#existing(path));
  }

  /** Simulated processes can see whether another lives, so no heartbeat is ever compared. */
  modifiedAt(path: string): Promise<number | undefined> {
    return this.#call(() => this.#tree.find(path) && 0);
  }

  #existing(path: string): File | Folder {
    const item = this.#tree.find(path);
    if (!item) throw diskError("ENOENT", path);
    return item;
  }

  #holdsAnything(path: string): boolean {
    const item = this.#tree.find(path);
    return item instanceof Folder && item.entries.size > 0;
  }

  #move(from: string, to: string): void {
    this.#tree.put(to, this.#existing(from));
    this.#tree.remove(from);
  }

  #inner(path: string, apply: () => void): Promise<void> {
    return this.#mayBreak ? this.#change(path, apply) : new Promise((resolve) => resolve(apply()));
  }

  #change(path: string, apply: () => void): Promise<void> {
    return this.#call(() => {
      const trouble = this.#trouble;
      if (!trouble || --trouble.callsLeft > 0) return apply();
      this.#trouble = undefined;
      try {
        if (this.#life.random.chance(0.5)) apply();
      } finally {
        trouble.strike(path);
      }
    });
  }

  #call<T>(apply: () => T, weight = 1): Promise<T> {
    const [world, life] = [this.#world, this.#life];
    return new Promise((resolve, reject) => {
      world.at(world.time + delayOf(life.random, weight * this.#typicalMs), life, "work", () => {
        try {
          const result = apply();
          if (life.isAlive) resolve(result);
        } catch (error) {
          if (life.isAlive) reject(error);
        }
      });
    });
  }
}
