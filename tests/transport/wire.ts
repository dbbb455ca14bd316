/** Clients that send exactly what a test gives them, which no SDK client does. */

import { Buffer } from "node:buffer";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import type { Wire } from "../support/clients.ts";
import type { Launch } from "../support/processes.ts";

export const MODERN = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};

export const request = (id: unknown, method: unknown, params?: unknown) => ({
  jsonrpc: "2.0",
  id,
  method,
  params,
});
export const call = (id: unknown, name: string, args?: unknown) =>
  request(id, "tools/call", { name, arguments: args });
export const cancel = (requestId: unknown) =>
  request(undefined, "notifications/cancelled", { requestId });
export const PING = request(1, "ping");
export const LISTEN = modern(
  request("listen", "subscriptions/listen", {
    notifications: {
      toolsListChanged: true,
      promptsListChanged: true,
      resourcesListChanged: true,
    },
  }),
);

/** A code skill that says when it has begun, and never ends. */
export const ENDLESS = `export function execute() {
  console.log("begun " + Deno.pid);
  return new Promise(() => setInterval(() => {}, 1000));
}`;

/** A request as revision 2026-07-28 words it. */
export function modern(message: Wire): Wire {
  const { params = {} } = message;
  return params?.constructor !== Object ? message : {
    ...message,
    params: { ...params, _meta: { ...MODERN, ...params._meta } },
  };
}

/** The headers that a client sends with this message. */
export function headersFor(message: Wire): Record<string, string> {
  const { _meta, name, uri } = message.params ?? {};
  const revision = _meta?.["io.modelcontextprotocol/protocolVersion"];
  return {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...revision && {
      "mcp-protocol-version": revision,
      "mcp-method": message.method,
      ...(name ?? uri) && { "mcp-name": String(name ?? uri) },
    },
  };
}

/** Starts a POST. Unlike `fetch`, it can set Host, or leave a header out with `undefined`. */
export function open(url: string | URL, message: Wire, headers = {}) {
  const sent = httpRequest(url, {
    method: "POST",
    agent: false,
    headers: JSON.parse(JSON.stringify({ ...headersFor(message), ...headers })),
  });
  sent.on("error", () => {});
  return sent.end(
    typeof message === "string" ? message : JSON.stringify(message),
  );
}

/** The messages in a JSON body or an event stream. */
export function messagesIn(body: string): Wire[] {
  if (/^[[{]/.test(body)) return [JSON.parse(body)].flat();
  return [...body.matchAll(/^data: (.*)\n/gm)].map(([, json]) =>
    JSON.parse(json)
  );
}

export async function post(
  url: string | URL,
  message: Wire = PING,
  headers = {},
) {
  const [response] = await once(open(url, message, headers), "response");
  const body = await text(response);
  const messages = messagesIn(body);
  return {
    status: response.statusCode,
    headers: response.headers,
    body,
    messages,
    reply: messages.at(-1),
  };
}

/** Opens a subscription, and collects what it is sent. */
export async function subscribe(url: string, headers = {}) {
  const [response] = await once(open(url, LISTEN, headers), "response");
  let body = "";
  response.on("data", (chunk: Uint8Array) => body += chunk);
  response.on("error", () => {});
  const ended = new Promise((resolve) => response.on("close", resolve));
  return {
    status: response.statusCode,
    ended,
    messages: () => messagesIn(body),
  };
}

/** A POST as the bytes that go over the connection. */
export function rawPost(message: Wire, headers = {}): string {
  const body = JSON.stringify(message);
  const lines = Object.entries({
    host: "localhost",
    "content-length": Buffer.byteLength(body),
    ...headersFor(message),
    ...headers,
  }).map(([name, value]) => `${name}: ${value}\r\n`);
  return `POST /mcp HTTP/1.1\r\n${lines.join("")}\r\n${body}`;
}

/** A connection that sends `bytes`, and reads nothing until it is resumed. */
export function rawSocket(url: string, bytes = "") {
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  socket.on("error", () => {}).pause();
  if (bytes) socket.write(bytes);
  const closed = new Promise((resolve) => socket.on("close", resolve));
  return Object.assign(socket, { ended: closed });
}

/** The same launch, after a line of shell such as `ulimit -n 256`. */
export function after(line: string, launch: Launch): Launch {
  const { command, args } = launch;
  return {
    ...launch,
    command: "sh",
    args: ["-c", `${line}; exec "$0" "$@"`, command, ...args],
  };
}
