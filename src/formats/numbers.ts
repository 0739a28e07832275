import { BadRecord } from "./format.ts";

export type DecimalMark = "." | ",";

export const POWERS_OF_TEN: readonly number[] = Array.from({ length: 23 }, (_, power) =>
  Number(`1e${power}`),
);

/** Digits, perhaps in groups of three (or India's two), then perhaps a fraction and an exponent. */
const SPELLINGS: Record<DecimalMark, RegExp> = {
  ".": /^([+-]?)(\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?(e[+-]?\d+)?$/i,
  ",": /^([+-]?)(\d*|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,(\d+))?(e[+-]?\d+)?$/i,
};

/** Whether the number read from these digits is that integer, or at least prints as it. */
function isExactInteger(digits: string): boolean {
  const value = Number(digits);
  if (Number.isSafeInteger(value)) return true;
  return Number.isFinite(value) && (String(value) === digits || BigInt(value) === BigInt(digits));
}

/** The usual spellings, without allocating. NaN for any other. `mark` is the decimal mark's byte. */
export function readPlainNumber(bytes: Uint8Array, start: number, end: number, mark: number): number {
  const negative = start < end && bytes[start] === 45;
  const first = negative ? start + 1 : start;
  if (first >= end) return Number.NaN;
  if (end - first > 15) return readLongFraction(bytes, start, end, mark);
  let digits = 0;
  let point = -1;
  for (let at = first; at < end; at++) {
    const char = bytes[at];
    if (char >= 48 && char <= 57) digits = digits * 10 + (char - 48);
    else if (char === mark && point < 0 && at > first && at + 1 < end) point = at;
    else return Number.NaN;
  }
  // Up to 15 digits and a power of ten are both exact, so their quotient is rounded correctly.
  if (point >= 0) digits /= POWERS_OF_TEN[end - point - 1];
  return negative ? -digits : digits;
}

/** A fraction of up to 18 digits, as programs print. NaN for any other spelling, or if its rounding is too close to call. */
export function readLongFraction(bytes: Uint8Array, start: number, end: number, mark: number): number {
  const first = bytes[start] === 45 ? start + 1 : start;
  let high = 0;
  let low = 0;
  let lowDigits = 0;
  let point = -1;
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - 48;
    if (digit < 0 || digit > 9) {
      if (bytes[at] !== mark || point >= 0) return Number.NaN;
      point = at;
    } else if (high < 1e8) high = high * 10 + digit;
    else if (++lowDigits > 9) return Number.NaN;
    else low = low * 10 + digit;
  }
  const scale = end - point - 1;
  if (point <= first || point - first > 15 || scale === 0 || scale >= POWERS_OF_TEN.length) return Number.NaN;
  const value = quotient(high * POWERS_OF_TEN[lowDigits], low, POWERS_OF_TEN[scale]);
  return first > start ? -value : value;
}

/** `(high + low) / power`, of exact terms. A first guess is corrected by its remainder, which Dekker's product finds. */
function quotient(high: number, low: number, power: number): number {
  const sum = high + low;
  const guess = sum / power;
  const product = guess * power;
  const a = upperHalf(guess);
  const b = upperHalf(power);
  const lost = a * b - product + a * (power - b) + (guess - a) * b + (guess - a) * (power - b);
  const correction = (sum - product - lost + (low - (sum - high))) / power;
  const value = guess + correction * (1 + 1e-9);
  return value === guess + correction * (1 - 1e-9) ? value : Number.NaN;
}

function upperHalf(value: number): number {
  const scaled = value * (2 ** 27 + 1);
  return scaled - (scaled - value);
}

/** The cell under each decimal mark, as JavaScript would spell it. */
export function numberReadings(cell: string): Record<DecimalMark, string | undefined> {
  const text = /^-?[\d.,]*$/.test(cell)
    ? cell
    : cell
        .trim()
        .replace("\u2212", "-")
        .replace(/[\uff0b-\uff19]/g, (fullWidth) => fullWidth.normalize("NFKC"))
        .replace(/[\u00a0\u202f\u2009]/g, " ")
        // As accountants write negative numbers.
        .replace(/^\(([\d.,].*)\)$|^([\d.,].*)-$/, "-$1$2");
  return { ".": plainSpelling(text, "."), ",": plainSpelling(text, ",") };
}

function plainSpelling(text: string, mark: DecimalMark): string | undefined {
  const [, sign, whole, fraction, exponent = ""] = SPELLINGS[mark].exec(text) ?? [];
  if (!whole && !fraction) return undefined;
  return `${sign === "-" ? "-" : ""}${whole.replace(/\D/g, "")}${fraction ? `.${fraction}` : ""}${exponent}`;
}

export function toNumber(plain: string): number {
  const value = Number(plain);
  const integer = /^(-?\d+)(?:\.0+)?$/.exec(plain)?.[1];
  if (!Number.isFinite(value) || (integer !== undefined && !isExactInteger(integer))) {
    throw new BadRecord('is too large for a JavaScript number; read the column as "bigint" or "string"');
  }
  return value;
}
