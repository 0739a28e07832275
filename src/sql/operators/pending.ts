import type { KeyId } from "../../codec/key.ts";
import type { StateAddress } from "../../state/backend.ts";
import type { KeyedStore } from "../../state/step-state.ts";
import { HashIndex } from "./hash-index.ts";

const PREFETCHED_KEYS = 128;

/** What an operator holds for each key until the round ends. It goes by the hashes that the shuffle has made. */
export class Pending<Held> {
  /** The key of what `drain` has just given. */
  readonly at = { key: 0 as KeyId, hash: 0, namespace: 0 };
  readonly #store: KeyedStore;
  readonly #index = new HashIndex();
  #keys: KeyId[] = [];
  #held: Held[] = [];
  #found = -1;

  constructor(store: KeyedStore) {
    this.#store = store;
  }

  get size(): number {
    return this.#index.size;
  }

  get({ key, hash }: StateAddress): Held | undefined {
    const index = this.#index;
    let entry = index.first(hash);
    while (entry >= 0 && this.#keys[entry] !== key) entry = index.next(entry);
    this.#found = entry;
    return entry < 0 ? undefined : this.#held[entry];
  }

  /** For the address that `get` has just had. */
  set({ key, hash }: StateAddress, held: Held): void {
    if (this.#found >= 0) {
      this.#held[this.#found] = held;
      return;
    }
    this.#index.add(hash);
    this.#keys.push(key);
    this.#held.push(held);
  }

  clear(): void {
    this.#index.clear();
    this.#keys = [];
    this.#held = [];
  }

  /** In the order in which the keys came. */
  *drain(): Generator<Held> {
    const { at } = this;
    const { hashes, size } = this.#index;
    for (let entry = 0; entry < size; entry++) {
      if (entry % PREFETCHED_KEYS === 0)
        this.#store.prefetch(hashes, entry, Math.min(size, entry + PREFETCHED_KEYS));
      at.key = this.#keys[entry];
      at.hash = hashes[entry];
      yield this.#held[entry];
    }
    this.clear();
  }
}
