import { type KeyId, toKeyId } from "../codec/key.ts";

/** The keys that text on a command line may mean: `42` is the string, the number or the bigint. */
export function keysMeantBy(text: string): KeyId[] {
  const keys = [toKeyId(text)];
  if (/^-?\d+$/.test(text)) keys.push(toKeyId(BigInt(text)));
  try {
    keys.push(toKeyId(JSON.parse(text)));
  } catch {
    // It is no key's JSON, so it means only itself.
  }
  return keys;
}
