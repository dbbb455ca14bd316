import { asObject, isObject, isString, type JsonObject } from "../util/json.ts";
import { RPC, RpcError } from "../tools/rpc_error.ts";

export type RequestId = string | number;

/** A request, or without `id` a notification, in the form the SDKs accept. */
export interface Message {
  readonly jsonrpc: "2.0";
  readonly id?: RequestId;
  readonly method: string;
  readonly params?: JsonObject;
}

export interface ErrorResponse {
  readonly jsonrpc: "2.0";
  readonly id: RequestId | null;
  readonly error: { code: number; message: string; data?: JsonObject };
}

export function errorResponse(
  id: RequestId | null,
  { code, message, data }: RpcError,
): ErrorResponse {
  return { jsonrpc: "2.0", id, error: { code, message, ...data && { data } } };
}

const isId = (id: unknown): id is RequestId =>
  isString(id) || Number.isSafeInteger(id);

/**
 * Sorts any JSON value into a message, the error to answer it with, or nothing
 * to answer. The SDKs would drop a malformed request and leave its sender waiting.
 */
export function readMessage(
  value: unknown,
): Message | ErrorResponse | undefined {
  const { jsonrpc = "2.0", id, method, params, result, error } = asObject(
    value,
  );
  const refuse = (code: number, message: string): ErrorResponse =>
    errorResponse(
      isString(id) || (typeof id === "number" && Number.isFinite(id))
        ? id
        : null,
      new RpcError(code, message),
    );

  if (Array.isArray(value)) {
    return refuse(
      RPC.invalidRequest,
      "Invalid request: batches are not supported",
    );
  }
  if (method === undefined && (result !== undefined || error !== undefined)) {
    return undefined;
  }
  if (jsonrpc !== "2.0") {
    return refuse(RPC.invalidRequest, `Invalid request: jsonrpc must be "2.0"`);
  }
  if (!isString(method)) {
    return refuse(
      RPC.invalidRequest,
      "Invalid request: method must be a string",
    );
  }
  if (id !== undefined && !isId(id)) {
    return refuse(
      RPC.invalidRequest,
      "Invalid request: id must be a string or an integer",
    );
  }

  const problem = paramsProblem(params ?? {});
  if (problem) {
    return id === undefined
      ? undefined
      : refuse(RPC.invalidParams, `Invalid params: ${problem}`);
  }
  return {
    jsonrpc,
    ...id !== undefined && { id },
    method,
    ...isObject(params) && { params },
  };
}

function paramsProblem(params: unknown): string | undefined {
  if (!isObject(params)) return "params must be an object";
  const { _meta: meta = {} } = params;
  if (!isObject(meta)) return "_meta must be an object";
  if (meta.progressToken !== undefined && !isId(meta.progressToken)) {
    return "progressToken must be a string or an integer";
  }
  if ("io.modelcontextprotocol/related-task" in meta) {
    return "tasks are not supported";
  }
}
