import { inspect } from "node:util";
import { toJsonLine } from "../codec/json.ts";
import { keysMeantBy } from "../codec/key-text.ts";
import { encodeValue } from "../codec/value.ts";
import type { JobHandle } from "../run/job-handle.ts";
import type { LookUp, StateMatch } from "../run/status/types.ts";

const PAGE_ITEMS = 1000;
/** What fits across the page's panel. */
const LINE = 64;
/** Spelling out more than this would keep the program's thread from its probes. */
const MAX_BYTES = 256 * 1024;

export interface StateQuery {
  step: string;
  state: string;
  key: string;
  /** Of the first item of a list, map or set. Without it, the value is given whole. */
  offset: number | undefined;
}

const show = (value: unknown, maxArrayLength = PAGE_ITEMS) =>
  inspect(value, { depth: 12, maxArrayLength, breakLength: LINE });

/** What a state holds for each key that the text may mean. */
export async function lookUp(handle: JobHandle, { step, state, key, offset }: StateQuery): Promise<LookUp> {
  const keys = keysMeantBy(key);
  const values = await Promise.all(keys.map((key) => handle.query(step, state, key)));
  const states = (await handle.observe()).steps.flat().find(({ id }) => id === step)?.last.states;
  const isValue = states?.some(({ name, kind }) => name === state && kind !== "list" && kind !== "map");
  const matches = keys.flatMap((key, at) => {
    const value = values[at];
    // Lists and maps answer for every key, if only with nothing in them.
    const isEmpty = Array.isArray(value) ? value.length === 0 : value instanceof Map && value.size === 0;
    if (value === undefined || (isEmpty && !isValue)) return [];
    return offset === undefined ? matchOf(key, value) : pageOf(key, value, offset);
  });
  return { matches, tried: keys.map((key) => show(key)) };
}

function matchOf(key: unknown, value: unknown): StateMatch {
  return { keyText: show(key), valueText: show(value), entry: JSON.parse(toJsonLine({ key, value })) };
}

function pageOf(key: unknown, value: unknown, offset: number): StateMatch {
  if (!(Array.isArray(value) || value instanceof Map || value instanceof Set))
    return boundedMatch(key, value);
  const all = [...value];
  const items = all.slice(offset, offset + PAGE_ITEMS);
  const part = value instanceof Map ? new Map(items) : value instanceof Set ? new Set(items) : items;
  return { ...boundedMatch(key, part), page: { offset, size: PAGE_ITEMS, total: all.length } };
}

function boundedMatch(key: unknown, value: unknown): StateMatch {
  if (encodeValue(value).length <= MAX_BYTES) return matchOf(key, value);
  return { keyText: show(key), valueText: show(value, 100).slice(0, MAX_BYTES), entry: null };
}
