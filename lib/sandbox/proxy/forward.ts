/** Sends on one HTTP request, with its secrets, and brings back the answer without them. */

import { Buffer } from "node:buffer";
import { once } from "node:events";
import {
  type Agent,
  type ClientRequest,
  type IncomingMessage,
  request,
  type ServerResponse,
} from "node:http";
import type { Socket } from "node:net";
import type { Readable, Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Upstream } from "./dial.ts";
import {
  type HiddenSecret,
  type RequestHead,
  revealSecrets,
  scrubStream,
  scrubText,
  type Swap,
} from "./placeholders.ts";

import * as zlib from "node:zlib";

/** The way from one client's connection to one origin. */
export interface Route {
  readonly origin: URL;
  readonly agent: Agent;
  /** The agent's connections lead to this proxy, which takes whole URLs. */
  readonly via?: Upstream;
  readonly secrets: readonly HiddenSecret[];
  note(text: string): void;
}

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|upgrade)$/i;

export const MAX_HEAD_BYTES = 2 ** 20;

/** A secret could not be found in what is compressed. */
const COMPRESSION = /^(accept-encoding|sec-websocket-extensions)$/i;

const DECODERS = new Map<string, () => Transform>([
  ["gzip", zlib.createUnzip],
  ["x-gzip", zlib.createUnzip],
  ["deflate", zlib.createUnzip],
  ["br", zlib.createBrotliDecompress],
  ["zstd", zlib.createZstdDecompress],
]);

function headersOf(
  { rawHeaders: raw }: IncomingMessage,
  ...without: RegExp[]
): RequestHead["headers"] {
  return raw.flatMap((name, at) =>
    at % 2 === 1 || without.some((pattern) => pattern.test(name))
      ? []
      : [[name, raw[at + 1]] as const]
  );
}

export function unusedPlaceholderNote({ origin }: URL, name: string): string {
  return `${origin} got the placeholder for ${name}, not the key. The key goes only in headers, over HTTPS, to the hosts that it was granted for. For another way, the user can run effector-serve allow SKILL --secret=${name}:HOST, with "http://HOST" for plain HTTP, "HOST?NAME" for a query parameter, or "HOST/START{}" for a key in the path.`;
}

/** Starts the request to the host. Its body is still to be written. */
function startRequest(
  { origin, agent, via, secrets, note }: Route,
  asked: IncomingMessage,
  added: readonly string[] = [],
): { sent: ClientRequest; swaps: Swap[] } {
  const { swaps, unused, ...head } = revealSecrets(secrets, origin, {
    path: asked.url!.replace(/^https?:\/\/[^/?]*\/?/i, "/"),
    // The client's own Host could lead to another site behind the same address.
    headers: headersOf(asked, HOP_BY_HOP, /^host$/i),
  });
  for (const { name } of unused) note(unusedPlaceholderNote(origin, name));
  const headers = swaps.length === 0 ? head.headers : [
    ...head.headers.filter(([name]) => !COMPRESSION.test(name)),
    ["Accept-Encoding", "identity"],
  ];
  const { method = "", headers: given } = asked;
  // Unless it is told, `request` sends an empty body in chunks, which some hosts refuse.
  const isEmpty = /^P(OST|UT|ATCH)$/.test(method) &&
    !given["content-length"] && !given["transfer-encoding"];
  const sent = request({
    agent,
    method,
    maxHeaderSize: MAX_HEAD_BYTES,
    path: via ? origin.origin + head.path : head.path,
    headers: [
      "Host",
      origin.host,
      ...via?.headers ?? [],
      ...added,
      ...isEmpty ? ["Content-Length", "0"] : [],
      ...headers.flat(),
    ],
  });
  return { sent: sent.on("error", () => {}), swaps };
}

/** @param normalize Is applied to both the stream and the placeholder, before the search. */
function watchForPlaceholders(
  { secrets, note }: Route,
  stream: Readable,
  where: string,
  normalize: (text: string) => string,
): void {
  for (const { name, placeholder } of secrets) {
    const sought = normalize(placeholder);
    let tail = "";
    stream.on("data", (chunk: Buffer) => {
      const text = tail + chunk.toString("latin1");
      tail = text.slice(1 - placeholder.length);
      // Fewer bytes would turn up by chance.
      if (sought.length < 4 || !normalize(text).includes(sought)) return;
      note(
        `The placeholder for ${name} was sent in ${where}, where the key is never put. Send it in a header, or the user can revoke the secret and grant the variable itself, with effector-serve allow SKILL --env=${name}`,
      );
    });
  }
}

/**
 * A WebSocket client XORs each message with four random bytes in turn. The XOR
 * of each byte with the fourth after it is the same whatever those were.
 */
function cancelMask(text: string): string {
  const bytes = Buffer.from(text, "latin1");
  for (let at = 0; at + 4 < bytes.length; at++) bytes[at] ^= bytes[at + 4];
  return bytes.subarray(0, -4).toString("latin1");
}

/** @throws {Error} if no whole answer came. */
export async function forward(
  route: Route,
  asked: IncomingMessage,
  reply: ServerResponse,
): Promise<void> {
  const { sent, swaps } = startRequest(route, asked);
  reply.on("close", () => reply.writableFinished || sent.destroy());
  // The host closed a kept connection. The client knows whether it may ask again.
  sent.on("error", () => sent.reusedSocket && asked.socket.destroy());
  sent.on("continue", () => reply.writeContinue());
  // A host may answer, and close, before the whole body has come.
  asked.pipe(sent).on("close", () => asked.resume());
  watchForPlaceholders(route, asked, "a request's body", (text) => text);
  const [answer] = await once(sent, "response") as [IncomingMessage];
  const status = answer.statusCode!;
  const isScrubbed = swaps.length > 0 && asked.method !== "HEAD" &&
    status !== 204 && status !== 304 &&
    answer.headers["content-length"] !== "0";
  // Some hosts compress although they were asked not to.
  const decoders = (isScrubbed && answer.headers["content-encoding"] || "")
    .split(",").flatMap((name) => DECODERS.get(name.trim().toLowerCase()) ?? [])
    .reverse();
  const framing = decoders.length > 0
    ? /^(transfer-encoding|content-encoding|content-length)$/i
    : /^transfer-encoding$/i;
  // This sends the head at once. `flushHeaders` would encode its bytes as UTF-8.
  reply.writeHead(
    status,
    scrubText(answer.statusMessage ?? "", swaps),
    headersOf(answer, HOP_BY_HOP, framing).flat().map((text) =>
      scrubText(text, swaps)
    ),
  ).write("", "latin1");
  await pipeline([
    answer,
    ...decoders.map((create) => create()),
    ...isScrubbed ? [scrubStream(swaps)] : [],
    reply,
  ]);
}

/** Opens a WebSocket. Its first request is like any other, and what the host sends is scrubbed. */
export async function forwardWebSocket(
  route: Route,
  asked: IncomingMessage,
): Promise<void> {
  const client = asked.socket;
  const upgrade = ["Connection", "Upgrade", "Upgrade", "websocket"];
  const { sent, swaps } = startRequest(route, asked, upgrade);
  const [answer, far, head] = await Promise.race([
    once(sent.end(), "upgrade"),
    once(sent, "response"),
  ]) as [IncomingMessage, Socket?, Buffer?];
  const back = scrubStream(swaps);
  back.write(
    [
      `HTTP/1.1 ${answer.statusCode} ${answer.statusMessage}`,
      ...headersOf(answer, /^transfer-encoding$/i).map((pair) =>
        pair.join(": ")
      ),
      "\r\n",
    ].join("\r\n"),
    "latin1",
  );
  if (head) back.write(head);
  watchForPlaceholders(route, client, "a WebSocket message", cancelMask);
  await Promise.allSettled([
    pipeline(far ?? answer, back, client),
    far && pipeline(client, far),
  ]);
}
