import type { Cursor } from "../format.ts";
import { Scan } from "../scan.ts";
import type { CsvDialect, CsvReading } from "./dialect.ts";
import { type Field, hasValueAsNull, plainMark } from "./fields.ts";
import { scannableBytes } from "./scanner.ts";
import { columnNames } from "./splitter.ts";

/** How many bytes are scanned at once. All that comes of the most fits in the processor's cache. */
const WINDOW_BYTES = { least: 512, most: 32 * 1024 };
/** A row has a byte that is not blank, and an LF. */
const MOST_ROWS = WINDOW_BYTES.most / 2;
/** As `lookUp` in `scan.wat` lays it out. */
const TABLE = { slotBytes: 2 * 65_536, bytes: 2 * 65_536 + 32 * 16_384 };
const COLUMN_BYTES = 16 * MOST_ROWS + TABLE.bytes;
/** Once this many more cells have been missed than found, a column does without its table for `PAUSE_ROWS`. */
const PATIENCE = 16_384;
const PAUSE_ROWS = 2 ** 21;
/** While no row is plain, at most this many pass before the next try. */
const LONGEST_REST = 64;

type Marks = NonNullable<ReturnType<typeof scannableBytes>>;

/**
 * Finds a run of plain rows at once, and then reads their cells a column at a time. A plain row is one line with
 * the header's number of cells, quoted by the book or not at all. Columns that no field uses cost next to nothing.
 */
export class PlainRows {
  readonly scan: Scan;
  /** One for each field. */
  readonly columns: PlainColumn[];
  readonly marks: Marks;
  readonly width: number;
  /** What turns an address in the scan's text into a place in `bytes`. */
  shift = 0;
  hasEscapes = false;
  /** The cursor's bytes at the last scan, where in them that began, and where the next row does. */
  private bytes: Buffer | undefined;
  private from = 0;
  private nextAt = 0;
  private row = 0;
  private count = 0;
  private window = WINDOW_BYTES.least;
  private failures = 0;
  private rest = 0;
  /** Where in the scan's `ints` the first row's end is. */
  private readonly endsAt: number;

  static of(fields: readonly Field[], dialect: CsvDialect, options: CsvReading): PlainRows | undefined {
    const marks = /[\d-]/.test(dialect.delimiter) ? undefined : scannableBytes(dialect);
    const scan = marks && Scan.create(fields.length * COLUMN_BYTES);
    return scan && new PlainRows(scan, marks, fields, dialect, options);
  }

  private constructor(
    scan: Scan,
    marks: Marks,
    fields: readonly Field[],
    dialect: CsvDialect,
    options: CsvReading,
  ) {
    this.scan = scan;
    this.marks = marks;
    this.width = columnNames(dialect).length;
    this.endsAt = scan.loops.index.value / 4 + this.width - 1;
    // No cell holds an LF.
    const mark = plainMark(dialect) < 0 ? 10 : plainMark(dialect);
    this.columns = fields.map(
      (field) => new PlainColumn(this, field, hasValueAsNull(options) ? undefined : mark),
    );
  }

  /** Consumes the row at the cursor, and gives its number for the columns. -1 if it is not plain. */
  take(cursor: Cursor): number {
    if (
      (this.row === this.count || cursor.at !== this.nextAt || cursor.bytes !== this.bytes) &&
      !this.find(cursor)
    )
      return -1;
    const row = this.row++;
    cursor.at = this.nextAt = this.scan.ints[this.endsAt + row * this.width] + this.shift + 1;
    cursor.line++;
    return row;
  }

  private find({ bytes, at, terminatedTo }: Cursor): boolean {
    const { scan, marks } = this;
    if (this.rest > 0) {
      this.rest--;
      return false;
    }
    // Twice what was used, so that little is scanned in vain if other rows or other inputs come between.
    if (bytes === this.bytes || this.row < this.count) {
      const used = (bytes === this.bytes ? at : this.nextAt) - this.from;
      this.window = Math.min(WINDOW_BYTES.least + 2 * Math.max(0, used), WINDOW_BYTES.most);
    }
    const length = scan.load(bytes, at, Math.max(at, Math.min(at + this.window, terminatedTo)));
    const found = scan.loops.findRows(length, marks.delimiter, marks.quote, marks.escaper, this.width);
    this.bytes = bytes;
    this.from = this.nextAt = at;
    this.shift = at - scan.textAt;
    this.row = 0;
    this.count = found;
    this.failures = found > 0 ? 0 : this.failures + 1;
    this.rest = Math.min(this.failures >> 1, LONGEST_REST);
    if (found === 0) return false;
    this.hasEscapes = scan.loops.hasEscapes.value !== 0;
    for (const column of this.columns) column.prepare(found);
    return true;
  }
}

/** A field's cells in the rows found. Numbers are ready in the scan's memory, and other values are looked up by id. */
class PlainColumn {
  /** An address, or 0 if the column has no numbers. NaN stands for a cell that is to be `read`. */
  readonly numbersAt: number = 0;
  /** An address, or 0 if the column has no ids. A cell is to be `read` if `values` has none for its id. */
  readonly idsAt: number = 0;
  readonly values: unknown[] = [undefined];
  private readonly rows: PlainRows;
  private readonly field: Field;
  private readonly mark: number;
  private readonly boundsAt: number;
  private readonly tableAt: number;
  /** Cells missed less cells found, lately. */
  private debt = 0;
  private paused = 0;

  /** Without a decimal `mark`, numbers are read as any text is. */
  constructor(rows: PlainRows, field: Field, mark: number | undefined) {
    const { scan } = rows;
    this.rows = rows;
    this.field = field;
    this.mark = mark ?? 0;
    this.boundsAt = scan.reserve(8 * MOST_ROWS);
    this.tableAt = scan.reserve(TABLE.bytes);
    if (field.type === "number" && mark !== undefined) this.numbersAt = scan.reserve(8 * MOST_ROWS);
    // Records must not share a date.
    else if (field.type !== "date") this.idsAt = scan.reserve(4 * MOST_ROWS);
  }

  prepare(count: number): void {
    const { scan, width } = this.rows;
    if (this.field.index < 0) return;
    scan.loops.findCells(count, width, this.field.index, this.boundsAt);
    if (this.numbersAt !== 0) scan.loops.readNumbers(count, this.boundsAt, this.mark, this.numbersAt);
    else if (this.paused > 0) this.paused -= count;
    else if (this.idsAt !== 0) this.lookUp(count);
  }

  read(cursor: Cursor, row: number): unknown {
    const { rows, field } = this;
    const { ints } = rows.scan;
    const start = ints[(this.boundsAt >> 2) + 2 * row] + rows.shift;
    const end = ints[(this.boundsAt >> 2) + 2 * row + 1] + rows.shift;
    const id = this.idsAt === 0 ? 0 : ints[(this.idsAt >> 2) + row];
    if (id !== 0) return this.learn(id, cursor.bytes, start, end);
    // No other type has a value with a quote in it.
    return rows.hasEscapes && field.type === "string"
      ? field.fromText(this.unescaped(cursor.text(start, end)))
      : field.fromBytes(cursor, start, end);
  }

  private lookUp(count: number): void {
    const { scan } = this.rows;
    const missed = scan.loops.lookUp(count, this.boundsAt, this.tableAt, this.idsAt);
    this.debt = Math.max(0, this.debt + 2 * missed - count);
    if (this.debt < PATIENCE) return;
    scan.bytes.fill(0, this.tableAt, this.tableAt + TABLE.slotBytes + 4);
    scan.bytes.fill(0, this.idsAt, this.idsAt + 4 * MOST_ROWS);
    this.values.length = 1;
    this.debt = 0;
    this.paused = PAUSE_ROWS;
  }

  private learn(id: number, bytes: Buffer, start: number, end: number): unknown {
    const { values, field } = this;
    if (start === end && field.isOptional) return undefined;
    // A slice would keep all of the cursor's text in memory.
    const text = bytes.toString(undefined, start, end);
    while (values.length < id) values.push(undefined);
    values[id] = field.fromText(field.type === "string" ? this.unescaped(text) : text);
    return values[id];
  }

  private unescaped(text: string): string {
    const quote = String.fromCharCode(this.rows.marks.quote);
    return this.rows.hasEscapes && text.includes(quote) ? text.split(quote + quote).join(quote) : text;
  }
}
