import { setTimeout } from "node:timers/promises";

/** How long a piece of bulk work may hold the thread. */
const SLICE_MS = 8;

/**
 * Bulk work awaits this between small steps, so that requests get a turn. It
 * waits for a timer: after `setImmediate`, Deno can leave stdin unread for long.
 */
export type Pace = () => Promise<void> | undefined;

export function createPace(): Pace {
  let since = performance.now();
  return () =>
    performance.now() - since < SLICE_MS
      ? undefined
      : setTimeout(0).then(() => {
        since = performance.now();
      });
}
