import { generatesCode, specialize } from "../base/specialize.ts";
import { type Guard, isPrimitive, MAX_DEPTH } from "./model.ts";

/** Values that a place, and then each layout there, sees before it gets code of its own. */
export const WARM_UP = 128;
const MAX_PLACES = 64;
/** A column names a layout in one byte. */
const MAX_LAYOUTS = 128;
/** Bounds what one place remembers of objects that are used as dictionaries. */
const MAX_NAMES_PER_PLACE = 2048;
const MAX_NAME_LENGTH = 200;

/** Copies or writes one part of a value, `depth` containers down. */
export type Visit<Out> = (value: unknown, guard: Guard, depth: number, out: Out) => unknown;

/** Takes a plain object of one layout whose fields are all primitives. Any other gets `undefined`, and no effect. */
export type Flat<Out> = (value: object, out: Out) => unknown;

/** One kind of walk over values. `inner` is the place of the parts inside the one at hand. */
export interface Walk<Out> {
  /** Takes any value, with every check. Without `inner` it goes on by itself. */
  general(value: unknown, guard: Guard, depth: number, out: Out, inner?: Place<Out>): unknown;
  array(inner: Place<Out>): Visit<Out>;
  date: Visit<Out>;
  /** For plain objects with just these properties, in this order. `fields` has a place for each. */
  record(names: string[], fields: Place<Out>[]): Visit<Out>;
  flat(names: string[]): Flat<Out>;
}

/** A call site: one walk, and the budget for the code that it may generate. */
export interface Site<Out> {
  readonly walk: Walk<Out>;
  placesLeft: number;
  layoutsLeft: number;
}

export function createSite<Out>(walk: Walk<Out>): Place<Out> {
  return new Place({ walk, placesLeft: MAX_PLACES, layoutsLeft: MAX_LAYOUTS }, true);
}

/**
 * A position in a site's values: the root, a field, or the elements of a collection. Code is only
 * ever added, a layout at a time, so a change of shape never recompiles what is there.
 *
 * Hot callers write `place.hot ? place.hot(...) : place.visit(...)`, so that V8 sees one target.
 */
export class Place<Out> {
  hot: Visit<Out> | undefined = undefined;
  /** At the root, for its first layout if that is flat: the usual record needs no guard and no dispatch. */
  flat: Flat<Out> | undefined = undefined;
  private seen = 0;
  private mayBeFlat: boolean;
  private readonly site: Site<Out>;

  constructor(site: Site<Out>, isRoot = false) {
    this.site = site;
    this.mayBeFlat = isRoot;
  }

  /** One more layout has got code, of which `sample` is an instance. */
  learned(names: string[], sample: object): void {
    if (this.mayBeFlat && Object.values(sample).every(isPrimitive)) this.flat = this.site.walk.flat(names);
    this.mayBeFlat = false;
  }

  visit(value: unknown, guard: Guard, depth: number, out: Out): unknown {
    if (this.hot) return this.hot(value, guard, depth, out);
    if (typeof value === "object" && value !== null && ++this.seen >= WARM_UP) this.warm();
    return this.site.walk.general(value, guard, depth, out);
  }

  private warm(): void {
    this.seen = 0;
    const { site } = this;
    if (site.placesLeft === 0 || !generatesCode()) return;
    site.placesLeft--;
    const inner = new Place(site);
    const other: Visit<Out> = (value, guard, depth, out) =>
      site.walk.general(value, guard, depth, out, inner);
    const layouts = new Layout({ site, place: this, other, namesLeft: MAX_NAMES_PER_PLACE }, 0);
    this.hot = specialize(dispatcher)(layouts, site.walk.array(inner), site.walk.date, other, MAX_DEPTH);
  }
}

interface Trie<Out> {
  readonly site: Site<Out>;
  readonly place: Place<Out>;
  /** The place's way with what it cannot compile. */
  readonly other: Visit<Out>;
  namesLeft: number;
}

/** A node in the trie of the property lists that one place has seen. */
class Layout<Out> {
  /** The first name that followed, held apart from the others so that the usual path needs no lookup. */
  name = "";
  next: Layout<Out> | undefined = undefined;
  hot: Visit<Out> | undefined = undefined;
  private others: Map<string, Layout<Out>> | undefined = undefined;
  private seen = 0;
  private readonly trie: Trie<Out>;
  private readonly size: number;

  constructor(trie: Trie<Out>, size: number) {
    this.trie = trie;
    this.size = size;
  }

  branch(name: string): Layout<Out> | undefined {
    const known = this.others?.get(name);
    if (known || this.trie.namesLeft === 0 || name.length > MAX_NAME_LENGTH) return known;
    this.trie.namesLeft--;
    const layout = new Layout(this.trie, this.size + 1);
    if (this.next) {
      this.others ??= new Map();
      this.others.set(name, layout);
    } else {
      this.name = name;
      this.next = layout;
    }
    return layout;
  }

  /** Takes an object whose layout has no code yet. */
  visit(value: object, guard: Guard, depth: number, out: Out): unknown {
    const { site, other } = this.trie;
    if (site.layoutsLeft === 0) return other(value, guard, depth, out);
    if (++this.seen >= WARM_UP) this.warm(value);
    return site.walk.general(value, guard, depth, out);
  }

  private warm(value: object): void {
    this.seen = 0;
    const { site } = this.trie;
    const names = Object.keys(value);
    // The sizes differ when something has put an enumerable property on Object.prototype.
    if (names.length !== this.size || !generatesCode()) return;
    site.layoutsLeft--;
    this.hot = site.walk.record(
      names,
      names.map(() => new Place(site)),
    );
    this.trie.place.learned(names, value);
  }
}

function dispatcher<Out>(
  layouts: Layout<Out>,
  array: Visit<Out>,
  date: Visit<Out>,
  other: Visit<Out>,
  maxDepth: number,
): Visit<Out> {
  return (value, guard, depth, out) => {
    if (typeof value === "object" && value !== null && depth < maxDepth) {
      // Reading a property first tells V8 the object's map, which makes getPrototypeOf free.
      const type = value.constructor;
      const prototype = Object.getPrototypeOf(value);
      if (type === Object && prototype === Object.prototype) {
        let layout: Layout<Out> | undefined = layouts;
        for (const name in value) {
          layout = layout.name === name ? layout.next : layout.branch(name);
          if (layout === undefined) return other(value, guard, depth, out);
        }
        if (layout.hot !== undefined) return layout.hot(value, guard, depth, out);
        return layout.visit(value, guard, depth, out);
      }
      if (type === Array && prototype === Array.prototype) {
        // The result of a regular expression's match has extra properties.
        if ((value as RegExpMatchArray).index === undefined) return array(value, guard, depth, out);
      } else if (type === Date && prototype === Date.prototype) {
        return date(value, guard, depth, out);
      }
    }
    return other(value, guard, depth, out);
  };
}
