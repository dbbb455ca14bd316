import type { Clock } from "../util/clock.ts";
import { LIMITS } from "../util/limits.ts";

/** A process that serves one call after another. */
export interface WarmProcess {
  /** False once it is ending, or runs code that has since been replaced. */
  isUsable(): boolean;
  /** Ends it and all that it started. Every call resolves once it has ended. */
  stop(): Promise<void>;
}

/** How to start a process. Calls with equal keys may use the same one. */
export interface Recipe<P extends WarmProcess = WarmProcess> {
  readonly key: string;
  start(): P;
}

/** Room for one process, which serves one call at a time. */
export interface Place {
  key?: string;
  process?: WarmProcess;
  /** Absent while a call holds the place. */
  idleSince?: number;
}

export interface ProcessPool {
  /** A place for a call that has waited since then, unless it should wait longer. */
  take(key: string, waitingSince: number): Place | undefined;
  release(place: Place): void;
  /** Stops the idle processes that are no longer usable, or have been idle too long. */
  sweep(): void;
  close(): Promise<void>;
}

/** A process that has been idle for less is probably about to be called again. */
export const SETTLE_MS = 100;
/** A call that has waited this long may take the place of a process in steady use. */
const PATIENCE_MS = 250;
/** A process that has been idle this long is replaced without delay. */
const STALE_MS = 1000;

/**
 * Keeps at most `size` processes. Starting one costs as much as a hundred warm
 * calls, so when more skills are busy than fit, they take turns slowly.
 */
export function createProcessPool(size: number, clock: Clock): ProcessPool {
  const places: Place[] = [];
  /** The last place that was taken from a recently used process, and when the next may be. */
  let turn: { place?: Place; nextAt: number } = { nextAt: -Infinity };
  let cancelSweep: (() => void) | undefined;
  const idleFor = ({ idleSince = Infinity }: Place): number =>
    clock.now() - idleSince;

  function choose(key: string, waitingSince: number): Place | undefined {
    const idle = places.filter((place) => place.idleSince !== undefined)
      .sort((a, b) => Number(a.idleSince) - Number(b.idleSince));
    // The latest is reused, so that the extra processes of a burst grow old.
    const free =
      idle.findLast((place) =>
        place.key === key && place.process?.isUsable()
      ) ??
        idle.find((place) => !place.process?.isUsable());
    if (free) return free;
    if (places.length < size) return places[places.push({}) - 1];
    const now = clock.now();
    // A quick call ahead of this one frees its process sooner than another starts.
    if (now - waitingSince < SETTLE_MS && places.some((it) => it.key === key)) {
      return undefined;
    }
    const [oldest] = idle;
    if (!oldest || idleFor(oldest) >= STALE_MS) return oldest;
    const isDue = idleFor(oldest) >= SETTLE_MS ||
      now - waitingSince >= PATIENCE_MS;
    if (!isDue || now < turn.nextAt) return undefined;
    turn = { place: oldest, nextAt: now + STALE_MS };
    return oldest;
  }

  function sweep(): void {
    cancelSweep?.();
    cancelSweep = undefined;
    for (const place of places) {
      if (place.idleSince === undefined) continue;
      if (
        !place.process?.isUsable() ||
        idleFor(place) >= LIMITS.idleSeconds * 1000
      ) void place.process?.stop();
      else cancelSweep ??= clock.after(1000, sweep);
    }
  }

  return {
    sweep,
    take(key, waitingSince) {
      const place = choose(key, waitingSince);
      if (place) place.idleSince = undefined;
      return place;
    },
    release(place) {
      place.idleSince = clock.now();
      // Counting from the end of the start slows the turns on a slow machine.
      if (place === turn.place) turn = { nextAt: clock.now() + SETTLE_MS };
      if (!place.process?.isUsable()) void place.process?.stop();
      cancelSweep ??= clock.after(1000, sweep);
    },
    async close() {
      cancelSweep?.();
      await Promise.all(places.map(({ process }) => process?.stop()));
    },
  };
}
