import fc from "fast-check";
import { expect, test } from "vitest";
import { Random } from "#src/base/random";
import { suspendGeneratedCode } from "#src/base/specialize";
import { EMPTY } from "#src/contracts/source";
import { csvFormat } from "#src/formats/csv/read";
import { RecordDecoder } from "#src/formats/decoder";
import { Cursor } from "#src/formats/format";
import { countLineBreaks } from "#src/formats/line-breaks";
import { readPlainNumber } from "#src/formats/numbers";

const dialect = { delimiter: ",", padded: false, names: ["a", "b", "c"], decimal: "." };

function decoderOf(format, text, delimiter = ",") {
  const seen = [];
  const ctx = { origin: String, deadLetter: (letter) => seen.push(letter) };
  const from = { bytes: 0, crc: 0, lines: 1, parser: { ...dialect, delimiter } };
  const decoder = new RecordDecoder({ format, onInvalid: "dead-letter", maxRecordBytes: 1e6 }, ctx, from);
  decoder.push(Buffer.from(text));
  decoder.end();
  function step() {
    try {
      const record = decoder.next();
      return record !== EMPTY && seen.push([record, decoder.origin()]) > 0;
    } catch (error) {
      return seen.push(error.message) < 0;
    }
  }
  return { seen, step };
}

function decode(options, text, delimiter) {
  const { seen, step } = decoderOf(csvFormat(options), text, delimiter);
  while (step());
  return seen;
}

function decodeRowByRow(...given) {
  const resume = suspendGeneratedCode();
  try {
    return decode(...given);
  } finally {
    resume();
  }
}

const spelled = (characters, maxLength) =>
  fc.string({ unit: fc.constantFrom(...characters), maxLength, size: "max" });
const cell = fc.oneof(
  { arbitrary: spelled("0123456789", 17), weight: 2 },
  fc.tuple(spelled("-", 1), spelled("0199", 9), spelled("0159", 9)).map(([s, a, b]) => `${s}${a}.${b}`),
  spelled("12.-e ", 5),
  spelled("xyé ", 36),
  spelled('1x,""\\ \n\r', 5).map((text) => `"${text.replaceAll('"', '""')}"`),
  spelled("12.", 4).map((text) => `"${text}"`),
  spelled('x,"\\ \r\u3000', 2),
);
const row = fc
  .tuple(fc.array(cell, { minLength: 3, maxLength: 3 }), fc.constantFrom("\n", "\n", "\r\n"))
  .map(([cells, end]) => cells.join() + end);
const rows = fc.array(row, { maxLength: 30, size: "max" }).map((lines) => lines.join(""));

test.each([
  [{ escape: '"' }, ","],
  [{ escape: '"', columns: { a: "number?", b: "string?", c: "number?", d: "string?" } }, ","],
  [{ escape: "\\", columns: { c: "number" }, otherColumns: "drop" }, ","],
  [{ quote: false, columns: { b: "bigint?", a: "number?" }, nulls: ["1"] }, ","],
  [{ columns: { b: "number?" } }, "\t"],
])("compiled code reads rows as the scanner does: %j", (options, delimiter) => {
  fc.assert(
    fc.property(rows, (sample) => {
      const text = sample.replaceAll(",", delimiter);
      expect(decode(options, text, delimiter)).toEqual(decodeRowByRow(options, text, delimiter));
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("a block ends where a reader's row does, however the rows quote", () => {
  const format = csvFormat({ escape: '"' });
  fc.assert(
    fc.property(rows, fc.nat(), (text, cut) => {
      const bytes = Buffer.from(text);
      const head = bytes.subarray(0, cut % (bytes.length + 1));
      const [cursor, parser] = [new Cursor().load(bytes), format.parser(dialect, false)];
      const { bytes: length, lines } = format.lastBoundary(head, dialect);
      while (cursor.at < length) {
        try {
          expect(parser.parse(cursor)).not.toBe(EMPTY);
        } catch (error) {
          if (error.name === "AssertionError") throw error;
        }
      }
      expect([cursor.at, cursor.line]).toEqual([length, lines]);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("a long fraction is rounded as Number does it, or left to that", () => {
  const random = new Random(1);
  const read = (text) => readPlainNumber(Buffer.from(text), 0, text.length, 46);
  const texts = Array.from({ length: 20_000 }, () =>
    ((random.next() - 0.5) * 10 ** random.between(-3, 14)).toPrecision(random.between(16, 18)),
  ).filter((text) => !text.includes("e"));
  const taken = texts.filter((text) => !Number.isNaN(read(text)));
  expect(taken.length).toBeGreaterThan(0.9 * texts.length);
  expect(taken.filter((text) => read(text) !== Number(text))).toEqual([]);
  expect(read("-0.000000000000000000")).toBe(-0);
  for (const text of ["9007199254740993.0", "1234567890123456", "1.2345678901234.567", "123456789012345."])
    expect(read(text)).toBeNaN();
});

test("a CRLF counts once wherever it lies", () => {
  for (let at = 1008; at < 1020; at++)
    expect(countLineBreaks(Buffer.from(`${"x".repeat(at)}\r\n\r\r\ny\n`))).toBe(4);
});
