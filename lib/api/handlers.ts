/** Three built-in tools for embedders who keep their own map of skills. */

import { type ComposeArguments, composeTool } from "../mcp/tools/compose.ts";
import {
  COMPOSE,
  DISCOVER,
  INSPECT,
  type ToolDefinition,
} from "../mcp/tools/definitions.ts";
import { type DiscoverArguments, discoverTool } from "../mcp/tools/discover.ts";
import { type InspectArguments, inspectTool } from "../mcp/tools/inspect.ts";
import type { ToolResult } from "../mcp/tools/result.ts";
import type { LookupContext } from "../mcp/tools/tool.ts";
import {
  createPermissionEnforcer,
  type PermissionEnforcer,
} from "./permission_enforcer.ts";
import { fromToolMap, type ToolEntry } from "./tool_map.ts";

/** The definition of `effector_discover`. */
export const DISCOVER_TOOL: ToolDefinition = structuredClone(DISCOVER);
/** The definition of `effector_compose`. */
export const COMPOSE_TOOL: ToolDefinition = structuredClone(COMPOSE);
/** The definition of `effector_inspect`. */
export const INSPECT_TOOL: ToolDefinition = structuredClone(INSPECT);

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
  return discoverTool.run(args, contextFor(toolMap, enforcer)) as ToolResult;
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
  return composeTool.run(args, contextFor(toolMap, enforcer)) as ToolResult;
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
  return inspectTool.run(args, contextFor(toolMap, enforcer));
}

/** With `cannotWait`, these tools never defer their answer. */
function contextFor(
  toolMap: ReadonlyMap<string, ToolEntry>,
  enforcer = createPermissionEnforcer(),
): LookupContext {
  const verdict: LookupContext["access"]["verdict"] = ({ name, permissions }) =>
    enforcer.check(name, permissions);
  return {
    cannotWait: true,
    access: {
      library: fromToolMap(toolMap),
      verdict,
      isAllowed: (skill) => verdict(skill).allowed,
    },
  };
}
