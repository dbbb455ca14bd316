import { sep } from "node:path";
import { mayRead } from "../../util/paths.ts";
import { messageOf } from "../../util/text.ts";
import { isSkipped } from "../file_names.ts";
import type { Reloader } from "./reload.ts";
import type { Library } from "../skill.ts";

/** A save is several events. Wait for quiet, but not for ever. */
const QUIET_MS = 120;
const MAX_WAIT_MS = 600;
/** How often to look for a served folder that has gone. */
const RETRY_MS = 500;

export interface WatchListener {
  onLoad(library: Library): void;
  onProblem(message: string): void;
}

/** Loads the library again after each change, until the result is called. */
export function watchLibrary(
  reloader: Reloader,
  listener: WatchListener,
): () => void {
  const watchers = new Map<string, Deno.FsWatcher>();
  let changed: Set<string> | undefined = new Set();
  let firstChangeAt: number | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let lastProblem: string | undefined;
  let loading = false;
  let stopped = false;

  function complain(message: string): void {
    if (message !== lastProblem) listener.onProblem(lastProblem = message);
  }

  async function reload(): Promise<void> {
    // Watch first, so that nothing written during the load is missed.
    const paths = watchTrees() ? undefined : changed;
    [changed, firstChangeAt, loading] = [new Set(), undefined, true];
    try {
      const library = await reloader.load(paths);
      if (stopped) return;
      listener.onLoad(library);
      [loading, lastProblem] = [false, undefined];
      if (watchTrees()) changed = undefined;
      if (changed?.size !== 0) schedule();
    } catch (error) {
      if (stopped) return;
      complain(
        `${messageOf(error)} The skills loaded before are still served.`,
      );
      [changed, loading] = [undefined, false];
      timer = setTimeout(reload, RETRY_MS);
    }
  }

  function schedule(): void {
    // Loads never overlap. The one in progress looks for changes when it ends.
    if (loading || stopped) return;
    firstChangeAt ??= performance.now();
    clearTimeout(timer);
    timer = setTimeout(
      reload,
      Math.min(QUIET_MS, firstChangeAt + MAX_WAIT_MS - performance.now()),
    );
  }

  async function follow(tree: string, watcher: Deno.FsWatcher): Promise<void> {
    for await (const { kind, paths, flag } of watcher) {
      const relevant = paths.filter((path) =>
        !path.slice(tree.length).split(sep).some(isSkipped)
      );
      if (flag === "rescan") changed = undefined;
      else if (kind === "access" || relevant.length === 0) continue;
      for (const path of relevant) changed?.add(path);
      schedule();
      // The folder itself may have been replaced, and a watch stays with the old one.
      if (paths.includes(tree) && kind !== "create") return unwatch(tree);
    }
  }

  function unwatch(tree: string): void {
    watchers.get(tree)?.close();
    watchers.delete(tree);
  }

  /** Brings the watchers in line with the last load. Returns whether any is new. */
  function watchTrees(): boolean {
    const trees = new Set(reloader.trees());
    for (const tree of watchers.keys()) if (!trees.has(tree)) unwatch(tree);
    const before = watchers.size;
    for (const tree of trees) {
      if (watchers.has(tree)) continue;
      const fail = (error: unknown): void =>
        complain(`Cannot watch ${tree}: ${messageOf(error)}`);
      try {
        if (!mayRead(tree)) {
          throw new Error("Deno's --allow-read does not cover it");
        }
        const watcher = Deno.watchFs(tree);
        watchers.set(tree, watcher);
        follow(tree, watcher).catch(fail);
      } catch (error) {
        fail(error);
      }
    }
    return watchers.size > before;
  }

  watchTrees();
  return () => {
    stopped = true;
    clearTimeout(timer);
    [...watchers.keys()].forEach(unwatch);
  };
}
