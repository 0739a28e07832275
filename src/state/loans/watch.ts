import type { Admit } from "../admit.ts";
import { formOf, isFlat, isLarge, isObject } from "./measure.ts";

type Method = (...args: unknown[]) => unknown;
type Indexed = Record<string | symbol, unknown>;

/** The places of one container. */
interface Places {
  read(key: unknown): unknown;
  write(key: unknown, value: unknown): void;
}

/** These pass over all of an array anyway, and are many times quicker without a proxy. */
const WHOLE_ARRAY_METHODS = new Set<string | symbol>([
  ...["concat", "filter", "flatMap", "forEach", "includes", "indexOf", "join", "map", "reduce", "reverse"],
  ...["sort", "splice", "toReversed", "toSorted", "unshift", Symbol.iterator],
]);

/**
 * One call's use of a large value. Its large containers are handed out behind proxies, which note the
 * small parts that are read and the objects that are attached. Only those need a look when the call ends.
 */
export class Watch {
  /** Something was done that the notes do not cover. */
  private lostTrack = false;
  private ended = false;
  /** What the handler has been given for each object that it has reached or attached. */
  private readonly given = new Map<object, object>();
  private readonly notes: { places: Places; key: unknown; part: object; attached: boolean }[] = [];
  /** Arrays that had no objects when a method was let at them. */
  private readonly exposed = new Set<unknown[]>();

  /** The proxy for a large container. */
  view(target: object): object {
    const form = formOf(target);
    const traps =
      form === "map" || form === "set"
        ? this.collectionTraps(target as Map<unknown, unknown>, form === "map")
        : this.fieldTraps(target as Indexed);
    const view = new Proxy(target, traps);
    this.given.set(target, view);
    return view;
  }

  /** Puts copies in place of the parts that may be shared. Returns false if the whole value must be copied. */
  end(copy: Admit): boolean {
    this.ended = true;
    if (this.lostTrack) return false;
    for (const array of this.exposed) if (!isFlat(array)) return false;
    try {
      for (const { places, key, part, attached } of this.notes)
        if (places.read(key) === part && (attached || !isFlat(part))) places.write(key, copy(part));
      return true;
    } catch {
      // Copying the whole value refuses it again, with its full path.
      return false;
    }
  }

  private give(places: Places, key: unknown, part: unknown): unknown {
    if (!isObject(part) || this.ended) return part;
    const given = this.given.get(part);
    if (given !== undefined) return given;
    if (!this.lostTrack && isLarge(part)) return this.view(part);
    this.given.set(part, part);
    this.notes.push({ places, key, part, attached: false });
    return part;
  }

  private attach(places: Places, key: unknown, part: unknown): void {
    if (isObject(part)) {
      const before = places.read(key);
      if (isObject(before) && this.given.get(before) === part) return;
      if (!this.given.has(part)) this.given.set(part, part);
      this.notes.push({ places, key, part, attached: true });
    }
    places.write(key, part);
  }

  private fieldTraps(target: Indexed): ProxyHandler<object> {
    const array = Array.isArray(target) ? (target as unknown[]) : undefined;
    // An item is noted by its index plus the number of shifts so far, which a later shift does not change.
    let shifts = 0;
    const keyOf = (name: string | symbol) =>
      array && typeof name === "string" && /^\d+$/.test(name) ? Number(name) + shifts : name;
    const nameOf = (key: unknown) => (typeof key === "number" ? key - shifts : key) as string;
    const places: Places = {
      read: (key) => target[nameOf(key)],
      write(key, value) {
        target[nameOf(key)] = value;
      },
    };
    const arrayMethod = (items: unknown[], name: string | symbol, method: Method): Method => {
      if (name === "push") {
        return (...parts) => {
          for (const part of parts) this.attach(places, items.length + shifts, part);
          return items.length;
        };
      }
      if (name === "shift") {
        return () => {
          const first = this.give(places, shifts++, items[0]);
          items.shift();
          return first;
        };
      }
      if (name === "slice") {
        return (...args) => {
          const slice = method.apply(items, args) as unknown[];
          return isFlat(slice) ? slice : method.apply(this.given.get(items), args);
        };
      }
      if (!WHOLE_ARRAY_METHODS.has(name) || !isFlat(items)) return method;
      this.exposed.add(items);
      return (...args) => {
        const result = method.apply(items, args);
        return result === items ? this.given.get(items) : result;
      };
    };
    // Both ways to freeze, and to write without `set`.
    const untracked =
      <Args extends unknown[]>(act: (...args: Args) => boolean) =>
      (...args: Args) => {
        this.lostTrack = true;
        return act(...args);
      };
    return {
      get: (_, name) => {
        const part = target[name];
        if (typeof part === "function" && array) return arrayMethod(array, name, part as Method);
        if (!isObject(part) || !Object.hasOwn(target, name)) return part;
        // A proxy must give a frozen object's parts as they are.
        return this.lostTrack && !Object.isExtensible(target) ? part : this.give(places, keyOf(name), part);
      },
      set: (_, name, part) => {
        if (isObject(part)) this.attach(places, keyOf(name), part);
        else target[name] = part;
        return true;
      },
      defineProperty: untracked(Reflect.defineProperty),
      preventExtensions: untracked(Reflect.preventExtensions),
    };
  }

  /** A set is taken as a map from each member to itself. */
  private collectionTraps(target: Map<unknown, unknown>, isMap: boolean): ProxyHandler<object> {
    const places: Places = { read: (key) => target.get(key), write: (key, part) => target.set(key, part) };
    // A key cannot be replaced where it stands.
    const asKey = (key: unknown) => {
      if (isObject(key)) this.lostTrack = true;
      return key;
    };
    const partAt = (key: unknown) => (isMap ? this.give(places, key, target.get(key)) : key);
    function* walk<T>(pick: (key: unknown) => T): Generator<T> {
      for (const key of target.keys()) yield pick(asKey(key));
    }
    const entries = () => walk((key) => [key, partAt(key)]);
    const methodFor = (name: string | symbol, method: Method, view: object): unknown => {
      switch (name) {
        case "constructor":
          return method;
        case "has":
        case "delete":
        case "clear":
          return (key: unknown) => method.call(target, key);
        case "get":
          return partAt;
        case "set":
        case "add":
          return (key: unknown, part: unknown) => {
            if (isMap) this.attach(places, asKey(key), part);
            else method.call(target, asKey(key));
            return view;
          };
        case "keys":
          return () => walk((key) => key);
        case "values":
          return () => walk(partAt);
        case "entries":
          return entries;
        case Symbol.iterator:
          return isMap ? entries : () => walk(partAt);
        case "forEach":
          return (visit: Method, self: unknown) => {
            for (const [key, part] of entries()) visit.call(self, part, key, view);
          };
        default:
          this.lostTrack = true;
          return method.bind(target);
      }
    };
    return {
      get(_, name, view) {
        const member = Reflect.get(target, name);
        return typeof member === "function" ? methodFor(name, member, view) : member;
      },
    };
  }
}
