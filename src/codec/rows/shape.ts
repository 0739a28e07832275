import type { Fields } from "../fields.ts";
import { isPrimitive } from "../model.ts";

/** What many records of a stream have in common. A `primitive` may be a number too, but need not be. */
export type Shape = "number" | "primitive" | "date" | { items: Shape } | { fields: [string, Shape][] };

/** A record with a longer array is not written as a row. */
export const MAX_ITEMS = 32;
const MAX_SLOTS = 1024;
const MAX_PARTS = 128;
const MAX_NAME_LENGTH = 200;

/** The shape of a value that is inside the value model, if it has one. */
export function shapeOf(value: unknown): Shape | undefined {
  const shape = describe(value, { partsLeft: MAX_PARTS });
  return shape && slotsOf(shape) <= MAX_SLOTS ? shape : undefined;
}

/** No value of the shape takes more numbers than this. */
export function slotsOf(shape: Shape): number {
  if (typeof shape === "string") return 1;
  if ("items" in shape) return 1 + MAX_ITEMS * slotsOf(shape.items);
  return shape.fields.reduce((sum, [, field]) => sum + slotsOf(field), 0);
}

function describe(value: unknown, budget: { partsLeft: number }): Shape | undefined {
  if (budget.partsLeft-- <= 0) return undefined;
  if (isPrimitive(value)) return typeof value === "number" ? "number" : "primitive";
  const type = (value as object).constructor;
  if (type === Date) return "date";
  if (type === Array) return describeArray(value as unknown[], budget);
  if (type !== Object) return undefined;
  const fields: [string, Shape][] = [];
  for (const name in value as Fields) {
    const field = describe((value as Fields)[name], budget);
    if (field === undefined || name.length > MAX_NAME_LENGTH) return undefined;
    fields.push([name, field]);
  }
  return { fields };
}

function describeArray(array: unknown[], budget: { partsLeft: number }): Shape | undefined {
  if (array.length === 0 || array.length > MAX_ITEMS) return undefined;
  if (array.every((item) => typeof item === "number")) return { items: "number" };
  const items = array.every(isPrimitive) ? "primitive" : describe(array[0], budget);
  return items && { items };
}
