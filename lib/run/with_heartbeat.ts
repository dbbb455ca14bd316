import { type Answer, isDeferred } from "../util/answer.ts";
import type { CallContext, Progress } from "./context.ts";

const BEAT_SECONDS = 5;

/** Sends progress while a call lasts, since a client may give up on one that is silent. */
export function withHeartbeat<T>(
  context: CallContext,
  call: (context: CallContext) => Answer<T>,
): Answer<T> {
  const { onProgress } = context;
  if (!onProgress) return call(context);
  let last: Progress | undefined;
  function send(next: Progress): void {
    // The number must grow with each message.
    const least = last ? last.progress + 0.001 : 0;
    onProgress!(last = { ...next, progress: Math.max(next.progress, least) });
  }
  const answer = call({ ...context, onProgress: send });
  if (!isDeferred(answer)) return answer;
  return async () => {
    let seconds = 0;
    const timer = setInterval(() => {
      seconds += BEAT_SECONDS;
      send({
        progress: seconds,
        ...last?.total && last,
        message: `Running for ${seconds} s`,
      });
    }, BEAT_SECONDS * 1000);
    try {
      return await answer();
    } finally {
      clearInterval(timer);
    }
  };
}
