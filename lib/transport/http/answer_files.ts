/** `GET`, `HEAD` and `PUT` of `/files/PATH`, which stream from and to the caller's workspace. */

import { on } from "node:events";
import type { Core, RequestContext } from "../../mcp/protocol/core.ts";
import { dispatch } from "../../mcp/protocol/dispatch.ts";
import { RPC, RpcError } from "../../mcp/protocol/errors.ts";
import type { CallContext } from "../../run/context.ts";
import { TransferError } from "../../run/script/transfers.ts";
import { resultOf } from "../../util/answer.ts";
import { pace } from "../../util/pace.ts";
import { encodePath } from "../../util/paths.ts";
import { type Exchange, JSON_TYPE, RETRY_SOON } from "./exchange.ts";

export interface FileRoute {
  readonly path: string;
  /** The only version that may be sent. */
  readonly version?: string;
  /** How long the client may go without sending or taking a byte. */
  readonly idleMs: number;
}

const STATUS: Record<TransferError["reason"], number> = {
  refused: 403,
  missing: 404,
  changed: 410,
  "too large": 413,
  busy: 503,
  failed: 507,
};

/** A script wrote the file, so a browser must not run it as this origin's page or script. */
const DOWNLOAD_HEADERS = {
  "content-type": "application/octet-stream",
  "x-content-type-options": "nosniff",
  "content-security-policy": "sandbox; default-src 'none'",
  "cross-origin-resource-policy": "same-origin",
  "cache-control": "no-store",
};

export async function answerFiles(
  core: Core,
  exchange: Exchange,
  route: FileRoute,
  request: RequestContext,
): Promise<void> {
  if (!core.services.scripts) {
    return exchange.send(404, "There is no workspace without --scripts.\n");
  }
  const { method } = exchange.request;
  exchange.response.setTimeout(route.idleMs);

  const transfer = (context: CallContext) => async () => {
    try {
      await (method === "PUT" ? upload : download)(context, exchange, route);
      return {};
    } catch (error) {
      if (exchange.closed || exchange.response.headersSent) {
        exchange.response.destroy();
        throw new RpcError(RPC.internalError, "The transfer broke off");
      }
      if (!(error instanceof TransferError)) throw error;
      const { reason, message } = error;
      const retry = reason === "busy" ? RETRY_SOON : undefined;
      exchange.send(STATUS[reason], `${message}.\n`, retry);
      throw new RpcError(RPC.invalidParams, message);
    }
  };
  // Dispatched as a method, so that it is logged and traced like any request.
  const context = { ...request, signal: exchange.signal() };
  try {
    await resultOf(dispatch(core, `${method} /files`, transfer, {}, context));
  } catch (error) {
    if (!exchange.answered && !exchange.closed) throw error;
  }
}

async function upload(
  context: CallContext,
  exchange: Exchange,
  { path }: FileRoute,
): Promise<void> {
  async function* chunks(): AsyncGenerator<Uint8Array> {
    // The stream's own iterator would end the connection, on which a refusal is sent.
    const body = on(exchange.request, "data", {
      close: ["end"],
      highWaterMark: 4,
      signal: context.signal,
    });
    for await (const [chunk] of body) {
      exchange.extendDeadline();
      yield chunk;
      // Frees the chunk now. The garbage collector would let hundreds of megabytes pile up.
      if (chunk.length === chunk.buffer.byteLength) chunk.buffer.transfer(0);
    }
  }
  const { version, ...file } = await context.scripts!.upload({
    path,
    bytes: Number(exchange.header("content-length") ?? 0),
    chunks: chunks(),
  }, context);
  const url = context.fileUrls?.urlOf(file.path, version);
  exchange.send(200, JSON.stringify({ ...file, url }), JSON_TYPE);
}

async function download(
  context: CallContext,
  exchange: Exchange,
  { path, version }: FileRoute,
): Promise<void> {
  await using file = await context.scripts!.download(
    { path, version },
    context,
  );
  const name = encodePath(path.slice(path.lastIndexOf("/") + 1))
    .replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  const { response } = exchange;
  response.writeHead(200, {
    ...DOWNLOAD_HEADERS,
    "content-disposition": `attachment; filename*=UTF-8''${name}`,
    "content-length": file.bytes,
  });
  if (exchange.request.method === "HEAD") return void response.end();
  let onSent = (): void => {};
  exchange.onClose(() => onSent());
  for await (const chunk of file.chunks) {
    context.signal?.throwIfAborted();
    await new Promise<void>((resolve) => {
      onSent = resolve;
      response.write(chunk, () => resolve());
    });
    // With a fast client neither side ever waits, and no other request would be read.
    await pace();
  }
  response.end();
}
