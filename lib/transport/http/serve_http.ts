import type { AddressInfo } from "node:net";
import { log } from "../../util/log.ts";
import { count } from "../../util/text.ts";
import type { Core } from "../../protocol/core.ts";
import type { Address } from "../../config/settings.ts";
import { internalError } from "../connection.ts";
import type { Serving } from "../serving.ts";
import { answerPost, type Subscription } from "./answer_post.ts";
import { createByteBudget } from "./byte_budget.ts";
import { createExchange, type Exchange } from "./exchange.ts";
import { createGuard } from "./guard.ts";
import { HTTP_LIMITS, type HttpLimits } from "./limits.ts";
import { listen } from "./listen.ts";
import { readPost } from "./read_post.ts";

/** How long the refusals at the end of a drain get to leave. */
const LAST_WORDS_MS = 1000;

/**
 * Serves Streamable HTTP at /mcp.
 *
 * @throws {UserError} if the address cannot be used, or may not be.
 */
export async function serveHttp(
  core: Core,
  address: Address,
  limits: HttpLimits = HTTP_LIMITS,
): Promise<Serving> {
  const guard = createGuard(address, core.settings.httpHosts);
  const budget = createByteBudget(limits);
  /** What a drain waits for. A subscription never ends by itself, so it is kept apart. */
  const inProgress = new Set<Exchange>();
  const subscriptions = new Map<Exchange, Subscription>();
  let draining = false;

  async function route(exchange: Exchange): Promise<void> {
    const { request, response } = exchange;
    // Requests that share a connection take their turns, as their replies must.
    if (!response.socket) {
      await new Promise((resolve) => response.once("socket", resolve));
    }
    const host = exchange.header("host") ?? "localhost";
    const path = URL.parse(request.url ?? "", `http://${host}`)?.pathname;
    if (path === undefined) {
      return exchange.send(400, "The Host header is malformed.\n");
    }
    if (path === "/healthz") return exchange.send(200, "ok\n");
    if (path !== "/mcp" && path !== "/mcp/") {
      return exchange.send(404, "Not found. MCP is at /mcp.\n");
    }
    if (!guard(exchange)) return;
    if (request.method !== "POST") {
      return exchange.refuse(405, "Method not allowed.", { allow: "POST" });
    }
    const payload = await readPost(exchange, budget, "");
    if (!payload) return;
    await answerPost(
      core,
      exchange,
      payload,
      { remote: true },
      (subscription) => subscribe(exchange, subscription),
    );
  }

  function subscribe(exchange: Exchange, subscription: Subscription): boolean {
    if (draining || subscriptions.size >= limits.subscriptions) {
      const cause = draining
        ? "is shutting down"
        : `is at its limit of ${count(limits.subscriptions, "subscription")}`;
      exchange.refuse(503, `The server ${cause}.`, { "retry-after": "5" });
      return false;
    }
    inProgress.delete(exchange);
    subscriptions.set(exchange, subscription);
    exchange.onClose(() => subscriptions.delete(exchange));
    return true;
  }

  const server = await listen(address, limits, (request, response) => {
    const exchange = createExchange(request, response, limits.stalledMs);
    if (draining) response.setHeader("connection", "close");
    inProgress.add(exchange);
    exchange.onClose(() => inProgress.delete(exchange));
    route(exchange).catch((error) =>
      exchange.refuse(500, internalError(error))
    );
  });

  core.onReload((changed) => {
    for (const subscription of subscriptions.values()) {
      for (const list of changed) subscription.notify(list);
    }
  });

  async function drain(): Promise<boolean> {
    draining = true;
    for (const { response } of inProgress) {
      if (!response.headersSent) response.setHeader("connection", "close");
    }
    server.close();
    await untilEmpty(
      inProgress,
      core.settings.timeout * 1000 + limits.drainMarginMs,
    );
    const late = [...inProgress];
    if (late.length > 0) cutOff(late);
    for (const subscription of subscriptions.values()) void subscription.end();
    await untilEmpty(inProgress, LAST_WORDS_MS);
    await untilEmpty(subscriptions, LAST_WORDS_MS);
    server.closeAllConnections();
    return late.length === 0;
  }

  const stopped = Promise.withResolvers<void>();
  return {
    url: `http://${address.host}:${(server.address() as AddressInfo).port}/mcp`,
    finished: stopped.promise.then(drain),
    stop: stopped.resolve,
  };
}

/** Refuses what a drain could not finish. Ending a response cancels its call. */
function cutOff(late: readonly Exchange[]): void {
  const unread = late.filter(({ response }) => response.writableEnded).length;
  for (const exchange of late) {
    exchange.refuse(
      503,
      "The server is shutting down, and cut this request off. It may have begun.",
    );
  }
  log(
    `The drain ran out of time: ${
      count(late.length - unread, "request")
    } cut off with an error, and ${count(unread, "response")} not read.`,
  );
}

/** Waits for exchanges that leave their collection as they close, but only so long. */
async function untilEmpty(
  exchanges: ReadonlySet<Exchange> | ReadonlyMap<Exchange, unknown>,
  ms: number,
): Promise<void> {
  const done = Promise.withResolvers<void>();
  const check = (): void => {
    const [next] = exchanges.keys();
    if (next) next.onClose(check);
    else done.resolve();
  };
  const timer = setTimeout(done.resolve, ms);
  check();
  await done.promise;
  clearTimeout(timer);
}
