/** Decides which files of a commit some skills need. Paths are from the top of the repository. */

import { join, posix, sep } from "node:path";
import { readSource } from "../../audit/skill_files.ts";
import type { SourceEntry } from "../../policy/config/source_entries.ts";
import { isMainName } from "../../skills/file_names.ts";
import { isSharedCode } from "../../skills/files/plugin.ts";
import { foldName } from "../../skills/names.ts";
import { lineage } from "../../util/paths.ts";

/** A line of `git ls-tree`. */
export interface TreeEntry {
  readonly mode: string;
  readonly id: string;
  readonly path: string;
}

export const LINK = "120000";

/** The folder of a repository that a source names, and the skills that it asks for there. */
export type Wanted = Pick<SourceEntry, "path" | "skills">;

const isIn = (folder: string, path: string): boolean =>
  folder === "." || `${path}/`.startsWith(`${folder}/`);

/** These show what skills there are. A skill may also name Markdown outside its folder. */
export function isAlwaysNeeded({ mode, path }: TreeEntry): boolean {
  return mode === LINK || isMainName(posix.basename(path)) ||
    /\.md$|(^|\/)\.claude-plugin\/|^\.gitmodules$/i.test(path);
}

/**
 * The folders of the wanted skills. It is "." where that cannot be told without
 * the rest: for a name that no skill seems to have, and where links lead elsewhere.
 *
 * @param checkout Has the files that are always needed.
 */
export function neededFolders(
  checkout: string,
  wanted: readonly Wanted[],
): string[] {
  const { links, mainFiles } = listCheckout(checkout);
  const folders = new Set<string>();

  for (const entry of wanted) {
    const top = posix.normalize(entry.path).replace(/\/$/, "");
    if (
      top !== "." && links.some((link) => isIn(link, top) || isIn(top, link))
    ) return ["."];
    const files = mainFiles.filter((file) => isIn(top, file));
    for (const label of entry.skills ?? [undefined]) {
      const found = files.filter((file) =>
        label === undefined || mayBe(checkout, file, top, label)
      );
      if (found.length === 0) return ["."];
      for (const file of found) folders.add(posix.dirname(file));
    }
  }
  const hasLinks = links.some((link) =>
    folders.values().some((folder) => isIn(folder, link))
  );
  return hasLinks ? ["."] : [...folders];
}

function listCheckout(
  checkout: string,
): { links: string[]; mainFiles: string[] } {
  const [links, mainFiles]: string[][] = [[], []];
  // The loop also reaches the folders that it adds.
  const folders = ["."];
  for (const folder of folders) {
    for (
      const { name, isDirectory, isSymlink } of Deno.readDirSync(
        join(checkout, folder),
      )
    ) {
      const path = posix.join(folder, name);
      if (isDirectory) folders.push(path);
      else if (isMainName(name)) mainFiles.push(path);
      if (isSymlink) links.push(path);
    }
  }
  return { links, mainFiles };
}

/** Whether a skill's main file may be that of the skill with this name or path. */
function mayBe(
  checkout: string,
  file: string,
  top: string,
  label: string,
): boolean {
  if (label.startsWith(".")) {
    return posix.join(top, label).replace(/\/$/, "") === posix.dirname(file);
  }
  const text = readSource({ name: file, path: join(checkout, file) }) ?? "";
  const name = /^\s*name\s*[:=]\s*["']?([^"'\n]*)/m.exec(text)?.[1] ?? "";
  return [name, posix.basename(posix.dirname(file))].map(foldName).includes(
    foldName(label),
  );
}

/** The files of some folders, and the code that their plugins hold outside any skill. */
export function neededFiles(
  tree: readonly TreeEntry[],
  folders: readonly string[],
): TreeEntry[] {
  const above = (path: string): string[] =>
    [...lineage(path)].map((one) => one.replaceAll(sep, "/"));
  const chosen = new Set(folders);
  const skills = new Set(
    tree.filter(({ path }) => isMainName(posix.basename(path))).map((
      { path },
    ) => posix.dirname(path)),
  );
  const plugins = new Set(
    tree.filter(({ path }) => /(^|\/)\.claude-plugin\//.test(path))
      .map(({ path }) => path.replace(/\/?\.claude-plugin\/.*/, "") || ".")
      .filter((plugin) => folders.some((folder) => isIn(plugin, folder))),
  );
  return tree.filter(({ path }) => {
    const way = above(path);
    const plugin = way.findIndex((folder) => plugins.has(folder));
    return way.some((folder) => chosen.has(folder)) ||
      plugin >= 0 && isSharedCode(path) &&
        !way.slice(0, plugin).some((folder) => skills.has(folder));
  });
}
