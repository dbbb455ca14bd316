/** Three built-in tools for embedders who keep their own map of skills. */

import { type ComposeArguments, composeTool } from "../mcp/tools/compose.ts";
import type { ToolDefinition } from "../mcp/tools/definitions.ts";
import { type DiscoverArguments, discoverTool } from "../mcp/tools/discover.ts";
import { type InspectArguments, inspectTool } from "../mcp/tools/inspect.ts";
import type { ToolResult } from "../mcp/tools/result.ts";
import type { Directory } from "../mcp/tools/tool.ts";
import { rankByWordsAtOnce } from "../search/rank_by_words.ts";
import { typeGraphOf } from "../search/type_graph.ts";
import { type Answer, isDeferred } from "../util/answer.ts";
import { runNow } from "../util/pace.ts";
import {
  createPermissionEnforcer,
  type PermissionEnforcer,
} from "./permission_enforcer.ts";
import { fromToolMap, type ToolEntry } from "./tool_map.ts";

/** The definition of `effector_discover`. */
export const DISCOVER_TOOL: ToolDefinition = structuredClone(
  discoverTool.definition,
);
/** The definition of `effector_compose`. */
export const COMPOSE_TOOL: ToolDefinition = structuredClone(
  composeTool.definition,
);
/** The definition of `effector_inspect`. */
export const INSPECT_TOOL: ToolDefinition = structuredClone(
  inspectTool.definition,
);

/**
 * Finds skills by words, type or name. `enforcer` decides each `allowed`.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { handleDiscover } from "@x/effector-serve";
 *
 * const tools = new Map([["lint", { _interface: { output: "LintReport" } }]]);
 * const reply = handleDiscover({ output_type: "*Report" }, tools);
 * assert.equal(JSON.parse(reply.content[0].text).matches[0].name, "lint");
 * ```
 */
export function handleDiscover(
  args: DiscoverArguments | undefined,
  toolMap: ReadonlyMap<string, ToolEntry>,
  enforcer?: PermissionEnforcer,
): ToolResult {
  return finished(discoverTool.run(args, directoryOf(toolMap, enforcer)));
}

/**
 * Finds chains of skills from one type to another.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { handleCompose } from "@x/effector-serve";
 *
 * const tools = new Map([
 *   ["fetch", { _interface: { input: "URL", output: "String" } }],
 *   ["digest", { _interface: { input: "String", output: "Summary" } }],
 * ]);
 * const reply = handleCompose({ from_type: "URL", to_type: "Summary" }, tools);
 * assert.equal(
 *   JSON.parse(reply.content[0].text).suggestions[0].chain,
 *   "URL → [fetch] → String → [digest] → Summary",
 * );
 * ```
 */
export function handleCompose(
  args: ComposeArguments | undefined,
  toolMap: ReadonlyMap<string, ToolEntry>,
  enforcer?: PermissionEnforcer,
): ToolResult {
  const directory = directoryOf(toolMap, enforcer);
  runNow(typeGraphOf(directory.access.library.tools));
  return finished(composeTool.run(args, directory));
}

/**
 * Describes one skill, or lists skills.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { handleInspect } from "@x/effector-serve";
 *
 * const tools = new Map([["post", { _permissions: { network: true } }]]);
 * const reply = handleInspect({ tool_name: "post" }, tools);
 * assert.equal(JSON.parse(reply.content[0].text).allowed, false);
 * ```
 */
export function handleInspect(
  args: InspectArguments | undefined,
  toolMap: ReadonlyMap<string, ToolEntry>,
  enforcer?: PermissionEnforcer,
): ToolResult {
  return inspectTool.run(args, directoryOf(toolMap, enforcer));
}

/** These tools defer only to build an index, which is built at once here. */
function finished(answer: Answer<ToolResult>): ToolResult {
  if (isDeferred(answer)) throw new Error("The tool could not answer at once.");
  return answer;
}

function directoryOf(
  toolMap: ReadonlyMap<string, ToolEntry>,
  enforcer = createPermissionEnforcer(),
): Directory {
  const verdict: Directory["access"]["verdict"] = ({ name, permissions }) =>
    enforcer.check(name, permissions);
  return {
    rank: rankByWordsAtOnce,
    access: {
      library: fromToolMap(toolMap),
      verdict,
      isAllowed: (skill) => verdict(skill).allowed,
    },
  };
}
