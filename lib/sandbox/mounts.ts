/** What a run may reach on disk, as plain data that is the same for every system. */

import { basename, dirname, join } from "node:path";
import { infoOf, isWithin, lineage } from "../util/paths.ts";

/** Every path is real. Where mounts nest, the deepest holds. Nothing else is in reach. */
export type Mount =
  & { readonly path: string }
  & (
    /**
     * Without a `source`, the path is the host's own, in a place that a run may
     * be changing. A source is the system's or the server's.
     */
    | { readonly mode: "read" | "write"; readonly source?: string }
    | { readonly mode: "closed" }
    | { readonly mode: "link"; readonly target: string }
    | { readonly mode: "text"; readonly text: string }
  );

/** `guarded` takes writing away, where there is any, and grants nothing. */
export type WantedMount =
  | Mount
  | { readonly path: string; readonly mode: "guarded" };

/** Whether a run sees through this mount what the host has at the same path. */
export function showsHost(mount: Mount | undefined): boolean {
  return (mount?.mode === "read" || mount?.mode === "write") &&
    (mount.source ?? mount.path) === mount.path;
}

/** The mount that decides about a path. */
export function mountAt(
  mounts: ReadonlyMap<string, Mount>,
  path: string,
): Mount | undefined {
  return lineage(path).map((above) => mounts.get(above)).find(Boolean);
}

/**
 * Returns the mounts that have an effect, by path, each after those above it. Of
 * two for one path the later holds.
 */
export function settleMounts(
  wanted: readonly WantedMount[],
): Map<string, Mount> {
  const settled = new Map<string, Mount>();
  for (const one of wanted.toSorted((a, b) => a.path.length - b.path.length)) {
    const { path, mode } = one;
    const above = mountAt(settled, path);
    const isWritable = above?.mode === "write";
    const isShown = showsHost(above);
    const isNeedless = mode === "guarded"
      ? !(isShown && isWritable)
      : mode === "closed"
      ? !isShown && !isWritable
      : mode === "link"
      ? isShown
      : isShown && showsHost(one) && (isWritable || mode === "read");
    if (isNeedless) continue;
    // A mount moves with a folder above it, and another could take that
    // folder's name. So each of those is a mount too, and cannot be renamed.
    if (isShown && isWritable) {
      [...lineage(dirname(path))].reverse()
        .filter((folder) => folder.length > above.path.length)
        .forEach((path) => settled.set(path, { path, mode: "write" }));
    }
    settled.set(path, mode === "guarded" ? { path, mode: "read" } : one);
  }
  return settled;
}

/**
 * Looks at the disk, and drops what cannot be mounted: a restriction on a path
 * that is missing, and a link whose place another mount needs.
 *
 * @param tmp The folder that is the run's `/tmp`.
 */
export function resolveMounts(
  wanted: readonly WantedMount[],
  tmp: string,
): Map<string, Mount> {
  const opened = wanted.filter(({ mode }) =>
    mode === "read" || mode === "write"
  );
  const possible = wanted.flatMap((mount): WantedMount[] => {
    switch (mount.mode) {
      case "guarded":
        return nearestVisible(mount.path).map((path) => ({ ...mount, path }));
      case "closed":
        return nearestVisible(mount.path).length > 0 ? [mount] : [];
      case "link":
        return opened.some(({ path }) => isWithin(mount.path, path))
          ? []
          : [mount];
      default:
        return [mount];
    }
  });
  const mounts = settleMounts(possible);
  const hasOwnTmp = mounts.has("/tmp") && !showsHost(mounts.get("/tmp"));
  return hasOwnTmp
    ? settleMounts([...parentsInTmp(possible, tmp), ...possible])
    : mounts;
}

/**
 * The real path, unless it is missing. For a path in a folder that may not be
 * entered it is that folder, since a run could change the mode and then enter.
 */
function nearestVisible(path: string): string[] {
  try {
    return [Deno.realPathSync(path)];
  } catch (error) {
    const isHidden = error instanceof Deno.errors.PermissionDenied;
    return isHidden ? nearestVisible(dirname(path)) : [];
  }
}

/**
 * A path under the host's `/tmp` keeps its name, so its mount point lies in the
 * run's `/tmp`, which runs can change. An empty mount at each top name gives it
 * parents that they cannot change.
 */
function parentsInTmp(wanted: readonly WantedMount[], tmp: string): Mount[] {
  const tops = new Set(
    wanted.flatMap(({ path }) => /^\/tmp\/[^/]+/.exec(path) ?? []),
  );
  return Array.from(tops, (path) => {
    const point = join(tmp, basename(path));
    if (infoOf(point)?.isSymlink) Deno.removeSync(point);
    return { path, mode: "closed" };
  });
}

export function mountEach<Mode extends "read" | "write" | "closed" | "guarded">(
  mode: Mode,
  paths: readonly string[],
): { path: string; mode: Mode }[] {
  return paths.map((path) => ({ path, mode }));
}
