/** Binds the methods to the v2 SDK: revision 2026-07-28, and all of HTTP. */

import { McpServer, type ServerContext } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { JsonObject } from "../util/json.ts";
import type { Core } from "../protocol/core.ts";
import { capabilitiesOf, instructionsOf } from "../protocol/initialize.ts";
import { answer } from "../protocol/answer.ts";
import { SERVER_INFO } from "../util/version.ts";
import type { Channel, Session } from "./serving.ts";
import { readPublishedDocument, skillsExtension } from "./skills_extension.ts";

const METHODS = [
  "tools/list",
  "tools/call",
  "prompts/list",
  "prompts/get",
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "completion/complete",
  "logging/setLevel",
] as const;

/** One server: for a stdio connection, or for a single HTTP request. */
export function createV2Server(
  core: Core,
  era: "legacy" | "modern",
  remote: boolean,
): McpServer {
  const modern = era === "modern";
  // Before 2026-07-28, stateless HTTP has no stream on which to announce a change.
  const capabilities = capabilitiesOf(
    core,
    core.settings.watch && (modern || !remote),
  );
  const mcp = new McpServer(SERVER_INFO, {
    capabilities,
    instructions: instructionsOf(core),
    extensions: modern ? [skillsExtension(core)] : [],
  });

  async function respond(
    method: string,
    params: JsonObject,
    { mcpReq }: ServerContext,
  ): Promise<object> {
    const published = modern && method === "resources/read"
      ? await readPublishedDocument(core, params.uri)
      : undefined;
    const progressToken = mcpReq._meta?.progressToken;
    return published ?? await answer(core, method, params, {
      remote,
      signal: mcpReq.signal,
      onProgress: progressToken === undefined
        ? undefined
        : (progress) =>
          void mcpReq.notify({
            method: "notifications/progress",
            params: { progressToken, ...progress },
          }).catch(() => {}),
    });
  }

  for (const method of METHODS) {
    // The methods know nothing of the SDK's result types; the wire tests pin them.
    mcp.server.setRequestHandler(
      method,
      ({ params }, context) =>
        respond(method, { ...params }, context) as Promise<never>,
    );
  }
  return mcp;
}

export function connectV2(core: Core, transport: Channel): Session {
  let current: McpServer | undefined;
  const handle = serveStdio(
    ({ era }) => current = createV2Server(core, era, false),
    { transport },
  );
  return {
    announceChange() {
      const server = current?.server;
      void Promise.allSettled([
        server?.sendToolListChanged(),
        server?.sendPromptListChanged(),
        server?.sendResourceListChanged(),
      ]);
    },
    close: () => handle.close(),
  };
}
