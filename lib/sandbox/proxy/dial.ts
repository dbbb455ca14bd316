/** Every connection that leaves a sandbox is decided and opened here. */

import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { bareHost, isPublic } from "../../skills/permissions/addresses.ts";
import { covers, hostAndPortOf } from "../../skills/permissions/scope.ts";
import { mendTls } from "./mend_tls.ts";
import type { NetworkRules } from "./rules.ts";
import { trustAuthorities } from "./trust.ts";
import { type Upstream, upstreamFor } from "./upstream.ts";

/** The rules do not allow the `host:port` that is its message. */
export class HostRefused extends Error {
  /** @param isPrivate It is granted, but has a private address. */
  constructor(hostAndPort: string, readonly isPrivate = false) {
    super(hostAndPort);
  }
}

/**
 * Opens a connection for the bytes of `target`, before any TLS.
 *
 * @param via Takes whole requests for the target, so no tunnel is asked for.
 * @throws {HostRefused} before anything is sent to the target.
 */
export async function dial(
  rules: NetworkRules,
  target: URL,
  via?: Upstream,
): Promise<Socket> {
  const addresses = await admit(rules, target);
  const upstream = via ?? upstreamFor(target);
  if (!upstream) return await open(target, addresses);
  const socket = await secured(await open(upstream.url), upstream.url);
  return via ? socket : await tunnel(socket, target, upstream);
}

/** Starts TLS, if the URL asks for it. No setting turns off the check of the certificate. */
export async function secured(socket: Socket, url: URL): Promise<Socket> {
  if (url.protocol !== "https:") return socket;
  const host = bareHost(url.hostname);
  trustAuthorities();
  const secure = connectTls({
    socket,
    host,
    servername: isIP(host) ? undefined : host,
    rejectUnauthorized: true,
  });
  await once(secure, "secureConnect");
  return mendTls(secure);
}

/**
 * A skill's author may control the DNS of a granted name, and point it at the
 * user's own network. So the addresses are checked too.
 *
 * @returns The addresses that were checked, if the host needed that.
 */
async function admit(
  { hosts, privateHosts = [], isPublicOpen, deniedPorts }: NetworkRules,
  target: URL,
): Promise<LookupAddress[] | undefined> {
  const wanted = hostAndPortOf(target);
  const isIn = (list: readonly string[]): boolean =>
    list.some((host) => covers("net", host, wanted));
  if (isIn(deniedPorts) || !(isIn(hosts) || isPublicOpen)) {
    throw new HostRefused(wanted);
  }
  if (isIn(privateHosts)) return undefined;
  const addresses = await lookup(bareHost(target.hostname), { all: true })
    .catch((error) => {
      // On some networks, only the operator's proxy can resolve outside names.
      if (isIn(hosts) && upstreamFor(target)) return undefined;
      throw error;
    });
  const own = Deno.networkInterfaces();
  if (addresses?.some(({ address }) => !isPublic(address, own))) {
    throw new HostRefused(wanted, true);
  }
  return addresses;
}

async function open(url: URL, checked?: LookupAddress[]): Promise<Socket> {
  const socket = connect({
    host: bareHost(url.hostname),
    port: Number(hostAndPortOf(url).split(":").at(-1)),
    // A second look-up could answer with an address that was not checked.
    lookup: checked && ((_name, _options, answer) => answer(null, checked)),
    autoSelectFamily: true,
  });
  await once(socket.on("error", () => {}), "connect");
  return socket.setNoDelay(true);
}

async function tunnel(
  socket: Socket,
  target: URL,
  { headers }: Upstream,
): Promise<Socket> {
  const path = hostAndPortOf(target);
  const asked = request({
    createConnection: () => socket,
    method: "CONNECT",
    path,
    headers: ["Host", path, ...headers],
  }).end();
  const [{ statusCode }, , head] = await once(asked, "connect") as [
    IncomingMessage,
    Socket,
    Uint8Array,
  ];
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`the server's own proxy answered ${statusCode}`);
  }
  if (head.length > 0) socket.unshift(head);
  return socket;
}
