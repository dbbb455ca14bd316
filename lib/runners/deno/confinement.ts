import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { readVariable, TOKEN_VARIABLE } from "../../util/environment.ts";
import { LIMITS } from "../../util/limits.ts";
import { deniedPorts } from "../../permissions/deno_grant.ts";
import {
  declaredPaths,
  denoFlags,
  mergedScope,
  type Need,
  needsOf,
} from "../../permissions/needs.ts";
import { KINDS } from "../../permissions/scope.ts";
import type { Skill } from "../../skills/skill.ts";
import { quote } from "../../util/text.ts";
import { bootstrapUrl, type Setup } from "./bootstrap.ts";
import { readablePaths } from "./readable_paths.ts";
import { SandboxError } from "./sandbox_error.ts";

/** How to start `deno` so that a skill has what it declared and no more. */
export interface Confinement {
  readonly args: string[];
  readonly env: Record<string, string>;
  readonly setup: Setup;
}

type Grant = Pick<Need, "kind" | "scope">;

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

/**
 * @param closed Real paths in the skill's folder that belong to blocked skills.
 * @throws {SandboxError} if the skill's folder would let it out.
 */
export function confine(skill: Skill, closed: readonly string[]): Confinement {
  const { location: { realFolder }, permissions = {}, entry = "" } = skill;
  const own = readablePaths(skill.location, closed);
  const needs = needsOf(permissions);
  // Deno compares paths as text, so a path is granted in both of its spellings.
  const asWritten = (permissions.filesystem ?? []).map((kind) => ({
    kind,
    scope: declaredPaths(permissions),
  }));
  const granted: Grant[] = [
    { kind: "read", scope: own },
    ...needs,
    ...asWritten,
  ];
  const cache = join(
    readVariable("TMPDIR") || readVariable("TEMP") || "/tmp",
    `effector-${crypto.randomUUID()}`,
  );
  const held: Grant[] = [...granted, { kind: "read", scope: [cache] }, {
    kind: "write",
    scope: [cache],
  }];
  const denied = deniedPorts(permissions.networkHosts ?? []);

  const split = held.flatMap(({ scope }) => scope === true ? [] : scope).find((
    item,
  ) => item.includes(","));
  if (split !== undefined) {
    throw new SandboxError(
      `the path ${
        quote(split)
      } holds a comma, which would split Deno's flag. Rename it`,
    );
  }

  const denyFlags = denied.length > 0 ? [`--deny-net=${denied.join(",")}`] : [];
  return {
    args: [
      "run",
      ...FIXED_FLAGS,
      ...denoFlags(held),
      ...denyFlags,
      bootstrapUrl(),
    ],
    env: {
      ...variablesFor(needs),
      DENO_DIR: cache,
      DENO_NO_UPDATE_CHECK: "1",
      DENO_NO_PACKAGE_JSON: "1",
      NO_COLOR: "1",
    },
    setup: {
      entry: pathToFileURL(join(realFolder, entry)).href,
      permissions: {
        ...Object.fromEntries(
          KINDS.map((kind) => [kind, scopeOf(granted, kind)]),
        ),
        ffi: false,
        import: false,
      },
      cache,
      marker: crypto.randomUUID(),
      maxOutput: LIMITS.outputBytes,
    },
  };
}

function scopeOf(
  grants: readonly Grant[],
  kind: Need["kind"],
): boolean | string[] {
  const ofKind = grants.filter((grant) => grant.kind === kind);
  return ofKind.length > 0 && mergedScope(ofKind);
}

function variablesFor(needs: readonly Need[]): Record<string, string> {
  const declared = scopeOf(needs, "env") || [];
  // "Every variable" leaves out those that would reconfigure the child itself.
  const names = declared === true
    ? Object.keys(Deno.env.toObject()).filter((name) =>
      !/^(DENO_|LD_|DYLD_|NODE_OPTIONS$)/.test(name)
    )
    : declared;
  // Windows cannot open a socket without SystemRoot.
  const entries = [...names, "SystemRoot"].flatMap((name) => {
    const value = name.toUpperCase() === TOKEN_VARIABLE
      ? undefined
      : readVariable(name);
    return value === undefined ? [] : [[name, value]];
  });
  // Deno needs PATH to find a command. The skill can read it only if declared.
  if (scopeOf(needs, "run")) {
    entries.push([
      "PATH",
      readVariable("PATH") ??
        ["/usr/local/bin", "/usr/bin", "/bin", dirname(Deno.execPath())].join(
          delimiter,
        ),
    ]);
  }
  return Object.fromEntries(entries);
}
