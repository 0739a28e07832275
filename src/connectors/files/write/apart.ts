import { realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { WeirflowError } from "../../../base/errors.ts";
import { displayPath } from "../paths.ts";
import { listFiles } from "../read/listing.ts";

/** With links followed, as far as the path exists. */
function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
  }
}

/** Reading a folder skips names that start with a dot, and so does not lead through `..` either. */
function isListedWith(input: string, folder: string): boolean {
  const way = relative(realPath(resolve(input)), realPath(folder));
  return !isAbsolute(way) && !way.split(sep).some((name) => name.startsWith("."));
}

/** Refuses a sink that would remove the job's input, or whose results a restart would read as input. */
export function checkApart(
  folder: string,
  inputs: readonly string[],
  toRemove: () => Iterable<string>,
): void {
  const refusal = (why: string) => new WeirflowError("BAD_OUTPUT", `${why} Write to another folder.`);
  const around = inputs.find((input) => isListedWith(input, folder));
  if (around !== undefined) {
    throw refusal(
      `The job reads the folder ${around}, so it would read its own results in ${displayPath(folder)}.`,
    );
  }
  const doomed = new Set([...toRemove()].map(realPath));
  const read = doomed.size > 0 && listFiles(inputs).find((file) => doomed.has(realPath(file)));
  if (read) throw refusal(`The job reads ${displayPath(read)}, which ifExists: "overwrite" would remove.`);
}
