import { requirePackage } from "../../src/base/common-js.ts";

/** V8 optimises hot code on this many background threads, for the whole process, however many cores it has. */
export const BACKGROUND_COMPILERS = 4;

let booting = 0;

function setBackgroundCompiling(isOn: boolean): void {
  const { setFlagsFromString } = requirePackage<typeof import("node:v8")>("node:v8");
  setFlagsFromString(isOn ? "--concurrent-recompilation" : "--no-concurrent-recompilation");
}

/**
 * Threads that boot before the returned function is called optimise their own code. Each has a copy of its own to
 * optimise, and dozens would run it slowly for seconds while they queued. V8 reads the flag as a thread boots.
 */
export function compileOnOwnThread(): () => void {
  if (booting++ === 0) setBackgroundCompiling(false);
  return () => {
    if (--booting === 0) setBackgroundCompiling(true);
  };
}
