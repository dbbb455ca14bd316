/** A sandbox's only way out: an HTTP proxy that knows hosts, and nothing of skills. */

import { once } from "node:events";
import {
  Agent,
  createServer,
  type IncomingMessage,
  type Server,
  STATUS_CODES,
} from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import { memoize } from "../../util/memoize.ts";
import { messageOf, truncate } from "../../util/text.ts";
import { type Authority, createAuthority } from "./authority.ts";
import { dial, HostRefused, secured } from "./dial.ts";
import { forward, forwardWebSocket, type Route } from "./forward.ts";
import { mendTls } from "./mend_tls.ts";
import { isOnline, LOOPBACK_NAMES, type NetworkRules } from "./rules.ts";
import { recipientsAt, withStandIn } from "./stand_ins.ts";
import { writeTrust } from "./trust.ts";
import { upstreamFor } from "./upstream.ts";

export type { NetworkRules };

export interface Proxy {
  /** Present when it listens on loopback. */
  readonly port?: number;
  /** Further variables for a run. */
  readonly env: Readonly<Record<string, string>>;
  /** Further files that a run must be able to read. */
  readonly read: readonly string[];
  /**
   * @param listener With `isPrivate`, the host is granted but has a private
   * address, so the remedy is `private-hosts`.
   * @returns What removes the listener.
   */
  onRefusal(listener: (host: string, isPrivate: boolean) => void): () => void;
  /** The same, for what else a run's author should hear: whole sentences. */
  onNote(listener: (note: string) => void): () => void;
  close(): Promise<void>;
}

export interface ProxyPlace {
  /** A folder that is the proxy's own. */
  readonly folder: string;
  /** The path of a Unix socket to listen on. Without it, a loopback port is taken. */
  readonly socket?: string;
}

/** A run is bounded by its own time, and a client by its own patience. */
const SERVING = {
  noDelay: true,
  requestTimeout: 0,
  keepAliveTimeout: 0,
  requireHostHeader: false,
  shouldUpgradeCallback: ({ headers }: IncomingMessage) =>
    headers.upgrade?.toLowerCase() === "websocket",
};

/** Some clients send their login only once they are asked for it. */
const CHALLENGE = 'Basic realm="sandbox"';
class LoginMissing extends Error {}

const TLS_HANDSHAKE = 0x16;

let authority: Authority | undefined;

export async function openProxy(
  rules: NetworkRules,
  { folder, socket }: ProxyPlace,
): Promise<Proxy> {
  const secrets = (rules.secrets ?? []).map(withStandIn);
  if (secrets.length > 0) authority ??= createAuthority();
  const own = secrets.length > 0 ? authority?.certificate : undefined;
  const trust = isOnline(rules) ? writeTrust(folder, own) : {};
  // Any local program can reach a port.
  const login = socket ? undefined : `sandbox:${crypto.randomUUID()}`;
  const isStranger = ({ headers }: IncomingMessage): boolean =>
    login !== undefined &&
    headers["proxy-authorization"] !== `Basic ${btoa(login)}`;
  const refusals = createChannel<[host: string, isPrivate: boolean]>();
  const notes = createChannel<[note: string]>();
  const identities = new Map<string, ReturnType<Authority["issue"]>>();
  // A connection to a port of the sandbox's loopback does not say which name was used.
  const identityOf = (host: string): ReturnType<Authority["issue"]> =>
    identities.getOrInsertComputed(
      host,
      () =>
        authority!.issue(
          ...LOOPBACK_NAMES.includes(host) ? LOOPBACK_NAMES : [host],
        ),
    );
  const clients = new Set<Socket>();

  /** @param dialled A tunnel to the origin, which is used first. */
  function routeTo(origin: URL, client: Socket, dialled?: Socket): Route {
    const via = dialled || origin.protocol === "https:"
      ? undefined
      : upstreamFor(origin);
    async function open(): Promise<Socket> {
      const first = dialled?.readable ? dialled : undefined;
      dialled = undefined;
      const far = first ?? endWith(client, await dial(rules, origin, via));
      return await secured(far, origin);
    }
    const agent = Object.assign(new Agent({ keepAlive: true }), {
      createConnection(
        _: unknown,
        done: (error: unknown, far?: Socket) => void,
      ) {
        open().then((far) => done(null, far), done);
      },
    });
    return { origin, agent, via, secrets, note: notes.send };
  }

  function explain(error: unknown, url = ""): [status: number, text: string] {
    if (error instanceof LoginMissing) return [407, "Use HTTPS_PROXY whole.\n"];
    if (error instanceof HostRefused) {
      const { message: host, isPrivate } = error;
      refusals.send(host, isPrivate);
      const why = isPrivate ? ", which has a private address" : "";
      return [403, `The sandbox was not granted ${host}${why}.\n`];
    }
    const host = URL.parse(url)?.host ?? "the host";
    const text = `The sandbox's proxy could not reach ${
      truncate(`${host}: ${messageOf(error)}`, 500)
    }.`;
    notes.send(text);
    return [502, `${text}\n`];
  }

  function refuse(client: Socket, error: unknown, url?: string): void {
    const [status, text] = explain(error, url);
    client.end(
      `HTTP/1.1 ${status} ${
        STATUS_CODES[status]
      }\r\nProxy-Authenticate: ${CHALLENGE}\r\nConnection: close\r\n\r\n${text}`,
    );
  }

  /** @param tunnel Where every request goes. Without it, each has a whole URL. */
  function serve(server: Server, tunnel?: Route): Server {
    const routesOf = memoize((_: Socket) => new Map<string, Route>());
    function routeOf(asked: IncomingMessage): Route {
      const { url, socket } = asked;
      if (tunnel) return tunnel;
      if (isStranger(asked)) throw new LoginMissing();
      const origin = new URL(new URL(url!).origin);
      return routesOf(socket).getOrInsertComputed(
        origin.href,
        () => routeTo(origin, socket),
      );
    }
    return server.on("request", async (asked, reply) => {
      try {
        await forward(routeOf(asked), asked, reply);
      } catch (error) {
        if (reply.headersSent || asked.socket.destroyed) {
          return void reply.destroy();
        }
        const [status, text] = explain(error, tunnel?.origin.href ?? asked.url);
        reply.writeHead(status, {
          connection: "close",
          "proxy-authenticate": CHALLENGE,
        }).end(text);
      }
    }).on("upgrade", async (asked, client: Socket) => {
      try {
        await forwardWebSocket(
          routeOf(asked),
          asked,
          client.on("error", () => {}),
        );
      } catch (error) {
        refuse(client, error, tunnel?.origin.href ?? asked.url);
      }
    });
  }

  const getsSecret = (origin: URL): boolean =>
    secrets.some((secret) => recipientsAt(secret, origin).length > 0);

  /** The proxy reads along only where a secret may go. Any other tunnel is passed on as bytes. */
  async function connect(
    asked: IncomingMessage,
    client: Socket,
  ): Promise<void> {
    if (isStranger(asked)) throw new LoginMissing();
    const address = asked.url;
    const secure = new URL(`https://${address}`);
    const plain = new URL(`http://${address}`);
    const far = endWith(client, await dial(rules, secure));
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    const first = getsSecret(secure) && await firstByte(client, far);
    if (first === TLS_HANDSHAKE) {
      const server = createTlsServer({
        ...SERVING,
        ...identityOf(secure.hostname),
        // It asks for no certificate, and would still load every authority.
        ca: own,
      }).on("secureConnection", mendTls);
      handOver(client, serve(server, routeTo(secure, client, far)));
    } else if (first && getsSecret(plain)) {
      handOver(
        client,
        serve(createServer(SERVING), routeTo(plain, client, far)),
      );
    } else {
      far.allowHalfOpen = true;
      await Promise.allSettled([pipeline(client, far), pipeline(far, client)]);
    }
  }

  const server = serve(createServer(SERVING))
    .on("connection", (client: Socket) => {
      clients.add(client.on("error", () => {}));
      client.on("close", () => clients.delete(client));
    })
    .on("connect", (asked, client: Socket, head) => {
      if (head.length > 0) client.unshift(head);
      connect(asked, client).catch((error) =>
        refuse(client, error, `https://${asked.url}`)
      );
    });
  server.listen(socket ? { path: socket } : { host: "127.0.0.1", port: 0 });
  await once(server, "listening");
  const port = socket ? undefined : (server.address() as AddressInfo).port;
  const url = `http://${login}@127.0.0.1:${port}`;
  return {
    port,
    env: {
      ...login &&
        {
          HTTP_PROXY: url,
          HTTPS_PROXY: url,
          http_proxy: url,
          https_proxy: url,
        },
      ...trust,
      ...Object.fromEntries(
        secrets.map(({ name, standIn }) => [name, standIn]),
      ),
    },
    read: [...new Set(Object.values(trust))],
    onRefusal: refusals.listen,
    onNote: notes.listen,
    async close() {
      const closed = new Promise((done) => server.close(done));
      clients.forEach((client) => client.destroy());
      await closed;
    },
  };
}

function createChannel<T extends unknown[]>(): {
  send(...event: T): void;
  listen(listener: (...event: T) => void): () => void;
} {
  const listeners = new Set<(...event: T) => void>();
  return {
    send: (...event) => listeners.forEach((listener) => listener(...event)),
    listen(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** Deno drops a kept connection after each answer, unless its server seems to listen. */
function handOver(client: Socket, server: Server): void {
  Object.defineProperty(server, "listening", { value: true }).emit(
    "connection",
    client,
  );
}

/** No connection outlives the client that it was opened for. */
function endWith(client: Socket, far: Socket): Socket {
  const end = (): void => far.destroySoon();
  if (client.destroyed) far.destroy();
  client.once("close", end);
  return far.once("close", () => client.off("close", end));
}

/** Leaves the byte unread. There is none if the host speaks first, as in SMTP. */
async function firstByte(
  client: Socket,
  far: Socket,
): Promise<number | undefined> {
  const waiting = new AbortController();
  await Promise.race(
    [client, far].map((side) =>
      once(side, "readable", { signal: waiting.signal }).catch(() => {})
    ),
  );
  waiting.abort();
  const bytes: Uint8Array | null = client.read();
  if (bytes) client.unshift(bytes);
  return bytes?.[0];
}
