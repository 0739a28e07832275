import type { Random } from "../../base/random.ts";

export class File {
  bytes: Uint8Array;
  isSynced = false;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }
}

export class Folder {
  entries = new Map<string, File | Folder>();
  /** The names as of the last sync. */
  durable = new Map<string, File | Folder>();
}

function copyOf<Item extends File | Folder>(item: Item): Item {
  if (item instanceof File) return Object.assign(new File(item.bytes), { isSynced: true }) as Item;
  const entries = new Map([...item.entries].map(([name, inner]) => [name, copyOf(inner)]));
  return Object.assign(new Folder(), { entries, durable: new Map(entries) }) as Item;
}

export function diskError(code: string, path: string): Error {
  return Object.assign(new Error(`${code}: ${path}`), { code });
}

/** A file system in memory that knows what has been synced, and so what a power cut may undo. */
export class FileTree {
  readonly #root: Folder;
  /** By path. Emptied whenever a folder may have moved or gone. */
  readonly #folders = new Map<string, Folder>();

  constructor(root = new Folder()) {
    this.#root = root;
  }

  /** As it would be some time later, with everything synced. */
  copy(): FileTree {
    return new FileTree(copyOf(this.#root));
  }

  find(path: string): File | Folder | undefined {
    if (path === "" || path === "/") return this.#root;
    const cut = path.lastIndexOf("/");
    return this.#folder(path.slice(0, cut))?.entries.get(path.slice(cut + 1));
  }

  put(path: string, item: File | Folder): void {
    const cut = path.lastIndexOf("/");
    const parent = this.#folder(path.slice(0, cut));
    if (!parent) throw diskError("ENOENT", path);
    parent.entries.set(path.slice(cut + 1), item);
    if (item instanceof Folder) this.#folders.clear();
  }

  remove(path: string): void {
    const cut = path.lastIndexOf("/");
    const [entries, name] = [this.#folder(path.slice(0, cut))?.entries, path.slice(cut + 1)];
    if (entries?.get(name) instanceof Folder) this.#folders.clear();
    entries?.delete(name);
  }

  makeFolder(path: string): void {
    if (this.find(path)) return;
    this.makeFolder(path.slice(0, path.lastIndexOf("/")));
    this.put(path, new Folder());
  }

  /** Each change that was not synced is kept, undone or, for a file's content, torn. */
  cutPower(random: Random, folder = this.#root): void {
    const survivors: Folder["entries"] = new Map();
    for (const name of new Set([...folder.entries.keys(), ...folder.durable.keys()])) {
      const item = (random.chance(0.4) ? folder.entries : folder.durable).get(name);
      if (item) survivors.set(name, item);
      if (item instanceof Folder) this.cutPower(random, item);
      else if (item && !item.isSynced) {
        if (random.chance(0.8)) item.bytes = item.bytes.subarray(0, random.between(0, item.bytes.length));
        item.isSynced = true;
      }
    }
    folder.entries = survivors;
    folder.durable = new Map(survivors);
    this.#folders.clear();
  }

  #folder(path: string): Folder | undefined {
    const known = this.#folders.get(path);
    if (known) return known;
    const found = this.find(path);
    if (!(found instanceof Folder)) return undefined;
    this.#folders.set(path, found);
    return found;
  }
}
