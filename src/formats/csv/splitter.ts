import { EMPTY } from "../../contracts/source.ts";
import { BadInput, BadRecord, Cursor, NO_RECORD } from "../format.ts";
import type { CsvLayout } from "./header.ts";
import { CsvScanner, type CsvSyntax, type Scan } from "./scanner.ts";

/** Not counting the nameless columns that delimiters at the end of the header make. */
export function columnNames({ names }: CsvLayout): string[] {
  return names.slice(0, Math.max(names.findLastIndex((name) => name !== "") + 1, 1));
}

/** A row shows that the file may quote in another way than the usual one. */
export class OtherQuoting extends BadInput {
  /** The option that would read the row. */
  readonly remedy: Pick<CsvSyntax, "quote" | "escape">;

  constructor(message: string, remedy: OtherQuoting["remedy"]) {
    super(message);
    this.remedy = remedy;
  }
}

/** Cuts the rows below a header into cells, and refuses those that do not fit it. */
export class RowSplitter extends CsvScanner {
  private readonly layout: CsvLayout;
  private readonly width: number;
  private readonly oneLineRecords: boolean;
  /** Commas and semicolons come with RFC 4180's quotes. Other delimiters often come with none. */
  private readonly unquoted: CsvScanner | undefined;
  private readonly backslashed: CsvScanner | undefined;

  constructor(layout: CsvLayout, oneLineRecords = false) {
    super(layout);
    this.layout = layout;
    this.width = columnNames(layout).length;
    this.oneLineRecords = oneLineRecords;
    const mayLackQuotes = layout.quote === undefined && !",;".includes(layout.delimiter);
    this.unquoted = mayLackQuotes ? new CsvScanner({ ...layout, quote: false }) : undefined;
    this.backslashed = layout.escape === undefined ? new CsvScanner({ ...layout, escape: "\\" }) : undefined;
  }

  /** Consumes a row. If it returns true, the scanner has that row's cells. */
  split(cursor: Cursor): true | typeof NO_RECORD | typeof EMPTY {
    const scan = this.scan(cursor);
    if (scan === "open-quote" && !cursor.final) return EMPTY;
    const fits = scan === "row" && this.fits(this, cursor);
    if (this.hasQuotes && (!fits || this.lines > 1)) this.checkQuoting(cursor, fits);
    if (scan !== "row") this.refuseQuotes(cursor, scan);
    cursor.at = this.next;
    cursor.line += this.lines;
    if (!this.hasQuotes && this.isBlankFrom(cursor, 0)) return NO_RECORD;
    return fits || this.refuseWidth();
  }

  private fits(row: CsvScanner, cursor: Cursor): boolean {
    return (
      row.count === this.width ||
      (row.count === this.layout.names.length && row.isBlankFrom(cursor, this.width))
    );
  }

  /** A row that another way of quoting would read is not one to skip. */
  private checkQuoting(cursor: Cursor, fits: boolean): void {
    const { backslashed, unquoted } = this;
    const reads = (scanner: CsvScanner, at: Cursor): boolean =>
      scanner.scan(at) === "row" && this.fits(scanner, at);
    // The row may go on past the lines at hand.
    const mayRead = (scanner: CsvScanner): boolean =>
      scanner.scan(cursor) === "open-quote" || reads(scanner, cursor);
    if (!fits && backslashed && mayRead(backslashed) && backslashed.usesEscape) {
      throw new OtherQuoting(
        'a backslash stands before a quote; if that escapes it, as Spark writes, set `escape: "\\\\"`, and if not, `escape: \'"\'`',
        { escape: "\\" },
      );
    }
    if (
      unquoted &&
      reads(unquoted, cursor) &&
      (!fits || (this.width > 1 && reads(unquoted, this.lastLine(cursor))))
    ) {
      throw new OtherQuoting(
        "a cell starts with a quote that may be part of its text; set `quote: false` if the file has no quoting, or `quote: '\"'` if it has",
        { quote: false },
      );
    }
    if (this.lines > 1 && this.oneLineRecords) {
      throw new BadInput(
        "a quoted cell holds a line break, so the file cannot be read in parts; remove `splitSize`",
      );
    }
  }

  private lastLine(cursor: Cursor): Cursor {
    const row = new Cursor().load(cursor.bytes.subarray(cursor.at, this.next));
    while (row.line < this.lines - 1) row.skipLine();
    return row;
  }

  private refuseQuotes(cursor: Cursor, scan: Scan): never {
    // Only this line is given up, so that a stray quote does not take good rows with it.
    cursor.skipLine();
    throw new BadRecord(
      scan === "open-quote" || this.lines > 1
        ? "a quote is opened and never closed; if the file has no quoting, set `quote: false`"
        : 'text follows a closing quote; a quote inside a quoted cell must be doubled (""), unless you set `quote: false`',
    );
  }

  private refuseWidth(): never {
    const { count, width } = this;
    const hint =
      count < width
        ? ""
        : `; quote cells that hold ${JSON.stringify(this.layout.delimiter)}, or set \`skipLines\` if the header is further down`;
    throw new BadRecord(
      `the row has ${count} cell${count === 1 ? "" : "s"}, but the header names ${width}${hint}`,
    );
  }
}
