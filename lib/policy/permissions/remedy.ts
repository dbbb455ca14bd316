/** The words of a refusal: what a skill needs, and how the operator can grant it. */

import {
  inlineTable,
  type Permissions,
} from "../../skills/permissions/declaration.ts";
import type { GrantTable } from "../../skills/permissions/grant_table.ts";
import { shellWord } from "../../util/text.ts";
import { denoGrant } from "./deno_grant.ts";
import {
  declaredPaths,
  denoFlags,
  type Need,
  withoutSupplied,
} from "./needs.ts";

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

/** The table of the operator's file that grants a skill what it declares. */
export function tableFor(
  skill: string,
  declared: Permissions,
  table: GrantTable | undefined,
): string {
  const { secrets: _label, ...needed } = withoutSupplied(declared, table);
  // In the operator's file, a relative path would start from another folder.
  if (needed.filesystem?.length) {
    needed.filesystemPaths = [...new Set(declaredPaths(declared))];
  }
  const isOn = ([, value]: [string, unknown]): boolean =>
    Array.isArray(value) ? value.length > 0 : value === true;
  const permissions = Object.fromEntries(Object.entries(needed).filter(isOn));
  const note = table
    ? " # The file has this table already, so replace its permissions."
    : "";
  return `[skills.${skill}]${note}\npermissions = ${inlineTable(permissions)}`;
}
