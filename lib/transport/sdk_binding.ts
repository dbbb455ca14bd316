/** What the bindings of both MCP SDKs are given, and what they give back. */

import type { Core, RequestContext } from "../mcp/protocol/core.ts";
import type { RequestId } from "../mcp/protocol/json_rpc.ts";
import type { Origin } from "../run/observers/observe.ts";
import { asObject, isObject, type JsonObject } from "../util/json.ts";

/** A reply or a notification, as an SDK sends it. */
export interface Outgoing {
  readonly id?: unknown;
  readonly method?: string;
  readonly result?: JsonObject;
}

/** What both SDKs ask of a transport. Each sets the callbacks for itself. */
export interface SdkTransport {
  // deno-lint-ignore no-explicit-any -- each SDK has a message type of its own
  onmessage?: (message: any) => void;
  onclose?: () => void;
  start(): Promise<void>;
  send(message: object): Promise<void>;
  close(): Promise<void>;
}

/** An SDK's server, connected to an `SdkTransport`. */
export interface SdkServer {
  notify(method: string): Promise<void>;
  /** Cancels the requests that are still open. */
  close(): Promise<void>;
}

/** What a transport knows of a client, and so of each of its requests. */
export interface Client {
  readonly context: Omit<RequestContext, "signal" | "onProgress">;
  /** Whether it can take notifications ahead of a reply. */
  readonly streams: boolean;
  /** On stdio: sends a request to the client, and gives its result. */
  request?(
    method: string,
    params: JsonObject,
    signal: AbortSignal,
  ): Promise<unknown>;
  /** Maps the id that the SDK sees back to the client's own id and revision. */
  originOf?(id: RequestId): Origin;
}

export type ConnectSdk = (
  core: Core,
  client: Client,
  transport: SdkTransport,
) => SdkServer | Promise<SdkServer>;

/** Adds to a client's context what an SDK knows of one request. */
export function requestContext(
  { context: shared, streams, originOf }: Client,
  id: RequestId,
  signal: AbortSignal,
  progressToken: string | number | undefined,
  notify: (
    notification: {
      method: "notifications/progress";
      params: { progressToken: string | number; progress: number };
    },
  ) => Promise<void>,
): RequestContext {
  const origin = { ...shared.origin, id, ...originOf?.(id) };
  const context = { ...shared, origin, signal };
  if (progressToken === undefined || !streams) return context;
  return {
    ...context,
    // Progress is optional, so failing to send it does not fail the call.
    onProgress: (progress) =>
      void notify({
        method: "notifications/progress",
        params: { progressToken, ...progress },
      }).catch(() => {}),
  };
}

/** An empty `elicitation` stands for forms. */
export function showsForms(capabilities: unknown): boolean {
  const { elicitation } = asObject(capabilities);
  return isObject(elicitation) &&
    ("form" in elicitation || !("url" in elicitation));
}
