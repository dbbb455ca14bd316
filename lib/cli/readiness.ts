/** What stands between each skill and its work, on this machine and under these settings. */

import { join } from "node:path";
import { auditorOf } from "../audit/audit_skill.ts";
import type { Audit, Evidence } from "../audit/evidence.ts";
import { undeclared } from "../audit/undeclared.ts";
import { readLock } from "../install/lock/lock.ts";
import {
  type FoundList,
  missingIn,
  prepareCommand,
  programFolders,
  programsOf,
  unlistedPackages,
} from "../install/packages/missing_packages.ts";
import type { PackageList } from "../install/packages/package_list.ts";
import {
  packagesOf,
  sharedPackages,
  type SkillPackages,
} from "../install/packages/packages_of.ts";
import type { Core } from "../mcp/protocol/core.ts";
import type { Settings } from "../policy/config/settings.ts";
import { hasRunner } from "../run/runner.ts";
import { isDenoSkill } from "../run/typescript/confinement.ts";
import { installCommand } from "../sandbox/install_command.ts";
import { hasScripts } from "../search/has_scripts.ts";
import type { Skill } from "../skills/skill.ts";
import { readVariable } from "../util/environment.ts";
import { infoOf } from "../util/paths.ts";
import { ecosystemOf, packageName } from "../util/requirement.ts";
import type { OpenInstaller } from "./installer_for.ts";

export interface Lack {
  readonly what: string;
  readonly fix: string;
  /** The settings ask for it. Otherwise it is only that they do not grant it, or that an example uses it. */
  readonly isNeeded: boolean;
}

export interface Readiness {
  /** A skill, or a part of the system. */
  readonly name: string;
  readonly version?: string;
  readonly missing: readonly Lack[];
}

const GRANTED_BY: Partial<
  Record<Evidence["kind"], [noun: string, key: string]>
> = {
  env: ["the variable", "env-read"],
  host: ["the host", "network-hosts"],
  path: ["the path", "filesystem-paths"],
};

export async function readinessOf(
  core: Core,
  skills: readonly Skill[],
  installer: OpenInstaller,
): Promise<Readiness[]> {
  const { library, settings } = core;
  const auditOf = auditorOf(library);
  const audits = skills.map(auditOf);
  const programs = skills.map((skill, index) =>
    programsOf(skill, audits[index].evidence)
  );
  const names = [...new Set(programs.flatMap((some) => [...some.keys()]))];
  const absent = names.length > 0 ? await installer.absent(names) : [];
  const shared = sharedPackages(
    settings,
    settings.lock ? readLock(settings.lock) : undefined,
  );
  const runsScripts = settings.scripts !== false;
  const find = async (lists: readonly PackageList[]): Promise<FoundList[]> =>
    (lists.length > 0 ? await installer.find(lists) : []).map((
      installation,
      index,
    ) => ({ list: lists[index], installation }));
  const beneath = await find(shared.lists);
  let system: readonly string[] | undefined;

  const all: Readiness[] = [];
  for (const [index, skill] of skills.entries()) {
    const own = packagesOf(skill, shared);
    const found = [
      ...await find(own.lists.map(({ list }) => list)),
      ...beneath,
    ];
    // No list would help a TypeScript skill, which cannot import from npm.
    const used = unlistedPackages(own, audits[index].evidence).filter((one) =>
      !isDenoSkill(skill) || ecosystemOf(one) !== "npm"
    );
    if (used.length > 0) system ??= await installer.systemPackages();
    const isAbsent = (program: string): boolean =>
      absent.includes(program) &&
      !programFolders(skill, found).some((bin) => infoOf(join(bin, program)));
    all.push({
      name: skill.name,
      missing: [
        ...objections(core, skill),
        ...[...programs[index]].filter(([name]) => isAbsent(name)).map((
          [name, isSure],
        ) => ({
          what: `the program ${name} is not installed${
            isSure ? "" : ", and an example uses it"
          }`,
          fix: `If the system has a package for it, run: ${
            installCommand([name])
          }`,
          isNeeded: isSure && runsScripts,
        })),
        ...packageLacks(skill, settings, { own, found, used, system }),
        ...unsetVariables(skill),
        ...notGranted(skill, audits[index]),
      ],
    });
  }
  return all;
}

function objections(
  { accessFor, library, services, settings }: Core,
  skill: Skill,
): Lack[] {
  const { denied, table } = accessFor().verdict(skill);
  const lacks = denied.length === 0 ? [] : [{
    what: "it is blocked",
    fix: [
      ...denied.map(({ reason }) => reason),
      ...table ? ["Or grant that to this skill alone:", table] : [],
    ].join("\n"),
    isNeeded: denied.some(({ permission }) => permission === "lock"),
  }];
  const isOff = isDenoSkill(skill)
    ? !hasRunner(services.runners, skill)
    : !settings.scripts && hasScripts(library, skill);
  const [flag, line] = isDenoSkill(skill)
    ? ["--allow-run=deno", `allow-run = ["deno"]`]
    : ["--scripts", "scripts = true"];
  const fix = settings.config
    ? `Put ${line} at the top of ${settings.config}.`
    : `Add ${flag}.`;
  return isOff
    ? [...lacks, { what: "its code is not run", fix, isNeeded: false }]
    : lacks;
}

interface PackageFacts {
  readonly own: SkillPackages;
  /** The skill's own lists, and then the shared ones. */
  readonly found: readonly FoundList[];
  /** What its files use without listing it. */
  readonly used: readonly string[];
  readonly system?: readonly string[];
}

function packageLacks(
  skill: Skill,
  settings: Settings,
  { own, found, used, system }: PackageFacts,
): Lack[] {
  const missing = [
    ...missingIn(own, found),
    ...missingIn({ requirements: used, hasVenv: false }, found, system),
  ];
  const ownFound = found.slice(0, own.lists.length);
  const failures = new Map([
    ...own.problems,
    ...ownFound.flatMap(({ installation }) => installation?.failures ?? []),
    ...missing.flatMap(({ failure }) => failure ?? []),
  ].map((failure) => [`${failure.what}: ${failure.reason}`, failure]));
  const listed = found.flatMap(({ list }) =>
    list.requirements.map(packageName)
  );
  const { untried = [], unlisted = [] } = Object.groupBy(
    missing.flatMap(({ requirement, failure }) => failure ? [] : requirement),
    (one) =>
      [one, `${one}-headless`].some((name) =>
          listed.includes(packageName(name))
        )
        ? "untried"
        : "unlisted",
  );
  // The shared lists may have its packages, but only prepare checks these terms.
  const unchecked = ownFound.flatMap(({ list, installation }) =>
    !installation && (list.requiresPython || list.hashes)
      ? list.requirements
      : []
  );
  const unprepared = [...new Set([...untried, ...unchecked])];
  const prepare = prepareCommand(settings, skill.name);
  const isNeeded = settings.scripts !== false;
  return [
    ...unprepared.length === 0 ? [] : [{
      what: `its packages are not prepared: ${unprepared.join(", ")}`,
      fix: `Run: ${prepare}`,
      isNeeded,
    }],
    ...failures.entries().map(([text, { fix, isTooLarge }]) => ({
      what: `its packages have a problem with ${text}`,
      fix: isTooLarge ? `Run: ${prepare}` : fix,
      isNeeded,
    })),
    ...unlisted.length === 0 ? [] : [{
      what: `it uses packages that no list names: ${unlisted.join(", ")}`,
      fix: `Add ${
        unlisted.map((one) => JSON.stringify(one)).join(", ")
      } to packages in ${tableOf(skill)}, and run: ${prepare}`,
      isNeeded: false,
    }],
  ];
}

/** Where the operator writes a key for a skill. */
function tableOf({ name, table }: Skill, part = ""): string {
  return table
    ? `its table, at ${table.file}:${table.line}`
    : `[skills.${name}${part}] in the operator's file`;
}

function unsetVariables({ permissions, table }: Skill): Lack[] {
  const granted = [
    ...table?.permissions?.envRead ?? [],
    ...Object.keys(table?.secrets ?? {}),
  ];
  return [...new Set([...permissions?.envRead ?? [], ...granted])]
    .filter((name) =>
      name !== "*" && !table?.env?.[name] && readVariable(name) === undefined
    )
    .map((name) => ({
      what: `the variable ${name} is not set`,
      fix:
        `Run export ${name}=..., or set it in the client's entry for this server.`,
      isNeeded: true,
    }));
}

/** A script needs no grant to start a program, so only hosts, variables and paths count. */
function notGranted(skill: Skill, audit: Audit): Lack[] {
  const { permissions, table } = skill;
  const supplied = { ...table?.secrets, ...table?.env };
  const place = tableOf(skill, ".permissions");
  const found = undeclared(audit, permissions).filter(({ kind, value }) =>
    kind !== "env" || !Object.hasOwn(supplied, value)
  );
  return [...Map.groupBy(found, ({ kind }) => kind)].flatMap(([kind, some]) => {
    const [noun, key] = GRANTED_BY[kind] ?? [];
    if (!noun) return [];
    const values = some.map(({ value }) => value).join(", ");
    return {
      what: some.length > 1
        ? `${noun}s ${values} are not granted`
        : `${noun} ${values} is not granted`,
      fix: `To allow that, add to ${key} in ${place}.`,
      isNeeded: false,
    };
  });
}
