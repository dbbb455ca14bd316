import { log } from "../util/log.ts";
import type { Permissions } from "../permissions/declaration.ts";
import { denoFlags } from "../permissions/needs.ts";
import type { Skill } from "../skills/skill.ts";
import { printable, shellWord } from "../util/text.ts";
import { interfaceOf } from "../tools/describe_skill.ts";
import type { Arguments } from "./arguments.ts";
import { openCore } from "./open_core.ts";
import { deniesByDefault } from "./policy.ts";
import { diagnosticLines } from "./summary.ts";
import { paint, print, printJson, table } from "./terminal.ts";

export async function run(args: Arguments): Promise<number> {
  const { library, enforcer } = await openCore(args.positionals, args);
  const skills = library.skills.map((skill) => ({
    name: skill.name,
    ...interfaceOf(skill),
    kind: kindOf(skill),
    permissions: skill.permissions ?? {},
    ...enforcer.check(skill.name, skill.permissions),
  }));
  const flags = denoFlags([
    ...library.skills.flatMap(({ permissions }) =>
      enforcer.required(permissions)
    ),
    ...library.skills.some(({ entry }) => entry)
      ? [{ kind: "run", scope: ["deno"] } as const]
      : [],
  ]);
  diagnosticLines(library.diagnostics).forEach(log);
  if (args.has("json")) {
    printJson({ skills, flags });
    return 0;
  }

  const rows = skills.map((
    { name, input, output, kind, permissions, allowed },
  ) => [
    ...[name, input ?? "-", output ?? "-", kind, inWords(permissions) || "-"]
      .map(printable),
    allowed ? paint("green", "allowed") : paint("red", "blocked"),
  ]);
  print(
    table([
      ["NAME", "INPUT", "OUTPUT", "KIND", "PERMISSIONS", "STATUS"],
      ...rows,
    ]),
  );
  const where = deniesByDefault(args)
    ? ""
    : ", given to Deno beside --allow-read for the folders";
  print(
    flags.length === 0
      ? "\nNo skill needs a permission."
      : `\nThe narrowest flags that allow them all${where}:\n  ${
        printable(flags.map(shellWord).join(" "))
      }`,
  );
  return 0;
}

function kindOf({ forModel, entry }: Skill): string {
  return !forModel ? "prompt" : entry ? "code" : "instructions";
}

function inWords(declared: Permissions): string {
  const {
    network,
    networkHosts,
    subprocess,
    subprocessCommands,
    filesystem = [],
    filesystemPaths = ["."],
    envRead = [],
    envWrite = [],
    system,
  } = declared;
  const scopes = {
    net: network && (networkHosts ?? true),
    run: subprocess && (subprocessCommands ?? true),
    ...Object.fromEntries(filesystem.map((mode) => [mode, filesystemPaths])),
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
