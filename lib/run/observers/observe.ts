/** Reports each request, and each use of a skill, to the observers: telemetry, the call log and tracing. */

import { type Answer, catchAnswer, mapAnswer } from "../../util/answer.ts";
import { messageOf } from "../../util/text.ts";
import type { Ending, Outcome, RunContext, Use } from "../runner.ts";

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

interface RequestFacts {
  /** The MCP method that is being answered. */
  readonly method: string;
  /** The W3C trace context that came with the request. */
  readonly traceparent?: string;
  readonly origin?: Origin;
}

export interface Activity extends Subject, RequestFacts {
  /** The trace that it is part of. An observer that starts a trace sets this. */
  traceId?: string;
  readonly parent?: Activity;
}

/** Is told when an activity begins, and returns what to call with its outcome. */
export type Observer = (
  activity: Activity,
) => ((outcome: Outcome) => void) | undefined;

/** The part of a call's context that observing uses. */
export interface Observed extends RequestFacts {
  readonly observers: readonly Observer[];
  /** The activity in progress, which becomes the parent of the next. */
  readonly activity?: Activity;
}

/** A W3C `traceparent`. Its groups are the trace, the parent span and the flags. */
export const TRACEPARENT =
  /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** Times some work, and shows its outcome to the observers, even if it throws. */
export function observe<
  E extends Ending,
  Context extends Observed & RunContext,
>(
  context: Context,
  subject: Subject,
  work: (context: Context) => Answer<E>,
): Answer<E & Use> {
  const { observers, method, traceparent, origin, activity: parent } = context;
  const traceId = parent?.traceId ?? TRACEPARENT.exec(traceparent ?? "")?.[1];
  const activity = { ...subject, method, traceparent, origin, traceId, parent };
  const listeners = observers.map((observer) => observer(activity));
  const start = performance.now();

  function finish<T extends Ending>(ending: T): T & Use {
    const { skill, script } = subject;
    const caller = context.access.caller.name;
    const durationMs = performance.now() - start;
    const outcome = { ...ending, caller, skill, script, durationMs };
    for (const listener of listeners) listener?.(outcome);
    return outcome;
  }

  const answer = catchAnswer(() => work({ ...context, activity }), (error) => {
    finish({ status: "failed", message: messageOf(error) });
    throw error;
  });
  return mapAnswer<E, E & Use>(answer, finish);
}
