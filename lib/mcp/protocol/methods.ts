import type { Answer } from "../../util/answer.ts";
import type { JsonObject } from "../../util/json.ts";
import { truncate } from "../../util/text.ts";
import { callTool } from "./call_tool.ts";
import type { Core, RequestContext } from "./core.ts";
import { dispatch, type Method } from "./dispatch.ts";
import { getPrompt } from "./get_prompt.ts";
import { OPENING_METHODS } from "./opening_methods.ts";
import {
  listResources,
  listResourceTemplates,
  readResource,
} from "./resources.ts";
import { RPC, RpcError } from "./rpc_error.ts";

const METHODS = new Map<string, Method>([
  ...OPENING_METHODS,
  ...Object.entries<Method>({
    "tools/call": callTool,
    "prompts/get": getPrompt,
    "resources/list": listResources,
    "resources/templates/list": listResourceTemplates,
    "resources/read": readResource,
    // A prompt's arguments are free text, and logs go to stderr at any level.
    "completion/complete": () => ({ completion: { values: [] } }),
    "logging/setLevel": () => ({}),
  }),
]);

/**
 * Gives the result of any MCP request, or the work that yields it.
 *
 * @throws {RpcError} and nothing else.
 */
export function callMethod(
  core: Core,
  name: string,
  params: JsonObject,
  request: RequestContext,
): Answer<object> {
  const method = METHODS.get(name);
  if (method) return dispatch(core, name, method, params, request);
  throw new RpcError(
    RPC.methodNotFound,
    `Method not found: ${truncate(name, 200)}`,
  );
}
