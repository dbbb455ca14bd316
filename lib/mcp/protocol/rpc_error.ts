import type { JsonObject } from "../../util/json.ts";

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

/** All that a client is told of a fault of the server's own. */
export function serverFault(): RpcError {
  return new RpcError(
    RPC.internalError,
    "Internal error. The server's log has the details.",
  );
}
