import fc from "fast-check";
import { expect, test } from "vitest";
import { hashKey } from "#src/codec/key";
import { firstHashOf, intKeyOf } from "#src/state/int-keys";
import { keyGroupOf } from "#src/state/key-groups";
import { blobsOf, range, sizeOf, World } from "./harness.ts";

const counter = ({ keyed }) => keyed.value("count");

async function filled(world, keys, makeValue = (key) => key) {
  const step = await world.open(counter);
  for (let key = 0; key < keys; key++) step.at(key, (count) => count.update(makeValue(key)));
  return step;
}

test("an integer key is found again from its hash, and a key group from its first hash", () => {
  const property = fc.property(
    fc.integer(),
    fc.integer({ min: 1, max: 32_768 }),
    fc.nat(),
    (key, groups, n) => {
      const group = n % groups;
      const hash = firstHashOf(group, groups);
      expect([intKeyOf(hashKey(key)), keyGroupOf(hash, groups)]).toEqual([key, group]);
      expect(keyGroupOf(hash - 1, groups)).toBe((group + groups - 1) % groups);
    },
  );
  fc.assert(property, { seed: 1 });
});

test("keys of different types with one hash stay apart", async () => {
  const step = await new World().open(counter);
  const keys = ["text", intKeyOf(hashKey("text")), 0.5, intKeyOf(hashKey(0.5))];
  for (const [i, key] of keys.entries()) step.at(key, (count) => count.update(i));
  expect(keys.map((key) => step.at(key, (count) => count.value()))).toEqual([0, 1, 2, 3]);
});

test("a value can be a typed array with more elements than an array of their keys could have", async () => {
  const step = await filled(new World(), 1, () => new Uint8Array(2 ** 27));
  expect(step.at(0, (bits) => bits.value().length)).toBe(2 ** 27);
});

test("small state is one blob, and none when nothing changed, also after a restore", async () => {
  const world = new World();
  const declare = ({ keyed }) => [keyed.value("a"), keyed.list("b")];
  let step = await world.open(declare);
  step.at(1, ([a, b]) => [a.update(1), b.add(1)]);
  await step.snapshot();
  step.at(1, ([a]) => a.update(2));
  const restored = await step.snapshot();
  expect(blobsOf(restored)).toHaveLength(1);
  step = await world.open(declare, { restored });
  step.at(1, ([a, b]) => [a.value(), b.get()]);
  expect(await world.bytesWritten(() => step.snapshot())).toBe(0);
});

test("with 1% of keys changing, snapshots average under 5% of a full one, and stay few blobs", async () => {
  const world = new World();
  const step = await filled(world, 20_000);
  const full = await world.bytesWritten(() => step.snapshot());
  let mostBlobs = 0;
  const bytes = await world.bytesWritten(async () => {
    for (const round of range(100)) {
      for (const i of range(200)) step.at(i * 100 + round, (count) => count.update(count.value() + 1));
      mostBlobs = Math.max(mostBlobs, blobsOf(await step.snapshot()).length);
    }
  });
  expect(bytes / 100).toBeLessThan(full * 0.05);
  expect(mostBlobs).toBeLessThan(50);
  const next = await world.open(counter, { restored: await step.snapshot() });
  expect(range(20_000).filter((key) => next.at(key, (count) => count.value()) !== key + 1)).toEqual([]);
});

test("a table that only grows has each entry written once", async () => {
  const world = new World();
  const step = await filled(world, 1000);
  let restored: unknown;
  const bytes = await world.bytesWritten(async () => {
    for (const round of range(6)) {
      restored = await step.snapshot();
      for (const i of range(1500 << round)) step.at((2000 << round) + i, (count) => count.update(1));
    }
  });
  const reopened = await world.open(counter, { restored });
  expect([999, 2000, 32_000, 64_000].map((key) => reopened.at(key, (count) => count.value()))).toEqual([
    999,
    1,
    1,
    undefined,
  ]);
  expect(bytes).toBeLessThan(1.1 * (await world.bytesWritten(() => reopened.snapshot({ portable: true }))));
});

test("hundreds of tiny snapshots share a few deltas, and restore whole", async () => {
  const world = new World();
  const declare = ({ keyed }) => [keyed.value("count"), keyed.list("log")];
  const step = await world.open(declare);
  const read = (from) => range(2000).map((key) => from.at(key, ([count, log]) => [count.value(), log.get()]));
  for (const key of range(10_000)) step.at(key, ([count, log]) => [count.update(key), log.add(key)]);
  let restored = await step.snapshot();
  const [base] = blobsOf(restored);
  for (const round of range(300)) {
    step.at(round % 70, ([count, log]) => [round % 3 ? count.update(-round) : count.clear(), log.add(round)]);
    restored = await step.snapshot();
  }
  expect(blobsOf(restored)[0]).toEqual(base);
  expect(blobsOf(restored).length).toBeLessThan(20);
  expect(read(await world.open(declare, { restored, parallelism: 3 }))).toEqual(read(step));
});

test("large state is written in slices and bounded blobs, and a subtask reads only its part", async () => {
  const world = new World();
  const step = await filled(world, 40_000, (key) => `${key}`.padEnd(400));
  let pauses = 0;
  world.onBreathe = () => pauses++;
  const restored = await step.snapshot();
  expect(pauses).toBeGreaterThan(20);
  expect(Math.max(...blobsOf(restored).map(({ length }) => length))).toBeLessThan(3e6);
  const next = await world.open(counter, { restored, parallelism: 4 });
  expect(sizeOf(world.reads)).toBeLessThan(sizeOf(blobsOf(restored)) * 1.6);
  expect(next.keys()).toHaveLength(40_000);
});

test("a savepoint carries nothing that was removed", async () => {
  const world = new World();
  const step = await filled(world, 2000, (key) => `secret ${key}.`);
  await step.snapshot();
  step.at(7, (count) => count.clear());
  const holdsIt = (snapshot) =>
    blobsOf(snapshot).some(({ file }) => Buffer.from(world.blobs.get(file)).includes("secret 7."));
  expect([holdsIt(await step.snapshot()), holdsIt(await step.snapshot({ portable: true }))]).toEqual([
    true,
    false,
  ]);
});

test("entries survive as a table grows, empties and shrinks", async () => {
  const step = await filled(new World(), 60_000);
  for (const key of range(60_000)) if (key % 100) step.at(key, (count) => count.clear());
  step.maintain();
  step.subtasks[0].state.keyed.prefetch(Int32Array.from(range(100), hashKey), 0, 100);
  const kept = range(600).map((i) => i * 100);
  expect(step.keys().sort((a, b) => a - b)).toEqual(kept);
  expect(kept.map((key) => step.at(key, (count) => count.value()))).toEqual(kept);
});

test("removal keeps up with keys that are written once, faster than one step removes them", async () => {
  const world = new World();
  const step = await world.open(({ keyed }) => keyed.value("seen", { ttl: { after: 2 } }));
  const [{ state }] = step.subtasks;
  for (const round of range(30)) {
    for (let i = 0; i < 12_000; i++) step.at(round * 12_000 + i, (seen) => seen.update(1));
    world.now++;
    state.maintain();
  }
  expect(state.sizes().seen).toBeLessThan(100_000);
});

test("lists and maps of numbers keep their content as they grow, shrink and take other values", async () => {
  const world = new World();
  const declare = ({ keyed }) => ({ list: keyed.list("list"), map: keyed.map("map") });
  const numbers = [-0, Number.NaN, 0.5, 2 ** 40, -1];
  const mapKeys = [...range(9), -1, 2.5, ...range(9).map(String), "", "x".repeat(200)];
  const model = range(6).map(() => ({ list: [], map: new Map() }));
  const picks = fc.sample(fc.tuple(fc.noBias(fc.nat(5)), fc.noBias(fc.nat(9999))), {
    numRuns: 4000,
    seed: 1,
  });
  let step = await world.open(declare);
  for (const [i, [key, pick]] of picks.entries()) {
    const value = pick % 97 === 0 ? "text" : (numbers[pick % 13] ?? pick);
    // Some keys never meet a map key that has no code.
    const mapKey = mapKeys[pick % (key < 3 ? 10 : mapKeys.length)];
    const held = model[key];
    step.at(key, ({ list, map }) => {
      if (pick % 89 === 1) {
        held.list = [...numbers];
        return [list.update(numbers), map.clear(), held.map.clear()];
      }
      if (pick % 3 === 0) return [map.remove(mapKey), held.map.delete(mapKey)];
      return [list.add(value), held.list.push(value), map.put(mapKey, value), held.map.set(mapKey, value)];
    });
    if (i % 50 !== 49) continue;
    step = await world.open(declare, { restored: await step.snapshot() });
    const read = ({ list, map }) => ({ list: list.get(), map: new Map(map.entries()) });
    expect(model.map((_, each) => step.at(each, read))).toEqual(model);
  }
});

test("a snapshot holds its moment while the table is split, and lists survive its shrinking", async () => {
  const world = new World();
  const declare = ({ keyed }) => keyed.list("list");
  const step = await world.open(declare);
  const add = (from, to) => {
    for (let key = from; key < to; key++) step.at(key, (list) => list.addAll([key, -key]));
  };
  add(0, 30_000);
  world.onBreathe = () => {
    world.onBreathe = () => {};
    add(20_000, 45_000);
  };
  const next = await world.open(declare, { restored: await step.snapshot() });
  const wrong = (from, expected) =>
    range(45_000).filter((key) => `${from.at(key, (list) => list.get())}` !== `${expected(key)}`);
  expect(wrong(next, (key) => (key < 30_000 ? [key, -key] : []))).toEqual([]);
  step.subtasks[0].state.keyed.prefetch(Int32Array.from(range(101), hashKey), 0, 101);
  for (let key = 0; key < 40_000; key++) step.at(key, (list) => list.clear());
  step.maintain();
  expect(wrong(step, (key) => (key < 40_000 ? [] : [key, -key]))).toEqual([]);
});

test("megabytes that are written early keep their place after a removal of the same key", async () => {
  const world = new World();
  const text = (key, round) => `${round} ${key}`.padEnd(3000);
  const step = await filled(world, 6000, (key) => text(key, 0));
  await step.snapshot();
  const change = (round) => {
    for (const key of range(2000)) step.at(key, (count) => [count.clear(), count.update(text(key, round))]);
  };
  change(1);
  world.onBreathe = () => {
    world.onBreathe = () => {};
    change(2);
  };
  const next = await world.open(counter, { restored: await step.snapshot(), parallelism: 2 });
  const isRight = (key) => next.at(key, (count) => count.value()) === text(key, key < 2000 ? 1 : 0);
  expect(range(6000).filter((key) => !isRight(key))).toEqual([]);
});

test("a list that spans chunks is restored whole from snapshots of its changes", async () => {
  for (const item of [(n) => n, (n) => ({ n, text: `${n}` }), () => ({})]) {
    const world = new World();
    const declare = ({ keyed }) => keyed.list("list");
    const step = await world.open(declare);
    for (const key of range(3000)) step.at(key, (list) => list.add(item(key)));
    let restored = await step.snapshot();
    for (const from of [1, 6, 11, 16]) {
      step.at(0, (list) => list.addAll(range(5).map((n) => item(from + n))));
      restored = await step.snapshot();
    }
    for (const each of [step, await world.open(declare, { restored })])
      expect(each.at(0, (list) => list.get())).toEqual(range(21).map(item));
  }
});

test("lists of like and unlike items come back as they were added, also once most have gone", async () => {
  const like = (n) => ({ kind: `kind ${n % 3}`, n: n / 2, none: null });
  const unlike = [
    { n: 1, kind: "", none: null },
    { ...like(1), more: 1 },
    { kind: "" },
    { ...like(1), n: "1" },
  ];
  unlike.push({ ...like(1), none: [] }, [], 7, null, undefined);
  const listOf = (key) => [like(key), like(-key), key < unlike.length ? unlike[key] : like(0), like(1)];
  const world = new World();
  const declare = ({ keyed }) => keyed.list("list");
  const step = await world.open(declare);
  for (const i of range(4)) {
    for (const key of range(6000)) step.at(key, (list) => list.add(listOf(key)[i]));
    if (i > 1) continue;
    await step.snapshot();
  }
  for (const key of range(6000).slice(100)) step.at(key, (list) => list.clear());
  const restored = await world.open(declare, { restored: await step.snapshot() });
  step.maintain();
  for (const each of [step, restored])
    expect(range(100).map((key) => each.at(key, (list) => list.get()))).toStrictEqual(range(100).map(listOf));
});

test("rows, and items with more kinds of text than have codes, come back as they were added", async () => {
  const others = [-0, 0, true, undefined, 5n, "x".repeat(200)];
  const rowOf = (n) => [n, others[n] ?? `text ${n}`];
  const unlike = [[1], [1, "", 2], ["1", ""], [1, []], Object.assign(new Array(2), [1]), { 0: 1, 1: "" }];
  const listOf = (key) => [[key, "first"], rowOf(key), unlike[key - 10] ?? [0.5, undefined]];
  const world = new World();
  const declare = ({ keyed }) => keyed.list("rows");
  const step = await world.open(declare);
  for (const key of range(1500)) for (const row of listOf(key)) step.at(key, (rows) => rows.add(row));
  for (const each of [await world.open(declare, { restored: await step.snapshot() }), step])
    expect(range(1500).map((key) => each.at(key, (rows) => rows.get()))).toStrictEqual(
      range(1500).map(listOf),
    );
});

test("maps of numbers survive more map keys than have codes, and the going of most others", async () => {
  const entriesOf = (key) => [
    ["common", key],
    [`rare ${key % 2000}`, 0.5],
  ];
  const step = await new World().open(({ keyed }) => keyed.map("map"));
  for (const key of range(12_000)) step.at(key, (map) => map.putAll(entriesOf(key)));
  const kept = range(12_000).filter((key) => key % 100 === 0);
  for (const key of range(12_000)) if (key % 100 !== 0) step.at(key, (map) => map.clear());
  step.maintain();
  expect(kept.map((key) => step.at(key, (map) => map.entries()))).toEqual(kept.map(entriesOf));
});
