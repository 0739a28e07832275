import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const MOST_SEEDS = 5000;

/** By name: a file of the build, what to find in it, and what to put there. */
const PLANTED_BUGS = {
  "skip-alignment": ["src/checkpoint/alignment.js", /return this.#exactlyOnce && /, "return false && "],
  "commit-early": [
    "actors/attempt.js",
    /owner.drill\?.reach\("before-manifest"\);/,
    "this.#tellAll((worker) => worker.complete(this.number, checkpointId)); $&",
  ],
  "skip-file-sync": ["src/checkpoint/stores/folder.js", /await this.#disk.syncFile\(temporary\);/, ""],
  "skip-folder-sync": [
    "src/checkpoint/stores/folder.js",
    /await this.#disk.syncFolder\(dirname\(path\)\);/,
    "",
  ],
  "publish-before-data": [
    "actors/checkpoint-draft.js",
    /await this.flush\(\);/,
    "this.flush().catch(() => {});",
  ],
  "drop-timers-on-restore": [
    "src/operators/actor-timers.js",
    /this.#onTimer = onTimer;/,
    "$& while (this.#event.queue.size > 0) this.#event.take(); this.#ctx.state.cursor.key = undefined;",
  ],
  "accept-stale-attempt": [
    "actors/supervisor.js",
    /this.#attempt\?.number === attempt && !this.#attempt.isOver/,
    "this.#attempt && !this.#attempt.isOver",
  ],
  "forget-owed-commits": ["src/operators/sink.js", /of owed\)/, "of [])"],
  "commit-only-the-newest": [
    "src/operators/sink.js",
    /while \(pending.length > 0 && pending\[0\]/,
    "pending.splice(0, pending.length - 1); $&",
  ],
  "end-again-after-restore": ["actors/subtask.js", /step.hadEnded \?/, "false ?"],
  "forget-restored-end": ["actors/checkpoint-draft.js", /this.#hadEnded\[index\] \|\|/, ""],
  "barrier-overtakes-records": [
    "src/exchange/outlet.js",
    /(sendAll\(message\) \{\s*)this.flush\(\);/,
    "$1 if (message.kind !== 'barrier') this.flush();",
  ],
  "stale-source-position": [
    "src/operators/source-input.js",
    /(beforeSnapshot[\s\S]*?)split.position = split.reader.position\(\);/,
    "$1 split.position ??= split.reader.position();",
  ],
  "prune-files-in-use": ["src/checkpoint/store.js", /!inUse.some\(/, "!inUse.slice(1).some("],
  "accept-aborted-snapshot": [
    "src/checkpoint/coordinator.js",
    /\|\| phase.round.checkpointId !== event.checkpointId/,
    "",
  ],
  "acknowledge-before-durable": [
    "src/checkpoint/journal.js",
    /await this.#write\(parts\)/,
    "written.resolve(); $&",
  ],
};

/** Soaks the build in `scratch`, and returns the first failure, if there is one. */
function firstFailure(scratch, from, to) {
  const jiti = join(ROOT, "node_modules/jiti/lib/jiti-cli.mjs");
  const soak = [jiti, "test/soak/run.ts", "--from", from, "--to", to, "--failures", 1].map(String);
  const { stdout, stderr } = spawnSync(process.execPath, soak, { cwd: scratch, encoding: "utf8" });
  // A patch that does not even run would prove nothing.
  if (!/^Seeds \d+ to/m.test(stdout) || /is not (defined|a function)/.test(stdout))
    throw new Error(`The patched build does not run:\n${stdout}${stderr}`);
  const [text, seed] = /^Seed (\d+) failed.*/m.exec(stdout) ?? [];
  return text && { text, seed };
}

/** A failure counts only if the same seed passes without the bug. */
function catchBug(scratch, [file, pattern, replacement]) {
  const path = join(scratch, "dist", file);
  const original = readFileSync(path, "utf8");
  if (!pattern.test(original)) throw new Error(`${file} no longer holds ${pattern}.`);
  writeFileSync(path, original.replace(pattern, replacement));
  const failure = firstFailure(scratch, 1, MOST_SEEDS);
  writeFileSync(path, original);
  if (failure && firstFailure(scratch, failure.seed, failure.seed))
    throw new Error(`Seed ${failure.seed} fails without any planted bug.`);
  return failure?.text;
}

/** Returns whether each of the named bugs, or of all, was caught. It patches the files that tsc writes. */
export function runPlanted(names) {
  const unknown = names.find((name) => !Object.hasOwn(PLANTED_BUGS, name));
  if (unknown)
    throw new Error(`There is no bug "${unknown}". There are: ${Object.keys(PLANTED_BUGS).join(", ")}.`);
  const scratch = mkdtempSync(join(tmpdir(), "weirflow-planted-"));
  try {
    for (const part of ["package.json", "dist", "test/soak"])
      cpSync(join(ROOT, part), join(scratch, part), { recursive: true });
    symlinkSync(join(ROOT, "node_modules"), join(scratch, "node_modules"), "junction");
    const missed = (names.length > 0 ? names : Object.keys(PLANTED_BUGS)).filter((name) => {
      const failure = catchBug(scratch, PLANTED_BUGS[name]);
      console.log(
        `${name.padEnd(28)} ${failure ? `caught. ${failure.slice(0, 110)}` : `MISSED in ${MOST_SEEDS} seeds`}`,
      );
      return !failure;
    });
    return missed.length === 0;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
