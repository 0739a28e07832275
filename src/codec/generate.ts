import { cached } from "./cached.ts";

let generated = 0;
const shared = new Map<string, unknown>();

/** Evaluates a function's source, which sees `scope` as constants. */
export function generate<Fn>(scope: Record<string, unknown>, source: string): Fn {
  // The counter defeats V8's compilation cache, which would share feedback between equal sources.
  const body = `"use strict"; const { ${Object.keys(scope)} } = scope; return ${source} // ${generated++}`;
  return new Function("scope", body)(scope);
}

/** For a function that sees one shape wherever it is called: one copy warms up once, and crowds no cache. */
export function generateOnce<Fn>(source: string): Fn {
  return cached(shared, source, () => generate({}, source)) as Fn;
}

/** Source that reads a property of a variable. */
export function fieldSource(name: string, variable = "value"): string {
  return `${variable}[${JSON.stringify(name)}]`;
}

/** Source of an object literal whose values are the variables `v0`, `v1`, ... */
export function literalSource(names: string[], prefix = "v"): string {
  // Only as a computed key does __proto__ make a property.
  const keys = names.map((name) => (name === "__proto__" ? '["__proto__"]' : JSON.stringify(name)));
  return `{ ${keys.map((key, i) => `${key}: ${prefix}${i}`).join(", ")} }`;
}

/** Source that hands a variable to a `Place`, one level down. */
export function visitSource(place: string, variable: string): string {
  const call = `(${variable}, guard, depth + 1, out)`;
  return `(${place}.hot !== undefined ? ${place}.hot${call} : ${place}.visit${call})`;
}

/** Names the places of a record's fields `place0`, `place1`, ... */
export function placeScope(fields: unknown[]): Record<string, unknown> {
  return Object.fromEntries(fields.map((place, i) => [`place${i}`, place]));
}

/** Source that reads a flat record's fields into `v0`, `v1`, ..., and returns unless `value` is just that. */
export function flatSource(names: string[]): string {
  const isSimple = (name: string) =>
    `(typeof ${name} === "number" || typeof ${name} === "string" || typeof ${name} === "boolean" || ${name} == null)`;
  // With the names checked first, the reads see one kind of object whatever else comes by.
  return `
    ${namesSource(names, "value", "return;")}
    ${names.map((name, i) => `let v${i} = ${fieldSource(name)};`).join(" ")}
    ${names.map((_, i) => `if (!${isSimple(`v${i}`)}) return;`).join(" ")}`;
}

/** Source that runs `refusal` unless the object in a variable has just these properties, in this order. */
export function namesSource(names: string[], variable: string, refusal: string): string {
  const cases = names.map((name, i) => `case ${i}: if (name === ${JSON.stringify(name)}) continue; break;`);
  return `
    let count = 0;
    for (const name in ${variable}) {
      switch (count++) { ${cases.join(" ")} }
      ${refusal}
    }
    if (count !== ${names.length}) ${refusal}`;
}
