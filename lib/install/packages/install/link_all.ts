import { join } from "node:path";

/** Fills a folder with links to what some others hold. Of one name, folders are merged if they may be, or else the first counts. */
export function linkAll(
  sources: readonly string[],
  target: string,
  mayMerge: (name: string, folders: number) => boolean,
): void {
  const entriesIn = (folder: string) =>
    [...Deno.readDirSync(folder)].map((entry) => ({
      ...entry,
      path: join(folder, entry.name),
    }));
  const there = new Map(entriesIn(target).map((entry) => [entry.name, entry]));
  for (
    const [name, entries] of Map.groupBy(
      sources.flatMap(entriesIn),
      ({ name }) => name,
    )
  ) {
    const path = join(target, name);
    const folders = entries.filter(({ isDirectory }) => isDirectory).map((
      { path },
    ) => path);
    const merges = there.get(name)?.isDirectory ??
      (entries[0].isDirectory && mayMerge(name, folders.length));
    if (merges) {
      Deno.mkdirSync(path, { recursive: true });
      linkAll(folders, path, mayMerge);
    } else if (!there.has(name)) Deno.symlinkSync(entries[0].path, path);
  }
}
