import { LIMITS } from "../util/limits.ts";

/** Time, as a value that a test can replace. */
export interface Clock {
  /** Milliseconds since some fixed moment. */
  now(): number;
  /** Calls `action` later, unless the result is called first. It keeps no process alive. */
  after(ms: number, action: () => void): () => void;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => performance.now(),
  after(ms, action) {
    const timer = setTimeout(action, ms);
    Deno.unrefTimer(timer);
    return () => clearTimeout(timer);
  },
};

/** A process that serves one call after another. */
export interface WarmProcess {
  /** False once it is ending, or runs code that has since been replaced. */
  isUsable(): boolean;
  /** Ends it and all that it started. Every call resolves once it has ended. */
  stop(): Promise<void>;
}

/** How to start a process. Calls with equal keys may use the same one. */
export interface ProcessSpec<P extends WarmProcess = WarmProcess> {
  readonly key: string;
  /** Runs when a call's turn has come. A process is reused only while this gives the same text. */
  prepare?(): Promise<string>;
  start(): P;
}

/** Room for one process, which serves one call at a time. */
export interface Slot {
  key?: string;
  prepared?: string;
  process?: WarmProcess;
  /** Absent while a call holds the slot. */
  idleSince?: number;
}

export interface ProcessPool {
  /** A slot for a call that has waited since then, unless it should wait longer. */
  take(key: string, waitingSince: number): Slot | undefined;
  release(slot: Slot): void;
  /** Stops the idle processes that are no longer usable, or have been idle too long. */
  sweep(): void;
  close(): Promise<void>;
}

/** A process that has been idle for less is probably about to be called again. */
export const SETTLE_MS = 100;
/** A call that has waited this long may take the slot of a process in steady use. */
const MAX_WAIT_MS = 250;
/** A process that has been idle this long is replaced without delay. */
const STALE_MS = 1000;

/**
 * Keeps at most `size` processes. Starting one costs as much as a hundred warm
 * calls, so when more skills are busy than fit, processes are evicted slowly.
 */
export function createProcessPool(size: number, clock: Clock): ProcessPool {
  const slots: Slot[] = [];
  /** The last slot from which a recently used process was evicted, and when the next may be. */
  let eviction: { slot?: Slot; nextAt: number } = { nextAt: -Infinity };
  let cancelSweep: (() => void) | undefined;
  const idleFor = ({ idleSince = Infinity }: Slot): number =>
    clock.now() - idleSince;

  function choose(key: string, waitingSince: number): Slot | undefined {
    const idle = slots.filter((slot) => slot.idleSince !== undefined)
      .sort((a, b) => Number(a.idleSince) - Number(b.idleSince));
    // The latest is reused, so that the extra processes of a burst time out.
    const free =
      idle.findLast((slot) => slot.key === key && slot.process?.isUsable()) ??
        idle.find((slot) => !slot.process?.isUsable());
    if (free) return free;
    if (slots.length < size) return slots[slots.push({}) - 1];
    const now = clock.now();
    // A quick call ahead of this one frees its process sooner than another starts.
    if (now - waitingSince < SETTLE_MS && slots.some((it) => it.key === key)) {
      return undefined;
    }
    const [oldest] = idle;
    if (!oldest || idleFor(oldest) >= STALE_MS) return oldest;
    const isDue = idleFor(oldest) >= SETTLE_MS ||
      now - waitingSince >= MAX_WAIT_MS;
    if (!isDue || now < eviction.nextAt) return undefined;
    eviction = { slot: oldest, nextAt: now + STALE_MS };
    return oldest;
  }

  function sweep(): void {
    cancelSweep?.();
    cancelSweep = undefined;
    for (const slot of slots) {
      if (slot.idleSince === undefined) continue;
      if (
        !slot.process?.isUsable() ||
        idleFor(slot) >= LIMITS.idleSeconds * 1000
      ) void slot.process?.stop();
      else cancelSweep ??= clock.after(1000, sweep);
    }
  }

  return {
    sweep,
    take(key, waitingSince) {
      const slot = choose(key, waitingSince);
      if (slot) slot.idleSince = undefined;
      return slot;
    },
    release(slot) {
      slot.idleSince = clock.now();
      // Counting from the end of the first call makes a slow machine evict less often.
      if (slot === eviction.slot) {
        eviction = { nextAt: clock.now() + SETTLE_MS };
      }
      if (!slot.process?.isUsable()) void slot.process?.stop();
      cancelSweep ??= clock.after(1000, sweep);
    },
    async close() {
      cancelSweep?.();
      await Promise.all(slots.map(({ process }) => process?.stop()));
    },
  };
}
