/**
 * The listening socket. This is node:http rather than Deno.serve, which has no
 * time-outs for connections and ends when the process runs out of descriptors.
 */

import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import { log } from "../../util/log.ts";
import { messageOf, shellWord } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import { denoGrant } from "../../permissions/deno_grant.ts";
import type { Address } from "../../config/settings.ts";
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
    headersTimeout: limits.headersMs,
    requestTimeout: limits.requestMs,
    keepAliveTimeout: limits.idleMs,
    connectionsCheckingInterval: CHECK_MS,
  }, onRequest);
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
