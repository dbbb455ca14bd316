import type { Core } from "../../mcp/protocol/core.ts";
import { grantsOf, interfaceOf } from "../../mcp/tools/describe_skill.ts";
import {
  denoFlags,
  type Need,
  spelledPaths,
} from "../../policy/permissions/needs.ts";
import { hasRunner, isDenoSkill } from "../../run/runner.ts";
import { whyUnconfinable } from "../../run/typescript/why_unconfinable.ts";
import type { Permissions } from "../../skills/permissions/declaration.ts";
import type { Skill } from "../../skills/skill.ts";
import { log } from "../../util/log.ts";
import { count, printable, shellWord } from "../../util/text.ts";
import { faultOf } from "../../workflows/steps.ts";
import type { Arguments } from "../arguments.ts";
import { openCore } from "../open_core.ts";
import { diagnosticLines, scriptsOffLines } from "../output/summary.ts";
import { paint, print, printJson, table } from "../output/terminal.ts";
import { deniesByDefault } from "../policy.ts";

export async function run(args: Arguments): Promise<number> {
  const core = await openCore(args);
  // The operator sees what a blocked skill says of itself.
  const [{ library }, { verdict }] = [core, core.accessFor()];
  const skills = library.skills.map((skill) => ({
    name: skill.name,
    ...interfaceOf(skill),
    kind: kindOf(skill),
    permissions: skill.permissions ?? {},
    grants: grantsOf(skill),
    ...verdict(skill),
    notRun: whyNotRun(core, skill),
  }));
  const flags = denoFlags(
    library.skills.flatMap((skill) => needs(core, skill)),
  );
  // Deno's flags do not name these for code, so the server's own must.
  const unnamed = library.skills.filter((skill) =>
    !deniesByDefault(core.settings) && runsCode(core, skill)
  ).flatMap(core.enforcer.unnamed);
  const serverFlags = flags.filter((flag) =>
    unnamed.some(({ kind }) => flag.startsWith(`--allow-${kind}`))
  );
  diagnosticLines(library.diagnostics).forEach(log);
  if (args.has("json")) {
    printJson({ skills, flags, serverFlags });
    return 0;
  }

  const rows = skills.map((row, index) => {
    const { name, input, output, kind, allowed, denied, notRun } = row;
    const cells = [name, input, output, kind, sources(library.skills[index])];
    const byLock = denied.some(({ permission }) => permission === "lock");
    const hint = denied.some(({ permission }) => permission === "scripts")
      ? ": needs --scripts"
      : "";
    const status = !allowed
      ? paint("red", byLock ? "blocked by the lock" : `blocked${hint}`)
      : notRun
      ? paint("yellow", `not run: ${printable(notRun)}`)
      : paint("green", "allowed");
    return [...cells.map((cell) => printable(cell || "-")), status];
  });
  print(
    table([
      ["NAME", "INPUT", "OUTPUT", "KIND", "PERMISSIONS", "STATUS"],
      ...rows,
    ]),
  );
  const where = deniesByDefault(core.settings)
    ? ""
    : ", given to Deno beside --allow-read for the folders";
  if (flags.length > 0) {
    print(`\nThe narrowest flags that allow them all${where}:`);
    print(`  ${printable(flags.map(shellWord).join(" "))}`);
  }
  if (serverFlags.length > 0) {
    print("Code gets these only if they also follow the script's name:");
    print(`  ${printable(serverFlags.map(shellWord).join(" "))}`);
  }
  for (const line of scriptsOffLines(core)) print(`\n${line}`);
  const silent = library.skills.filter(({ permissions }) => !permissions);
  if (silent.length > 0) {
    print(
      `\nNothing is declared for ${count(silent.length, "skill")}, ` +
        "which says nothing of what they do. `effector-serve audit` shows what their files need.",
    );
  }
  return 0;
}

function kindOf({ forModel, entry, workflow }: Skill): string {
  if (!forModel) return "prompt";
  return workflow ? "workflow" : entry ? "code" : "instructions";
}

function runsCode({ settings }: Core, { entry }: Skill): boolean {
  return entry !== undefined || settings.scripts !== false;
}

/** Why a skill's code or steps would not run under these flags. */
function whyNotRun(
  { library, services }: Core,
  skill: Skill,
): string | undefined {
  if (!isDenoSkill(skill)) return faultOf(skill);
  if (!hasRunner(services.runners, skill)) {
    return "needs --allow-run=deno";
  }
  return whyUnconfinable(library, skill);
}

/** What the flags must grant for a skill to be allowed, and for its code to work. */
function needs(
  { enforcer, settings }: Core,
  skill: Skill,
): Pick<Need, "kind" | "scope">[] {
  const forDeno = !deniesByDefault(settings);
  // As the server's own flags, a table's grants would go to every skill.
  const found: Pick<Need, "kind" | "scope">[] =
    forDeno || !enforcer.filter()(skill) || !skill.table
      ? enforcer.required(skill)
      : [];
  if (!isDenoSkill(skill)) return found;
  found.push({ kind: "run", scope: ["deno"] });
  return found;
}

function sources({ declared, table }: Skill): string {
  const granted = inWords(table?.permissions);
  return [inWords(declared), granted && `${granted} (operator's file)`]
    .filter(Boolean).join(", ");
}

function inWords(declared: Permissions = {}): string {
  const {
    network,
    networkHosts,
    subprocess,
    subprocessCommands,
    envRead = [],
    envWrite = [],
    system,
  } = declared;
  const scopes = {
    net: network && (networkHosts ?? true),
    run: subprocess && (subprocessCommands ?? true),
    read: spelledPaths(declared, "read"),
    write: spelledPaths(declared, "write"),
    env: [...new Set([...envRead, ...envWrite])],
    sys: system,
  };
  return Object.entries(scopes).flatMap(([kind, scope]) =>
    scope === true
      ? kind
      : scope && scope.length > 0
      ? `${kind}=${scope.join(",")}`
      : []
  ).join(" ");
}
