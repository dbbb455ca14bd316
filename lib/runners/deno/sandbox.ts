import { LIMITS } from "../../util/limits.ts";
import type { Skill, SkillLocation } from "../../skills/skill.ts";
import { messageOf } from "../../util/text.ts";
import { type Child, startChild } from "./child.ts";
import { confine } from "./confinement.ts";
import { SandboxError } from "./sandbox_error.ts";

export interface SandboxOptions {
  readonly deno: string;
  readonly timeoutSeconds: number;
  readonly idleSeconds: number;
  /** The parts of a skill's folder that belong to blocked skills. */
  closedPaths(skill: Skill): readonly string[];
  log(line: string): void;
}

/** Runs code skills, each in a warm child process of its own. */
export interface Sandbox {
  /** Rejects with a {@link SandboxError}. The caller has checked permissions. */
  run(skill: Skill, input: unknown, signal?: AbortSignal): Promise<unknown>;
  /** Restarts every skill that is not among these, once its calls have ended. */
  keepOnly(skills: readonly Skill[]): void;
  /** From now on, ends any skill that spins: the server is waiting to exit. */
  windDown(): void;
  close(): Promise<void>;
}

interface Job extends PromiseWithResolvers<unknown> {
  readonly skill: Skill;
  readonly input: unknown;
  /** Ends the job early, whether it is waiting or running. */
  abandon(cause: string): void;
}

interface Slot {
  readonly child: Child;
  readonly location: SkillLocation;
  running: number;
  lastUsed: number;
  /** Takes no more calls, and ends with the last one. */
  retired: boolean;
}

/** How long a skill's thread may go without responding, once that is in doubt. */
const PATIENCE_MS = 2000;
const CLOSING = "the server is shutting down";

export function createSandbox(
  { deno, timeoutSeconds, idleSeconds, closedPaths, log }: SandboxOptions,
): Sandbox {
  const slots = new Set<Slot>();
  const waiting = new Set<Job>();
  let state: "open" | "winding down" | "closed" = "open";

  const sweeper = setInterval(() => {
    for (const slot of slots) {
      if (slot.running > 0 && state === "winding down") {
        killIfStuck(slot, `it stopped responding, and ${CLOSING}`);
      }
      if (
        slot.running === 0 &&
        performance.now() - slot.lastUsed > idleSeconds * 1000
      ) retire(slot);
    }
  }, 500);
  Deno.unrefTimer(sweeper);

  function retire(slot: Slot): void {
    slot.retired = true;
    if (slot.running === 0) slot.child.kill("it was stopped");
  }

  function killIfStuck({ child }: Slot, cause: string): void {
    const timer = setTimeout(() => child.kill(cause), PATIENCE_MS);
    child.call().catch(() => {}).finally(() => clearTimeout(timer));
  }

  function openSlot(skill: Skill): Slot {
    const child = startChild(
      deno,
      confine(skill, closedPaths(skill)),
      (line) => log(`[${skill.name}] ${line}`),
    );
    const slot = {
      child,
      location: skill.location,
      running: 0,
      lastUsed: 0,
      retired: false,
    };
    slots.add(slot);
    child.ended.then(() => {
      slots.delete(slot);
      dispatch();
    });
    return slot;
  }

  function start(job: Job, slot: Slot): void {
    if (slot.running++ === 0) slot.child.setHeld(true);
    let done = false;
    const finish = (settle: () => void): void => {
      if (done) return;
      done = true;
      clearTimeout(timer);
      slot.lastUsed = performance.now();
      if (--slot.running === 0 && slot.child.isAlive()) {
        slot.child.setHeld(false);
      }
      if (slot.retired) retire(slot);
      settle();
      dispatch();
    };
    // The code may still be running, so its process must go. Calls that share
    // the process may finish first, unless it has stopped responding.
    job.abandon = (cause) => {
      if (done) return;
      slot.retired = true;
      if (slot.running > 1) {
        killIfStuck(
          slot,
          `it was stopped along with another call to it, as ${cause}`,
        );
      }
      finish(() => job.reject(new SandboxError(cause)));
    };
    const timer = setTimeout(
      () =>
        job.abandon(
          `it timed out: the limit is ${timeoutSeconds} s (--timeout)`,
        ),
      timeoutSeconds * 1000,
    );
    slot.child.call(job.input).then(
      (output) => finish(() => job.resolve(output)),
      (error) => finish(() => job.reject(error)),
    );
  }

  /** Starts each waiting job that has room, oldest first. */
  function dispatch(): void {
    const homeless = new Set<SkillLocation>();
    for (const job of waiting) {
      const { location } = job.skill;
      const warm = slots.values().find((slot) =>
        slot.location === location && !slot.retired && slot.child.isAlive()
      );
      if (!warm && slots.size >= LIMITS.children) homeless.add(location);
      if (
        homeless.has(location) || (warm && warm.running >= LIMITS.callsPerChild)
      ) continue;
      waiting.delete(job);
      try {
        start(job, warm ?? openSlot(job.skill));
      } catch (error) {
        job.reject(new SandboxError(messageOf(error)));
      }
    }
    if (homeless.size > 0) makeRoom(homeless.size);
  }

  function makeRoom(wanted: number): void {
    const byAge = [...slots].sort((a, b) => a.lastUsed - b.lastUsed);
    const ending = byAge.filter(({ child }) => !child.isAlive()).length;
    const idle = byAge.filter(({ running, child }) =>
      running === 0 && child.isAlive()
    );
    idle.slice(0, Math.max(0, wanted - ending)).forEach(retire);
    // Skills that are never idle must not keep the others waiting for ever.
    if (ending === 0 && !byAge.some(({ retired }) => retired)) retire(byAge[0]);
  }

  function run(
    skill: Skill,
    input: unknown,
    signal?: AbortSignal,
  ): Promise<unknown> {
    const job: Job = {
      ...Promise.withResolvers(),
      skill,
      input,
      abandon(cause) {
        waiting.delete(job);
        job.reject(new SandboxError(cause));
      },
    };
    const cancel = (): void => job.abandon("it was cancelled");
    if (signal?.aborted) cancel();
    else if (state === "closed") job.abandon(CLOSING);
    else {
      signal?.addEventListener("abort", cancel);
      waiting.add(job);
      dispatch();
      if (waiting.size > LIMITS.waitingCalls) {
        job.abandon(
          `the server is busy: the limit is ${LIMITS.waitingCalls} waiting calls. Try again`,
        );
      }
    }
    return job.promise.finally(() =>
      signal?.removeEventListener("abort", cancel)
    );
  }

  return {
    run,
    keepOnly(skills) {
      const current = new Set(skills.map(({ location }) => location));
      for (const slot of slots) if (!current.has(slot.location)) retire(slot);
    },
    windDown() {
      if (state === "open") state = "winding down";
    },
    async close() {
      state = "closed";
      clearInterval(sweeper);
      for (const job of waiting) job.abandon(CLOSING);
      for (const { child } of slots) child.kill(CLOSING);
      await Promise.all([...slots].map(({ child }) => child.ended));
    },
  };
}
