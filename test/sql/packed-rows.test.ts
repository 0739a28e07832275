import fc from "fast-check";
import { expect, test } from "vitest";
import { packPages, unpackPages } from "#src/sql/operators/packed-rows";

const value = fc.oneof(
  fc.constant(null),
  fc.boolean(),
  fc.integer(),
  fc.double(),
  fc.string({ unit: "binary", maxLength: 300, size: "max" }),
  fc.constant("\ud800"),
);

test("rows that are kept as text come back as they were", () => {
  const tables = fc
    .integer({ min: 1, max: 5 })
    .chain((width) =>
      fc.array(fc.array(value, { minLength: width, maxLength: width }), { maxLength: 70, size: "max" }),
    );
  fc.assert(
    fc.property(tables, (rows) => {
      expect(unpackPages(packPages(rows), rows[0]?.length ?? 1)).toEqual(rows);
    }),
    { seed: 1, numRuns: 40 },
  );
});
