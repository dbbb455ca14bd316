import { attempt, type Eventually } from "../util/eventually.ts";
import type { JsonObject } from "../util/json.ts";
import { log } from "../util/log.ts";
import { FileError } from "../skills/files/files.ts";
import { messageOf, truncate } from "../util/text.ts";
import { RPC, RpcError } from "../tools/rpc_error.ts";
import type { Core, RequestContext } from "./core.ts";
import { initialize } from "./initialize.ts";
import { getPrompt, listPrompts } from "./prompts.ts";
import {
  listResources,
  listResourceTemplates,
  readResource,
} from "./resources.ts";
import { callTool, listTools } from "./tools.ts";

type Method = (
  core: Core,
  params: JsonObject,
  request: RequestContext,
) => Eventually<object>;

const METHODS = new Map<string, Method>(Object.entries({
  "initialize": initialize,
  "ping": () => ({}),
  "tools/list": listTools,
  "tools/call": callTool,
  "prompts/list": listPrompts,
  "prompts/get": getPrompt,
  "resources/list": listResources,
  "resources/templates/list": listResourceTemplates,
  "resources/read": readResource,
  // A prompt's one argument is free text, and logs go to stderr at any level.
  "completion/complete": () => ({ completion: { values: [] } }),
  "logging/setLevel": () => ({}),
}));

/**
 * Answers one MCP request, whatever carried it.
 *
 * @throws {RpcError} and nothing else.
 */
export function callMethod(
  core: Core,
  method: string,
  params: JsonObject,
  request: RequestContext,
): Eventually<object> {
  const answer = METHODS.get(method);
  if (!answer) {
    throw new RpcError(
      RPC.methodNotFound,
      `Method not found: ${truncate(method, 200)}`,
    );
  }
  return attempt(() => answer(core, params, request), (error) => {
    if (error instanceof RpcError) throw error;
    if (error instanceof FileError) {
      throw new RpcError(RPC.internalError, error.message);
    }
    log(
      `Internal error in ${method}: ${
        error instanceof Error && error.stack || messageOf(error)
      }`,
    );
    throw new RpcError(
      RPC.internalError,
      "Internal error. The server's log has the details.",
    );
  });
}
