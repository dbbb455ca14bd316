/** Decides when each call to a code skill or a script runs, and for how long. */

import type { Caller } from "../policy/caller.ts";
import { LIMITS } from "../util/limits.ts";
import {
  type Clock,
  createProcessPool,
  type ProcessSpec,
  SETTLE_MS,
  type Slot,
  SYSTEM_CLOCK,
  type WarmProcess,
} from "./process_pool.ts";
import { RunError } from "./runner.ts";

/** Whose call it is. */
export interface CallOwner {
  readonly caller: Caller;
  readonly skill: string;
  readonly signal?: AbortSignal;
  /** The run of a workflow that it is a step of. A run's steps count as one waiting call. */
  readonly run?: object;
  /** Why it may no longer run, if that is so. It is asked at first, and at each sweep. */
  reasonToStop?(): string | undefined;
}

/** Both ways to run reject with a `RunError` on a time-out, a cancellation or a full queue. */
export interface Scheduler {
  /** Runs work that starts its own process. It must end soon after `signal` aborts. */
  run<T>(
    owner: CallOwner,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T>;
  /** Runs work alone in a warm process, which is stopped if the call is given up. */
  runIn<P extends WarmProcess, T>(
    owner: CallOwner,
    spec: ProcessSpec<P>,
    work: (process: P) => Promise<T>,
  ): Promise<T>;
  /** Ends the calls that have a reason to stop, and the idle processes that are no longer usable. */
  sweep(): void;
  close(): Promise<void>;
}

interface Call {
  readonly owner: CallOwner;
  /** Calls from one caller to one skill form a lane, and start in order. */
  readonly lane: string;
  /** The key of the warm process that it needs, if it needs one. */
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
  const startedRuns = new WeakSet<object>();
  let cancelRetry: (() => void) | undefined;
  let isClosed = false;

  const callerOf = (call: Call): string => call.owner.caller.name;
  const laneOf = (call: Call): string => call.lane;
  const countRunning = (call: Call, groupOf: typeof laneOf): number =>
    [...running].filter((other) => groupOf(other) === groupOf(call)).length;

  /** The first call of each lane that may start now. Whoever has the fewest running comes first. */
  function candidates(): Call[] {
    if (running.size >= capacity) return [];
    const ready = [];
    for (const [call] of Map.groupBy(waiting, laneOf).values()) {
      const ofCaller = countRunning(call, callerOf);
      const ofLane = countRunning(call, laneOf);
      if (ofLane >= Math.min(LIMITS.callsPerSkill, half)) continue;
      const isNamedCaller = call.owner.caller.skills !== undefined;
      if (isNamedCaller && ofCaller >= half) continue;
      // The last quarter is kept for the lanes that have nothing running.
      if (ofLane > 0 && running.size >= capacity * 0.75) continue;
      ready.push({ call, ofCaller, ofLane });
    }
    ready.sort((a, b) => a.ofCaller - b.ofCaller || a.ofLane - b.ofLane);
    return ready.map(({ call }) => call);
  }

  function dispatch(): void {
    let ready: Call[];
    do ready = candidates(); while (ready.some(tryToStart));
    cancelRetry?.();
    // The pool had no process for these, but may have one in a moment.
    cancelRetry = ready.length > 0
      ? clock.after(SETTLE_MS / 2, dispatch)
      : undefined;
  }

  function tryToStart(call: Call): boolean {
    const slot = call.key === undefined ? {} : pool.take(call.key, call.since);
    if (!slot) return false;
    waiting.delete(call);
    running.add(call);
    if (call.owner.run) startedRuns.add(call.owner.run);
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

  /** Rejects the call at once. If it is running, it counts as that until its work has ended. */
  function giveUp(call: Call, error: RunError): void {
    waiting.delete(call);
    call.result.reject(error);
    if (running.has(call)) call.stop(error);
  }

  /**
   * Refuses the newest call of whoever has the most waiting, so a flood hurts
   * only its sender. A workflow is refused before its first step, or not at all.
   */
  function shedLoad(): void {
    const queue = new Map(
      waiting.values().map((call) => [call.owner.run ?? call, call]),
    );
    if (queue.size <= LIMITS.waitingCalls) return;
    const largest = (calls: Iterable<Call>, groupOf: typeof laneOf): Call[] =>
      Map.groupBy(calls, groupOf).values().reduce((most, group) =>
        group.length >= most.length ? group : most
      );
    const refusable = largest(queue.values(), callerOf).filter(({ owner }) =>
      !owner.run || !startedRuns.has(owner.run)
    );
    if (refusable.length === 0) return;
    const lane = largest(refusable, laneOf);
    const cause =
      `the server is busy: the limit is ${LIMITS.waitingCalls} waiting calls. Try again`;
    giveUp(lane[lane.length - 1], new RunError(cause));
  }

  function submit<T>(
    owner: CallOwner,
    job: Pick<Call, "key" | "stop"> & { work(slot: Slot): Promise<T> },
  ): Promise<T> {
    const { caller, skill, signal } = owner;
    const call: Call = {
      ...job,
      owner,
      lane: `${skill} ${caller.name}`,
      since: clock.now(),
      result: Promise.withResolvers(),
    };
    const cancel = (): void =>
      giveUp(call, new RunError("it was cancelled", "cancelled"));
    const reason = owner.reasonToStop?.();
    if (signal?.aborted) cancel();
    else if (reason) giveUp(call, new RunError(reason));
    else if (isClosed) giveUp(call, shuttingDown());
    else {
      signal?.addEventListener("abort", cancel);
      waiting.add(call);
      dispatch();
      if (waiting.size > LIMITS.waitingCalls) shedLoad();
    }
    // The promise is resolved with nothing but the result of `job.work`.
    return (call.result.promise as Promise<T>).finally(() =>
      signal?.removeEventListener("abort", cancel)
    );
  }

  return {
    run(owner, work) {
      const controller = new AbortController();
      return submit(owner, {
        work: () => work(controller.signal),
        stop: (error) => controller.abort(error),
      });
    },
    runIn<P extends WarmProcess, T>(
      owner: CallOwner,
      { key, prepare, start }: ProcessSpec<P>,
      work: (process: P) => Promise<T>,
    ) {
      let given: Slot | undefined;
      let stoppedBy: RunError | undefined;
      return submit(owner, {
        key,
        async work(slot) {
          given = slot;
          const prepared = prepare && await prepare();
          const isSame = slot.key === key && slot.prepared === prepared;
          if (!isSame || !slot.process?.isUsable()) {
            await slot.process?.stop();
            if (stoppedBy) throw stoppedBy;
            [slot.key, slot.prepared, slot.process] = [key, prepared, start()];
          }
          // A slot with this key holds a process from this spec.
          return await work(slot.process as P);
        },
        stop(error) {
          stoppedBy = error;
          void given?.process?.stop();
        },
      });
    },
    sweep() {
      for (const call of [...waiting, ...running]) {
        const reason = call.owner.reasonToStop?.();
        if (reason) giveUp(call, new RunError(reason));
      }
      pool.sweep();
    },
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
