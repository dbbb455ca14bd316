/** MCP's hints about a tool, by which clients decide whether to ask the user first. */

import type { CallContext } from "../../run/context.ts";
import { isDenoSkill } from "../../run/typescript/confinement.ts";
import { hasRunner } from "../../run/runner.ts";
import type { Skill } from "../../skills/skill.ts";
import {
  READ_ONLY,
  RUN,
  SCRIPT_OR_CODE,
  type ToolDefinition,
} from "../tools/definitions.ts";
import { workflowOf } from "../../workflows/steps.ts";

type Context = Pick<CallContext, "settings" | "runners" | "access">;
type Annotations = ToolDefinition["annotations"];

/** What is run: a skill's code, or one of its scripts. */
interface Program {
  readonly skill: Skill;
  /** In the sandbox, it can write to the workspace with no grant. */
  readonly isScript: boolean;
}

export function skillAnnotations(context: Context, skill: Skill): Annotations {
  return {
    ...hintsFor(programsOf(context, skill)),
    ...skill.contract?.extras.idempotent === true && { idempotentHint: true },
  };
}

/** A tool that runs skills can do whatever any of the caller's skills can. */
export function builtInAnnotations(
  context: Context,
  { name, annotations }: ToolDefinition,
): Annotations {
  if (name !== RUN.name && name !== SCRIPT_OR_CODE.name) return annotations;
  const { scripts, install } = context.settings;
  const programs = context.access.library.tools.flatMap((skill) => [
    ...name === RUN.name ? programsOf(context, skill) : [],
    ...scripts ? [{ skill, isScript: true }] : [],
  ]);
  return {
    ...hintsFor(programs, Boolean(scripts)),
    // The names of the packages that code asks for reach an index.
    ...install && name !== RUN.name && { openWorldHint: true },
  };
}

function programsOf({ runners, access }: Context, skill: Skill): Program[] {
  const named = (names: readonly string[] = []): Skill[] =>
    names.flatMap((name) => access.library.findTool(name) ?? []);
  const workflow = workflowOf(skill);
  return [
    ...[skill, ...named(workflow?.calls)]
      .filter((skill) => skill.entry && hasRunner(runners, skill))
      .map((skill) => ({ skill, isScript: !isDenoSkill(skill) })),
    ...named(workflow?.scripts).map((skill) => ({ skill, isScript: true })),
  ];
}

function hintsFor(programs: readonly Program[], writes = false): Annotations {
  const reachesOut = programs.some(({ skill: { permissions }, isScript }) =>
    permissions?.network || (!isScript && permissions?.subprocess)
  );
  // What is sent to a host can change anything there.
  const changes = writes || reachesOut ||
    programs.some(({ skill: { permissions }, isScript }) =>
      isScript || permissions?.filesystem?.includes("write")
    );
  return changes
    ? { readOnlyHint: false, destructiveHint: true, openWorldHint: reachesOut }
    : { ...READ_ONLY };
}
