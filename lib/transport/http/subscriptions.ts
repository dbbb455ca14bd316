/** The open `subscriptions/listen` streams. They last long, so their tokens are checked again and again. */

import {
  type Changes,
  type ListName,
  listsBetween,
  listsFor,
} from "../../mcp/protocol/changed_lists.ts";
import type { Core } from "../../mcp/protocol/core.ts";
import type { Caller } from "../../policy/caller.ts";
import type { Exchange } from "./exchange.ts";
import type { Identify } from "./identify.ts";

/** How soon a token that is revoked, or has expired, loses its subscription. */
const RECHECK_MS = 1000;

export interface Subscription {
  notify(list: ListName): void;
  /** Sends its final result. */
  end(): Promise<void>;
}

export interface Subscriptions {
  readonly open: ReadonlyMap<Exchange, Subscription>;
  add(exchange: Exchange, caller: Caller, subscription: Subscription): void;
}

export function createSubscriptions(
  core: Core,
  identify: Identify,
): Subscriptions {
  type Recheck = (changes?: Changes) => Promise<void>;
  const open = new Map<Exchange, Subscription & { recheck: Recheck }>();

  core.onReload((changes) => {
    for (const { recheck } of open.values()) void recheck(changes);
  });

  function add(
    exchange: Exchange,
    caller: Caller,
    subscription: Subscription,
  ): void {
    const recheck: Recheck = async (changes) => {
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
    const timer = setInterval(() => void recheck(), RECHECK_MS);
    open.set(exchange, { ...subscription, recheck });
    exchange.onClose(() => {
      clearInterval(timer);
      open.delete(exchange);
    });
  }

  return { open, add };
}
