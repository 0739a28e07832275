import { refusal } from "../base/errors.ts";

/** A mistake in a query. `sql` turns it into a refusal that shows the place. */
export class QueryError extends Error {
  /** As the parser counts: bytes of UTF-8 from the start of the text. */
  readonly location: number | undefined;

  constructor(message: string, location?: number) {
    super(message);
    this.location = location;
  }
}

const EXCERPT_CHARACTERS = 60;

/** Turns a mistake that `work` finds in a query into a refusal that shows its place. */
export function showingPlace<T>(owner: string, text: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof RangeError && /call stack/.test(error.message))
      throw refusal("BAD_QUERY", `${owner} is nested too deeply. Split it into several queries.`);
    if (!(error instanceof QueryError)) throw error;
    if (error.location === undefined || error.location < 0)
      throw refusal("BAD_QUERY", `${owner}: ${error.message}`);
    const lines = Buffer.from(text).subarray(0, error.location).toString().split("\n");
    const { length } = lines[lines.length - 1];
    const first = Math.max(0, length - EXCERPT_CHARACTERS);
    const excerpt = text
      .split("\n")
      [lines.length - 1].slice(first, length + EXCERPT_CHARACTERS)
      .replaceAll("\t", " ")
      .trimEnd();
    const place = `line ${lines.length}, column ${length + 1}`;
    throw refusal(
      "BAD_QUERY",
      `${owner}, ${place}: ${error.message}\n  ${excerpt}\n  ${" ".repeat(length - first)}^`,
    );
  }
}
