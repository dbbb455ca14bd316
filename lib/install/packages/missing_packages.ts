/** Tells which of a skill's packages and programs a run would lack, and the command that installs them. */

import { join } from "node:path";
import type { Evidence } from "../../audit/evidence.ts";
import type { Settings } from "../../policy/config/settings.ts";
import type { Skill } from "../../skills/skill.ts";
import { infoOf } from "../../util/paths.ts";
import {
  ecosystemOf,
  normalRequirement,
  packageName,
} from "../../util/requirement.ts";
import { shellWord } from "../../util/text.ts";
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

/** The command that prepares some skills, or all, as these settings serve them. It works from any folder. */
export function prepareCommand(
  { given }: Pick<Settings, "given">,
  ...skills: string[]
): string {
  const { folders, config, commonPackages, packages = [] } = given;
  return [
    ...["effector-serve", "prepare", ...folders, ...skills],
    ...config ? [`--config=${config}`] : [],
    ...commonPackages ? ["--common-packages"] : [],
    ...packages.map((one) => `--packages=${one}`),
  ].map(shellWord).join(" ");
}

/** The same for a client's eyes. A remote one is not told where the server keeps its files. */
export function prepareAdvice(
  { settings, remote }: {
    readonly settings: Settings;
    readonly remote?: boolean;
  },
  ...skills: string[]
): string {
  const { given } = settings;
  const hidden = {
    ...given,
    folders: given.folders.map(() => "DIR"),
    config: given.config && "FILE",
  };
  return `run \`${
    prepareCommand({ given: remote ? hidden : given }, ...skills)
  }\``;
}
