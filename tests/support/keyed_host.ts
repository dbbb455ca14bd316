import { Buffer } from "node:buffer";
import { gzipSync } from "node:zlib";
import { createAuthority } from "../../lib/sandbox/proxy/authority.ts";

export const KEY = "real/key+0123456789abcdefghijklmnopqrstuv";

/** The operator's private authority, which signs the hosts of these tests. */
export const PRIVATE_CA = createAuthority();

export interface Seen {
  url: URL;
  headers: Record<string, string>;
  bytes: number;
}

/** A host on loopback that records each request. Declare it with `await using`. */
export function keyedHost(
  { tls = true, certifiedAs = "localhost", authority = PRIVATE_CA } = {},
) {
  const seen: Seen[] = [];
  let go = Promise.withResolvers<void>();

  /** Sends half of the key, and the rest only once `/go` has been asked for. */
  async function* events() {
    yield Buffer.from(`first\n${KEY.slice(0, 9)}`);
    await go.promise;
    go = Promise.withResolvers();
    yield Buffer.from(`${KEY.slice(9)}\n`);
  }

  async function answer(request: Request): Promise<Response> {
    const url = new URL(request.url);
    const headers = Object.fromEntries(request.headers);
    const entry = { url, headers, bytes: 0 };
    seen.push(entry);
    for await (const { length } of request.body ?? []) entry.bytes += length;
    const echo = JSON.stringify({ query: url.search, headers });
    const [, route, argument] = url.pathname.split("/");
    switch (route) {
      case "echo":
        return new Response(echo, { headers: { "x-key": KEY } });
      case "gzip":
        return new Response(gzipSync(echo), {
          headers: { "content-encoding": "gzip" },
        });
      case "redirect":
        return Response.redirect(decodeURIComponent(argument));
      case "moved":
        return Response.redirect(new URL(`/${url.search}`, url));
      case "next":
        return new Response(new URL(`/${url.search}`, url).href);
      case "named":
        return new Response("", {
          headers: { "x-name": Buffer.from("résumé").toString("latin1") },
        });
      case "header":
        return new Response("ok", { headers: { "x-long": headers["x-long"] } });
      case "events":
        return new Response(ReadableStream.from(events()));
      case "megabytes": {
        const megabyte = Buffer.alloc(1e6, "real data ");
        return new Response(
          ReadableStream.from(Array(Number(argument)).fill(megabyte)),
        );
      }
      case "socket": {
        const { socket, response } = Deno.upgradeWebSocket(request);
        socket.onmessage = ({ data }) => socket.send(`${data} ${KEY}`);
        return response;
      }
      case "go":
        go.resolve();
    }
    return new Response("ok");
  }

  const stop = new AbortController();
  const server = Deno.serve({
    hostname: "127.0.0.1",
    port: 0,
    onListen() {},
    signal: stop.signal,
    ...tls && authority.issue(certifiedAs),
  }, answer);
  const host = `localhost:${server.addr.port}`;
  return {
    host,
    url: `${tls ? "https" : "http"}://${host}`,
    seen,
    async [Symbol.asyncDispose]() {
      stop.abort();
      await server.finished;
    },
  };
}
