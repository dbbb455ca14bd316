import { readableSchema } from "../../types/portable_schema.ts";
import { quote, truncate } from "../../util/text.ts";
import { INSPECT } from "./definitions.ts";
import { fullInterfaceOf, grantsOf, inputSchemaOf } from "./describe_skill.ts";
import { errorResult, jsonResult, type ToolResult } from "./result.ts";
import { defineTool, type LookupContext, nearestTools } from "./tool.ts";

/** The arguments of `effector_inspect`. */
export interface InspectArguments {
  /** The skill to describe. Without it, skills are listed. */
  tool_name?: string;
}

const MAX_LISTED = 100;

export const inspectTool = defineTool(INSPECT, inspect);

function inspect(
  { tool_name }: InspectArguments,
  { access: { library, verdict } }: LookupContext,
): ToolResult {
  const listed = library.tools.slice(0, MAX_LISTED);
  const total = library.tools.length;
  if (!tool_name) {
    const available_tools = listed.map(({ name, description, contract }) => ({
      name,
      description: truncate(description, 100),
      hasInterface: contract !== undefined,
    }));
    return jsonResult({ available_tools, total });
  }

  const skill = library.findTool(tool_name);
  if (!skill) {
    const names = new Set([
      ...nearestTools(library, tool_name),
      ...listed.map(({ name }) => name),
    ]);
    return errorResult(`Tool ${quote(tool_name)} not found`, {
      available: [...names].slice(0, MAX_LISTED),
      total,
    });
  }
  return jsonResult({
    name: skill.name,
    description: skill.description,
    interface: fullInterfaceOf(skill),
    permissions: skill.permissions ?? null,
    metadata: skill.metadata ?? null,
    inputSchema: inputSchemaOf(skill),
    outputSchema: skill.output?.shape && readableSchema(skill.output.shape),
    grants: grantsOf(skill),
    ...verdict(skill),
  });
}
