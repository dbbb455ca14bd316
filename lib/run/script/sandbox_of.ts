import { createHash } from "node:crypto";
import { type Caller, OPERATOR } from "../../policy/caller.ts";
import type { Enforcer } from "../../policy/permissions/enforcer.ts";
import { needsOf, pathsOf } from "../../policy/permissions/needs.ts";
import { identityOf, type Skill } from "../../skills/skill.ts";
import { networkOf } from "../network_of.ts";
import type { RunRequest } from "./messages.ts";

/**
 * Whose code a run is: the skill's own, the agent's with what `agent-code`
 * lends it of that skill, or the agent's with nothing.
 */
export type Author = "skill" | "lent" | "agent";

/** Nothing is lent to code that names several skills, whose files could use it too. */
export function authorOf(skills: readonly Skill[], declared: boolean): Author {
  if (declared) return "skill";
  return skills.length === 1 && skills[0].table?.agentCode ? "lent" : "agent";
}

/**
 * A file in a home folder or in `/tmp` can make the next run do anything, so
 * code that holds a grant shares neither with code that lacks it.
 */
export function foldersOf(
  caller: Caller,
  skill: Skill | undefined,
  author: Author,
): Pick<RunRequest, "home" | "tmp"> {
  const who = caller === OPERATOR ? null : caller.name;
  const home = nameOf([who, skill && identityOf(skill.location), author]);
  const holdsGrant = author === "lent" || author === "skill" &&
      (skill?.table?.env !== undefined ||
        needsOf(skill?.permissions).some(({ kind }) =>
          kind !== "run" && kind !== "sys"
        ));
  return { home, tmp: holdsGrant ? home : nameOf([who]) };
}

/** The grants of a run, and the sandbox that they put it in. */
export async function sandboxOf(
  caller: Caller,
  skill: Skill | undefined,
  author: Author,
  enforcer: Enforcer,
): Promise<
  Pick<RunRequest, "home" | "tmp" | "rules" | "env" | "read" | "write">
> {
  const own = author === "skill" ? skill : undefined;
  const lender = author === "agent" ? undefined : skill;
  const needs = needsOf(own?.permissions);
  return {
    ...foldersOf(caller, skill, author),
    rules: lender ? await networkOf(lender) : { hosts: [], deniedPorts: [] },
    env: { ...own && enforcer.variables(own), ...lender?.table?.env },
    read: pathsOf(needs, "read"),
    write: pathsOf(needs, "write"),
  };
}

function nameOf(owner: unknown): string {
  return createHash("sha256").update(JSON.stringify(owner)).digest("hex")
    .slice(0, 32);
}
