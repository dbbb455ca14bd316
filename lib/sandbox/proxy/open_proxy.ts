/** A sandbox's only way out: an HTTP proxy that knows hosts, and nothing of skills. */

import type { Buffer } from "node:buffer";
import { once } from "node:events";
import {
  Agent,
  createServer,
  type IncomingMessage,
  type ServerResponse,
  STATUS_CODES,
} from "node:http";
import type { AddressInfo, Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { createServer as createTlsServer } from "node:tls";
import { hostAndPortOf, splitHost } from "../../skills/permissions/scope.ts";
import { memoize } from "../../util/memoize.ts";
import { messageOf, truncate } from "../../util/text.ts";
import type { Mount } from "../mounts.ts";
import { createAuthority } from "./authority.ts";
import {
  checkName,
  dial,
  HostRefused,
  mendTls,
  startTls,
  type Upstream,
  upstreamFor,
} from "./dial.ts";
import {
  forward,
  forwardWebSocket,
  MAX_HEAD_BYTES,
  type Route,
  unusedPlaceholderNote,
} from "./forward.ts";
import { hideSecret, recipientsAt } from "./placeholders.ts";
import {
  isOnline,
  LOOPBACK_NAMES,
  type NetworkRules,
  NO_NETWORK,
} from "./rules.ts";
import { writeTrust } from "./trust.ts";

/** With `isPrivate`, the host is granted but has a private address, so the remedy is `private-hosts`. */
type RefusalListener = (host: string, isPrivate: boolean) => void;

export interface Proxy {
  /** Present when it listens on loopback. */
  readonly port?: number;
  /** Further variables for a run. */
  readonly env: Readonly<Record<string, string>>;
  /** The lists of authorities that a run trusts. */
  readonly mounts: readonly Mount[];
  /** @returns What removes the listener. */
  onRefusal(listener: RefusalListener): () => void;
  /** The same, for other notes on a run: whole sentences. */
  onNote(listener: (note: string) => void): () => void;
  close(): Promise<void>;
}

type Callback = (error: unknown, socket?: Socket) => void;

/** There are no time-outs, since a run has its own. */
const SERVER_OPTIONS = {
  noDelay: true,
  requestTimeout: 0,
  keepAliveTimeout: 0,
  requireHostHeader: false,
  maxHeaderSize: MAX_HEAD_BYTES,
  shouldUpgradeCallback: ({ method, headers }: IncomingMessage) =>
    method === "CONNECT" || headers.upgrade?.toLowerCase() === "websocket",
};

class LoginMissing extends Error {}

const TLS_HANDSHAKE = 0x16;

/**
 * @param folder Is the proxy's own.
 * @param isOwnPort Where runs share the host's loopback, tells the ports of their own servers.
 * @param socket The Unix socket to listen on. Without it, a loopback port is taken.
 */
export async function openProxy(
  rules: NetworkRules,
  { folder, socket, isOwnPort }: {
    folder: string;
    socket?: string;
    isOwnPort?(port: number): Promise<boolean>;
  },
): Promise<Proxy> {
  const secrets = (rules.secrets ?? []).map(hideSecret);
  const authority = secrets.length > 0 ? createAuthority() : undefined;
  const { env, mounts } = isOnline(rules)
    ? writeTrust(folder, authority?.certificate)
    : { env: {} as Record<string, string>, mounts: [] };
  const refusalListeners = new Set<RefusalListener>();
  const noteListeners = new Set<(note: string) => void>();
  const note = (text: string): void => noteListeners.forEach((it) => it(text));
  const clients = new Set<Socket>();
  /** The tunnels that the proxy reads. Any other request has a whole URL. */
  const tunnels = new WeakMap<Socket, Route>();
  const routesOf = memoize((_: Socket) => new Map<string, Route>());
  const login = `sandbox:${crypto.randomUUID()}`;

  /** Any local program can reach a port, so only a Unix socket needs no login. */
  function checkLogin({ headers }: IncomingMessage): void {
    const isRight = headers["proxy-authorization"] === `Basic ${btoa(login)}`;
    if (!socket && !isRight) throw new LoginMissing();
  }

  async function connect(target: URL, via?: Upstream): Promise<Socket> {
    const own = hostAndPortOf(target);
    const isOwn = LOOPBACK_NAMES.includes(target.hostname) &&
      await isOwnPort?.(Number(splitHost(own).port));
    return await dial(
      isOwn ? { ...NO_NETWORK, hosts: [own], privateHosts: [own] } : rules,
      target,
      via,
    );
  }

  /** @param dialled A tunnel to the origin, which is used first. */
  function createRoute(origin: URL, client: Socket, dialled?: Socket): Route {
    const via = dialled || origin.protocol === "https:"
      ? undefined
      : upstreamFor(origin);
    // Starting TLS beside the client's own handshake saves a delayed ACK of 40 ms.
    let first = dialled && startTls(dialled, origin);
    first?.catch(() => {});
    async function open(): Promise<Socket> {
      const ready = await first?.finally(() => first = undefined);
      if (ready?.readable) return ready;
      const far = closeWith(client, await connect(origin, via));
      return await startTls(far, origin);
    }
    const agent = Object.assign(new Agent({ keepAlive: true }), {
      createConnection: (_: unknown, done: Callback) =>
        void open().then((far) => done(null, far), done),
    });
    return { origin, agent, via, secrets, note };
  }

  function routeOf(asked: IncomingMessage): Route {
    if (tunnels.has(asked.socket)) return tunnels.get(asked.socket)!;
    checkLogin(asked);
    return routesOf(asked.socket).getOrInsertComputed(
      new URL(asked.url!).origin,
      (origin) => createRoute(new URL(origin), asked.socket),
    );
  }

  /** Tells the client, and the run's reply, why a request failed. */
  function refuse(asked: IncomingMessage, error: unknown): void {
    const { socket, url = "" } = asked.resume();
    function answer(status: number, text: string): void {
      // Some clients send their login only once they are asked for it.
      socket.end(
        `HTTP/1.1 ${status} ${
          STATUS_CODES[status]
        }\r\nProxy-Authenticate: Basic realm="sandbox"\r\nConnection: close\r\n\r\n${text}\n`,
      );
    }
    if (error instanceof LoginMissing) {
      answer(407, "Use HTTPS_PROXY whole.");
    } else if (error instanceof HostRefused) {
      const { message: host, isPrivate } = error;
      refusalListeners.forEach((listener) => listener(host, isPrivate));
      const why = isPrivate ? ", which has a private address" : "";
      answer(403, `The sandbox was not granted ${host}${why}.`);
    } else {
      const host = (tunnels.get(socket)?.origin ?? URL.parse(url))?.host ||
        url.replace(/^\//, "");
      const cause = truncate(`${host}: ${messageOf(error)}`, 500);
      const text = `The sandbox's proxy could not reach ${cause}.`;
      note(text);
      answer(502, text);
    }
  }

  async function serveRequest(
    asked: IncomingMessage,
    reply: ServerResponse,
  ): Promise<void> {
    try {
      if (socket && asked.url![0] === "/" && !tunnels.has(asked.socket)) {
        // The relay asks whether a name may resolve, and on which ports to listen for it.
        const ports = await checkName(rules, asked.url!.slice(1));
        reply.writeHead(200, { ports: ports.join() }).end();
      } else await forward(routeOf(asked), asked, reply);
    } catch (error) {
      if (reply.headersSent || asked.socket.destroyed) reply.destroy();
      else refuse(asked, error);
    }
  }

  const getsSecret = (origin: URL): boolean =>
    secrets.some((secret) => recipientsAt(secret, origin).length > 0);

  /** The proxy reads a tunnel only where a secret may go. Any other is passed on as bytes. */
  async function serveTunnel(asked: IncomingMessage): Promise<void> {
    checkLogin(asked);
    const client = asked.socket;
    const secure = new URL(`https://${asked.url}`);
    const plain = new URL(`http://${asked.url}`);
    const far = closeWith(client, await connect(secure));
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    function readRequests(near: Socket, route: Route): void {
      tunnels.set(near, route);
      server.emit("connection", near);
    }
    const first = getsSecret(secure) ? await peekBytes(client, far) : undefined;
    if (first?.[0] === TLS_HANDSHAKE) {
      const route = createRoute(secure, client, far);
      // A connection to a port of the sandbox's loopback does not say which name was used.
      const names = LOOPBACK_NAMES.includes(secure.hostname)
        ? LOOPBACK_NAMES
        : [secure.hostname];
      // Without `ca` it would load every authority, though it asks for no certificate.
      createTlsServer({
        ...authority!.issue(...names),
        ca: authority!.certificate,
      })
        .on("secureConnection", (near) => readRequests(mendTls(near), route))
        .emit("connection", client);
    } else if (first && getsSecret(plain)) {
      readRequests(client, createRoute(plain, client, far));
    } else {
      for (const { name, placeholder } of secrets) {
        if (first?.includes(placeholder)) {
          note(unusedPlaceholderNote(plain, name));
        }
      }
      far.allowHalfOpen = true;
      await Promise.allSettled([pipeline(client, far), pipeline(far, client)]);
    }
  }

  const server = createServer(SERVER_OPTIONS, serveRequest);
  server.on("checkContinue", serveRequest);
  server.on("connection", (client: Socket) => {
    clients.add(client.on("error", () => {}));
    client.on("close", () => clients.delete(client));
  });
  server.on("upgrade", async (asked) => {
    try {
      await forwardWebSocket(routeOf(asked), asked);
    } catch (error) {
      refuse(asked, error);
    }
  });
  server.on("connect", (asked, client, head) => {
    if (head.length > 0) client.unshift(head);
    serveTunnel(asked).catch((error) => refuse(asked, error));
  });
  server.listen(socket ? { path: socket } : { host: "127.0.0.1", port: 0 });
  await once(server, "listening");

  const port = socket ? undefined : (server.address() as AddressInfo).port;
  for (const { name, prefix, placeholder } of secrets) {
    env[name] = prefix + placeholder;
  }
  for (const name of port ? ["HTTP_PROXY", "HTTPS_PROXY"] : []) {
    env[name] = env[name.toLowerCase()] = `http://${login}@127.0.0.1:${port}`;
  }
  return {
    port,
    env,
    mounts,
    onRefusal: (listener) => subscribe(refusalListeners, listener),
    onNote: (listener) => subscribe(noteListeners, listener),
    async close() {
      const closed = new Promise((done) => server.close(done));
      clients.forEach((client) => client.destroy());
      await closed;
    },
  };
}

function subscribe<T>(listeners: Set<T>, listener: T): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** No connection outlives the client that it was opened for. */
function closeWith(client: Socket, far: Socket): Socket {
  const end = (): void => far.destroySoon();
  if (client.destroyed) far.destroy();
  client.once("close", end);
  return far.once("close", () => client.off("close", end));
}

/** The client's first bytes, which stay unread. There are none if the host speaks first, as in SMTP. */
async function peekBytes(
  client: Socket,
  far: Socket,
): Promise<Buffer | undefined> {
  const waiting = new AbortController();
  await Promise.race(
    [client, far].map((side) =>
      once(side, "readable", { signal: waiting.signal }).catch(() => {})
    ),
  );
  waiting.abort();
  const bytes: Buffer | null = client.read();
  if (bytes) client.unshift(bytes);
  return bytes ?? undefined;
}
