import { join } from "node:path";
import { pathToFileURL } from "node:url";
import {
  declaredPaths,
  denoFlags,
  mergedScope,
  type Need,
  needsOf,
  spelledPaths,
} from "../../policy/permissions/needs.ts";
import { KINDS } from "../../skills/permissions/scope.ts";
import type { Skill } from "../../skills/skill.ts";
import { readVariable } from "../../util/environment.ts";
import { LIMITS } from "../../util/limits.ts";
import { isWithin, resolveLinks } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import type { Check } from "../access/access.ts";
import type { SkillView } from "../access/view.ts";
import type { DenoProgram } from "../launcher/messages.ts";
import { isDenoSkill, RunError } from "../runner.ts";
import { type ChildSetup, hostUrl, relayUrl } from "./bootstrap.ts";
import { readablePaths } from "./readable_paths.ts";

/** How to start `deno` so that a skill has what it declared and no more. */
export interface Confinement {
  readonly args: string[];
  readonly env: Record<string, string>;
  readonly setup: ChildSetup;
}

type DenoNeed = Pick<Need, "kind" | "scope">;

const FIXED_FLAGS = [
  "--quiet",
  "--no-prompt",
  // No settings, downloads or compiled code from anywhere else.
  "--no-config",
  "--no-lock",
  "--no-remote",
  "--no-npm",
  "--no-code-cache",
  "--unstable-worker-options",
  `--v8-flags=--max-old-space-size=${LIMITS.heapMegabytes}`,
];

const FIXED_VARIABLES = {
  DENO_NO_UPDATE_CHECK: "1",
  DENO_NO_PACKAGE_JSON: "1",
  NO_COLOR: "1",
};

/** What a skill declares that Deno's permissions cannot hold in, to complete "it". */
export function sandboxReason(
  { permissions = {}, table }: Skill,
): string | undefined {
  if (permissions.subprocess) return "starts programs";
  if (table?.secrets) return "uses secrets";
  // Deno can deny no range of IPv6 addresses.
  if (permissions.network && !permissions.networkHosts) {
    return "has network = true";
  }
}

/**
 * Confines a skill by Deno's permissions alone.
 *
 * @param view What it may read of its own folder.
 * @param variables The declared variables, with their values.
 * @throws {RunError} if the skill's folder would let it out.
 */
export function confine(
  skill: Skill,
  view: SkillView,
  variables: Record<string, string>,
  deniedPorts: readonly string[],
): Confinement {
  const { location, entry = "", table } = skill;
  const granted: DenoNeed[] = [
    { kind: "read", scope: readablePaths(location, view) },
    ...grantsOf(skill),
  ];
  const cache = join(
    readVariable("TMPDIR") || readVariable("TEMP") || "/tmp",
    `effector-${crypto.randomUUID()}`,
  );
  const held: DenoNeed[] = [
    ...granted,
    { kind: "read", scope: [cache] },
    { kind: "write", scope: [cache] },
  ];
  const split = held.flatMap(({ scope }) => scope === true ? [] : scope)
    .find((item) => item.includes(","));
  if (split !== undefined) {
    throw new RunError(
      `the path ${
        quote(split)
      } holds a comma, which would split Deno's flag. Rename it`,
    );
  }
  // Windows cannot open a socket without it.
  const SystemRoot = readVariable("SystemRoot");
  return {
    args: argumentsWith([
      ...denoFlags(held),
      ...deniedPorts.length > 0 ? [`--deny-net=${deniedPorts.join(",")}`] : [],
    ]),
    env: {
      ...variables,
      ...table?.env,
      ...SystemRoot && { SystemRoot },
      ...FIXED_VARIABLES,
      DENO_DIR: cache,
    },
    setup: {
      ...setupWith(granted),
      entry: pathToFileURL(join(location.realFolder, entry)).href,
      cache,
    },
  };
}

/** The same inside the sandbox, which gives it its variables and a copy of its folder. */
export function confineInSandbox(
  skill: Skill,
  view: SkillView,
  hasInputs: boolean,
): { program: DenoProgram; setup: ChildSetup } {
  const { location, permissions = {}, entry = "" } = skill;
  // A skill that would be refused without a sandbox is refused with one.
  readablePaths(location, view);
  const paths = declaredPaths(permissions);
  const cwd = paths.length > 0 ? Deno.cwd() : undefined;
  const links = paths.map((path) => [path, resolveLinks(path)])
    .filter(([path, real]) => path !== real);
  // A path that starts with ".." needs a folder to start from, and this link makes it.
  if (spelledPaths(permissions).some((path) => path.startsWith(".."))) {
    links.push([join(Deno.cwd(), ".here"), "."]);
  }
  return {
    program: {
      // Only the trusted main thread holds this.
      deno: argumentsWith(["--allow-all"]),
      env: { ...FIXED_VARIABLES, DENO_DIR: "/dev/null" },
      links: Object.fromEntries(links),
    },
    setup: {
      ...setupWith(grantsOf(skill)),
      entry: `./${entry.split("/").map(encodeURIComponent).join("/")}`,
      cwd,
      hasInputs,
    },
  };
}

function grantsOf({ permissions = {}, table }: Skill): DenoNeed[] {
  const supplied = Object.keys({ ...table?.env, ...table?.secrets });
  return [
    ...needsOf(permissions),
    // Deno compares paths as text, so a path is granted in both of its spellings.
    ...(["read", "write"] as const)
      .map((kind) => ({ kind, scope: declaredPaths(permissions, kind) }))
      .filter(({ scope }) => scope.length > 0),
    ...supplied.map((name) => ({ kind: "env", scope: [name] } as const)),
  ];
}

function argumentsWith(flags: readonly string[]): string[] {
  return ["run", ...FIXED_FLAGS, ...flags, relayUrl()];
}

function setupWith(granted: readonly DenoNeed[]): Omit<ChildSetup, "entry"> {
  const scopes = KINDS.map((kind) => {
    const ofKind = granted.filter((grant) => grant.kind === kind);
    return [kind, ofKind.length > 0 && mergedScope(ofKind)];
  });
  return {
    host: hostUrl(),
    permissions: { ...Object.fromEntries(scopes), ffi: false, import: false },
    marker: crypto.randomUUID(),
    maxOutput: LIMITS.outputBytes,
  };
}

/**
 * Blocks a code skill that could write one of the operator's files. Deno gives
 * no worker a folder that is partly denied, so the file cannot be left out.
 */
export function protectedFilesCheck(files: readonly string[]): Check {
  const spellings = (paths: readonly string[]): string[] =>
    paths.flatMap((path) => [path, resolveLinks(path)]);
  return (skill) => {
    const { name, permissions = {} } = skill;
    if (!isDenoSkill(skill)) return [];
    const folder = spellings(declaredPaths(permissions, "write")).find((
      folder,
    ) => spellings(files).some((file) => isWithin(folder, file)));
    return !folder ? [] : [{
      permission: "filesystem",
      reason: `Tool ${quote(name)} may write in ${folder}, which holds ` +
        "the operator's file, the lock or the call log. Move that file, or narrow the path.",
    }];
  };
}
