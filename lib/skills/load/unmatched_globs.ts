import picomatch from "picomatch";
import { pace } from "../../util/pace.ts";
import { quote } from "../../util/text.ts";
import type { Report } from "../diagnostic.ts";
import type { LoadOptions, Skill } from "../skill.ts";

/** Warns of each glob in a caller's or a group's `skills` that gives it nothing. */
export async function warnOfUnmatchedGlobs(
  { callers, groups }: NonNullable<LoadOptions["team"]>,
  skills: readonly Skill[],
  report: Report,
): Promise<void> {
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
