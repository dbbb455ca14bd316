const MINUTE_MS = 60_000;
/** How many callers are remembered before the idle ones are first forgotten. */
const FIRST_SWEEP = 1024;

/** Counts some requests and gives 0, or else counts none and gives the seconds to wait. */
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
  let nextSweep = FIRST_SWEEP;

  return (caller, perMinute, requests) => {
    const time = now();
    if (refilledAt.size >= nextSweep) {
      for (const [name, at] of refilledAt) {
        if (at <= time) refilledAt.delete(name);
      }
      nextSweep = Math.max(FIRST_SWEEP, 2 * refilledAt.size);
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
