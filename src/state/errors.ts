import { markFatal, messageOf, refusal, WeirflowError } from "../base/errors.ts";
import { ValueError } from "../codec/value-error.ts";

/** How messages refer to a state. */
export function stateLabel(stepId: string, name: string): string {
  return `State "${name}" of step "${stepId}"`;
}

export function noCurrentKey(label: string): WeirflowError {
  return refusal(
    "NO_CURRENT_KEY",
    `${label} is keyed, and there is no current key. Use it inside onRecord, onTimer or ctx.forEachKey, ` +
      "and before that handler returns: await any promise that touches it.",
  );
}

/** Puts the state's name in front of a refused value's error. Other errors pass unchanged. */
export function inState(label: string, error: unknown): unknown {
  if (error instanceof ValueError) error.message = `${label} cannot hold this. ${error.message}`;
  return error;
}

export function migrationFailed(label: string, fromVersion: number, cause: unknown): WeirflowError {
  const message = `${label} could not be migrated from version ${fromVersion}: ${messageOf(cause)}`;
  return markFatal(new WeirflowError("MIGRATION_FAILED", message, { cause }));
}
