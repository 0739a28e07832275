import { requirePackage } from "../../src/base/common-js.ts";

/** V8 optimises hot code on this many background threads, for the whole process, however many cores it has. */
export const BACKGROUND_COMPILERS = 4;

/** Whoever starts Node with one of these has decided the matter. */
const DECIDING_FLAG = /^--((no[-_]?)?concurrent[-_]recompilation|single[-_]threaded|predictable)$/;

let booting = 0;

/** For the threads of the whole process that boot from now on. */
export function setBackgroundCompiling(isOn: boolean): void {
  if (process.execArgv.some((flag) => DECIDING_FLAG.test(flag))) return;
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
