import { isString } from "../../util/json.ts";
import { absolutePath, resolveLinks } from "../../util/paths.ts";
import type { Permissions } from "../../skills/permissions/declaration.ts";
import type { Kind } from "../../skills/permissions/scope.ts";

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

export function needsOf(declared: Permissions | undefined): Need[] {
  const needs: Need[] = [];
  if (!declared) return needs;
  if (declared.network) {
    needs.push({
      permission: "network",
      kind: "net",
      scope: declared.networkHosts ?? true,
    });
  }
  if (declared.subprocess) {
    needs.push({
      permission: "subprocess",
      kind: "run",
      scope: declared.subprocessCommands ?? true,
    });
  }
  for (const kind of declared.filesystem ?? []) {
    needs.push({
      permission: "filesystem",
      kind,
      scope: declaredPaths(declared).map(resolveLinks),
    });
  }
  for (const permission of ["envRead", "envWrite"] as const) {
    const names = declared[permission];
    if (names?.length) {
      needs.push({
        permission,
        kind: "env",
        scope: names.includes("*") || names,
      });
    }
  }
  const { system } = declared;
  if (system === true || (system && system.length > 0)) {
    needs.push({ permission: "system", kind: "sys", scope: system });
  }
  return needs;
}

/** The declared paths, absolute but with their links as written. */
export function declaredPaths(declared: Permissions): string[] {
  return (declared.filesystemPaths ?? ["."]).map(absolutePath);
}

/** The real paths that some needs read, or write. */
export function pathsOf(
  needs: readonly Need[],
  mode: "read" | "write",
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
