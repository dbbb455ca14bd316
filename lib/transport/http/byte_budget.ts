/** Bounds the memory that request bodies and unsent replies take together. */

import type { HttpLimits } from "./limits.ts";

/**
 * A reply's size is unknown until it is made. So only a few requests are
 * admitted in each turn of the event loop, and their replies are counted first.
 */
const ADMITTED_PER_TURN = 4;
/** With more than this in flight, replies are likely to be large, and only one is admitted. */
const BUSY_BYTES = 1_000_000;

/** One request's part of the budget. */
export interface Share {
  /** Counts more bytes against the budget, or with a negative number fewer. */
  add(bytes: number): void;
  release(): void;
}

export interface ByteBudget {
  /**
   * Waits until there is room, and reserves some. Gives nothing if the wait is
   * too long. `evict` must end the request: it is called on the largest
   * share when the total passes the ceiling.
   */
  admit(
    caller: string,
    bytes: number,
    evict: () => void,
  ): Promise<Share | undefined>;
}

interface Reservation {
  bytes: number;
  evict(): void;
}

export function createByteBudget(limits: HttpLimits): ByteBudget {
  const reservations = new Set<Reservation>();
  const byCaller = new Map<string, number>();
  const waiters = new Set<{ caller: string; enter(): void }>();
  let total = 0;
  let admitted = 0;
  let nextTurn: ReturnType<typeof setImmediate> | undefined;

  const hasRoom = (caller: string): boolean =>
    total < limits.totalBytes &&
    (byCaller.get(caller) ?? 0) < limits.callerBytes;

  const isTurnFull = (): boolean =>
    admitted >= (total > BUSY_BYTES ? 1 : ADMITTED_PER_TURN);

  function scheduleNextTurn(): void {
    nextTurn ??= setImmediate(() => {
      [nextTurn, admitted] = [undefined, 0];
      for (const { caller, enter } of waiters) {
        if (isTurnFull()) break;
        if (hasRoom(caller)) enter();
      }
    });
  }

  function createShare(
    caller: string,
    bytes: number,
    evict: () => void,
  ): Share {
    const reservation: Reservation = {
      bytes: 0,
      evict() {
        release();
        evict();
      },
    };
    function add(change: number): void {
      if (!reservations.has(reservation)) return;
      reservation.bytes += change;
      total += change;
      const held = (byCaller.get(caller) ?? 0) + change;
      if (held > 0) byCaller.set(caller, held);
      else byCaller.delete(caller);
      if (change < 0 && waiters.size > 0) scheduleNextTurn();
      // Slow calls that were admitted together can all end with large replies.
      while (total > limits.ceilingBytes) {
        reservations.values().reduce((a, b) => b.bytes > a.bytes ? b : a)
          .evict();
      }
    }
    function release(): void {
      add(-reservation.bytes);
      reservations.delete(reservation);
    }
    admitted++;
    scheduleNextTurn();
    reservations.add(reservation);
    add(bytes);
    return { add, release };
  }

  return {
    admit(caller, bytes, evict) {
      if (!isTurnFull() && hasRoom(caller)) {
        return Promise.resolve(createShare(caller, bytes, evict));
      }
      return new Promise((resolve) => {
        const leave = (share?: Share): void => {
          clearTimeout(timer);
          waiters.delete(waiter);
          resolve(share);
        };
        const timer = setTimeout(leave, limits.waitMs);
        const waiter = {
          caller,
          enter: () => leave(createShare(caller, bytes, evict)),
        };
        waiters.add(waiter);
      });
    },
  };
}
