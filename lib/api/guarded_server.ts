import { attempt, type Eventually, then } from "../util/eventually.ts";
import { memoize } from "../util/memoize.ts";
import { createCore, type RequestContext } from "../protocol/core.ts";
import { errorResponse, readMessage } from "../protocol/json_rpc.ts";
import { callMethod } from "../protocol/methods.ts";
import { resolveSettings, type ServingOptions } from "../protocol/settings.ts";
import { allTools } from "../protocol/tools.ts";
import type { Diagnostic } from "../skills/diagnostic.ts";
import type { Library } from "../skills/skill.ts";
import type { Telemetry } from "../calls/telemetry.ts";
import { RpcError } from "../tools/rpc_error.ts";
import type { ToolDefinition } from "../tools/tool.ts";
import { serve } from "../transport/serve.ts";
import type { Serving } from "../transport/serving.ts";
import type { RpcRequest, RpcResponse } from "./messages.ts";
import {
  configOf,
  exposeEnforcer,
  type PermissionEnforcer,
  type PermissionOptions,
  policyOf,
} from "./permission_enforcer.ts";
import { type ToolMap, toToolMap } from "./tool_map.ts";

/** The options of {@link createGuardedServer}. */
export interface ServerOptions extends ServingOptions, PermissionOptions {}

/** Skill folders, ready to answer MCP requests. */
export interface GuardedServer {
  /** Answers a request at once. A code skill replies with an error. */
  handleRequest(request: RpcRequest & { id: string | number }): RpcResponse;
  /** A notification gets null. */
  handleRequest(request: RpcRequest): RpcResponse | null;
  /** Answers a request, running code if need be. */
  handle(request: RpcRequest & { id: string | number }): Promise<RpcResponse>;
  /** A notification gets null. */
  handle(request: RpcRequest): Promise<RpcResponse | null>;
  /** Everything that `tools/list` would list, on one page. */
  getTools(): ToolDefinition[];
  /** A copy of the loaded skills. Changing it does not change the server. */
  readonly toolMap: ToolMap;
  /** The options in force, with their defaults. */
  readonly options: Readonly<ServerOptions>;
  /** The enforcer that calls go through. */
  readonly enforcer: PermissionEnforcer;
  /** Null when turned off. */
  readonly telemetry: Telemetry | null;
  /** What is wrong with the skills' files. The API prints none of it. */
  readonly diagnostics: readonly Diagnostic[];
  /** Where it listens, once started with `http`. */
  readonly url: string | undefined;
  /** Starts to serve stdio or HTTP, and to watch. Resolves once it is ready. */
  start(): Promise<void>;
  /** Answers what is in progress on the transport, then releases everything. */
  close(): Promise<void>;
}

/**
 * Loads the skills under one or more folders. Nothing is served until
 * `start()`, but requests can be handed in directly.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { createGuardedServer } from "@x/effector-serve";
 *
 * const server = await createGuardedServer("./skills", { strict: true });
 * const { error } = server.handleRequest({
 *   id: 1,
 *   method: "tools/call",
 *   params: { name: "code-review", arguments: {} },
 * });
 * assert.deepEqual(error.data.missingFields, ["files"]);
 * ```
 *
 * @returns A promise that rejects if a folder cannot be read, or an option has
 * a wrong value.
 */
export function createGuardedServer(
  dir: string | readonly string[],
  options: ServerOptions = {},
): Promise<GuardedServer> {
  return Promise.try(buildServer, dir, options);
}

export async function buildServer(
  dir: string | readonly string[],
  options: ServerOptions,
): Promise<GuardedServer> {
  const settings = resolveSettings(options);
  const core = await createCore([dir].flat(), settings, {
    policy: policyOf(options),
  });
  const { address: _address, ...servingOptions } = settings;
  const toolMapOf = memoize((library: Library) => toToolMap(library.tools));
  let starting: Promise<void> | undefined;
  let serving: Serving | undefined;

  function respond(
    request: RpcRequest,
    context: RequestContext,
  ): Eventually<object | null> {
    const message = readMessage(request);
    if (!message || "error" in message) return message ?? null;
    const { id, method, params = {} } = message;
    if (id === undefined) return null;
    return attempt<object>(
      () =>
        then(
          callMethod(core, method, params, context),
          (result) => ({ jsonrpc: "2.0", id, result }),
        ),
      (error) => {
        if (error instanceof RpcError) return errorResponse(id, error);
        throw error;
      },
    );
  }

  return {
    handleRequest: (request: RpcRequest) =>
      asSent(respond(request, { synchronous: true })),
    handle: async (request: RpcRequest) => asSent(await respond(request, {})),
    getTools: () => asSent(allTools(core)),
    get toolMap() {
      return toolMapOf(core.library);
    },
    options: Object.freeze({ ...servingOptions, ...configOf(options) }),
    enforcer: exposeEnforcer(core.enforcer, options),
    telemetry: core.telemetry,
    get diagnostics() {
      return core.library.diagnostics;
    },
    get url() {
      return serving?.url;
    },
    start: () =>
      starting ??= serve(core).then((started) => {
        serving = started;
        void started.finished.finally(core.close);
      }),
    async close() {
      await starting?.catch(() => {});
      serving?.stop();
      await serving?.finished;
      await core.close();
    },
  };
}

/**
 * Creates a server and starts it.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { startGuardedServer } from "@x/effector-serve";
 *
 * const server = await startGuardedServer("./skills", { http: "127.0.0.1:0" });
 * const health = await fetch(new URL("/healthz", server.url));
 * assert.equal(await health.text(), "ok\n");
 * await server.close();
 * ```
 */
export async function startGuardedServer(
  dir: string | readonly string[],
  options: ServerOptions = {},
): Promise<GuardedServer> {
  const server = await createGuardedServer(dir, options);
  await server.start();
  return server;
}

/** A value as a client would get it, sharing nothing with the server. */
function asSent<T>(value: object | null): T {
  return JSON.parse(JSON.stringify(value));
}
