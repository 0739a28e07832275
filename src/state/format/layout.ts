// The `layout` of a `StatePart`. This is stored format: see docs/state-format.md.

/** Whole chunks of one state's rows within one blob, and the key groups that they touch. */
export type Section = [blob: number, offset: number, length: number, firstGroup: number, lastGroup: number];

export interface StoredRows {
  /** To be played in order. Their blob indexes never fall. */
  sections: Section[];
  /** How many addresses hold something, to size tables by. May be an estimate. */
  entries: number;
  /** How many rows the sections hold. */
  count: number;
  /** The size of the full snapshot that the sections start with, scaled up as entries are added. */
  baseBytes: number;
  /** How many snapshots have added their changes to it. */
  deltas: number;
}

export interface StoredTtl {
  clock: "processing" | "event";
  /** Rows with a stamp up to this had expired, and are no part of the snapshot. */
  horizon?: number;
}

/** A backend's own files, in place of rows. */
export interface NativeLayout {
  backend: "rocksdb";
  [field: string]: unknown;
}

/** The arrays run parallel to the part's `states`. */
export interface KeyedLayout {
  ttl: (StoredTtl | null)[];
  rows?: StoredRows[];
  native?: NativeLayout;
}

export interface OperatorLayout {
  /** Parallel to the part's `states`. */
  sections: Section[][];
}

export function byteLength(sections: readonly Section[]): number {
  return sections.reduce((sum, section) => sum + section[2], 0);
}
