import type { Caller } from "../policy/caller.ts";
import { deniedPorts } from "../policy/permissions/deno_grant.ts";
import { secretOf } from "../policy/stored_secrets.ts";
import type { NetworkRules } from "../sandbox/proxy/rules.ts";
import {
  hostnameOf,
  isAddress,
  isPrivateHost,
} from "../skills/permissions/addresses.ts";
import type { Skill } from "../skills/skill.ts";

/** What the code of an allowed skill may reach, and the secrets that it may send there. */
export async function networkOf(
  skill: Skill,
  caller: Caller,
): Promise<NetworkRules> {
  const { permissions = {}, declared, table } = skill;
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
    secrets: Object.keys(table?.secrets ?? {}).flatMap((name) => {
      const secret = secretOf(skill, name, caller);
      return secret ? { name, ...secret } : [];
    }),
  };
}
