import { inspect } from "node:util";
import { refusal } from "../base/errors.ts";
import { specialize } from "../base/specialize.ts";
import { createCopier } from "../codec/copy.ts";
import { inState } from "./errors.ts";

/** What a value passes through on entering state: it is checked, and copied. */
export type Admit = (value: unknown) => unknown;

export function createAdmit(label: string): Admit {
  return specialize(admitFactory)(createCopier({ detach: true }), label, inState);
}

function admitFactory(copy: Admit, label: string, rename: typeof inState): Admit {
  return (value) => {
    if (typeof value === "number") return value;
    try {
      return copy(value);
    } catch (error) {
      throw rename(label, error);
    }
  };
}

export function createAdmitBytes(label: string): Admit {
  return (bytes) => {
    if (bytes instanceof Uint8Array) return new Uint8Array(bytes);
    throw refusal("BAD_VALUE", `${label} is raw, so it takes a Uint8Array, not ${inspect(bytes)}.`);
  };
}

/** For engine code, which hands over values that nothing else holds. */
export const admitAsIs: Admit = (value) => value;
