import { LIMITS } from "../util/limits.ts";
import { findChains, reachableTypes } from "../search/find_chains.ts";
import { jsonResult, type ToolResult } from "./result.ts";
import { defineTool, type Directory, type Tool } from "./tool.ts";
import { typeHint } from "../search/type_hint.ts";

/** The arguments of `effector_compose`. */
export interface ComposeArguments {
  /** The type you have. Without it, the reply is an error. */
  from_type?: string;
  /** The type you want. Without it, the reply is an error. */
  to_type?: string;
  /** The most steps in a chain, up to 10. Default: 3. */
  max_depth?: number;
  /** How many chains to return. Default: 5. */
  limit?: number;
  /** Leaves out blocked skills. Default: false. */
  allowed_only?: boolean;
}

const MAX_REACHABLE = 100;
const TYPE_NAME = { type: "string", minLength: 1, maxLength: 1000 };

export const composeTool: Tool<Directory, ToolResult> = defineTool({
  name: "effector_compose",
  description:
    "Find chains of skills that turn one type into another, shortest first. Run one with effector_run.",
  inputSchema: {
    type: "object",
    properties: {
      from_type: {
        ...TYPE_NAME,
        description: "The type you have, such as CodeDiff",
      },
      to_type: {
        ...TYPE_NAME,
        description: "The type you want, such as Notification",
      },
      max_depth: {
        type: "integer",
        minimum: 1,
        maximum: LIMITS.chainLength,
        description: "The most steps in a chain (3)",
      },
      limit: {
        type: "integer",
        minimum: 1,
        maximum: 1000,
        description: "How many chains to return (5)",
      },
      allowed_only: {
        type: "boolean",
        description: "Leave out skills whose permissions are not granted",
      },
    },
    required: ["from_type", "to_type"],
  },
  annotations: { readOnlyHint: true },
}, compose);

function compose(
  args: ComposeArguments,
  { library, enforcer }: Directory,
): ToolResult {
  const {
    from_type = "",
    to_type = "",
    max_depth: maxDepth = 3,
    limit = 5,
    allowed_only,
  } = args;
  const from = from_type.trim();
  const to = to_type.trim();
  const isAllowed = enforcer.filter();
  const query = {
    from,
    to,
    maxDepth,
    limit,
    isUsable: allowed_only ? isAllowed : () => true,
  };

  const suggestions = findChains(library, query).chains.map((
    { skills, weight },
  ) => ({
    steps: skills.map((skill) => ({
      name: skill.name,
      version: skill.version ?? "0.0.0",
      input: skill.input?.name,
      output: skill.output?.name,
      allowed: isAllowed(skill),
    })),
    weight,
    chain: [
      from,
      ...skills.flatMap(({ name, output }) => [`[${name}]`, output?.name]),
    ].join(" → "),
  }));
  const reply = { inputType: from, outputType: to, suggestions };
  if (suggestions.length > 0) {
    return jsonResult({
      summary:
        `Found ${suggestions.length} composition path(s) from ${from} to ${to}`,
      ...reply,
    });
  }
  return jsonResult({
    summary:
      `No composition path found from ${from} to ${to} within ${maxDepth} steps${
        typeHint(library.catalog, from, to)
      }`,
    ...reply,
    reachableTypes: reachableTypes(library, query).slice(0, MAX_REACHABLE),
  });
}
