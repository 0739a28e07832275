import { inspect } from "node:util";
import { badOption } from "./options.ts";

/** Milliseconds, or text such as `"500ms"`, `"10s"`, `"5m"`, `"1h"` or `"7d"`. */
export type Duration = number | string;

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** `what` names the option in the error. */
export function toMs(
  duration: Duration,
  what: string,
  range: "positive" | "non-negative" | "any" = "non-negative",
): number {
  const text = typeof duration === "string" ? /^(-?\d+(?:\.\d+)?) ?(ms|s|m|h|d)?$/.exec(duration) : null;
  const ms = text ? Number(text[1]) * UNIT_MS[text[2] ?? "ms"] : duration;
  if (typeof ms !== "number" || !Number.isFinite(ms)) {
    throw badOption(
      `${what} must be milliseconds or text such as "500ms", "10s", "5m", "1h" or "7d", not ${inspect(duration)}.`,
    );
  }
  if ((range === "positive" && ms <= 0) || (range === "non-negative" && ms < 0)) {
    throw badOption(`${what} must be ${range}, not ${inspect(duration)}.`);
  }
  return ms;
}
