/**
 * Carries one client's messages between a transport and the SDKs. Each request
 * gets an internal id, because the SDKs take no batches, cannot cancel the id
 * 0, and confuse two open requests that share an id.
 */

import { Buffer } from "node:buffer";
import { loadMethods, OPENING_METHODS } from "../mcp/protocol/answer.ts";
import type { Core } from "../mcp/protocol/core.ts";
import { asRpcError, RPC, RpcError } from "../mcp/protocol/errors.ts";
import {
  errorResponse,
  type Message,
  namesRevision,
  type Payload,
  type RequestId,
} from "../mcp/protocol/json_rpc.ts";
import { asObject, isString } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import type {
  Client,
  ConnectSdk,
  Outgoing,
  SdkServer,
  SdkTransport,
} from "./sdk_binding.ts";

export const FIRST_STATELESS_REVISION = "2026-07-28";
const FIRST_WITH_RESOURCE_LINKS = "2025-06-18";

export interface Connection {
  /**
   * Starts the payload's requests, and resolves when they have started. Once
   * they have all ended, `onReplies` gets the JSON of each reply: there is none
   * for a notification or a cancelled request.
   */
  receive(
    payload: Payload,
    onReplies: (replies: string[]) => void,
  ): Promise<void>;
  /** The revision that the client last showed that it speaks. */
  readonly revision: string | undefined;
  /** How many requests await a reply. Subscriptions do not count. */
  readonly open: number;
  notify(method: string): void;
  /** Ends subscriptions, and cancels the requests that are still open. */
  close(): Promise<void>;
}

export interface ConnectionOptions {
  readonly client: Client;
  /** The revision of a client that does not begin with `initialize`. */
  readonly revision?: string;
  /** A longer reply is replaced by an error. */
  readonly replyBytes: number;
  /** Gets the JSON of each notification, and of a subscription's final result. */
  onMessage(json: string): void;
}

interface OpenRequest {
  readonly id: RequestId;
  readonly transport: SdkTransport;
  /** Takes the reply, or nothing if the request was cancelled. */
  end(reply?: Outgoing): void;
}

export function createConnection(
  core: Core,
  { client, replyBytes, onMessage, revision }: ConnectionOptions,
): Connection {
  const requests = new Map<unknown, OpenRequest>();
  const servers: SdkServer[] = [];
  /** Each SDK is loaded by the first request that needs it. */
  const transports: { v1?: SdkTransport; v2?: SdkTransport } = {};
  let serial = 0;

  function send(message: Outgoing): Promise<void> {
    const request = requests.get(message.id);
    requests.delete(message.id);
    if (request) request.end(message);
    else if (!isInternalId(message.id)) onMessage(JSON.stringify(message));
    return Promise.resolve();
  }

  async function connect(sdk: "v1" | "v2"): Promise<SdkTransport> {
    const transport: SdkTransport = {
      send,
      start: () => Promise.resolve(),
      close: () => Promise.resolve(transport.onclose?.()),
    };
    const originOf: Client["originOf"] = (internalId) => ({
      id: requests.get(internalId)?.id,
      revision,
    });
    const connectSdk = await loadSdk(sdk);
    servers.push(await connectSdk(core, { ...client, originOf }, transport));
    return transports[sdk] = transport;
  }

  function cancel(message: Message): void {
    const requestId = message.params?.requestId;
    if (!isString(requestId) && typeof requestId !== "number") return;
    for (const [internalId, request] of requests) {
      if (request.id !== requestId) continue;
      requests.delete(internalId);
      request.transport.onmessage?.({
        ...message,
        params: { requestId: internalId },
      });
      request.end();
    }
    // The id may be that of a subscription, which only the v2 SDK knows.
    transports.v2?.onmessage?.({ ...message, params: { requestId } });
  }

  async function start(
    message: Message,
    id: RequestId,
    end: OpenRequest["end"],
  ): Promise<void> {
    const sdk = namesRevision(message) ? "v2" : "v1";
    if (sdk === "v2") revision = FIRST_STATELESS_REVISION;
    const internalId = `\0${serial++}`;
    try {
      const transport = transports[sdk] ?? await connect(sdk);
      if (!OPENING_METHODS.has(message.method)) await loadMethods();
      // A subscription's id is part of its notifications, so it is left alone.
      if (sdk === "v2" && message.method === "subscriptions/listen") {
        transport.onmessage?.(message);
        return end();
      }
      requests.set(internalId, { id, transport, end });
      transport.onmessage?.({ ...message, id: internalId });
    } catch (error) {
      requests.delete(internalId);
      end(errorResponse(id, asRpcError(error, message.method)));
    }
  }

  async function receive(
    { isBatch, items }: Payload,
    onReplies: (replies: string[]) => void,
  ): Promise<void> {
    const replies: string[] = [];
    const limit = isBatch ? LIMITS.messageBytes : replyBytes;
    // A reply that does not fit becomes an error, so a batch keeps room for those.
    let room = isBatch ? limit - 1000 * items.length : limit;
    let pending = items.length;
    if (pending === 0) return onReplies(replies);

    function end(id: RequestId | null, reply?: Outgoing): void {
      if (reply) {
        const json = encode(
          id,
          withoutNewerContent(revision, reply),
          room,
          limit,
        );
        replies.push(json);
        if (isBatch) room -= Buffer.byteLength(json);
      }
      if (--pending === 0) onReplies(replies);
    }

    for (const item of items) {
      const { id } = item;
      if ("error" in item) end(item.id, item);
      else if (id === undefined || id === null) {
        if (item.method === "notifications/cancelled") cancel(item);
        end(null);
      } else if (item.method === "initialize") {
        // The reply names the revision, which decides how later messages are read.
        await new Promise<void>((resolve) =>
          start(item, id, (reply) => {
            const settled = reply?.result?.protocolVersion;
            if (isString(settled)) revision = settled;
            resolve(end(id, reply));
          })
        );
      } else await start(item, id, (reply) => end(id, reply));
      // Without a pause, every result of a batch would be in memory at once.
      if (isBatch) await new Promise((resolve) => setImmediate(resolve));
    }
  }

  return {
    receive,
    get revision() {
      return revision;
    },
    get open() {
      return requests.size;
    },
    notify(method) {
      void Promise.allSettled(servers.map((server) => server.notify(method)));
    },
    async close() {
      requests.clear();
      await Promise.all(servers.map((server) => server.close()));
    },
  };
}

const loaded: { v1?: Promise<ConnectSdk>; v2?: Promise<ConnectSdk> } = {};

/** The result is kept, since even a repeated `import()` waits for the event loop. */
export function loadSdk(sdk: "v1" | "v2"): Promise<ConnectSdk> {
  return loaded[sdk] ??= sdk === "v1"
    ? import("./sdk_v1.ts").then(({ connectV1 }) => connectV1)
    : import("./sdk_v2.ts").then(({ connectV2 }) => connectV2);
}

function isInternalId(id: unknown): boolean {
  return isString(id) && id.startsWith("\0");
}

/** An older client rejects a result that has a `resource_link`. The result's text names the same file. */
function withoutNewerContent(
  revision = FIRST_WITH_RESOURCE_LINKS,
  reply: Outgoing,
): Outgoing {
  const blocks = reply.result?.content;
  if (revision >= FIRST_WITH_RESOURCE_LINKS || !Array.isArray(blocks)) {
    return reply;
  }
  const content = blocks.filter((block) =>
    asObject(block).type !== "resource_link"
  );
  return { ...reply, result: { ...reply.result, content } };
}

/** A reply as JSON, or an error in its place if it cannot be sent. */
function encode(
  id: RequestId | null,
  reply: Outgoing,
  room: number,
  limit: number,
): string {
  try {
    const json = JSON.stringify({ ...reply, id });
    if (Buffer.byteLength(json) <= room) return json;
    const size = formatBytes(limit);
    throw new RpcError(
      RPC.internalError,
      `The reply passes the limit of ${size}. Ask for less at a time.`,
    );
  } catch (error) {
    return JSON.stringify(errorResponse(id, asRpcError(error, "a reply")));
  }
}
