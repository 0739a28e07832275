// What the containers of a large value tell the `Watch` of the call that uses them.

/** The places of one container. */
export interface Places {
  read(key: unknown): unknown;
  write(key: unknown, part: unknown): void;
}

/** An array whose items have changed places. */
export interface Rearranged {
  /** Puts what `own` returns in place of each object that may have moved. */
  revisit(own: (part: object) => unknown): void;
}

export interface Notes {
  /** The call is over, and nothing more is noted. */
  readonly ended: boolean;
  /** Something was done that the notes do not cover. */
  lostTrack: boolean;
  /** What to give the handler for a part that it reads. */
  give(places: Places, key: unknown, part: unknown): unknown;
  /** Writes a part. */
  attach(places: Places, key: unknown, part: unknown): void;
  /** Items are about to move, and these to be put among them. */
  rearrange(array: Rearranged, added: unknown[]): void;
  /** An array with no objects in it is used without its proxy. */
  expose(array: unknown[]): void;
}
