// A large map or set is watched through hidden methods of its own. Behind a proxy it would not be a map or
// set to the runtime, so `isDeepStrictEqual` and lodash's `cloneDeep` would quietly take it for empty.

import { isObject } from "./measure.ts";
import type { Notes, Places } from "./notes.ts";
import { picking } from "./picking.ts";

type AnyMap = Map<unknown, unknown>;
type Collection = AnyMap | Set<unknown>;

const { get, set, entries, values, forEach } = Map.prototype;
const { add } = Set.prototype;

/** Stays with its collection from one call to the next. */
class Watched implements Places {
  notes: Notes;
  /** A key cannot be replaced where it stands, so the whole value is copied. */
  private hasObjectKeys = false;
  private readonly target: Collection;

  constructor(target: Collection, notes: Notes) {
    this.target = target;
    this.notes = notes;
    for (const key of target.keys()) this.noteKey(key);
  }

  start(notes: Notes): void {
    this.notes = notes;
    notes.lostTrack ||= this.hasObjectKeys;
  }

  noteKey(key: unknown): void {
    if (!isObject(key)) return;
    this.hasObjectKeys = true;
    this.notes.lostTrack = true;
  }

  read(key: unknown): unknown {
    return get.call(this.target, key);
  }

  write(key: unknown, part: unknown): void {
    set.call(this.target, key, part);
  }

  give(key: unknown, part: unknown): unknown {
    return this.notes.give(this, key, part);
  }
}

const watched = new WeakMap<Collection, Watched>();

function inUse(collection: Collection): Watched | undefined {
  const found = watched.get(collection);
  return found?.notes.ended ? undefined : found;
}

function hidden(methods: Record<PropertyKey, unknown>): PropertyDescriptorMap {
  return Object.fromEntries(
    Reflect.ownKeys(methods).map((name) => [
      name,
      { value: methods[name], writable: true, configurable: true },
    ]),
  );
}

function givenEntries(this: AnyMap): Iterator<unknown> {
  const map = inUse(this);
  const all = entries.call(this);
  return map ? picking(all, ([key, part]) => [key, map.give(key, part)]) : all;
}

const MAP_METHODS = hidden({
  get(this: AnyMap, key: unknown) {
    const part = get.call(this, key);
    return inUse(this)?.give(key, part) ?? part;
  },
  set(this: AnyMap, key: unknown, part: unknown) {
    const map = inUse(this);
    if (!map) return set.call(this, key, part);
    map.noteKey(key);
    map.notes.attach(map, key, part);
    return this;
  },
  values(this: AnyMap) {
    const map = inUse(this);
    return map ? picking(entries.call(this), ([key, part]) => map.give(key, part)) : values.call(this);
  },
  forEach(this: AnyMap, visit: Parameters<AnyMap["forEach"]>[0], self: unknown) {
    const map = inUse(this);
    forEach.call(this, (part, key) => visit.call(self, map ? map.give(key, part) : part, key, this));
  },
  entries: givenEntries,
  [Symbol.iterator]: givenEntries,
});

/** Newer runtimes have these, which go past `get` and `set`. */
for (const name of ["getOrInsert", "getOrInsertComputed"].filter((name) => name in Map.prototype)) {
  const upsert = function (this: AnyMap, key: unknown, given: (key: unknown) => unknown) {
    if (!this.has(key)) this.set(key, name === "getOrInsert" ? given : given(key));
    return this.get(key);
  };
  Object.assign(MAP_METHODS, hidden({ [name]: upsert }));
}

const SET_METHODS = hidden({
  add(this: Set<unknown>, member: unknown) {
    inUse(this)?.noteKey(member);
    return add.call(this, member);
  },
});

/** Until `notes` has ended, the collection tells it of the objects that go in and come out. */
export function watchCollection(collection: Collection, notes: Notes): void {
  const known = watched.get(collection);
  if (known) {
    known.start(notes);
  } else if (Object.isExtensible(collection)) {
    watched.set(collection, new Watched(collection, notes));
    Object.defineProperties(collection, collection instanceof Map ? MAP_METHODS : SET_METHODS);
  } else {
    notes.lostTrack = true;
  }
}
