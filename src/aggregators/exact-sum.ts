import { specialize } from "../base/specialize.ts";

/**
 * A sum of numbers with nothing rounded off. It starts as `0`, and stays a number while that is exact, as it is
 * for integers. Then it is a list of parts, each of which holds what those before it could not. It is a plain
 * value, and stored format. The functions here change and return the sum that they are given.
 */
export type ExactSum = number | number[] | WideSum;

/** For a sum that has overflowed, or has terms that are not finite. Those are counted, so that they can be taken back. */
interface WideSum {
  /** In units of `Number.MIN_VALUE`. */
  units: bigint;
  nans: number;
  infinities: number;
  negativeInfinities: number;
}

/** While its terms and parts are below this, no step of an addition overflows. */
const LARGE = 2 ** 1020;
const MIN_EXPONENT = -1074;
const bits = new DataView(new ArrayBuffer(8));

export function addExactly(sum: ExactSum, term: number): ExactSum {
  if (typeof sum !== "number") return addToParts(sum, term);
  const total = sum + term;
  return total - term === sum && total - sum === term ? total : addToParts([sum, 0], term);
}

/**
 * As `addExactly`, for one aggregator's records. Two parts nearly always do, and then it takes no branch that
 * depends on the term. Its own feedback also keeps the parts unboxed, whatever lists are merged elsewhere.
 */
export function createExactAdder(): typeof addExactly {
  return specialize(addingExactly)(addExactly);
}

const addingExactly =
  (addAny: typeof addExactly): typeof addExactly =>
  (sum, term) => {
    if (typeof sum === "number") {
      const total = sum + term;
      const added = total - sum;
      const carry = sum - (total - added) + (term - added);
      return carry === 0 ? total : Number.isNaN(carry) ? addAny(sum, term) : [total, carry];
    }
    const parts = sum as number[];
    if (parts.length !== 2) return addAny(sum, term);
    const high = parts[0] + term;
    const added = high - parts[0];
    const carry = parts[0] - (high - added) + (term - added);
    const low = parts[1] + carry;
    if (low - carry !== parts[1] || low - parts[1] !== carry) return addAny(sum, term);
    parts[0] = high;
    parts[1] = low;
    return sum;
  };

/** Takes back a term that was added, be it NaN or infinite. */
export function subtractExactly(sum: ExactSum, term: number): ExactSum {
  return Number.isFinite(term) ? addExactly(sum, -term) : addWide(widened(sum), term, -1);
}

/** Leaves `other` as it is. */
export function mergeExactly(sum: ExactSum, other: ExactSum): ExactSum {
  if (typeof other === "number") return addExactly(sum, other);
  if (Array.isArray(other)) return other.reduce<ExactSum>(addExactly, sum);
  const wide = widened(sum);
  wide.units += other.units;
  wide.nans += other.nans;
  wide.infinities += other.infinities;
  wide.negativeInfinities += other.negativeInfinities;
  return wide;
}

/** The number nearest to the sum. */
export function roundSum(sum: ExactSum): number {
  if (typeof sum === "number") return sum;
  if (Array.isArray(sum) && sum.length === 2) return sum[0] + sum[1];
  const { units, nans, infinities, negativeInfinities } = widened(sum);
  if (nans !== 0 || (infinities !== 0 && negativeInfinities !== 0)) return Number.NaN;
  if (infinities !== 0 || negativeInfinities !== 0) return infinities !== 0 ? Infinity : -Infinity;
  const magnitude = units < 0n ? -units : units;
  const shift = Math.max(0, 4 * magnitude.toString(16).length - 64);
  const kept = magnitude >> BigInt(shift);
  // The lowest bit stands for all that was cut off, which decides a tie.
  const rounded =
    Number(kept << BigInt(shift) === magnitude ? kept : kept | 1n) * 2 ** (shift + MIN_EXPONENT);
  return units < 0n ? -rounded : rounded;
}

function addToParts(sum: number[] | WideSum, term: number): ExactSum {
  if (!Array.isArray(sum) || !(Math.abs(term) < LARGE && Math.abs(sum[0]) < LARGE))
    return addWide(widened(sum), term, 1);
  let carry = term;
  for (let at = 0; at < sum.length; at++) {
    // Knuth's two-sum, which finds what an addition has rounded off.
    const part = sum[at];
    const total = part + carry;
    const added = total - part;
    carry = part - (total - added) + (carry - added);
    sum[at] = total;
    if (carry === 0) return sum;
  }
  sum.push(carry);
  return sum;
}

function widened(sum: ExactSum): WideSum {
  if (typeof sum === "object" && !Array.isArray(sum)) return sum;
  const units = [sum].flat().reduce((total, part) => total + unitsOf(part), 0n);
  return { units, nans: 0, infinities: 0, negativeInfinities: 0 };
}

function addWide(sum: WideSum, term: number, times: 1 | -1): WideSum {
  if (Number.isFinite(term)) sum.units += unitsOf(times * term);
  else sum[term > 0 ? "infinities" : term < 0 ? "negativeInfinities" : "nans"] += times;
  return sum;
}

function unitsOf(finite: number): bigint {
  bits.setFloat64(0, Math.abs(finite));
  const exponent = bits.getUint16(0) >> 4;
  const fraction = BigInt.asUintN(52, bits.getBigUint64(0));
  const units = exponent === 0 ? fraction : (fraction | (1n << 52n)) << BigInt(exponent - 1);
  return finite < 0 ? -units : units;
}
