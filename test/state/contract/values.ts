import { expect, test } from "vitest";
import { range } from "../harness.ts";
import { allKinds } from "./setup.ts";

export function valuesContract({ open, reopen }) {
  test("what enters state is copied", async () => {
    const step = await open((state) => ({
      ...allKinds()(state),
      last: state.keyed.reducing("last", (kept, next) => Object.assign(kept, next)),
    }));
    const buffer = { items: [1] };
    step.at("a", ({ value, list, map, last }) => [
      value.update(buffer),
      list.add(buffer),
      map.put(1, buffer),
      last.add({}),
      last.add(buffer),
    ]);
    buffer.items.length = 0;
    const found = step.at("a", ({ value, list, map, last }) => [
      value.value(),
      list.get()[0],
      map.get(1),
      last.get(),
    ]);
    expect(found).toEqual(range(4).map(() => ({ items: [1] })));
  });

  test("a change in place is saved, also after a snapshot", async () => {
    let step = await open();
    for (const key of range(500)) {
      step.at(key, ({ value, list, map }) => [
        value.update({ n: 0 }),
        list.add({ n: 0 }),
        map.put(1, { n: 0 }),
      ]);
    }
    await step.snapshot();
    step.at(1, ({ value, list, map }) => [value.value().n++, list.get()[0].n++, map.get(1).n++]);
    step.at(2, ({ list, map }) => [list.get().unshift("first"), map.values()[0].n++]);
    step = await reopen(step);
    const read = ({ value, list, map }) => [value.value(), list.get(), map.get(1)];
    expect(step.at(1, read)).toEqual([{ n: 1 }, [{ n: 1 }], { n: 1 }]);
    expect(step.at(2, read)).toEqual([{ n: 0 }, ["first", { n: 0 }], { n: 1 }]);
  });

  test("two keys never share an object that was read and written back", async () => {
    const step = await open();
    step.at("a", ({ value, list, map }) => [
      value.update({ n: 0 }),
      list.add({ n: 0 }),
      map.put(1, { n: 0 }),
    ]);
    const [inValue, inList, inMap] = step.at("a", ({ value, list, map }) => [
      value.value(),
      list.get(),
      map.get(1),
    ]);
    step.at("b", ({ value, list, map }) => [value.update(inValue), list.update(inList), map.put(1, inMap)]);
    step.at("b", ({ value, list, map }) => [value.value().n++, list.get()[0].n++, map.get(1).n++]);
    expect(step.at("a", ({ value, list, map }) => [value.value().n, list.get()[0].n, map.get(1).n])).toEqual([
      0, 0, 0,
    ]);
  });

  test("an array from get is not changed by later calls", async () => {
    const step = await open();
    step.at("a", ({ list }) => {
      list.addAll([1, 2]);
      for (const item of list.get()) list.add(item);
      const items = list.get();
      list.clear();
      expect([items, list.get()]).toEqual([[1, 2, 1, 2], []]);
    });
  });

  test("a value outside the model is refused, by state and path, when written or attached", async () => {
    const step = await open();
    step.at("a", ({ value, list }) => {
      expect(() => value.update({ on: [() => 1] })).toThrow(/State "value" of step "step".*\.on\[0\]/);
      expect(() => list.addAll([1, Symbol("no")])).toThrow('State "list"');
      expect([value.value(), list.get()]).toEqual([undefined, []]);
      value.update({});
    });
    const attach = (name, part) =>
      step.at("a", ({ value }) => Object.assign(value.value(), { [name]: part }));
    attach("soon", () => 1);
    await expect(step.snapshot()).rejects.toThrow(/State "value" of step "step".*\.soon/);
    expect(() => attach("soon", new WeakMap())).toThrow(/State "value" of step "step".*\.soon/);
  });

  test("the whole value model survives a restore", async () => {
    const values = [
      -0,
      Number.NaN,
      2 ** 31,
      -1,
      5n,
      null,
      "\udc00",
      new Date(5),
      new Map([[1, new Set([2])]]),
      Uint8Array.of(1),
      JSON.parse('{"__proto__":1}'),
    ];
    let step = await open();
    for (const [i, each] of values.entries()) step.at(i, ({ value }) => value.update(each));
    step = await reopen(step);
    expect(values.map((_, i) => step.at(i, ({ value }) => value.value()))).toEqual(values);
  });
}
