/** Every connection that leaves a sandbox is decided and opened here. */

import { Buffer } from "node:buffer";
import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { unescape } from "node:querystring";
import { connect as connectTls } from "node:tls";
import {
  bareHost,
  isInRanges,
  isPublic,
} from "../../skills/permissions/addresses.ts";
import {
  covers,
  hostAndPortOf,
  splitHost,
} from "../../skills/permissions/scope.ts";
import type { NetworkRules } from "./rules.ts";
import { trustAuthorities } from "./trust.ts";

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
  const addresses = await checkTarget(rules, target);
  const upstream = via ?? upstreamFor(target);
  if (!upstream) return await connectTo(target, addresses);
  const socket = await startTls(await connectTo(upstream.url), upstream.url);
  return via ? socket : await openTunnel(socket, target, upstream);
}

/** Starts TLS, if the URL asks for it. No setting turns off the check of the certificate. */
export async function startTls(socket: Socket, url: URL): Promise<Socket> {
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
async function checkTarget(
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

/** The web, SSH, mail and databases. The relay cannot listen on every port. */
// deno-fmt-ignore
const USUAL_PORTS = [443, 80, 22, 25, 143, 465, 587, 993, 995, 1433, 3306, 5432, 27017];

/**
 * @returns The ports at which a program may want this name.
 * @throws {HostRefused} with no look-up, if it is not granted.
 */
export async function checkName(
  rules: NetworkRules,
  name: string,
): Promise<number[]> {
  const { hosts, privateHosts = [], isPublicOpen } = rules;
  const ports = [...privateHosts, ...hosts, ...isPublicOpen ? [name] : []]
    .map(splitHost).filter(({ host }) => host === name)
    .flatMap(({ port }) => port ?? USUAL_PORTS);
  await checkTarget(rules, new URL(`https://${name}:${ports[0] ?? 443}`));
  return [...new Set(ports)];
}

async function connectTo(url: URL, checked?: LookupAddress[]): Promise<Socket> {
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

async function openTunnel(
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

/** The operator's own proxy, as this process's variables name it. */
export interface Upstream {
  readonly url: URL;
  /** Its login, as header names and values in turn. */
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

type Reader = Record<"readStart" | "readStop", () => number>;

/** Works around faults of `node:tls` in Deno 2.9. */
export function mendTls(socket: Socket): Socket {
  // HTTP ends a message with an empty write, which at times never completes.
  const write = socket._write.bind(socket);
  socket._write = (chunk, encoding, done) =>
    chunk.length === 0 ? done() : write(chunk, encoding, done);

  // A paused socket goes on reading from the connection beneath, into memory.
  const { _handle: tls } = socket as unknown as {
    _handle: Reader & { _parent: Reader };
  };
  for (const name of ["readStart", "readStop"] as const) {
    const own = tls[name].bind(tls);
    tls[name] = () => {
      tls._parent[name]();
      return own();
    };
  }
  return socket.setNoDelay(true);
}
