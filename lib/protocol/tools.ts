/** `tools/list` and `tools/call`. */

import { attempt, type Eventually, then } from "../util/eventually.ts";
import type { JsonObject } from "../util/json.ts";
import { memoize } from "../util/memoize.ts";
import type { Skill } from "../skills/skill.ts";
import { nearest } from "../util/spelling.ts";
import { truncate } from "../util/text.ts";
import { BUILT_IN_TOOLS } from "../tools/built_in_tools.ts";
import { inputSchemaOf } from "../tools/describe_skill.ts";
import type { AnyContent, ToolResult } from "../tools/result.ts";
import { Refusal } from "../tools/rpc_error.ts";
import type {
  ObjectSchema,
  ToolContext,
  ToolDefinition,
} from "../tools/tool.ts";
import { portableOutputSchema } from "../types/portable_schema.ts";
import { authorize, callSkill, recorded } from "./call_skill.ts";
import { accessOf, type Core, type RequestContext } from "./core.ts";
import { paginate } from "./paginate.ts";
import {
  argumentsParam,
  cursorParam,
  invalidParams,
  textParam,
} from "./params.ts";

const PAGE_SIZE = 2000;
const builtIns = (): ToolDefinition[] =>
  [...BUILT_IN_TOOLS.values()].map(({ definition }) => definition);
const listedSkills = ({ settings, library }: Core): readonly Skill[] =>
  settings.tools === "all" ? library.tools : [];
const schemaLength = memoize((schema: JsonObject) =>
  JSON.stringify(schema).length
);

/** Every tool, on one page. */
export function allTools(core: Core): ToolDefinition[] {
  return [
    ...builtIns(),
    ...listedSkills(core).map((skill) => definitionOf(core, skill)),
  ];
}

export function listTools(core: Core, params: JsonObject): JsonObject {
  const cursor = cursorParam(params);
  const { entries, more } = paginate(listedSkills(core), {
    cursor,
    size: PAGE_SIZE,
    entriesOf: (skill) => [definitionOf(core, skill)],
    lengthOf: ({ title = "", description, inputSchema, outputSchema }) =>
      title.length + description.length + schemaLength(inputSchema) +
      (outputSchema ? schemaLength(outputSchema) : 0),
  });
  return { tools: cursor ? entries : [...builtIns(), ...entries], ...more };
}

function definitionOf({ sandbox }: Core, skill: Skill): ToolDefinition {
  const { name, title, description, entry, output, contract } = skill;
  // Portable schemas are objects with properties by construction.
  const definition: ToolDefinition = {
    name,
    description,
    inputSchema: inputSchemaOf(skill) as ObjectSchema,
  };
  if (title !== name) definition.title = title;
  if (sandbox && entry && output?.shape) {
    definition.outputSchema = portableOutputSchema(
      output.shape,
    ) as ObjectSchema;
  }
  if (contract?.extras.idempotent === true) {
    definition.annotations = { idempotentHint: true };
  }
  return definition;
}

export function callTool(
  core: Core,
  params: JsonObject,
  request: RequestContext,
): Eventually<ToolResult<AnyContent>> {
  const name = textParam(params, "name");
  const args = argumentsParam(params);
  const context = toolContext(core, request);
  return attempt(() => {
    const skill = context.library.findTool(name);
    const builtIn = BUILT_IN_TOOLS.get(name);
    if (builtIn) return recorded(core, name, () => builtIn.run(args, context));
    if (skill) return then(context.call(skill, args), ({ result }) => result);
    const near = nearest(name, [
      ...BUILT_IN_TOOLS.keys(),
      ...context.library.tools.map((tool) => tool.name),
    ]);
    const hint = near.length > 0
      ? `Did you mean: ${near.join(", ")}?`
      : "Search with effector_discover.";
    throw invalidParams(`Unknown tool: ${truncate(name, 200)}. ${hint}`, {
      nearest: near,
    });
  }, (error) => {
    if (error instanceof Refusal && core.settings.errors === "tool") {
      return error.toResult();
    }
    throw error;
  });
}

function toolContext(core: Core, request: RequestContext): ToolContext {
  const access = accessOf(core);
  return {
    library: access.library,
    isVisible: access.isVisible,
    enforcer: core.enforcer,
    authorize: (skill) => authorize(core, skill),
    call: (skill, input) => callSkill(core, access, skill, input, request),
    progress: (progress, total, message) =>
      request.onProgress?.({ progress, total, message }),
  };
}
