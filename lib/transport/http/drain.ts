import type { Server } from "node:http";
import { setTimeout } from "node:timers/promises";
import { log } from "../../util/log.ts";
import { count } from "../../util/text.ts";
import type { Exchange } from "./exchange.ts";
import type { Subscriptions } from "./subscriptions.ts";

/** How long the final errors, and the subscriptions' results, get to be sent. */
const FLUSH_MS = 1000;
const POLL_MS = 10;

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
  await waitUntil(() => inProgress.size === 0, deadlineMs);
  const late = [...inProgress];
  if (late.length > 0) cutOff(late);
  for (const { end } of subscriptions.open.values()) void end();
  await waitUntil(
    () => inProgress.size + subscriptions.open.size === 0,
    FLUSH_MS,
  );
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
  const requests = count(late.length - unread, "request");
  const responses = count(unread, "response");
  log(
    `The drain ran out of time: ${requests} cut off with an error, and ${responses} not read.`,
  );
}

async function waitUntil(isDone: () => boolean, mostMs: number): Promise<void> {
  const deadline = performance.now() + mostMs;
  while (!isDone() && performance.now() < deadline) await setTimeout(POLL_MS);
}
