import { createCore } from "../mcp/create_core.ts";
import { OPENING_METHODS } from "../mcp/protocol/answer.ts";
import type { RequestContext, Serving } from "../mcp/protocol/core.ts";
import { dispatch } from "../mcp/protocol/dispatch.ts";
import { asRpcError } from "../mcp/protocol/errors.ts";
import {
  type ErrorResponse,
  errorResponse,
  type Message,
  readPayload,
} from "../mcp/protocol/json_rpc.ts";
import { allTools } from "../mcp/protocol/list_tools.ts";
import { findMethod } from "../mcp/protocol/methods.ts";
import type { ToolDefinition } from "../mcp/tools/definitions.ts";
import { text } from "../mcp/tools/result.ts";
import { OPTIONS, type ServingOptions } from "../policy/config/options.ts";
import { resolveSettings } from "../policy/config/settings.ts";
import type { Telemetry } from "../run/observers/telemetry.ts";
import type { Diagnostic } from "../skills/diagnostic.ts";
import type { Library } from "../skills/skill.ts";
import { serve } from "../transport/serve.ts";
import {
  type Answer,
  catchAnswer,
  isDeferred,
  mapAnswer,
  resultOf,
} from "../util/answer.ts";
import { memoize } from "../util/memoize.ts";
import { UsageError } from "../util/user_error.ts";
import type { RpcRequest, RpcResponse } from "./messages.ts";
import {
  configOf,
  exposeEnforcer,
  type PermissionEnforcer,
  type PermissionOptions,
  policyOf,
  withPolicyOf,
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
  /** A batch gets a list of responses, or one error if it is empty or too long. */
  handle(
    batch: readonly RpcRequest[],
  ): Promise<RpcResponse[] | RpcResponse | null>;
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
 * `start()`, but requests can be handed in directly. With the option `config`,
 * an empty list stands for the folders that the operator's file names.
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
export async function createGuardedServer(
  dir: string | readonly string[],
  options: ServerOptions = {},
): Promise<GuardedServer> {
  const settings = await resolveSettings(
    [dir ?? []].flat(),
    servingOptionsIn(options),
  );
  if (
    settings.config && settings.folders.length + settings.sources.length === 0
  ) {
    throw new UsageError(
      `No folder is given, and ${settings.config} has none.`,
    );
  }
  const permissions = withPolicyOf(settings, options);
  const core = await createCore(settings, { policy: policyOf(permissions) });
  const toolMapOf = memoize((library: Library) => toToolMap(library.tools));
  let starting: Promise<void> | undefined;
  let serving: Serving | undefined;

  function respond(
    message: Message | ErrorResponse,
    context: RequestContext = {},
  ): Answer<object | null> {
    if ("error" in message) return message;
    const { id, method: name, params = {} } = message;
    if (id === undefined) return null;
    function run(): Answer<object> {
      const method = OPENING_METHODS.get(name) ?? findMethod(name);
      const result = dispatch(core, name, method, params, context);
      return mapAnswer(result, (result) => ({ jsonrpc: "2.0", id, result }));
    }
    return catchAnswer(
      run,
      (error) => errorResponse(id, asRpcError(error, name)),
    );
  }

  return {
    handleRequest(request: RpcRequest) {
      const { isBatch, items } = readPayload(request);
      const responses = items.map((item) => {
        const response = respond(item, { cannotWait: true });
        return isDeferred(response)
          ? { jsonrpc: "2.0", id: item.id, result: NEEDS_HANDLE }
          : response;
      });
      return copyAsJson(asReply(isBatch, responses));
    },
    async handle(request: RpcRequest | readonly RpcRequest[]) {
      const { isBatch, items } = readPayload(request);
      const responses = items.map((item) => resultOf(respond(item)));
      return copyAsJson<never>(asReply(isBatch, await Promise.all(responses)));
    },
    getTools: () =>
      copyAsJson(allTools({ ...core.services, access: core.accessFor() })),
    get toolMap() {
      return toolMapOf(core.accessFor().library);
    },
    options: Object.freeze({
      ...servingOptionsIn(settings),
      ...configOf(permissions),
    }),
    enforcer: exposeEnforcer(core.enforcer, permissions),
    telemetry: core.services.telemetry,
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

const NEEDS_HANDLE = {
  content: [text("handleRequest() cannot run code. Use handle().")],
  isError: true,
};

/** The API spells the policy in its own way, so the command's policy options are left out. */
function servingOptionsIn(options: ServingOptions): ServingOptions {
  return Object.fromEntries(
    OPTIONS.filter(({ name, group }) => group !== "policy" && name in options)
      .map(({ name }) => [name, options[name as keyof ServingOptions]]),
  );
}

/** A batch is answered with a list. Notifications alone get no answer. */
function asReply(
  isBatch: boolean,
  responses: (object | null)[],
): object | null {
  const sent = responses.filter((response) => response !== null);
  return isBatch && sent.length > 0 ? sent : sent[0] ?? null;
}

/** A value as a client would get it, sharing nothing with the server. */
function copyAsJson<T>(value: object | null): T {
  return JSON.parse(JSON.stringify(value));
}
