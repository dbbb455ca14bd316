import { basename, dirname, resolve } from "node:path";
import { pace } from "../../util/pace.ts";
import { absolutePath } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { UserError } from "../../util/user_error.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { plainName } from "../names.ts";
import { homeOf, type LoadOptions, realHomeOf } from "../skill.ts";
import type { ParseResult } from "./parse.ts";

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
      ...skill ? [skill.title, plainName(skill)] : [basename(homeOf(location))],
      ...within,
      ...within.map((path) => `${root}/${path}`),
      ...[homeOf(location), realHomeOf(location)].map(withSlashes),
    ]),
  ];
}
