// The proxy handlers for a large value's objects and arrays, one of each for each container and call.

import { types } from "node:util";
import { isFlat, isObject } from "./measure.ts";
import type { Notes, Places, Rearranged } from "./notes.ts";
import { picking } from "./picking.ts";

type Method = (...args: unknown[]) => unknown;
type Name = string | symbol;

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

  set(target: Target, name: Name, part: unknown, _view: unknown): boolean {
    if (isObject(part)) this.notes.attach(this, this.keyOf(name), part);
    else target[name as keyof Target] = part as never;
    return true;
  }

  defineProperty(target: Target, name: Name, descriptor: PropertyDescriptor): boolean {
    this.notes.lostTrack = true;
    return Reflect.defineProperty(target, name, descriptor);
  }
}

/** A class's getters and setters must reach the fields through the proxy, as its methods do. */
export class InstanceView extends FieldsView {
  override get(target: object, name: Name, view: unknown): unknown {
    return Object.hasOwn(target, name) ? super.get(target, name, view) : Reflect.get(target, name, view);
  }

  override set(target: object, name: Name, part: unknown, view: unknown): boolean {
    const isInherited = !Object.hasOwn(target, name) && name in target;
    return isInherited ? Reflect.set(target, name, part, view) : super.set(target, name, part, view);
  }
}

/** These pass over all of an array anyway, and are many times quicker without a proxy. */
const WHOLE_ARRAY_METHODS = new Set<Name>([
  ...["concat", "filter", "flatMap", "forEach", "join", "map", "reduce"],
  ...["sort", "toReversed", "toSorted"],
]);

export class ArrayView extends FieldsView<unknown[]> implements Rearranged {
  /** An item's key is its index plus the number of shifts so far, which a later shift does not change. */
  private shifts = 0;
  /** The items before this key are where they were when they were noted. */
  private movedFrom = Number.POSITIVE_INFINITY;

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

  revisit(own: (part: object) => unknown): void {
    const items = this.target;
    for (let i = Math.max(this.movedFrom - this.shifts, 0); i < items.length; i++) {
      const part = items[i];
      if (isObject(part)) items[i] = own(part);
    }
  }

  private rearrange(from: number, added: unknown[]): void {
    this.movedFrom = Math.min(this.movedFrom, from + this.shifts);
    this.notes.rearrange(this, added);
  }

  private method(name: Name, method: Method, view: unknown): Method {
    const { notes, target: items } = this;
    const onItems: Method = (...args) => {
      const result = method.apply(items, args);
      return result === items ? view : result;
    };
    switch (name) {
      case "push":
        return (...parts) => {
          for (const part of parts) notes.attach(this, items.length + this.shifts, part);
          return items.length;
        };
      case "shift":
        return () => {
          const first = notes.give(this, this.shifts++, items[0]);
          items.shift();
          return first;
        };
      // Through the proxy, each item that these move would be noted and copied.
      case "unshift":
      case "reverse":
        return (...parts) => {
          this.rearrange(0, parts);
          return onItems(...parts);
        };
      case "splice":
        return (...args) => {
          const start = Math.trunc(Number(args[0])) || 0;
          this.rearrange(start < 0 ? items.length + start : Math.min(start, items.length), args.slice(2));
          return (onItems(...args) as unknown[]).map((part) => notes.give(this, undefined, part));
        };
      case "slice":
        return (...args) => {
          const slice = onItems(...args) as unknown[];
          return isFlat(slice) ? slice : method.apply(view, args);
        };
      case "includes":
      case "indexOf":
      case "lastIndexOf":
        return (...args) => method.apply(types.isProxy(args[0]) ? view : items, args);
      case Symbol.iterator:
        return () => picking(items.keys(), (i) => notes.give(this, i + this.shifts, items[i]));
      default:
        if (!WHOLE_ARRAY_METHODS.has(name) || !isFlat(items)) return method;
        notes.expose(items);
        return onItems;
    }
  }
}
