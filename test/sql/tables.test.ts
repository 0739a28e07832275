import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { DummyDriver, Kysely, PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler } from "kysely";
import { expect, test } from "vitest";
import { asText, planOf } from "#src/cli/plan-text";
import { collect, defineJob, fromArray, fromHost, generate } from "#src/index";
import { sql, table } from "#src/sql/index";
import { simulate } from "#src/testing/index";
import { folderInPackage } from "../docs/follow.ts";
import { node, range } from "../support/jobs.ts";

import { inTransactions } from "./tools.ts";

const ACCOUNTS = { id: "integer", cents: "integer", note: "string?" };
const CLICKS = { user: "integer", at: "date" };
const set = (id, cents, more = {}) => ({ op: "update", row: { id, cents }, ...more });
const click = (user, seconds) => ({ user, at: new Date(1000 * seconds) });

/** Runs a query over `accounts`, with a checkpoint after each of the first records. */
function overAccounts(
  changes,
  text,
  { use = (result) => result.changes().to("out", collect()), ...options } = {},
) {
  const job = defineJob("accounts", (flow) => {
    const accounts = table.ofChanges(flow.from("changes", inTransactions(changes)), ACCOUNTS, {
      key: ["id"],
    });
    use(sql("query", text, { accounts }, options));
  });
  return simulate(job, {
    checkpointAfter: range(Math.min(30, changes.length)).map((at) => at + 1),
    restart: { strategy: "none" },
  });
}

const clicksJob = (source, text, options, use = (result) => result.rows()) =>
  defineJob("clicks", (flow) => {
    const stream = flow.from("clicks", source).withEventTime("clock", { timestamp: ({ at }) => at });
    use(sql("query", text, { clicks: table.ofRows(stream, { ...CLICKS, paid: "date?" }, options) })).to(
      "out",
      collect(),
    );
  });

test("a total that must be zero is never anything else, and no expression sees half a transaction", async () => {
  const transfers = range(12).flatMap((at) => [set(1, at + 1, { continues: true }), set(2, -at - 1)]);
  const total = await overAccounts(transfers, "select coalesce(sum(cents), 0) as total from accounts");
  expect(total.collected.out).toEqual([{ op: "insert", row: { total: 0 } }]);
  // An old row with a new one, or a row without its partner, would divide by zero.
  const pairs = await overAccounts(
    transfers,
    "select a.id, 1 / ((a.cents + b.cents = 0) is true)::int as one from accounts a left join accounts b on a.id + b.id = 3",
  );
  expect(pairs.checkpoints).toBeGreaterThan(5);
  expect(pairs.collected.out.map(({ op }) => op)).toEqual(["insert", "insert"]);
});

test("a change may leave columns unchanged, a delete needs only the key, and an update says what was before", async () => {
  const { collected } = await overAccounts(
    [
      { op: "insert", row: { id: 1, cents: 5, note: "long" } },
      set(1, 6, { unchanged: ["note"] }),
      set(1, 6),
      { op: "delete", row: { id: 1 } },
    ],
    "select * from accounts",
  );
  const rows = [
    [5, "long"],
    [6, "long"],
    [6, null],
  ].map(([cents, note]) => ({ id: 1, cents, note }));
  expect(collected.out).toEqual([
    { op: "insert", row: rows[0] },
    { op: "update", row: rows[1], before: rows[0] },
    { op: "update", row: rows[2], before: rows[1] },
    { op: "delete", row: rows[2] },
  ]);
});

test.for([
  [[{ id: 1 }], "select * from accounts", /must be \{ op: "insert"/],
  [[set(1, "5")], "select * from accounts", /accounts\.cents is declared as "integer"/],
  [[set(1, 2 ** 52), set(2, 2 ** 52)], "select sum(cents) from accounts", /would round/],
  [[set(1, 1), set(2, 2)], "select (select cents from accounts)", /more than one row/],
])("bad data fails the job with its cause: %#", ([changes, text, expected]) =>
  expect(overAccounts(changes, text)).rejects.toThrow(expected),
);

test("a column that the query does not use is never read", async () => {
  const { collected } = await overAccounts(
    [set(1, "not a number")],
    "select id from (select * from accounts) q",
  );
  expect(collected.out).toEqual([{ op: "insert", row: { id: 1 } }]);
});

test("a table that is made from a stream has results of its own", async () => {
  const job = defineJob("accounts", (flow) => {
    const changes = flow.from("changes", fromArray([set(1, 5), set(1, 6)]));
    table
      .ofChanges(changes, ACCOUNTS, { key: ["id"] })
      .rows()
      .to("whole", collect());
    table
      .ofChanges(changes, { id: "integer" }, { key: ["id"] })
      .changes()
      .to("ids", collect());
  });
  expect((await simulate(job)).collected).toEqual({
    whole: [{ id: 1, cents: 6, note: null }],
    ids: [{ op: "insert", row: { id: 1 } }],
  });
});

test("a sink gets the table's key, and a checkpoint's deletes first", async () => {
  const [schemas, written] = [[], []];
  const mirror = {
    forTable(schema) {
      schemas.push(schema);
      return {
        parallelism: 1,
        open: () => ({ write: ({ op, row }) => void written.push(`${op} ${row.cents}`) }),
      };
    },
  };
  const changes = [set(1, 5), set(1, 6, { continues: true }), set(2, 7)];
  await overAccounts(changes, "select cents, count(*) from accounts group by 1", {
    use: (result) => result.to("mirror", mirror),
  });
  expect(schemas[0]).toEqual({ columns: ["cents", "count"], key: ["cents"], appendOnly: false });
  expect([...written.slice(0, 2), written.slice(2).sort()]).toEqual([
    "insert 5",
    "delete 5",
    ["insert 6", "insert 7"],
  ]);
  const use = (result) => result.to("mirror", mirror, { key: ["one"] });
  await expect(overAccounts(changes, "select 1 as one, cents from accounts", { use })).rejects.toThrow(
    /same key \(one\)/,
  );
});

test("parameters, functions and Kysely's queries", async () => {
  const dialect = {
    createAdapter: () => new PostgresAdapter(),
    createDriver: () => new DummyDriver(),
    createIntrospector: (db) => new PostgresIntrospector(db),
    createQueryCompiler: () => new PostgresQueryCompiler(),
  };
  const query = new Kysely({ dialect })
    .selectFrom("accounts")
    .select(({ fn, val }) => ["id", fn("label", ["cents", val("'; --")]).as("shownAs")])
    .where("cents", ">", 5)
    .limit(10)
    .compile();
  const functions = {
    label: { args: ["integer", "string"], returns: "string", call: (cents, unit) => cents + unit },
  };
  const { collected } = await overAccounts([set(1, 5), set(2, 6)], query, { functions });
  expect(collected.out).toEqual([{ op: "insert", row: { id: 2, shownAs: "6'; --" } }]);
});

test("one changed row costs work in line with the rows that it affects", async () => {
  let calls = 0;
  const functions = { counted: { args: ["integer"], returns: "integer", call: (value) => ++calls && value } };
  const text = `select max(counted(a.cents + b.cents + c.cents)) from accounts a
    join accounts b on b.id = a.cents and counted(a.id + b.id) >= 0 left join accounts c on c.id = b.cents`;
  const load = range(2000).map((id) => set(id, (id + 1) % 2000, { continues: id < 1999 }));
  await overAccounts(load, text, { functions });
  const loading = calls;
  const job = defineJob("accounts", (flow) => {
    const changes = flow.from("changes", inTransactions([...load, set(7, 9)]));
    sql("query", text, { accounts: table.ofChanges(changes, ACCOUNTS, { key: ["id"] }) }, { functions });
  });
  await simulate(job, { checkpointAfter: [2000] });
  expect(calls - 2 * loading).toBeGreaterThan(0);
  expect(calls - 2 * loading).toBeLessThanOrEqual(10);
});

test("a window's rows leave when it closes, and a row for a closed window is a dead letter", async () => {
  const text =
    "select user, count(*), window_end from tumble(clicks, at, interval '10 seconds') group by 1, 3 order by 3, 1";
  const clicks = [click(2, 5), click(1, 9), click(1, 3), click(1, 25), click(1, 8), click(1, 21)];
  const source = generate({ make: (at) => clicks[at] ?? click(3, 26), perSecond: 10 });
  const { collected, deadLetters } = await simulate(clicksJob(source, text), {
    parallelism: 1,
    stopAfter: "2s",
    checkpoint: { every: 300 },
  });
  const window_end = new Date(10_000);
  expect(collected.out).toEqual([
    { user: 1, count: 2, window_end },
    { user: 2, count: 1, window_end },
  ]);
  expect(deadLetters.lines).toEqual([expect.stringMatching(/late.*00:00:08/)]);
});

test("sessions are those of the other columns in group by", async () => {
  const text =
    "select user, count(*) from session(clicks, at, interval '3 seconds') group by user, window_start order by 1, 2";
  const { collected } = await simulate(
    clicksJob(fromArray([click(1, 0), click(2, 2), click(1, 4), click(1, 7)]), text),
  );
  expect(collected.out.map(Object.values)).toEqual([
    [1, 1],
    [1, 2],
    [2, 1],
  ]);
});

test("a window over a column that is not the event time says so, and runs once that is declared", async () => {
  const source = fromArray([
    { ...click(1, 50), paid: new Date(0) },
    { ...click(1, 60), paid: new Date(0) },
  ]);
  const text = "select count(*) from tumble(clicks, paid, interval '1 second') group by window_end";
  await expect(simulate(clicksJob(source, text))).rejects.toThrow(/takes "paid" for its table's event time/);
  expect((await simulate(clicksJob(source, text, { time: "at" }))).collected.out).toEqual([{ count: 2 }]);
});

test.for([
  "select count(distinct user), window_end from hop(clicks, at, interval '2 seconds', interval '4 seconds') group by 2",
  "select user, count(*), window_end from hop(clicks, at, interval '2 seconds', interval '4 seconds') group by 1, 3",
  "select distinct on (window_end) * from tumble(clicks, at, '3 seconds') order by window_end, user",
  "select a.at from (select at, user::text as name from clicks) a join clicks b on a.name = b.user::text and b.at between a.at and a.at + interval '2 seconds'",
  "select user, count(*), window_end from session(clicks, at, interval '1 second') group by 1, 3",
  "select a.at from clicks a join clicks b on a.user = b.user + 1 and b.at between a.at - interval '2 seconds' and a.at",
  "select a.at from clicks a left join clicks b on a.user = b.user + 1 and b.at between a.at and a.at + interval '2 seconds'",
  "select * from (select *, rank() over (partition by window_end order by user) from tumble(clicks, at, '3 seconds')) q where rank = 1",
])("state is freed: %s", async (text) => {
  let entries = Number.NaN;
  const { collected } = await simulate(clicksJob(fromHost(), text), {
    checkpoint: { every: 100 },
    async drive({ job, send, sleep }) {
      for (const at of range(100)) await send("clicks", click(at, at)).then(() => sleep(10));
      await sleep("5s");
      const { steps } = await job.status();
      entries = Math.max(...steps.flatMap(({ states }) => states.map(({ entries }) => entries)));
      await job.stop();
    },
  });
  expect(collected.out.length).toBeGreaterThan(25);
  expect(entries).toBeGreaterThan(0);
  expect(entries).toBeLessThan(15);
});

test("any_value, and a tie in min or max, do not depend on the order of the rows", async () => {
  const text = "select any_value(d), min(d), max(d) from t";
  for (const values of [
    ["2.0", "1.0", "2", "1"],
    ["1", "2", "1.0", "2.0"],
  ]) {
    const job = defineJob("ties", (flow) => {
      const t = table.ofRows(flow.from("t", fromArray(values.map((d) => ({ d })))), { d: "decimal" });
      sql("query", text, { t }).rows().to("out", collect());
    });
    expect((await simulate(job)).collected.out).toEqual([{ any_value: "1", min: "1", max: "2" }]);
  }
});

test("a changed query never runs over the old one's state", async () => {
  const jobOf = (text, use = (result) => result.changes()) =>
    clicksJob(generate({ make: (at) => click(at % 3, at), perSecond: 10 }), text, {}, use);
  const text = "select user, count(*) from clicks where user > 0 group by 1";
  const options = { stopAfter: "1s", checkpoint: { every: 300 } };
  const after = async (job) => simulate(job, { ...options, resume: await simulate(jobOf(text), options) });
  await after(jobOf(text.toUpperCase().replaceAll(" ", "\n  ")));
  await expect(after(jobOf(text.replace("> 0", "> 1")))).rejects.toThrow(
    /Query "query".* is not what it was/,
  );
  await expect(after(jobOf("select user from clicks"))).rejects.toThrow(/--fresh/);
  const withReader = (result) => sql("second", "select count(*) from result", { result }) && result.changes();
  await expect(after(jobOf(text, withReader))).rejects.toThrow(/"second" is new/);
});

test("one refusal names all that a renamed query leaves behind", async () => {
  const jobOf = (id) =>
    defineJob("renamed", (flow) => {
      const source = flow.from("in", generate({ make: (at) => click(at % 3, at), perSecond: 10 }));
      const clicks = table.ofRows(source, CLICKS);
      sql(id, "select user, count(*) from clicks group by 1", { clicks }).changes().to("out", collect());
    });
  const options = { stopAfter: "1s", checkpoint: { every: 300 } };
  const resume = await simulate(jobOf("old"), options);
  const { message } = await simulate(jobOf("new"), { ...options, resume }).catch((error) => error);
  const discardState = [...new Set(message.match(/(?<=")old[^"]*(?=")/g))];
  expect(discardState.length).toBeGreaterThan(1);
  await simulate(jobOf("new"), { ...options, resume, discardState });
});

test("a CommonJS program runs a query, and its plan says what grows for ever", async () => {
  const file = join(folderInPackage(), "job.cjs");
  writeFileSync(
    file,
    `const { defineJob, fromArray, print } = require("weirflow");
    const { sql, table } = require("weirflow/sql");
    const job = defineJob("counts", (flow) => {
      const stream = flow.from("clicks", fromArray([{ user: 1, at: 0 }])).withEventTime("clock", { timestamp: ({ at }) => at });
      const clicks = table.ofRows(stream, { user: "integer", at: "date" });
      sql("all", "select user, count(*) from clicks group by 1", { clicks }).rows().to("out", print());
      sql("recent", "select count(*) from tumble(clicks, at, '1 hour') group by window_end", { clicks });
    });
    module.exports = { default: job };
    if (require.main === module) require("weirflow/testing").simulate(job).then(({ printed }) => console.log(printed[0]));`,
  );
  expect((await node([file]).done).stdout).toBe("{ user: 1, count: 1 }\n");
  expect(asText(await planOf(file, {})).filter((line) => line.includes("finds count"))).toEqual([
    "  all:aggregate-3: finds count(*) by user; keeps a row for each group, and so grows for ever",
    "  recent:aggregate-3: finds count(*) by window_end; keeps a row for each group until the watermark has passed",
  ]);
});

test("windows that close in one round leave in order, so their end can be the event time of later steps", async () => {
  const clicks = fromArray(range(60).map((seconds) => click(seconds % 7, seconds)));
  const text =
    "select user, window_end, count(*) from tumble(clicks, at, interval '5 seconds') group by 1, 2";
  const { collected } = await simulate(clicksJob(clicks, text), {
    parallelism: 1,
    checkpointAfter: [12, 43],
  });
  const ends = collected.out.map((row) => row.window_end.getTime());
  expect(ends).toEqual(range(60).map((seconds) => 5000 * (1 + Math.floor(seconds / 5))));
});
