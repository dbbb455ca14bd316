import { join } from "node:path";
import type { Evidence } from "../../audit/evidence.ts";
import { infoOf } from "../../util/paths.ts";
import {
  ecosystemOf,
  normalRequirement,
  packageName,
} from "../../util/requirement.ts";
import type {
  Installation,
  PackageFailure,
  PackageList,
} from "./package_list.ts";
import type { SkillPackages } from "./packages_of.ts";

export interface MissingPackage {
  readonly requirement: string;
  /** Why `prepare` could not install it. Without one, it has not tried. */
  readonly failure?: PackageFailure;
}

export interface FoundList {
  readonly list: PackageList;
  readonly installation?: Installation | null;
}

/** The names of the packages that a skill's files use, and that it neither lists nor brings. */
export function unlistedPackages(
  own: SkillPackages,
  evidence: readonly Evidence[],
): string[] {
  const listed = [...own.requirements.map(packageName), ...own.elsewhere];
  const names = evidence.flatMap(({ requirement }) => requirement ?? [])
    .map((one) => packageName(normalRequirement(one))!);
  return [...new Set(names)].filter((name) =>
    !listed.includes(name) && !listed.includes(`${name}-headless`) &&
    !isBrought(name, own)
  );
}

/** What a skill brings along is its author's affair. */
export function isBrought(requirement: string, own: SkillPackages): boolean {
  return ecosystemOf(requirement) === "python"
    ? own.hasVenv
    : own.brought.some((folder) =>
      infoOf(join(folder, packageName(requirement)!.slice(4)))
    );
}

/** @param others The names of the packages that are there without any list. */
export function missingIn(
  { requirements, hasVenv }: Pick<SkillPackages, "requirements" | "hasVenv">,
  found: readonly FoundList[],
  others: readonly string[] = [],
): MissingPackage[] {
  const names = new Set([
    ...others,
    ...found.flatMap(({ installation }) =>
      installation?.versions.map(packageName) ?? []
    ),
  ]);
  return requirements.flatMap((requirement) => {
    if (
      names.has(requirement) || names.has(`${requirement}-headless`) ||
      hasVenv && ecosystemOf(requirement) === "python"
    ) return [];
    const { installation } = found.find(({ list }) =>
      list.requirements.includes(requirement)
    ) ?? {};
    if (!installation) return { requirement };
    const failure = installation.failures.find(({ what }) =>
      packageName(what) === packageName(requirement)
    );
    return failure ? { requirement, failure } : [];
  });
}
