import { type Answer, catchAnswer, mapAnswer } from "../util/answer.ts";
import { messageOf } from "../util/text.ts";
import type { CallContext } from "./context.ts";
import type { CheckedEnding, Outcome, Use } from "./outcome.ts";

/** What is being done. A `request` holds the rest, and `tool` is a built-in tool. */
export interface Subject {
  readonly kind: "request" | "tool" | "call" | "prompt" | "read";
  readonly skill?: string;
  readonly script?: string;
}

export interface Activity extends Subject {
  readonly method: string;
  readonly traceparent?: string;
  /** The trace that it is part of. An observer that starts a trace sets this. */
  traceId?: string;
  readonly parent?: Activity;
}

/** Is told when something begins, and returns what to call with its outcome. */
export type Observer = (
  activity: Activity,
) => ((outcome: Outcome) => void) | undefined;

export const TRACEPARENT =
  /^(?!ff)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-|$)/;

/** Times some work, and shows its outcome to the observers, even if it throws. */
export function observe<E extends CheckedEnding>(
  context: CallContext,
  subject: Subject,
  work: (context: CallContext) => Answer<E>,
): Answer<E & Use> {
  const { access, observers, method, traceparent, activity: parent } = context;
  const traceId = parent?.traceId ?? TRACEPARENT.exec(traceparent ?? "")?.[1];
  const activity = { ...subject, method, traceparent, traceId, parent };
  const listeners = observers.map((observer) => observer(activity));
  const start = performance.now();

  function finish<T extends CheckedEnding>(ending: T): T & Use {
    const outcome = {
      ...ending,
      caller: access.caller.name,
      skill: subject.skill,
      script: subject.script,
      durationMs: performance.now() - start,
    };
    for (const listener of listeners) listener?.(outcome);
    return outcome;
  }

  const answer = catchAnswer(() => work({ ...context, activity }), (error) => {
    finish({ status: "failed", message: messageOf(error) });
    throw error;
  });
  return mapAnswer<E, E & Use>(answer, finish);
}
