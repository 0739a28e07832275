import { generatesCode, specialize } from "../../base/specialize.ts";
import { fieldSource, generate, namesSource } from "../generate.ts";
import { isPrimitive } from "../model.ts";
import { MAX_ITEMS, type Shape, shapeOf, slotsOf } from "./shape.ts";
import type { RowWriter } from "./writer.ts";

/** Adds a row, or else returns false and has no effect. */
type Write = (record: unknown, out: RowWriter) => boolean;

/** They are tried in turn, and V8 reads properties quickly from this many kinds of object. */
const MAX_SHAPES = 4;
/** A short stream would not repay compiling. */
const FIRST_LOOK = 64;
const LONGEST_GAP = 1000;
const SIGHTINGS = 16;
const MAX_CANDIDATES = 64;

const either =
  (first: Write, second: Write): Write =>
  (record, out) =>
    first(record, out) || second(record, out);

/** Learns the usual shapes of one edge's records, and compiles a way to write each as a row. */
export class RowLearner {
  write: Write | undefined = undefined;
  /** A JSON line for each shape. It only grows, so rows can take it as it stands. */
  shapes = "";
  readonly #lines: string[] = [];
  readonly #sightings = new Map<string, number>();
  #misses = 0;
  #untilLook = FIRST_LOOK;

  /** Hears of a valid record that `write` did not take. It looks at fewer of them as time goes on. */
  missed(record: unknown): void {
    if (--this.#untilLook > 0) return;
    this.#misses++;
    this.#untilLook = Math.min(LONGEST_GAP, this.#misses >> 3);
    const shape = this.#lines.length < MAX_SHAPES && generatesCode() && shapeOf(record);
    if (!shape) return;
    const line = JSON.stringify(shape);
    if (this.#lines.includes(line)) return;
    const sightings = (this.#sightings.get(line) ?? 0) + 1;
    if (this.#sightings.size >= MAX_CANDIDATES) this.#sightings.clear();
    this.#sightings.set(line, sightings);
    if (sightings < SIGHTINGS) return;
    const write = compileWrite(shape, this.#lines.length);
    this.write = this.write ? specialize(either)(this.write, write) : write;
    this.#lines.push(line);
    this.shapes = this.#lines.join("\n");
  }
}

function compileWrite(shape: Shape, line: number): Write {
  const room = 1 + slotsOf(shape);
  return generate(
    { isPrimitive },
    `function writeRow(v0, out) {
      const start = out.numberCount, firstPrimitive = out.primitiveCount, primitives = out.primitives;
      let numbers = out.numbers, at = start, next = firstPrimitive, text = 0;
      if (at + ${room} > out.capacity) numbers = out.grow(${room});
      numbers[at++] = ${line};
      ${writeSource(shape, 0)}
      out.numberCount = at;
      out.primitiveCount = next;
      out.size += 8 * (at - start) + 4 * (next - firstPrimitive) + text;
      return true;
    }`,
  );
}

/** Source that writes the variable of this depth, and returns false unless it has the shape. */
function writeSource(shape: Shape, depth: number): string {
  const [value, part] = [`v${depth}`, `v${depth + 1}`];
  const expect = (type: string) =>
    `if (${value} === null || ${value} === undefined || ${value}.constructor !== ${type}) return false;`;
  if (shape === "number") return `if (typeof ${value} !== "number") return false; numbers[at++] = ${value};`;
  if (shape === "date") return `${expect("Date")} numbers[at++] = ${value}.getTime();`;
  if (shape === "primitive") {
    return `
      if (typeof ${value} === "string") text += ${value}.length;
      else if (!isPrimitive(${value})) return false;
      primitives[next++] = ${value};`;
  }
  if ("items" in shape) {
    // The result of a regular expression's match has extra properties, and `undefined` may be a hole.
    return `${expect("Array")}
      const length = ${value}.length;
      if (length > ${MAX_ITEMS} || ${value}.index !== undefined) return false;
      numbers[at++] = length;
      for (let i = 0; i < length; i++) {
        const ${part} = ${value}[i];
        if (${part} === undefined) return false;
        ${writeSource(shape.items, depth + 1)}
      }`;
  }
  const fields = shape.fields.map(
    ([name, field]) => `{ const ${part} = ${fieldSource(name, value)}; ${writeSource(field, depth + 1)} }`,
  );
  const names = shape.fields.map(([name]) => name);
  return `${expect("Object")} ${fields.join("\n")} ${namesSource(names, value, "return false;")}`;
}
