import { packageName, pythonPackages } from "../../audit/python_packages.ts";
import type { Skill } from "../../skills/skill.ts";
import { compareText } from "../../util/text.ts";

/**
 * The requirements of a skill and of its table, spelled so that equal sets are
 * equal lists. An option, URL or path could choose the index or run code, so it
 * is `ignored`.
 */
export function packagesOf(
  { location, table }: Skill,
): { packages: string[]; ignored: string[] } {
  const { plain = [], ignored = [] } = Object.groupBy(
    [
      ...pythonPackages(location).map(({ requirement }) => requirement),
      ...table?.packages ?? [],
    ],
    (requirement) => packageName(requirement) ? "plain" : "ignored",
  );
  const packages = plain.map((requirement) =>
    requirement.replace(
      /^[^;]*/,
      (wanted) =>
        wanted.replace(/^[\w.-]+/, packageName(requirement)!).replaceAll(
          " ",
          "",
        ),
    )
  );
  return { packages: [...new Set(packages)].sort(compareText), ignored };
}
