import { relative, sep } from "node:path";
import process from "node:process";
import { memoize } from "../../util/memoize.ts";
import { childPath, lineage, mayRead, resolveLinks } from "../../util/paths.ts";
import type { SkillLocation } from "../skill.ts";
import {
  type Folder,
  fromOutside,
  inventory,
  type InventoryContext,
  type Item,
} from "./inventory.ts";

function isPlugin(folder: string): boolean {
  const marker = childPath(folder, ".claude-plugin");
  // A failed stat throws, which is slow, and importing `node:fs` would delay a start.
  return mayRead(marker) &&
    process.getBuiltinModule("node:fs").existsSync(childPath(marker, "."));
}

function foldersAbove({ folder, realFolder }: SkillLocation): Iterable<string> {
  return new Set([...lineage(folder), ...lineage(realFolder)]);
}

/**
 * The nearest folder at or above a skill that holds `.claude-plugin/`, or else
 * the skill's own.
 */
export function pluginRootOf(location: SkillLocation): string {
  return [...foldersAbove(location)].find(isPlugin) ?? location.folder;
}

const knownIn = memoize((_: InventoryContext) => new Map<string, boolean>());

/**
 * The plugin whose files a skill shares. It must really hold the skill, and not
 * in a dot-folder: `.claude/skills` belongs to a project, not to what it makes.
 */
export function pluginOf(
  location: SkillLocation,
  context: InventoryContext,
): Folder | undefined {
  for (const path of foldersAbove(location)) {
    if (!knownIn(context).getOrInsertComputed(path, isPlugin)) continue;
    const real = resolveLinks(path);
    const way = relative(real, location.realFolder).split(sep);
    if (!way.some((name) => name.startsWith("."))) return { path, real };
  }
}

const CODE = /\.(py|sh|bash|zsh|[cm]?[jt]s|rb|pl|wasm)$|(^|\/)package\.json$/i;
/** Code reads what lies beside it, so these are shared whole. */
const FOLDER =
  /(^|\/)_*(scripts?|libs?|bin|src|shared|common|utils?|assets|templates|schemas|node_modules)\//i;

/** Whether a file outside a plugin's skills is theirs to use, by its path from the plugin's root. */
export function isSharedCode(name: string): boolean {
  return CODE.test(name) || FOLDER.test(name);
}

/** The code that a skill's plugin holds outside its skills. */
export interface SharedCode {
  readonly plugin: Folder;
  /** Named from the plugin's root. Every folder that is searched is among them. */
  readonly items: Iterable<Item>;
}

export function sharedCodeOf(
  location: SkillLocation,
  context: InventoryContext,
): SharedCode | undefined {
  const plugin = location.isSingleFile
    ? undefined
    : pluginOf(location, context);
  if (!plugin || plugin.real === location.realFolder) return undefined;
  const wanted = ({ name, kind, role, owners }: Item): boolean =>
    owners.length === 0 &&
    (role === "file" || (role === "dependency" && FOLDER.test(`${name}/`))) &&
    (kind === "folder" || isSharedCode(name));
  return {
    plugin,
    items: inventory(fromOutside(location), context, { base: plugin, wanted }),
  };
}
