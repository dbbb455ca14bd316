import { join } from "node:path";
import type { Evidence } from "../../audit/evidence.ts";
import type { Skill } from "../../skills/skill.ts";
import type { FoundList } from "./missing_packages.ts";

/** A run has these by another way than the server's PATH, or has no use for them. */
const GIVEN = /^(python3?|pip3?|uvx?|npm|npx|sudo)$/;

/** Each program that a skill needs of the system or a package, and whether more than an example uses it. */
export function programsOf(
  { permissions }: Skill,
  evidence: readonly Evidence[],
): Map<string, boolean> {
  return new Map([
    ...evidence.filter(({ kind }) => kind === "command").map((
      { value, isExample },
    ) => [value, !isExample] as const),
    ...(permissions?.subprocessCommands ?? []).map((name) =>
      [name, true] as const
    ),
  ].filter(([name]) => !GIVEN.test(name)));
}

/** The folders that a skill's `.venv` and these lists add to a run's PATH. */
export function programFolders(
  { location }: Skill,
  found: readonly FoundList[],
): string[] {
  return [
    join(location.realFolder, ".venv/bin"),
    ...found.flatMap(({ list, installation }) =>
      installation?.parts.map((part) =>
        join(part, list.ecosystem === "npm" ? "node_modules/.bin" : "bin")
      ) ?? []
    ),
  ];
}
