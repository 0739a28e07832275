import { accessSync, constants, readdirSync, type Stats, statSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { requirePackage } from "../../../base/common-js.ts";
import { messageOf, WeirflowError } from "../../../base/errors.ts";
import { statIfPresent } from "../paths.ts";

/** Loaded on use, since most inputs are no pattern. */
const globs = () => requirePackage<typeof import("tinyglobby")>("tinyglobby");

/** The absolute paths of the files that the inputs name now, each once, in the inputs' order. */
export function listFiles(inputs: readonly string[]): string[] {
  return [...new Set(inputs.flatMap(expand))];
}

function expand(input: string): string[] {
  const stats = statIfPresent(input);
  if (stats?.isDirectory()) return inNameOrder(visibleFilesIn(resolve(input)));
  if (stats) return [resolve(input)];
  if (!globs().isDynamicPattern(input)) return [];
  const pattern = process.platform === "win32" ? input.replaceAll("\\", "/") : input;
  return inNameOrder(
    globs()
      .globSync(pattern, { absolute: true, expandDirectories: false })
      .map((path) => resolve(path)),
  );
}

/** Not a glob, which would pass over a folder that it may not read. */
function visibleFilesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (entry.name.startsWith(".")) return [];
    const path = resolve(folder, entry.name);
    const kind = entry.isSymbolicLink() ? statSync(path) : entry;
    return kind.isDirectory() ? visibleFilesIn(path) : kind.isFile() ? [path] : [];
  });
}

function inNameOrder(paths: string[]): string[] {
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  return paths.sort((a, b) => byName(a, b) || (a < b ? -1 : 1));
}

/** Refuses inputs that name nothing to read. A pattern that is followed may match later. */
export function checkInputs(inputs: readonly string[], follow: boolean): void {
  for (const input of inputs) {
    const refuse = (cause: string): WeirflowError =>
      new WeirflowError("BAD_INPUT", `Cannot read ${input}: ${cause}.`);
    let stats: Stats | undefined;
    let files: string[];
    try {
      stats = statIfPresent(input);
      files = expand(input);
      for (const file of files) accessSync(file, constants.R_OK);
    } catch (error) {
      throw refuse(messageOf(error));
    }
    if (stats && !stats.isFile() && !stats.isDirectory()) {
      throw refuse(
        'it is a pipe or a device, which cannot be read again after a crash. Pipe it to standard input, and read "-"',
      );
    }
    if (stats || files.length > 0) continue;
    const where = isAbsolute(input) ? "" : ` in ${process.cwd()}`;
    if (!globs().isDynamicPattern(input)) throw refuse(`there is no such file or folder${where}`);
    if (!follow) throw refuse(`no file matches this pattern${where}`);
  }
}
