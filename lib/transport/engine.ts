import type { JsonObject } from "../util/json.ts";
import type { Origin } from "../run/observers/observer.ts";
import type { RequestId } from "../mcp/protocol/json_rpc.ts";
import type { Core, RequestContext } from "../mcp/protocol/core.ts";

/** A reply or a notification, as an SDK sends it. */
export interface Outgoing {
  readonly id?: unknown;
  readonly method?: string;
  readonly result?: JsonObject;
}

/** What both SDKs ask of a transport. Each sets the callbacks for itself. */
export interface Channel {
  // deno-lint-ignore no-explicit-any -- each SDK has a message type of its own
  onmessage?: (message: any) => void;
  onclose?: () => void;
  start(): Promise<void>;
  send(message: object): Promise<void>;
  close(): Promise<void>;
}

/** An SDK server that is connected to a channel. */
export interface Engine {
  notify(method: string): Promise<void>;
  /** Cancels the requests that are still open. */
  close(): Promise<void>;
}

/** What a transport knows of a client, and so of each of its requests. */
export interface Peer {
  readonly context: Omit<RequestContext, "signal" | "onProgress">;
  /** Whether it can take notifications ahead of a reply. */
  readonly streams: boolean;
  /** For an SDK that sees ids of the server's making. */
  originOf?(id: RequestId): Origin;
}

export type Connect = (
  core: Core,
  peer: Peer,
  channel: Channel,
) => Engine | Promise<Engine>;

/** Adds to a peer's context what an SDK knows of one request. */
export function contextOf(
  { context: shared, streams, originOf }: Peer,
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
    // Progress is a courtesy, so a client that has gone is no error.
    onProgress: (progress) =>
      void notify({
        method: "notifications/progress",
        params: { progressToken, ...progress },
      }).catch(() => {}),
  };
}
