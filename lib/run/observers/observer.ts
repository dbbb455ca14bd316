import type { Outcome } from "../outcome.ts";

/** What is being done. A `request` holds the rest, and `tool` is a built-in tool. */
export interface Subject {
  readonly kind: "request" | "tool" | "call" | "prompt" | "read";
  readonly skill?: string;
  /** All the skills of a call that has several. */
  readonly skills?: readonly string[];
  readonly script?: string;
  /** The plain requirements that the agent's code asks for. */
  readonly packages?: readonly string[];
  /** The resource that a request names. */
  readonly uri?: string;
}

/** How a request came, as far as its transport knows. */
export interface Origin {
  readonly transport?: "pipe" | "tcp";
  /** The revision of MCP. */
  readonly revision?: string;
  /** The JSON-RPC id that the client gave it. */
  readonly id?: string | number;
}

export interface Activity extends Subject {
  readonly method: string;
  readonly traceparent?: string;
  readonly origin?: Origin;
  /** The trace that it is part of. An observer that starts a trace sets this. */
  traceId?: string;
  readonly parent?: Activity;
}

/** Is told when something begins, and returns what to call with its outcome. */
export type Observer = (
  activity: Activity,
) => ((outcome: Outcome) => void) | undefined;

/** A W3C `traceparent`. Its groups are the trace, the parent span and the flags. */
export const TRACEPARENT =
  /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-|$)/;
