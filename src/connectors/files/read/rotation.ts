import { readdirSync, type Stats } from "node:fs";
import { dirname, join, parse } from "node:path";
import { displayPath, statIfPresent } from "../paths.ts";
import { type FilePosition, inputChanged, inputLost } from "./position.ts";
import type { Stamp } from "./raw-file.ts";

/** Writers go on with a renamed log until each has been told to open the new one. */
const QUIET_MS = 5000;
/** What rotation adds to a name: app.log.1, app.log-20240131, app-2024-01-31.log. */
const ROTATION_MARK = /^[._-][\d._T-]+$/;

interface Found {
  path: string;
  stats: Stats;
}

export function isSameFile(stats: Stats | undefined, stamp: Stamp | undefined): boolean {
  return stats !== undefined && stats.ino === stamp?.inode && stats.birthtimeMs === stamp.bornMs;
}

function* filesBeside(path: string): Generator<Found> {
  const folder = dirname(path);
  for (const name of statIfPresent(folder) ? readdirSync(folder) : []) {
    const stats = statIfPresent(join(folder, name));
    if (stats) yield { path: join(folder, name), stats };
  }
}

/** The file that was at `path`, if it now has another name in the same folder. */
export function findRotated(
  path: string,
  current: Stats | undefined,
  stamp: Stamp | undefined,
  lastSeenAt = path,
): Found | undefined {
  if (stamp === undefined || isSameFile(current, stamp)) return undefined;
  const stats = statIfPresent(lastSeenAt);
  if (stats && isSameFile(stats, stamp)) return { path: lastSeenAt, stats };
  for (const found of filesBeside(path)) if (isSameFile(found.stats, stamp)) return found;
  return undefined;
}

/** Whether the writers have left a rotated file for the one now at `path`. Throws if one came between. */
export function isSuperseded(path: string, rotated: Found, current: Stats): boolean {
  if (current.size === 0 || Date.now() - rotated.stats.mtimeMs < QUIET_MS) return false;
  for (const other of filesBeside(path)) {
    const isLater = other.stats.mtimeMs >= rotated.stats.mtimeMs && other.path !== rotated.path;
    if (isLater && other.stats.size > 0 && isRotationOf(path, other.path)) {
      throw inputChanged(
        path,
        `has been rotated more than once, and ${displayPath(other.path)} was never read`,
      );
    }
  }
  return true;
}

function isRotationOf(path: string, other: string): boolean {
  const { name, ext } = parse(path);
  const { base } = parse(other);
  return (
    base.startsWith(name) && ROTATION_MARK.test(base.slice(name.length).replace(/\.gz$/, "").replace(ext, ""))
  );
}

/** A followed file may be deleted once it has been read. */
export function checkRemoval({ path, stamp, drained }: FilePosition): void {
  if (!drained && stamp?.size !== 0) throw inputLost(path);
}
