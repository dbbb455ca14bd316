import type { Permissions } from "../skills/permissions/declaration.ts";
import { declaredPaths } from "../policy/permissions/needs.ts";
import { covers } from "../skills/permissions/scope.ts";
import { absolutePath } from "../util/paths.ts";
import type { Audit, Evidence } from "./evidence.ts";

/** The evidence that a declaration does not cover. A package needs no permission. */
export function undeclared(
  { evidence }: Audit,
  declared: Permissions = {},
): Evidence[] {
  const { network, networkHosts, subprocess, subprocessCommands } = declared;
  const variables = [...declared.envRead ?? [], ...declared.envWrite ?? []];
  const paths = declaredPaths(declared);
  const isDeclared = ({ kind, value }: Evidence): boolean | undefined => {
    switch (kind) {
      case "network":
        return network;
      case "host":
        return network &&
          (networkHosts?.some((host) => coversHost(host, value)) ?? true);
      case "env":
        return variables.some((name) => covers("env", name, value));
      case "command":
        return subprocess && (subprocessCommands?.includes(value) ?? true);
      case "path":
        return paths.some((path) => covers("read", path, absolutePath(value)));
      case "package":
        return true;
    }
  };
  return evidence.filter((one) => !isDeclared(one));
}

/** A URL without a port uses one of the web's two. */
function coversHost(declared: string, host: string): boolean {
  return covers("net", declared.replace(/:(80|443)$/, ""), host);
}
