import type { Pausable } from "./pace.ts";

/** Remembers `compute`'s result for as long as its argument is alive. */
export function memoize<K extends object, V>(
  compute: (key: K) => V,
): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => known.getOrInsertComputed(key, compute);
}

/** The same for pausable work. All who need a value take the one build of it further. */
export function memoizeWork<K extends object, V extends object>(
  build: (key: K) => Pausable<V>,
): (key: K) => Pausable<V> {
  const built = new WeakMap<K, V>();
  const buildOf = memoize(function* (key: K): Pausable<void> {
    built.set(key, yield* build(key));
  });
  return function* (key) {
    yield* buildOf(key);
    const value = built.get(key);
    // A build that threw for an earlier caller has ended without a value.
    if (!value) throw new Error("An index could not be built.");
    return value;
  };
}
