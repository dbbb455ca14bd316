/** Answers one POST. Nothing outlives it, so any replica can answer any request. */

import {
  createMcpHandler,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { quote } from "../../util/text.ts";
import type { ListName } from "../../mcp/protocol/changed_lists.ts";
import type { Core } from "../../mcp/protocol/core.ts";
import {
  type Message,
  namesRevision,
  type Payload,
} from "../../mcp/protocol/json_rpc.ts";
import { createConnection, FIRST_STATELESS_REVISION } from "../connection.ts";
import type { Peer } from "../engine.ts";
import { createV2Server, SHARED_METHODS } from "../sdk_v2.ts";
import { asEvent, type Exchange, JSON_TYPE } from "./exchange.ts";

/** Proxies end a response that has been silent for too long. */
const KEEP_ALIVE_MS = 15_000;
/** What the v2 SDK compares with a request's body. */
const SDK_HEADERS = [
  "content-type",
  "mcp-protocol-version",
  "mcp-method",
  "mcp-name",
];

/** An open `subscriptions/listen`. */
export interface Subscription {
  notify(list: ListName): void;
  /** Sends its final result. */
  end(): Promise<void>;
}

/** @param onSubscription Hears of a subscription, and says whether it may open. */
export async function answerPost(
  core: Core,
  exchange: Exchange,
  payload: Payload,
  context: Peer["context"],
  onSubscription: (subscription: Subscription) => boolean,
): Promise<void> {
  const streams = /text\/event-stream(?!\s*;\s*q=0(\.0*)?\s*(,|$))/i.test(
    exchange.header("accept") ?? "",
  );
  const peer = { context, streams };
  const revision = exchange.header("mcp-protocol-version");
  const only = payload.isBatch ? undefined : payload.items[0];
  exchange.id = only?.id ?? null;

  if (payload.items.length === 0) exchange.send(202, "");
  else if (only && "error" in only) {
    exchange.send(400, JSON.stringify(only), JSON_TYPE);
  } else if (
    only &&
    (namesRevision(only) || (revision ?? "") >= FIRST_STATELESS_REVISION)
  ) {
    await answerWithV2(core, exchange, only, peer, onSubscription);
  } else if (
    revision !== undefined && only?.method !== "initialize" &&
    !SUPPORTED_PROTOCOL_VERSIONS.includes(revision)
  ) {
    exchange.refuse(400, `Unsupported protocol version ${quote(revision)}.`);
  } else await answerWithV1(core, exchange, payload, peer);
}

async function answerWithV1(
  core: Core,
  exchange: Exchange,
  payload: Payload,
  peer: Peer,
): Promise<void> {
  const connection = createConnection(core, {
    peer,
    // MCP says which revision to assume of a client that names none.
    revision: exchange.header("mcp-protocol-version") ?? "2025-03-26",
    replyBytes: Infinity,
    onMessage: (json) => exchange.stream(asEvent(json)),
  });
  if (peer.streams) {
    const timer = setInterval(exchange.stream, KEEP_ALIVE_MS, ":\n\n");
    exchange.onClose(() => clearInterval(timer));
  }
  const { isBatch } = payload;
  await connection.receive(payload, (replies) => {
    if (replies.length === 0) exchange.send(202, "");
    else if (peer.streams) exchange.endStream(replies.map(asEvent).join(""));
    else if (isBatch) exchange.send(200, `[${replies.join(",")}]`, JSON_TYPE);
    else exchange.send(200, replies[0], JSON_TYPE);
  });
  exchange.onClose(() => void connection.close());
}

async function answerWithV2(
  core: Core,
  exchange: Exchange,
  message: Message,
  peer: Peer,
  onSubscription: (subscription: Subscription) => boolean,
): Promise<void> {
  // The SDK only reports a reply that it cannot write, and then waits for ever.
  const fault = Promise.withResolvers<never>();
  const handler = createMcpHandler(() => {
    const mcp = createV2Server(core, peer);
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

  const gone = new AbortController();
  exchange.onClose(() => gone.abort());
  const request = new Request("http://localhost/mcp", {
    method: "POST",
    headers: SDK_HEADERS.flatMap((name) => {
      const value = exchange.header(name);
      return value === undefined ? [] : [[name, value]];
    }),
    signal: gone.signal,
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
