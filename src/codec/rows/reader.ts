import { cached } from "../cached.ts";
import { generate, literalSource } from "../generate.ts";
import { unpackPrimitives } from "./primitives.ts";
import type { Shape } from "./shape.ts";
import { codesOf, type Rows } from "./writer.ts";

/** Builds the record whose shape's line has just been read. */
type Read = (from: RowReader) => unknown;

/** Reads the rows that reach one site. Each sender has a list of shapes of its own. */
export class RowReader {
  numbers = new Float64Array(0);
  numberAt = 0;
  primitives: unknown[] = [];
  primitiveAt = 0;
  /** By line. */
  reads: Read[] = [];
  readonly #byShapes = new Map<string, Read[]>();
  readonly #byLine = new Map<string, Read>();

  load({ shapes, buffer, numberCount, primitives }: Rows): void {
    this.numbers = new Float64Array(buffer, 0, numberCount);
    this.numberAt = 0;
    this.primitives = Array.isArray(primitives)
      ? primitives
      : unpackPrimitives(primitives, codesOf(buffer, numberCount));
    this.primitiveAt = 0;
    this.reads = cached(this.#byShapes, shapes, () =>
      shapes.split("\n").map((line) => cached(this.#byLine, line, compileRead)),
    );
  }
}

function compileRead(line: string): Read {
  // A whole number comes out of a Float64Array boxed, which would slow every object of the shape. `max` unboxes it.
  return generate(
    { max: Math.max },
    `function readRow(from) {
      const numbers = from.numbers, primitives = from.primitives;
      let at = from.numberAt, next = from.primitiveAt, record;
      ${readSource(JSON.parse(line), "record")}
      from.numberAt = at;
      from.primitiveAt = next;
      return record;
    }`,
  );
}

/** Source that reads a value of the shape into a variable. */
function readSource(shape: Shape, variable: string): string {
  if (shape === "number") return `${variable} = max(numbers[at++]);`;
  if (shape === "date") return `${variable} = new Date(numbers[at++]);`;
  if (shape === "primitive") return `${variable} = primitives[next++];`;
  const part = `${variable}_`;
  if ("items" in shape) {
    return `${variable} = new Array(numbers[at++] | 0);
      for (let i = 0, ${part}; i < ${variable}.length; i++) { ${readSource(shape.items, part)} ${variable}[i] = ${part}; }`;
  }
  const fields = shape.fields.map(([, field], i) => `let ${part}${i}; ${readSource(field, part + i)}`);
  const names = shape.fields.map(([name]) => name);
  return `{ ${fields.join("\n")} ${variable} = ${literalSource(names, part)}; }`;
}
