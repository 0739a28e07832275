import { formatDuration } from "../../base/format.ts";

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const EXACT = new Intl.NumberFormat("en", {
  maximumFractionDigits: 3,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});

/** Neither shows as 0 what is not. */
export const compact = (value: number): string => COMPACT.format(value);
export const exact = (value: number): string =>
  value !== 0 && Math.abs(value) < 1e-6 ? value.toExponential(2) : EXACT.format(value);

/** For a time that is counting up. */
export const elapsed = (ms: number): string => (ms < 1000 ? "under 1 s" : formatDuration(ms - (ms % 1000)));

/** In UTC, as event times are, and with the date unless that is today's. */
export function clock(time: number): string {
  const [date, hours] = new Date(time).toISOString().split(/[T.]/);
  return `${new Date().toISOString().startsWith(date) ? "" : `${date} `}${hours} UTC`;
}
