/** Decides when each call to a code skill or a script runs, and for how long. */

import type { Caller } from "../policy/caller.ts";
import { type Clock, SYSTEM_CLOCK } from "../util/clock.ts";
import { LIMITS } from "../util/limits.ts";
import {
  createProcessPool,
  type Recipe,
  SETTLE_MS,
  type Slot,
  type WarmProcess,
} from "./process_pool.ts";
import { RunError } from "./run_error.ts";

/** Whose call it is. */
export interface Ticket {
  readonly caller: Caller;
  readonly skill: string;
  readonly signal?: AbortSignal;
  /** The run of a workflow that it is a step of. A run's steps count as one waiting call. */
  readonly run?: object;
}

/** Both ways to run reject with a `RunError` on a time-out, a cancellation or a full queue. */
export interface Scheduler {
  /** Runs work that starts its own process. It must end soon after `signal` aborts. */
  run<T>(ticket: Ticket, work: (signal: AbortSignal) => Promise<T>): Promise<T>;
  /** Runs work alone in a warm process, which is stopped if the call is given up. */
  runIn<P extends WarmProcess, T>(
    ticket: Ticket,
    recipe: Recipe<P>,
    work: (process: P) => Promise<T>,
  ): Promise<T>;
  /** Stops the idle processes that are no longer usable. */
  sweep(): void;
  close(): Promise<void>;
}

interface Call {
  readonly ticket: Ticket;
  /** Calls from one caller to one skill form a lane, and start in order. */
  readonly lane: string;
  readonly key?: string;
  readonly since: number;
  readonly result: PromiseWithResolvers<unknown>;
  work(slot: Slot): Promise<unknown>;
  stop(error: RunError): void;
}

export function createScheduler(
  { maxProcesses, timeout }: { maxProcesses: number; timeout: number },
  clock: Clock = SYSTEM_CLOCK,
): Scheduler {
  const capacity = Math.min(LIMITS.runningCalls, maxProcesses);
  const half = Math.ceil(capacity / 2);
  const pool = createProcessPool(maxProcesses, clock);
  const waiting = new Set<Call>();
  const running = new Set<Call>();
  /** The runs of workflows that have started a step. */
  const begun = new WeakSet<object>();
  let cancelRetry: (() => void) | undefined;
  let isClosed = false;

  const callerOf = (call: Call): string => call.ticket.caller.name;
  const laneOf = (call: Call): string => call.lane;
  const runningBeside = (call: Call, groupOf: typeof laneOf): number =>
    running.values().reduce(
      (sum, other) => sum + Number(groupOf(other) === groupOf(call)),
      0,
    );

  /** The first call of each lane that is within its shares, least served first. */
  function candidates(): Call[] {
    if (running.size >= capacity) return [];
    return [...Map.groupBy(waiting, laneOf).values()].map(([call]) => ({
      call,
      ofCaller: runningBeside(call, callerOf),
      ofLane: runningBeside(call, laneOf),
    })).filter(({ call, ofCaller, ofLane }) =>
      ofLane < Math.min(LIMITS.callsPerSkill, half) &&
      (!call.ticket.caller.skills || ofCaller < half) &&
      // The last quarter is kept for the lanes that have nothing running.
      (ofLane === 0 || running.size < capacity * 0.75)
    ).sort((a, b) => a.ofCaller - b.ofCaller || a.ofLane - b.ofLane)
      .map(({ call }) => call);
  }

  function dispatch(): void {
    let ready: Call[];
    do ready = candidates(); while (ready.some(tryToStart));
    cancelRetry?.();
    // These lack only a process, and the pool's answer changes with time.
    cancelRetry = ready.length > 0
      ? clock.after(SETTLE_MS / 2, dispatch)
      : undefined;
  }

  function tryToStart(call: Call): boolean {
    const slot = call.key === undefined ? {} : pool.take(call.key, call.since);
    if (!slot) return false;
    waiting.delete(call);
    running.add(call);
    if (call.ticket.run) begun.add(call.ticket.run);
    const cancelTimer = clock.after(timeout * 1000, () => {
      const cause = `it timed out: the limit is ${timeout} s (--timeout)`;
      giveUp(call, new RunError(cause, "timeout"));
    });
    Promise.try(call.work, slot).finally(() => {
      cancelTimer();
      running.delete(call);
      if (call.key !== undefined) pool.release(slot);
      dispatch();
    }).then(call.result.resolve, call.result.reject);
    return true;
  }

  /** Answers at once. A running call keeps its share until its work has ended. */
  function giveUp(call: Call, error: RunError): void {
    waiting.delete(call);
    call.result.reject(error);
    if (running.has(call)) call.stop(error);
  }

  /**
   * Refuses the newest call of whoever has the most waiting, so a flood hurts
   * only its sender. A workflow is refused before its first step, or not at all.
   */
  function shed(): void {
    const queue = new Map(
      waiting.values().map((call) => [call.ticket.run ?? call, call]),
    );
    if (queue.size <= LIMITS.waitingCalls) return;
    const largest = (calls: Iterable<Call>, groupOf: typeof laneOf): Call[] =>
      Map.groupBy(calls, groupOf).values().reduce((most, group) =>
        group.length >= most.length ? group : most
      );
    const refusable = largest(queue.values(), callerOf).filter(({ ticket }) =>
      !ticket.run || !begun.has(ticket.run)
    );
    if (refusable.length === 0) return;
    const lane = largest(refusable, laneOf);
    const cause =
      `the server is busy: the limit is ${LIMITS.waitingCalls} waiting calls. Try again`;
    giveUp(lane[lane.length - 1], new RunError(cause));
  }

  function submit<T>(
    ticket: Ticket,
    job: Pick<Call, "key" | "stop"> & { work(slot: Slot): Promise<T> },
  ): Promise<T> {
    const { caller, skill, signal } = ticket;
    const call: Call = {
      ...job,
      ticket,
      lane: `${skill} ${caller.name}`,
      since: clock.now(),
      result: Promise.withResolvers(),
    };
    const cancel = (): void =>
      giveUp(call, new RunError("it was cancelled", "cancelled"));
    if (signal?.aborted) cancel();
    else if (isClosed) giveUp(call, shuttingDown());
    else {
      signal?.addEventListener("abort", cancel);
      waiting.add(call);
      dispatch();
      if (waiting.size > LIMITS.waitingCalls) shed();
    }
    // The promise is resolved with nothing but the result of `job.work`.
    return (call.result.promise as Promise<T>).finally(() =>
      signal?.removeEventListener("abort", cancel)
    );
  }

  return {
    run(ticket, work) {
      const controller = new AbortController();
      return submit(ticket, {
        work: () => work(controller.signal),
        stop: (error) => controller.abort(error),
      });
    },
    runIn<P extends WarmProcess, T>(
      ticket: Ticket,
      { key, prepare, start }: Recipe<P>,
      work: (process: P) => Promise<T>,
    ) {
      let given: Slot | undefined;
      let stoppedBy: RunError | undefined;
      return submit(ticket, {
        key,
        async work(slot) {
          given = slot;
          const prepared = prepare && await prepare();
          if (
            slot.key !== key || slot.prepared !== prepared ||
            !slot.process?.isUsable()
          ) {
            await slot.process?.stop();
            if (stoppedBy) throw stoppedBy;
            [slot.key, slot.prepared, slot.process] = [key, prepared, start()];
          }
          // A slot with this key holds a process from this recipe.
          return await work(slot.process as P);
        },
        stop(error) {
          stoppedBy = error;
          void given?.process?.stop();
        },
      });
    },
    sweep: pool.sweep,
    async close() {
      isClosed = true;
      for (const call of [...waiting, ...running]) giveUp(call, shuttingDown());
      await pool.close();
    },
  };
}

function shuttingDown(): RunError {
  return new RunError("the server is shutting down");
}
