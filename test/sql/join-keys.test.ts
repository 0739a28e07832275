import { expect, test } from "vitest";
import { collect, defineJob, fromArray } from "#src/index";
import { sql, table } from "#src/sql/index";
import { simulate } from "#src/testing/index";
import { range } from "../support/jobs.ts";

test("a join finds its pairs by both equalities, though one side's columns are always equal", async () => {
  let calls = 0;
  const counted = (y) => {
    calls++;
    return y;
  };
  const job = defineJob("pairs", (flow) => {
    const rows = flow.from("rows", fromArray(range(100).map((y) => ({ x: 1, y }))));
    const t = table.ofRows(rows, { x: "integer", y: "integer" });
    const text =
      "select c.y from t a join t b on a.y = b.y and a.x = b.x join t c on a.x = c.x and b.x = counted(c.y)";
    sql(
      "query",
      text,
      { t },
      { functions: { counted: { args: ["integer"], returns: "integer", call: counted } } },
    )
      .rows()
      .to("out", collect());
  });
  const { collected } = await simulate(job, { parallelism: 1, faults: [] });
  expect(collected.out).toEqual(range(100).map(() => ({ y: 1 })));
  expect(calls).toBeLessThan(500);
});
