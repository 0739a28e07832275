import type { StateInfo, StepSnapshot } from "../checkpoint/manifest.ts";
import { stateLabel } from "./errors.ts";

/** A state as the job's code declares it. */
export interface DeclaredState extends StateInfo {
  canMigrate: boolean;
}

export interface StateChange {
  name: string;
  /** `lost` is stored state that is discarded, or that nothing claims. */
  outcome: "kept" | "migrated" | "new" | "lost" | "refused";
  stored?: StateInfo;
  declared?: DeclaredState;
  /** Why a restore would fail: set for `refused`, and for `lost` unless it was discarded on purpose. */
  problem?: { code: string; message: string };
}

/** What restoring a step would do to each of its states. `discard` holds state names. */
export function compareStates(
  stepId: string,
  stored: readonly StateInfo[],
  declared: readonly DeclaredState[],
  discard: readonly string[] = [],
): StateChange[] {
  const names = new Set([...stored, ...declared].map((state) => state.name));
  return [...names].map((name) => {
    const before = stored.find((state) => state.name === name);
    const after = declared.find((state) => state.name === name);
    const change = { name, stored: before, declared: after };
    if (!before) return { outcome: "new", ...change };
    if (discard.includes(name)) return { outcome: "lost", ...change };
    const problem = restoreProblem(stepId, before, after);
    if (problem) return { outcome: after ? "refused" : "lost", problem, ...change };
    return { outcome: before.version === after?.version ? "kept" : "migrated", ...change };
  });
}

export function restoreProblem(
  stepId: string,
  stored: StateInfo,
  declared: DeclaredState | undefined,
): StateChange["problem"] {
  const problem = (code: string, cause: string, remedy: string) => ({
    code,
    message:
      `${stateLabel(stepId, stored.name)} ${cause}. ${remedy}, or drop what is stored by listing ` +
      `"${stepId}/${stored.name}" in the discardState option.`,
  });
  if (!declared) {
    return problem(
      "UNCLAIMED_STATE",
      "is in the checkpoint, but the step does not declare it",
      "Declare it again",
    );
  }
  if (declared.kind !== stored.kind) {
    const cause = `is stored as ${stored.kind} state, but declared as ${declared.kind} state`;
    return problem("STATE_KIND_CHANGED", cause, "Declare it as before and give the new state another name");
  }
  const versions = `is stored at version ${stored.version}, but declared at version ${declared.version}`;
  if (stored.version > declared.version) return problem("STATE_VERSION", versions, "Run the newer code");
  if (stored.version < declared.version && !declared.canMigrate) {
    return problem("STATE_VERSION", versions, "Give it a migrate function");
  }
  return undefined;
}

/** Each state that any subtask of the step has stored, once. */
export function storedStates(step: Pick<StepSnapshot, "subtasks">): StateInfo[] {
  const states = step.subtasks.flatMap(({ keyed, operator }) => [
    ...(keyed?.states ?? []),
    ...(operator?.states ?? []),
  ]);
  return [...new Map(states.map((state) => [state.name, state])).values()];
}
