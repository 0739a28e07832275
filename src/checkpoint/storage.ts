export interface ByteRange {
  offset: number;
  length: number;
}

export interface WriteOptions {
  /** The name is new, and nothing refers to it until the write has resolved. So a crash may leave the file torn. */
  isUnreferenced?: boolean;
}

/** A folder of whole files, on a disk or a server. Names are relative, with `/` between their parts. */
export interface Storage {
  /** Where a name lives, for messages. Never holds credentials. */
  locate(name?: string): string;
  /** Resolves once durable. After a crash the file is whole or absent. Replaces a file of that name. */
  write(name: string, bytes: Uint8Array, options?: WriteOptions): Promise<void>;
  /**
   * As `write`, but gives a second name to a local file that never changes, and so copies nothing.
   * Resolves to false if it cannot, as when the file is on another disk.
   */
  link?(name: string, path: string): Promise<boolean>;
  /** `undefined` if there is no such file. A range past the end gives what is there. */
  read(name: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  /** The files directly in a folder (`""` is the top), without the folder's name; none if it is absent. */
  list(folder: string): Promise<string[]>;
  /** Resolves once durable. Removing what is absent is harmless. */
  remove(name: string): Promise<void>;
  /**
   * Becomes the only writer. Rejects with `LOCKED` while another live writer holds the folder. Where
   * a lock can be lost, writes reject from then on with a fatal error.
   */
  lock(): Promise<void>;
  /** Releases the lock, if held, and any connections. */
  close(): Promise<void>;
}
