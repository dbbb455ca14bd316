import {
  basename,
  dirname,
  isAbsolute,
  posix,
  relative,
  resolve,
  sep,
} from "node:path";
import { memoize } from "../../util/memoize.ts";
import { isWithin, resolveLinks, stampOf } from "../../util/paths.ts";
import type { Library, Skill, SkillLocation } from "../skill.ts";
import {
  type FileAccess,
  isServed,
  listFiles,
  ownFile,
  readBody,
  readFound,
  type SkillFile,
} from "./files.ts";
import {
  fromOutside,
  type InventoryContext,
  type Item,
  itemAt,
  targetOf,
} from "./inventory.ts";
import { pluginOf, pluginRootOf } from "./plugin.ts";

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

const MARKDOWN = /\.(md|markdown)$/i;
const MENTION = /\.m(d|arkdown)/i;
const MEANT_FOR_SHARING =
  /^_*((shared|common)[-_]?)?(shared|common|references?|refs|resources|templates|partials|includes)_*$/i;

/**
 * A Markdown file outside the skill's folder that its body names, such as
 * `../../references/style.md`. It must lie in the served folder and in no
 * dot-folder, and there in the skill's plugin, in a folder meant for sharing,
 * or in a skill that the caller may read.
 */
export function sharedFile(
  access: FileAccess,
  skill: Skill,
  written: string,
): SkillFile | undefined {
  const wanted = targetsOf(skill, written);
  if (wanted.length === 0) return undefined;
  const named = namedBy(skill);
  const file = wanted.find((file) => {
    const item = named.has(file) && markdownAt(access, skill, file);
    return item && isServed(access, item) &&
      (item.owners.length > 0 || isShared(access, skill, item));
  });
  return file === undefined ? undefined : {
    path: relative(skill.location.folder, file).replaceAll(sep, "/"),
    file,
  };
}

/**
 * The shared files that are served in a skill's name and lie in no skill at all.
 *
 * @param anywhere Counts every folder as one that is meant for sharing.
 */
export function sharedMarkdown(
  context: InventoryContext,
  skill: Skill,
  anywhere: boolean,
): Item[] {
  const { folder, realFolder, isSingleFile } = skill.location;
  const isOwn = (file: string): boolean =>
    !isSingleFile && (isWithin(folder, file) || isWithin(realFolder, file));
  return [...namedBy(skill)].filter((file) => !isOwn(file))
    .flatMap((file) => markdownAt(context, skill, file) ?? [])
    .filter((item) =>
      isServed({ isVisible: () => false }, item) &&
      (anywhere || isShared(context, skill, item))
    );
}

function isShared(
  context: InventoryContext,
  { location }: Skill,
  { real }: Item,
): boolean {
  const plugin = pluginOf(location, context);
  return (plugin !== undefined && isWithin(plugin.real, real)) ||
    relative(location.realFolder, dirname(real)).split(sep)
      .some((name) => MEANT_FOR_SHARING.test(name));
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
  const spans = readBody(skill).split("\n").filter((line) => MENTION.test(line))
    .flatMap((line) => line.split(/[\r()<>[\]"'`|*,;]+/));
  const mentions = spans.flatMap((span) => [span, ...span.split(/\s+/)])
    .filter((word) => word.length < 1024 && MENTION.test(word))
    .map((word) => word.replace(/[.:!]+$/, ""));
  last.files = new Set(
    [...new Set(mentions)].flatMap((word) => targetsOf(skill, word)),
  );
  last.stamp = stamp;
  return last.files;
}

/** A served folder may hold a whole library, so a request searches it once for each file. */
const foundIn = memoize((_: InventoryContext) =>
  new Map<string, Item | undefined>()
);

function markdownAt(
  context: InventoryContext,
  { location }: Skill,
  file: string,
): Item | undefined {
  const { real = "", kind } = targetOf(file) ?? {};
  const base = { path: location.root, real: resolveLinks(location.root) };
  if (kind !== "file" || !MARKDOWN.test(real) || !isWithin(base.real, real)) {
    return undefined;
  }
  return foundIn(context).getOrInsertComputed(
    JSON.stringify([base.path, real]),
    () => itemAt(fromOutside(location), context, base, real),
  );
}

/** A skill whose files may be asked for: a tool, or a prompt, which may name them. */
export function findReadable(
  library: Library,
  name: string,
): Skill | undefined {
  const skill = library.findSkill(name);
  return skill?.forModel || skill?.forUser ? skill : undefined;
}

/**
 * Reads a file by a path as the skill's body spells it, and gives its usual path.
 *
 * @throws {FileError} if the file is missing, private or too large.
 */
export function readNamedFile(
  access: FileAccess,
  skill: Skill,
  written: string,
): { path: string; bytes: Uint8Array } {
  const found = resolveFile(access, skill, written) ??
    sharedFile(access, skill, written);
  // Only its prompt gives the instructions of a skill that is for the user alone.
  const isWithheld = found && !skill.forModel &&
    targetOf(found.file)?.real === skill.location.realDocument;
  return {
    bytes: readFound(skill, written, isWithheld ? undefined : found),
    path: found?.path ?? written,
  };
}
