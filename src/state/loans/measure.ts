import { classOf } from "../../codec/classes.ts";
import type { Fields } from "../../codec/fields.ts";

/** Looking through this much takes a few microseconds. The unit is one item of an array. */
const LARGE_WORK = 2048;
const ENTRY_WORK = 4;
const OBJECT_WORK = 16;
const BYTES_PER_WORK = 2;
/** An object with more properties than this is large. */
export const MAX_FIELDS = LARGE_WORK / ENTRY_WORK;

/** Remembered, because even starting to list a dictionary's keys takes time for each. */
const large = new WeakSet<object>();
const sketches = new WeakSet<object>();

export function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

/**
 * An `instance` is of a class that is saved as its fields. `opaque` is one of a class with an `encode`, which
 * may have private parts, or what cannot be stored.
 */
export function formOf(value: object): "fields" | "instance" | "array" | "map" | "set" | "leaf" | "opaque" {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Array.prototype) return "array";
  if (prototype === Object.prototype || prototype === null) return "fields";
  if (prototype === Map.prototype) return "map";
  if (prototype === Set.prototype) return "set";
  if (prototype === Date.prototype || isBinary(value)) return "leaf";
  return classOf(value)?.byFields ? "instance" : "opaque";
}

function isBinary(value: object): value is ArrayBuffer | ArrayBufferView {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/** Whether it holds no other object. */
export function isFlat(value: object): boolean {
  switch (formOf(value)) {
    case "fields":
    case "instance":
      for (const name in value) if (isObject((value as Fields)[name])) return false;
      return true;
    case "array":
      return !(value as unknown[]).some(isObject);
    case "map":
      for (const [key, item] of value as Map<unknown, unknown>)
        if (isObject(key) || isObject(item)) return false;
      return true;
    case "set":
      for (const item of value as Set<unknown>) if (isObject(item)) return false;
      return true;
    case "leaf":
      return true;
    case "opaque":
      return isSketch(value);
  }
}

/** Whether an opaque instance is saved as a large mass of primitives, as a Bloom filter is. A yes is final. */
function isSketch(value: object): boolean {
  if (sketches.has(value)) return true;
  const saved = classOf(value)?.encode(value);
  const isWrapper = isObject(saved) && ["fields", "array"].includes(formOf(saved));
  const parts = isWrapper ? Object.values(saved) : [saved];
  if (parts.reduce((work: number, part) => work + massOf(part), 0) < LARGE_WORK) return false;
  sketches.add(value);
  return true;
}

/** Minus infinity for what holds objects. */
function massOf(part: unknown): number {
  if (!isObject(part)) return typeof part === "string" ? 1 + part.length / BYTES_PER_WORK : 1;
  if (isBinary(part)) return part.byteLength / BYTES_PER_WORK;
  if (formOf(part) === "opaque" || !isFlat(part)) return Number.NEGATIVE_INFINITY;
  return part instanceof Map || part instanceof Set ? part.size * ENTRY_WORK : Object.values(part).length;
}

/**
 * The objects inside a value, each before its own. `undefined` for a container that is too large to look
 * through in each call.
 */
export function partsOf(value: object): object[] | undefined {
  if (large.has(value)) return undefined;
  const parts: object[] = [];
  if (collect(value, parts, LARGE_WORK) >= 0) return parts;
  if (formOf(value) === "opaque") return [];
  large.add(value);
  return undefined;
}

/** Returns what is left of the budget. */
function collect(value: object, parts: object[], budget: number): number {
  let left = budget - OBJECT_WORK;
  if (Array.isArray(value)) {
    left -= value.length;
    for (let i = 0; i < value.length && left >= 0; i++) {
      if (isObject(value[i])) left = collectPart(value[i], parts, left);
    }
  } else if (value instanceof Map || value instanceof Set) {
    left -= value.size * ENTRY_WORK;
    if (value instanceof Set || left < 0) return left;
    for (const item of value.values()) if (left >= 0 && isObject(item)) left = collectPart(item, parts, left);
  } else if (!isBinary(value)) {
    for (const name in value) {
      left -= ENTRY_WORK;
      if (left < 0) break;
      const item = (value as Fields)[name];
      if (isObject(item)) left = collectPart(item, parts, left);
    }
  }
  return left;
}

function collectPart(part: object, parts: object[], budget: number): number {
  parts.push(part);
  return collect(part, parts, budget);
}
