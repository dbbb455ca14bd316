import type { Server } from "node:http";
import { log } from "../../util/log.ts";
import { count } from "../../util/text.ts";
import type { Exchange } from "./exchange.ts";
import type { Subscriptions } from "./subscriptions.ts";

/** How long the last words of a drain get to leave. */
const LAST_WORDS_MS = 1000;

/**
 * Stops listening, and gives the requests in progress until the deadline.
 * Resolves with whether they all ended in time.
 */
export async function drain(
  server: Server,
  inProgress: ReadonlySet<Exchange>,
  subscriptions: Subscriptions,
  deadlineMs: number,
): Promise<boolean> {
  for (const { response } of inProgress) {
    if (!response.headersSent) response.setHeader("connection", "close");
  }
  server.close();
  await untilEmpty(inProgress, deadlineMs);
  const late = [...inProgress];
  if (late.length > 0) cutOff(late);
  for (const { end } of subscriptions.open.values()) void end();
  await Promise.all([
    untilEmpty(inProgress, LAST_WORDS_MS),
    untilEmpty(subscriptions.open, LAST_WORDS_MS),
  ]);
  server.closeAllConnections();
  return late.length === 0;
}

/** Refuses what a drain could not finish. Ending a response cancels its call. */
function cutOff(late: readonly Exchange[]): void {
  const unread = late.filter(({ answered }) => answered).length;
  for (const exchange of late) {
    exchange.refuse(
      503,
      "The server is shutting down, and cut this request off. It may have begun.",
    );
  }
  log(
    `The drain ran out of time: ${
      count(late.length - unread, "request")
    } cut off with an error, and ${count(unread, "response")} not read.`,
  );
}

/** Waits for exchanges that leave their collection as they close, but only so long. */
async function untilEmpty(
  exchanges: ReadonlySet<Exchange> | ReadonlyMap<Exchange, unknown>,
  ms: number,
): Promise<void> {
  const done = Promise.withResolvers<void>();
  const check = (): void => {
    const [next] = exchanges.keys();
    if (next) next.onClose(check);
    else done.resolve();
  };
  const timer = setTimeout(done.resolve, ms);
  check();
  await done.promise;
  clearTimeout(timer);
}
