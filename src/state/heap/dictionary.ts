import { detach } from "../../codec/copy.ts";

export const NO_CODE = -1;

const MAX_CODES = 1024;
const MAX_LENGTH = 100;

/**
 * Numbers the first primitives that it is given. Map keys and the text in list items tend to be the same few
 * for all keys, and a code costs the garbage collector nothing. It takes -0 for 0.
 */
export class Dictionary {
  /** By code. */
  readonly values: unknown[] = [];
  private readonly codes = new Map<unknown, number>();

  get isFull(): boolean {
    return this.values.length === MAX_CODES;
  }

  find(value: unknown): number {
    return this.codes.get(value) ?? NO_CODE;
  }

  /** As `find`, but gives a new value a code if there is room for it. */
  encode(value: unknown): number {
    if (typeof value === "string" && value.length >= MAX_LENGTH) return NO_CODE;
    return this.codes.get(value) ?? (this.isFull ? NO_CODE : this.add(value));
  }

  private add(value: unknown): number {
    const own = typeof value === "string" ? detach(value) : value;
    this.codes.set(own, this.values.length);
    return this.values.push(own) - 1;
  }
}
