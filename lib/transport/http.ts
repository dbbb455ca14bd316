import { createMcpHandler } from "@modelcontextprotocol/server";
import { LIMITS } from "../util/limits.ts";
import { log } from "../util/log.ts";
import { denoGrant } from "../permissions/deno_grant.ts";
import type { Core } from "../protocol/core.ts";
import type { Address } from "../protocol/settings.ts";
import { count, messageOf, shellWord } from "../util/text.ts";
import { UsageError, UserError } from "../util/user_error.ts";
import { createGuard } from "./http_guard.ts";
import { createV2Server } from "./sdk_v2.ts";
import type { Serving } from "./serving.ts";

/** How long a drain may take, beyond the time-out of one code skill. */
const DRAIN_MARGIN_SECONDS = 5;

/**
 * Serves Streamable HTTP at /mcp. Each request gets a server of its own, so
 * there are no sessions, and any replica can answer any request.
 */
export function serveHttp(core: Core, address: Address): Serving {
  const guard = createGuard(address, core.settings.httpHosts);
  const handler = createMcpHandler(
    ({ era }) => createV2Server(core, era, true),
    { maxRequestBodySize: LIMITS.messageBytes },
  );
  const inProgress = new Set<Promise<unknown>>();

  const server = listen(address, async (request, { completed }) => {
    const path = URL.parse(request.url)?.pathname;
    if (path === undefined) {
      return new Response("The Host header is malformed.\n", { status: 400 });
    }
    if (path === "/healthz") return new Response("ok\n");
    if (path !== "/mcp") {
      return new Response("Not found. MCP is at /mcp.\n", { status: 404 });
    }
    // A subscription never ends by itself, so a drain does not wait for it.
    if (request.headers.get("mcp-method") !== "subscriptions/listen") {
      const ended: Promise<unknown> = completed.catch(() => {}).then(() =>
        inProgress.delete(ended)
      );
      inProgress.add(ended);
    }
    return guard(request) ?? await handler.fetch(request);
  });

  core.onReload(() => {
    handler.notify.toolsChanged();
    handler.notify.promptsChanged();
    handler.notify.resourcesChanged();
  });

  async function drain(): Promise<void> {
    const closed = server.shutdown();
    while (inProgress.size > 0) await Promise.all(inProgress);
    await handler.close();
    await closed;
  }

  const stopped = Promise.withResolvers<void>();
  const finished = stopped.promise.then(async () => {
    const deadline = Promise.withResolvers<void>();
    const timer = setTimeout(() => {
      log(
        `The drain ran out of time, with ${
          count(inProgress.size, "request")
        } unanswered.`,
      );
      deadline.resolve();
    }, (core.settings.timeout + DRAIN_MARGIN_SECONDS) * 1000);
    await Promise.race([drain(), deadline.promise]);
    clearTimeout(timer);
  });
  return {
    url: `http://${address.host}:${server.addr.port}/mcp`,
    finished,
    stop: stopped.resolve,
  };
}

function listen(
  { host, port }: Address,
  handler: Deno.ServeHandler,
): Deno.HttpServer<Deno.NetAddr> {
  const address = `${host}:${port}`;
  if (denoGrant("net", [address]) !== "granted") {
    throw new UsageError(
      `To listen on ${address}, start Deno with ${
        shellWord(`--allow-net=${address}`)
      }.`,
    );
  }
  const onError = (error: unknown): Response => {
    log(`A request failed: ${messageOf(error)}`);
    return new Response("The request could not be handled.\n", { status: 500 });
  };
  try {
    return Deno.serve({
      hostname: host.replace(/^\[|\]$/g, ""),
      port,
      onListen() {},
      onError,
    }, handler);
  } catch (error) {
    throw new UserError(`Cannot listen on ${address}: ${messageOf(error)}`);
  }
}
