import type { JsonObject } from "../util/json.ts";
import type { Core, RequestContext } from "./core.ts";
import { callMethod } from "./methods.ts";

/**
 * Answers one MCP request, whatever carried it.
 *
 * @throws {RpcError} and nothing else.
 */
export async function answer(
  core: Core,
  method: string,
  params: JsonObject,
  request: RequestContext,
): Promise<object> {
  return await callMethod(core, method, params, request);
}
