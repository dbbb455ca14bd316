import { relative, resolve } from "node:path";
import { stampOf } from "../../util/follow_file.ts";
import { memoize } from "../../util/memoize.ts";
import { isWithin, resolveLinks } from "../../util/paths.ts";
import type { Library, Skill, SkillLocation } from "../skill.ts";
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
  const wanted = targetsOf(skill, written);
  if (wanted.length === 0) return undefined;
  const named = namedBy(skill);
  return wanted.filter((file) => named.has(file))
    .flatMap((file) => servedAt(access, skill, file))[0];
}

/** The shared files that are served in a skill's name and lie in no skill at all. */
export function sharedFiles(library: Library, skill: Skill): SkillFile[] {
  const { folder, realFolder, loose } = skill.location;
  const isOwn = (file: string): boolean =>
    !loose && (isWithin(folder, file) || isWithin(realFolder, file));
  return [...namedBy(skill)].filter((file) => !isOwn(file)).flatMap((file) =>
    servedAt({ library, isVisible: () => false }, skill, file)
  );
}

function targetsOf(skill: Skill, written: string): string[] {
  const { folder, realFolder } = skill.location;
  return spellingsOf(skill, written).filter((path) => MARKDOWN.test(path))
    .flatMap((path) => [resolve(folder, path), resolve(realFolder, path)]);
}

const lastNamed = memoize((
  _: SkillLocation,
): { stamp?: string; files: Set<string> } => ({ files: new Set() }));

/** The absolute paths of the Markdown files that a body mentions. */
function namedBy(skill: Skill): Set<string> {
  const { document } = skill.location;
  const last = lastNamed(skill.location);
  const stamp = document && stampOf(document);
  if (stamp === last.stamp) return last.files;
  // A name with spaces is known by the quotes or brackets around it.
  const spans = readBody(skill).split(/[\r\n()<>[\]"'`|*,;]+/);
  const mentions = spans.flatMap((span) => [span, ...span.split(/\s+/)])
    .filter((word) => word.length < 1024 && /\.m(d|arkdown)/i.test(word))
    .map((word) => word.replace(/[.:!]+$/, ""));
  last.files = new Set(
    [...new Set(mentions)].flatMap((word) => targetsOf(skill, word)),
  );
  last.stamp = stamp;
  return last.files;
}

function servedAt(access: FileAccess, skill: Skill, file: string): SkillFile[] {
  const { root, folder } = skill.location;
  const real = realFile(file);
  return real !== undefined && MARKDOWN.test(real) &&
      isOpenBelow(access, skill, resolveLinks(root), real, { withBase: true })
    ? [{ path: relative(folder, file).replaceAll("\\", "/"), file }]
    : [];
}
