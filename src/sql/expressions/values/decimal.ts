// A decimal is its plain text, with as many digits after the point as its scale. Libraries drop that scale,
// which decides how Postgres prints and divides. Sums and products that fit a safe integer need no bigint.
import { divisionByZero, invalidText, valueError } from "./errors.ts";

/** Postgres's limits. */
const MAX_WHOLE_DIGITS = 131_072;
const MAX_SCALE = 16_383;
const POWERS_OF_TEN = Array.from({ length: 23 }, (_, power) => Number(`1e${power}`));
const BIG_POWERS_OF_TEN = Array.from({ length: 40 }, (_, power) => 10n ** BigInt(power));

export function decimalOutOfRange(): never {
  throw valueError("The value has more digits than a decimal can hold.");
}

export function scaleOf(decimal: string): number {
  for (let at = decimal.length - 1; at > 0; at--) {
    if (decimal.charCodeAt(at) === 46) return decimal.length - 1 - at;
  }
  return 0;
}

/** The digits as a whole number, and how many of them follow the point. */
export function toScaled(decimal: string): [units: bigint, scale: number] {
  return [BigInt(decimal.replace(".", "")), scaleOf(decimal)];
}

export function fromScaled(units: bigint | number, scale: number): string {
  if (typeof units === "number" && scale > 0 && scale < 9) {
    // Two small integers become text sooner than one large one.
    const size = Math.abs(units);
    const whole = Math.floor(size / POWERS_OF_TEN[scale]);
    const fraction = `${size - whole * POWERS_OF_TEN[scale]}`.padStart(scale, "0");
    return units < 0 ? `-${whole}.${fraction}` : `${whole}.${fraction}`;
  }
  const digits = String(units < 0 ? -units : units).padStart(scale + 1, "0");
  if (digits.length - scale > MAX_WHOLE_DIGITS || scale > MAX_SCALE) decimalOutOfRange();
  const text = scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
  return units < 0 ? `-${text}` : text;
}

/** The digits as a whole number, or NaN if there may be too many. */
function smallUnits(decimal: string): number {
  if (decimal.length > 15) return Number.NaN;
  let units = 0;
  for (let at = 0; at < decimal.length; at++) {
    const digit = decimal.charCodeAt(at) - 48;
    if (digit >= 0) units = units * 10 + digit;
  }
  return decimal.charCodeAt(0) === 45 ? -units : units;
}

export function tenTo(power: number): bigint {
  return BIG_POWERS_OF_TEN[power] ?? 10n ** BigInt(power);
}

function unitsAt(decimal: string, scale: number): bigint {
  const [units, own] = toScaled(decimal);
  return units * tenTo(scale - own);
}

export function parseDecimal(text: string): string {
  if (/^(0|-?[1-9]\d{0,99})(\.\d{1,99})?$/.test(text)) return text;
  const plain = text.trim().replace(/(?<=\d)_(?=\d)/g, "");
  const [, whole, fraction = "", exponent = "0"] =
    /^(?=[+-]?\.?\d)([+-]?\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(plain) ?? [];
  if (whole === undefined) throw invalidText(text, "a decimal");
  if (Math.max(Math.abs(Number(exponent)), plain.length) > MAX_WHOLE_DIGITS + MAX_SCALE) decimalOutOfRange();
  const scale = fraction.length - Number(exponent);
  return fromScaled(BigInt(whole + fraction) * tenTo(Math.max(0, -scale)), Math.max(0, scale));
}

/** Postgres keeps 15 digits of a double. */
export function decimalOfDouble(value: number): string {
  return trimScale(parseDecimal(value.toPrecision(15)));
}

export function trimScale(decimal: string): string {
  if (!decimal.endsWith("0") || !decimal.includes(".")) return decimal;
  let end = decimal.length;
  while (decimal[end - 1] === "0") end--;
  return decimal.slice(0, decimal[end - 1] === "." ? end - 1 : end);
}

export function signOf(decimal: string): number {
  return decimal[0] === "-" ? -1 : /[1-9]/.test(decimal) ? 1 : 0;
}

export function negate(decimal: string): string {
  return decimal[0] === "-" ? decimal.slice(1) : signOf(decimal) === 0 ? decimal : `-${decimal}`;
}

export function absolute(decimal: string): string {
  return decimal[0] === "-" ? decimal.slice(1) : decimal;
}

export function compareDecimals(a: string, b: string): number {
  if (a === b) return 0;
  // Each quotient is the nearest double, and rounding keeps order.
  const difference = smallUnits(a) / POWERS_OF_TEN[scaleOf(a)] - smallUnits(b) / POWERS_OF_TEN[scaleOf(b)];
  return Number.isNaN(difference)
    ? Math.sign(Number(a) - Number(b)) || signOf(add(a, negate(b)))
    : difference;
}

export function add(a: string, b: string): string {
  const scaleA = scaleOf(a);
  const scaleB = scaleOf(b);
  const scale = Math.max(scaleA, scaleB);
  const x = smallUnits(a) * POWERS_OF_TEN[scale - scaleA];
  const y = smallUnits(b) * POWERS_OF_TEN[scale - scaleB];
  const fits = Math.abs(x) + Math.abs(y) <= Number.MAX_SAFE_INTEGER;
  return fromScaled(fits ? x + y : unitsAt(a, scale) + unitsAt(b, scale), scale);
}

export function multiply(a: string, b: string): string {
  const product = smallUnits(a) * smallUnits(b);
  const fits = Math.abs(product) <= Number.MAX_SAFE_INTEGER;
  return fromScaled(fits ? product : toScaled(a)[0] * toScaled(b)[0], scaleOf(a) + scaleOf(b));
}

/** Multiplies integers by one decimal, which is read once. */
export function multiplier(factor: string): (integer: number) => string {
  const [units, scale] = [smallUnits(factor), scaleOf(factor)];
  return (integer) =>
    Math.abs(units * integer) <= Number.MAX_SAFE_INTEGER
      ? fromScaled(units * integer, scale)
      : multiply(factor, `${integer}`);
}

export type Rounding = "nearest" | "even" | "down" | "floor" | "ceiling";

function quotient(dividend: bigint, divisor: bigint, rounding: Rounding): bigint {
  if (divisor === 0n) divisionByZero();
  if (divisor < 0n) return quotient(-dividend, -divisor, rounding);
  const [whole, rest] = [dividend / divisor, dividend % divisor];
  if (rounding === "even" && (2n * rest) % divisor === 0n && whole % 2n === 0n) return whole;
  if (rounding === "nearest" || rounding === "even") return whole + (2n * rest) / divisor;
  if (rounding === "floor" && rest < 0n) return whole - 1n;
  return rounding === "ceiling" && rest > 0n ? whole + 1n : whole;
}

/** A negative scale rounds to tens, hundreds and so on. */
export function rescale(decimal: string, wanted: number, rounding: Rounding = "nearest"): string {
  const scale = Math.max(-MAX_WHOLE_DIGITS - 1, Math.min(MAX_SCALE, wanted));
  const [units, own] = toScaled(decimal);
  if (scale >= own) return fromScaled(units * tenTo(scale - own), scale);
  const rounded = quotient(units, tenTo(own - scale), rounding);
  return scale < 0 ? fromScaled(rounded * tenTo(-scale), 0) : fromScaled(rounded, scale);
}

/** The power of ten of the first digit that is not zero. */
export function exponentOf(decimal: string): number {
  const first = decimal.search(/[1-9]/);
  const point = decimal.includes(".") ? decimal.indexOf(".") : decimal.length;
  return first < 0 ? 0 : first < point ? point - first - 1 : point - first;
}

/** Postgres stores digits in groups of four. These are the first group's power of 10,000 and its value. */
export function firstGroup(decimal: string): [weight: number, value: number] {
  const exponent = exponentOf(decimal);
  const weight = Math.floor(exponent / 4);
  const length = exponent - 4 * weight + 1;
  const digits = decimal.replace(".", "").replace(/^-?0*/, "");
  return [weight, Number(digits.slice(0, length).padEnd(length, "0"))];
}

/** An inexact result gets 16 significant digits, and no fewer after the point than any operand. */
export function inexactScale(wholeDigits: number, ...operands: string[]): number {
  return Math.min(1000, Math.max(0, 16 - wholeDigits, ...operands.map(scaleOf)));
}

function divideTo(a: string, b: string, scale: number, rounding: Rounding): string {
  const [[x, scaleA], [y, scaleB]] = [toScaled(a), toScaled(b)];
  return fromScaled(quotient(x * tenTo(scale + scaleB), y * tenTo(scaleA), rounding), scale);
}

export function divide(a: string, b: string): string {
  const [[weightA, firstA], [weightB, firstB]] = [firstGroup(a), firstGroup(b)];
  const weight = weightA - weightB - (firstA <= firstB ? 1 : 0);
  return divideTo(a, b, inexactScale(4 * weight, a, b), "nearest");
}

export function divideWhole(a: string, b: string): string {
  return divideTo(a, b, 0, "down");
}

export function remainder(a: string, b: string): string {
  return add(a, negate(multiply(divideWhole(a, b), b)));
}
