import { expect, test } from "vitest";
import { PLANTED_BUGS, patch } from "../soak/planted.ts";
import { runTrial } from "../soak/trial.ts";
import { range } from "../support/jobs.ts";

// `npm run soak` goes on from here.
test.each([0, 20])(
  "random jobs under random faults commit what their model says, from seed %i",
  async (first) => {
    for (const seed of range(20).map((index) => first + index)) {
      const runs = await runTrial(seed).catch((error) =>
        expect.fail(`Seed ${seed}: ${error.message}\n${error.details}`),
      );
      expect(runs.flatMap((run) => run.faults)).not.toEqual([]);
    }
  },
);

test("each planted bug still fits the source", () => {
  for (const bug of Object.values(PLANTED_BUGS)) {
    const { original, patched } = patch(bug);
    expect(patched).not.toBe(original);
  }
});
