/** Binds the methods to the v1 SDK, for the revisions up to 2025-11-25. */

// @ts-types="@modelcontextprotocol/sdk/shared/protocol"
import { Protocol } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type {
  Notification,
  Request,
  Result,
} from "@modelcontextprotocol/sdk/types.js";
import type { Core } from "../mcp/protocol/core.ts";
import { answer } from "../mcp/protocol/answer.ts";
import { type Channel, contextOf, type Engine, type Peer } from "./engine.ts";

/**
 * The base of the SDK's `Server`. That class adds `initialize`, which the
 * methods answer, and requests to the client, which this server never makes;
 * and importing it loads a schema validator, for a quarter of start-up time.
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
  peer: Peer,
  channel: Channel,
): Promise<Engine> {
  const server = new BareServer();
  // Every method goes to the one table, so the API and the wire cannot differ.
  server.fallbackRequestHandler = async (
    { method, params = {} },
    { requestId, signal, sendNotification },
  ) => ({
    ...await answer(
      core,
      method,
      params,
      contextOf(
        peer,
        requestId,
        signal,
        params._meta?.progressToken,
        sendNotification,
      ),
    ),
  });
  await server.connect(channel);
  return {
    notify: (method) => server.notification({ method }),
    close: () => server.close(),
  };
}
