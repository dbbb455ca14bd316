import { basename } from "node:path";
import type { Pace } from "../../util/pace.ts";
import { plainName } from "../names.ts";
import { homeOf, type LoadOptions } from "../skill.ts";
import type { ParseResult } from "./parse.ts";

/**
 * Applies `include` and `exclude`. A glob is tried on a skill's names, on its
 * path within the served folder or in full, and on each folder above it there.
 */
export async function excludeSkills(
  results: readonly ParseResult[],
  { include = [], exclude = [] }: LoadOptions,
  pace: Pace,
): Promise<readonly ParseResult[]> {
  if (include.length + exclude.length === 0) return results;
  const { default: picomatch } = await import("picomatch");
  const matcher = (globs: readonly string[]): (text: string) => boolean =>
    picomatch(
      globs.map((glob) => glob.replace(/(?<=.)\/+$/, "")).filter(Boolean),
      { dot: true },
    );
  const [isIncluded, isExcluded] = [include, exclude].map(matcher);

  const wanted: ParseResult[] = [];
  for (const result of results) {
    await pace();
    const { location, skill } = result;
    const parts = location.key.normalize().split("/").slice(1);
    const labels = [
      ...skill ? [skill.title, plainName(skill)] : [basename(homeOf(location))],
      ...parts.map((_, index) => parts.slice(0, index + 1).join("/")),
      homeOf(location).replaceAll("\\", "/"),
    ];
    if (
      (include.length === 0 || labels.some((label) => isIncluded(label))) &&
      !labels.some((label) => isExcluded(label))
    ) wanted.push(result);
  }
  return wanted;
}
