// tsc checks the types, and writes a build that works as it is, a file for each module. This makes it start
// and run sooner, and bundles the dashboard's page.
import { readFileSync } from "node:fs";
import { dirname, isAbsolute, relative, resolve } from "node:path";
import { captureFactories } from "./build/capture-factories.js";

const PAGE = "src/dashboard/page";
const preactLicense = readFileSync(new URL("LICENSE", import.meta.resolve("preact/package.json")), "utf8");

/** What threads load as they start. Node takes longer to find and link a small module than to run it. */
const ROOTS = {
  api: "dist/src/index.js",
  launcher: "dist/src/run/thread-launcher.js",
  worker: "dist/actors/threads/worker-entry.js",
  supervisor: "dist/actors/threads/supervisor-entry.js",
  files: "dist/src/connectors/files/index.js",
  sql: "dist/src/sql/query.js",
  command: "dist/src/cli/main.js",
};

/** Loaded on use, but as a job starts. They keep their files, and import straight from the chunks. */
const EARLY = ["dist/src/cli/sql-run.js", "dist/src/run/foreground.js", "dist/src/dashboard/control-port.js"];

const reached = new Map();

function importsOf(root, context) {
  if (!reached.has(root)) {
    const ids = new Set(context.getModuleInfo(resolve(root)).importedIds);
    for (const id of ids) for (const next of context.getModuleInfo(id)?.importedIds ?? []) ids.add(next);
    reached.set(root, ids);
  }
  return reached.get(root);
}

/** What only one root imports is a chunk. The rest is in two, so that the supervisor loads little that it does not use. */
function chunkOf(id, context) {
  const roots = Object.keys(ROOTS).filter((name) => importsOf(ROOTS[name], context).has(id));
  if (roots.length < 2) return roots[0] ?? null;
  return roots.includes("supervisor") ? "common" : "shared";
}

const builtName = (path) => relative("dist", path).replaceAll("\\", "/");

const startUp = {
  input: [...Object.values(ROOTS), ...EARLY],
  platform: "node",
  external: (id) => !id.startsWith(".") && !isAbsolute(id),
  makeAbsoluteExternalsRelative: false,
  preserveEntrySignatures: "allow-extension",
  output: {
    dir: "dist",
    entryFileNames: ({ facadeModuleId }) => builtName(facadeModuleId),
    // Two folders deep, like the modules that find files by their own URL.
    chunkFileNames: "src/chunks/[name].js",
    minifyInternalExports: false,
    comments: false,
    codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf, debugName: "roots" }] },
  },
  plugins: [
    { name: "capture-factories", buildStart: () => captureFactories("dist") },
    {
      name: "keep-module-files",
      // What is loaded on use stays as tsc wrote it.
      resolveDynamicImport: (source, importer) =>
        source.startsWith?.(".")
          ? { id: `../../${builtName(resolve(dirname(importer), source))}`, external: true }
          : null,
      // Those modules import these files, which now pass on what has moved to a chunk.
      moduleParsed({ id, isEntry }) {
        if (!isEntry && isAbsolute(id)) this.emitFile({ type: "chunk", id, fileName: builtName(id) });
      },
    },
  ],
};

const page = {
  input: `${PAGE}/page.tsx`,
  tsconfig: `${PAGE}/tsconfig.json`,
  output: { dir: `dist/${PAGE}`, minify: true, postBanner: `/*! Includes Preact.\n\n${preactLicense}*/` },
  plugins: [
    {
      name: "static-files",
      generateBundle() {
        for (const fileName of ["index.html", "page.css", "icon.svg"]) {
          this.emitFile({ type: "asset", fileName, source: readFileSync(`${PAGE}/${fileName}`) });
        }
      },
    },
  ],
};

export default [startUp, page];
