import { expect, test } from "vitest";
import { Timers } from "#src/time/timers";
import { useBackend } from "../../state/contract/setup.ts";
import { range } from "../../state/harness.ts";
import { useRocksDb } from "./backends.ts";

const { open } = useBackend(useRocksDb().uncached);

test("a value stays lent while setting a timer saves those of other keys", async () => {
  const step = await open((state) => ({
    value: state.keyed.value("value"),
    timers: new Timers(state, "$t"),
  }));
  const keys = range(2000);
  for (const key of keys) step.at(key, ({ value }) => value.update({ count: 0 }));
  for (const key of keys) {
    step.at(key, ({ value, timers }) => {
      const lent = value.value();
      timers.set(key);
      lent.count++;
    });
  }
  expect(keys.filter((key) => step.at(key, ({ value }) => value.value().count) !== 1)).toEqual([]);
});
