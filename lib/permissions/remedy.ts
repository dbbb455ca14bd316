/** The words of a refusal: what a skill needs, and how the operator can grant it. */

import { shellWord } from "../util/text.ts";
import { inlineTable, type Permissions } from "./declaration.ts";
import { denoGrant } from "./deno_grant.ts";
import { denoFlags, type Need } from "./needs.ts";

export function describeNeed({ permission, kind, scope }: Need): string {
  const what = {
    network: ["network access", "to"],
    subprocess: ["subprocess execution", "of"],
    filesystem: [`filesystem ${kind} access`, "to"],
    envRead: ["environment read access", "to"],
    envWrite: ["environment write access", "to"],
    system: ["system information", "on"],
  }[permission];
  return scope === true ? what[0] : `${what.join(" ")} ${scope.join(", ")}`;
}

const LONG_FLAGS = new Map([
  ["--allow-net", "--allow-network"],
  ["--allow-run", "--allow-subprocess"],
]);

/** Names the flag that is missing: the server's, Deno's, or both. */
export function flagRemedy(
  need: Need,
  isPermitted: boolean,
  wasRevoked: boolean,
): string {
  const grant = denoGrant(need.kind, need.scope);
  const flag = shellWord(denoFlags([need])[0]);
  const start = `Deno with ${flag}${
    grant === "denied" ? ` and no --deny-${need.kind} that overlaps it` : ""
  }`;
  if (isPermitted) return `Start ${start} to permit.`;
  const use = `Use ${LONG_FLAGS.get(flag) ?? flag} to permit.`;
  return grant === "granted" || wasRevoked
    ? use
    : `${use} Also start ${start}.`;
}

/** Shows the table that grants one of a skill's permissions to that skill alone. */
export function tableRemedy(
  skill: string,
  declared: Permissions = {},
  permission: Need["permission"],
): string | undefined {
  // Each key of a declaration starts with the name of its permission.
  const part = Object.entries(declared).filter(([key]) =>
    key.startsWith(permission)
  );
  if (part.length === 0) return undefined;
  return `To grant it to this skill alone, add to the operator's file (--config): [skills.${skill}] permissions = ${
    inlineTable(Object.fromEntries(part))
  }`;
}
