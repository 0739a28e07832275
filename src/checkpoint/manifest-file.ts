import { crc32 } from "node:zlib";
import superjson, { type SuperJSONResult } from "superjson";
import { markFatal, WeirflowError } from "../base/errors.ts";
import { idOfDataFile } from "./layout.ts";
import { blobsOf, FORMAT_VERSION, type Manifest } from "./manifest.ts";

/** By format version: turns a manifest of that version into one of the next. */
const MIGRATIONS: Record<number, (older: Manifest) => Manifest> = {};

/** The checksum is of the content rather than the bytes, so that changed line ends or indentation do no harm. */
function checkedText({ json, meta }: { json: unknown; meta?: unknown }): string {
  return JSON.stringify({ json, meta });
}

/** What JSON alone gives back as it was, but for properties that are undefined. */
function isPlain(value: unknown): boolean {
  if (typeof value !== "object")
    return typeof value === "number"
      ? Number.isFinite(value)
      : typeof value === "string" || typeof value === "boolean";
  if (value === null) return true;
  if (Array.isArray(value)) return value.every(isPlain);
  for (const name in value) {
    const field = (value as Record<string, unknown>)[name];
    if (field !== undefined && !isPlain(field)) return false;
  }
  return value.constructor === Object;
}

export function encodeManifest(manifest: Manifest): Uint8Array {
  // For plain data superjson gives the same, at several times the cost.
  const text = checkedText(isPlain(manifest) ? { json: manifest } : superjson.serialize(manifest));
  return Buffer.from(`{"crc32":${crc32(text)},${text.slice(1)}\n`);
}

/** Returns the manifest, or what is wrong with the file. Throws if a later release wrote it. */
export function decodeManifest(bytes: Uint8Array, location: string): Manifest | { damage: string } {
  let file: SuperJSONResult & { crc32?: number };
  try {
    file = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return { damage: "is not whole JSON" };
  }
  const format = (file?.json as Partial<Manifest> | undefined)?.format;
  if (typeof format !== "number") return { damage: "is not a checkpoint manifest" };
  if (format > FORMAT_VERSION) {
    throw markFatal(
      new WeirflowError(
        "NEWER_FORMAT",
        `${location} has checkpoint format ${format}, and this release of Weirflow reads formats up to ` +
          `${FORMAT_VERSION}. Upgrade Weirflow to open it.`,
      ),
    );
  }
  if (file.crc32 !== crc32(checkedText(file))) return { damage: "does not match its checksum" };
  let manifest = superjson.deserialize<Manifest>(file, { inPlace: true });
  for (let version = format; version < FORMAT_VERSION; version++) manifest = MIGRATIONS[version](manifest);
  const stray = blobsOf(manifest).find((ref) => idOfDataFile(ref.file) === undefined);
  return stray ? { damage: `refers to ${JSON.stringify(stray.file)}, which is not a data file` } : manifest;
}
