/** The operator's own proxy, as this process's variables name it. */

import { Buffer } from "node:buffer";
import { isIP } from "node:net";
import { unescape } from "node:querystring";
import { bareHost, isInRanges } from "../../skills/permissions/addresses.ts";
import { hostAndPortOf, splitHost } from "../../skills/permissions/scope.ts";

export interface Upstream {
  readonly url: URL;
  /** What tells it who we are, as names and values in turn. */
  readonly headers: readonly string[];
}

const variable = (name: string): string | undefined =>
  Deno.env.get(name) || Deno.env.get(name.toUpperCase());

/** @throws {Error} if the variable names no proxy that can be used. */
export function upstreamFor(target: URL): Upstream | undefined {
  const named = variable(`${target.protocol.slice(0, -1)}_proxy`) ||
    variable("all_proxy");
  if (!named || isExempt(target)) return undefined;
  const url = URL.parse(named.includes("://") ? named : `http://${named}`);
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Error("the server's own proxy must have an http or https URL");
  }
  const login = Buffer.from(unescape(`${url.username}:${url.password}`));
  return {
    url,
    headers: url.username
      ? ["Proxy-Authorization", `Basic ${login.toString("base64")}`]
      : [],
  };
}

/** Loopback is always exempt, since a proxy would take it for its own. */
function isExempt(target: URL): boolean {
  const { host, port } = splitHost(hostAndPortOf(target));
  const entries = variable("no_proxy")?.match(/[^\s,]+/g) ?? [];
  return ["localhost", "127.0.0.0/8", "::1", ...entries].some((entry) => {
    if (entry === "*") return true;
    if (isIP(entry.split("/")[0])) {
      return isIP(bareHost(host)) && isInRanges(bareHost(host), [entry]);
    }
    const exempt = splitHost(entry.replace(/^\*?\./, ""));
    return `.${host}`.endsWith(`.${exempt.host}`) &&
      (exempt.port ?? port) === port;
  });
}
