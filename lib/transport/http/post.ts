/** Reads and answers a POST to /mcp. No state outlives it, so any replica can answer any request. */

import {
  createMcpHandler,
  isJsonContentType,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { Buffer } from "node:buffer";
import type { Core } from "../../mcp/protocol/core.ts";
import { messageTooLong } from "../../mcp/protocol/errors.ts";
import {
  decodePayload,
  type Message,
  namesRevision,
  type Payload,
} from "../../mcp/protocol/json_rpc.ts";
import { LIMITS } from "../../util/limits.ts";
import { quote } from "../../util/text.ts";
import { createConnection, FIRST_STATELESS_REVISION } from "../connection.ts";
import type { Client } from "../sdk_binding.ts";
import { createV2Server, SHARED_METHODS } from "../sdk_v2.ts";
import type { ByteBudget } from "./byte_budget.ts";
import { asEvent, type Exchange, JSON_TYPE, RETRY_SOON } from "./exchange.ts";
import type { Subscription } from "./subscriptions.ts";

/** Proxies end a response that has been silent for too long. */
const KEEP_ALIVE_MS = 15_000;
/** What the v2 SDK compares with a request's body. */
const SDK_HEADERS = [
  "content-type",
  "mcp-protocol-version",
  "mcp-method",
  "mcp-name",
];
const ACCEPTS_EVENTS = /text\/event-stream(?!\s*;\s*q=0(\.0*)?\s*(,|$))/i;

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
  if (reserved > LIMITS.messageBytes) {
    return void exchange.refuse(413, messageTooLong());
  }

  const { socket } = exchange.request;
  const share = await budget.admit(caller, reserved, () => socket.destroy());
  if (!share) {
    return void exchange.refuse(
      503,
      "The server holds too many unanswered requests and unread replies. This request was not started.",
      RETRY_SOON,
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
      exchange.refuse(413, messageTooLong());
    }
  }).on("end", () => {
    const fits = length <= LIMITS.messageBytes;
    resolve(fits ? Buffer.concat(chunks.splice(0)) : undefined);
  });
  return promise;
}

/** @param onSubscription Called for a new subscription. It returns whether that may open. */
export async function answerPost(
  core: Core,
  exchange: Exchange,
  payload: Payload,
  context: Client["context"],
  onSubscription: (subscription: Subscription) => boolean,
): Promise<void> {
  const streams = ACCEPTS_EVENTS.test(exchange.header("accept") ?? "");
  const client = { context, streams };
  const revision = exchange.header("mcp-protocol-version");
  const single = payload.isBatch ? undefined : payload.items[0];
  exchange.id = single?.id ?? null;

  if (payload.items.length === 0) return exchange.send(202, "");
  if (single && "error" in single) {
    return exchange.send(400, JSON.stringify(single), JSON_TYPE);
  }
  const isStateless = (revision ?? "") >= FIRST_STATELESS_REVISION;
  if (single && (isStateless || namesRevision(single))) {
    return await answerWithV2(core, exchange, single, client, onSubscription);
  }
  if (
    revision !== undefined && single?.method !== "initialize" &&
    !SUPPORTED_PROTOCOL_VERSIONS.includes(revision)
  ) {
    exchange.refuse(400, `Unsupported protocol version ${quote(revision)}.`);
  } else await answerWithV1(core, exchange, payload, client);
}

async function answerWithV1(
  core: Core,
  exchange: Exchange,
  payload: Payload,
  client: Client,
): Promise<void> {
  const connection = createConnection(core, {
    client,
    // MCP says which revision to assume of a client that names none.
    revision: exchange.header("mcp-protocol-version") ?? "2025-03-26",
    replyBytes: Infinity,
    onMessage: (json) => exchange.stream(asEvent(json)),
  });
  if (client.streams) {
    const timer = setInterval(exchange.stream, KEEP_ALIVE_MS, ":\n\n");
    exchange.onClose(() => clearInterval(timer));
  }
  const { isBatch } = payload;
  await connection.receive(payload, (replies) => {
    if (replies.length === 0) exchange.send(202, "");
    else if (client.streams) exchange.endStream(replies.map(asEvent).join(""));
    else if (isBatch) exchange.send(200, `[${replies.join(",")}]`, JSON_TYPE);
    else exchange.send(200, replies[0], JSON_TYPE);
  });
  exchange.onClose(() => void connection.close());
}

async function answerWithV2(
  core: Core,
  exchange: Exchange,
  message: Message,
  client: Client,
  onSubscription: (subscription: Subscription) => boolean,
): Promise<void> {
  // The SDK only reports a reply that it cannot write, and then waits for ever.
  const fault = Promise.withResolvers<never>();
  const handler = createMcpHandler(() => {
    const mcp = createV2Server(core, client);
    mcp.server.onerror = fault.reject;
    // The SDK answers an unknown method with 404 only if nothing handles it.
    if (!SHARED_METHODS.includes(message.method)) {
      mcp.server.fallbackRequestHandler = undefined;
    }
    return mcp;
  }, { legacy: "reject" });

  const subscription: Subscription = {
    notify: (list) => handler.notify[`${list}Changed`](),
    end: handler.close,
  };
  if (
    message.method === "subscriptions/listen" && !onSubscription(subscription)
  ) {
    return;
  }

  const request = new Request("http://localhost/mcp", {
    method: "POST",
    headers: SDK_HEADERS.flatMap((name) => {
      const value = exchange.header(name);
      return value === undefined ? [] : [[name, value]];
    }),
    signal: exchange.signal(),
  });
  await Promise.race([
    handler.fetch(request, { parsedBody: message }).then((response) =>
      forward(response, exchange)
    ),
    fault.promise,
  ]);
}

async function forward(response: Response, exchange: Exchange): Promise<void> {
  const headers = Object.fromEntries(response.headers);
  if (!response.body || headers["content-type"] !== "text/event-stream") {
    return exchange.send(response.status, await response.bytes(), headers);
  }
  for await (const chunk of response.body) exchange.stream(chunk);
  exchange.endStream();
}
