import type { Permissions } from "../../skills/permissions/declaration.ts";
import type { GrantTable } from "../../skills/permissions/grant_table.ts";
import type { Kind, Scope } from "../../skills/permissions/scope.ts";
import { isString } from "../../util/json.ts";
import { absolutePath, resolveLinks } from "../../util/paths.ts";

/** One part of a declaration, in Deno's terms. */
export interface Need {
  /** The declaration's name for it. */
  readonly permission:
    | "network"
    | "subprocess"
    | "filesystem"
    | "envRead"
    | "envWrite"
    | "system";
  readonly kind: Kind;
  /** `true` is all of the kind. Paths are absolute, with links resolved. */
  readonly scope: true | readonly string[];
}

export function needsOf(declared: Permissions = {}): Need[] {
  const { network, subprocess, envRead, envWrite } = declared;
  const needs: Need[] = [];
  function add(
    permission: Need["permission"],
    kind: Kind,
    scope?: Scope,
  ): void {
    if (scope === true || (scope && scope.length > 0)) {
      needs.push({ permission, kind, scope });
    }
  }
  if (network) add("network", "net", declared.networkHosts ?? true);
  if (subprocess) add("subprocess", "run", declared.subprocessCommands ?? true);
  for (const mode of ["read", "write"] as const) {
    add("filesystem", mode, declaredPaths(declared, mode).map(resolveLinks));
  }
  add("envRead", "env", envRead?.includes("*") || envRead);
  add("envWrite", "env", envWrite?.includes("*") || envWrite);
  add("system", "sys", declared.system);
  return needs;
}

type Mode = "read" | "write";

/** The paths that a declaration names for one mode, or for any, as it spells them. */
export function spelledPaths(
  declared: Permissions = {},
  mode?: Mode,
): string[] {
  const { filesystem = [], filesystemPaths = ["."] } = declared;
  const hasMode = mode ? filesystem.includes(mode) : filesystem.length > 0;
  return [
    ...hasMode ? filesystemPaths : [],
    ...mode === "write" ? [] : declared.readPaths ?? [],
    ...declared.writePaths ?? [],
  ];
}

/** The same paths, absolute but with their links as written. */
export function declaredPaths(declared?: Permissions, mode?: Mode): string[] {
  return spelledPaths(declared, mode).map(absolutePath);
}

/** The real paths that some needs read, or write. */
export function pathsOf(
  needs: readonly Need[],
  mode: Mode,
): string[] {
  return needs.flatMap(({ kind, scope }) =>
    kind === mode && scope !== true ? scope : []
  );
}

/** The one scope that covers several needs of a kind. */
export function mergedScope(
  needs: readonly Pick<Need, "scope">[],
): true | string[] {
  const items = needs.flatMap<string | true>(({ scope }) => scope);
  return items.includes(true) || [...new Set(items.filter(isString))];
}

/** The narrowest Deno flags that grant all of `needs`, one for each kind. */
export function denoFlags(
  needs: readonly Pick<Need, "kind" | "scope">[],
): string[] {
  return [...Map.groupBy(needs, ({ kind }) => kind)].map(([kind, group]) => {
    const scope = mergedScope(group);
    return scope === true
      ? `--allow-${kind}`
      : `--allow-${kind}=${scope.join(",")}`;
  });
}

/** The server must be able to read the variable that holds a secret. */
export function secretNeeds({ secrets = {} }: GrantTable = {}): Need[] {
  return needsOf({ envRead: Object.keys(secrets) });
}

/** A declaration, less the variables whose values the skill's table supplies. */
export function withoutSupplied(
  declared: Permissions = {},
  { env, secrets }: GrantTable = {},
): Permissions {
  const isNeeded = (name: string): boolean =>
    !Object.hasOwn({ ...env, ...secrets }, name);
  const { envRead, envWrite } = declared;
  return {
    ...declared,
    envRead: envRead?.filter(isNeeded),
    envWrite: envWrite?.filter(isNeeded),
  };
}
