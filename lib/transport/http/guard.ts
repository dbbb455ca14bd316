import {
  localhostAllowedHostnames,
  validateHostHeader,
  validateOriginHeader,
} from "@modelcontextprotocol/server";
import { createHash, timingSafeEqual } from "node:crypto";
import { readToken, TOKEN_VARIABLE } from "../../util/environment.ts";
import { splitHost } from "../../permissions/scope.ts";
import type { Address } from "../../config/settings.ts";
import { UsageError } from "../../util/user_error.ts";
import type { Exchange } from "./exchange.ts";

/**
 * Makes the check that each request to /mcp must pass. It refuses those that fail.
 *
 * @throws {UsageError} for an address or a name beyond loopback when there is no token.
 */
export function createGuard(
  { host }: Address,
  httpHosts: readonly string[],
): (exchange: Exchange) => boolean {
  const token = readToken();
  const loopback = /^(localhost|\[::1\]|127(\.\d{1,3}){3})$/i.test(host);
  if (!token && (!loopback || httpHosts.length > 0)) {
    throw new UsageError(
      `Refusing to serve ${
        loopback ? httpHosts[0] : host
      } without a token. Set ${TOKEN_VARIABLE}, and let Deno read it: --allow-env=${TOKEN_VARIABLE}.`,
    );
  }
  const names = [
    ...localhostAllowedHostnames(),
    ...[host, ...httpHosts].map((name) => splitHost(name).host),
  ];
  // Beyond loopback the server cannot guess its names, and the token stops DNS rebinding.
  const checksHost = loopback || httpHosts.length > 0;
  // Digests have one length, which the comparison needs.
  const digest = (text: string): Uint8Array =>
    createHash("sha256").update(text).digest();

  return (exchange) => {
    for (
      const check of [
        ...checksHost
          ? [validateHostHeader(exchange.header("host"), names)]
          : [],
        validateOriginHeader(exchange.header("origin"), names),
      ]
    ) {
      if (check.ok) continue;
      exchange.refuse(403, check.message);
      return false;
    }
    const given =
      /^Bearer +(.+)$/i.exec(exchange.header("authorization") ?? "")?.[1] ?? "";
    if (!token || timingSafeEqual(digest(given), digest(token))) return true;
    exchange.send(401, "This server needs a bearer token.\n", {
      "www-authenticate": "Bearer",
    });
    return false;
  };
}
