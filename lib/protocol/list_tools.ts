import type { CallContext } from "../calls/context.ts";
import type { Skill } from "../skills/skill.ts";
import {
  builtInDefinitions,
  type ObjectSchema,
  type ToolDefinition,
} from "../tools/definitions.ts";
import { inputSchemaOf } from "../tools/describe_skill.ts";
import { portableOutputSchema } from "../types/portable_schema.ts";
import type { JsonObject } from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import { paginate } from "./paginate.ts";
import { cursorParam } from "./params.ts";

type Context = Pick<CallContext, "settings" | "runners" | "access">;

const PAGE_SIZE = 2000;
const listedSkills = ({ settings, access }: Context): readonly Skill[] =>
  settings.tools === "all" ? access.library.tools : [];
const schemaLength = memoize((schema: JsonObject) =>
  JSON.stringify(schema).length
);

/** Every tool, on one page. */
export function allTools(context: Context): ToolDefinition[] {
  return [
    ...builtInDefinitions(context.settings),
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
    tools: cursor
      ? entries
      : [...builtInDefinitions(context.settings), ...entries],
    ...more,
  };
}

function definitionOf({ runners }: Context, skill: Skill): ToolDefinition {
  const { name, title, description, output, contract } = skill;
  // Portable schemas are objects with properties by construction.
  const definition: ToolDefinition = {
    name,
    description,
    inputSchema: inputSchemaOf(skill) as ObjectSchema,
  };
  if (title !== name) definition.title = title;
  if (output?.shape && runners.some(({ accepts }) => accepts(skill))) {
    definition.outputSchema = portableOutputSchema(
      output.shape,
    ) as ObjectSchema;
  }
  if (contract?.extras.idempotent === true) {
    definition.annotations = { idempotentHint: true };
  }
  return definition;
}
