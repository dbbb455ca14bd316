/** The words of a refusal: what a skill needs, and how the operator can grant it. */

import { shellWord } from "../../util/text.ts";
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
