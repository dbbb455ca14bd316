import {
  localhostAllowedHostnames,
  validateHostHeader,
  validateOriginHeader,
} from "@modelcontextprotocol/server";
import type { Address } from "../../policy/config/settings.ts";
import { splitHost } from "../../skills/permissions/scope.ts";
import type { Exchange } from "./exchange.ts";

export function isLoopback(host: string): boolean {
  return /^(localhost|\[::1\]|127(\.\d{1,3}){3})$/i.test(host);
}

/** Makes the check of Host and Origin, which says what is wrong with a request's. */
export function createHostCheck(
  { host }: Address,
  httpHosts: readonly string[],
): (exchange: Exchange) => string | undefined {
  const names = [
    ...localhostAllowedHostnames(),
    ...[host, ...httpHosts].map((name) => splitHost(name).host),
  ];
  // Beyond loopback the server cannot guess its names, and the token stops DNS rebinding.
  const checksHost = isLoopback(host) || httpHosts.length > 0;

  return ({ header }) => {
    const byHost = checksHost && validateHostHeader(header("host"), names);
    if (byHost && !byHost.ok) return byHost.message;
    const byOrigin = validateOriginHeader(header("origin"), names);
    return byOrigin.ok ? undefined : byOrigin.message;
  };
}
