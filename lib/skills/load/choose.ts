import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { pace } from "../../util/pace.ts";
import { absolutePath, isWithin } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { UserError } from "../../util/user_error.ts";
import { type Diagnostic, type Report, reportTo } from "../diagnostic.ts";
import { plainName } from "../names.ts";
import {
  type LoadOptions,
  realSkillPath,
  type Skill,
  type SkillChoice,
  type SkillLocation,
  skillPath,
} from "../skill.ts";
import type { ParseResult } from "./parse.ts";

/** Marks a location that lies in a checkout with its repository and commit. */
export function withSource(
  location: SkillLocation,
  choices: readonly SkillChoice[] = [],
): SkillLocation {
  const pin = choices.find(({ root }) => root === location.root)?.pin;
  return pin ? { ...location, source: pin.url, commit: pin.commit } : location;
}

type Found = Pick<ParseResult, "skill" | "location">;

/** What a choice may call a skill. One that was not read goes by its folder's name. */
function labelsIn(
  { folder }: SkillChoice,
  { skill, location }: Found,
): string[] {
  const path = join(location.root, location.key);
  if (!isWithin(folder, path)) return [];
  const within = path.slice(folder.length + 1).replaceAll(sep, "/");
  return [skill ? plainName(skill) : basename(path), `./${within}`];
}

/** Whether one of the operator's sources asks for a skill. */
export function isChosen(
  found: Found,
  choices?: readonly SkillChoice[],
): boolean {
  return choices?.some((choice) =>
    labelsIn(choice, found).some((label) =>
      choice.skills?.includes(label) ?? true
    )
  ) ?? true;
}

/** What the choices ask for that is not among these: a name, a path, or else a whole folder. */
export function unmetChoices(
  results: readonly Found[],
  choices: readonly SkillChoice[] = [],
): string[] {
  return choices.flatMap((choice) => {
    const { root, folder, skills } = choice;
    const labels = new Set(results.flatMap((found) => labelsIn(choice, found)));
    return skills?.filter((one) => !labels.has(one)) ??
      (labels.size > 0 || folder === root ? [] : relative(root, folder));
  });
}

/** Whether a file that is at fault may belong to a skill that was asked for. */
export function isAmongChosen(
  file: string,
  choices?: readonly SkillChoice[],
): boolean {
  return !choices?.some(({ root }) => isWithin(root, file)) ||
    choices.some(({ folder, skills }) =>
      isWithin(folder, file) &&
      (skills?.some((one) => file.split(sep).includes(basename(one))) ?? true)
    );
}

/**
 * Applies `include` and `exclude`, and warns of each glob that matches no skill.
 *
 * @throws {UserError} if a glob starts with `~`, and the home folder is unknown.
 */
export async function excludeSkills(
  results: readonly ParseResult[],
  { include = [], exclude = [], config, folders }: LoadOptions,
  diagnostics: Diagnostic[],
): Promise<readonly ParseResult[]> {
  if (include.length + exclude.length === 0) return results;
  const { default: picomatch } = await import("picomatch");
  const base = config === undefined ? "." : dirname(config);
  const labels = new Map<ParseResult, string[]>();

  async function matchedBy(
    option: string,
    globs: readonly string[],
  ): Promise<Set<ParseResult>> {
    const matched = new Set<ParseResult>();
    for (const glob of globs) {
      const matches = picomatch(readingsOf(glob, base), { dot: true });
      let isUsed = false;
      for (const result of results) {
        await pace();
        const all = labels.getOrInsertComputed(result, labelsOf);
        if (!all.some((label) => matches(label))) continue;
        matched.add(result);
        isUsed = true;
      }
      if (isUsed) continue;
      reportTo(diagnostics, config ?? absolutePath(folders[0])).warn(
        `The glob ${quote(glob)} in ${option} matches no skill`,
        "Give a skill's name, or a folder's path in full or within the served folder.",
      );
    }
    return matched;
  }

  const included = await matchedBy("include", include);
  const excluded = await matchedBy("exclude", exclude);
  return results.filter((result) =>
    (include.length === 0 || included.has(result)) && !excluded.has(result)
  );
}

const withSlashes = (path: string): string =>
  path.normalize().replaceAll("\\", "/");

/**
 * A backslash may be an escape or Windows' separator, brackets may be part of a
 * name, and `./` may mean the served folder or `base`, so each reading counts.
 */
function readingsOf(typed: string, base: string): string[] {
  const glob = withSlashes(typed.trim());
  const readings = [typed.normalize(), glob];
  const [start] = /^(~|\.\.?(\/\.\.)*)(?=\/|$)/.exec(glob) ?? [];
  if (start !== undefined) {
    const folder = start === "~" ? absolutePath(start) : resolve(base, start);
    if (folder === "~") {
      throw new UserError(
        `Cannot tell which folder ${typed} is. Start Deno with --allow-env=HOME (USERPROFILE on Windows), or write the path in full.`,
      );
    }
    const literal = withSlashes(folder).replace(/[()[\]{}*?!+@|]/g, "\\$&");
    readings.push(literal.replace(/\/$/, "") + glob.slice(start.length));
  }
  readings.push(readings.at(-1)!.replace(/(?<!\\)[()[\]]/g, "\\$&"));
  return [...new Set(readings.map((one) => one.replace(/(?<=.)\/+$/, "")))]
    .filter(Boolean);
}

/**
 * What a glob is tried on: a skill's names, and the path of its folder and of
 * each one above it in the served folder, both from there and in full.
 */
function labelsOf({ location, skill }: ParseResult): string[] {
  const parts = location.key.normalize().split("/").slice(1);
  const within = parts.map((_, index) => parts.slice(0, index + 1).join("/"));
  const root = withSlashes(location.root);
  return [
    ...new Set([
      ...skill
        ? [skill.title, plainName(skill)]
        : [basename(skillPath(location))],
      ...within,
      ...within.map((path) => `${root}/${path}`),
      ...[skillPath(location), realSkillPath(location)].map(withSlashes),
    ]),
  ];
}

/** Warns of each glob in a caller's or a group's `skills` that gives it nothing. */
export async function warnOfUnmatchedGlobs(
  { callers, groups }: NonNullable<LoadOptions["team"]>,
  skills: readonly Skill[],
  report: Report,
): Promise<void> {
  const { default: picomatch } = await import("picomatch");
  const names = skills.map(({ name }) => name);
  const isUsed = new Map(names.map((name) => [name, true])).set("", false);
  const lists = [
    ...callers.map(({ name, skills }) => ["caller", name, skills] as const),
    ...[...groups].map(([name, skills]) => ["group", name, skills] as const),
  ];
  function matchesAny(glob: string): boolean {
    const matches = picomatch(glob, { nonegate: true });
    return names.some((name) => matches(name));
  }
  for (const [kind, name, globs] of lists) {
    for (const glob of globs) {
      await pace();
      if (isUsed.getOrInsertComputed(glob, matchesAny)) continue;
      report.warn(
        `The glob ${quote(glob)} of the ${kind} ${
          quote(name)
        } matches no skill`,
        "Write it on the names that `effector-serve list` shows. It is not tried on paths.",
      );
    }
  }
}
