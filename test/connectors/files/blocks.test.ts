import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { agg, collect, defineJob, EMPTY, tumbling } from "weirflow";
import { readCsv, readJsonLines, readLines } from "weirflow/files";
import { checkExactlyOnce, simulate } from "weirflow/testing";
import { runBlocksTrial } from "../../soak/blocks-trial.ts";
import { range } from "../../support/jobs.ts";
import { fileWith, folderWith } from "./harness.ts";

// `npm run soak` goes on from here.
test("random files, block sizes, crashes and rescales give the output of one reader", async () => {
  for (const seed of range(30))
    await runBlocksTrial(seed).catch((error) => expect.fail(`Seed ${seed}: ${error.message}`));
});

test("a worker that starts late needs nothing of the restored checkpoint, which is gone by then", () =>
  runBlocksTrial(21_177));

test("folds that workers keep across blocks count once, through crashes and rescales", async () => {
  const lines = (from) => range(150).map((n) => `${n % 4},${n % 50 === 49 ? "bad" : from + n}\n`);
  const [first, second] = [0, 1000].map((from) => `k,v\n${lines(from).join("")}`);
  const folder = folderWith({ "a.csv": first, "b.csv.gz": gzipSync(second) });
  const job = defineJob("kept", (flow) => {
    flow
      .from("rows", readCsv(folder, { columns: { v: "number" }, onInvalid: "dead-letter" }))
      .keyBy(({ k }) => k)
      .aggregate("sums", agg.all({ rows: agg.count(), sum: agg.sum(({ v }) => v) }))
      .to("out", collect());
  });
  const outputsOf = ({ collected, deadLetters }) => [
    collected.out.toSorted((a, b) => a.key - b.key),
    deadLetters.lines.length,
  ];
  const expected = outputsOf(await simulate(job, { parallelism: 1, faults: [] }));
  expect(expected[0].map(({ value }) => value.rows)).toEqual([76, 72, 74, 72]);
  for (const seed of range(10)) {
    const faults = { crashes: 2, kills: seed % 2, rescales: seed % 3 === 0 ? 1 : 0 };
    expect(outputsOf(await simulate(job, { seed, parallelism: 3, threads: 3, faults }))).toEqual(expected);
  }
});

const rows = `n,text\n${range(40)
  .map((n) => `${n},"one\ntwo"\n`)
  .join("")}`;
const overSeeds = async (check) => {
  for (const seed of range(6)) await check({ seed, parallelism: 3, faults: [], restart: { attempts: 0 } });
};

test("checkExactlyOnce catches a variable that a map keeps from line to line, unless one subtask reads", async () => {
  const input = fileWith("a\nb\nc\nd\ne\n", "in.txt");
  const numbering = (options) =>
    defineJob("numbering", (flow) => {
      let count = 0;
      flow
        .from("lines", readLines(input), options)
        .map((line) => `${++count} ${line}`)
        .to("out", collect());
    });
  await expect(checkExactlyOnce(numbering(), { seeds: 5 })).rejects.toThrow("only some blocks of the file");
  await overSeeds(async (options) => {
    const { collected } = await simulate(numbering({ parallelism: 1 }), options);
    expect(collected.out.toSorted()).toEqual(["1 a", "2 b", "3 c", "4 d", "5 e"]);
  });
});

test("lineNumbers gives the line on which each record starts, and a sink gets the file's order", async () => {
  const input = fileWith(rows);
  const job = defineJob("numbered", (flow) => {
    flow.from("rows", readCsv(input, { columns: { n: "number" }, lineNumbers: true })).to("out", collect());
  });
  const expected = range(40).map((n) => ({ file: input, line: 2 + 2 * n, value: { n, text: "one\ntwo" } }));
  await overSeeds(async (options) => expect((await simulate(job, options)).collected.out).toEqual(expected));
});

const refuse = ({ n }) => {
  if (n >= 30) throw new Error("Too large.");
};

test.each([
  ["a map", (stream) => stream.map(refuse)],
  ["a chained actor", (stream) => stream.process("actor", () => ({ onRecord: refuse }))],
  ["a keyBy", (stream) => stream.keyBy((row) => refuse(row) ?? 1).reduce("last", (_, row) => row)],
])("the error of %s names the first line that it fails on", async (_, build) => {
  const input = fileWith(rows);
  const job = defineJob("failing", (flow) => {
    build(flow.from("rows", readCsv(input, { columns: { n: "number" } }))).to("out", collect());
  });
  await overSeeds((options) => expect(simulate(job, options)).rejects.toThrow(`${input}:62`));
});

test.each([
  ["a bad row", `${rows}x,y\n${rows}`, ":82: "],
  [
    "a quote that is never closed",
    `${rows}1,"${"x\n".repeat(400)}`,
    ":82: the record is longer than 200 bytes",
  ],
  ["gzip that is cut short", gzipSync(rows).subarray(0, -4), ": the gzip data is cut short"],
])("%s fails the job, which says where", async (_, content, message) => {
  const input = fileWith(content);
  const job = defineJob("unreadable", (flow) => {
    flow.from("rows", readCsv(input, { columns: { n: "number" }, maxRecordSize: 200 })).to("out", collect());
  });
  await overSeeds((options) => expect(simulate(job, options)).rejects.toThrow(message));
});

test("files that outnumber the subtasks each keep their order, and make no record of another late", async () => {
  const lengths = [50, 3, 0, 30, 20];
  const lines = (file) => range(lengths[file]).map((n) => `${JSON.stringify({ file, n })}\n`);
  const input = folderWith(
    Object.fromEntries(lengths.map((_, file) => [`${file}.jsonl`, lines(file).join("")])),
  );
  const job = defineJob("many", (flow) => {
    flow
      .from("records", readJsonLines(input))
      .withEventTime("clock", { timestamp: ({ n }) => n + 1 })
      .keyBy(({ file }) => file)
      .window(tumbling(10))
      .process("seen", (records) => records.map(({ n }) => n))
      .to("out", collect());
  });
  for (const seed of range(10)) {
    const { collected, deadLetters } = await simulate(job, { seed, faults: { crashes: 1, rescales: 1 } });
    const windows = collected.out.toSorted((a, b) => a.start - b.start);
    const seen = lengths.map((_, file) => windows.flatMap(({ key, value }) => (key === file ? value : [])));
    expect([seen, deadLetters.count]).toEqual([lengths.map((length) => range(length)), 0]);
  }
});

test("a position that version 0.1 left in mid-file is read on in blocks", async () => {
  const path = fileWith('n;text\n1,5;a\n2,5;"b\nc"\n3,5;d\n');
  const parser = { delimiter: ";", padded: false, names: ["n", "text"], decimal: "," };
  const progress = { bytes: 13, lines: 2, crc: 2551311069, unterminated: false, parser };
  const connection = await readCsv(path, { columns: { n: "number" } }).connect({});
  const reader = await connection.open({ id: path, position: { path, progress, drained: false } });
  const next = async (from, take) => {
    do {
      const taken = take();
      if (taken !== EMPTY) return taken;
    } while (await from.fill());
  };
  const read = [];
  for (
    let block = await next(reader, () => reader.cut(1));
    block;
    block = await next(reader, () => reader.cut(1))
  ) {
    const rows = connection.openBlock(block, {});
    for (let row = await next(rows, () => rows.next()); row; row = await next(rows, () => rows.next()))
      read.push([rows.line(), row.n, row.text]);
  }
  expect(read).toEqual([
    [3, 2.5, "b\nc"],
    [5, 3.5, "d"],
  ]);
});
