import { relative, resolve } from "node:path";
import { resolveLinks } from "../../util/paths.ts";
import type { Skill } from "../skill.ts";
import {
  type FileAccess,
  isOpenBelow,
  realFile,
  type SkillFile,
} from "./files.ts";
import { readBody } from "./read_body.ts";
import { spellingsOf } from "./resolve_file.ts";

const MARKDOWN = /\.(md|markdown)$/i;

/**
 * A Markdown file outside the skill's folder that its body names, such as
 * `../../references/style.md`. It must lie in the served folder, in no
 * dot-folder, and in no skill that the caller may not read.
 */
export function sharedFile(
  access: FileAccess,
  skill: Skill,
  written: string,
): SkillFile | undefined {
  const { root, folder, realFolder } = skill.location;
  const targetsOf = (path: string): string[] =>
    spellingsOf(skill, path).filter((spelling) => MARKDOWN.test(spelling))
      .flatMap((
        spelling,
      ) => [resolve(folder, spelling), resolve(realFolder, spelling)]);

  const wanted = targetsOf(written);
  if (wanted.length === 0) return undefined;
  const mentions = readBody(skill).split(/[\s()<>[\]"'`|*,;]+/)
    .filter((word) => word.length < 1024 && /\.m(d|arkdown)/i.test(word))
    .map((word) => word.replace(/[.:!]+$/, ""));
  const named = new Set([...new Set(mentions)].flatMap(targetsOf));
  const realRoot = resolveLinks(root);
  const file = wanted.find((path) => {
    const real = named.has(path) ? realFile(path) : undefined;
    return real !== undefined && MARKDOWN.test(real) &&
      isOpenBelow(access, skill, realRoot, real, { withBase: true });
  });
  return file === undefined
    ? undefined
    : { path: relative(folder, file).replaceAll("\\", "/"), file };
}
