import { generatesCode } from "../../base/specialize.ts";
import type { Cursor } from "../format.ts";
import { POWERS_OF_TEN } from "../numbers.ts";
import { propertySource } from "../object-source.ts";
import type { CsvDialect, CsvReading } from "./dialect.ts";
import { type Field, hasValueAsNull, plainMark, readField } from "./fields.ts";
import { type CsvScanner, quotingBytes } from "./scanner.ts";
import { columnNames } from "./splitter.ts";

export type CsvRecord = Record<string, unknown>;

/** Makes the record of the row that the scanner has just found. */
export type RowBuilder = (row: CsvScanner, cursor: Cursor) => CsvRecord;

/** Consumes the row at the cursor if it is plain. Otherwise it returns `undefined`. */
export type PlainRowParser = (cursor: Cursor) => CsvRecord | undefined;

/** V8 does not optimise a function past a certain size. */
const MOST_PLAIN_FIELDS = 64;
const MOST_BUILT_FIELDS = 1000;

/** One object literal, so that each row is made in its final shape at once. */
function recordSource(fields: readonly Field[], value: (field: Field, n: number) => string): string {
  return `{${fields.map((field, n) => propertySource(field.key, field.index < 0 ? "undefined" : value(field, n)))}}`;
}

export function compileBuilder(fields: readonly Field[]): RowBuilder {
  if (!generatesCode() || fields.length > MOST_BUILT_FIELDS) {
    return (row, cursor) =>
      Object.fromEntries(fields.map((field) => [field.key, readField(field, row, cursor)]));
  }
  const record = recordSource(fields, (_, n) => `readField(fields[${n}], row, cursor)`);
  return new Function("fields", "readField", `return (row, cursor) => (${record})`)(fields, readField);
}

/**
 * A plain row is one line with the header's number of cells, no escapes, and a first cell that is not
 * blank. Code compiled for one header finds its cells and reads their numbers in a single pass, and
 * only counts the cells that no field uses.
 */
export function compilePlainRow(
  fields: readonly Field[],
  dialect: CsvDialect,
  options: CsvReading,
): PlainRowParser | undefined {
  const delimiter = dialect.delimiter.charCodeAt(0);
  if (!generatesCode() || fields.length > MOST_PLAIN_FIELDS) return undefined;
  if (dialect.padded || delimiter > 127 || /[\d-]/.test(dialect.delimiter)) return undefined;
  const { quote, escaper } = quotingBytes(dialect);
  const mark = plainMark(dialect) === delimiter ? -1 : plainMark(dialect);
  const isInline = (field: Field): boolean => field.type === "number" && !hasValueAsNull(options);

  // An LF is known to follow, so no loop needs to look for the end of the bytes.
  const cell = (start: string, end: string, first = ""): string => `
    if ((char = bytes[at]) === ${quote}) {
      ${start} ++at;
      while ((char = bytes[at]) !== ${quote}) { if (char <= 13 || char === ${escaper}) return; at++; }
      ${end} at; char = bytes[++at];
    } else {
      ${start} at; ${first}
      while (char !== ${delimiter} && (char > 13 || (char !== 10 && char !== 13))) char = bytes[++at];
      ${end} at;
    }`;
  // Up to 15 digits and a power of ten are both exact, so their quotient is rounded correctly.
  const number = (index: number): string => `
    const negative = +(char === 45);
    char = bytes[at += negative];
    const first = at;
    let value = 0;
    while (char >= 48 && char <= 57) { value = value * 10 + (char - 48); char = bytes[++at]; }
    if (at > first && char === ${mark}) {
      const point = ++at;
      while ((char = bytes[at]) >= 48 && char <= 57) { value = value * 10 + (char - 48); at++; }
      if (at > point && at - first <= 16) { value /= POWERS_OF_TEN[at - point]; digitsEnd${index} = at; }
    } else if (at > first && at - first <= 15) digitsEnd${index} = at;
    number${index} = value * (1 - 2 * negative);`;
  // These go four bytes at a time, and leave the rest to the loop over bytes.
  const [delimiters, quotes] = [delimiter, Math.max(quote, 10)].map((byte) => byte * 0x01010101);
  const text = `
    for (; at < lastWord; at += 4) {
      const word = words.getInt32(at, true);
      const ends = (((word ^ ${delimiters}) - 0x01010101) | (word - 0x0e0e0e0e)) & ~word & 0x80808080;
      if (ends !== 0) { at += (31 - Math.clz32(ends & -ends)) >> 3; break; }
    }
    char = bytes[at];`;
  // It stops at the last of the cells' delimiters, or before a word that has a quote or a line break.
  const unquotedCells = `
    const from = at;
    for (; at < lastWord; at += 4) {
      const word = words.getInt32(at, true);
      const others = word ^ ${delimiters};
      let ends = ~(((others & 0x7f7f7f7f) + 0x7f7f7f7f) | others) & 0x80808080;
      const breaks = ${delimiter < 14 ? "(word | (ends >>> 1))" : "word"} - 0x0e0e0e0e;
      if (((((word ^ ${quotes}) - 0x01010101) | breaks) & ~word & 0x80808080) !== 0) break;
      const count = Math.imul(ends >>> 7, 0x01010101) >>> 24;
      if (count >= left) {
        for (; left > 1; left--) ends &= ends - 1;
        at += (31 - Math.clz32(ends & -ends)) >> 3;
        break;
      }
      left -= count;
    }
    if (at > from && bytes[at - 1] !== ${delimiter} && bytes[at] === ${quote}) return;`;
  const between = `if (char !== ${delimiter}) return; at++;`;

  const width = columnNames(dialect).length;
  const steps: string[] = [];
  for (let index = 0; index < width; ) {
    const users = fields.filter((field) => field.index === index);
    if (index > 0) steps.push(between);
    if (users.length > 0) {
      steps.push(`let start${index} = 0, end${index} = 0, number${index} = 0, digitsEnd${index} = -1;`);
      steps.push(cell(`start${index} =`, `end${index} =`, users.some(isInline) ? number(index) : text));
      index++;
    } else {
      const nextUsed = Math.min(width, ...fields.map((field) => field.index).filter((used) => used > index));
      steps.push(
        `{ let left = ${nextUsed - index}; ${unquotedCells} for (;;) { ${cell("", "")} if (--left === 0) break; ${between} } }`,
      );
      index = nextUsed;
    }
  }
  const record = recordSource(fields, (field, n) => {
    const { index } = field;
    const shortcut = isInline(field) ? `digitsEnd${index} === end${index} ? number${index} : ` : "";
    return `${shortcut}read${n}(cursor, start${index}, end${index})`;
  });
  const source = `${fields.map((_, n) => `const read${n} = fields[${n}].fromBytes;`).join("\n")}
  return (cursor) => {
    const bytes = cursor.bytes, words = cursor.words, lastWord = bytes.length - 4;
    let at = cursor.at, char = bytes[at];
    if (char <= 32 || char === ${delimiter} || at >= cursor.terminatedTo) return;
    ${steps.join("\n")}
    if (char === 13) char = bytes[++at];
    if (char !== 10) return;
    cursor.at = at + 1;
    cursor.line++;
    return ${record};
  }`;
  return new Function("fields", "POWERS_OF_TEN", source)(fields, POWERS_OF_TEN);
}
