import { detach } from "../codec/copy.ts";
import type { KeyId } from "../codec/key.ts";
import type { Owner } from "./timer-queue.ts";

const NONE = -1;
const FIRST_CAPACITY = 256;
/** Serials go up in steps of `1 << MARK_BITS`, and wrap around. The bits above those give the place. */
const MARK_BITS = 8;
const STEP = 1 << MARK_BITS;
/** How many places `readAhead` reads at once. */
const BLOCK_BITS = 7;

export interface WriteBufferOptions {
  current: Owner;
  /** How many items an entry has in `items`, after its key. */
  fields: number;
  /** A power of two. It bounds the memory, and the pause in which a snapshot takes all entries. */
  maxCapacity: number;
  /** Puts an entry into state. Its key is current. */
  save(namespace: number, entry: number): void;
}

/**
 * An operator's latest entries, by key and namespace, which state does not have yet. Timers and buffered
 * records are often gone before the next snapshot, and then never cost state anything. They are kept in a
 * ring, in order of arrival, which is much the order in which they go, so memory is mostly read in sequence.
 * They are saved in that order too.
 *
 * An entry is known by where its key is in `items`, until the next `add`. `-1` stands for none.
 */
export class WriteBuffer {
  /** A key is `undefined` once its entry is gone. */
  items!: unknown[];
  size = 0;
  /** Only there so that the compiler keeps the reads of `readAhead`. */
  prefetched = 0;
  private readonly options: WriteBufferOptions;
  private readonly current: Owner;
  /** An entry takes `1 << widthBits` items. */
  private readonly widthBits: number;
  /** Place `i` of the ring has its namespace at `2i`. */
  private namespaces!: Float64Array;
  /** The same memory: its hash is at `4i + 2`, and the serial of the next older entry of its chain at `4i + 3`. */
  private links!: Int32Array;
  /**
   * The serial of each chain's newest entry. A chain ends at a serial that has left the ring. The low bits
   * have the marks of each entry of the chain, so that a search in vain seldom has to read one.
   */
  private chains!: Int32Array;
  /** By block of places, 1 if it has been read ahead since it was written. */
  private readBlocks!: Uint8Array;
  private mask = 0;
  private shift = 0;
  private oldestSerial = 0;

  constructor(options: WriteBufferOptions) {
    this.options = options;
    this.current = options.current;
    this.widthBits = 32 - Math.clz32(options.fields);
    this.allocate(FIRST_CAPACITY);
  }

  /** Adds an entry for the current key, whose fields are for the caller to fill in. */
  add(namespace: number): number {
    if (this.size > this.mask) this.makeRoom();
    const { key, hash } = this.current;
    const { links, chains } = this;
    const serial = (this.oldestSerial + (this.size << MARK_BITS)) | 0;
    const place = this.placeOf(serial);
    const mixed = this.mix(namespace);
    const chain = mixed >>> this.shift;
    const mark = markOf(mixed);
    let older = chains[chain];
    const marks = this.holds(older) ? older & (STEP - 1) : 0;
    // Skipping those that are gone keeps a chain short when one entry comes and goes again and again.
    while ((marks & mark) === mark && this.holds(older) && this.items[this.entryOf(older)] === undefined)
      older = links[4 * this.placeOf(older) + 3];
    this.namespaces[2 * place] = namespace;
    links[4 * place + 2] = hash;
    links[4 * place + 3] = this.holds(older) ? older : this.oldestSerial - STEP;
    chains[chain] = serial | marks | mark;
    if ((place & ((1 << BLOCK_BITS) - 1)) === 0) this.readBlocks[place >> BLOCK_BITS] = 0;
    this.size++;
    this.items[place << this.widthBits] = typeof key === "string" ? detach(key) : key;
    return place << this.widthBits;
  }

  /** The current key's newest entry in a namespace. */
  newest(namespace: number): number {
    const mixed = this.mix(namespace);
    const head = this.chains[mixed >>> this.shift];
    const mark = markOf(mixed);
    return (head & mark) === mark ? this.seek(head, namespace) : NONE;
  }

  /** The next older entry with the same key, which must be current, and namespace. */
  older(entry: number): number {
    const place = entry >> this.widthBits;
    return this.seek(this.links[4 * place + 3], this.namespaces[2 * place]);
  }

  /** Whether what `add` returned, at any time, now stands for an entry of the current key and this namespace. */
  isAt(entry: number, namespace: number): boolean {
    const place = entry >> this.widthBits;
    return (
      this.links[4 * place + 2] === this.current.hash &&
      this.namespaces[2 * place] === namespace &&
      this.items[entry] === this.current.key
    );
  }

  /** Reads the neighbours of an entry that is about to go, so that their cache misses overlap. */
  readAhead(entry: number): void {
    const block = entry >> (this.widthBits + BLOCK_BITS);
    if (this.readBlocks[block] !== 0) return;
    this.readBlocks[block] = 1;
    const { links, items, widthBits } = this;
    let sum = 0;
    for (let place = block << BLOCK_BITS; place < (block + 1) << BLOCK_BITS; place += 4)
      sum |= links[4 * place] | (items[place << widthBits] === true ? 1 : 0);
    this.prefetched = sum & 1;
  }

  /** For entries without fields. */
  remove(entry: number): void {
    const { items } = this;
    items[entry] = undefined;
    while (this.size > 0 && items[this.oldest()] === undefined) this.dropOldest();
  }

  /** This and the next two need a size above 0. */
  oldest(): number {
    return this.entryOf(this.oldestSerial);
  }

  oldestNamespace(): number {
    return this.namespaces[2 * this.placeOf(this.oldestSerial)];
  }

  dropOldest(): void {
    const entry = this.oldest();
    for (let at = entry + this.options.fields; at >= entry; at--) this.items[at] = undefined;
    this.oldestSerial = (this.oldestSerial + STEP) | 0;
    this.size--;
  }

  saveAll(): void {
    while (this.size > 0) this.saveOldest();
  }

  private saveOldest(): void {
    const entry = this.oldest();
    if (this.items[entry] !== undefined) {
      const { current } = this;
      const { key, hash } = current;
      current.key = this.items[entry] as KeyId;
      current.hash = this.links[4 * (entry >> this.widthBits) + 2];
      this.options.save(this.oldestNamespace(), entry);
      current.key = key;
      current.hash = hash;
    }
    this.dropOldest();
  }

  private makeRoom(): void {
    const capacity = this.size;
    if (this.items[this.oldest()] === undefined) this.dropOldest();
    else if (capacity === this.options.maxCapacity) this.saveOldest();
    else {
      this.saveAll();
      this.allocate(Math.min(4 * capacity, this.options.maxCapacity));
    }
  }

  private holds(serial: number): boolean {
    return (serial - this.oldestSerial) >>> MARK_BITS < this.size;
  }

  private seek(from: number, namespace: number): number {
    for (let serial = from; this.holds(serial); serial = this.links[4 * this.placeOf(serial) + 3]) {
      if (this.isAt(this.entryOf(serial), namespace)) return this.entryOf(serial);
    }
    return NONE;
  }

  private placeOf(serial: number): number {
    return (serial >> MARK_BITS) & this.mask;
  }

  private entryOf(serial: number): number {
    return this.placeOf(serial) << this.widthBits;
  }

  private mix(namespace: number): number {
    // The scale keeps times apart that differ by a fraction of a millisecond.
    const bits = (namespace * 1024) ^ (namespace * 2 ** -22);
    return Math.imul(this.current.hash ^ bits, 0x9e3779b1);
  }

  private allocate(capacity: number): void {
    this.items = new Array(capacity << this.widthBits).fill(undefined);
    this.namespaces = new Float64Array(2 * capacity);
    this.links = new Int32Array(this.namespaces.buffer);
    this.chains = new Int32Array(capacity).fill(this.oldestSerial - STEP);
    this.readBlocks = new Uint8Array(capacity >> BLOCK_BITS);
    this.mask = capacity - 1;
    this.shift = Math.clz32(capacity) + 1;
  }
}

/** Two marks, from bits below those that choose the chain. */
function markOf(mixed: number): number {
  return (1 << ((mixed >> 13) & 3)) | (16 << ((mixed >> 11) & 3));
}
