import {
  findChains,
  MAX_WORK,
  reachableTypes,
} from "../../search/find_chains.ts";
import { typeGraphOf } from "../../search/type_graph.ts";
import { typeHint } from "../../types/assignability.ts";
import { type Answer, mapAnswer } from "../../util/answer.ts";
import { runNow, runOrDefer } from "../../util/pace.ts";
import { count } from "../../util/text.ts";
import { COMPOSE } from "./definitions.ts";
import { jsonResult, type ToolResult } from "./result.ts";
import { defineTool, type LookupContext } from "./tool.ts";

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
const LIMIT = count(MAX_WORK, "link");
const CUT =
  `. The search was cut at its limit of ${LIMIT}, so there may be more. Narrow the types, or lower max_depth`;

export const composeTool = defineTool(COMPOSE, compose);

function compose(
  args: ComposeArguments,
  context: LookupContext,
): Answer<ToolResult> {
  const building = typeGraphOf(context.access.library.tools);
  const graph = context.cannotWait ? runNow(building) : runOrDefer(building);
  return mapAnswer(graph, () => suggestChains(args, context));
}

function suggestChains(
  args: ComposeArguments,
  { access: { library, isAllowed } }: LookupContext,
): ToolResult {
  const { max_depth: maxDepth = 3, limit = 5 } = args;
  const from = args.from_type?.trim() ?? "";
  const to = args.to_type?.trim() ?? "";
  const isUsable = args.allowed_only ? isAllowed : () => true;
  const query = { from, to, maxDepth, limit, isUsable };

  const { chains, cut } = findChains(library, query);
  const suggestions = chains.map(({ skills, weight }) => ({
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
    chain: [from, ...skills.map((it) => `[${it.name}] → ${it.output?.name}`)]
      .join(" → "),
  }));
  const reply = { inputType: from, outputType: to, suggestions };
  const ends = `from ${from} to ${to}`;
  if (chains.length > 0) {
    const summary = `Found ${chains.length} composition path(s) ${ends}`;
    if (cut) return jsonResult({ summary: summary + CUT, ...reply, cut });
    return jsonResult({ summary, ...reply });
  }
  const hint = typeHint(library.catalog, from, to);
  return jsonResult({
    summary:
      `No composition path found ${ends} within ${maxDepth} steps${hint}`,
    ...reply,
    reachableTypes: reachableTypes(library, query).slice(0, MAX_REACHABLE),
  });
}
