import { inspect } from "node:util";

export const WHOLE = {
  depth: null,
  breakLength: Infinity,
  compact: true,
  maxArrayLength: null,
  maxStringLength: null,
};

/** A value as Node shows it, on one line and with nothing left out. */
export function inspectWhole(value: unknown): string {
  return inspect(value, WHOLE);
}
