/**
 * Serves skill folders over MCP, with typed calls and checked permissions.
 * Run this module for the command line, or import it for the API.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { createGuardedServer } from "@x/effector-serve";
 *
 * const server = await createGuardedServer("./skills");
 * const { result } = server.handleRequest({ id: 1, method: "tools/list" });
 * assert.ok(result.tools.some(({ name }) => name === "code-review"));
 * ```
 *
 * @module
 */

export {
  createGuardedServer,
  type GuardedServer,
  type ServerOptions,
  startGuardedServer,
} from "./lib/api/guarded_server.ts";
export {
  COMPOSE_TOOL,
  DISCOVER_TOOL,
  handleCompose,
  handleDiscover,
  handleInspect,
  INSPECT_TOOL,
} from "./lib/api/handlers.ts";
export type {
  RefusalData,
  RpcRequest,
  RpcResponse,
  RpcResult,
} from "./lib/api/messages.ts";
export {
  createPermissionEnforcer,
  type PermissionEnforcer,
  type PermissionOptions,
} from "./lib/api/permission_enforcer.ts";
export type { ToolEntry, ToolInterface, ToolMap } from "./lib/api/tool_map.ts";
export type { Permissions } from "./lib/skills/permissions/declaration.ts";
export type { Denial, Verdict } from "./lib/policy/permissions/enforcer.ts";
export type { ServingOptions } from "./lib/policy/config/options.ts";
export type { Diagnostic } from "./lib/skills/diagnostic.ts";
export {
  createTelemetry,
  type OutcomeStatus,
  type RecordedEvent,
  type Telemetry,
  type TelemetryEvent,
  type TelemetryOptions,
  type TelemetryStats,
  type TelemetryTotals,
} from "./lib/run/observers/telemetry.ts";
export type { ComposeArguments } from "./lib/mcp/tools/compose.ts";
export type { DiscoverArguments } from "./lib/mcp/tools/discover.ts";
export type { InspectArguments } from "./lib/mcp/tools/inspect.ts";
export type { TextContent, ToolResult } from "./lib/mcp/tools/result.ts";
export type {
  ObjectSchema,
  ToolDefinition,
} from "./lib/mcp/tools/definitions.ts";

if (import.meta.main) await import("./main.ts");
