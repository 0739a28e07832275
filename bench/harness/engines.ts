import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { newerNode } from "../../test/services/newer-node.ts";
import { EngineProcess } from "./process.ts";
import { settings } from "./settings.ts";

export const BENCH = fileURLToPath(new URL("..", import.meta.url));
export const CACHE = join(BENCH, ".cache");

/** What one process is asked to run. Every engine gets the same. */
export interface JobSpec {
  /** weirflow/<module>.ts, and its twins. */
  module: string;
  job: string;
  /** Without it, the input never ends. */
  records?: number;
  parallelism: number;
  /** An empty folder for checkpoints and output. */
  dir: string;
  /** Keeps state in RocksDB, with this budget for the whole job. */
  rocksdbMb?: number;
  /** Weirflow needs a library that Node 20 cannot run. */
  newerNode?: boolean;
  /** The JVM's heap. */
  heapMb?: number;
  /** Leaves out the JVM flags that buy speed with memory and start-up time. */
  lean?: boolean;
  /** Weirflow's run options, for the few measures that are about one. */
  options?: object;
  [parameter: string]: unknown;
}

export type Job = Pick<JobSpec, "module" | "job"> & Partial<JobSpec>;

export interface Engine {
  name: string;
  /** The shortest warm-up, from the first record. */
  warmUpMs: number;
  command(spec: JobSpec): string[] | Promise<string[]>;
}

export const weirflow: Engine = {
  name: "weirflow",
  warmUpMs: 4000,
  command: async (spec) => [
    spec.rocksdbMb || spec.newerNode ? (await newerNode()).node : process.execPath,
    ...(settings.cpuProf && !spec.records
      ? ["--cpu-prof", `--cpu-prof-dir=${CACHE}/profiles/${spec.job}`]
      : []),
    join(BENCH, "weirflow/run.js"),
    JSON.stringify(spec),
  ],
};

export const flink = jvmEngine("flink", "flink.Main");
export const jet = jvmEngine("jet", "jet.Main", [
  // What Hazelcast asks for, to reach its best speed.
  "--add-modules=java.se",
  "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED",
  ...[
    "java.base/java.lang",
    "java.base/sun.nio.ch",
    "java.management/sun.management",
    "jdk.management/com.sun.management.internal",
  ].map((name) => `--add-opens=${name}=ALL-UNNAMED`),
]);

export const bytewax: Engine = {
  name: "bytewax",
  warmUpMs: 1500,
  command(spec) {
    const python = join(CACHE, "bytewax/bin/python");
    const installed = join(CACHE, "bytewax/installed");
    if (!existsSync(installed)) {
      execFileSync("python3", ["-m", "venv", join(CACHE, "bytewax")]);
      execFileSync(python, ["-m", "pip", "install", "-r", join(BENCH, "bytewax/requirements.txt")]);
      writeFileSync(installed, "");
    }
    return [python, join(BENCH, "bytewax/counts.py"), JSON.stringify(spec)];
  },
};

export function jvmEngine(
  name: string,
  mainClass: string,
  flags: string[] = [],
  project = join(BENCH, "jvm"),
): Engine {
  return {
    name,
    warmUpMs: 4000,
    command: ({ heapMb = 1024, lean, ...spec }) => [
      "java",
      ...flags,
      "-XX:+UseParallelGC",
      "-XX:-UseDynamicNumberOfCompilerThreads",
      `-Xms${heapMb}m`,
      `-Xmx${heapMb}m`,
      ...(lean ? [] : ["-XX:+UseTransparentHugePages", "-XX:+AlwaysPreTouch"]),
      "-XX:MaxDirectMemorySize=1g",
      ...Object.entries(spec).flatMap(([key, value]) =>
        value === undefined ? [] : `-Dspec.${key}=${value}`,
      ),
      "-cp",
      classPath(project),
      mainClass,
    ],
  };
}

/** Builds a Maven project if its sources have changed. */
export function classPath(project: string): string {
  const listing = join(project, "target/classpath.txt");
  const sources = readdirSync(join(project, "src"), { recursive: true }).map((file) => `src/${file}`);
  const changedAt = Math.max(...["pom.xml", ...sources].map((file) => statSync(join(project, file)).mtimeMs));
  if (!existsSync(listing) || statSync(listing).mtimeMs < changedAt) {
    rmSync(listing, { force: true });
    const goals = ["compile", "dependency:build-classpath", `-Dmdep.outputFile=${listing}`];
    execFileSync("mvn", ["--batch-mode", "--quiet", ...goals], { cwd: project, stdio: ["ignore", 2, 2] });
  }
  return `${project}/target/classes:${readFileSync(listing, "utf8")}`;
}

/** Lends a folder on the project's disk, since the system's temporary folder may be in memory. */
export async function withFolder<T>(use: (dir: string) => Promise<T>): Promise<T> {
  mkdirSync(CACHE, { recursive: true });
  const dir = mkdtempSync(join(CACHE, "run-"));
  return use(dir).finally(() => rmSync(dir, { recursive: true, force: true }));
}

/** Runs a job in a process of its own for as long as `watch` takes. */
export function withJob<T>(
  engine: Engine,
  job: Job,
  watch: (run: EngineProcess, dir: string) => Promise<T>,
): Promise<T> {
  return withFolder(async (dir) => {
    const spec = { parallelism: settings.parallelism, dir, ...job };
    const run = new EngineProcess(await engine.command(spec));
    return watch(run, spec.dir).finally(() => run.end(settings.cpuProf ? "SIGTERM" : "SIGKILL"));
  });
}
