import {
  hostHeaderValidationResponse,
  localhostAllowedHostnames,
  originValidationResponse,
} from "@modelcontextprotocol/server";
import { createHash, timingSafeEqual } from "node:crypto";
import { readToken, TOKEN_VARIABLE } from "../util/environment.ts";
import { splitHost } from "../permissions/scope.ts";
import type { Address } from "../protocol/settings.ts";
import { UsageError } from "../util/user_error.ts";

/**
 * Makes the check that each request to /mcp must pass. It returns the refusal.
 *
 * @throws {UsageError} for an address or a name beyond loopback when there is no token.
 */
export function createGuard(
  { host }: Address,
  httpHosts: readonly string[],
): (request: Request) => Response | undefined {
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

  return (request) => {
    const misdirected =
      (checksHost && hostHeaderValidationResponse(request, names)) ||
      originValidationResponse(request, names);
    if (misdirected || !token) return misdirected;
    const given =
      /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1] ??
        "";
    if (timingSafeEqual(digest(given), digest(token))) return undefined;
    return new Response("This server needs a bearer token.\n", {
      status: 401,
      headers: { "www-authenticate": "Bearer" },
    });
  };
}
