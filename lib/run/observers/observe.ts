import { type Answer, catchAnswer, mapAnswer } from "../../util/answer.ts";
import { messageOf } from "../../util/text.ts";
import type { CallContext } from "../context.ts";
import { type Subject, TRACEPARENT } from "./observer.ts";
import type { Use } from "../outcome.ts";
import type { Ending } from "../runner.ts";

/** Times some work, and shows its outcome to the observers, even if it throws. */
export function observe<E extends Ending>(
  context: CallContext,
  subject: Subject,
  work: (context: CallContext) => Answer<E>,
): Answer<E & Use> {
  const { access, observers, method, traceparent, origin, activity: parent } =
    context;
  const traceId = parent?.traceId ?? TRACEPARENT.exec(traceparent ?? "")?.[1];
  const activity = { ...subject, method, traceparent, origin, traceId, parent };
  const listeners = observers.map((observer) => observer(activity));
  const start = performance.now();

  function finish<T extends Ending>(ending: T): T & Use {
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
