/**
 * Files that git, shells, editors and agents obey without asking, so that to
 * write one is to run code outside the sandbox. sandbox-runtime would guard
 * them with empty stand-ins in the workspace, which `ls` and `git add` would
 * see. Here, those that exist are read-only, and a new one is renamed.
 */

import fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { childPath } from "../../../util/paths.ts";

const SETTINGS = [
  ...[".gitconfig", ".gitmodules", ".ripgreprc", ".mcp.json"],
  ...[".bashrc", ".bash_profile", ".zshrc", ".zprofile", ".profile"],
  ...[".vscode", ".idea", ".claude"],
];
const GIT_SETTINGS = [".git/hooks", ".git/config"];

/** Whether `files` must keep off a path in the workspace. */
export function isSettingsPath(parts: readonly string[]): boolean {
  const path = `/${parts.join("/").toLowerCase()}/`;
  return [...SETTINGS, ...GIT_SETTINGS].some((name) =>
    path.includes(`/${name}/`)
  ) || path.endsWith("/.git/");
}

/** Those that exist in a folder, and down to `depth` levels below it. */
export function settingsIn(folder: string, depth: number): string[] {
  let entries: Deno.DirEntry[];
  try {
    entries = [...Deno.readDirSync(folder)];
  } catch {
    return [];
  }
  return entries.flatMap(({ name, isDirectory }) => {
    if (name === ".git" && isDirectory) {
      // Only what exists can be made read-only.
      try {
        Deno.mkdirSync(join(folder, ".git/hooks"));
      } catch { /* It is there already, or no script could make it either. */ }
      return GIT_SETTINGS.map((item) => join(folder, item));
    }
    if (name === ".git" || SETTINGS.includes(name)) {
      return childPath(folder, name);
    }
    return isDirectory && depth > 0
      ? settingsIn(childPath(folder, name), depth - 1)
      : [];
  });
}

/** Renames those at the top of the workspace that are not in `before`. Says what it did. */
export function setAsideSettings(
  workspace: string,
  before: readonly string[],
): string[] {
  return SETTINGS.map((name) => childPath(workspace, name)).filter((path) =>
    !before.includes(path) && fs.lstatSync(path, { throwIfNoEntry: false })
  ).map((path) => {
    const name = `${basename(path)}.refused-${crypto.randomUUID().slice(0, 8)}`;
    Deno.renameSync(path, join(dirname(path), name));
    return `${
      basename(path)
    } was renamed to ${name}, because programs outside the sandbox obey it.`;
  });
}
