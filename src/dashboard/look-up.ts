import { inspect } from "node:util";
import { toJsonLine } from "../codec/json.ts";
import { keysMeantBy } from "../codec/key-text.ts";
import type { JobHandle } from "../run/job-handle.ts";
import type { StateMatch } from "../run/status/types.ts";

const show = (value: unknown) => inspect(value, { depth: 12, maxArrayLength: 1000 });

/** What a state holds for each key that the text may mean. */
export async function lookUp(
  handle: JobHandle,
  step: string,
  state: string,
  text: string,
): Promise<StateMatch[]> {
  const keys = keysMeantBy(text);
  const values = await Promise.all(keys.map((key) => handle.query(step, state, key)));
  const states = (await handle.observe()).steps.flat().find(({ id }) => id === step)?.last.states;
  const isValue = states?.some(({ name, kind }) => name === state && kind !== "list" && kind !== "map");
  return keys.flatMap((key, at) => {
    const value = values[at];
    // Lists and maps answer for every key, if only with nothing in them.
    const isEmpty = Array.isArray(value) ? value.length === 0 : value instanceof Map && value.size === 0;
    if (value === undefined || (isEmpty && !isValue)) return [];
    return { keyText: show(key), valueText: show(value), entry: JSON.parse(toJsonLine({ key, value })) };
  });
}
