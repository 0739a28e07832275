import type { Format, Parser } from "../format.ts";
import { lastRowBoundary } from "./boundary.ts";
import { type CsvRecord, compileBuilder, compilePlainRow } from "./compile.ts";
import { type CsvDialect, type CsvReading, settleDialect, withOptions } from "./dialect.ts";
import { planFields } from "./fields.ts";
import { RowSplitter } from "./splitter.ts";

export function csvFormat(options: CsvReading): Format<CsvRecord, CsvDialect> {
  // The files of one source tend to share a dialect, and so the work of optimising its code.
  let last: { key: string; parser: Parser<CsvRecord> } | undefined;
  return {
    name: "csv",
    fromSpreadsheets: true,
    settle: (head) => settleDialect(head, options),
    parser(dialect, oneLineRecords) {
      const key = JSON.stringify([dialect, oneLineRecords]);
      if (last?.key !== key)
        last = { key, parser: rowParser(withOptions(dialect, options), options, oneLineRecords) };
      return last.parser;
    },
    lastBoundary: (bytes, dialect) => lastRowBoundary(bytes, withOptions(dialect, options)),
  };
}

function rowParser(dialect: CsvDialect, options: CsvReading, oneLineRecords: boolean): Parser<CsvRecord> {
  const fields = planFields(dialect, options);
  const parsePlain = compilePlainRow(fields, dialect, options);
  const build = compileBuilder(fields);
  const row = new RowSplitter(dialect, oneLineRecords);
  return {
    parse(cursor) {
      const record = parsePlain?.(cursor);
      if (record !== undefined) return record;
      const split = row.split(cursor);
      return split === true ? build(row, cursor) : split;
    },
  };
}
