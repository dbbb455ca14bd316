import { isString, parseJson } from "../util/json.ts";
import { didYouMean } from "../util/spelling.ts";
import { quote } from "../util/text.ts";
import { validate } from "../types/validate.ts";
import { errorResult, jsonResult, type ToolResult } from "./result.ts";
import { defineTool, type Directory, type Tool, unknownSkill } from "./tool.ts";

interface ValidateArguments {
  type: string;
  value: unknown;
  skill?: string;
}

export const validateTool: Tool<Directory, ToolResult> = defineTool({
  name: "effector_validate",
  description:
    "Check a value against a type. Use it on what you produced from a skill's instructions, before you pass it on.",
  inputSchema: {
    type: "object",
    properties: {
      type: {
        type: "string",
        description: "The type's name, such as ReviewReport",
      },
      value: { description: "The JSON object to check" },
      skill: {
        type: "string",
        description: "Use the type as this skill defines it",
      },
    },
    required: ["type", "value"],
  },
  annotations: { readOnlyHint: true },
}, validateValue);

function validateValue(
  { type, value, skill: name }: ValidateArguments,
  { library }: Directory,
): ToolResult {
  const skill = name ? library.findTool(name) : undefined;
  if (name && !skill) return unknownSkill(library, name);
  const own = [skill?.output, skill?.input].find((candidate) =>
    candidate?.name === type
  );
  const [meant, rival] = own ? [own] : library.catalog.lookup(type);
  if (!meant.shape) {
    return errorResult(
      `Unknown type ${quote(type)}.${didYouMean(type, library.catalog.names)}`,
    );
  }
  if (rival && !meant.identity) {
    return errorResult(
      `Skills define ${quote(type)} differently. Name the skill that you mean.`,
    );
  }
  return jsonResult({
    ...validate(meant, isString(value) ? parseJson(value) ?? value : value),
  });
}
