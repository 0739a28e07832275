import { type Command, Option } from "commander";
import { bootThreads } from "../run/supervisor-boot.ts";
import { toRunOptions, wholeNumber, withJob, withRunFlags } from "./job-options.ts";

export function addRunCommand(program: Command): void {
  withRunFlags(withJob(program.command("run")))
    .description("run a job, or resume it if it is unfinished")
    .option("--ui", "print the address of the dashboard, which also serves /metrics, /healthz and /readyz")
    .option("--ui-port <port>", "the dashboard's port (default: any free one)", wholeNumber)
    .option("--ui-host <address>", "where it listens (default: 127.0.0.1, this machine only)")
    .option("--no-ui", "open no port, not even for commands such as status and stop")
    .addOption(
      new Option("--log-format <format>", "of standard error (default: text)").choices(["text", "json"]),
    )
    .option("--cluster <url>", "share the job with all hosts that are given the same kafka://broker:9092")
    .action(async (job: string, args: string[], flags) => {
      bootThreads(flags);
      const { runAsProcess } = await import("../launch/start-job.ts");
      const { uiPort: port, uiHost: host, logFormat: log } = flags;
      const ui = flags.ui === false || (port ?? host ?? flags.ui) === undefined ? flags.ui : { port, host };
      await runAsProcess(job, { ...toRunOptions(flags, args), ui, log });
    });
}
