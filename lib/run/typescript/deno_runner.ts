import type { Settings } from "../../policy/config/settings.ts";
import { grantsIn, revocation } from "../../policy/grants.ts";
import { deniedPorts } from "../../policy/permissions/deno_grant.ts";
import type { Enforcer } from "../../policy/permissions/enforcer.ts";
import { declaredPaths, needsOf } from "../../policy/permissions/needs.ts";
import type { Library, Skill, SkillLocation } from "../../skills/skill.ts";
import { log } from "../../util/log.ts";
import { memoize } from "../../util/memoize.ts";
import { messageOf } from "../../util/text.ts";
import { UserError } from "../../util/user_error.ts";
import type { Access } from "../access/access.ts";
import type { SkillView } from "../access/view.ts";
import type { WarmProcess } from "../process_pool.ts";
import {
  type Ending,
  isDenoSkill,
  type RunContext,
  RunError,
  type Runner,
} from "../runner.ts";
import type { Scheduler } from "../scheduler.ts";
import type { Scripts } from "../script/open_scripts.ts";
import type { ChildSetup } from "./bootstrap.ts";
import { type Child, startChild } from "./child.ts";
import { confine, confineInSandbox, sandboxReason } from "./confinement.ts";
import type { PipedProcess } from "./piped_process.ts";
import { refuseLinks } from "./refuse_links.ts";
import { spawnDeno } from "./spawn_deno.ts";

export interface DenoRunnerOptions {
  readonly deno: string;
  readonly scheduler: Scheduler;
  readonly enforcer: Enforcer;
  /** The library as it is now. */
  library(): Library;
  settingsNow(): Settings;
  /** Rejects with a `UserError` where no sandbox can start. */
  sandbox(): Promise<Pick<Scripts, "spawn" | "withInputs">>;
}

type Spawn = () => [PipedProcess, ChildSetup];

const CLOSED_LOOPBACK =
  "The host's loopback is closed, unless the user runs: effector-serve allow SKILL --private-host=localhost:PORT";

const KEPT_MS = 1000;
/** A caller's library decides which inner skills it sees. */
const recentIn = memoize((_: Library) => new Map<Skill, SkillView>());

/** Without a lock, a burst of calls lists the folder once. */
async function viewFor(access: Access, skill: Skill): Promise<SkillView> {
  const recent = recentIn(access.library);
  const known = recent.get(skill);
  if (known) return known;
  const view = await access.viewOf(skill, { withPrivate: true, ownOnly: true });
  if (!view.isLocked) {
    recent.set(skill, view);
    Deno.unrefTimer(setTimeout(() => recent.delete(skill), KEPT_MS));
  }
  return view;
}

/** Without a lock, a process outlasts a change to a file, which it may have written. */
const versionOf = memoize(({ isLocked, key, omitted, entries }: SkillView) =>
  JSON.stringify([
    omitted,
    isLocked ? key : entries.filter((it) => "link" in it),
  ])
);

/** Runs TypeScript and JavaScript code skills, each in confined `deno` processes of its own. */
export function createDenoRunner(
  { deno, scheduler, enforcer, library, settingsNow, sandbox }:
    DenoRunnerOptions,
): Runner {
  const busy = new Set<Child>();
  let watchdog: ReturnType<typeof setInterval> | undefined;
  let revisions = 0;
  const revisionOf = memoize((_: SkillLocation) => revisions++);

  /** Chooses between the sandbox and Deno's permissions alone, as things are now. */
  async function starterFor(
    skill: Skill,
    view: SkillView,
    context: RunContext,
  ): Promise<Spawn> {
    const hasInputs = Boolean(context.inputs?.length);
    const { permissions = {} } = skill;
    const reason = sandboxReason(skill);
    if (
      reason || hasInputs || permissions.network ||
      declaredPaths(permissions).length > 0
    ) {
      try {
        const { spawn } = await sandbox();
        return () => {
          const { program, setup } = confineInSandbox(skill, view, hasInputs);
          return [spawn(skill, program, context), setup];
        };
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        if (reason) {
          throw new RunError(
            `it ${reason}, and so runs only in the sandbox. ${error.message}`,
          );
        }
        await refuseLinks(needsOf(permissions));
      }
    }
    const denied = await deniedPorts(permissions.networkHosts ?? []);
    return () => {
      const confined = confine(skill, view, enforcer.variables(skill), denied);
      return [spawnDeno(deno, confined), confined.setup];
    };
  }

  function start(skill: Skill, spawn: Spawn): Child & WarmProcess {
    try {
      const child = startChild(
        ...spawn(),
        (line) => log(`[${skill.name}] ${line}`),
      );
      return {
        ...child,
        isUsable: () =>
          child.isAlive() && !revocation(skill.table, settingsNow()) &&
          library().findSkill(skill.name)?.location === skill.location,
      };
    } catch (error) {
      throw new RunError(messageOf(error));
    }
  }

  async function ask(
    skill: Skill,
    child: Child,
    input: unknown,
  ): Promise<Ending> {
    busy.add(child);
    try {
      const output = await child.call(input);
      const notes = skill.permissions?.network ? await child.notes() : [];
      return { status: "ok", output, ...notes.length > 0 && { notes } };
    } catch (error) {
      if (error instanceof RunError) {
        // In the sandbox, only its own loopback can refuse a connection.
        const isLocal = sandboxReason(skill) &&
          /Connection refused|ECONNREFUSED/.test(error.message);
        error.message = [
          error.message,
          ...await child.notes(),
          ...isLocal ? [CLOSED_LOOPBACK] : [],
        ].join("\n");
      }
      throw error;
    } finally {
      busy.delete(child);
    }
  }

  function call(
    skill: Skill,
    input: unknown,
    context: RunContext,
  ): Promise<Ending> {
    const { access, signal, run, inputs = [], workflowFolder } = context;
    const { caller } = access;
    const revision = revisionOf(skill.location);
    let spawn: Spawn;
    const reasonToStop = (): string | undefined =>
      revocation(skill.table, settingsNow());
    const owner = { caller, skill: skill.name, signal, run, reasonToStop };
    return scheduler.runIn(owner, {
      key: JSON.stringify([
        caller.name,
        revision,
        skill.permissions,
        skill.table?.env,
        grantsIn(skill.table),
        inputs.length > 0,
        workflowFolder,
      ]),
      async prepare() {
        const view = await viewFor(access, skill);
        spawn = await starterFor(skill, view, context);
        return versionOf(view);
      },
      start: () => start(skill, spawn),
    }, (child) => ask(skill, child, input));
  }

  /** A process outlasts its call, so files are copied in and out around each call. */
  async function callWithFiles(
    skill: Skill,
    input: unknown,
    context: RunContext,
  ): Promise<Ending> {
    const { subprocess } = skill.permissions ?? {};
    const usesFiles = (subprocess || context.inputs?.length) &&
      !context.workflowFolder;
    // Where no sandbox can start, the call itself says so.
    const scripts = usesFiles && await sandbox().catch(() => undefined);
    if (!scripts) return await call(skill, input, context);
    return await scripts.withInputs(
      skill,
      context,
      () => call(skill, input, context),
    );
  }

  return {
    accepts: isDenoSkill,
    run: (skill, input, context) => () => callWithFiles(skill, input, context),
    windDown() {
      watchdog ??= setInterval(() => {
        for (const child of busy) {
          child.stopIfStuck(
            "it stopped responding, and the server is shutting down",
          );
        }
      }, 500);
      Deno.unrefTimer(watchdog);
    },
    close: () => clearInterval(watchdog),
  };
}
