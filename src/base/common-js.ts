import { createRequire } from "node:module";

/** Loads a CommonJS dependency. `import` would scan its source for names first, in each thread that starts. */
export const requirePackage: <Exports>(name: string) => Exports = createRequire(import.meta.url);
