/** Binds the methods to the v2 SDK, for revision 2026-07-28. */

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { answer } from "../mcp/protocol/answer.ts";
import type { Core } from "../mcp/protocol/core.ts";
import { invalidParams } from "../mcp/protocol/errors.ts";
import { capabilitiesOf, instructionsOf } from "../mcp/protocol/initialize.ts";
import { isReloading } from "../policy/config/settings.ts";
import { asObject } from "../util/json.ts";
import { SERVER_INFO } from "../util/program.ts";
import {
  type Client,
  requestContext,
  type SdkServer,
  type SdkTransport,
  showsForms,
} from "./sdk_binding.ts";
import { readPublishedDocument, skillsExtension } from "./skills_extension.ts";

/** The methods that this revision shares with the older ones. */
export const SHARED_METHODS: readonly string[] = [
  "tools/list",
  "tools/call",
  "prompts/list",
  "prompts/get",
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "completion/complete",
];

const CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities";

/** One server: for a stdio connection, or for a single HTTP request. */
export function createV2Server(core: Core, client: Client): McpServer {
  const { settings } = core;
  const mcp = new McpServer(SERVER_INFO, {
    capabilities: capabilitiesOf(isReloading(settings)),
    instructions: instructionsOf(
      settings,
      core.accessFor(client.context.caller),
    ),
    extensions: [skillsExtension(core, client.context)],
  });
  // A handler that is registered by name gets the SDK's own check of its
  // parameters, which refuses some that the older revisions accept.
  for (const method of SHARED_METHODS) mcp.server.removeRequestHandler(method);
  mcp.server.fallbackRequestHandler = async (
    { method, params = {} },
    { mcpReq },
  ) => {
    const { id, signal, _meta, notify, envelope, inputResponses } = mcpReq;
    const requestState = mcpReq.requestState<string>();
    const canAsk = client.request &&
      showsForms(asObject(envelope)[CAPABILITIES_KEY]);
    const asking = canAsk ? { requestState, inputResponses } : undefined;
    if (requestState !== undefined && !asking) {
      throw invalidParams("Invalid or expired requestState");
    }
    const request = requestContext(
      client,
      id,
      signal,
      _meta?.progressToken,
      notify,
    );
    const published = method === "resources/read"
      ? await readPublishedDocument(core, params, request)
      : undefined;
    return {
      ...published ??
        await answer(core, method, params, { ...request, asking }),
    };
  };
  return mcp;
}

export function connectV2(
  core: Core,
  client: Client,
  transport: SdkTransport,
): SdkServer {
  let current: McpServer | undefined;
  const { close } = serveStdio(() => current = createV2Server(core, client), {
    transport,
    legacy: "reject",
  });
  return {
    notify: async (method) => await current?.server.notification({ method }),
    close,
  };
}
