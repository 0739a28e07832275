import { isDeepStrictEqual, types } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { registerClass } from "weirflow";
import { range } from "../harness.ts";

class Log {
  bits = new Uint8Array(8);
  entries = [];
  get newest() {
    return this.entries.at(-1);
  }
  set newest(entry) {
    this.entries.push(entry);
  }
}
registerClass(Log);

class Series extends Array {
  #unit = "ms";
  unit() {
    return this.#unit;
  }
}
registerClass(Series, { encode: (series) => [...series], decode: (items) => Series.from(items) });

let encodings = 0;
class Hidden {
  #items;
  constructor(items) {
    this.#items = items;
  }
  items() {
    return this.#items;
  }
}
registerClass(Hidden, {
  encode(hidden) {
    encodings++;
    return { items: hidden.items() };
  },
  decode: ({ items }) => new Hidden(items),
});

/** Has each kind of container, and is large in all of them if `size` is. */
const nested = (size) => ({
  numbers: range(size * 4),
  items: range(size).map((n) => ({ n, tags: [n] })),
  byName: Object.fromEntries(range(size).map((n) => [`k${n}`, { n }])),
  byId: new Map(range(size).map((n) => [n, { n, tags: [] }])),
  ids: new Set(range(size)),
});

/** Each is run on the state's value and on a plain one, and may return what it has seen. */
const EDITS = [
  (value, shared) => Object.assign(value, { extra: shared, wrapped: { numbers: value.numbers } }).extra,
  (value, shared) => value.items.push(shared, { tags: [shared] }),
  (value, shared, n) => value.items.at(n % 2 ? -1 : 0)?.tags.push(shared),
  (value, shared, n) => [value.items.splice(n, 1, shared), value.items.indexOf(shared)],
  (value, shared) => [value.items.push(shared), value.items.shift(), value.items.shift()],
  (value) => value.items.push(value.items.pop() ?? { tags: [] }, value.items[0] ?? { tags: [] }),
  (value) => void value.items.reverse(),
  (value, shared, n) => [value.items.unshift(shared), value.items.at(-n)?.tags.push(shared)],
  (value, _, n) => value.items.splice(-n, 0, ...value.items.splice(n, 1), ...value.items.slice(0, 1)),
  (value, shared, n) => [value.items[n + 1]?.tags.push(shared), value.items.splice(n, 1)],
  (value) => void value.items.sort((a, b) => (b.n ?? 0) - (a.n ?? 0)),
  (value, shared, n) => Array.from(value.items)[n]?.tags.push(shared),
  (value, _, n) => [value.items.lastIndexOf(value.items[n]), value.items.includes(undefined)],
  (value, _, n) =>
    [value.numbers.splice(n, 0, value.byId, value.byName), value.numbers.indexOf(value.byName)].concat(
      value.numbers.splice(n, 2)[1] === value.byName,
    ),
  (value, shared, n) => new Map(value.byId).get(n)?.tags.push(shared),
  (value, shared) => value.items.slice(0, 2).map((item) => item.tags.push(shared)),
  (value, shared, n) => Object.assign(value.byName, { [`k${n}`]: shared })[`k${n}`] === shared,
  (value, shared, n) => Object.assign(value.byName[`k${n}`] ?? {}, { more: shared }).n,
  (value, _, n) => delete value.byName[`k${n}`],
  (value, shared, n) => value.byId.set(n, shared).get(n) === shared,
  (value, shared, n) => [value.byId.get(n)?.tags.push(shared), value.byId.delete(n + 1), value.byId.size],
  (value, shared) => value.byId.values().next().value?.tags.push(shared),
  (value, shared, n) => value.byId.forEach((item, id) => void (id === n && item.tags.push(shared))),
  (value, shared, n) => [value.ids.add(n % 2 ? shared : -n).has(n), [...value.ids].length],
  (value, shared) => value.numbers.unshift(shared),
  (value, shared, n) => [
    value.numbers.includes(n),
    value.numbers.push(n),
    value.numbers.fill(shared, n, n + 1)[0],
  ],
  (value, shared) =>
    [value.byId.get(3) ?? {}].map((item) => [Reflect.set(item, "last", shared), Object.freeze(item).n]),
  (value, shared) =>
    void Object.defineProperty(value, "extra", { value: shared, enumerable: true, writable: true }),
];

/** A copy in which nothing is shared, as a restore would give. */
function unshared(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(unshared);
  if (value instanceof Set) return new Set(Array.from(value, unshared));
  if (value instanceof Map) return new Map(Array.from(value, unshared));
  return Object.fromEntries(Object.entries(value).map(unshared));
}

export function loansContract({ open, reopen }) {
  test("an object attached in place is the state's own once the call is over", async () => {
    const shared = [];
    const attach = (target) => Object.assign(target, { tags: shared });
    const declare = ({ keyed, operator, broadcast }) => ({
      written: keyed.value("written"),
      unwritten: keyed.value("unwritten", { ttl: { after: "1h" } }),
      list: keyed.list("list"),
      got: keyed.map("got"),
      listed: keyed.map("listed"),
      reduced: keyed.reducing("reduced", attach),
      created: keyed.aggregating("created", { create: () => ({}), add: attach }),
      operator: operator.list("operator"),
      rules: broadcast.map("rules"),
    });
    let step = await open(declare);
    for (const key of ["a", "b"]) {
      shared.splice(0, 1, key);
      step.broadcast(({ rules }) => [rules.put(key, {}), attach(rules.get(key))]);
      step.at(key, ({ written, unwritten, list, got, listed, reduced, created, operator }) => {
        for (const each of [written, unwritten]) each.update({});
        for (const each of [got, listed]) each.put(1, {});
        for (const each of [list, reduced, reduced, created, operator]) each.add({});
        written.update(attach(written.value()));
        const items = list.get();
        items.push(shared);
        [unwritten.value(), items[0], got.get(1), listed.values()[0], operator.get().at(-1)].forEach(attach);
      });
    }
    shared[0] = "changed";
    for (const _ of range(2)) {
      for (const [i, key] of ["a", "b"].entries()) {
        const found = step.at(key, (state) => [
          ...[state.written.value(), state.unwritten.value(), state.got.get(1), state.listed.get(1)],
          ...[state.reduced.get(), state.created.get(), state.operator.get()[i], state.rules.get(key)],
          ...state.list.get(),
        ]);
        expect(found).toEqual([...range(9).map(() => ({ tags: [key] })), [key]]);
      }
      step = await reopen(step, declare);
    }
  });

  test.each([3, 520])("any edits to a value of size %i leave nothing shared", async (size) => {
    const declare = ({ keyed }) => keyed.value("value");
    let step = await open(declare);
    const edit = fc.tuple(fc.noBias(fc.nat(EDITS.length - 1)), fc.nat(3));
    const calls = fc.sample(fc.array(edit, { minLength: 1, maxLength: 3 }), { numRuns: 60, seed: size });
    let model = nested(size);
    step.at(1, (state) => state.update(model));
    for (const [i, edits] of calls.entries()) {
      const run = (value) => {
        const shared = { tags: [] };
        const seen = edits.map(([index, n]) => JSON.stringify(EDITS[index](value, shared, n), short));
        return { seen, shared };
      };
      // An edit may attach `shared` to itself, which cannot be stored.
      const short = (_, part) => (part?.tags ? part.tags.length : part);
      const trial = unshared(model);
      const expected = run(trial);
      if (expected.shared.tags.length > 0 || Object.keys(expected.shared).length > 1) continue;
      model = unshared(trial);
      const { seen, shared } = step.at(1, (state) => run(state.value()));
      expect(seen).toEqual(expected.seen);
      shared.tags.push("too late");
      if (i === 30) step = await reopen(step, declare);
    }
    expect(step.subtasks[0].state.keyed.peek("value", 1)).toEqual(model);
  });

  test("a call that uses a little of a large value copies only that", async () => {
    const step = await open(({ keyed }) => keyed.value("value"));
    step.at(1, (state) => [state.update(nested(600)), state.value()]);
    const untouched = step.at(1, (state) => state.value().byId.get(7));
    const stored = () => step.at(1, (state) => state.value().byName.k7);
    const before = stored();
    step.at(1, (state) => {
      const value = state.value();
      expect([types.isProxy(value.items), types.isProxy(value.items[0])]).toEqual([true, false]);
      value.items.push(untouched);
      value.ids.add(-1);
      value.numbers.shift();
      state.update(value);
    });
    expect(stored()).toBe(before);
  });

  /** A state whose value is watched from the next call on. */
  const holding = async (value) => {
    const step = await open(({ keyed }) => keyed.value("value"));
    step.at(1, (state) => [state.update(value), state.value()]);
    return (use) => step.at(1, (state) => use(state.value(), state));
  };

  test("a large map or set is a real one, to code that asks the runtime", async () => {
    const model = nested(600);
    const call = await holding(model);
    call((value) => {
      const { byId, ids } = value;
      expect([types.isMap(byId), types.isSet(ids)]).toEqual([true, true]);
      expect(isDeepStrictEqual(value, model)).toBe(true);
      expect(structuredClone([byId, ids])).toEqual([model.byId, model.ids]);
      ids.delete(0);
      expect(isDeepStrictEqual(value, model)).toBe(false);
    });
  });

  test("an iterator over a large container goes on after a loop has left it", async () => {
    const call = await holding(nested(600));
    call(({ numbers, items, byId, ids }) => {
      for (const each of [
        numbers[Symbol.iterator](),
        items.values(),
        byId.values(),
        byId.keys(),
        ids.keys(),
      ]) {
        const [_first] = each;
        const [second] = each;
        expect(second?.n ?? second).toBe(1);
      }
    });
  });

  test("objects that are keys of a large map or members of a large set are not shared", async () => {
    const call = await holding(nested(600));
    const shared = [];
    call(({ byId }) => byId.set({ shared }, 1));
    call(({ ids }) => ids.add({ shared }));
    call(({ byId }) => Object.assign([...byId.keys()].at(-1), { later: shared }));
    call(({ ids }) => Object.assign([...ids].at(-1), { later: shared }));
    shared.push("too late");
    expect(call(({ byId, ids }) => [[...byId.keys()].at(-1), [...ids].at(-1)])).toEqual(
      range(2).map(() => ({ shared: [], later: [] })),
    );
  });

  test("items that only move along a large array are not copied", async () => {
    const call = await holding(nested(600));
    const before = call(({ items }) => items[300]);
    call(({ items }) => [items.splice(0, 2), items.unshift({}), items.reverse(), items.reverse()]);
    expect(call(({ items }) => items[299])).toBe(before);
  });

  test("using the ends of a large array takes no time for the rest", async () => {
    const call = await holding(range(1_000_000));
    const start = performance.now();
    for (const n of range(1000)) {
      call((numbers) => {
        const [first] = numbers;
        numbers.splice(-1, 1, n + numbers.indexOf(first));
      });
    }
    expect(performance.now() - start).toBeLessThan(3000);
  });

  test.each([1, 600])("an instance with %i entries keeps its own parts, and shares none", async (size) => {
    const call = await holding(Object.assign(new Log(), { entries: range(size).map((n) => ({ n })) }));
    const bits = call((log) => log.bits);
    const shared = [];
    call((log) => Object.assign(log.newest, { shared }));
    call((log) => Object.assign(log, { newest: shared }));
    shared.push("too late");
    call((log) => {
      expect(log).toBeInstanceOf(Log);
      expect(log.bits).toBe(bits);
      expect(log.entries.slice(-2)).toEqual([{ n: size - 1, shared: [] }, []]);
    });
  });

  test("a large instance of a subclass of Array keeps its private fields", async () => {
    const call = await holding(Series.from(range(3000)));
    expect(call((series) => series.unit())).toBe("ms");
  });

  test.each([
    ["bytes", new Uint8Array(5000)],
    ["numbers", range(3000)],
  ])("a sketch of %s is changed in place, and not copied by each call", async (_, items) => {
    const call = await holding(new Hidden(items));
    encodings = 0;
    for (let i = 0; i < 100; i++) call((sketch) => sketch.items()[0]++);
    expect(encodings).toBeLessThan(10);
    expect(call((sketch) => sketch.items()[0])).toBe(100);
  });

  test.each([3, 3000])("an object attached to %i private ones is copied", async (size) => {
    const call = await holding(new Hidden(range(size).map((n) => ({ n }))));
    const shared = { n: -1 };
    call((hidden) => hidden.items().push(shared));
    shared.n = -2;
    expect(call((hidden) => hidden.items().at(-1))).toEqual({ n: -1 });
  });

  test("a query or a walk over the keys does not end the loan of a list's array", async () => {
    const step = await open(({ keyed }) => keyed.list("list"));
    step.at(1, (list, { keyed }) => {
      const items = list.get();
      items.push({ n: 1 });
      keyed.peek("list", 2);
      items.push({ n: 2 });
      expect([...keyed.keys()].length).toBe(1);
      items.shift();
      items[0].n++;
    });
    expect(step.at(1, (list) => list.get())).toEqual([{ n: 3 }]);
  });

  test("a large value that was taken out of state is an ordinary one", async () => {
    const call = await holding({ rows: [range(3000)] });
    const taken = call((value, state) => [value, state.clear()][0]);
    expect(types.isProxy(taken.rows)).toBe(false);
  });
}
