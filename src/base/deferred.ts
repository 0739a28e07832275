export interface Deferred<T> {
  promise: Promise<T>;
  resolve(value: T): void;
  reject(error: unknown): void;
}

/** `Promise.withResolvers`, which Node 20 lacks. A rejection that nobody awaits is not an error. */
export function deferred<T = void>(): Deferred<T> {
  let resolve!: Deferred<T>["resolve"];
  let fail!: Deferred<T>["reject"];
  const promise = new Promise<T>((onValue, onError) => {
    resolve = onValue;
    fail = onError;
  });
  const reject = (error: unknown) => {
    promise.catch(() => {});
    fail(error);
  };
  return { promise, resolve, reject };
}

/** Lets any number of loops sleep until something changes. */
export class Signal {
  #next: Deferred<void> | undefined;

  wait(): Promise<void> {
    this.#next ??= deferred();
    return this.#next.promise;
  }

  notify(): void {
    this.#next?.resolve();
    this.#next = undefined;
  }
}
