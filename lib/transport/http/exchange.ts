import { Buffer } from "node:buffer";
import type { IncomingMessage, ServerResponse } from "node:http";
import { RpcError } from "../../mcp/protocol/errors.ts";
import { errorResponse, type RequestId } from "../../mcp/protocol/json_rpc.ts";
import type { Share } from "./byte_budget.ts";
import type { HttpLimits } from "./limits.ts";

/** The code that the SDKs give a request that HTTP refuses. */
const REFUSED = -32000;
const SLICE_BYTES = 256 * 1024;

export const JSON_TYPE = { "content-type": "application/json" };
export const RETRY_SOON = { "retry-after": "5" };
const STREAM_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

type Headers = Readonly<Record<string, string>>;

/** One HTTP request and its response. Writing after the end does nothing. */
export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  /** This request's part of the memory budget. Unsent bytes count against it. */
  share?: Share;
  /** The JSON-RPC id, once it is known, for a refusal to carry. */
  id: RequestId | null;
  /** Whether all of the response is made, though it may not have been read. */
  answered: boolean;
  /** Whether the response has been sent, or the client has gone. */
  readonly closed: boolean;
  onClose(listener: () => void): void;
  /** A signal that aborts once `closed` is true. */
  signal(): AbortSignal;
  /** Restarts the time within which the rest of the body must arrive. */
  extendDeadline(): void;
  header(name: string): string | undefined;
  /** Sends the whole response. It is plain text unless the headers say otherwise. */
  send(status: number, body: string | Uint8Array, headers?: Headers): void;
  /** Sends a part of an event stream. */
  stream(text: string | Uint8Array): void;
  /** Sends the last part of an event stream. */
  endStream(text?: string): void;
  /** Ends the response with a JSON-RPC error, even if a stream has begun. */
  refuse(status: number, cause: string | RpcError, headers?: Headers): void;
}

export function asEvent(json: string): string {
  return `event: message\ndata: ${json}\n\n`;
}

export function createExchange(
  request: IncomingMessage,
  response: ServerResponse,
  { requestMs, stalledMs }: HttpLimits,
): Exchange {
  const listeners: (() => void)[] = [];
  let closed = false;
  const deadline = setTimeout(() => {
    if (!request.complete) request.socket.destroy();
  }, requestMs);

  function close(): void {
    closed = true;
    clearTimeout(deadline);
    request.socket.off("close", close);
    for (const listener of listeners.splice(0)) listener();
  }
  response.on("close", close);
  // A response that waits behind another one is not told that its client left.
  if (!response.socket) request.socket.setMaxListeners(0).on("close", close);

  function end(status: number, body: string | Uint8Array, headers: Headers) {
    if (closed || exchange.answered) return;
    const length = Buffer.byteLength(body);
    if (!response.headersSent) {
      response.writeHead(status, { ...headers, "content-length": length });
    }
    exchange.answered = true;
    response.setTimeout(stalledMs);
    if (!request.complete) endAfterRequest(body);
    else if (length <= SLICE_BYTES) response.end(body);
    else endInSlices(typeof body === "string" ? Buffer.from(body) : body);
    exchange.share?.add(length);
  }

  /**
   * Many clients read nothing until they have sent their whole body. If the
   * connection closed on them first, they would never see why they were refused.
   */
  function endAfterRequest(body: string | Uint8Array): void {
    response.write(body);
    request.on("end", () => response.end()).resume();
  }

  /** The socket's time-out restarts only when a write ends, so one large write would cut off a slow reader. */
  function endInSlices(rest: Uint8Array): void {
    if (closed) return;
    if (rest.length <= SLICE_BYTES) return void response.end(rest);
    response.write(
      rest.subarray(0, SLICE_BYTES),
      () => endInSlices(rest.subarray(SLICE_BYTES)),
    );
  }

  const exchange: Exchange = {
    request,
    response,
    id: null,
    answered: false,
    get closed() {
      return closed;
    },
    onClose: (listener) => closed ? listener() : void listeners.push(listener),
    signal() {
      const controller = new AbortController();
      exchange.onClose(() => controller.abort());
      return controller.signal;
    },
    extendDeadline: () => void deadline.refresh(),
    header: (name) => request.headers[name]?.toString(),
    send: (status, body, headers) =>
      end(status, body, { "content-type": "text/plain", ...headers }),
    stream(text) {
      if (closed || exchange.answered) return;
      if (!response.headersSent) response.writeHead(200, STREAM_HEADERS);
      const { length } = text;
      response.write(text, () => exchange.share?.add(-length));
      exchange.share?.add(length);
    },
    endStream: (text = "") => end(200, text, STREAM_HEADERS),
    refuse(status, cause, headers) {
      const error = cause instanceof RpcError
        ? cause
        : new RpcError(REFUSED, cause);
      const json = JSON.stringify(errorResponse(exchange.id, error));
      if (response.headersSent) exchange.endStream(asEvent(json));
      else end(status, json, { ...JSON_TYPE, ...headers });
    },
  };
  return exchange;
}
