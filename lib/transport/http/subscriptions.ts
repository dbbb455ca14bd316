/** The open `subscriptions/listen` streams, which outlive the check of their token. */

import type { Caller } from "../../policy/caller.ts";
import {
  type Changes,
  listsBetween,
  listsFor,
} from "../../mcp/protocol/changed_lists.ts";
import type { Core } from "../../mcp/protocol/core.ts";
import type { Subscription } from "./answer_post.ts";
import type { Exchange } from "./exchange.ts";
import type { Identify } from "./identify.ts";

/** How soon a token that is revoked, or has expired, loses its subscription. */
const REVIEW_MS = 1000;

export interface Subscriptions {
  readonly open: ReadonlyMap<Exchange, Subscription>;
  add(exchange: Exchange, caller: Caller, subscription: Subscription): void;
}

export function createSubscriptions(
  core: Core,
  identify: Identify,
): Subscriptions {
  type Review = (changes?: Changes) => Promise<void>;
  const open = new Map<Exchange, Subscription & { review: Review }>();

  core.onReload((changes) => {
    for (const { review } of open.values()) void review(changes);
  });

  function add(
    exchange: Exchange,
    caller: Caller,
    subscription: Subscription,
  ): void {
    const review: Review = async (changes) => {
      const now = await identify(exchange.header("authorization"));
      if ("status" in now || now.caller.name !== caller.name) {
        return subscription.end();
      }
      const lists = new Set([
        ...listsBetween(core.library, caller, now.caller),
        ...changes ? listsFor(changes, now.caller) : [],
      ]);
      caller = now.caller;
      for (const list of lists) subscription.notify(list);
    };
    const timer = setInterval(() => void review(), REVIEW_MS);
    open.set(exchange, { ...subscription, review });
    exchange.onClose(() => {
      clearInterval(timer);
      open.delete(exchange);
    });
  }

  return { open, add };
}
