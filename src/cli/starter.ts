import { existsSync, readFileSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { basename, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { WeirflowError } from "../base/errors.ts";

const own = createRequire(import.meta.url)("../../../package.json");
const SOURCES = new URL("../../../examples/starter/", import.meta.url);
const SOURCE_NAMES = ["job.ts", "job.test.ts"];

const json = (value: unknown) => `${JSON.stringify(value, null, 2)}\n`;

/** Where the running copy came from: what the project that installed it asks for, or else its own folder. */
function sourceOfPackage(): string {
  const root = fileURLToPath(new URL("../../../", import.meta.url));
  const installer = resolve(root, "../..");
  const manifest = join(installer, "package.json");
  const { dependencies, devDependencies } = existsSync(manifest)
    ? JSON.parse(readFileSync(manifest, "utf8"))
    : {};
  const asked: string = dependencies?.weirflow ?? devDependencies?.weirflow ?? `file:${root}`;
  return asked.startsWith("file:") ? `file:${resolve(installer, asked.slice("file:".length))}` : asked;
}

function projectFiles(dir: string): Record<string, string> {
  const like = (...names: string[]) =>
    Object.fromEntries(names.map((name) => [name, own.devDependencies[name]]));
  const name = basename(resolve(dir))
    .toLowerCase()
    .replace(/[^a-z\d]+/g, "-")
    .replace(/^-|-$/g, "");
  return {
    "package.json": json({
      name: name || "my-job",
      private: true,
      type: "module",
      scripts: { start: "weirflow run job.ts --ui", test: "vitest run", check: "tsc" },
      dependencies: { weirflow: sourceOfPackage() },
      devDependencies: like("@types/node", "typescript", "vitest"),
    }),
    "tsconfig.json": json({
      compilerOptions: {
        target: "es2023",
        module: "nodenext",
        types: ["node"],
        strict: true,
        noEmit: true,
        allowImportingTsExtensions: true,
        skipLibCheck: true,
      },
    }),
    ".gitignore": "node_modules\n.weirflow\nout\nsavepoints\n",
  };
}

/** Adds the starter to a folder. A project's own settings are kept; a job of its own is a refusal. */
export async function writeStarter(dir: string): Promise<Record<"written" | "kept" | "next", string[]>> {
  const taken = SOURCE_NAMES.map((name) => join(dir, name)).find((path) => existsSync(path));
  if (taken) {
    throw new WeirflowError(
      "FILE_EXISTS",
      `${taken} exists, so nothing was written. Name a new folder: weirflow init my-job`,
    );
  }
  const files = projectFiles(dir);
  for (const name of SOURCE_NAMES) files[name] = await readFile(new URL(name, SOURCES), "utf8");
  await mkdir(dir, { recursive: true });
  const [written, kept]: string[][] = [[], []];
  for (const [name, content] of Object.entries(files)) {
    const path = join(dir, name);
    await writeFile(path, content, { flag: "wx" }).then(
      () => written.push(path),
      (error) => (error.code === "EEXIST" ? kept.push(path) : Promise.reject(error)),
    );
  }
  const next = kept.includes(join(dir, "package.json"))
    ? [
        ...(existsSync(join(dir, "node_modules/weirflow"))
          ? []
          : [`npm install weirflow@${sourceOfPackage()}`]),
        "npm install --save-dev vitest typescript @types/node",
        "npx vitest run job.test.ts",
        "npx weirflow run job.ts --ui",
      ]
    : ["npm install", "npm test", "npm start"];
  return { written, kept, next };
}
