import { formatCount, formatDuration, formatShare } from "../../base/format.ts";
import { isSource } from "../../plan/shape.ts";
import type { Observation, StepActivity } from "./activity.ts";
import type { Finding } from "./types.ts";

const NO_INPUT_MS = { atAll: 10_000, lately: 60_000 };
const DEAD_LETTERS = { least: 10, noteShare: 0.01, warningShare: 0.05 };

/** Records that do not come in, are set aside, or are not taken out. */
export function diagnoseRecords(observation: Observation): Finding[] {
  return [...deadLetters(observation), ...unreadResults(observation), ...noInput(observation)];
}

function deadLetters({ record, plan }: Observation): Finding[] {
  const [first, last] = [record.tallies[0], record.tallies.at(-1)];
  // A host knows the whole cluster's dead letters, but only its own records.
  if (!last || record.cluster) return [];
  const count = last.deadLetters - first.deadLetters;
  if (count < DEAD_LETTERS.least) return [];
  const { step, reason } = newestOf(record.deadLetters.recent);
  // What a source cannot read is not among the records that it has read.
  const unread = plan.steps.some((shape) => shape.id === step && isSource(shape)) ? count : 0;
  const share = count / Math.max(count, last.recordsRead - first.recordsRead + unread);
  if (share < DEAD_LETTERS.noteShare) return [];
  return [
    {
      kind: "dead-letters",
      level: share >= DEAD_LETTERS.warningShare ? "warning" : "note",
      step,
      message:
        `${formatShare(share)} of the input became dead letters in the last ${formatDuration(last.time - first.time)}: ` +
        `${formatCount(count, "record")}.${step ? ` The newest is from "${step}" (${reason}).` : ""}`,
      advice:
        reason === "late"
          ? "They are in no result. Raise the delay in withEventTime, or allow lateness."
          : "They are in no result. Look at the newest, and mend the input or the step.",
    },
  ];
}

function newestOf(lines: string[]): { step?: string; reason?: string } {
  for (const line of lines.toReversed()) {
    try {
      return JSON.parse(line).json;
    } catch {
      // It was cut short.
    }
  }
  return {};
}

/** A `toHost` sink that the job waits for: it is full, or spends its time handing records over. */
export function awaitsReader({ plan }: Observation, { last, awaiting }: StepActivity): boolean {
  return plan.steps[last.step].kind === "to-host" && (last.isFull === true || awaiting >= 0.5);
}

function unreadResults(observation: Observation): Finding[] {
  return observation.steps.flatMap((subtasks): Finding[] => {
    const step = subtasks.find((step) => awaitsReader(observation, step))?.id;
    if (step === undefined) return [];
    return [
      {
        kind: "unread",
        level: "warning",
        step,
        message: `The job waits for the program to read the results of "${step}".`,
        advice:
          `Read them with for await (const record of job.results(${JSON.stringify(step)})), or read faster. ` +
          "If nobody needs them, replace toHost() with another sink.",
      },
    ];
  });
}

function noInput(observation: Observation): Finding[] {
  const { record, steps, actors } = observation;
  if (record.state !== "running") return [];
  const isHeldUp =
    actors.some(({ blocked, awaiting, last }) => blocked + awaiting >= 0.5 || last.waitingIn) ||
    steps.flat().some(({ last }) => last.isFull) ||
    record.staleSince !== undefined;
  if (isHeldUp) return [];
  const hasAnyInput = [...record.arrivals.values()].some(({ isAny }) => isAny);
  return [...record.arrivals].flatMap(([index, { time, isAny }]): Finding[] => {
    const open = steps[index].filter(({ actor }) => actor.last.source?.isDrained === false);
    const step = open[0]?.id;
    const quietMs = (record.throughput.at(-1)?.time ?? time) - time;
    if (step === undefined || quietMs < (isAny ? NO_INPUT_MS.lately : NO_INPUT_MS.atAll)) return [];
    return [
      {
        kind: "no-input",
        level: hasAnyInput ? "note" : "warning",
        step,
        since: time,
        message: isAny
          ? `Source "${step}" has had no input for ${formatDuration(quietMs)}.`
          : `Source "${step}" has had no input in the ${formatDuration(quietMs)} since the job started.`,
        advice:
          "If it should have some, check its path, topic or table, where it starts, and what writes to it.",
      },
    ];
  });
}
