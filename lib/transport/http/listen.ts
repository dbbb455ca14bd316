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
import type { Duplex } from "node:stream";
import { formatBytes } from "../../util/limits.ts";
import { log } from "../../util/log.ts";
import { messageOf, shellWord } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import type { Address } from "../../policy/config/settings.ts";
import type { HttpLimits } from "./limits.ts";

const BACKLOG = 1024;
const CHECK_MS = 500;

/** @throws {UserError} if the address cannot be used. */
export async function listen(
  { host, port }: Address,
  limits: HttpLimits,
  onRequest: RequestListener,
): Promise<Server> {
  const address = `${host}:${port}`;
  if (denoGrant("net", [address]) !== "granted") {
    throw new UsageError(
      `To listen on ${address}, start Deno with ${
        shellWord(`--allow-net=${address}`)
      }.`,
    );
  }
  const server = createServer({
    maxHeaderSize: limits.headerBytes,
    headersTimeout: limits.headersMs,
    // An upload may take longer, so each exchange keeps this time itself.
    requestTimeout: 0,
    keepAliveTimeout: limits.idleMs,
    connectionsCheckingInterval: CHECK_MS,
  }, onRequest);
  server.on("clientError", (error, socket) => refuse(error, socket, limits));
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
function refuse(
  { code }: Error & { code?: string },
  socket: Duplex,
  { headerBytes }: HttpLimits,
): void {
  const [status, cause] = code === "HPE_HEADER_OVERFLOW"
    ? [
      431,
      `The headers, with the token, pass the limit of ${
        formatBytes(headerBytes)
      }.\n`,
    ]
    : code === "ERR_HTTP_REQUEST_TIMEOUT"
    ? [408, "The request took too long to arrive.\n"]
    : [400, "The request is not valid HTTP.\n"];
  // A reply that has begun must not get another in its middle.
  const { _httpMessage: reply } = socket as { _httpMessage?: ServerResponse };
  if (socket.writable && !reply?.headersSent) {
    socket.write(
      `HTTP/1.1 ${status} ${
        STATUS_CODES[status]
      }\r\nconnection: close\r\ncontent-length: ${cause.length}\r\n\r\n${cause}`,
    );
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
