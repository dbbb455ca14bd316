import type { CallContext } from "../../run/context.ts";
import { hasRunner } from "../../run/runner.ts";
import type { Skill } from "../../skills/skill.ts";
import { MAX_DESCRIPTION } from "../../skills/specification.ts";
import { withOneType } from "../../types/one_type.ts";
import { portableOutputSchema } from "../../types/portable_schema.ts";
import type { JsonObject } from "../../util/json.ts";
import { memoize } from "../../util/memoize.ts";
import { truncate } from "../../util/text.ts";
import {
  builtInDefinitions,
  type ObjectSchema,
  type ToolDefinition,
} from "../tools/definitions.ts";
import { inputSchemaOf } from "../tools/describe_skill.ts";
import { builtInAnnotations, skillAnnotations } from "./annotations.ts";
import { listsSkills } from "./lists_skills.ts";
import { paginate } from "./paginate.ts";
import { cursorParam } from "./params.ts";

type Context = Pick<CallContext, "settings" | "runners" | "access">;

const PAGE_SIZE = 2000;
const listedSkills = ({ settings, access }: Context): readonly Skill[] =>
  listsSkills(settings, access.library) ? access.library.tools : [];
const schemaLength = memoize((schema: JsonObject) =>
  JSON.stringify(schema).length
);

const builtInsOf = (context: Context): ToolDefinition[] =>
  builtInDefinitions(context.settings).map((definition) => ({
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
    lengthOf: ({ title = "", description, inputSchema, outputSchema }) =>
      title.length + description.length + schemaLength(inputSchema) +
      (outputSchema ? schemaLength(outputSchema) : 0),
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
