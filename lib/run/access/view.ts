/** What one run may see of a skill. */

import { createHash } from "node:crypto";
import { posix, relative, sep } from "node:path";
import type { Listing } from "../../install/lock/listing.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import {
  type Content,
  contentOf,
  UnreadableError,
} from "../../skills/files/contents.ts";
import type { FileAccess } from "../../skills/files/files.ts";
import { inventory, type Item } from "../../skills/files/inventory.ts";
import { sharedCodeOf } from "../../skills/files/plugin.ts";
import type { Skill, SkillLocation } from "../../skills/skill.ts";
import type { Pausable } from "../../util/pace.ts";
import { isWithin, mayRead, resolveLinks } from "../../util/paths.ts";

export interface SkillView {
  /** Equal keys mean equal entries, content and modes. */
  readonly key: string;
  /** A real folder: the plugin's if shared code is included, or else the skill's. */
  readonly root: string;
  /** Every folder is listed, before what it holds. Nothing lies behind a link. */
  readonly entries: readonly ViewEntry[];
  /** What the skill's folder holds besides, as paths from the root. */
  readonly omitted: readonly string[];
  /** Folders of packages that are listed as empty, for the run to see as they are. */
  readonly lent: readonly string[];
  readonly isLocked: boolean;
}

/** `path` is from the view's root, with `/` between its parts. */
export type ViewEntry =
  & { readonly path: string }
  & (
    /** `source` is a real path. Under a lock, a copy must have this hash, in hex. */
    | { readonly source: string; readonly sha256?: string }
    | { readonly link: string }
    | { readonly folder: true }
  );

export interface ViewOptions {
  /** Whether the code is the skill's own, and so may read its dotfiles. */
  readonly withPrivate: boolean;
  /** Leaves out the plugin's code, so that the root is the skill's folder. */
  readonly ownOnly?: boolean;
  /** Packages can be gigabytes, and without a lock there is nothing to hold them to. */
  readonly lendsPackages?: boolean;
}

/** @param locked What has just been found to match the lock, if there is one. */
export function* skillView(
  files: FileAccess,
  { location }: Skill,
  { withPrivate, ownOnly, lendsPackages }: ViewOptions,
  locked: Listing | undefined,
): Pausable<SkillView> {
  const { folder, realFolder } = location;
  const { plugin, items = [] } = !ownOnly && sharedCodeOf(location, files) ||
    {};
  const partlyDenied = denoGrant("read", [
    plugin?.real ?? realFolder,
    plugin?.path ?? folder,
  ]) === "denied";
  const isSeen = ({ role, owners, path, real }: Item): boolean =>
    role !== "closed" && role !== "left out" &&
    (withPrivate || role !== "private") && owners.every(files.isVisible) &&
    (!partlyDenied || (mayRead(path) && mayRead(real)));

  const unseen = new Set<string>();
  const lent = new Set<string>();
  function wanted(item: Item): boolean {
    const { name, kind, role, real } = item;
    if (lent.has(posix.dirname(name))) return false;
    if (
      lendsPackages && !locked && !partlyDenied && role === "dependency" &&
      kind === "folder" && isWithin(realFolder, real) && isSeen(item)
    ) lent.add(name);
    return isSeen(item) || (unseen.add(name), false);
  }

  const own = locked?.own ??
    (yield* readable(inventory(location, files, { wanted }), location));
  const shared = !plugin || couldBeWritten(plugin.real, location, files)
    ? []
    : locked?.shared ??
      (yield* readable(items, location));
  const code = shared.filter(({ item }) => item.kind !== "folder");
  const root = plugin && code.length > 0 ? plugin.real : realFolder;
  const home = relative(root, realFolder).replaceAll(sep, "/");

  const entries: ViewEntry[] = [];
  const hash = createHash("sha256").update(root);
  const folders = new Set(["."]);
  function addFolder(path: string): void {
    if (folders.has(path)) return;
    addFolder(posix.dirname(path));
    folders.add(path);
    entries.push({ path, folder: true });
    hash.update(JSON.stringify(path));
  }
  function* add(contents: readonly Content[], prefix: string): Pausable<void> {
    for (const { item, link, stamp, sha256 } of contents) {
      yield;
      if (!(contents === own ? wanted : isSeen)(item)) continue;
      const path = prefix + item.name;
      addFolder(item.kind === "folder" ? path : posix.dirname(path));
      if (item.kind === "folder") continue;
      entries.push(
        link === undefined
          ? { path, source: item.real, ...locked && { sha256 } }
          : { path, link },
      );
      hash.update(JSON.stringify([path, link, stamp, sha256]));
    }
  }
  addFolder(home || ".");
  yield* add(own, home && `${home}/`);
  yield* add(code, "");
  const omitted = [...unseen].map((name) => posix.join(home, name));
  return {
    key: hash.digest("hex"),
    root,
    entries,
    omitted,
    lent: [...lent].map((name) => posix.join(home, name)),
    isLocked: !!locked,
  };
}

/** Without a lock, a file that cannot be read is only missing. */
function* readable(
  items: Iterable<Item>,
  location: SkillLocation,
): Pausable<Content[]> {
  const contents: Content[] = [];
  for (const item of items) {
    try {
      contents.push(yield* contentOf(item, location, false));
    } catch (error) {
      if (!(error instanceof UnreadableError)) throw error;
    }
  }
  return contents;
}

/** In the workspace, only the served folders are closed to an agent's code. */
function couldBeWritten(
  plugin: string,
  { root, realFolder }: SkillLocation,
  { workspace }: FileAccess,
): boolean {
  if (!workspace || !isWithin(workspace, realFolder)) return false;
  const served = resolveLinks(root);
  return !isWithin(workspace, served) || !isWithin(served, plugin);
}
