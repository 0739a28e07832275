import type { Cursor } from "./format.ts";

const LONGEST_BYTES = 32;
const MOST_STRINGS = 16_384;
const FIRST_STRINGS = 16;
/** An entry is a string's length, its hash, and eight words that are 0 past its end. */
const ENTRY_WORDS = 10;
const SLOTS_PER_STRING = 4;
const MOST_PROBES = 8;
/** Once this many more strings have been missed than found, the next `PAUSE` are cut afresh. */
const PATIENCE = 6000;
const PAUSE = 1 << 20;
const MIX = 0x9e3779b1 | 0;

/** At `n + 32`, the mask of a word's first `n` bytes. */
const MASKS = Int32Array.from({ length: 65 }, (_, at) => 2 ** (8 * Math.max(0, Math.min(at - 32, 4))) - 1);

/**
 * Looks the short strings of one column up by their bytes. A repeated one is then not decoded or
 * allocated again, and a `Map` that it is a key of finds its hash already made.
 */
export class StringTable {
  /** Open addressing. A slot holds a string's number, or 0. */
  private slots = new Uint16Array(FIRST_STRINGS * SLOTS_PER_STRING);
  private entries = new Int32Array(FIRST_STRINGS * ENTRY_WORDS);
  private strings = [""];
  /** Misses less hits. */
  private debt = 0;
  private paused = 0;

  /** Up to 16 bytes, no branch depends on the length, which is hard to predict. */
  get(cursor: Cursor, start: number, end: number): string {
    const length = end - start;
    const { words } = cursor;
    let hash = 0;
    let slot = -1;
    if (this.paused === 0 && length <= LONGEST_BYTES && start + LONGEST_BYTES <= cursor.bytes.length) {
      const { slots, entries } = this;
      const first = words.getInt32(start, true) & MASKS[length + 32];
      const second = words.getInt32(start + 4, true) & MASKS[length + 28];
      const third = words.getInt32(start + 8, true) & MASKS[length + 24];
      const fourth = words.getInt32(start + 12, true) & MASKS[length + 20];
      hash = Math.imul(first, MIX) ^ Math.imul(second, 0x85ebca6b) ^ Math.imul(third, 0xc2b2ae35) ^ fourth;
      for (let at = 16; at < length; at += 4) hash = Math.imul(hash, MIX) ^ wordAt(words, start, length, at);
      hash = Math.imul(hash ^ (hash >>> 15), MIX);
      for (let probes = 0; probes < MOST_PROBES; probes++) {
        const tried = ((hash >>> 16) + probes) & (slots.length - 1);
        const number = slots[tried];
        if (number === 0) {
          slot = tried;
          break;
        }
        const entry = number * ENTRY_WORDS;
        let differs =
          (entries[entry] ^ length) | (entries[entry + 2] ^ first) | (entries[entry + 3] ^ second);
        differs |= (entries[entry + 4] ^ third) | (entries[entry + 5] ^ fourth);
        for (let at = 16; at < length; at += 4)
          differs |= entries[entry + 2 + (at >> 2)] ^ wordAt(words, start, length, at);
        if (differs !== 0) continue;
        this.debt = Math.max(0, this.debt - 1);
        return this.strings[number];
      }
    }
    return this.miss(cursor, start, end, hash, slot);
  }

  /** All that is rare comes through here, so that `get` is compiled once. `slot` is a free one, or -1. */
  private miss(cursor: Cursor, start: number, end: number, hash: number, slot: number): string {
    if (slot < 0) this.paused = Math.max(0, this.paused - 1);
    else if (++this.debt > PATIENCE) Object.assign(this, new StringTable(), { paused: PAUSE });
    else if (this.strings.length < MOST_STRINGS) return this.add(cursor, start, end, hash, slot);
    return cursor.text(start, end);
  }

  private add({ bytes, words }: Cursor, start: number, end: number, hash: number, slot: number): string {
    const { entries, strings } = this;
    const entry = strings.length * ENTRY_WORDS;
    entries[entry] = end - start;
    entries[entry + 1] = hash;
    for (let at = 0; at < end - start; at += 4)
      entries[entry + 2 + (at >> 2)] = wordAt(words, start, end - start, at);
    this.slots[slot] = strings.length;
    // A slice would keep all of the cursor's text in memory.
    const text = bytes.toString(undefined, start, end);
    if (strings.push(text) * ENTRY_WORDS === entries.length && strings.length < MOST_STRINGS) this.grow();
    return text;
  }

  private grow(): void {
    const slots = new Uint16Array(this.slots.length * 4);
    const entries = new Int32Array(this.entries.length * 4);
    entries.set(this.entries);
    for (let number = 1; number < this.strings.length; number++) {
      let slot = entries[number * ENTRY_WORDS + 1] >>> 16;
      while (slots[slot & (slots.length - 1)] !== 0) slot++;
      slots[slot & (slots.length - 1)] = number;
    }
    this.slots = slots;
    this.entries = entries;
  }
}

function wordAt(words: DataView, start: number, length: number, at: number): number {
  return words.getInt32(start + at, true) & MASKS[length - at + 32];
}
