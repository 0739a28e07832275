import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { tempDir } from "../../support/jobs.ts";
import { SHOP as CLUSTER_SHOP, cluster, shop } from "../cluster/hosts.ts";
import { kafkaPeer } from "../connectors/kafka-peer.ts";
import { startKafka } from "../servers/kafka.ts";
import { S3_ENVIRONMENT, startS3 } from "../servers/s3.ts";
import { GALLERY, open, SHOP, watch } from "./browser.ts";

test("a key is looked up on RocksDB, and a folder that cannot be written is refused", async () => {
  const { handle, shows, lookUp, saveTo, says, panel } = await watch(SHOP, { stateBackend: "rocksdb" });
  await shows("Skew and hot keys", "'teapot'");
  await lookUp("'teapot'");
  await shows("State", /'teapot': \{ orders: \d+/);

  // Permissions would not stop root.
  const file = join(tempDir(), "a-file");
  writeFileSync(file, "");
  await saveTo(join(file, "saved"));
  await says(`Cannot write a savepoint to ${file}`);
  expect(await panel("Savepoints").count()).toBe(0);
  expect(await handle.status()).toMatchObject({ state: "running", restarts: 0, savepoints: [] });
});

test("a savepoint goes to S3", async () => {
  const s3 = await startS3();
  onTestFinished(() => s3.stop());
  for (const [name, value] of Object.entries(S3_ENVIRONMENT)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { shows, saveTo } = await watch(SHOP, { parallelism: 1 });
  await saveTo(`${s3.url("saved")} `);
  await shows("Savepoints", s3.url("saved"));
  const { Contents } = await s3.client.listObjectsV2({ Bucket: s3.bucket, Prefix: "saved/" });
  expect(Contents.map(({ Key }) => Key).join()).toMatch(/checkpoint-\d+/);
});

describe("with Kafka", () => {
  let kafka: Awaited<ReturnType<typeof startKafka>>;
  beforeAll(async () => {
    kafka = await startKafka({ settings: { "group.min.session.timeout.ms": 1000 } });
  });
  afterAll(() => kafka?.destroy());

  test("partitions are splits, each with its lag", async () => {
    const { brokers } = kafka;
    const peer = kafkaPeer(brokers);
    const topic = await peer.topic(2);
    await peer.send(
      topic,
      Array.from({ length: 4000 }, (_, n) => ({ partition: n % 2, value: String(n) })),
    );
    const { handle, panel, shows } = await watch(GALLERY, { args: { case: "kafka", brokers, topic } });
    await shows("Input", /^1,\d{3} records behind/);
    await expect
      .poll(() => panel("Watermarks").locator("code", { hasText: topic }).count(), { timeout: 60_000 })
      .toBe(2);
    await shows("History", "Source lag, in records");
    const metrics = await (await fetch(`${(await handle.dashboard()).origin}/metrics`)).text();
    expect(metrics).toMatch(/^weirflow_source_lag_records\{.*step="topic".*\} \d{4}$/m);
  });

  test("a cluster's hosts come and go", async () => {
    const job = shop();
    const { host } = cluster(kafka.brokers, CLUSTER_SHOP, job.args);
    const [blue, green] = ["blue", "green"].map((name) => host(name, "--parallelism", "2"));
    await blue.sees("blue", "green");
    const { panel, shows, photograph } = await open((await blue.command("dashboard")).stdout.trim());
    await shows("Hosts", "blue (this one)");
    await shows("Hosts", "green");
    await photograph("cluster");
    green.child.kill("SIGTERM");
    await panel("Hosts").getByText("green").waitFor({ state: "detached" });
    await shows("Hosts", "100%");
  });
});
