import { appendFileSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { buildGraph } from "#src/api/job";
import job, { buildQuery } from "#src/cli/sql-job";
import { csvLines, jsonArray, jsonLines, showLive, textTable } from "#src/cli/sql-output";
import { inspectTable, setType, splitTableFlag, strayNotes } from "#src/cli/sql-tables";
import { parse, parserLoading } from "#src/sql/parse";
import { tempDir, weirflow } from "../support/jobs.ts";

await parserLoading;
const parsed = (text) => ({ text, tree: JSON.stringify(parse(text)) });

const FLIGHTS = `Origin,delay,seats,at,note
JFK,10.5,100,2024-03-01T10:00:00Z,"late, again"
SFO,,200,2024-03-01T11:00:00Z,
JFK,-2.5,101,2024-03-02T10:00:00Z,=1+1
`;
const AIRPORTS = `{"code": "JFK", "about": {"city": "New York"}, "opened": "1948-07-01", "runways": 4}
{"code": "SFO", "about": {"city": "San Francisco"}, "runways": null, "fee": 1.5}
`;

function folderWith(files: Record<string, string | Buffer>) {
  const cwd = tempDir();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(cwd, name), content);
  return cwd;
}

/** The command's temporary files go to the folder's `tmp`. */
function start(cwd: string, ...args: string[]) {
  mkdirSync(join(cwd, "tmp"), { recursive: true });
  return weirflow(["sql", ...args, "-p", "2"], { cwd, env: { TMPDIR: join(cwd, "tmp") } });
}

async function* each<T>(items: T[]) {
  yield* items;
}

async function textOf(lines: AsyncIterable<string>) {
  let text = "";
  for await (const line of lines) text += `${line}\n`;
  return text;
}

test("joins standard input with JSON Lines, reads only the columns in use, and leaves nothing behind", async () => {
  const cwd = folderWith({ "airports.jsonl.gz": gzipSync(AIRPORTS) });
  const query = `
    select about ->> 'city' as city, opened::date, count(*), avg(delay), round(avg(seats), 1) as seats
    from flights join airports on code = origin group by 1, 2 order by 1 desc`;
  const { child, done } = start(
    cwd,
    query,
    "--table",
    "flights=-",
    "-t",
    "airports.jsonl.gz",
    "--type",
    "note=integer",
  );
  child.stdin.end(FLIGHTS);
  const stdout = "city,opened,count,avg,seats\nSan Francisco,,1,,200.0\nNew York,1948-07-01,2,4,100.5\n";
  expect(await done).toMatchObject({ code: 0, stdout, stderr: "" });
  expect(readdirSync(cwd, { recursive: true })).toEqual(["airports.jsonl.gz", "tmp"]);
});

test("follows a file, and ends at Ctrl-C with nothing left", async () => {
  const cwd = folderWith({ "flights.csv": FLIGHTS });
  const query = "select origin as op, count(*) from flights where origin = 'JFK' group by 1";
  const { child, output, done } = start(cwd, query, "-t", "flights.csv", "--follow", "--format", "jsonl");
  const until = (line: string) =>
    vi.waitFor(() => expect(output.stdout).toContain(line), { timeout: 50_000 });
  await until('"op":"JFK","count":2}\n');
  appendFileSync(join(cwd, "flights.csv"), "JFK,1,1,2024-03-03T10:00:00Z,\n");
  await until('{"_op":"update","op":"JFK","count":3}\n');
  child.kill("SIGINT");
  expect(await done).toMatchObject({ code: 130, stderr: "" });
  expect(readdirSync(join(cwd, "tmp"))).toEqual([]);
});

test("a cell that does not fit its type is named, with the flag that sets another", async () => {
  const cwd = folderWith({ "flights.csv": FLIGHTS });
  const failed = await start(
    cwd,
    "select sum(delay) from flights",
    "-t",
    "flights.csv",
    "--type",
    "delay=integer",
  ).done;
  expect(failed).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringMatching(/delay.*10\.5.*--type/s),
  });
  expect(readdirSync(join(cwd, "tmp"))).toEqual([]);
});

test("infers columns, and takes other types", async () => {
  const cwd = folderWith({ "flights.csv": FLIGHTS, "airports.ndjson": AIRPORTS, "array.json": "[1]" });
  const inspect = (file: string) => inspectTable(splitTableFlag(file)[0], join(cwd, file), undefined, {});
  const tables = [await inspect("flights.csv"), await inspect("airports.ndjson")];
  setType(tables, "delay=decimal");
  setType(tables, "airports.closed=boolean");
  expect(tables.map(({ columns }) => columns)).toEqual([
    { Origin: "string", delay: "decimal", seats: "integer", at: "date", note: "string" },
    { code: "string", about: "json", opened: "date", runways: "integer", fee: "number", closed: "boolean" },
  ]);
  expect(() => setType(tables, "gate=string")).toThrow(/No table has a column "gate"/);
  await expect(inspect("array.json")).rejects.toThrow(/jq -c/);
  await expect(inspect("missing.csv")).rejects.toThrow(/no such file/);
  expect(splitTableFlag("logs/day=1/a.csv")).toEqual(["a", "logs/day=1/a.csv"]);
});

test("each format keeps digits, and text as text", async () => {
  const columns = Object.entries({ n: "decimal", s: "text", j: "json", d: "double" }).map(([name, type]) => ({
    name,
    type,
  }));
  const rows = [
    { n: "-12345678901234567890.10", s: "=a\u001b", j: { a: 1 }, d: Number.NaN },
    { n: null, s: "b", j: null, d: 1.5 },
  ];
  expect(await textOf(csvLines(each(rows), columns))).toBe(
    `n,s,j,d\n-12345678901234567890.10,'=a\u001b,"{""a"":1}",NaN\n,b,,1.5\n`,
  );
  expect(await textOf(jsonLines(each(rows), columns))).toContain(
    '{"n":-12345678901234567890.10,"s":"=a\\u001b","j":{"a":1},"d":"NaN"}\n',
  );
  for (const some of [[], rows])
    expect(JSON.parse(await textOf(jsonArray(each(some), columns)))).toHaveLength(some.length);
  expect((await textOf(textTable(each(rows), columns.slice(1), 1))).split("\n")).toEqual([
    "s         j          d",
    "────────  ───────  ───",
    '=a\\u{1b}  {"a":1}  NaN',
    "(1 of 2 rows)",
    "",
  ]);
});

test("a followed result stays on the screen in the query's order", async () => {
  const tables = [
    await inspectTable("flights", join(folderWith({ "f.csv": FLIGHTS }), "f.csv"), undefined, {}),
  ];
  const text = "select note, count(*) from flights group by 1 order by 2 desc";
  let result: unknown;
  buildGraph(
    { ...job, build: (flow) => (result = buildQuery(flow, { ...parsed(text), tables, follow: true })) },
    {},
  );
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const row = (note, count) => ({ note, count });
  const inserts = [row("a", 2), row("b", 1), row("c", 1)].map((row) => ({ op: "insert", row }));
  await showLive(
    each([
      ...inserts,
      { op: "update", before: row("b", 1), row: row("b", 10) },
      { op: "delete", row: row("c", 1) },
    ]),
    result,
  );
  await vi.waitFor(() => expect(write.mock.lastCall[0]).toMatch(/─\nb +10\na +2\n\(2 rows\)\n$/));
});

test("a column of numbers does not become text without a word", async () => {
  const cwd = folderWith({ "f.csv": 'miles,delay,code\n"1,750",1,a\n370,2,b\n12,#REF!,7\n' });
  const file = await inspectTable("f", join(cwd, "f.csv"), undefined, {});
  expect(file.columns).toEqual({ miles: "number", delay: "string", code: "string" });
  const query = "select max(delay), max(code) as code from f";
  expect(strayNotes([file], query)).toEqual([expect.stringMatching(/"delay".*"#REF!".*--nulls/)]);
  setType([file], "delay=string");
  expect(strayNotes([file], query)).toEqual([]);
});

test("result columns of one name are numbered", async () => {
  const file = await inspectTable("f", join(folderWith({ "f.csv": FLIGHTS }), "f.csv"), undefined, {});
  const args = {
    text: "select max(delay), max(seats), max(at), 1 as max_2 from f",
    tables: [file],
    follow: false,
  };
  let columns: unknown;
  buildGraph(
    {
      ...job,
      build: (flow) => (columns = buildQuery(flow, { ...args, ...parsed(args.text) }).schema.columns),
    },
    args,
  );
  expect(columns).toEqual(["max", "max_3", "max_4", "max_2"]);
});
