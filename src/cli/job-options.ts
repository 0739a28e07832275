import { type Command, InvalidArgumentError, Option } from "commander";
import { badOption } from "../base/options.ts";
import type { RunOptions } from "../run/prepare.ts";

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

/** Gives a command the job's file and the job's own arguments. */
export function withJob(command: Command): Command {
  return command
    .argument("<job>", "a .ts, .js or .mjs file that exports a job")
    .argument("[args...]", "the job's arguments, after --, as --name value")
    .usage("<job> [options] [-- --name value ...]")
    .showHelpAfterError("(The job's own arguments go after --, as in: job.ts -- --name value)");
}

/** Gives a command the flags that say how a job runs. */
export function withRunFlags(command: Command): Command {
  return command
    .option("-p, --parallelism <n>", "subtasks per step (default: the number of cores)", wholeNumber)
    .option("--threads <n>", "the most worker threads (default: the number of cores)", wholeNumber)
    .option("--checkpoint-dir <dir>", "a folder or a store's URL (default: .weirflow/<job name>)")
    .option("--checkpoint-every <duration>", "such as 500ms or 10s (default: 1s)")
    .option("--checkpoint-timeout <duration>", "abort a checkpoint that stalls this long (default: 5m)")
    .addOption(
      new Option("--checkpoint-mode <mode>", "the guarantee").choices(["exactly-once", "at-least-once"]),
    )
    .option("--checkpoint-retain <n>", "how many checkpoints to keep (default: 2)", wholeNumber)
    .addOption(
      new Option("--restart <strategy>", "what to do after a failure").choices([
        "exponential",
        "fixed-delay",
        "failure-rate",
        "none",
      ]),
    )
    .option("--restart-attempts <n>", "restarts before giving up", wholeNumber)
    .option("--restart-delay <duration>", "the wait before a restart")
    .addOption(
      new Option("--state-backend <backend>", "where keyed state lives").choices(["heap", "rocksdb"]),
    )
    .option("--state-memory <size>", "RocksDB's memory budget, such as 512MB")
    .option("--thread-memory <size>", "the most heap for each thread, such as 2GB")
    .option("--hang-timeout <duration>", "kill a thread that does not answer for this long (default: 60s)")
    .option(
      "--key-groups <n>",
      "the most subtasks that keyed state can ever have (default: 128)",
      wholeNumber,
    )
    .option("--from <savepoint>", "start at a savepoint")
    .option("--fresh", "discard an unfinished job in the checkpoint folder")
    .option("--resume", "go on with an unfinished job although its code or arguments have changed")
    .option("--standby", "wait for the job that holds the checkpoint folder to stop, and take over")
    .option(
      "--discard-state <name>",
      "drop what is stored for this step or step/state, once; repeatable",
      (name: string, names: string[] = []) => [...names, name],
    );
}

// biome-ignore lint/suspicious/noExplicitAny: the values are checked with all other options
export function toRunOptions(flags: Record<string, any>, args: string[]): RunOptions {
  if (flags.stateMemory && flags.stateBackend !== "rocksdb")
    throw badOption("--state-memory needs --state-backend rocksdb.");
  return {
    args: parseJobArguments(args),
    parallelism: flags.parallelism,
    threads: flags.threads,
    keyGroups: flags.keyGroups,
    checkpoint: {
      dir: flags.checkpointDir,
      every: flags.checkpointEvery,
      timeout: flags.checkpointTimeout,
      mode: flags.checkpointMode,
      retain: flags.checkpointRetain,
    },
    restart: { strategy: flags.restart, attempts: flags.restartAttempts, delay: flags.restartDelay },
    stateBackend: flags.stateMemory ? { kind: "rocksdb", memory: flags.stateMemory } : flags.stateBackend,
    threadMemory: flags.threadMemory,
    hangTimeout: flags.hangTimeout,
    cluster: flags.cluster,
    from: flags.from,
    fresh: flags.fresh,
    resume: flags.resume,
    standby: flags.standby,
    discardState: flags.discardState,
  };
}

/** `--max-count 3` gives `maxCount: "3"`, a flag with no value gives `"true"`, and a repeated one a list. */
function parseJobArguments(words: string[]): Record<string, string | string[]> {
  const args = new Map<string, string | string[]>();
  for (let at = 0; at < words.length; at++) {
    const [, flag, joined] = /^--([^=]+)(?:=(.*))?$/s.exec(words[at]) ?? [];
    // The word itself may be a secret.
    if (!flag)
      throw badOption(`The job's argument number ${at + 1} has no name. Write them as: -- --name value.`);
    const takesNext = joined === undefined && at + 1 < words.length && !words[at + 1].startsWith("--");
    const value = joined ?? (takesNext ? words[++at] : "true");
    const name = flag.replace(/-(\w)/g, (_, letter: string) => letter.toUpperCase());
    const earlier = args.get(name);
    args.set(name, earlier === undefined ? value : [earlier, value].flat());
  }
  return Object.fromEntries(args);
}
