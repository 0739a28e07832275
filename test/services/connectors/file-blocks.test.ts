import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { Random } from "#src/base/random";
import { committedLines, ROOT, range, run, tempDir, weirflow } from "../../support/jobs.ts";

const JOB = join(ROOT, "test/jobs/files/ordered.mjs");
const KILLS = 4;

function randomRows(random) {
  const row = (index) => {
    const text = random.pick(["plain", '"two\nlines"', '"a ""quote"",\r\n😀"']);
    const time = 100 + index - random.between(0, random.chance(0.02) ? 90 : 20);
    return random.chance(0.0005) ? "bad,row" : `${random.between(0, 50)},${time},${text}`;
  };
  return `key,time,text\n${range(200_000).map(row).join("\n")}`;
}

test.each([
  ["plain", (text) => text],
  ["gzip", gzipSync],
])("a %s file gives the output of one reader, through kill -9 and rescales", async (_, pack) => {
  const [folder, random] = [tempDir(), new Random(1)];
  const input = join(folder, "rows.csv");
  writeFileSync(input, pack(randomRows(random)));
  const start = (output, parallelism, work) =>
    weirflow(
      [
        ...["run", JOB, "-p", `${parallelism}`, "--threads", "4", "--checkpoint-every", "20ms", "--resume"],
        ...[
          "--checkpoint-dir",
          `${output}-checkpoints`,
          "--",
          "--input",
          input,
          "--output",
          output,
          "--work",
          work,
        ],
      ],
      { cwd: folder },
    );
  const [expected, actual] = [join(folder, "expected"), join(folder, "actual")];
  const alone = await start(expected, 1, "0").done;
  expect(alone.code, alone.stderr).toBe(0);

  for (let [kills, seen] = [0, 0]; kills < KILLS; kills++) {
    const { child, done } = start(actual, random.between(2, 4), "0.05");
    const wanted = seen + random.between(100, 400);
    await vi.waitFor(() => expect(committedLines(actual).length).toBeGreaterThan(wanted), {
      timeout: 60_000,
      interval: 20,
    });
    child.kill("SIGKILL");
    expect((await done).signal).toBe("SIGKILL");
    seen = committedLines(actual).length;
  }
  const last = await start(actual, 3, "0").done;
  expect(last.code, last.stderr).toBe(0);
  expect(committedLines(actual).sort()).toEqual(committedLines(expected).sort());
  const deadLetters = /\d+ dead letters/;
  expect(last.stderr).toContain(deadLetters.exec(alone.stderr)[0]);
});

test("a copy of a large file, which workers do not speed up, is whole and in order", async () => {
  const text = `n,text\n${range(300_000)
    .map((n) => `${n},${"word ".repeat(10)}${n}\n`)
    .join("")}`;
  const [input, output] = [join(tempDir(), "in.csv"), join(tempDir(), "out.csv")];
  writeFileSync(input, text);
  await run("test/jobs/files/copy.ts", { args: { input, output }, threads: 2 });
  expect(readFileSync(output, "utf8").replaceAll("\r", "") === text).toBe(true);
});

test("checkpoints advance while many threads keep their folds, and each row counts once after kill -9", async () => {
  const [folder, rows] = [tempDir(), 1_000_000];
  const lines = range(rows).map((n) => `${n % 2},${n}\n`);
  writeFileSync(join(folder, "rows.csv"), `key,n\n${lines.join("")}`);
  const start = (threads, ...args) =>
    weirflow(
      [
        ...["run", join(ROOT, "test/jobs/files/folded.mjs"), "--resume", "--checkpoint-every", "100ms"],
        ...[
          "-p",
          threads,
          "--threads",
          threads,
          "--",
          "--input",
          "rows.csv",
          "--output",
          "sums.csv",
          ...args,
        ],
      ],
      { cwd: folder },
    ).done;
  expect((await start("12", "--kill-at", `${0.95 * rows}`)).signal).toBe("SIGKILL");
  const { code, stderr } = await start("3");
  expect(code, stderr).toBe(0);
  expect(Number(/([\d,]+) records read/.exec(stderr)[1].replaceAll(",", ""))).toBeLessThan(0.8 * rows);
  const half = rows / 2;
  const sums = readFileSync(join(folder, "sums.csv"), "utf8").trim().split(/\r?\n/).sort();
  expect(sums).toEqual([`0,${half * (half - 1)}`, `1,${half * half}`]);
});
