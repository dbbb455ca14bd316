/**
 * Libraries that only calls need. The command line answers `initialize` and
 * `tools/list` without them, and the code that uses them stays synchronous.
 */

const loaders: (() => Promise<void>)[] = [];
let loading: Promise<unknown> | undefined;

/** Declares a library; the getter works once {@link loadLazyModules} is done. */
export function lazy<T>(load: () => Promise<T>): () => T {
  let loaded: T | undefined;
  loaders.push(async () => {
    loaded = await load();
  });
  return () => {
    if (loaded === undefined) throw new Error("Await loadLazyModules() first.");
    return loaded;
  };
}

export function loadLazyModules(): Promise<unknown> | undefined {
  if (loaders.length > 0) {
    loading = Promise.all([
      loading,
      ...loaders.splice(0).map((load) => load()),
    ]);
  }
  return loading;
}
