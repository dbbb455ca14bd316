/** A job is a run that nobody waits for. It takes no place in the scheduler. */

import { setTimeout as delay } from "node:timers/promises";
import type { Caller } from "../../policy/caller.ts";
import { LIMITS } from "../../util/limits.ts";
import { messageOf, quote } from "../../util/text.ts";
import { EMPTY_RESULT, type ScriptResult } from "../launcher/messages.ts";
import { RunError } from "../runner.ts";

/** A run that has started, as the server holds it. */
export interface StartedRun {
  readonly finished: Promise<ScriptResult>;
  /** Gives nothing once the run has ended. */
  look(): Promise<ScriptResult | undefined>;
  /** @param gently Lets it save its work first. */
  stop(gently?: boolean): void;
}

export interface JobEntry {
  readonly job: string;
  readonly skill?: string;
  readonly script?: string;
  status: "running" | "done" | "stopped";
}

export interface JobOrder extends Pick<JobEntry, "skill" | "script"> {
  readonly caller: Caller;
  start(): Promise<StartedRun>;
  /** Why the job may not go on, if it may not. */
  reasonToStop(): Promise<string | undefined>;
}

/** Each method sees only the caller's own jobs, and rejects with a `RunError`. */
export interface Jobs {
  start(order: JobOrder): Promise<string>;
  list(caller: Caller): JobEntry[];
  look(
    caller: Caller,
    asked: { job: string; wait?: number; stop?: boolean },
    signal?: AbortSignal,
  ): Promise<ScriptResult & Pick<JobEntry, "status">>;
}

interface Job {
  readonly entry: JobEntry;
  readonly caller: string;
  /** Only until it ends, since a run holds the whole library that it started in. */
  run?: Promise<StartedRun>;
  /** Resolves once `last` is set. */
  readonly ended: Promise<void>;
  last?: ScriptResult;
}

export function createJobs(timeoutSeconds: number): Jobs {
  const jobs = new Map<string, Job>();
  /** Starts the id of each job, so that another replica's is known as such. */
  const serverId = crypto.randomUUID().slice(0, 6);
  const of = (name: string): Job[] =>
    [...jobs.values()].filter(({ caller }) => caller === name);
  const running = (some: Iterable<Job>): number =>
    [...some].filter(({ last }) => !last).length;

  /** Ends the run if it must, and gives its last result. */
  async function follow(
    run: StartedRun,
    order: JobOrder,
  ): Promise<ScriptResult> {
    const deadline = Date.now() + timeoutSeconds * 1000;
    const finished = run.finished.catch((error): ScriptResult => ({
      ...EMPTY_RESULT,
      notes: [`It was stopped, because ${messageOf(error)}.`],
    }));
    const over = new AbortController();
    void finished.then(() => over.abort());
    while (await pause(Math.min(1000, deadline - Date.now()), over.signal)) {
      const reason = Date.now() >= deadline
        ? `it passed the limit of ${timeoutSeconds} s (--job-timeout)`
        : await order.reasonToStop().catch(messageOf);
      if (!reason) continue;
      run.stop();
      const result = await finished;
      return {
        ...result,
        notes: [`It was stopped, because ${reason}.`, ...result.notes],
      };
    }
    return await finished;
  }

  function remember(job: Job, last: ScriptResult): void {
    [job.run, job.last] = [undefined, last];
    job.entry.status = last.exitCode === null ? "stopped" : "done";
    const past = of(job.caller).filter(({ last }) => last);
    if (past.length > LIMITS.endedJobs) jobs.delete(past[0].entry.job);
    const { job: id } = job.entry;
    const forget = (): void => void jobs.delete(id);
    Deno.unrefTimer(setTimeout(forget, LIMITS.endedJobSeconds * 1000));
  }

  return {
    async start(order) {
      const { caller, skill, script } = order;
      if (running(of(caller.name)) >= LIMITS.jobsPerCaller) {
        throw new RunError(
          `the limit is ${LIMITS.jobsPerCaller} running jobs for each caller. Stop one with effector_job`,
        );
      }
      if (running(jobs.values()) >= LIMITS.jobs) {
        throw new RunError(
          `the server is busy: the limit is ${LIMITS.jobs} running jobs. Try again`,
        );
      }
      const id = `${serverId}-${crypto.randomUUID().slice(0, 8)}`;
      const run = order.start();
      const job: Job = {
        entry: { job: id, skill, script, status: "running" },
        caller: caller.name,
        run,
        ended: run.then(
          async (run) => remember(job, await follow(run, order)),
          () => void jobs.delete(id),
        ),
      };
      jobs.set(id, job);
      await run;
      return id;
    },
    list: (caller) => of(caller.name).map(({ entry }) => entry),
    async look(caller, { job: id, wait = 0, stop }, signal) {
      const job = jobs.get(id);
      if (job?.caller !== caller.name) {
        const isElsewhere = /^[\da-f]{6}-[\da-f]{8}$/.test(id) &&
          !id.startsWith(serverId);
        throw new RunError(
          isElsewhere
            ? `The job ${id} was started by another replica, or before a restart. A proxy must keep each caller on one replica`
            : `There is no job ${
              quote(id)
            }. With no job, effector_job lists yours`,
        );
      }
      const run = await job.run;
      if (stop) run?.stop(true);
      const over = new AbortController();
      const seconds = Math.min(stop ? Infinity : wait, LIMITS.jobWaitSeconds);
      await Promise.race([
        job.ended,
        pause(
          seconds * 1000,
          AbortSignal.any([over.signal, signal ?? []].flat()),
        ),
      ]);
      over.abort();
      // What a look takes is gone, so a client that has left takes nothing.
      if (signal?.aborted) throw new RunError("It was cancelled", "cancelled");
      const sofar = !job.last && await run?.look().catch(() => undefined);
      if (sofar) return { status: "running", ...sofar };
      await job.ended;
      const last = job.last!;
      // Output and pictures are given once.
      const { exitCode, files, deleted, workspace, notes } = last;
      job.last = {
        ...EMPTY_RESULT,
        exitCode,
        files,
        deleted,
        workspace,
        notes,
      };
      return { status: job.entry.status, ...last };
    },
  };
}

/** Resolves with whether all of the time has passed. */
function pause(ms: number, signal: AbortSignal): Promise<boolean> {
  return delay(Math.max(ms, 0), true, { signal }).catch(() => false);
}

const WAITING: ScriptResult = {
  ...EMPTY_RESULT,
  notes: ["Its packages are still being installed."],
};

/** A job that starts once its packages are there. Stopping it leaves the install to the others who wait. */
export function afterInstall(
  installed: Promise<void>,
  start: () => Promise<StartedRun>,
): StartedRun {
  const stopped = Promise.withResolvers<boolean | undefined>();
  let run: StartedRun | undefined;
  async function finish(): Promise<ScriptResult> {
    const isStopped = await Promise.race([
      installed,
      stopped.promise.then(() => true),
    ]);
    if (isStopped) {
      throw new RunError("it was not wanted before its packages were there");
    }
    run = await start();
    void stopped.promise.then(run.stop);
    return await run.finished;
  }
  return {
    finished: finish(),
    look: () => run?.look() ?? Promise.resolve(WAITING),
    stop: stopped.resolve,
  };
}
