/** Narrows the skills that were found to those that `[[sources]]`, `include` and `exclude` ask for. */

import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { memoize } from "../../util/memoize.ts";
import { pace } from "../../util/pace.ts";
import {
  absolutePath,
  expandHome,
  isWithin,
  isWithinAny,
} from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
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

type Found = Pick<ParseResult, "skill" | "location">;

/**
 * Also reports each name and glob that matches no skill.
 *
 * @throws {UserError} if a glob starts with `~`, and the home folder is unknown.
 */
export async function chooseSkills(
  results: readonly ParseResult[],
  { choices, include = [], exclude = [], config, folders }: LoadOptions,
  diagnostics: Diagnostic[],
): Promise<readonly ParseResult[]> {
  const report = reportTo(
    diagnostics,
    config ?? absolutePath(folders[0] ?? ""),
  );
  for (const asked of unmetChoices(results, choices)) {
    report.error(
      `${quote(asked)} in [[sources]] matches no skill`,
      "Give each skill's exact name, or its folder with / between the parts, or remove it.",
    );
  }
  const chosen = results.filter((result) => {
    if (!isChosen(result, choices)) return false;
    const { root, folder, isSingleFile } = result.location;
    const { fetched } = choices?.find((choice) => choice.root === root) ?? {};
    if (!fetched || isSingleFile || isWithinAny(fetched, folder)) return true;
    report.error(
      `The files of ${quote(basename(folder))} have not been fetched`,
      "Run `effector-serve sync`.",
    );
    return false;
  });
  const cachedSubjectsOf = memoize(globSubjectsOf);

  async function findMatches(
    option: string,
    globs: readonly string[],
  ): Promise<Set<ParseResult>> {
    const matched = new Set<ParseResult>();
    for (const glob of globs) {
      const matches = await compileGlobs(
        readingsOf(glob, dirname(config ?? ".")),
        { dot: true },
      );
      let isUsed = false;
      for (const result of chosen) {
        await pace();
        if (!cachedSubjectsOf(result).some(matches)) continue;
        matched.add(result);
        isUsed = true;
      }
      if (isUsed) continue;
      report.warn(
        `The glob ${quote(glob)} in ${option} matches no skill`,
        "Give a skill's name, or a folder's path in full or within the served folder.",
      );
    }
    return matched;
  }

  const included = await findMatches("include", include);
  const excluded = await findMatches("exclude", exclude);
  return chosen.filter((result) =>
    (include.length === 0 || included.has(result)) && !excluded.has(result)
  );
}

/** Adds the repository and the commit to a location that lies in a checkout. */
export function withSource(
  location: SkillLocation,
  choices: readonly SkillChoice[] = [],
): SkillLocation {
  const own = choices.filter(({ root }) => root === location.root);
  if (own.some(({ editable }) => editable)) {
    return { ...location, isEditable: true };
  }
  const pin = own.at(0)?.pin;
  return pin ? { ...location, source: pin.url, commit: pin.commit } : location;
}

/** The name and the path by which a choice may ask for a skill. An unread skill has its folder's name. */
function labelsIn(
  { folder }: SkillChoice,
  { skill, location }: Found,
): string[] {
  const path = join(location.root, location.key);
  if (!isWithin(folder, path)) return [];
  const within = path.slice(folder.length + 1).replaceAll(sep, "/");
  return [skill ? plainName(skill) : basename(path), `./${within}`];
}

export function isChosen(
  found: Found,
  choices?: readonly SkillChoice[],
): boolean {
  return !choices ||
    choices.some((choice) =>
      labelsIn(choice, found).some((label) =>
        !choice.skills || choice.skills.includes(label)
      )
    );
}

/** The names, paths and whole folders that the choices ask for, and that none of these skills has. */
export function unmetChoices(
  results: readonly Found[],
  choices: readonly SkillChoice[] = [],
): string[] {
  return choices.flatMap((choice) => {
    const { root, folder, skills } = choice;
    const labels = new Set(results.flatMap((found) => labelsIn(choice, found)));
    if (skills) return skills.filter((asked) => !labels.has(asked));
    return labels.size > 0 || folder === root ? [] : [relative(root, folder)];
  });
}

/** Whether a file may belong to a skill that was asked for, so that its diagnostics matter. */
export function mayBeChosen(
  file: string,
  choices: readonly SkillChoice[] = [],
): boolean {
  if (!choices.some(({ root }) => isWithin(root, file))) return true;
  const isInPath = (asked: string): boolean =>
    file.split(sep).includes(basename(asked));
  return choices.some(({ folder, skills }) =>
    isWithin(folder, file) && (!skills || skills.some(isInPath))
  );
}

/** Loads picomatch only when there is a glob, since it would delay every start. */
async function compileGlobs(
  globs: string | string[],
  options: { dot?: boolean; nonegate?: boolean },
): Promise<(text: string) => boolean> {
  const matches = (await import("picomatch")).default(globs, options);
  return (text) => matches(text);
}

const withSlashes = (path: string): string =>
  path.normalize().replaceAll("\\", "/");

/**
 * The ways to read a glob, all of which count. A backslash may be an escape or
 * Windows' separator, brackets may be part of a name, and `./` may mean the
 * served folder or `base`.
 */
function readingsOf(typed: string, base: string): string[] {
  let glob = withSlashes(typed.trim());
  const readings = [typed.normalize(), glob];
  const [start] = /^(~|\.\.?(\/\.\.)*)(?=\/|$)/.exec(glob) ?? [];
  if (start !== undefined) {
    const folder = start === "~" ? expandHome(start) : resolve(base, start);
    const escaped = withSlashes(folder).replace(/[()[\]{}*?!+@|]/g, "\\$&");
    glob = escaped.replace(/\/$/, "") + glob.slice(start.length);
    readings.push(glob);
  }
  readings.push(glob.replace(/(?<!\\)[()[\]]/g, "\\$&"));
  const withoutLastSlash = readings.map((one) => one.replace(/(?<=.)\/+$/, ""));
  return [...new Set(withoutLastSlash)].filter(Boolean);
}

/**
 * What a glob is tried on: a skill's names, and the path of its folder and of
 * each one above it in the served folder, both from there and in full.
 */
function globSubjectsOf({ location, skill }: ParseResult): string[] {
  const parts = location.key.normalize().split("/").slice(1);
  const within = parts.map((_, index) => parts.slice(0, index + 1).join("/"));
  const root = withSlashes(location.root);
  const path = skillPath(location);
  return [
    ...new Set([
      ...skill ? [skill.title, plainName(skill)] : [basename(path)],
      ...within,
      ...within.map((folder) => `${root}/${folder}`),
      ...[path, realSkillPath(location)].map(withSlashes),
    ]),
  ];
}

/** Warns of each glob in a caller's or a group's `skills` that gives it nothing. */
export async function warnOfUnmatchedGlobs(
  { callers, groups }: NonNullable<LoadOptions["team"]>,
  skills: readonly Skill[],
  report: Report,
): Promise<void> {
  const names = skills.map(({ name }) => name);
  // Most globs are plain names, and those need no search.
  const isUsed = new Map(names.map((name) => [name, true])).set("", false);
  const lists = [
    ...callers.map(({ name, skills }) => ["caller", name, skills] as const),
    ...[...groups].map(([name, skills]) => ["group", name, skills] as const),
  ];
  for (const [kind, name, globs] of lists) {
    for (const glob of globs) {
      await pace();
      if (!isUsed.has(glob)) {
        isUsed.set(
          glob,
          names.some(await compileGlobs(glob, { nonegate: true })),
        );
      }
      if (isUsed.get(glob)) continue;
      const owner = `the ${kind} ${quote(name)}`;
      report.warn(
        `The glob ${quote(glob)} of ${owner} matches no skill`,
        "Write it on the names that `effector-serve list` shows. It is not tried on paths.",
      );
    }
  }
}
