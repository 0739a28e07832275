import { hasSqlDetails, loadModule, type Node, parseSync } from "libpg-query";
import { librariesLoading } from "../base/libraries-loading.ts";
import { QueryError } from "./query-error.ts";

export const parserLoading = loadModule();
librariesLoading.push(parserLoading);

export function parse(text: string): Node {
  let statements: { stmt?: Node; stmt_location?: number }[];
  try {
    statements = text.trim() === "" ? [] : (parseSync(text).stmts ?? []);
  } catch (error) {
    if (!hasSqlDetails(error)) throw error;
    // Here the parser counts characters, and elsewhere bytes.
    const before = [...text].slice(0, error.sqlDetails?.cursorPosition).join("");
    throw new QueryError(
      `${error.message[0].toUpperCase()}${error.message.slice(1)}.`,
      Buffer.byteLength(before),
    );
  }
  if (statements.length === 1 && statements[0].stmt) return statements[0].stmt;
  throw new QueryError(
    `A query is one select, but this has ${statements.length} statements.`,
    statements[1]?.stmt_location,
  );
}
