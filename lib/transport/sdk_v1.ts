/** Binds the methods to the v1 SDK, for the revisions up to 2025-11-25. */

// @ts-types="@modelcontextprotocol/sdk/shared/protocol"
import { Protocol } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type {
  Notification,
  Request,
  Result,
} from "@modelcontextprotocol/sdk/types.js";
import { answer } from "../mcp/protocol/answer.ts";
import type { Core } from "../mcp/protocol/core.ts";
import type { JsonObject } from "../util/json.ts";
import {
  type Client,
  requestContext,
  type SdkServer,
  type SdkTransport,
  showsForms,
} from "./sdk_binding.ts";

/**
 * Used in place of the SDK's `Server`, whose import loads a schema validator
 * and takes a quarter of the start-up time. `Server` adds only `initialize`,
 * which this server answers itself, and helpers for requests to the client.
 */
class BareServer extends Protocol<Request, Notification, Result> {
  protected assertCapabilityForMethod(): void {}
  protected assertNotificationCapability(): void {}
  protected assertRequestHandlerCapability(): void {}
  protected assertTaskCapability(): void {}
  protected assertTaskHandlerCapability(): void {}
}

export async function connectV1(
  core: Core,
  client: Client,
  transport: SdkTransport,
): Promise<SdkServer> {
  const server = new BareServer();
  let canAsk = false;
  // The API calls the same methods, so its answers cannot differ from these.
  server.fallbackRequestHandler = async (
    { method, params = {} },
    { requestId: id, signal, sendNotification: notify },
  ) => {
    const token = params._meta?.progressToken;
    const request = requestContext(client, id, signal, token, notify);
    if (method === "initialize") canAsk = showsForms(params.capabilities);
    const send = canAsk && client.request;
    const asking = send
      ? {
        elicit: (form: JsonObject) => send("elicitation/create", form, signal),
      }
      : undefined;
    return { ...await answer(core, method, params, { ...request, asking }) };
  };
  await server.connect(transport);
  return {
    notify: (method) => server.notification({ method }),
    close: () => server.close(),
  };
}
