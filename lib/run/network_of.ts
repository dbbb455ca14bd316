import { deniedPorts } from "../policy/permissions/deno_grant.ts";
import type { NetworkRules } from "../sandbox/proxy/rules.ts";
import {
  hostnameOf,
  isAddress,
  isPrivateHost,
} from "../skills/permissions/addresses.ts";
import type { Skill } from "../skills/skill.ts";
import { readVariable } from "../util/environment.ts";

/** What the code of an allowed skill may reach, and the secrets that it may send there. */
export async function networkOf(
  { permissions = {}, declared, table }: Skill,
): Promise<NetworkRules> {
  const { hosts: written = [], privateHosts = [] } = table ?? {};
  const hosts = [...new Set([...declared?.networkHosts ?? [], ...written])];
  return {
    hosts,
    privateHosts: [
      ...privateHosts,
      ...written.filter((host) => isAddress(hostnameOf(host))),
      // The enforcer allows a skill only if the operator wrote each of these.
      ...hosts.filter(isPrivateHost),
    ],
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
