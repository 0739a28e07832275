import { generatesCode } from "../../base/specialize.ts";
import { generate, literalSource, matchSource } from "../../codec/generate.ts";
import { Chunks, NO_CHUNK, type Page } from "./chunks.ts";
import { Dictionary, NO_CODE } from "./dictionary.ts";

/** With its link, a chunk of numbers is one cache line. One of objects holds up to `MAX_FIELDS` fields. */
const MAX_CHUNK_ITEMS = 7;
const MAX_FIELDS = 16;

/** How one kind of item is taken apart, into a page's numbers from `at` on. */
interface ItemForm {
  fields: number;
  /** Returns false for an item of another kind. */
  pack(item: unknown, page: Page, at: number): boolean;
  build(page: Page, at: number): unknown;
}

const NUMBER_FORM: ItemForm = {
  fields: 1,
  pack(item, { numbers }, at) {
    if (typeof item !== "number") return false;
    numbers[at] = item;
    return true;
  },
  build: ({ numbers }, at) => numbers[at],
};

function setOther(page: Page, at: number, value: unknown): void {
  page.others ??= new Array(page.numbers.length).fill(undefined);
  page.others[at] = value;
}

/**
 * For flat objects or arrays with the fields of `model`, and numbers where it has them. Any other field is its code in that
 * field's dictionary or, without one, at the same place in the page's `others`.
 */
function objectForm(model: object): ItemForm {
  const isArray = Array.isArray(model);
  const names = Object.keys(model);
  const isNumber = Object.values(model).map((field) => typeof field === "number");
  const writes = names.map((name, i) => {
    const key = isArray ? name : JSON.stringify(name);
    const read = `const v${i} = value[${key}]; if (v${i} === undefined && !(${key} in value)) return false;`;
    if (isNumber[i])
      return `${read} if (typeof v${i} !== "number") return false; numbers[at + ${i}] = v${i};`;
    return `${read} if (typeof v${i} === "object" && v${i} !== null) return false;
      numbers[at + ${i}] = typeof v${i} === "number" || codes${i}.isFull ? ${NO_CODE} : codes${i}.encode(v${i});
      if (numbers[at + ${i}] === ${NO_CODE}) setOther(page, at + ${i}, v${i});`;
  });
  const reads = names.map((_, i) => {
    const number = `numbers[at + ${i}]`;
    const other = `${number} === ${NO_CODE} ? page.others[at + ${i}] : codes${i}.values[${number} | 0]`;
    return `const v${i} = ${isNumber[i] ? number : other};`;
  });
  const pack = `{ ${writes.join(" ")} return true; }`;
  const dictionaries = names.flatMap((_, i) => (isNumber[i] ? [] : [[`codes${i}`, new Dictionary()]]));
  return generate(
    { setOther, ...Object.fromEntries(dictionaries) },
    `return {
      fields: ${names.length},
      pack(value, page, at) {
        if (typeof value !== "object" || value?.constructor !== ${isArray ? "Array" : "Object"}) return false;
        const { numbers } = page;
        ${isArray ? `if (value.length === ${names.length}) ${pack}` : matchSource([{ names }], [pack])}
        return false;
      },
      build(page, at) {
        const { numbers } = page;
        ${reads.join(" ")}
        return ${isArray ? `[${names.map((_, i) => `v${i}`)}]` : literalSource(names)};
      },
    };`,
  );
}

/**
 * The items of a table's lists, taken apart, in chunks that each start with the index of the one before. They are all
 * numbers, or all flat objects or arrays like the first. As objects they would live just long enough for the garbage collector
 * to move them twice.
 */
export class PackedItems {
  declare readonly chunks: Chunks;
  declare private readonly form: ItemForm;
  declare private readonly chunkItems: number;

  /** Gives nothing if such items cannot be packed. */
  static like(item: unknown): PackedItems | undefined {
    if (typeof item === "number") return new PackedItems(NUMBER_FORM);
    if ((item?.constructor !== Object && item?.constructor !== Array) || !generatesCode()) return undefined;
    if (Array.isArray(item) && item.length > MAX_FIELDS) return undefined;
    const fields = Object.values(item as object);
    if (Array.isArray(item) && fields.length !== item.length) return undefined;
    const isFlat =
      fields.length <= MAX_FIELDS && fields.every((field) => typeof field !== "object" || field === null);
    return isFlat ? new PackedItems(objectForm(item as object)) : undefined;
  }

  private constructor(form: ItemForm) {
    this.form = form;
    this.chunkItems = Math.min(MAX_CHUNK_ITEMS, Math.floor(MAX_FIELDS / form.fields));
    this.chunks = new Chunks(1 + this.chunkItems * form.fields);
  }

  get holdsObjects(): boolean {
    return this.form !== NUMBER_FORM;
  }

  /** Adds to the list that ends in `last`. Returns where it ends now, or `NO_CHUNK` for an item unlike the others. */
  add(item: unknown, last: number, length: number): number {
    const { chunks, form } = this;
    const position = length % this.chunkItems;
    const chunk = position > 0 ? last : chunks.allocate();
    const page = chunks.pageOf(chunk);
    const start = chunks.startOf(chunk);
    if (position === 0) page.numbers[start] = last;
    if (form.pack(item, page, start + 1 + position * form.fields)) return chunk;
    if (position === 0) this.freeChunk(chunk);
    return NO_CHUNK;
  }

  /** The items of a list after its first `skipped`, built anew. */
  read(last: number, length: number, skipped = 0): unknown[] {
    const { chunks, form } = this;
    const items = new Array<unknown>(length - skipped);
    for (let i = length - 1, chunk = last; i >= skipped; ) {
      const page = chunks.pageOf(chunk);
      const start = chunks.startOf(chunk);
      chunk = page.numbers[start] | 0;
      for (let position = i % this.chunkItems; position >= 0 && i >= skipped; position--, i--)
        items[i - skipped] = form.build(page, start + 1 + position * form.fields);
    }
    return items;
  }

  /** Frees a whole list. */
  free(last: number): void {
    for (let chunk = last; chunk !== NO_CHUNK; ) chunk = this.freeChunk(chunk);
  }

  /** Returns the chunk before it. */
  private freeChunk(chunk: number): number {
    const { numbers, others } = this.chunks.pageOf(chunk);
    const start = this.chunks.startOf(chunk);
    const previous = numbers[start] | 0;
    if (others !== undefined)
      for (let at = start + this.chunkItems * this.form.fields; at > start; at--) others[at] = undefined;
    this.chunks.free(chunk);
    return previous;
  }
}
