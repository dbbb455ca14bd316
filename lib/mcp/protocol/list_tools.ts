/** `tools/list`, with the annotations by which clients decide whether to ask the user first. */

import { declaredPaths } from "../../policy/permissions/needs.ts";
import type { CallContext } from "../../run/context.ts";
import { hasRunner, isDenoSkill } from "../../run/runner.ts";
import type { Skill } from "../../skills/skill.ts";
import { MAX_DESCRIPTION } from "../../skills/specification.ts";
import { withOneType } from "../../types/one_type.ts";
import { portableOutputSchema } from "../../types/portable_schema.ts";
import type { JsonObject } from "../../util/json.ts";
import { truncate } from "../../util/text.ts";
import { workflowOf } from "../../workflows/steps.ts";
import {
  builtInDefinitions,
  type ObjectSchema,
  READ_ONLY,
  RUN,
  SCRIPT_OR_CODE,
  type ToolDefinition,
  VALIDATE,
} from "../tools/definitions.ts";
import { inputSchemaOf } from "../tools/describe_skill.ts";
import { hasUseForRun, listsSkills } from "./initialize.ts";
import { cursorParam, paginate } from "./paginate.ts";

type Context = Pick<CallContext, "settings" | "runners" | "access" | "scripts">;

const PAGE_SIZE = 2000;
const listedSkills = ({ settings, access }: Context): readonly Skill[] =>
  listsSkills(settings, access.library) ? access.library.tools : [];
function isOfUse(
  { settings, access: { library } }: Context,
  { name }: ToolDefinition,
): boolean {
  if (name === RUN.name) return hasUseForRun(settings, library);
  return name !== VALIDATE.name || !settings.isCommand ||
    library.tools.some(({ input, output }) => input ?? output);
}

const builtInsOf = (context: Context): ToolDefinition[] =>
  builtInDefinitions(context).filter((definition) =>
    isOfUse(context, definition)
  ).map((definition) => ({
    ...definition,
    inputSchema: withOneType(definition.inputSchema) as ObjectSchema,
    annotations: builtInAnnotations(context, definition),
  }));

/** Every tool, on one page. */
export function allTools(context: Context): ToolDefinition[] {
  return [
    ...builtInsOf(context),
    ...listedSkills(context).map((skill) => definitionOf(context, skill)),
  ];
}

export function listTools(context: Context, params: JsonObject): JsonObject {
  const cursor = cursorParam(params);
  const { entries, more } = paginate(listedSkills(context), {
    cursor,
    size: PAGE_SIZE,
    entriesOf: (skill) => [definitionOf(context, skill)],
  });
  return {
    tools: cursor ? entries : [...builtInsOf(context), ...entries],
    ...more,
  };
}

function definitionOf(context: Context, skill: Skill): ToolDefinition {
  const { shortName: name = skill.name, title, description, output } = skill;
  // Portable schemas are objects with properties by construction.
  const definition: ToolDefinition = {
    name,
    // Some model APIs refuse a whole request over one longer description.
    description: truncate(description, MAX_DESCRIPTION),
    inputSchema: inputSchemaOf(skill) as ObjectSchema,
    annotations: skillAnnotations(context, skill),
  };
  if (title !== name) definition.title = title;
  if (output?.shape && givesOutput(context, skill)) {
    definition.outputSchema = portableOutputSchema(
      output.shape,
    ) as ObjectSchema;
  }
  return definition;
}

/** A client refuses instructions from a tool that has an output schema. */
function givesOutput({ runners, access }: Context, skill: Skill): boolean {
  const steps = skill.workflow?.calls.map(access.library.findTool) ?? [];
  return [skill, ...steps].every((skill) => skill && hasRunner(runners, skill));
}

type Annotations = ToolDefinition["annotations"];

/** What is run: a skill's code, or one of its scripts. */
interface Program {
  readonly skill: Skill;
  /** In the sandbox, it can write to the workspace with no grant. */
  readonly isScript: boolean;
}

function skillAnnotations(context: Context, skill: Skill): Annotations {
  return {
    ...hintsFor(programsOf(context, skill)),
    ...skill.contract?.extras.idempotent === true && { idempotentHint: true },
  };
}

/** A tool that runs skills can do whatever any of the caller's skills can. */
function builtInAnnotations(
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
    // Installing a package sends its name to a registry.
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
  const isOpenWorld = programs.some(({ skill: { permissions }, isScript }) =>
    permissions?.network || (!isScript && permissions?.subprocess)
  );
  // A request to a host may change data there, so it is not read-only.
  const changes = writes || isOpenWorld ||
    programs.some(({ skill: { permissions }, isScript }) =>
      isScript || declaredPaths(permissions, "write").length > 0
    );
  return changes
    ? { readOnlyHint: false, destructiveHint: true, openWorldHint: isOpenWorld }
    : { ...READ_ONLY };
}
