/**
 * MCP on stdin and stdout. The SDKs' own stdio transports leave a malformed
 * line unanswered, and stop at the end of input with requests still open.
 */

import { Buffer } from "node:buffer";
import { nextTick } from "node:process";
import { listsFor } from "../mcp/protocol/changed_lists.ts";
import type { Core, Serving } from "../mcp/protocol/core.ts";
import { messageTooLong } from "../mcp/protocol/errors.ts";
import {
  decodePayload,
  type Payload,
  refusedPayload,
} from "../mcp/protocol/json_rpc.ts";
import type { JsonObject } from "../util/json.ts";
import { LIMITS } from "../util/limits.ts";
import { NEWLINE, readLines, TOO_LONG } from "../util/lines.ts";
import { createConnection } from "./connection.ts";

/** More than the scheduler can hold, so that its own refusal comes first. */
const MAX_OPEN_REQUESTS = 512;
/** Past this much unsent output, the server takes no more requests. */
const BACKLOG_BYTES = 1024 * 1024;
const SPACE = 32;

export function serveStdio(core: Core): Serving {
  const stopped = Promise.withResolvers<void>();
  let reading = true;
  let broken = false;
  /** Whether the last read held one message, as it does when a client awaits each reply. */
  let clientIsWaiting = true;
  /** The line whose requests are being started. */
  let receiving: Promise<void> | undefined;
  let replied: PromiseWithResolvers<void> | undefined;

  const nextReply = (): Promise<void> =>
    (replied ??= Promise.withResolvers()).promise;

  function wake(): void {
    replied?.resolve();
    replied = undefined;
  }

  function stop(): void {
    reading = false;
    stopped.resolve();
  }

  const output = createOutput({
    // A blocked process could neither read more nor time an open request out.
    mayBlock: (): boolean => clientIsWaiting && connection.open === 0,
    onBroken() {
      broken = true;
      wake();
      stop();
    },
  });
  const connection = createConnection(core, {
    client: {
      context: { origin: { transport: "pipe" } },
      streams: true,
      request,
    },
    replyBytes: LIMITS.messageBytes,
    onMessage: output.write,
  });

  /** The server's own requests. An id is random, so that nothing but the client can answer one. */
  const sent = new Map<unknown, (result?: unknown) => void>();

  async function request(
    method: string,
    params: JsonObject,
    signal: AbortSignal,
  ): Promise<unknown> {
    const id = crypto.randomUUID();
    const { promise, resolve } = Promise.withResolvers<unknown>();
    if (!reading || signal.aborted) return undefined;
    sent.set(id, resolve);
    signal.addEventListener("abort", () => resolve(undefined));
    output.write(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    return await promise.finally(() => sent.delete(id));
  }

  async function read(): Promise<void> {
    for await (
      const line of readLines(stdin(), LIMITS.messageBytes, (bytes) => bytes)
    ) {
      if (!reading) break;
      const payload = parseLine(line, connection.revision);
      const { isBatch, response } = payload;
      sent.get(response?.id)?.(response?.result);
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
      clientIsWaiting = chunk.indexOf(NEWLINE) === length - 1;
      yield chunk;
      // Starting the next read takes time, so a reply that is ready goes out first.
      await new Promise(nextTick);
    }
  }

  async function run(): Promise<boolean> {
    await Promise.race([read(), stopped.promise]);
    reading = false;
    sent.forEach((resolve) => resolve());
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
  if (line === TOO_LONG) return refusedPayload(messageTooLong());
  return line.every((byte) => byte <= SPACE)
    ? { isBatch: false, items: [] }
    : decodePayload(line, revision);
}

/** Writes whole lines to stdout, in order. */
interface Output {
  write(line: string): void;
  /** Resolves once everything is written, or can never be. */
  flushed(): Promise<void>;
  isBackedUp(): boolean;
}

interface OutputOptions {
  /**
   * Whether a write may block the process. An asynchronous write is handed to
   * another thread, which costs about as much as the rest of a call.
   */
  mayBlock(): boolean;
  /** Called once, if the reader goes away. */
  onBroken(): void;
}

function createOutput({ mayBlock, onBroken }: OutputOptions): Output {
  const encoder = new TextEncoder();
  /** Most lines fit here. New memory for each would slow a call by a tenth. */
  const scratch = new Uint8Array(64 * 1024);
  let queue: Uint8Array[] = [];
  let unsent = 0;
  let flushing: Promise<void> | undefined;
  let broken = false;

  function giveUp(): void {
    [broken, queue, unsent] = [true, [], 0];
    onBroken();
  }

  function writeNow(text: string): void {
    const { read, written } = encoder.encodeInto(text, scratch);
    const bytes = read === text.length
      ? scratch.subarray(0, written)
      : encoder.encode(text);
    try {
      for (let sent = 0; sent < bytes.length;) {
        sent += Deno.stdout.writeSync(bytes.subarray(sent));
      }
    } catch {
      giveUp();
    }
  }

  async function flush(): Promise<void> {
    try {
      while (queue.length > 0) {
        const bytes = Buffer.concat(queue.splice(0));
        for (let sent = 0; sent < bytes.length;) {
          sent += await Deno.stdout.write(bytes.subarray(sent));
        }
        unsent -= bytes.length;
      }
    } catch {
      giveUp();
    }
    flushing = undefined;
  }

  return {
    write(line) {
      if (broken) return;
      if (!flushing && mayBlock()) return writeNow(`${line}\n`);
      const bytes = encoder.encode(`${line}\n`);
      queue.push(bytes);
      unsent += bytes.length;
      flushing ??= flush();
    },
    flushed: () => flushing ?? Promise.resolve(),
    isBackedUp: () => unsent > BACKLOG_BYTES,
  };
}
