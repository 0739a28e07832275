import { generatesCode, specialize } from "../base/specialize.ts";
import { ByteReader, damaged } from "./bytes.ts";
import { cached } from "./cached.ts";
import type { ReadOptions } from "./classes.ts";
import type { PackedColumn } from "./column-encoder.ts";
import { type Fields, setField } from "./fields.ts";
import { generate, literalSource } from "./generate.ts";
import { WARM_UP } from "./site.ts";
import { ARRAY, DOUBLE, FALSE, HOLE, INT32, RECORD, TEXT, TRUE } from "./tags.ts";
import { readPart } from "./value.ts";

export interface ColumnDecoder {
  load(packed: PackedColumn): void;
  /** The next value. Call it at most `count` times for each column. */
  next(): unknown;
}

/** Reads the fields of records with one list of names. */
class RecordReader {
  hot: ((column: ColumnReader) => unknown) | undefined = undefined;
  private seen = 0;
  private readonly names: string[];

  constructor(line: string) {
    this.names = JSON.parse(line).map(String);
  }

  read(column: ColumnReader): unknown {
    if (this.hot) return this.hot(column);
    if (++this.seen >= 2 * WARM_UP && generatesCode()) this.hot = compileRecord(this.names);
    const fields: Fields = {};
    for (const name of this.names) setField(fields, name, column.value());
    return fields;
  }
}

class ColumnReader extends ByteReader {
  textAt = 0;
  readonly text: string;
  readonly records: RecordReader[];
  private readonly options: ReadOptions | undefined;

  constructor(packed: PackedColumn, records: RecordReader[], options: ReadOptions | undefined) {
    super(Buffer.from(packed.buffer));
    this.text = packed.text;
    this.records = records;
    this.options = options;
  }

  value(): unknown {
    return readInColumn(this, this.u8(), this.options, 0);
  }
}

function readInColumn(
  reader: ByteReader,
  tag: number,
  options: ReadOptions | undefined,
  depth: number,
): unknown {
  const column = reader as ColumnReader;
  if (tag === INT32) return column.i32();
  if (tag === TEXT) {
    const start = column.textAt;
    column.textAt += column.i32();
    return column.text.slice(start, column.textAt);
  }
  if (tag !== RECORD) return readPart(column, tag, options, depth, readInColumn);
  const record = column.records[column.u8()];
  if (!record) throw damaged("a record has no layout");
  return record.read(column);
}

/** Source that reads the value at `at` into a variable, with type feedback of its own. */
function readSource(variable: string): string {
  return `
    tag = view.getUint8(at);
    if (tag === ${INT32}) { ${variable} = view.getInt32(at + 1, true); at += 5; }
    else if (tag === ${DOUBLE}) { ${variable} = view.getFloat64(at + 1, true); at += 9; }
    else if (tag === ${TEXT}) {
      const start = column.textAt;
      ${variable} = column.text.substring(start, column.textAt = start + view.getInt32(at + 1, true)); at += 5;
    } else if (tag === ${TRUE} || tag === ${FALSE}) { ${variable} = tag === ${TRUE}; at++; }
    else {
      const hot = tag === ${RECORD} ? column.records[view.getUint8(at + 1)]?.hot : undefined;
      if (hot !== undefined) { column.position = at + 2; ${variable} = hot(column); }
      else if (tag === ${ARRAY}) { column.position = at + 1; ${variable} = readArray(column); }
      else { column.position = at; ${variable} = column.value(); }
      at = column.position;
    }`;
}

/** Source of a function that has a `readArray` of its own. */
function readerSource(body: string): string {
  const tuple = (items: string[]) => `
    if (length === ${items.length}) {
      let ${items}, holes = 0;
      ${items.map((item, i) => `if (view.getUint8(at) === ${HOLE}) { holes |= ${1 << i}; at++; } else { ${readSource(item)} }`).join("")}
      column.position = at;
      const items = [${items}];
      for (let i = 0; holes !== 0; i++, holes >>= 1) if (holes & 1) delete items[i];
      return items;
    }`;
  return `(() => {
    function readArray(column) {
      const length = column.varint(), view = column.view;
      let at = column.position, tag;
      ${tuple(["v0", "v1"])}
      ${tuple(["v0", "v1", "v2"])}
      const items = [];
      for (let i = 0; i < length; i++) {
        if (view.getUint8(at) === ${HOLE}) { items.length++; at++; continue; }
        let item;
        ${readSource("item")}
        items.push(item);
      }
      column.position = at;
      return items;
    }
    return function read(column) {
      const view = column.view;
      let at = column.position, tag;
      ${body}
    };
  })()`;
}

function compileRecord(names: string[]): (column: ColumnReader) => unknown {
  const fields = names.map((_, i) => `let v${i}; ${readSource(`v${i}`)}`).join("\n");
  return generate({}, readerSource(`${fields} column.position = at; return ${literalSource(names)};`));
}

function compileRoot(): (column: ColumnReader) => unknown {
  return generate({}, readerSource(`let value; ${readSource("value")} column.position = at; return value;`));
}

/** Opens the columns that reach one site. Each sender has a list of layouts of its own. */
class ColumnOpener {
  hot: ((column: ColumnReader) => unknown) | undefined = undefined;
  private seen = 0;
  private lastLayouts = "";
  private lastRecords: RecordReader[] = [];
  private readonly byLayouts = new Map<string, RecordReader[]>();
  private readonly byLine = new Map<string, RecordReader>();
  private readonly options: ReadOptions | undefined;

  constructor(options: ReadOptions | undefined) {
    this.options = options;
  }

  open(packed: PackedColumn): ColumnReader {
    if (!this.hot) {
      this.seen += packed.count;
      if (this.seen >= 2 * WARM_UP && generatesCode()) this.hot = compileRoot();
    }
    if (packed.layouts !== this.lastLayouts && packed.layouts !== "") {
      this.lastRecords = cached(this.byLayouts, packed.layouts, (layouts) =>
        layouts.split("\n").map((line) => cached(this.byLine, line, () => new RecordReader(line))),
      );
      this.lastLayouts = packed.layouts;
    }
    return new ColumnReader(packed, this.lastRecords, this.options);
  }
}

/** Make one for each receiving site. */
export function createColumnDecoder(options?: ReadOptions): ColumnDecoder {
  return specialize(decoder)(new ColumnOpener(options));
}

function decoder(opener: ColumnOpener): ColumnDecoder {
  let column: ColumnReader;
  return {
    load(packed) {
      column = opener.open(packed);
    },
    next: () => (opener.hot !== undefined ? opener.hot(column) : column.value()),
  };
}
