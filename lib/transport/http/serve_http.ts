import type { AddressInfo } from "node:net";
import { loadMethods } from "../../mcp/protocol/answer.ts";
import type { Core, RequestContext, Serving } from "../../mcp/protocol/core.ts";
import { asRpcError } from "../../mcp/protocol/errors.ts";
import type { Address } from "../../policy/config/settings.ts";
import { droppedLogLines } from "../../util/log.ts";
import { decodePath } from "../../util/paths.ts";
import { count } from "../../util/text.ts";
import { loadSdk } from "../connection.ts";
import { protectedResourceOf, sendAuthError } from "./auth_error.ts";
import { createByteBudget } from "./byte_budget.ts";
import { createHostCheck } from "./check_host.ts";
import { drain } from "./drain.ts";
import {
  createExchange,
  type Exchange,
  JSON_TYPE,
  RETRY_SOON,
} from "./exchange.ts";
import { createIdentify, type Identity } from "./identify.ts";
import { HTTP_LIMITS, type HttpLimits } from "./limits.ts";
import { limitConnections, listen } from "./listen.ts";
import { answerPost, readPost } from "./post.ts";
import { createRateLimiter, createRefusalLog } from "./rate_limit.ts";
import { createSignedUrls, FILES_PATH } from "./signed_urls.ts";
import { createSubscriptions, type Subscription } from "./subscriptions.ts";

const METADATA_PATH = /^\/\.well-known\/oauth-protected-resource(\/|$)/;

/**
 * Serves Streamable HTTP at /mcp, and callers' workspaces at /files.
 *
 * @throws {UserError} if the address cannot be used, or may not be.
 */
export async function serveHttp(
  core: Core,
  address: Address,
  limits: HttpLimits = HTTP_LIMITS,
): Promise<Serving> {
  const identify = await createIdentify(core, address);
  // The byte budget counts replies as they are made. Requests that waited for
  // an import would all be admitted before the first reply.
  await Promise.all([loadMethods(), loadSdk("v1")]);
  const checkHost = createHostCheck(address, core.settings.httpHosts);
  const budget = createByteBudget(limits);
  const logRefusal = createRefusalLog(core);
  const secondsToWait = createRateLimiter();
  const signedUrls = createSignedUrls(core, limits.signedUrlMs);
  /** What a drain waits for. A subscription never ends by itself, so it leaves this. */
  const inProgress = new Set<Exchange>();

  const server = await listen(address, limits, (request, response) => {
    const exchange = createExchange(request, response, limits);
    if (!server.listening) response.setHeader("connection", "close");
    inProgress.add(exchange);
    exchange.onClose(() => inProgress.delete(exchange));
    route(exchange).then(() => {
      // A drain need not wait for a refused client to finish sending.
      if (!request.complete) inProgress.delete(exchange);
    }, (error) => exchange.refuse(500, asRpcError(error, "an HTTP request")));
  });
  const { folders, config } = core.settings;
  limitConnections(server, limits, folders[0] ?? config);
  const { port } = server.address() as AddressInfo;
  const url = `http://${address.host}:${port}/mcp`;
  const subscriptions = createSubscriptions(core, identify);

  async function route(exchange: Exchange): Promise<void> {
    const { request, response } = exchange;
    // A pipelined request waits for those before it, since replies go in order.
    if (!response.socket) {
      await new Promise((resolve) => response.once("socket", resolve));
    }
    const host = exchange.header("host") ?? "localhost";
    const target = URL.parse(request.url ?? "", `http://${host}`);
    if (!target) return exchange.send(400, "The Host header is malformed.\n");
    const path = target.pathname;
    if (path === "/healthz") return reportHealth(core, exchange);
    const resource = METADATA_PATH.test(path) && protectedResourceOf(core, url);
    const isFile = path.startsWith(FILES_PATH);
    if (!resource && !isFile && path !== "/mcp" && path !== "/mcp/") {
      return exchange.send(404, "Not found. MCP is at /mcp.\n");
    }
    const wrongHost = checkHost(exchange);
    if (wrongHost) return exchange.refuse(403, wrongHost);
    if (resource) {
      return exchange.send(200, JSON.stringify(resource.metadata), JSON_TYPE);
    }
    if (isFile) return await transfer(exchange, target);
    const identity = await authenticate(exchange, ["POST"]);
    if (identity) await post(exchange, identity);
  }

  /** Gives nothing if the request was refused for its token or its method. */
  async function authenticate(
    exchange: Exchange,
    methods: readonly string[],
  ): Promise<Identity | undefined> {
    const identity = await identify(exchange.header("authorization"));
    if ("status" in identity) {
      logRefusal(identity.status, identity.cause);
      const resource = protectedResourceOf(core, url);
      return void sendAuthError(exchange, identity, resource);
    }
    if (methods.includes(exchange.request.method ?? "")) return identity;
    exchange.refuse(405, "Method not allowed.", { allow: methods.join(", ") });
  }

  /** Refuses the exchange if not. `counted` of its `requests` have been counted before. */
  function isWithinRate(
    exchange: Exchange,
    { caller, rateLimit }: Identity,
    requests = 1,
    counted = 0,
  ): boolean {
    if (rateLimit === undefined || requests <= counted) return true;
    const seconds = secondsToWait(caller.name, rateLimit, requests - counted);
    if (seconds === 0) return true;
    const limit = `limit of ${count(rateLimit, "request")} a minute`;
    const fitsLimit = requests <= rateLimit;
    const [status, cause] = fitsLimit
      ? [429, `The caller is past its ${limit}`]
      : [413, `The batch alone passes the caller's ${limit}`];
    logRefusal(status, cause, caller.name);
    // A retry is counted from its first request again, so it must wait for those too.
    const wait = seconds + Math.ceil(counted * 60 / rateLimit);
    const headers = fitsLimit ? { "retry-after": String(wait) } : undefined;
    exchange.refuse(status, `${cause}.`, headers);
    return false;
  }

  function requestContext(
    { header }: Exchange,
    { caller }: Identity,
  ): RequestContext {
    // These headers can be forged, but the URL goes back only to their sender.
    const scheme = header("x-forwarded-proto") === "https" ? "https" : "http";
    return {
      caller,
      remote: true,
      traceparent: header("traceparent"),
      origin: { transport: "tcp", revision: header("mcp-protocol-version") },
      fileUrls: {
        origin: `${scheme}://${header("host") ?? "localhost"}`,
        urlOf: (path, version) => signedUrls.sign(caller.name, path, version),
      },
    };
  }

  async function transfer(exchange: Exchange, target: URL): Promise<void> {
    const path = decodePath(target.pathname.slice(FILES_PATH.length));
    if (path === undefined) {
      return exchange.send(400, "The path is not percent-encoded UTF-8.\n");
    }
    const reads = ["GET", "HEAD"];
    const isSigned = reads.includes(exchange.request.method!) &&
      target.searchParams.has("signature");
    const signed = isSigned
      ? signedUrls.verify(path, target.searchParams)
      : undefined;
    if (isSigned && !signed) {
      const cause = "The link has expired, or is not valid";
      logRefusal(403, cause);
      return exchange.send(403, `${cause}.\n`);
    }
    const identity = signed ?? await authenticate(exchange, [...reads, "PUT"]);
    if (!identity || !isWithinRate(exchange, identity)) return;
    const { answerFiles } = await import("./answer_files.ts");
    const file = { path, version: signed?.version, idleMs: limits.requestMs };
    await answerFiles(core, exchange, file, requestContext(exchange, identity));
  }

  async function post(exchange: Exchange, identity: Identity): Promise<void> {
    const { caller } = identity;

    function subscribe(subscription: Subscription): boolean {
      if (server.listening && subscriptions.open.size < limits.subscriptions) {
        inProgress.delete(exchange);
        subscriptions.add(exchange, caller, subscription);
        return true;
      }
      const cause = server.listening
        ? `is at its limit of ${count(limits.subscriptions, "subscription")}`
        : "is shutting down";
      exchange.refuse(503, `The server ${cause}.`, RETRY_SOON);
      return false;
    }

    // One request is counted before the body is read, and the rest of a batch after.
    if (!isWithinRate(exchange, identity)) return;
    const payload = await readPost(exchange, budget, caller.name);
    if (
      !payload || !isWithinRate(exchange, identity, payload.items.length, 1)
    ) return;
    const context = requestContext(exchange, identity);
    await answerPost(core, exchange, payload, context, subscribe);
  }

  const stopped = Promise.withResolvers<void>();
  const deadlineMs = core.settings.timeout * 1000 + limits.drainMarginMs;
  return {
    url,
    finished: stopped.promise.then(() =>
      drain(server, inProgress, subscriptions, deadlineMs)
    ),
    stop: stopped.resolve,
  };
}

/** Anyone may ask, so a problem's details, which can hold paths, stay in the log. */
function reportHealth(core: Core, exchange: Exchange): void {
  const problems = core.problems().map((problem) => problem.split(":")[0]);
  exchange.send(
    problems.length > 0 ? 503 : 200,
    `${problems.join("\n") || "ok"}\n`,
    { "effector-dropped-log-lines": String(droppedLogLines()) },
  );
}
