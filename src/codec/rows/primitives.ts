/** Primitives on their way to another thread, apart from their codes. */
export interface PackedPrimitives {
  /** Strings, end to end. Joining and slicing cost far less than posting each. */
  text: string;
  others: unknown[];
}

// A code from 0 up is the length of the next string in the text.
const CONSTANTS = [undefined, null, false, true];
const FIRST_CONSTANT = -1;
const OTHER = FIRST_CONSTANT - CONSTANTS.length;
/** From here down: the same string as at an earlier index. */
const FIRST_REPEAT = OTHER - 1;

const LONGEST_JOINED = 4096;
const LONGEST_REPEATED = 32;

/** By a glance at a string: the whole glance, and where such a string was last met. */
const recent = new Int32Array(2 * 256);

/** An array that V8 takes for one of any values from the start, so that all stores into it look alike. */
export function roomFor(count: number): unknown[] {
  const values = new Array(count + (count >> 3) + 1);
  values[0] = undefined;
  return values;
}

/** Fills in a code for each value. */
export function packPrimitives(values: unknown[], codes: Int32Array): PackedPrimitives {
  const strings: string[] = [];
  const others: unknown[] = [];
  for (let i = 0; i < codes.length; i++) {
    const value = values[i];
    if (typeof value !== "string" || value.length > LONGEST_JOINED) {
      const constant = CONSTANTS.indexOf(value as boolean);
      if (constant < 0) others.push(value);
      codes[i] = constant < 0 ? OTHER : FIRST_CONSTANT - constant;
      continue;
    }
    const { length } = value;
    if (length > 0 && length <= LONGEST_REPEATED) {
      const ends = (length << 24) ^ (value.charCodeAt(0) << 16) ^ value.charCodeAt(length - 1);
      const glance = Math.imul(ends ^ (value.charCodeAt((3 * length - 2) >> 2) << 8), 0x9e3779b1);
      const slot = (glance >>> 24) << 1;
      const earlier = recent[slot + 1];
      if (recent[slot] === glance && earlier < i && values[earlier] === value) {
        codes[i] = FIRST_REPEAT - earlier;
        continue;
      }
      recent[slot] = glance;
      recent[slot + 1] = i;
    }
    codes[i] = length;
    strings.push(value);
  }
  return { text: strings.join(""), others };
}

export function unpackPrimitives({ text, others }: PackedPrimitives, codes: Int32Array): unknown[] {
  const values = roomFor(codes.length);
  for (let i = 0, textAt = 0, otherAt = 0; i < codes.length; i++) {
    const code = codes[i];
    if (code >= 0) {
      values[i] = text.substring(textAt, textAt + code);
      textAt += code;
    } else if (code <= FIRST_REPEAT) values[i] = values[FIRST_REPEAT - code];
    else values[i] = code === OTHER ? others[otherAt++] : CONSTANTS[FIRST_CONSTANT - code];
  }
  return values;
}
