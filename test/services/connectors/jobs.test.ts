/** Whole jobs against real servers. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { blocksOf, saveBlocks } from "../../docs/follow.ts";
import { event, ROOT, run, start, tempDir } from "../../support/jobs.ts";
import { type KafkaServer, startKafka } from "../servers/kafka.ts";
import { type PostgresServer, startPostgres } from "../servers/postgres.ts";
import { crashCases } from "./crashes.cases.ts";
import { range } from "./drive.ts";
import { kafkaPeer } from "./kafka-peer.ts";
import { connect } from "./postgres-peer.ts";

const world = {} as { kafka: KafkaServer; postgres: PostgresServer; peer: ReturnType<typeof kafkaPeer> };
const PATIENT = { timeout: 60_000, interval: 200 };
const COPY_TOPIC = "test/jobs/servers/copy-topic.ts";

beforeAll(async () => {
  [world.kafka, world.postgres] = await Promise.all([startKafka(), startPostgres()]);
  world.peer = kafkaPeer(world.kafka.brokers);
});
afterAll(() => Promise.all([world.kafka?.destroy(), world.postgres?.destroy()]));

test("the kafka-alerts example", async () => {
  const { peer, kafka } = world;
  await peer.topic(2, {}, "logins");
  await peer.topic(1, {}, "alerts");
  const logins = (key, partition, outcomes) =>
    outcomes.map((ok) => ({ key, partition, value: JSON.stringify({ ok }) }));
  await peer.send("logins", [
    ...logins("a", 0, [false, false, true, false]),
    { partition: 1, value: "not json" },
    ...logins("b", 1, [false, false, false]),
  ]);
  const job = start("examples/kafka-alerts/job.ts", { args: { brokers: kafka.brokers } });
  await expect.poll(() => peer.values("alerts"), PATIENT).toEqual([{ user: "b", failures: 3 }]);
  await job.stop();
  expect((await job.result).deadLetters.count).toBe(1);
});

test("the postgres-totals example, through a stop and a resume", async () => {
  const { url } = world.postgres;
  const sql = await connect(url);
  await sql(readFileSync(join(ROOT, "examples/postgres-totals/tables.sql"), "utf8"));
  const options = { args: { url }, checkpoint: { dir: tempDir() } };
  for (const round of [1, 2]) {
    const job = start("examples/postgres-totals/job.ts", options);
    await sql("insert into orders (customer, cents) values ('a', 100), ('b', 5), ('a', 20)");
    await expect
      .poll(() => sql("select * from customer_totals order by 1"), PATIENT)
      .toEqual([
        { customer: "a", orders: 2 * round, cents: String(120 * round) },
        { customer: "b", orders: round, cents: String(5 * round) },
      ]);
    await job.stop();
  }
});

test("the jobs in docs/kafka.md", async () => {
  const { peer, kafka } = world;
  const [large, hot] = saveBlocks("docs/kafka.md", "large-orders.ts", "hot.ts").map((path) =>
    pathToFileURL(path),
  );
  await Promise.all(["orders", "large-orders", "readings", "alarms"].map((name) => peer.topic(1, {}, name)));
  const jobs = [large, hot].map((job) => start(job, { args: { brokers: kafka.brokers }, parallelism: 1 }));
  // The second starts at "latest", which its first checkpoint fixes.
  await event(jobs[1], "checkpoint");
  const send = (topic, values) =>
    peer.send(
      topic,
      values.map((value) => ({ value: JSON.stringify(value) })),
    );
  const [order, reading] = [
    { customer: "a", cents: 100_000 },
    { sensor: "a", celsius: 91 },
  ];
  await send("orders", [{ customer: "b", cents: 5 }, order]);
  await send("readings", [{ sensor: "b", celsius: 20 }, { sensor: 7 }, reading]);
  await expect.poll(() => peer.values("large-orders"), PATIENT).toEqual([order]);
  await expect.poll(() => peer.values("alarms"), PATIENT).toEqual([reading]);
  expect((await jobs[1].stop()).deadLetters.count).toBe(1);
});

test("the job and the tables in docs/postgres.md", async () => {
  await (await connect(world.postgres.url))("create database shop");
  const url = Object.assign(new URL(world.postgres.url), { pathname: "/shop" }).href;
  const sql = await connect(url);
  for (const { kind, text } of blocksOf("docs/postgres.md")) if (kind === "sql") await sql(text);
  await sql("insert into orders (customer, cents) values ('a', 100), ('b', 5), ('a', 20)");
  const job = start(pathToFileURL(saveBlocks("docs/postgres.md", "totals.ts")[0]), { args: { url } });
  await expect
    .poll(() => sql("select * from totals order by 1"), PATIENT)
    .toEqual([
      { customer: "a", cents: "120" },
      { customer: "b", cents: "5" },
    ]);
  await job.stop();
});

test('"latest" is durable at once, so a failure before the first interval skips nothing', async () => {
  const { peer, kafka } = world;
  const { brokers } = kafka;
  const [input, output] = [await peer.topic(), await peer.topic()];
  await peer.send(input, [{ value: "1" }]);
  const args = { input, output, source: { brokers, start: "latest" }, sink: { brokers }, failsOnce: true };
  const job = start(COPY_TOPIC, { args, parallelism: 1, checkpoint: { every: "1h" } });
  await event(job, "checkpoint");
  const readAgain = new Promise((resolve) =>
    job.on("log", ({ message }) => message === "read again" && resolve(0)),
  );
  await peer.send(input, [{ value: "2" }]);
  await readAgain;
  await job.stop();
  expect((await job.result).restarts).toBe(1);
  expect(await peer.values(output)).toEqual([2]);
});

test("a group gets the checkpointed offsets, and a new run can start there", async () => {
  const { peer, kafka } = world;
  const { brokers, ca, username, password } = kafka.secure;
  const [input, output] = [await peer.topic(2), await peer.topic()];
  const connection = { brokers, tls: { ca }, sasl: { mechanism: "PLAIN", username, password } };
  const args = {
    input,
    output,
    source: { ...connection, until: "latest", start: "group", group: input },
    sink: connection,
  };
  for (const from of [0, 10]) {
    await peer.send(
      input,
      range(from, from + 10).map((n) => ({ value: String(n), partition: n % 2 })),
    );
    await run(COPY_TOPIC, { args, parallelism: 1, checkpoint: { every: "1h" } });
  }
  expect((await peer.values(output)).sort((a, b) => a - b)).toEqual(range(0, 20));
});

crashCases(world);
