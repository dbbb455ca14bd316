/** JSON-RPC errors, and the readers of parameters that throw them. */

import {
  isObject,
  isString,
  type JsonObject,
  nestsDeeperThan,
} from "../../util/json.ts";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { messageOf } from "../../util/text.ts";

export const RPC = {
  parseError: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internalError: -32603,
  resourceNotFound: -32002,
} as const;

/** Becomes the `error` of a JSON-RPC response. Both SDKs read these fields. */
export class RpcError extends Error {
  readonly code: number;
  readonly data?: JsonObject;

  constructor(code: number, message: string, data?: JsonObject) {
    super(message);
    this.code = code;
    this.data = data;
  }
}

/** Any other error is the server's own fault. It is logged, and the client gets no details. */
export function asRpcError(thrown: unknown, during: string): RpcError {
  if (thrown instanceof RpcError) return thrown;
  const details = thrown instanceof Error && thrown.stack || messageOf(thrown);
  log(`Internal error in ${during}: ${details}`);
  return new RpcError(
    RPC.internalError,
    "Internal error. The server's log has the details.",
  );
}

export function messageTooLong(): RpcError {
  return new RpcError(
    RPC.invalidRequest,
    `The message passes the limit of ${formatBytes(LIMITS.messageBytes)}`,
  );
}

export function invalidParams(message: string, data?: JsonObject): RpcError {
  return new RpcError(RPC.invalidParams, message, data);
}

export function textParam(params: JsonObject, name: string): string {
  const value = params[name];
  if (isString(value)) return value;
  throw invalidParams(`Invalid params: ${name} must be a string`);
}

export function argumentsParam(params: JsonObject): JsonObject {
  const args = params.arguments ?? {};
  if (!isObject(args)) {
    throw invalidParams("Invalid params: arguments must be an object");
  }
  if (nestsDeeperThan(args, LIMITS.nesting)) {
    throw invalidParams(
      `Invalid params: arguments pass the limit of ${LIMITS.nesting} levels of nesting`,
    );
  }
  return args;
}
