import type { Round } from "../../src/checkpoint/coordinator.ts";
import { STAGE } from "../../src/checkpoint/ending.ts";
import type { History } from "../../src/checkpoint/history.ts";
import type { BlobRef, Manifest, StepSnapshot, SubtaskSnapshot } from "../../src/checkpoint/manifest.ts";
import type { BlobWriter } from "../../src/checkpoint/store.ts";
import { addressesBefore } from "../../src/plan/addresses.ts";
import { inFlightStepOf } from "../../src/plan/in-flight.ts";
import { type Plan, sourcesOf } from "../../src/plan/plan.ts";
import type { JobOutline } from "../../src/plan/resume.ts";
import type { SnapshotReport } from "../messages.ts";

export interface Draft {
  manifest: Manifest;
  bytes: number;
  /** From the sources, in this attempt, up to the barriers. */
  recordsRead: number;
  /** The longest of its subtasks'. */
  alignmentMs: number;
  newestDeadLetters: string[];
}

/** What is shown of a checkpoint's dead letters. */
const SHOWN = { letters: 20, characters: 2000 };

/**
 * Gathers what subtasks hand over, and makes the next manifest of it. What was handed over for an
 * aborted checkpoint goes into the next one, so that subtasks need not know that it was aborted.
 */
export class CheckpointDrafts {
  readonly #history: History;
  readonly #plan: Plan;
  readonly #attemptId: string;
  readonly #job: JobOutline;
  readonly #maxWritingBytes: number | undefined;
  readonly #writers = new Map<number, BlobWriter>();
  /** By step and subtask, the newest snapshot. */
  readonly #states: SubtaskSnapshot[][];
  /** The same, for the records in flight to each step. */
  readonly #inFlight: (SubtaskSnapshot | undefined)[][];
  readonly #newlyCollected: Uint8Array[][];
  readonly #collected: BlobRef[][];
  /** By step. An early checkpoint can begin before this attempt has seen those steps end again. */
  readonly #hadEnded: boolean[];
  readonly #sources: Set<number>[];
  #deadLetters: string[][] = [];
  #skipped = 0;
  #bytes = 0;
  #alignmentMs = 0;
  /** By subtask. */
  readonly #recordsRead = new Map<string, number>();

  constructor(
    history: History,
    plan: Plan,
    attemptId: string,
    restored: (StepSnapshot | undefined)[],
    job: JobOutline,
    maxWritingBytes?: number,
  ) {
    this.#maxWritingBytes = maxWritingBytes;
    this.#history = history;
    this.#plan = plan;
    this.#attemptId = attemptId;
    this.#job = job;
    this.#sources = sourcesOf(plan.steps);
    this.#states = plan.steps.map(() => []);
    this.#inFlight = plan.steps.map(() => []);
    this.#newlyCollected = plan.steps.map(() => []);
    this.#collected = restored.map((step) => step?.collected ?? []);
    this.#hadEnded = restored.map((step) => step?.ended === true);
  }

  write(checkpointId: number, bytes: Uint8Array, crc32: number, onWritten?: () => void): Promise<BlobRef> {
    this.#bytes += bytes.length;
    return this.#writerOf(checkpointId).add(bytes, crc32, onWritten);
  }

  async link(checkpointId: number, path: string, length: number): Promise<string | undefined> {
    const file = await this.#writerOf(checkpointId).link(path);
    if (file !== undefined) this.#bytes += length;
    return file;
  }

  add({
    chain,
    subtask,
    steps,
    inFlight,
    deadLetters,
    skipped = 0,
    recordsRead,
    alignmentMs,
  }: SnapshotReport): void {
    this.#alignmentMs = Math.max(this.#alignmentMs, alignmentMs);
    for (const { step, state, collected } of steps) {
      this.#states[step][subtask] = state;
      for (const bytes of collected) this.#newlyCollected[step].push(bytes);
    }
    this.#inFlight[this.#plan.chains[chain].steps[0]][subtask] = inFlight;
    this.#deadLetters.push(deadLetters);
    this.#skipped += skipped;
    this.#recordsRead.set(`${chain}/${subtask}`, recordsRead);
  }

  /** Every subtask has reported. Resolves once all that the manifest refers to is durable. */
  async finish(round: Round, timestamp: number): Promise<Draft> {
    const plan = this.#plan;
    const history = this.#history;
    const writer = this.#writerOf(round.checkpointId);
    const steps: StepSnapshot[] = [];
    for (const [index, { id, kind, stateful }] of plan.steps.entries()) {
      if (!stateful) continue;
      const added = this.#newlyCollected[index].splice(0);
      if (added.length > 0)
        this.#collected[index] = await history.appended(this.#collected[index], added, writer);
      steps.push({
        id,
        kind,
        sourceDigest: this.#job.sourceDigests[index],
        ended: this.#hadEnded[index] || this.#hasEnded(index, round),
        subtasks: [...this.#states[index]],
        collected: this.#collected[index],
      });
    }
    for (const [index, parts] of this.#inFlight.entries()) {
      if (!parts.some(Boolean)) continue;
      const subtasks = parts.map((part) => part ?? {});
      steps.push({ ...inFlightStepOf(plan.steps[index]), ended: false, subtasks, collected: [] });
    }
    const lines = this.#deadLetters.splice(0).flat();
    const deadLetters = {
      total: history.latest.deadLetters.total + lines.length,
      pending: lines.length > 0 ? [await writer.add(Buffer.from(`${lines.join("\n")}\n`))] : [],
    };
    const skipped = (history.latest.skipped ?? 0) + this.#skipped;
    this.#skipped = 0;
    await this.flush();
    const manifest = {
      ...history.latest,
      checkpointId: round.checkpointId,
      timestamp,
      discarded: [...this.#job.discardState],
      steps,
      deadLetters,
      ...(skipped > 0 && { skipped }),
    };
    const [bytes, alignmentMs] = [this.#bytes, this.#alignmentMs];
    this.#bytes = this.#alignmentMs = 0;
    const recordsRead = [...this.#recordsRead.values()].reduce((sum, count) => sum + count, 0);
    const newestDeadLetters = lines.slice(-SHOWN.letters).map((line) => line.slice(0, SHOWN.characters));
    return { manifest, bytes, recordsRead, alignmentMs, newestDeadLetters };
  }

  async flush(): Promise<void> {
    const writers = [...this.#writers.values()];
    this.#writers.clear();
    await Promise.all(writers.map((writer) => writer.flush()));
  }

  #hasEnded(step: number, { endedSources, stages }: Round): boolean {
    const { steps, chainOf } = this.#plan;
    if (steps[step].hasAddress) return stages[step] >= STAGE.onEnd;
    return (
      [...this.#sources[step]].every((source) => endedSources.includes(chainOf[source])) &&
      addressesBefore(steps, step).every((address) => stages[address] === STAGE.closed)
    );
  }

  #writerOf(checkpointId: number): BlobWriter {
    const writer =
      this.#writers.get(checkpointId) ??
      this.#history.store.writer(checkpointId, this.#attemptId, this.#maxWritingBytes);
    this.#writers.set(checkpointId, writer);
    return writer;
  }
}
