/** What a skill lacks before it has run: packages, programs and the values of its variables. */

import { join } from "node:path";
import { requiresOf } from "../../audit/requires.ts";
import { findInstalled } from "../../install/packages/cache.ts";
import { firstOfEach } from "../../install/packages/package_list.ts";
import {
  comesOnDemand,
  packagesOf,
  partOf,
  type SkillPackages,
} from "../../install/packages/packages_of.ts";
import type { Caller } from "../../policy/caller.ts";
import {
  allowCommand,
  type Audience,
  commandFor,
  grantsIn,
  grantsOfKind,
} from "../../policy/grants.ts";
import { withoutSupplied } from "../../policy/permissions/needs.ts";
import { secretOf } from "../../policy/stored_secrets.ts";
import {
  installCommand,
  isKnownProgram,
} from "../../sandbox/install_command.ts";
import type { Skill } from "../../skills/skill.ts";
import { readVariable } from "../../util/environment.ts";
import { own } from "../../util/json.ts";
import { infoOf, mayRead } from "../../util/paths.ts";
import {
  ecosystemOf,
  normalRequirement,
  packageName,
} from "../../util/requirement.ts";
import type { Installed } from "./facts.ts";
import { fixByGranting, type Lack } from "./lack.ts";

/** What a skill's files were seen to use, beyond what they declare. */
export interface Uses {
  readonly packages: readonly string[];
  readonly programs: readonly string[];
  /** The programs that perhaps only an example starts. Such a word may be no program at all. */
  readonly possiblePrograms: readonly string[];
}

/** A run has these by another way than the server's PATH, or has no use for them. */
const GIVEN_PROGRAMS = /^(python3?|pip3?|uvx?|npm|npx|sudo)$/;

export function softwareLacks(
  skill: Skill,
  uses: Uses,
  installed: Installed,
): Lack[] {
  const { locations, shared } = installed;
  // Nothing is said where it might be false.
  if (
    skill.location.isSingleFile ||
    ![locations.npm, ...locations.path].every(mayRead)
  ) return [];

  const own = packagesOf(skill, shared);
  const lists = [...own.lists.map(({ list }) => list), ...shared.lists];
  const folders = [
    ...locations.path,
    join(skill.location.realFolder, ".venv/bin"),
    ...lists.flatMap((list) => findInstalled(locations, list)?.parts ?? [])
      .flatMap((part) => [join(part, "bin"), join(part, "node_modules/.bin")]),
  ];
  const sure = [
    ...uses.programs,
    ...requiresOf(skill).commands,
    ...skill.permissions?.subprocessCommands ?? [],
  ];
  const absent = [
    ...new Set([...sure, ...uses.possiblePrograms.filter(isKnownProgram)]),
  ].filter((name) =>
    /^[\w.+-]+$/.test(name) && !GIVEN_PROGRAMS.test(name) &&
    !folders.some((folder) => infoOf(join(folder, name))) &&
    !comesOnDemand(name, shared)
  );
  return [
    ...absent.slice(0, 20).map((name) => ({
      ...programLack(name),
      isNeeded: sure.includes(name),
    })),
    ...packageLacks(skill, own, uses.packages, installed),
  ];
}

export function programLack(name: string): Lack {
  const what = `The program ${name} is not installed`;
  return isKnownProgram(name) ? { what, command: installCommand([name]) } : {
    what,
    fix: "It must lie on the server's PATH, outside the home folder.",
  };
}

/**
 * Sorts the packages that a skill lists or uses, and that a run would not find:
 * those that failed to install, those that `prepare` would install, and those in no list.
 */
function packageLacks(
  skill: Skill,
  own: SkillPackages,
  used: readonly string[],
  installed: Installed,
): Lack[] {
  const { locations, shared } = installed;
  const ownLists = own.lists.map(({ list }) => list);
  const lists = [...ownLists, ...shared.lists];
  const installedNames = new Set([
    ...locations.system,
    ...lists.flatMap((list) =>
      findInstalled(locations, list)?.versions.map(packageName) ?? []
    ),
  ]);
  const isAvailable = (name: string): boolean =>
    installedNames.has(name) || installedNames.has(`${name}-headless`) ||
    comesOnDemand(name, shared) || comesWithSkill(name, own);

  const neededNames = [
    ...new Set(
      [...own.requirements, ...used].map((one) =>
        packageName(normalRequirement(one))!
      ),
    ),
  ]
    .filter((name) => !own.elsewhere.includes(name));
  const failures = [
    ...own.problems,
    ...ownLists.flatMap((list) =>
      findInstalled(locations, list)?.failures ?? []
    ),
    ...shared.lists.flatMap((list) =>
      findInstalled(locations, list)?.failures ?? []
    )
      .filter(({ what }) =>
        neededNames.includes(packageName(what)!) &&
        !isAvailable(packageName(what)!)
      ),
  ];
  const { listed = [], unlisted = [] } = Object.groupBy(
    neededNames.filter((name) =>
      !isAvailable(name) &&
      !failures.some(({ what }) => packageName(what) === name)
    ),
    (name) =>
      lists.some((list) => partOf(list, [name]).requirements.length > 0)
        ? "listed"
        : "unlisted",
  );
  // Another list may have a package, but only `prepare` can tell whether that one fits.
  const unchecked = ownLists.filter((list) => !findInstalled(locations, list))
    .flatMap((
      list,
    ) =>
      list.requirements.filter((one) =>
        list.requiresPython || list.hashes || packageName(one) !== one
      )
    );
  const unprepared = firstOfEach([...unchecked, ...listed]);

  const command = prepareCommand(installed, skill.name);
  const lacks: Lack[] = failures.map(({ what, reason, fix, isTooLarge }) => ({
    what: `Its packages have a problem with ${what}: ${reason}`,
    ...isTooLarge ? { command } : { fix },
    isNeeded: true,
  }));
  if (unprepared.length > 0) {
    lacks.unshift({
      what: `Its packages are not prepared: ${unprepared.join(", ")}`,
      command,
      isNeeded: true,
    });
  }
  if (unlisted.length > 0) {
    lacks.push({
      what: `It uses packages that are not installed: ${unlisted.join(", ")}`,
      ...fixByGranting(installed, skill, grantsOfKind("package", unlisted)),
    });
  }
  return lacks;
}

/** Whether the skill's own `.venv` or `node_modules` is to provide a package. */
function comesWithSkill(
  name: string,
  { hasVenv, brought }: SkillPackages,
): boolean {
  return ecosystemOf(name) === "python"
    ? hasVenv
    : brought.some((folder) => infoOf(join(folder, name.slice(4))));
}

/** The command that prepares some skills, or all, as these settings serve them. */
export function prepareCommand(
  audience: Audience,
  ...skills: string[]
): string {
  const { commonPackages, packages = [] } = audience.settings.given;
  const common = commonPackages === true
    ? "--common-packages"
    : `--common-packages=${commonPackages}`;
  return commandFor(
    audience,
    "prepare",
    ...skills,
    ...commonPackages ? [common] : [],
    ...packages.map((one) => `--packages=${one}`),
  );
}

/** The secrets that a skill's table names, and that have no value. */
export function unsetSecrets(
  skill: Skill,
  audience: Audience,
  caller: Caller,
): Lack[] {
  const names = Object.keys(skill.table?.secrets ?? {}).filter((name) =>
    !secretOf(skill, name, caller)
  );
  return names.map((name) => {
    const variable = own(caller.secrets ?? {}, name);
    if (variable) {
      return {
        what: `This caller's own ${name} has no value`,
        fix: `The operator must set ${variable}.`,
      };
    }
    const grants = grantsIn(skill.table).filter(({ kind, value }) =>
      kind === "secret" && value!.startsWith(`${name}:`)
    );
    return {
      what: `The secret ${name} has no value`,
      ...fixByGranting(audience, skill, grants),
      isNeeded: true,
    };
  });
}

/** The variables that a skill declares or is granted, and that the server does not have. */
export function unsetVariables(skill: Skill, audience: Audience): Lack[] {
  const { envRead = [] } = withoutSupplied(skill.permissions, skill.table);
  return envRead
    .filter((name) => name !== "*" && readVariable(name) === undefined)
    .map((name) => ({
      what: `The variable ${name} is not set`,
      fix: "Set it where the server starts, or give it a value.",
      command: allowCommand(
        audience,
        skill,
        grantsOfKind("env", [`${name}=VALUE`]),
      ),
      isNeeded: true,
    }));
}
