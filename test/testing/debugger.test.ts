import { join } from "node:path";
import { expect, test } from "vitest";
import { node, ROOT } from "../support/jobs.ts";

test("a breakpoint in a handler may pause for longer than any timeout, and changes nothing", async () => {
  const files = ["debugged.mjs", "awaiting.ts"].map((name) => join(ROOT, "test/jobs/testing", name));
  const { stdout, stderr } = await node(files).done;
  expect(stderr).toBe("");
  const { seen, out, traces } = JSON.parse(stdout);
  expect({ seen, out }).toEqual({ seen: [1, 2], out: [2, 4] });
  expect(traces[1]).toEqual(traces[0]);
});
