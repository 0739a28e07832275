import { specialize } from "../base/specialize.ts";
import { SHORTEST_SLICE } from "../codec/copy.ts";
import type { Fields } from "../codec/fields.ts";
import { type Admit, createAdmit } from "../state/admit.ts";

const retaining =
  (admit: Admit, shortestSlice: number): Admit =>
  (record) => {
    if (typeof record !== "object" || record?.constructor !== Object) return admit(record);
    for (const name in record) {
      const value = (record as Fields)[name];
      if (typeof value === "string" ? value.length >= shortestSlice : typeof value === "object")
        return admit(record);
    }
    return record;
  };

/**
 * As `admit`, for a record that has crossed a shuffle, and so is checked and the step's own. It needs a
 * copy only if it may hold a string that pins a longer one.
 */
export function createRetain(label: string): Admit {
  return specialize(retaining)(createAdmit(label), SHORTEST_SLICE);
}
