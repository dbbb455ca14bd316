/** Remembers `compute`'s result for as long as its argument is alive. */
export function memoize<K extends object, V>(
  compute: (key: K) => V,
): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => known.getOrInsertComputed(key, compute);
}
