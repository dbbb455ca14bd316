import type { Core } from "../../mcp/protocol/core.ts";

const MINUTE_MS = 60_000;
const REFUSALS_LOGGED_PER_MINUTE = 600;

/** Returns 0 and counts the requests if they are allowed, or else the seconds to wait. */
export type RateLimiter = (
  caller: string,
  perMinute: number,
  requests: number,
) => number;

/** A caller may spend a minute's allowance at once. It then refills evenly. */
export function createRateLimiter(
  now = (): number => performance.now(),
): RateLimiter {
  /** When each caller's allowance will be whole again. */
  const refilledAt = new Map<string, number>();
  let nextSweep = 0;

  return (caller, perMinute, requests) => {
    const time = now();
    if (time >= nextSweep) {
      for (const [name, at] of refilledAt) {
        if (at <= time) refilledAt.delete(name);
      }
      nextSweep = time + MINUTE_MS;
    }
    const owed = Math.max((refilledAt.get(caller) ?? 0) - time, 0) +
      requests * MINUTE_MS / perMinute;
    // Rounding keeps the sum of a minute's fractions from passing the minute.
    const excess = Math.round(owed - MINUTE_MS);
    if (excess > 0) return Math.ceil(excess / 1000);
    refilledAt.set(caller, time + owed);
    return 0;
  };
}

/**
 * Gives a function that puts a request which HTTP turned away in the call log.
 * Anyone can send those, so a flood is counted and does not fill the disk.
 */
export function createRefusalLog(
  { callLog }: Core,
): (status: number, cause: string, caller?: string) => void {
  const secondsToWait = createRateLimiter();
  const omitted = new Map<string, number>();
  return (status, cause, caller) => {
    const key = caller ?? "";
    if (secondsToWait(key, REFUSALS_LOGGED_PER_MINUTE, 1) > 0) {
      return void omitted.set(key, (omitted.get(key) ?? 0) + 1);
    }
    const line = { caller, outcome: "denied", status, cause };
    callLog?.add({ ...line, omitted: omitted.get(key) });
    omitted.delete(key);
  };
}
