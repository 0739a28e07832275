import { inspect } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { refusal, type WeirflowError } from "./errors.ts";

export function badOption(message: string): WeirflowError {
  return refusal("BAD_OPTION", message);
}

/** A misspelled option would otherwise be a default that nobody chose. */
export function checkOptionNames(options: unknown, known: readonly string[], owner: string): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw badOption(`The options of ${owner} must be an object, not ${inspect(options)}.`);
  }
  const stray = Object.keys(options).find((name) => !known.includes(name));
  if (stray) throw badOption(`"${stray}" is not an option of ${owner}. It takes ${known.join(", ")}.`);
}

export function checkWholeNumber(value: unknown, what: string, min = 1, max = Infinity): number {
  if (Number.isSafeInteger(value) && (value as number) >= min && (value as number) <= max)
    return value as number;
  const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
  throw badOption(`${what} must be a whole number ${range}, not ${inspect(value)}.`);
}

export function checkChoice<Choice>(value: Choice, choices: readonly Choice[], what: string): Choice {
  if (choices.includes(value)) return value;
  throw badOption(
    `${what} must be ${choices.map((choice) => inspect(choice)).join(" or ")}, not ${inspect(value)}.`,
  );
}

export function checkSchema(schema: StandardSchemaV1 | undefined, what: string): void {
  if (schema === undefined || typeof schema?.["~standard"]?.validate === "function") return;
  throw badOption(`${what} must be a Standard Schema, such as one from Zod or Valibot.`);
}

const UNIT_BYTES: Record<string, number> = { k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 };

/** Bytes, or text such as `"64MB"` or `"2GB"`. */
export type Size = number | string;

export function toBytes(size: Size, what: string): number {
  const text = typeof size === "string" ? /^(\d+(?:\.\d+)?) ?(?:([kmg])i?)?b?$/i.exec(size) : null;
  const bytes = text ? Math.round(Number(text[1]) * (UNIT_BYTES[text[2]?.toLowerCase()] ?? 1)) : size;
  if (typeof bytes === "number" && Number.isSafeInteger(bytes) && bytes > 0) return bytes;
  throw badOption(`${what} must be bytes, or text such as "64MB" or "2GB", not ${inspect(size)}.`);
}
