import { randomBytes } from "node:crypto";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CheckpointStore } from "#src/checkpoint/store";
import { nodeDisk } from "#src/checkpoint/stores/disk";
import { FolderStorage } from "#src/checkpoint/stores/folder";
import { download, upload } from "#src/state/rocksdb/files";
import { temporaryFolder } from "../checkpoint/temporary-folder.ts";

test.each([
  ["linked", nodeDisk, 2],
  ["copied where links cannot be made", { ...nodeDisk, link: undefined }, 1],
])("a large table file is %s, and comes back whole", async (_, disk, links) => {
  const [database, restored] = [temporaryFolder(), join(temporaryFolder(), "db")];
  const contents = { "000007.sst": randomBytes(4_500_000), "000008.sst": randomBytes(100) };
  for (const [name, bytes] of Object.entries(contents)) writeFileSync(join(database, name), bytes);
  const store = new CheckpointStore(new FolderStorage(temporaryFolder(), disk));
  const writer = store.writer(1, "attempt");
  const request = { write: (bytes) => writer.add(bytes), link: (path) => writer.link(path) };
  const files = await upload(database, undefined, request);
  await writer.flush();
  expect(statSync(join(database, "000007.sst")).nlink).toBe(links);
  rmSync(database, { recursive: true });
  await download(files, restored, (blob) => store.read(blob));
  for (const [name, bytes] of Object.entries(contents))
    expect(readFileSync(join(restored, name)).equals(bytes)).toBe(true);
});
