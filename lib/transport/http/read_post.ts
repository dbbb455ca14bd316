import { Buffer } from "node:buffer";
import { isJsonContentType } from "@modelcontextprotocol/server";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { decodePayload } from "../../mcp/protocol/decode_payload.ts";
import type { Payload } from "../../mcp/protocol/json_rpc.ts";
import { RPC, RpcError } from "../../mcp/protocol/rpc_error.ts";
import type { ByteBudget } from "./byte_budget.ts";
import type { Exchange } from "./exchange.ts";

/**
 * Reads a POST's body once there is room for it. Gives nothing if the request
 * was refused, or its client has gone.
 */
export async function readPost(
  exchange: Exchange,
  budget: ByteBudget,
  caller: string,
): Promise<Payload | undefined> {
  if (!isJsonContentType(exchange.header("content-type"))) {
    return void exchange.refuse(415, "Content-Type must be application/json.");
  }
  const reserved = Number(
    exchange.header("content-length") ?? LIMITS.messageBytes,
  );
  if (reserved > LIMITS.messageBytes) return void refuseAsTooLong(exchange);

  const { socket } = exchange.request;
  const share = await budget.admit(caller, reserved, () => socket.destroy());
  if (!share) {
    return void exchange.refuse(
      503,
      "The server holds too many unanswered requests and unread replies. This request was not started.",
      { "retry-after": "5" },
    );
  }
  exchange.share = share;
  exchange.onClose(share.release);

  const body = await readBody(exchange);
  if (!body) return undefined;
  share.add(body.length - reserved);
  return decodePayload(body, exchange.header("mcp-protocol-version"));
}

function readBody(exchange: Exchange): Promise<Uint8Array | undefined> {
  const { promise, resolve } = Promise.withResolvers<Uint8Array | undefined>();
  const chunks: Uint8Array[] = [];
  let length = 0;
  exchange.onClose(() => resolve(undefined));
  exchange.request.on("data", (chunk: Uint8Array) => {
    if ((length += chunk.length) <= LIMITS.messageBytes) chunks.push(chunk);
    else {
      chunks.length = 0;
      exchange.share?.release();
      refuseAsTooLong(exchange);
    }
  }).on("end", () => {
    const fits = length <= LIMITS.messageBytes;
    resolve(fits ? Buffer.concat(chunks.splice(0)) : undefined);
  });
  return promise;
}

function refuseAsTooLong(exchange: Exchange): void {
  const limit = formatBytes(LIMITS.messageBytes);
  exchange.refuse(
    413,
    new RpcError(
      RPC.invalidRequest,
      `The message passes the limit of ${limit}`,
    ),
  );
}
