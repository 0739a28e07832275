import { expect, test } from "vitest";
import { Journal } from "#src/checkpoint/journal";

test("what waited behind a write that failed for good is not stored, which would leave a hole", async () => {
  const written = [];
  let failures = 1;
  const storage = {
    list: async () => [],
    async write(file) {
      if (failures-- > 0) throw new Error("the disk is full");
      written.push(file);
    },
  };
  const journal = await Journal.open(storage, "run", "in", false, (write) => write());
  const appends = await Promise.allSettled([1, 2].map((byte) => journal.append(Uint8Array.of(byte))));
  expect(appends.map(({ reason }) => reason?.message)).toEqual(["the disk is full", "the disk is full"]);
  expect(written).toEqual([]);
});
