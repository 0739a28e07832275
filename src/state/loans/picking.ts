const ITERATOR: object = Object.getPrototypeOf(Object.getPrototypeOf([].keys()));

/** What `pick` makes of each item. Like a built-in iterator, and unlike a generator, it outlasts a `break`. */
export function picking<T>(source: Iterator<T>, pick: (item: T) => unknown): Iterator<unknown> {
  const iterator: Iterator<unknown> = Object.create(ITERATOR);
  iterator.next = () => {
    const step = source.next();
    return step.done ? step : { value: pick(step.value), done: false };
  };
  return iterator;
}
