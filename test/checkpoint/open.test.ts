import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join, resolve } from "node:path";
import { inspect } from "node:util";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { openStorage } from "#src/checkpoint/stores/open";
import { open } from "./storage-contract.ts";
import { temporaryFolder } from "./temporary-folder.ts";

afterEach(() => void vi.unstubAllEnvs());

test.each([
  ["state", resolve("state")],
  ["./a:b/", resolve("a:b")],
  ["file:///var/my%20state/", "/var/my state"],
  ["file:state", resolve("state")],
  ["webhdfs://127.0.0.1/jobs/a/?user=flow", "webhdfs://127.0.0.1:9870/jobs/a"],
  ["swebhdfs://127.0.0.1/jobs", "swebhdfs://127.0.0.1:9871/jobs"],
  ["hdfs://127.0.0.1:8020/jobs", "webhdfs://127.0.0.1:9870/jobs"],
])("%s is %s", async (location, expected) => {
  expect((await openStorage(location)).locate()).toBe(expected);
});

test.each([
  ["", "is empty"],
  ["gs://key:secret@bucket/a", 'no checkpoint store for "gs:"'],
  ["file://host/a", "file:///var/state"],
  ["s3:bucket/a", "not well formed"],
  ["s3://key:secret@bucket/a", "holds a password"],
  ["s3://key:secret/more@bucket/a", "not well formed"],
  ["s3://bucket/a?secretKey=secret", 'parameter "secretKey"'],
  ["s3://bucket/a?endpoint=127.0.0.1:9000", "needs an endpoint such as"],
  ["s3://bucket/a?endpoint=http://key:secret@127.0.0.1", "with no password"],
  ["s3://bucket/a?endpoint=http://127.0.0.1&pathStyle=yes", "true or false"],
  ["webhdfs://127.0.0.1/a?delegation=secret", "WEBHDFS_DELEGATION_TOKEN"],
  ["webhdfs://127.0.0.1/100%", "not well formed"],
  ["webhdfs://127.0.0.1/%e9", "not well formed"],
  ["webhdfs://127.0.0.1/a?standby=a b", "standby"],
])("%j is refused, without its secret", async (location, cause) => {
  const error = await openStorage(location).catch((error) => error);
  expect(error).toMatchObject({ code: "BAD_OPTION", message: expect.stringContaining(cause) });
  expect(inspect(error)).not.toMatch(/secret\b/);
});

test.each([
  [403, "InvalidToken", { fatal: true }],
  [403, "SafeModeException", { outage: true }],
  [403, "StandbyException", { outage: true }],
  [401, "SecurityException", { fatal: true }],
])("WebHDFS's %i %s is %o, and the token that it echoes is hidden", async (status, exception, mark) => {
  vi.stubEnv("WEBHDFS_DELEGATION_TOKEN", "secret-token");
  const server = createServer(({ url }, response) => {
    response.writeHead(status).end(JSON.stringify({ RemoteException: { exception, message: url } }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  const storage = await open(`webhdfs://127.0.0.1:${port}/a`, {}, { patienceMs: 0 });
  const error = await storage.list("").catch((error) => error);
  expect(error).toMatchObject({ ...mark, message: expect.stringContaining("delegation=***") });
  expect(inspect(error)).not.toContain("secret-token");
});

test("an s3: URL without the S3 client says what to install", () => {
  const folder = temporaryFolder();
  cpSync("dist", join(folder, "dist"), { recursive: true });
  mkdirSync(join(folder, "node_modules"));
  for (const name of ["superjson", "comlink", "piscina"])
    symlinkSync(resolve("node_modules", name), join(folder, "node_modules", name), "junction");
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  const script = `import("./dist/src/checkpoint/stores/open.js")
    .then((it) => it.openStorage("s3://bucket/a?endpoint=http://127.0.0.1"))
    .catch((error) => console.log(error.message))`;
  const printed = execFileSync(process.execPath, ["-e", script], { cwd: folder, encoding: "utf8" });
  expect(printed).toContain("npm install @aws-sdk/client-s3");
});
