// The proxy handlers for a large value's containers, one of each for each container and call.

import { isFlat, isObject } from "./measure.ts";

type Method = (...args: unknown[]) => unknown;
type Name = string | symbol;

/** The places of one container. */
export interface Places {
  read(key: unknown): unknown;
  write(key: unknown, part: unknown): void;
}

export interface Notes {
  /** Something was done that the notes do not cover. */
  lostTrack: boolean;
  /** What to give the handler for a part that it reads. */
  give(places: Places, key: unknown, part: unknown): unknown;
  /** Writes a part. */
  attach(places: Places, key: unknown, part: unknown): void;
  /** An array with no objects in it is used without its proxy. */
  expose(array: unknown[]): void;
}

export class FieldsView<Target extends object = object> implements ProxyHandler<Target>, Places {
  protected readonly notes: Notes;
  protected readonly target: Target;

  constructor(notes: Notes, target: Target) {
    this.notes = notes;
    this.target = target;
  }

  protected keyOf(name: Name): unknown {
    return name;
  }

  read(key: unknown): unknown {
    return this.target[key as keyof Target];
  }

  write(key: unknown, part: unknown): void {
    this.target[key as keyof Target] = part as never;
  }

  get(target: Target, name: Name, _view: unknown): unknown {
    const part = target[name as keyof Target];
    if (!isObject(part) || !Object.hasOwn(target, name)) return part;
    if (Object.isExtensible(target)) return this.notes.give(this, this.keyOf(name), part);
    // A proxy must give a frozen object's parts as they are.
    this.notes.lostTrack = true;
    return part;
  }

  set(target: Target, name: Name, part: unknown): boolean {
    if (isObject(part)) this.notes.attach(this, this.keyOf(name), part);
    else target[name as keyof Target] = part as never;
    return true;
  }

  defineProperty(target: Target, name: Name, descriptor: PropertyDescriptor): boolean {
    this.notes.lostTrack = true;
    return Reflect.defineProperty(target, name, descriptor);
  }
}

/** These pass over all of an array anyway, and are many times quicker without a proxy. */
const WHOLE_ARRAY_METHODS = new Set<Name>([
  ...["concat", "filter", "flatMap", "forEach", "includes", "indexOf", "join", "map", "reduce", "reverse"],
  ...["sort", "splice", "toReversed", "toSorted", "unshift", Symbol.iterator],
]);

export class ArrayView extends FieldsView<unknown[]> {
  /** An item's key is its index plus the number of shifts so far, which a later shift does not change. */
  private shifts = 0;

  protected override keyOf(name: Name): unknown {
    return typeof name === "string" && Number.isInteger(Number(name)) ? Number(name) + this.shifts : name;
  }

  override read(key: unknown): unknown {
    return super.read(typeof key === "number" ? key - this.shifts : key);
  }

  override write(key: unknown, part: unknown): void {
    super.write(typeof key === "number" ? key - this.shifts : key, part);
  }

  override get(items: unknown[], name: Name, view: unknown): unknown {
    const member = super.get(items, name, view);
    return typeof member === "function" ? this.method(name, member as Method, view) : member;
  }

  private method(name: Name, method: Method, view: unknown): Method {
    const { notes, target: items } = this;
    if (name === "push") {
      return (...parts) => {
        for (const part of parts) notes.attach(this, items.length + this.shifts, part);
        return items.length;
      };
    }
    if (name === "shift") {
      return () => {
        const first = notes.give(this, this.shifts++, items[0]);
        items.shift();
        return first;
      };
    }
    if (name === "slice") {
      return (...args) => {
        const slice = method.apply(items, args) as unknown[];
        return isFlat(slice) ? slice : method.apply(view, args);
      };
    }
    if (!WHOLE_ARRAY_METHODS.has(name) || !isFlat(items)) return method;
    notes.expose(items);
    return (...args) => {
      const result = method.apply(items, args);
      return result === items ? view : result;
    };
  }
}

type Collection = Map<unknown, unknown>;

/** For a map, or a set, which is taken as a map from each member to itself. */
export class CollectionView implements ProxyHandler<Collection>, Places {
  private readonly notes: Notes;
  private readonly target: Collection;

  constructor(notes: Notes, target: Collection) {
    this.notes = notes;
    this.target = target;
  }

  read(key: unknown): unknown {
    return this.target.get(key);
  }

  write(key: unknown, part: unknown): void {
    this.target.set(key, part);
  }

  get(target: Collection, name: Name, view: unknown): unknown {
    const member = target[name as keyof Collection];
    return typeof member === "function" ? this.method(name, member as Method, view) : member;
  }

  private method(name: Name, method: Method, view: unknown): unknown {
    const { target } = this;
    switch (name) {
      case "constructor":
        return method;
      case "has":
      case "delete":
      case "clear":
        return (key: unknown) => method.call(target, key);
      case "get":
        return (key: unknown) => this.partAt(key);
      case "set":
      case "add":
        return (key: unknown, part: unknown) => {
          if (name === "set") this.notes.attach(this, this.asKey(key), part);
          else method.call(target, this.asKey(key));
          return view;
        };
      case "keys":
        return () => this.walk((key) => key);
      case "values":
        return () => this.walk((key) => this.partAt(key));
      case "entries":
        return () => this.walk((key) => [key, this.partAt(key)]);
      case Symbol.iterator:
        return this.method(target instanceof Map ? "entries" : "keys", method, view);
      case "forEach":
        return (visit: Method, self: unknown) => {
          for (const key of target.keys()) visit.call(self, this.partAt(this.asKey(key)), key, view);
        };
      default:
        this.notes.lostTrack = true;
        return method.bind(target);
    }
  }

  private partAt(key: unknown): unknown {
    return this.target instanceof Map ? this.notes.give(this, key, this.read(key)) : key;
  }

  /** A key cannot be replaced where it stands. */
  private asKey(key: unknown): unknown {
    if (isObject(key)) this.notes.lostTrack = true;
    return key;
  }

  private *walk(pick: (key: unknown) => unknown): Generator<unknown> {
    for (const key of this.target.keys()) yield pick(this.asKey(key));
  }
}
