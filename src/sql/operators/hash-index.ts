const FIRST_CAPACITY = 16;

/** Numbers the entries of a hash table in the order in which they are added, and finds them by hash. -1 is none. */
export class HashIndex {
  size = 0;
  /** By entry. */
  hashes = new Int32Array(FIRST_CAPACITY);
  /** By entry, the one before it in its chain. */
  #links = new Int32Array(FIRST_CAPACITY);
  #chains = new Int32Array(2 * FIRST_CAPACITY).fill(-1);

  first(hash: number): number {
    return this.#seek(this.#chains[hash & (this.#chains.length - 1)], hash);
  }

  /** Another entry with the same hash. */
  next(entry: number): number {
    return this.#seek(this.#links[entry], this.hashes[entry]);
  }

  add(hash: number): void {
    if (this.size === this.hashes.length) this.#resize(2 * this.size);
    this.hashes[this.size] = hash;
    this.#link(this.size++);
  }

  /** It keeps room for about as many entries again. */
  clear(): void {
    const capacity = this.hashes.length;
    const isRoomy = capacity > FIRST_CAPACITY && 8 * this.size < capacity;
    this.size = 0;
    if (isRoomy) this.#resize(capacity / 2);
    else this.#chains.fill(-1);
  }

  #seek(from: number, hash: number): number {
    let entry = from;
    while (entry >= 0 && this.hashes[entry] !== hash) entry = this.#links[entry];
    return entry;
  }

  #link(entry: number): void {
    const chain = this.hashes[entry] & (this.#chains.length - 1);
    this.#links[entry] = this.#chains[chain];
    this.#chains[chain] = entry;
  }

  #resize(capacity: number): void {
    const hashes = new Int32Array(capacity);
    hashes.set(this.hashes.subarray(0, this.size));
    this.hashes = hashes;
    this.#links = new Int32Array(capacity);
    this.#chains = new Int32Array(2 * capacity).fill(-1);
    for (let entry = 0; entry < this.size; entry++) this.#link(entry);
  }
}
