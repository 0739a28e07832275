import type { Fields } from "../../codec/fields.ts";

/** Copying this much takes a few microseconds. The unit is one item of an array. */
const LARGE_WORK = 2048;
const ENTRY_WORK = 4;
const OBJECT_WORK = 4;
const BYTES_PER_WORK = 16;
/** An object with more properties than this is large. */
export const MAX_FIELDS = LARGE_WORK / ENTRY_WORK;

/** Remembered, because even starting to list a dictionary's keys takes time for each. */
const large = new WeakSet<object>();

export function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

/** `opaque` is an instance of a registered class, which may have private parts, or what cannot be stored. */
export function formOf(value: object): "fields" | "array" | "map" | "set" | "leaf" | "opaque" {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null) return "fields";
  if (prototype === Array.prototype) return "array";
  if (prototype === Map.prototype) return "map";
  if (prototype === Set.prototype) return "set";
  return prototype === Date.prototype || isBinary(value) ? "leaf" : "opaque";
}

function isBinary(value: object): value is ArrayBuffer | ArrayBufferView {
  return ArrayBuffer.isView(value) || value instanceof ArrayBuffer;
}

/** Whether it is certain to hold no other object. */
export function isFlat(value: object): boolean {
  switch (formOf(value)) {
    case "fields":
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
      return false;
  }
}

/** Whether it is a container that is too large to check or copy after each call. */
export function isLarge(value: object): boolean {
  if (large.has(value)) return true;
  const form = formOf(value);
  if (form === "leaf" || form === "opaque" || workLeft(value, LARGE_WORK) >= 0) return false;
  large.add(value);
  return true;
}

export function isKnownLarge(value: object): boolean {
  return large.has(value);
}

function workLeft(value: object, budget: number): number {
  let left = budget - OBJECT_WORK;
  if (Array.isArray(value)) {
    left -= value.length;
    for (let i = 0; i < value.length && left >= 0; i++)
      if (isObject(value[i])) left = workLeft(value[i], left);
  } else if (value instanceof Map || value instanceof Set) {
    left -= value.size * ENTRY_WORK;
    for (const item of value.values()) {
      if (left < 0) break;
      if (isObject(item)) left = workLeft(item, left);
    }
  } else if (isBinary(value)) {
    left -= Math.floor(value.byteLength / BYTES_PER_WORK);
  } else {
    for (const name in value) {
      left -= ENTRY_WORK;
      if (left < 0) break;
      const item = (value as Fields)[name];
      if (isObject(item)) left = workLeft(item, left);
    }
  }
  return left;
}
