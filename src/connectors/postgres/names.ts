import { badOption } from "../../base/options.ts";

/** `orders`, `sales.orders`, or the parts apart if they hold dots. Names are case-sensitive. */
export type TableName = string | { schema?: string; name: string };

const LONGEST_NAME_BYTES = 63;

export function quote(name: string): string {
  // Postgres would cut a longer name short, and so take it for another.
  if (
    typeof name !== "string" ||
    name === "" ||
    name.includes("\0") ||
    Buffer.byteLength(name) > LONGEST_NAME_BYTES
  ) {
    throw badOption(
      `A name in Postgres must be text of 1 to ${LONGEST_NAME_BYTES} bytes, not ${JSON.stringify(name)}.`,
    );
  }
  return `"${name.replaceAll('"', '""')}"`;
}

export function quoteAll(names: readonly string[]): string {
  return names.map(quote).join(", ");
}

export function quoteTable(table: TableName): string {
  const parts = typeof table === "string" ? table.split(".") : [table?.schema ?? [], table?.name].flat();
  if (parts.length <= 2) return parts.map(quote).join(".");
  throw badOption("A table whose name holds dots must be given as { schema, name }.");
}

/** For options that take one column or several. */
export function columnList(
  columns: string | readonly string[] | undefined,
  what: string,
): string[] | undefined {
  if (columns === undefined) return undefined;
  const names = [columns].flat();
  quoteAll(names);
  if (names.length > 0 && new Set(names).size === names.length) return names;
  throw badOption(`${what} must name one column or more, each once.`);
}
