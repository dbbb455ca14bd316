import { deniedPorts } from "../policy/permissions/denied_ports.ts";
import type { NetworkRules } from "../sandbox/proxy/rules.ts";
import type { Skill } from "../skills/skill.ts";
import { readVariable } from "../util/environment.ts";

/** What the code of an allowed skill may reach, and the secrets that it may send there. */
export async function networkOf(
  { permissions = {}, declared, table }: Skill,
): Promise<NetworkRules> {
  // A host that either of the two names stays named beside `network = true`.
  const hosts = [declared, table?.permissions].flatMap((side) =>
    side?.networkHosts ?? []
  );
  return {
    hosts: [...new Set(hosts)],
    isPublicOpen: permissions.network === true && !permissions.networkHosts,
    deniedPorts: await deniedPorts(hosts),
    secrets: Object.entries(table?.secrets ?? {}).flatMap(
      ([name, recipients]) => {
        // A key that was read from a file often ends in a line break.
        const value = readVariable(name)?.trim();
        return value ? { name, value, recipients } : [];
      },
    ),
  };
}
