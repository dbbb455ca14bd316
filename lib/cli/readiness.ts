/** What stands between each skill and its work, on this machine and under these settings. */

import { auditorOf } from "../audit/audit_skill.ts";
import type { Audit, Evidence } from "../audit/evidence.ts";
import { isKeyOrUrl } from "../audit/key_uses.ts";
import { requiresOf } from "../audit/requires.ts";
import { undeclared } from "../audit/undeclared.ts";
import { readLock } from "../install/lock/lock.ts";
import { sharedPackages } from "../install/packages/packages_of.ts";
import type { Core } from "../mcp/protocol/core.ts";
import { OPERATOR } from "../policy/caller.ts";
import {
  type Audience,
  commandFor,
  type Grant,
  grantsOfKind,
} from "../policy/grants.ts";
import type { Installed } from "../run/missing/facts.ts";
import { fixByGranting, fixOf, type Lack } from "../run/missing/lack.ts";
import {
  softwareLacks,
  unsetSecrets,
  unsetVariables,
  type Uses,
} from "../run/missing/skill_lacks.ts";
import { hasRunner, isDenoSkill } from "../run/runner.ts";
import { hasScripts } from "../search/has_scripts.ts";
import { isPrivateHost } from "../skills/permissions/addresses.ts";
import type { Skill } from "../skills/skill.ts";
import { isOwnSecret } from "../util/environment.ts";
import { ecosystemOf } from "../util/requirement.ts";
import { count, printable } from "../util/text.ts";
import { installerFor } from "./apply_plan.ts";
import type { Arguments } from "./arguments.ts";
import { coreFor, settingsFrom } from "./open_core.ts";
import { paint, print } from "./output/terminal.ts";
import { type Readiness, trySandbox } from "./try_system.ts";

export async function readinessOf(
  core: Core,
  skills: readonly Skill[],
): Promise<Readiness[]> {
  const { library, settings } = core;
  await using installer = await installerFor(settings);
  const installed: Installed = {
    settings,
    locations: await installer.locations(),
    shared: sharedPackages(
      settings,
      settings.lock ? readLock(settings.lock) : undefined,
    ),
  };
  const auditOf = auditorOf(library);

  return skills.map((skill) => {
    const audit = auditOf(skill);
    const software = softwareLacks(skill, usesIn(audit, skill), installed)
      .map((lack) => ({
        ...lack,
        isNeeded: lack.isNeeded && settings.scripts !== false,
      }));
    return {
      name: skill.name,
      missing: [
        ...whatBlocks(core, skill),
        ...software,
        ...unsetSecrets(skill, core, OPERATOR),
        ...unsetVariables(skill, core),
        ...notGranted(core, skill, audit),
      ],
    };
  });
}

function usesIn({ evidence }: Audit, skill: Skill): Uses {
  const commands = evidence.filter(({ kind }) => kind === "command");
  return {
    // No list would help a TypeScript skill, which cannot import from npm.
    packages: evidence.flatMap(({ requirement }) => requirement ?? [])
      .filter((one) => !isDenoSkill(skill) || ecosystemOf(one) !== "npm"),
    programs: commands.filter(({ isExample }) => !isExample).map(({ value }) =>
      value
    ),
    possiblePrograms: commands.map(({ value }) => value),
  };
}

function whatBlocks(core: Core, skill: Skill): Lack[] {
  const { library, services, settings } = core;
  const access = core.accessFor();
  const { denied } = access.verdict(skill);
  const grants = access.missingGrants(skill);
  const lacks: Lack[] = [];
  if (denied.length > 0) {
    const reasons = denied.map(({ reason }) => reason).join("\n");
    lacks.push({
      what: "It is blocked",
      // Under an operator's file, a table's grant is all that it takes.
      ...grants.length === 0 || !settings.config ? { fix: reasons } : {},
      ...grants.length > 0 && fixByGranting(core, skill, grants),
      isNeeded: denied.some(({ permission }) => permission === "lock"),
    });
  }

  const isOff = isDenoSkill(skill)
    ? !hasRunner(services.runners, skill)
    : !settings.scripts && hasScripts(library, skill);
  if (isOff) {
    const [flag, line] = isDenoSkill(skill)
      ? ["--allow-run=deno", `allow-run = ["deno"]`]
      : ["--scripts", "scripts = true"];
    const fix = settings.config
      ? `Put ${line} at the top of ${settings.config}.`
      : `Add ${flag}.`;
    lacks.push({ what: "Its code is not run", fix });
  }
  return lacks;
}

/**
 * What a skill's files show that it cannot work without: its service's hosts, key and URL.
 * A path or a port of its own lies in the sandbox, and needs no grant.
 */
function notGranted(audience: Audience, skill: Skill, audit: Audit): Lack[] {
  const { permissions, declared, table } = skill;
  const { keys, baseUrls, curlExample } = audit.keyUses;
  const found = undeclared(audit, permissions).filter(({ isExample }) =>
    !isExample || !audit.hasScripts
  );
  const valuesOf = (kind: Evidence["kind"]): string[] =>
    found.filter((one) => one.kind === kind).map(({ value }) => value);
  const lacks: Lack[] = [];
  const lack = (what: string, grants: Grant[]): void =>
    void lacks.push({ what, ...fixByGranting(audience, skill, grants) });

  const givenUrls = Object.values(table?.env ?? {}).flatMap((value) =>
    URL.parse(value) ?? []
  ).filter(({ host }) => host);
  const hosts = [
    ...valuesOf("host").filter((host) => !isPrivateHost(host)),
    ...givenUrls.map(({ host }) => host),
  ]
    .filter((host) => !permissions?.networkHosts?.includes(host));
  for (const host of new Set(hosts)) {
    lack(`The host ${host} is not granted`, grantsOfKind("host", [host]));
  }

  const given = { ...table?.secrets, ...table?.env };
  const required = requiresOf(skill).env;
  const variables = [
    ...valuesOf("env").filter((name) =>
      isKeyOrUrl(name) || required.includes(name)
    ),
    ...keys.map(({ name }) => name).filter((name) =>
      !permissions?.envRead?.includes(name)
    ),
  ].filter((name) =>
    !Object.hasOwn(given, name) && !declared?.envRead?.includes(name) &&
    !isOwnSecret(name)
  );
  const lacksUrl = baseUrls.some(({ name }) => variables.includes(name));
  for (const name of new Set(variables)) {
    const key = keys.find((key) => key.name === name);
    const recipients = key?.recipients.length === 0
      ? givenUrls.map(({ protocol, origin, host }) =>
        protocol === "http:" ? origin : host
      )
      : key?.recipients ?? [];
    if (recipients.length > 0) {
      lack(
        `The key ${name} is not granted`,
        grantsOfKind(
          "secret",
          recipients.map((host) => `${name}:${host}`),
        ),
      );
    } // A key can stay secret once the URL says where it goes.
    else if (!key || !lacksUrl) {
      lack(`The variable ${name} is not granted`, grantsOfKind("env", [name]));
    }
  }

  const needsAgentCode = curlExample && !audit.hasScripts &&
    permissions?.network && !table?.agentCode;
  if (needsAgentCode) {
    lack(
      "It has no scripts, and the agent's own curl gets none of its grants",
      [{ kind: "agent-code" }],
    );
  }
  return lacks;
}

export function readinessLines(
  { name, version, missing, promises = [] }: Readiness,
): string[] {
  let status = paint("green", "ready");
  if (missing.some(({ isNeeded }) => isNeeded)) {
    status = paint("red", "not ready");
  } else if (missing.length > 0) status = paint("yellow", "incomplete");
  return [
    `${name}: ${status}${version ? ` (${printable(version)})` : ""}`,
    ...promises.map(({ promise, held }) =>
      `  ${promise}: ${held ? "held" : paint("red", "did not hold")}`
    ),
    ...missing.flatMap((lack) => `${lack.what}. ${fixOf(lack)}`.split("\n"))
      .map((line) => `  ${printable(line)}`),
  ];
}

/** After `add` and `sync`, the rest is left to `doctor`. */
const SHOWN_SKILLS = 10;

/** Looks at these skills as a server would that started now. */
export async function printMissing(
  args: Arguments,
  skills: readonly Skill[],
): Promise<void> {
  const core = await coreFor(await settingsFrom(args, []), {});
  const served = skills.flatMap(({ name }) =>
    core.library.findSkill(name) ?? []
  );
  const all = await Promise.all([
    core.settings.scripts ? trySandbox(core) : [],
    readinessOf(core, served),
  ]);
  const lacking = all.flat().filter(({ missing }) => missing.length > 0);
  if (lacking.length === 0) return print("Nothing is missing.");

  print("\nStill missing:");
  lacking.slice(0, SHOWN_SKILLS).flatMap(readinessLines).forEach(print);
  const more = lacking.length - SHOWN_SKILLS;
  if (more > 0) {
    print(
      `\`${commandFor(core, "doctor")}\` shows ${count(more, "more skill")}.`,
    );
  }
}
