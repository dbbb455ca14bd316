/** What one run may see of a skill. */

import { createHash } from "node:crypto";
import { posix } from "node:path";
import type { Listing } from "../../install/lock/listing.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { type Content, readContent } from "../../skills/files/contents.ts";
import { type FileAccess, FileError } from "../../skills/files/files.ts";
import { inventory, type Item } from "../../skills/files/inventory.ts";
import { sharedCodeOf } from "../../skills/files/plugin.ts";
import type { Skill } from "../../skills/skill.ts";
import type { Pausable } from "../../util/pace.ts";
import { isWithin, mayRead, relativeName } from "../../util/paths.ts";

export interface SkillView {
  /** Equal keys mean equal entries, content and modes. */
  readonly key: string;
  /** A real folder: the plugin's if shared code is included, or else the skill's. */
  readonly root: string;
  /** Every folder is listed, before what it holds. Nothing lies behind a link. */
  readonly entries: readonly ViewEntry[];
  /** What the run must not see of the skill's folder, as paths from the root. */
  readonly omitted: readonly string[];
  /** Folders of packages that are listed as empty, and are to be mounted rather than copied. */
  readonly mounted: readonly string[];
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
  /** Mounts folders of packages, which can be gigabytes. Under a lock they are copied and checked. */
  readonly mountsPackages?: boolean;
}

/** @param locked What has just been found to match the lock, if there is one. */
export function* skillView(
  files: FileAccess,
  { location }: Skill,
  { withPrivate, ownOnly, mountsPackages }: ViewOptions,
  locked: Listing | undefined,
): Pausable<SkillView> {
  const { folder, realFolder } = location;
  const pluginCode = ownOnly ? undefined : sharedCodeOf(location, files);
  const top = pluginCode?.plugin ?? { path: folder, real: realFolder };
  const isPartlyDenied = denoGrant("read", [top.real, top.path]) === "denied";
  const canMountPackages = mountsPackages && !locked && !isPartlyDenied;
  const omitted = new Set<string>();
  const mounted = new Set<string>();

  function isVisible({ role, owners, path, real }: Item): boolean {
    if (role === "closed" || role === "left out") return false;
    if (role === "private" && !withPrivate) return false;
    if (isPartlyDenied && !(mayRead(path) && mayRead(real))) return false;
    return owners.every(files.isVisible);
  }

  /** Whether to list an item of the skill's own folder. Fills `omitted` and `mounted`. */
  function wanted(item: Item): boolean {
    const { name, kind, role, real } = item;
    if (mounted.has(posix.dirname(name))) return false;
    if (!isVisible(item)) {
      omitted.add(name);
      return false;
    }
    const isPackages = role === "dependency" && kind === "folder";
    if (canMountPackages && isPackages && isWithin(realFolder, real)) {
      mounted.add(name);
    }
    return true;
  }

  /** Without a lock, a file that cannot be read is only missing. */
  function* readWhatCanBe(items: Iterable<Item>): Pausable<Content[]> {
    const contents: Content[] = [];
    for (const item of items) {
      try {
        contents.push(yield* readContent(item, location, false));
      } catch (error) {
        if (!(error instanceof FileError)) throw error;
      }
    }
    return contents;
  }

  const own = locked?.own ??
    (yield* readWhatCanBe(inventory(location, files, { wanted })));
  let shared: readonly Content[] = [];
  if (pluginCode) {
    shared = locked?.shared ?? (yield* readWhatCanBe(pluginCode.items));
    shared = shared.filter(({ item }) => item.kind !== "folder");
  }
  const root = shared.length > 0 ? top.real : realFolder;
  const skillFolder = relativeName(root, realFolder);
  const fromRoot = (name: string): string =>
    skillFolder ? `${skillFolder}/${name}` : name;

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
  function add(path: string, { item, link, stamp, sha256 }: Content): void {
    if (item.kind === "folder") return addFolder(path);
    addFolder(posix.dirname(path));
    if (link !== undefined) entries.push({ path, link });
    else entries.push({ path, source: item.real, ...locked && { sha256 } });
    hash.update(JSON.stringify([path, link, stamp, sha256]));
  }

  addFolder(skillFolder || ".");
  for (const content of own) {
    yield;
    if (wanted(content.item)) add(fromRoot(content.item.name), content);
  }
  for (const content of shared) {
    yield;
    if (isVisible(content.item)) add(content.item.name, content);
  }
  return {
    key: hash.digest("hex"),
    root,
    entries,
    omitted: [...omitted].map(fromRoot),
    mounted: [...mounted].map(fromRoot),
    isLocked: locked !== undefined,
  };
}
