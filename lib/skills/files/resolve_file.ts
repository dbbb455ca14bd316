import { basename, isAbsolute, posix, relative, resolve } from "node:path";
import { isWithin } from "../../util/paths.ts";
import type { Skill } from "../skill.ts";
import {
  type FileAccess,
  listFiles,
  ownFile,
  type SkillFile,
} from "./files.ts";
import { pluginRootOf } from "./plugin_root.ts";

/** The ways in which a body says "this skill's folder". */
const SKILL_FOLDER =
  /^(?:\{+base_?dir\}+|\$\{?(?:CLAUDE_)?SKILL_(?:DIR|ROOT|PATH)\}?|[<{]skill[-_ ]?(?:dir|root|path)[>}])(?=\/)/i;
const PLUGIN_FOLDER = /^\$\{?CLAUDE_PLUGIN_ROOT\}?(?=\/)/;

/**
 * Finds the file of a skill that a path means, however the body spells it.
 * Whatever the spelling, the result is a file that `listFiles` lists, or SKILL.md.
 */
export function resolveFile(
  access: FileAccess,
  skill: Skill,
  written: string,
): SkillFile | undefined {
  const paths = spellingsOf(skill, written).flatMap((path) =>
    withinSkill(skill, path)
  );
  for (const path of paths) {
    const file = ownFile(access, skill, path);
    if (file) return file;
  }
  if (paths.length === 0) return undefined;
  const fold = (path: string): string => path.normalize().toLowerCase();
  const listed = Map.groupBy(["SKILL.md", ...listFiles(access, skill)], fold);
  const matches = paths.map((path) => listed.get(fold(path))).find(Boolean);
  return matches?.length === 1 ? ownFile(access, skill, matches[0]) : undefined;
}

/**
 * The path as written, and then as a link or a mention, each with `/` and
 * without placeholders.
 */
export function spellingsOf(skill: Skill, written: string): string[] {
  const link = written.trim().replace(/^@|[#?].*$/gs, "");
  const decoded = link.replace(
    /(%[\da-f]{2})+/gi,
    (escapes) => new URLSearchParams(`=${escapes}`).get("") ?? "",
  );
  return [...new Set([written, link, decoded])].map((path) =>
    path.replaceAll("\\", "/")
      .replace(`skill://${skill.name}/`, "./")
      .replace(SKILL_FOLDER, ".")
      .replace(
        PLUGIN_FOLDER,
        () => pluginRootOf(skill.location).replaceAll("\\", "/"),
      )
  );
}

/** The paths from the skill's folder that `path` may stand for, likeliest first. */
function withinSkill({ location, title, name }: Skill, path: string): string[] {
  const { folder, realFolder, root } = location;
  const full = resolve(folder, path);
  const home = [folder, realFolder].find((home) => isWithin(home, full));
  const direct = home === undefined
    ? []
    : [relative(home, full).replaceAll("\\", "/")];
  // A path to another place in the library is not a way of spelling this skill's.
  if (
    path.includes("../") ||
    (isAbsolute(path) && (home || isWithin(root, full)))
  ) return direct;
  // Authors write the place where they installed it, such as ~/.claude/skills/pdf/a.md.
  const parts = path.split("/");
  const names = [basename(folder), title, name];
  const tails = parts.flatMap((part, index) =>
    names.includes(part) ? [posix.join(...parts.slice(index + 1))] : []
  );
  return [...direct, ...tails.slice(0, 4)];
}
