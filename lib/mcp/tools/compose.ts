import {
  findChains,
  MAX_WORK,
  reachableTypes,
} from "../../search/find_chains.ts";
import { typeGraphOf } from "../../search/type_graph.ts";
import { typeHint } from "../../search/type_hint.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import { runOrDefer } from "../../util/pace.ts";
import { count } from "../../util/text.ts";
import { COMPOSE } from "./definitions.ts";
import { jsonResult, type ToolResult } from "./result.ts";
import { defineTool, type Directory, type Tool } from "./tool.ts";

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
const CUT = `. The search was cut at its limit of ${
  count(MAX_WORK, "link")
}, so there may be more. Narrow the types, or lower max_depth`;

export const composeTool: Tool<Directory, Answer<ToolResult>> = defineTool(
  COMPOSE,
  (args: ComposeArguments, context: Directory) =>
    mapAnswer(
      runOrDefer(typeGraphOf(context.access.library.tools)),
      () => compose(args, context),
    ),
);

function compose(
  args: ComposeArguments,
  { access: { library, isAllowed } }: Directory,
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
  const query = {
    from,
    to,
    maxDepth,
    limit,
    isUsable: allowed_only ? isAllowed : () => true,
  };

  const { chains, cut } = findChains(library, query);
  const suggestions = chains.map((
    { skills, weight },
  ) => ({
    steps: skills.map((skill) => ({
      name: skill.name,
      // With this, `effector_run` takes the steps as they are.
      skill: skill.name,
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
        `Found ${suggestions.length} composition path(s) from ${from} to ${to}${
          cut ? CUT : ""
        }`,
      ...reply,
      ...cut && { cut },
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
