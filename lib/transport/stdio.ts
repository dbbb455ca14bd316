/**
 * MCP on stdin and stdout. The SDKs' own stdio transports leave a malformed
 * line unanswered, and stop at the end of input with requests still open.
 */

import { nextTick } from "node:process";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { NEWLINE, readLines, TOO_LONG } from "../util/lines.ts";
import { listsFor } from "../mcp/protocol/changed_lists.ts";
import type { Core } from "../mcp/protocol/core.ts";
import { decodePayload } from "../mcp/protocol/decode_payload.ts";
import { type Payload, refusedPayload } from "../mcp/protocol/json_rpc.ts";
import { RPC } from "../mcp/protocol/rpc_error.ts";
import { createConnection } from "./connection.ts";
import type { Serving } from "./serving.ts";
import { createOutput } from "./stdout.ts";

/** More than the scheduler can hold, so that its own refusal comes first. */
const MAX_OPEN_REQUESTS = 512;
const SPACE = 32;

export function serveStdio(core: Core): Serving {
  const stopped = Promise.withResolvers<void>();
  let reading = true;
  let broken = false;
  /** Whether the last read held one message, as from a client that then waits. */
  let inStep = true;
  /** The line whose requests are being started. */
  let receiving: Promise<void> | undefined;
  let waiting: PromiseWithResolvers<void> | undefined;

  const nextReply = (): Promise<void> =>
    (waiting ??= Promise.withResolvers()).promise;

  function wake(): void {
    waiting?.resolve();
    waiting = undefined;
  }

  function stop(): void {
    reading = false;
    stopped.resolve();
  }

  const output = createOutput({
    // With a request open, a time-out may have to fire.
    mayBlock: (): boolean => inStep && connection.open === 0,
    onBroken() {
      broken = true;
      wake();
      stop();
    },
  });
  const connection = createConnection(core, {
    peer: { context: { origin: { transport: "pipe" } }, streams: true },
    replyBytes: LIMITS.messageBytes,
    onMessage: output.write,
  });

  async function read(): Promise<void> {
    for await (
      const line of readLines(stdin(), LIMITS.messageBytes, (bytes) => bytes)
    ) {
      if (!reading) break;
      const payload = parseLine(line, connection.revision);
      const { isBatch } = payload;
      await (receiving = connection.receive(payload, (replies) => {
        if (replies.length > 0) {
          output.write(isBatch ? `[${replies.join(",")}]` : replies[0]);
        }
        wake();
      }));
      while (reading && connection.open >= MAX_OPEN_REQUESTS) await nextReply();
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
      // Starting a read wakes another thread, so a reply that is nearly made goes out first.
      await new Promise(nextTick);
    }
  }

  async function run(): Promise<boolean> {
    await Promise.race([read(), stopped.promise]);
    await receiving;
    core.windDown();
    while (!broken && connection.open > 0) await nextReply();
    await connection.close();
    await output.flushed();
    return true;
  }

  core.onReload((changes) => {
    for (const list of listsFor(changes)) {
      connection.notify(`notifications/${list}/list_changed`);
    }
  });
  return { finished: run(), stop };
}

function parseLine(
  line: Uint8Array | typeof TOO_LONG,
  revision: string | undefined,
): Payload {
  if (line === TOO_LONG) {
    return refusedPayload(
      RPC.invalidRequest,
      `The message passes the limit of ${formatBytes(LIMITS.messageBytes)}`,
    );
  }
  return line.every((byte) => byte <= SPACE)
    ? { isBatch: false, items: [] }
    : decodePayload(line, revision);
}
