import { sep } from "node:path";
import { log } from "../../util/log.ts";
import { isWithin, mayRead, stampOf } from "../../util/paths.ts";
import { messageOf, shellWord } from "../../util/text.ts";
import { isSkipped } from "../file_names.ts";
import type { Scan, Tree } from "./scan.ts";

/** One save makes several events, so a reload waits for a pause, but only for so long. */
const QUIET_MS = 120;
const MAX_WAIT_MS = 600;
/** How often to look for the changes that no event reports, and to retry a failed load. */
const POLL_MS = 500;
/** The served folders come first, and then the folders that links lead to. */
const MAX_POLLED = 64;

export type Watched = Pick<Scan, "trees" | "isInWorkspace">;

interface Watch {
  readonly tree: Tree;
  readonly ino: number | null;
  readonly watcher: Deno.FsWatcher;
  /**
   * The folder's stamp when the last load began. A new link that leads outside
   * the folder has no event, but changes its stamp.
   */
  stamp: string | undefined;
}

/**
 * Calls `reload` after each change, never twice at a time, until the returned
 * function is called.
 *
 * @param isOutdated Is polled for changes outside the watched folders.
 * @param watched Gives the folders that the last load found. Default: none.
 */
export function watchLibrary(
  reload: () => Promise<void>,
  isOutdated: () => boolean,
  watched: () => Watched = () => ({ trees: [], isInWorkspace: () => false }),
): () => void {
  /** By real path. */
  const watches = new Map<string, Watch>();
  const unwatchable = new Set<string>();
  /** Whether there is a change that no load has seen, and since when its reload has waited. */
  let isChanged = false;
  let changedAt: number | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let lastProblem: string | undefined;
  let isLoading = false;
  let isStopped = false;

  function schedule(): void {
    isChanged = true;
    if (isLoading || isStopped) return;
    changedAt ??= performance.now();
    const msLeft = changedAt + MAX_WAIT_MS - performance.now();
    clearTimeout(timer);
    timer = setTimeout(load, Math.min(QUIET_MS, msLeft));
  }

  async function load(): Promise<void> {
    // Watching starts first, so that nothing written during the load is missed.
    updateWatches();
    for (const watch of polled()) watch.stamp = stampOf(watch.tree.path);
    isChanged = false;
    changedAt = undefined;
    isLoading = true;
    try {
      await reload();
      lastProblem = undefined;
      // A folder that this load found may have changed before its watch began.
      if (!isStopped && updateWatches()) schedule();
    } catch (error) {
      const problem = messageOf(error);
      if (problem !== lastProblem) {
        log(`${problem} The skills loaded before are still served.`);
      }
      lastProblem = problem;
    }
    isLoading = false;
    if (isChanged) schedule();
  }

  function polled(): Iterable<Watch> {
    return watches.values().take(MAX_POLLED);
  }

  function poll(): void {
    if (!isLoading && (lastProblem || isOutdated())) schedule();
    for (const watch of polled()) {
      if (stampOf(watch.tree.path) !== watch.stamp) schedule();
      if (!isReplaced(watch)) continue;
      unwatch(watch.tree.real);
      schedule();
    }
  }

  function matters(tree: Tree, real: string): boolean {
    const names = real.slice(tree.real.length).split(sep);
    return !names.some(isSkipped) && !watched().isInWorkspace(real);
  }

  async function readEvents({ tree, watcher }: Watch): Promise<void> {
    try {
      for await (const { kind, paths, flag } of watcher) {
        if (kind === "access") continue;
        // Linux reports a path as it was watched, and macOS reports the real one.
        const reals = paths.map((path) =>
          isWithin(tree.path, path)
            ? tree.real + path.slice(tree.path.length)
            : path
        );
        if (flag === "rescan" || reals.some((real) => matters(tree, real))) {
          schedule();
        }
        // The folder itself may have been replaced, and a watch stays with the old one.
        if (kind !== "create" && reals.includes(tree.real)) {
          return unwatch(tree.real);
        }
      }
    } catch (error) {
      // Deno ends a watch with a TypeError at a name that is not UTF-8.
      if (!(error instanceof TypeError)) return warnOnce(tree, error);
      unwatch(tree.real);
      schedule();
    }
  }

  function warnOnce({ path, real }: Tree, error: unknown): void {
    if (unwatchable.has(real)) return;
    unwatchable.add(real);
    log(`Cannot watch ${path}: ${messageOf(error)}`);
  }

  function unwatch(real: string): void {
    watches.get(real)?.watcher.close();
    watches.delete(real);
  }

  /** Watches the folders of the last load and no others. Returns whether any watch is new. */
  function updateWatches(): boolean {
    const trees = new Map(watched().trees.map((tree) => [tree.real, tree]));
    for (const real of watches.keys()) if (!trees.has(real)) unwatch(real);
    const before = watches.size;
    for (const tree of trees.values()) {
      if (watches.has(tree.real)) continue;
      try {
        const watch = openWatch(tree);
        watches.set(tree.real, watch);
        void readEvents(watch);
      } catch (error) {
        warnOnce(tree, error);
      }
    }
    return watches.size > before;
  }

  updateWatches();
  const poller = setInterval(poll, POLL_MS);
  return () => {
    isStopped = true;
    clearTimeout(timer);
    clearInterval(poller);
    for (const real of watches.keys()) unwatch(real);
  };
}

/** Watches the path as it was found, which is the one that a scoped --allow-read names. */
function openWatch(tree: Tree): Watch {
  const { path } = tree;
  if (!mayRead(path)) {
    const flag = shellWord(`--allow-read=${path}`);
    throw new Error(`changes there will not be seen unless Deno has ${flag}`);
  }
  return {
    tree,
    ino: Deno.statSync(path).ino,
    stamp: stampOf(path),
    watcher: Deno.watchFs(path),
  };
}

/** No system reports that a link to a watched folder was switched, and not all report a rename. */
function isReplaced({ tree: { path, real }, ino }: Watch): boolean {
  try {
    return Deno.realPathSync(path) !== real || Deno.statSync(path).ino !== ino;
  } catch {
    return true;
  }
}
