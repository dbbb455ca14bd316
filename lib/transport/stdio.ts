/**
 * MCP on stdin and stdout. The SDKs' own stdio transports drop malformed lines,
 * buffer without bound and stop at the end of input with requests unanswered.
 */

import { Buffer } from "node:buffer";
import { asObject, parseJson } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { NEWLINE, readLines, TOO_LONG } from "../util/lines.ts";
import type { Core } from "../protocol/core.ts";
import {
  errorResponse,
  type Message,
  readMessage,
  type RequestId,
} from "../protocol/json_rpc.ts";
import { RPC, RpcError } from "../tools/rpc_error.ts";
import type { Channel, Serving, Session } from "./serving.ts";
import { createOutput } from "./stdout.ts";

/** More than the sandbox can hold, so that its own refusal comes first. */
const MAX_OPEN_REQUESTS = 512;
const OVER_LIMIT = `passes the limit of ${formatBytes(LIMITS.messageBytes)}`;

export function serveStdio(core: Core): Serving {
  /** How many replies each id is owed: a client may reuse one. */
  const owed = new Map<unknown, number>();
  let onReply = (): void => {};
  let session: Session | undefined;
  const stopped = Promise.withResolvers<void>();
  let reading = true;
  /** Whether the last read held one message, as from a client that then waits. */
  let inStep = true;

  const stop = (): void => {
    reading = false;
    stopped.resolve();
  };
  const output = createOutput({
    // With a request open, a time-out may have to fire.
    mayBlock: () => inStep && owed.size === 0,
    onBroken() {
      owed.clear();
      onReply();
      stop();
    },
  });

  const nextReply = (): Promise<void> =>
    new Promise((resolve) => onReply = resolve);

  const channel: Channel = {
    start: () => Promise.resolve(),
    close: () => Promise.resolve(),
    send(message: { id?: RequestId; method?: string }) {
      if (message.method === undefined) settle(message.id);
      output.write(withinLimit(message));
      return Promise.resolve();
    },
  };

  function settle(id: unknown): void {
    const replies = owed.get(id) ?? 0;
    if (replies > 1) owed.set(id, replies - 1);
    else owed.delete(id);
    onReply();
  }

  async function deliver(message: Message): Promise<void> {
    const { id, method, params } = message;
    if (id === undefined && !session) return;
    session ??= await connect(core, channel, message);
    // A subscription is answered only when it ends, and a cancelled request never.
    if (id !== undefined && method !== "subscriptions/listen") {
      owed.set(id, (owed.get(id) ?? 0) + 1);
    }
    if (id === undefined && method === "notifications/cancelled") {
      settle(params?.requestId);
    }
    channel.onmessage?.(message);
  }

  async function read(): Promise<void> {
    for await (const line of readLines(stdin(), LIMITS.messageBytes)) {
      if (!reading) break;
      const message = parseLine(line);
      if (message && "error" in message) output.write(JSON.stringify(message));
      else if (message) await deliver(message);
      while (reading && owed.size >= MAX_OPEN_REQUESTS) await nextReply();
      if (output.isBackedUp()) await output.flushed();
    }
  }

  async function* stdin(): AsyncGenerator<Uint8Array> {
    // A pending read would keep an embedder's process alive.
    stopped.promise.then(() => Deno.stdin.close()).catch(() => {});
    const buffer = new Uint8Array(64 * 1024);
    for (let length; (length = await Deno.stdin.read(buffer)) !== null;) {
      const chunk = buffer.subarray(0, length);
      inStep = chunk.indexOf(NEWLINE) === length - 1;
      yield chunk;
    }
  }

  async function run(): Promise<void> {
    await Promise.race([read(), stopped.promise]);
    core.windDown();
    while (owed.size > 0) await nextReply();
    await session?.close();
    await output.flushed();
  }

  core.onReload(() => session?.announceChange());
  return { finished: run(), stop };
}

/** A message as a line, or an error in its place if a client would drop it. */
function withinLimit(message: { id?: RequestId }): string {
  const line = JSON.stringify(message);
  const fits = line.length <= LIMITS.messageBytes / 3 ||
    Buffer.byteLength(line) <= LIMITS.messageBytes;
  if (fits) return line;
  const cause = `The reply ${OVER_LIMIT}. Ask for less at a time.`;
  return JSON.stringify(
    errorResponse(message.id ?? null, new RpcError(RPC.internalError, cause)),
  );
}

function parseLine(
  line: string | typeof TOO_LONG,
): ReturnType<typeof readMessage> {
  if (line === TOO_LONG) {
    return errorResponse(
      null,
      new RpcError(RPC.invalidRequest, `The message ${OVER_LIMIT}`),
    );
  }
  const value = parseJson(line);
  if (value !== undefined) return readMessage(value);
  return line.trim() === "" ? undefined : errorResponse(
    null,
    new RpcError(RPC.parseError, "Parse error: the line is not JSON"),
  );
}

/** The first request shows which SDK the client needs. Only that one is loaded. */
async function connect(
  core: Core,
  channel: Channel,
  { method, params }: Message,
): Promise<Session> {
  const modern = method === "server/discover" ||
    (method !== "initialize" &&
      "io.modelcontextprotocol/protocolVersion" in asObject(params?._meta));
  return modern
    ? (await import("./sdk_v2.ts")).connectV2(core, channel)
    : await (await import("./sdk_v1.ts")).connectV1(core, channel);
}
