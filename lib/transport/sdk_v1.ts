/** Binds the methods to the v1 SDK: stdio, revisions 2024-11-05 to 2025-11-25. */

// @ts-types="@modelcontextprotocol/sdk/shared/protocol"
import { Protocol } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type {
  Notification,
  Request,
  Result,
} from "@modelcontextprotocol/sdk/types.js";
import type { Core } from "../protocol/core.ts";
import { answer } from "../protocol/answer.ts";
import type { Channel, Session } from "./serving.ts";

/**
 * The engine under the SDK's `Server`. That class adds `initialize`, which the
 * methods answer, and requests to the client, which this server never makes;
 * and importing it loads a schema validator, for a quarter of start-up time.
 */
class Engine extends Protocol<Request, Notification, Result> {
  protected assertCapabilityForMethod(): void {}
  protected assertNotificationCapability(): void {}
  protected assertRequestHandlerCapability(): void {}
  protected assertTaskCapability(): void {}
  protected assertTaskHandlerCapability(): void {}
}

export async function connectV1(
  core: Core,
  channel: Channel,
): Promise<Session> {
  const engine = new Engine();
  // Every method goes to the one table, so the API and the wire cannot differ.
  engine.fallbackRequestHandler = async (
    { method, params = {} },
    { signal, sendNotification },
  ) => {
    const progressToken = params._meta?.progressToken;
    return {
      ...await answer(core, method, params, {
        signal,
        onProgress: progressToken === undefined
          ? undefined
          : (progress) =>
            void sendNotification({
              method: "notifications/progress",
              params: { progressToken, ...progress },
            }),
      }),
    };
  };
  await engine.connect(channel);
  return {
    announceChange() {
      void Promise.allSettled(
        ["tools", "prompts", "resources"].map((list) =>
          engine.notification({ method: `notifications/${list}/list_changed` })
        ),
      );
    },
    close: () => engine.close(),
  };
}
