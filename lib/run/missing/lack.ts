/** The one way to say what is missing. `doctor`, `add`, `allow`, `check`, a skill's reply and a run's notes all show these. */

import {
  allowCommand,
  type Audience,
  type Grant,
} from "../../policy/grants.ts";
import type { Skill } from "../../skills/skill.ts";

export interface Lack {
  /** A sentence without its full stop. */
  readonly what: string;
  /** What to do, where no command can. */
  readonly fix?: string;
  /** What the user can paste into a terminal. */
  readonly command?: string;
  /** What that command grants, so that the user can be asked instead. */
  readonly offer?: {
    readonly skill: string;
    readonly grants: readonly Grant[];
    /** How the skill's files would name a package: by its module. */
    readonly word?: string;
  };
  /** The settings ask for it. Otherwise they only do not grant it, or an example uses it. */
  readonly isNeeded?: boolean;
}

/** The part of a lack that `allow` mends. */
export function fixByGranting(
  audience: Audience,
  skill: Skill,
  grants: readonly Grant[],
): Pick<Lack, "command" | "offer"> {
  return {
    command: allowCommand(audience, skill, grants),
    offer: { skill: skill.name, grants },
  };
}

/** What to do, for the person at a terminal. */
export function fixOf({ fix, command }: Lack): string {
  return [fix, command && `Run: ${command}`].filter(Boolean).join(" ");
}

/** All of it, for an agent. */
export function noteOf({ what, fix, command }: Lack): string {
  return [`${what}.`, fix, command && askUserToRun(command)].filter(Boolean)
    .join(" ");
}

export function askUserToRun(command: string): string {
  return `Ask the user to run this in their own terminal: ${command}`;
}
