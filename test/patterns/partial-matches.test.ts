import { expect, test } from "vitest";
import { Matcher } from "#src/patterns/matcher";
import { noPartialMatches } from "#src/patterns/partial-matches";

test("a key that always has partial matches keeps only the events that they have taken", () => {
  const step = (name, link, fits, count) => ({
    name,
    link,
    fits,
    min: count,
    max: count,
    consecutive: false,
  });
  const matches = [];
  const matcher = new Matcher({
    steps: [
      step("first", "begin", () => true, 1),
      step("later", "followedBy", (event, { first }) => first[0] > 0 && event % 3 === first[0] % 3, 2),
    ],
    withinMs: 1e6,
    skipsPastLast: false,
    onMatch: (start, end, { first, later }) => matches.push([start, end, ...first, ...later]),
    onTimeout: undefined,
  });
  // The partial match that the event 0 begins never goes on.
  const held = noPartialMatches();
  for (let event = 0; event <= 1000; event++) {
    matcher.add(held, event, 10 * event);
    expect(held.length).toBeLessThan(200);
  }
  expect(matches).toEqual(
    Array.from({ length: 994 }, (_, at) => at + 1).map((n) => [10 * n, 10 * n + 60, n, n + 3, n + 6]),
  );
});
