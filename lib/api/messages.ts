import type { ToolResult } from "../mcp/tools/result.ts";
import type { ToolDefinition } from "../mcp/tools/definitions.ts";

/** A JSON-RPC request, or without `id` a notification. */
export interface RpcRequest {
  /** `"2.0"`. It may be left out. */
  jsonrpc?: string;
  /** Echoed in the response. */
  id?: string | number | null;
  /** An MCP method, such as `tools/call`. */
  method: string;
  /** The method's parameters. */
  params?: unknown;
}

/**
 * A JSON-RPC response. It has `result` or `error`, never both. Both are typed
 * as present, so that a caller who knows the outcome needs no cast.
 */
export interface RpcResponse {
  /** Always `"2.0"`. */
  jsonrpc: "2.0";
  /** The request's id, or null if it had no valid one. */
  id: string | number | null;
  /** Present on success. */
  result: RpcResult;
  /** Present on failure. */
  error: { code: number; message: string; data: RefusalData };
}

/** The fields of all results. Each method returns only its own. */
export interface RpcResult extends ToolResult {
  /** From `initialize`. */
  protocolVersion: string;
  /** From `initialize`. */
  serverInfo: { name: string; version: string };
  /** From `initialize`. */
  capabilities: Record<string, unknown>;
  /** From `initialize`: how a model should use the server. */
  instructions: string;
  /** From `tools/list`. */
  tools: ToolDefinition[];
  /** From `prompts/list`. */
  prompts: { name: string; title?: string; description: string }[];
  /** From `prompts/get`. */
  messages: { role: "user"; content: { type: "text"; text: string } }[];
  /** From `resources/list`. */
  resources: { uri: string; name: string; mimeType?: string }[];
  /** From `resources/read`. */
  contents: { uri: string; mimeType: string; text?: string; blob?: string }[];
  /** From any list that has another page. */
  nextCursor?: string;
}

/** The data of a refusal. Each kind has only its own fields. */
export interface RefusalData {
  /** Which kind it is. */
  code: "EFFECTOR_VALIDATION_ERROR" | "EFFECTOR_PERMISSION_DENIED";
  /** Validation: which value was wrong. */
  direction: "input" | "output";
  /** Validation: the type it should have had. */
  typeName: string;
  /** Validation: the paths of the missing fields. */
  missingFields: string[];
  /** Validation: every problem. */
  errors: string[];
  /** Permission: what is not granted. */
  denied: { permission: string; reason: string }[];
}
