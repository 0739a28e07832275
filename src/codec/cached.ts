/** A reader that has met this many layouts, or lists of them, forgets them and starts again. */
const MAX_CACHED = 1024;

export function cached<T>(cache: Map<string, T>, key: string, create: (key: string) => T): T {
  let item = cache.get(key);
  if (item === undefined) {
    if (cache.size >= MAX_CACHED) cache.clear();
    item = create(key);
    cache.set(key, item);
  }
  return item;
}
