/**
 * One client's messages, between a transport and the SDKs. The SDKs see ids of
 * this layer's making, because they take no batches, cannot cancel the id 0,
 * and confuse two open requests that share an id.
 */

import { Buffer } from "node:buffer";
import { asObject, isString } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { log } from "../util/log.ts";
import { messageOf } from "../util/text.ts";
import { loadMethods } from "../mcp/protocol/answer.ts";
import type { Core } from "../mcp/protocol/core.ts";
import {
  errorResponse,
  type Message,
  namesRevision,
  type Payload,
  type RequestId,
} from "../mcp/protocol/json_rpc.ts";
import { OPENING_METHODS } from "../mcp/protocol/opening_methods.ts";
import { RPC, RpcError, serverFault } from "../mcp/protocol/rpc_error.ts";
import type { Channel, Connect, Engine, Outgoing, Peer } from "./engine.ts";

export const FIRST_STATELESS_REVISION = "2026-07-28";
const FIRST_WITH_LINKS = "2025-06-18";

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
  readonly peer: Peer;
  /** The revision of a client that does not begin with `initialize`. */
  readonly revision?: string;
  /** A longer reply is replaced by an error. */
  readonly replyBytes: number;
  /** Gets the JSON of each notification, and of a subscription's last word. */
  onMessage(json: string): void;
}

interface OpenRequest {
  readonly id: RequestId;
  readonly channel: Channel;
  /** Takes the reply, or nothing if the request was cancelled. */
  end(reply?: Outgoing): void;
}

export function createConnection(
  core: Core,
  { peer, replyBytes, onMessage, revision }: ConnectionOptions,
): Connection {
  const requests = new Map<unknown, OpenRequest>();
  const engines: Engine[] = [];
  /** Each SDK is loaded by the first request that needs it. */
  const channels: { v1?: Channel; v2?: Channel } = {};
  let serial = 0;

  function send(message: Outgoing): Promise<void> {
    const request = requests.get(message.id);
    requests.delete(message.id);
    if (request) request.end(message);
    else if (!isOwnId(message.id)) onMessage(JSON.stringify(message));
    return Promise.resolve();
  }

  async function connect(sdk: "v1" | "v2"): Promise<Channel> {
    const channel: Channel = {
      send,
      start: () => Promise.resolve(),
      close: () => Promise.resolve(channel.onclose?.()),
    };
    const originOf: Peer["originOf"] = (ownId) => ({
      id: requests.get(ownId)?.id,
      revision,
    });
    engines.push(
      await (await loadEngine(sdk))(core, { ...peer, originOf }, channel),
    );
    return channels[sdk] = channel;
  }

  function cancel(message: Message): void {
    const requestId = message.params?.requestId;
    if (!isString(requestId) && typeof requestId !== "number") return;
    for (const [ownId, request] of requests) {
      if (request.id !== requestId) continue;
      requests.delete(ownId);
      request.channel.onmessage?.({ ...message, params: { requestId: ownId } });
      request.end();
    }
    // The id may be that of a subscription, which only the v2 SDK knows.
    channels.v2?.onmessage?.({ ...message, params: { requestId } });
  }

  async function start(
    message: Message,
    id: RequestId,
    end: OpenRequest["end"],
  ): Promise<void> {
    const sdk = namesRevision(message) ? "v2" : "v1";
    if (sdk === "v2") revision = FIRST_STATELESS_REVISION;
    const ownId = `\0${serial++}`;
    try {
      const channel = channels[sdk] ?? await connect(sdk);
      if (!OPENING_METHODS.has(message.method)) await loadMethods();
      // A subscription's id is part of its notifications, so it is left alone.
      if (sdk === "v2" && message.method === "subscriptions/listen") {
        channel.onmessage?.(message);
        return end();
      }
      requests.set(ownId, { id, channel, end });
      channel.onmessage?.({ ...message, id: ownId });
    } catch (error) {
      requests.delete(ownId);
      end(errorResponse(id, internalError(error)));
    }
  }

  async function receive(
    { isBatch, items }: Payload,
    onReplies: (replies: string[]) => void,
  ): Promise<void> {
    const replies: string[] = [];
    const limit = isBatch ? LIMITS.messageBytes : replyBytes;
    // A batch keeps room for the errors that stand in for replies that do not fit.
    let room = isBatch ? limit - 1000 * items.length : limit;
    let unended = items.length;
    if (unended === 0) return onReplies(replies);

    function end(id: RequestId | null, reply?: Outgoing): void {
      if (reply) {
        const json = encode(id, readableIn(revision, reply), room, limit);
        replies.push(json);
        if (isBatch) room -= Buffer.byteLength(json);
      }
      if (--unended === 0) onReplies(replies);
    }

    for (const item of items) {
      const { id } = item;
      if ("error" in item) end(item.id, item);
      else if (id === undefined || id === null) {
        if (item.method === "notifications/cancelled") cancel(item);
        end(null);
      } else if (item.method === "initialize") {
        // What follows is read under the revision that this reply settles.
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
      void Promise.allSettled(engines.map((engine) => engine.notify(method)));
    },
    async close() {
      requests.clear();
      await Promise.all(engines.map((engine) => engine.close()));
    },
  };
}

const loaded: { v1?: Promise<Connect>; v2?: Promise<Connect> } = {};

/** Each `import()` takes a turn of the event loop, so its result is kept. */
export function loadEngine(sdk: "v1" | "v2"): Promise<Connect> {
  return loaded[sdk] ??= sdk === "v1"
    ? import("./sdk_v1.ts").then(({ connectV1 }) => connectV1)
    : import("./sdk_v2.ts").then(({ connectV2 }) => connectV2);
}

function isOwnId(id: unknown): boolean {
  return isString(id) && id.startsWith("\0");
}

/** An older client refuses a whole result over one `resource_link`. The text says the same. */
function readableIn(revision = FIRST_WITH_LINKS, reply: Outgoing): Outgoing {
  const blocks = reply.result?.content;
  if (revision >= FIRST_WITH_LINKS || !Array.isArray(blocks)) return reply;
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
    // A code unit takes at most three bytes, so most replies need no counting.
    if (json.length <= room / 3 || Buffer.byteLength(json) <= room) return json;
    const cause = `The reply passes the limit of ${
      formatBytes(limit)
    }. Ask for less at a time.`;
    return JSON.stringify(
      errorResponse(id, new RpcError(RPC.internalError, cause)),
    );
  } catch (error) {
    return JSON.stringify(errorResponse(id, internalError(error)));
  }
}

/** Logs a fault of the server's own, and makes the error that owns up to it. */
export function internalError(error: unknown): RpcError {
  log(`A request failed: ${messageOf(error)}`);
  return serverFault();
}
