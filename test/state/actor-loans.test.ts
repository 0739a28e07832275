import { expect, test } from "vitest";
import { harness } from "weirflow/testing";

test.each(["sync", "async"])("keys share nothing that a %s handler or a visit attached", async (mode) => {
  const tagging = (ctx) => {
    const state = ctx.keyedState.value("profile");
    const shared = [];
    const handle = (name) => {
      shared[0] = name;
      if (name === "report") {
        ctx.forEachKey((key) => ctx.emit([key, state.value()]));
        return;
      }
      state.update({ seen: [] });
      const own = state.value();
      own.tags = shared;
      if (name !== "all") return;
      ctx.forEachKey((key) => {
        shared[0] = `visited ${key}`;
        state.value().visit = shared;
      });
      // The call's own key is still on loan after its visit.
      own.seen.push(1);
      shared[0] = "last";
    };
    return { onRecord: mode === "sync" ? handle : (name) => Promise.resolve(name).then(handle) };
  };
  const actor = await harness(tagging, { keyBy: (name) => name });
  for (const name of ["a", "b", "all", "report"]) await actor.send(name);
  expect(Object.fromEntries(actor.take())).toEqual({
    a: { seen: [], tags: ["a"], visit: ["visited a"] },
    b: { seen: [], tags: ["b"], visit: ["visited b"] },
    all: { seen: [1], tags: ["last"], visit: ["last"] },
  });
});

test("an async handler that attaches what cannot be stored fails, with the path", async () => {
  const attaching = (ctx) => {
    const state = ctx.keyedState.value("profile");
    return {
      async onRecord() {
        state.update({});
        state.value().cache = new WeakMap();
      },
    };
  };
  const actor = await harness(attaching, { keyBy: (name) => name });
  await expect(actor.send("a")).rejects.toThrow(/State "profile".*\.cache/);
});
