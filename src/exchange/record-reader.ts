import { specialize } from "../base/specialize.ts";
import { type ColumnDecoder, createColumnDecoder } from "../codec/column.ts";
import { RowReader } from "../codec/rows/reader.ts";
import { LOOSE, type Rows } from "../codec/rows/writer.ts";
import type { Column } from "./messages.ts";

/** Gives a batch's records, or its keys, in order, however they travelled. */
export interface RecordReader {
  load(column: Column, rows?: Rows): void;
  next(): unknown;
}

interface Loose {
  areAll: boolean;
  copies: unknown[] | undefined;
  at: number;
}

function recordReader(
  rows: RowReader,
  loose: Loose,
  decoder: ColumnDecoder,
  looseLine: number,
): RecordReader {
  const nextLoose = () => (loose.copies === undefined ? decoder.next() : loose.copies[loose.at++]);
  return {
    load(column, given) {
      loose.areAll = given === undefined;
      loose.at = 0;
      loose.copies = Array.isArray(column) ? column : undefined;
      if (!Array.isArray(column)) decoder.load(column);
      if (given) rows.load(given);
    },
    next() {
      const line = loose.areAll ? looseLine : rows.numbers[rows.numberAt++] | 0;
      return line === looseLine ? nextLoose() : rows.reads[line](rows);
    },
  };
}

/** Make one for each receiving site. */
export function createRecordReader(): RecordReader {
  const loose = { areAll: true, copies: undefined, at: 0 };
  return specialize(recordReader)(new RowReader(), loose, createColumnDecoder(), LOOSE);
}
