import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import fs from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { type Disk, nodeDisk } from "#src/checkpoint/stores/disk";
import { FolderStorage } from "#src/checkpoint/stores/folder";
import { threadOwner } from "#src/checkpoint/stores/owner";
import { bytes, frozen, impatient, open, storageContract, text } from "./storage-contract.ts";
import { temporaryFolder } from "./temporary-folder.ts";

storageContract(() => join(temporaryFolder(), "new", "folder"));

test("reading and closing create nothing, and a released lock leaves nothing", async () => {
  const parent = temporaryFolder();
  const storage = await open(join(parent, "state"));
  await Promise.all([storage.read("a"), storage.list("data"), storage.remove("a"), storage.close()]);
  expect(readdirSync(parent)).toEqual([]);
  await storage.lock();
  await storage.close();
  expect(readdirSync(join(parent, "state"))).toEqual([]);
});

test("content is synced before its name appears, and every folder on the way is synced", async () => {
  const parent = temporaryFolder();
  const log: string[] = [];
  const disk: Disk = { ...nodeDisk };
  for (const call of ["writeFile", "syncFile", "rename"] as const) {
    disk[call] = (...args) => nodeDisk[call](...args).then(() => void log.push(call));
  }
  disk.syncFolder = async (path) => void log.push(`sync ${relative(parent, path)}`);
  const storage = new FolderStorage(join(parent, "a/b"), disk);
  await storage.write("data/x", bytes("x"));
  expect(log.splice(-4)).toEqual(["writeFile", "syncFile", "rename", "sync a/b/data"]);
  expect(log.splice(0)).toEqual(expect.arrayContaining(["sync ", "sync a", "sync a/b"]));
  await storage.link("data/y", join(parent, "a/b/data/x"));
  expect(log.splice(0)).toEqual(["syncFile", "rename", "sync a/b/data"]);
  await storage.remove("data/x");
  expect(log).toEqual(["rename", "sync a/b/data"]);
});

test("a linked file outlives its first name, and a link that cannot be made leaves nothing", async () => {
  const [folder, source] = [temporaryFolder(), join(temporaryFolder(), "source")];
  writeFileSync(source, "content");
  const link = () => Promise.reject(Object.assign(new Error(), { code: "EXDEV" }));
  expect(await new FolderStorage(folder, { ...nodeDisk, link }).link("a", source)).toBe(false);
  const storage = new FolderStorage(folder);
  expect(await storage.link("b", source)).toBe(true);
  rmSync(source);
  expect([readdirSync(folder), text(await storage.read("b"))]).toEqual([["b"], "content"]);
});

test("a full disk leaves the old file and no remains", async () => {
  const folder = temporaryFolder();
  await (await open(folder)).write("a", bytes("old"));
  const writeFile: Disk["writeFile"] = async (path, content) => {
    await nodeDisk.writeFile(path, content.subarray(0, 1));
    throw Object.assign(new Error("no space left"), { code: "ENOSPC" });
  };
  const storage = new FolderStorage(folder, { ...nodeDisk, writeFile });
  await expect(storage.write("a", bytes("new"))).rejects.toThrow(
    `${folder}: its disk is full (ENOSPC). Free some space`,
  );
  expect(readdirSync(folder)).toEqual(["a"]);
  expect(text(await storage.read("a"))).toBe("old");
});

test.each([
  ["ENOSPC", /its disk is full.*Free some space/],
  ["EDQUOT", /quota is used up.*Free some space/],
  ["EROFS", /is read-only.*Mount it for writing/],
  ["EACCES", /may not write there.*permissions/],
])("%s gives the folder and the remedy, at the start and later", async (code, remedy) => {
  const folder = temporaryFolder();
  const disk: Disk = { ...nodeDisk };
  const running = new FolderStorage(folder, disk);
  await running.lock();
  for (const call of ["makeFolder", "writeFile", "rename", "remove"])
    disk[call] = () => Promise.reject(Object.assign(new Error(code), { code }));
  const starting = new FolderStorage(join(folder, "other"), disk);
  for (const call of [
    () => running.write("a", bytes("a")),
    () => running.remove("a"),
    () => starting.lock(),
  ]) {
    const { message } = await call().catch((error) => error);
    expect(message).toContain(folder);
    expect(message).toMatch(remedy);
  }
  await running.close();
});

test("a folder that cannot be made fails with the cause", async () => {
  const { mkdir } = fs;
  const readOnly = (_, options) =>
    Promise.reject(Object.assign(new Error(), { code: options?.recursive ? "ENOENT" : "EROFS" }));
  const storage = await open(temporaryFolder());
  Object.assign(fs, { mkdir: readOnly });
  syncBuiltinESMExports();
  onTestFinished(() => {
    Object.assign(fs, { mkdir });
    syncBuiltinESMExports();
  });
  await expect(storage.lock()).rejects.toThrow("its file system is read-only");
});

test("a live holder is seen through a cache of times, such as an NFS client's", async () => {
  const folder = temporaryFolder();
  let beat = () => {};
  const repeat = (_, callback) => {
    beat = callback;
    return () => {};
  };
  await (await open(folder, { repeat })).lock();
  // As on NFS, only opening a file asks the server.
  const cached = await fs.stat(folder);
  for (const call of ["stat", "lstat"] as const) vi.spyOn(fs, call).mockResolvedValue(cached);
  syncBuiltinESMExports();
  onTestFinished(() => {
    vi.restoreAllMocks();
    syncBuiltinESMExports();
  });
  const second = await open(folder, { check: () => "unknown", sleep: () => sleep(100).then(beat) });
  await expect(second.lock()).rejects.toMatchObject({ code: "LOCKED" });
});

test("a write that froze just before its rename does not land after a takeover", async () => {
  const folder = temporaryFolder();
  const next = await open(folder, impatient);
  const rename: Disk["rename"] = (from, to) => next.lock().then(() => nodeDisk.rename(from, to));
  const old = new FolderStorage(folder, { ...nodeDisk, rename }, { ...threadOwner(), ...frozen });
  await old.lock();
  await expect(old.write("a", bytes("a"))).rejects.toMatchObject({ code: "LOCK_LOST" });
  expect(await next.list("")).toEqual([]);
});

test("a job whose folder is removed stops, instead of writing half a checkpoint", async () => {
  const folder = join(temporaryFolder(), "state");
  const storage = await open(folder);
  await storage.lock();
  rmSync(folder, { recursive: true });
  await expect(storage.write("a", bytes("a"))).rejects.toMatchObject({ code: "LOCK_LOST", fatal: true });
});

describe.runIf(process.platform === "linux")("without a wait for its heartbeat, the lock", () => {
  const atOnce = { sleep: () => Promise.reject(new Error("waited for a heartbeat")) };
  const module = new URL("../../dist/src/checkpoint/stores/folder.js", import.meta.url).href;
  const holding = (folder: string, then: string) =>
    `import(${JSON.stringify(module)}).then((it) => new it.FolderStorage(${JSON.stringify(folder)}).lock())
      .then(() => { setInterval(() => {}, 1000); ${then} })`;

  test("of a process is refused, and taken once that is killed, though not yet reaped", async () => {
    const folder = temporaryFolder();
    // The shell turns into a parent that never waits for its child.
    const script = holding(folder, "console.log(String(process.pid))");
    const parent = spawn("sh", ["-c", '"$0" -e "$1" & exec sleep 60', process.execPath, script]);
    onTestFinished(() => void parent.kill());
    const pid = Number(await once(parent.stdout, "data"));
    const storage = await open(folder, atOnce);
    const whileAlive = await storage.lock().catch((error) => error);
    process.kill(pid, "SIGKILL");
    expect(whileAlive).toMatchObject({ code: "LOCKED", message: expect.stringContaining(`process ${pid}`) });
    await vi.waitUntil(() => readFileSync(`/proc/${pid}/stat`, "latin1").includes(") Z"), 30_000);
    await storage.lock();
  });

  test("of another thread is refused, and taken once that thread is gone", async () => {
    const folder = temporaryFolder();
    const script = holding(folder, 'require("node:worker_threads").parentPort.postMessage("locked")');
    const worker = new Worker(script, { eval: true });
    await once(worker, "message");
    const storage = await open(folder, atOnce);
    await expect(storage.lock()).rejects.toMatchObject({ code: "LOCKED" });
    await worker.terminate();
    await storage.lock();
  });

  const FIELD = { pid: 1, startedAt: 3, namespace: 4 };
  test.each([
    ["a process that is gone", FIELD.pid, String(2 ** 22 + 1)],
    ["an earlier process with this pid", FIELD.startedAt, "1"],
  ])("of %s is taken, and what it left is removed", async (_, field, value) => {
    const folder = temporaryFolder();
    const dead = threadOwner().name.split("_").with(field, value).join("_");
    const inUse = `.weirflow-tmp-${threadOwner().name}-0`;
    mkdirSync(join(folder, ".lock", dead), { recursive: true });
    for (const name of [`.lock/${dead}/7`, `.weirflow-tmp-${dead}-0`, inUse, "notes.tmp"]) {
      writeFileSync(join(folder, name), "half");
    }
    const storage = await open(folder, atOnce);
    await storage.lock();
    await storage.close();
    expect(readdirSync(folder).sort()).toEqual([inUse, "notes.tmp"]);
  });
});

test("a container with this host name and pid keeps its lock while it beats, and no longer", async () => {
  const folder = temporaryFolder();
  const gate = join(folder, ".lock", threadOwner().name.split("_").with(4, "1").join("_"));
  mkdirSync(gate, { recursive: true });
  const beating = await open(folder, { sleep: () => fs.utimes(gate, 1, 1) });
  await expect(beating.lock()).rejects.toMatchObject({ code: "LOCKED" });
  let waitedMs = 0;
  const count = async (ms) => {
    waitedMs += ms;
  };
  await (await open(folder, { sleep: count })).lock();
  expect(waitedMs).toBe(2500);
});
