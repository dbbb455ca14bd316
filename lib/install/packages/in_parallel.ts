/** Enough to hide an index's delay, and few enough for a small machine. */
const AT_ONCE = 6;

/** Maps a few items at a time. */
export async function inParallel<T, U>(
  items: readonly T[],
  work: (item: T) => Promise<U> | U,
): Promise<U[]> {
  const results: U[] = [];
  const queue = items.entries();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  }));
  return results;
}
