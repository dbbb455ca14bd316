import type { Core } from "../../mcp/protocol/core.ts";
import { listsSkills } from "../../mcp/protocol/initialize.ts";
import { USER_DATA } from "../../policy/permissions/enforcer.ts";
import { needsOf } from "../../policy/permissions/needs.ts";
import { hasRunner, isDenoSkill } from "../../run/runner.ts";
import { type Diagnostic, isError } from "../../skills/diagnostic.ts";
import { KINDS } from "../../skills/permissions/scope.ts";
import type { Skill } from "../../skills/skill.ts";
import { readToken, TOKEN_VARIABLE } from "../../util/environment.ts";
import { LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { SERVER_INFO } from "../../util/program.ts";
import { count, shellWord, truncate } from "../../util/text.ts";
import { workflowOf } from "../../workflows/steps.ts";
import { policyFrom } from "../policy.ts";
import { oneLine } from "./terminal.ts";

const SHOWN_DIAGNOSTICS = 10;
const SHOWN_BLOCKED = 3;

/** What a person should know about a server that has just started. */
export function startUpSummary(
  core: Core,
  url: string | undefined,
): string[] {
  const { library, settings, services: { runners } } = core;
  const notRun =
    library.skills.filter((skill) =>
      isDenoSkill(skill) && !hasRunner(runners, skill)
    ).length;
  const lines = [
    `${SERVER_INFO.name} ${SERVER_INFO.version}: ${
      count(library.skills.length, "skill")
    } on ${url ?? "stdio"}, ${
      settings.strict ? "strict" : "permissive"
    } validation`,
    ...settings.config ? [`Operator's file: ${settings.config}`] : [],
    grantsLine(core),
    ...blocked(core),
    ...lockLines(core),
    scriptsLine(core),
  ];
  if (library.skills.length === 0) {
    lines.push(
      "No skills found. A skill is a folder that holds SKILL.md or effector.toml.",
    );
  }
  if (notRun > 0) {
    lines.push(
      `${
        count(notRun, "code skill")
      } served as instructions. To run code, add --allow-run=deno.`,
    );
  }
  lines.push(...scriptsOffLines(core));
  lines.push(toolsLine(core));
  lines.push(...callersLines(core, url));
  lines.push(...diagnosticLines(library.diagnostics));
  if (!url && Deno.stdin.isTerminal()) {
    lines.push(
      "Waiting for an MCP client on stdin. Try `list` or `call` by hand; Ctrl-C quits.",
    );
  }
  return lines;
}

const namesOf = (skills: readonly Skill[]): string =>
  truncate(skills.map(({ name }) => name).join(", "), 200);

function lockLines({ settings, accessFor }: Core): string[] {
  const { library, isLocked } = accessFor();
  if (!isLocked) return ["Lock: none, so a skill that changes is still served"];
  const skills = library.skills.filter(({ isStub }) => isStub);
  if (skills.length === 0) {
    return [`Lock: ${settings.lock}, which blocks no skill`];
  }
  const config = shellWord(`--config=${settings.config}`);
  return [
    `Lock: ${settings.lock}, which blocks ${
      count(skills.length, "skill")
    } as new or changed: ${namesOf(skills)}`,
    `  Review with \`effector-serve lock --check ${config}\`. If the lock is another operator's file's, give each file a folder of its own.`,
  ];
}

function scriptsLine(
  { settings, services: { scripts, noSandbox } }: Core,
): string {
  if (noSandbox) return "Scripts: none can run, since there is no sandbox.";
  if (!scripts) return "Scripts: off. To run them, confined, add --scripts.";
  const whose = settings.scripts === "any"
    ? "the skills' and the agent's own"
    : "the skills' only";
  const lasts = settings.workspace
    ? ""
    : " (new, and kept unless it stays empty)";
  return `Scripts: ${whose}, confined, in the workspace ${scripts.workspace}${lasts}`;
}

function callersLines({ team }: Core, url: string | undefined): string[] {
  if (!url) {
    return team
      ? [
        "Callers: those of the operator's file count only over HTTP. This client has every skill.",
      ]
      : [];
  }
  const callers = [
    team?.callers.length &&
    `${count(team.callers.length, "caller")} of the operator's file`,
    team?.oidc && `whoever signs in at ${team.oidc.issuer}`,
    readToken() && `whoever has ${TOKEN_VARIABLE}, with every skill`,
  ].filter(Boolean);
  return [
    team || callers.length > 0
      ? `Callers: ${callers.join("; ") || "none"}`
      : `No token: any local program can connect. To require one, set ${TOKEN_VARIABLE}.`,
  ];
}

function toolsLine({ library, settings, team }: Core): string {
  const most = LIMITS.listedSkills;
  if (listsSkills(settings, library)) {
    return library.tools.length > most
      ? "Tools: every skill is listed. Some clients refuse this many; with --tools=search, skills are found by search instead."
      : "Tools: every skill is listed.";
  }
  if (settings.tools === "search") return "Tools: skills are found by search.";
  return `Tools: skills are found by search, ${
    team ? "for a caller who has" : "since there are"
  } more than ${most}. --tools=all lists them.`;
}

/** Names the workflows that are blocked because scripts are off, if there are any. */
export function scriptsOffLines({ library, settings }: Core): string[] {
  const skills = library.skills.filter((skill) =>
    !settings.scripts && workflowOf(skill)?.scripts.length
  );
  return skills.length === 0 ? [] : [
    `${
      count(skills.length, "workflow")
    } with a script step cannot run without --scripts: ${namesOf(skills)}.`,
  ];
}

/** Errors first, and only a few. */
export function diagnosticLines(diagnostics: readonly Diagnostic[]): string[] {
  const shown = diagnostics.toSorted((a, b) =>
    Number(isError(b)) - Number(isError(a))
  ).slice(0, SHOWN_DIAGNOSTICS);
  const hidden = diagnostics.length - shown.length;
  return [
    ...shown.map(oneLine),
    ...hidden > 0
      ? [
        `${
          count(hidden, "more diagnostic")
        }: run \`effector-serve check\` to see all.`,
      ]
      : [],
  ];
}

function grantsLine(core: Core): string {
  const shared = grants(core).join(" ");
  const withTables = core.library.skills.filter(({ table }) =>
    needsOf(table?.permissions).length > 0 || table?.env
  );
  const parts = [
    shared && `${shared}, to any skill that declares them`,
    withTables.length > 0 &&
    `by a table each, to ${count(withTables.length, "skill")} (${
      namesOf(withTables)
    })`,
  ];
  return `Grants: ${parts.filter(Boolean).join("; ") || "none"}`;
}

/** Deno cannot list its scoped grants, so those show only as far as skills use them. */
function grants({ library, enforcer, settings }: Core): string[] {
  const policy = policyFrom(settings);
  const byDeclaration = new Map(
    library.skills.filter(({ table }) => !table).map((
      skill,
    ) => [skill.permissions, skill]),
  );
  const needs = [...byDeclaration.values()].flatMap(enforcer.required);
  return KINDS.flatMap((kind) => {
    const scope = policy[kind];
    if (typeof scope === "object") return `${kind}=${scope.join(",")}`;
    if (enforcer.grants(kind, true)) {
      const isOwn = !scope && USER_DATA.includes(kind);
      return isOwn ? `${kind} (not for code)` : kind;
    }
    const wanted = needs.flatMap((need) =>
      need.kind === kind && need.scope !== true ? need.scope : []
    );
    const used = [...new Set(wanted)].filter((item) =>
      enforcer.grants(kind, [item])
    );
    if (
      kind === "run" && settings.execute && enforcer.grants("run", ["deno"])
    ) used.push("deno");
    return used.length > 0 ? `${kind}=${truncate(used.join(","), 200)}` : [];
  });
}

function blocked({ library, enforcer }: Core): string[] {
  const isAllowed = enforcer.filter();
  const skills = library.skills.filter((skill) => !isAllowed(skill));
  if (skills.length === 0) return [];
  return [
    `${count(skills.length, "skill")} blocked${
      skills.length > SHOWN_BLOCKED ? " (`effector-serve list` shows all)" : ""
    }:`,
    ...skills.slice(0, SHOWN_BLOCKED).flatMap((skill) =>
      enforcer.verdict(skill).denied
    ).map((
      { reason },
    ) => `  ${reason}`),
  ];
}

/** Names the skills that did not load, which a command's result then leaves out. */
export function logErrors(diagnostics: readonly Diagnostic[]): void {
  diagnosticLines(diagnostics.filter(isError)).forEach(log);
}
