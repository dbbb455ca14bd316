/**
 * The listening socket. This is node:http rather than Deno.serve, which has no
 * time-outs for connections and ends when the process runs out of descriptors.
 */

import { once } from "node:events";
import {
  createServer,
  type RequestListener,
  type Server,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Address } from "../../policy/config/settings.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { asObject } from "../../util/json.ts";
import { formatBytes } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { messageOf, shellWord } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { HttpLimits } from "./limits.ts";

const BACKLOG = 1024;
const CHECK_MS = 500;
/** File descriptors that connections must leave for files, imports and child processes. */
const SPARE_DESCRIPTORS = 128;
/** The spare descriptors are checked after each growth by this many connections. */
const CHECK_EVERY = 32;

/** @throws {UserError} if the address cannot be used. */
export async function listen(
  { host, port }: Address,
  limits: HttpLimits,
  onRequest: RequestListener,
): Promise<Server> {
  const address = `${host}:${port}`;
  if (denoGrant("net", [address]) !== "granted") {
    const flag = shellWord(`--allow-net=${address}`);
    throw new UsageError(`To listen on ${address}, start Deno with ${flag}.`);
  }
  const server = createServer({
    maxHeaderSize: limits.headerBytes,
    headersTimeout: limits.headersMs,
    // An upload may take longer, so each exchange keeps this time itself.
    requestTimeout: 0,
    keepAliveTimeout: limits.idleMs,
    connectionsCheckingInterval: CHECK_MS,
  }, onRequest);
  server.on(
    "clientError",
    (error, socket) => refuseUnreadable(error, socket, limits),
  );
  try {
    server.listen({
      host: host.replace(/^\[|\]$/g, ""),
      port,
      backlog: BACKLOG,
    });
    await once(server, "listening");
  } catch (error) {
    throw new UserError(`Cannot listen on ${address}: ${messageOf(error)}`);
  }
  server.on("error", (error) => log(`The listener failed: ${error.message}`));
  keepAccepting(server);
  return server;
}

/** node:http would refuse a request that it cannot read with a status alone. */
function refuseUnreadable(
  { code }: Error & { code?: string },
  socket: Duplex,
  { headerBytes }: HttpLimits,
): void {
  let [status, cause] = [400, "The request is not valid HTTP.\n"];
  if (code === "HPE_HEADER_OVERFLOW") {
    status = 431;
    cause = `The headers, with the token, pass the limit of ${
      formatBytes(headerBytes)
    }.\n`;
  } else if (code === "ERR_HTTP_REQUEST_TIMEOUT") {
    [status, cause] = [408, "The request took too long to arrive.\n"];
  }
  // A reply that has begun must not get another in its middle.
  const { _httpMessage: reply } = socket as { _httpMessage?: ServerResponse };
  if (socket.writable && !reply?.headersSent) {
    const head = `HTTP/1.1 ${status} ${
      STATUS_CODES[status]
    }\r\nconnection: close`;
    socket.write(`${head}\r\ncontent-length: ${cause.length}\r\n\r\n${cause}`);
  }
  socket.destroy();
}

/**
 * When an accept fails for lack of descriptors, Deno reports nothing and never
 * accepts again. Asking the handle to listen once more revives it, and changes
 * nothing otherwise. No public function does that.
 */
function keepAccepting(
  server: Server & { _handle?: { listen(backlog: number): void } | null },
): void {
  const timer = setInterval(() => server._handle?.listen(BACKLOG), CHECK_MS);
  server.on("close", () => clearInterval(timer));
}

/**
 * Bounds the connections, and the requests on each. Past the bound, the
 * connection that has been idle longest is closed.
 *
 * @param folder One that the process may read.
 */
export function limitConnections(
  server: Server,
  limits: HttpLimits,
  folder: string,
): void {
  const unanswered = new Map<Socket, number>();
  /** In the order in which they fell idle. */
  const idle = new Set<Socket>();
  let bound = limits.connections;
  let nextCheck = CHECK_EVERY;

  function forget(socket: Socket): void {
    unanswered.delete(socket);
    idle.delete(socket);
  }

  function add(socket: Socket, change: number): void {
    const before = unanswered.get(socket);
    if (before === undefined) return;
    unanswered.set(socket, before + change);
    if (before + change === 0) idle.add(socket);
    else idle.delete(socket);
    // A client may send requests without waiting, and each one takes memory.
    if (change > 0 && before > limits.pipelined) socket.destroy();
  }

  server.on("connection", (socket: Socket) => {
    unanswered.set(socket, 0);
    idle.add(socket.on("close", () => forget(socket)));
    if (unanswered.size > bound) {
      const [oldest] = idle;
      forget(oldest.destroy());
    } else if (unanswered.size >= nextCheck) {
      nextCheck += CHECK_EVERY;
      if (hasSpareDescriptors(folder)) return;
      bound = unanswered.size;
      log(
        `warning: File descriptors are short, so the limit is now ${bound} connections. Raise ulimit -n.`,
      );
    }
  });
  server.prependListener("request", ({ socket }, response) => {
    add(socket, 1);
    response.on("close", () => add(socket, -1));
  });
}

/** Deno does not tell the process's limit, so this opens that many and closes them. */
function hasSpareDescriptors(folder: string): boolean {
  using opened = new DisposableStack();
  try {
    for (let i = 0; i < SPARE_DESCRIPTORS; i++) {
      opened.use(Deno.openSync(folder));
    }
    return true;
  } catch (error) {
    return asObject(error).code !== "EMFILE";
  }
}
