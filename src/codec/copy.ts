import { specialize } from "../base/specialize.ts";
import { classOf, type RegisteredClass, rebuild } from "./classes.ts";
import { type Fields, setField } from "./fields.ts";
import {
  fieldSource,
  flatSource,
  generate,
  generateOnce,
  literalSource,
  placeScope,
  visitSource,
} from "./generate.ts";
import { type Binary, binaryTypeOf, bytesOf, Guard, isPrimitive, toBinary } from "./model.ts";
import { createSite, type Flat, type Place, type Visit, type Walk } from "./site.ts";

export interface CopierOptions {
  /** Cuts strings loose from any longer string that they pin, for values that are kept long. */
  detach?: boolean;
}

/** What a copy does with each string: `detach`, or nothing. */
type Detach = ((text: string) => string) | undefined;

/** A deep copy that refuses what is outside the value model. Make one for each call site. */
export function createCopier(options: CopierOptions = {}): <T>(value: T) => T {
  const cut = options.detach ? detach : undefined;
  return specialize(copier)(createSite(copyWalk(cut)), Guard, cut);
}

function copier(root: Place<Detach>, NewGuard: typeof Guard, cut: Detach) {
  return <T>(value: T): T => {
    if (root.flat !== undefined && value?.constructor === Object) {
      const copy = root.flat(value, cut);
      if (copy !== undefined) return copy as T;
    }
    if (typeof value === "number") return value;
    if (typeof value === "string") return cut === undefined ? value : (cut(value) as T);
    if (typeof value === "boolean" || value === undefined || value === null) return value;
    const guard = new NewGuard(value);
    return (root.hot !== undefined ? root.hot(value, guard, 0, cut) : root.visit(value, guard, 0, cut)) as T;
  };
}

/** V8 copies a shorter substring; from here on it points into the parent. */
export const SHORTEST_SLICE = 13;

/** An equal string that keeps no longer string alive. */
export function detach(text: string): string {
  // A join is one piece of fresh memory, which V8 also compares several times faster than a slice.
  return text.length < SHORTEST_SLICE ? text : [text[0], text.slice(1)].join("");
}

function copyWalk(cut: Detach): Walk<Detach> {
  /** Source that turns a variable into its copy. */
  const copySource = (variable: string, place: string) => `
    if (typeof ${variable} === "number") {}
    else if (typeof ${variable} === "string") { ${cut ? `${variable} = out(${variable});` : ""} }
    else if (typeof ${variable} !== "boolean" && ${variable} != null && typeof ${variable} !== "bigint") {
      ${variable} = ${visitSource(place, variable)};
    }`;

  const tupleSource = (length: number) => {
    const items = Array.from({ length }, (_, i) => `v${i}`);
    return `if (length === ${length}) {
      let ${items.map((item, i) => `${item} = value[${i}]`)};
      if (${items.map((item) => `${item} !== undefined`).join(" && ")}) {
        ${items.map((item) => copySource(item, "inner")).join("")}
        return [${items}];
      }
    }`;
  };

  return {
    general: copyPart,
    date: (value) => new Date((value as Date).getTime()),
    array: (inner) =>
      generate<Visit<Detach>>(
        { inner },
        `function copyArray(value, guard, depth, out) {
          const length = value.length;
          guard.count(length);
          ${tupleSource(2)}
          ${tupleSource(3)}
          const copy = value.slice();
          for (let i = 0; i < length; i++) {
            let item = copy[i];
            if (typeof item === "number" || item === undefined) continue;
            ${copySource("item", "inner")}
            copy[i] = item;
          }
          return copy;
        }`,
      ),
    flat: (names) =>
      generateOnce<Flat<Detach>>(
        `function copyFlat(value, out) {
          ${flatSource(names)}
          ${cut ? names.map((_, i) => `if (typeof v${i} === "string") v${i} = out(v${i});`).join(" ") : ""}
          return ${literalSource(names)};
        }`,
      ),
    record: (names, fields) =>
      generate<Visit<Detach>>(
        placeScope(fields),
        `function copyRecord(value, guard, depth, out) {
          guard.count(${names.length});
          ${names.map((name, i) => `let v${i} = ${fieldSource(name)}; ${copySource(`v${i}`, `place${i}`)}`).join("\n")}
          return ${literalSource(names)};
        }`,
      ),
  };
}

function copyInner(value: unknown, guard: Guard, depth: number, cut: Detach, inner?: Place<Detach>): unknown {
  return inner && !isPrimitive(value)
    ? inner.visit(value, guard, depth + 1, cut)
    : copyPart(value, guard, depth + 1, cut);
}

function copyPart(value: unknown, guard: Guard, depth: number, cut: Detach, inner?: Place<Detach>): unknown {
  if (isPrimitive(value)) return cut && typeof value === "string" ? cut(value) : value;
  const kind = guard.kindOf(value, depth);
  switch (kind) {
    case "object":
    case "bare": {
      const fields: Fields = kind === "object" ? {} : Object.create(null);
      for (const name of guard.namesOf(value as object)) {
        setField(fields, name, copyInner((value as Fields)[name], guard, depth, cut, inner));
      }
      return fields;
    }
    case "array": {
      const items = value as unknown[];
      const copy: unknown[] = [];
      for (let i = 0; i < items.length; i++) {
        const item = items[i];
        if (item !== undefined || i in items) copy[i] = copyInner(item, guard, depth, cut, inner);
      }
      if (copy.length < items.length) copy.length = items.length;
      return copy;
    }
    case "date":
      return new Date((value as Date).getTime());
    case "map": {
      const map = new Map();
      for (const [key, item] of value as Map<unknown, unknown>) {
        map.set(copyInner(key, guard, depth, cut, inner), copyInner(item, guard, depth, cut, inner));
      }
      return map;
    }
    case "set": {
      const set = new Set();
      for (const item of value as Set<unknown>) set.add(copyInner(item, guard, depth, cut, inner));
      return set;
    }
    case "binary":
      return toBinary(binaryTypeOf(value as Binary), bytesOf(value as Binary));
    case "instance": {
      const saved = (classOf(value as object) as RegisteredClass).encode(value as object);
      return rebuild(value as object, copyInner(saved, guard, depth, cut, inner));
    }
  }
}
