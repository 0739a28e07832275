import { generatesCode } from "../../base/specialize.ts";
import type { Cursor } from "../format.ts";
import { propertySource } from "../object-source.ts";
import { readNumber, readScalar, readString } from "./scalars.ts";
import { commonMembers, type JsonShape, type Member } from "./shape.ts";
import { readMap, readMember } from "./values.ts";

/**
 * Consumes the value at the cursor if it fits the shape. Otherwise it returns `undefined`, and leaves
 * the cursor anywhere. A line break must come somewhere after the cursor.
 */
export type ShapeParser = (cursor: Cursor) => unknown;

const compiled = new Map<string, ShapeParser>();

/** Python writes a space after each colon and comma. */
const SPACES = "while ((char = bytes[at]) === 32) at++;";

/**
 * Most JSON Lines files draw on a few keys. Code compiled for those compares their bytes in place of
 * looking them up, and is faster than `JSON.parse`. It accepts a subset of JSON, and gives what
 * `parseJson` would: a line with any surprise is left to that.
 */
export function compileShape(root: JsonShape): ShapeParser | undefined {
  if (!generatesCode()) return undefined;
  const declarations: string[] = [];
  let names = 0;

  /** An expression that consumes a value of the shape at `cursor.at`, whose first byte is `char`. */
  function value(shape: JsonShape): string {
    const n = names++;
    let source = "readScalar(cursor)";
    // V8 inlines these, but not the function that chooses among them.
    if (shape.scalar === "string") source = `char === 34 ? readString(cursor) : ${source}`;
    if (shape.scalar === "number") source = `char >= 45 && char <= 57 ? readNumber(cursor) : ${source}`;
    const container = (name: string, opener: number, body: string): void => {
      declarations.push(`const ${name} = (cursor) => {
        const bytes = cursor.bytes, words = cursor.words;
        let at = cursor.at + 1, char = 0;
        ${SPACES} ${body}
      };`);
      source = `char === ${opener} ? ${name}(cursor) : ${source}`;
    };
    if (shape.items) container(`array${n}`, 91, array(shape.items));
    if (shape.members)
      container(
        `object${n}`,
        123,
        shape.ragged ? raggedObject(commonMembers(shape)) : fixedObject(shape.members),
      );
    return source;
  }

  const read = (name: string, shape: JsonShape): string => `${SPACES}
    cursor.at = at;
    const ${name} = ${value(shape)};
    if (${name} === undefined) return;
    at = cursor.at; ${SPACES}`;

  const array = (items: JsonShape): string => `const items = [];
    if (char !== 93) for (;;) {
      ${read("item", items)}
      items.push(item);
      if (char !== 44) break;
      at++;
    }
    if (char !== 93) return;
    cursor.at = at + 1;
    return items;`;

  /** One literal, so that the object is made in its final shape at once. */
  function fixedObject(members: Member[]): string {
    const steps = members.map(
      ({ key, shape }, n) => `if (!(${label(key)})) return; ${pastLabel(key)} ${read(`v${n}`, shape)}`,
    );
    return `${steps.join(`if (char !== 44) return; at++; ${SPACES}`)}
      if (char !== 125) return;
      cursor.at = at + 1;
      return {${members.map(({ key }, n) => propertySource(key, `v${n}`))}};`;
  }

  /**
   * Tries the keys in their usual order, and goes round again for any that come out of it or are new.
   * An object that starts with a new key is taken for a map.
   */
  function raggedObject(members: Member[]): string {
    // Assigning to `__proto__` would not make a property.
    const steps = members
      .filter(({ key }) => key !== "__proto__")
      .map(
        ({ key, shape }) => `if (${label(key)}) {
          ${pastLabel(key)} ${read("member", shape)}
          object[${JSON.stringify(key)}] = member;
          if (char === 125) break;
          if (char !== 44) return;
          at++; ${SPACES}
        }`,
      );
    return `const object = {}, start = at;
      if (char !== 125) for (;;) {
        const before = at;
        ${steps.join("\n")}
        if (at !== before) continue;
        cursor.at = at;
        if (at === start) return readMap(cursor);
        if (!readMember(cursor, object, 0)) return;
        at = cursor.at; ${SPACES}
        if (char === 125) break;
        if (char !== 44) return;
        at++; ${SPACES}
      }
      cursor.at = at + 1;
      return object;`;
  }

  const top = value(root);
  const source = `${declarations.join("\n")}
    return (cursor) => { const char = cursor.bytes[cursor.at]; return ${top}; };`;
  // The files of one source share a shape, and so the work of optimising its code.
  if (compiled.size >= 16) compiled.clear();
  if (!compiled.has(source)) {
    const library = { readScalar, readString, readNumber, readMember, readMap };
    compiled.set(source, new Function(...Object.keys(library), source)(...Object.values(library)));
  }
  return compiled.get(source);
}

function labelBytes(key: string): Buffer {
  return Buffer.from(`${JSON.stringify(key)}:`);
}

/** A condition: the key and its colon are at `at`. It compares four bytes at a time. */
function label(key: string): string {
  const bytes = labelBytes(key);
  if (bytes.length < 4) return [...bytes].map((byte, n) => `bytes[at + ${n}] === ${byte}`).join(" && ");
  const offsets = Array.from({ length: Math.ceil(bytes.length / 4) }, (_, n) =>
    Math.min(4 * n, bytes.length - 4),
  );
  const same = offsets.map(
    (offset) => `words.getInt32(at + ${offset}, true) === ${bytes.readInt32LE(offset)}`,
  );
  return [`at + ${bytes.length} < bytes.length`, ...same].join(" && ");
}

function pastLabel(key: string): string {
  return `at += ${labelBytes(key).length};`;
}
