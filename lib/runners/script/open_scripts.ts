import { deniedPorts, denoGrant } from "../../permissions/deno_grant.ts";
import { needsOf } from "../../permissions/needs.ts";
import type { FileAccess } from "../../skills/files/files.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { isWithin, resolveLinks } from "../../util/paths.ts";
import { shellWord } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import { knownCauses } from "./known_causes.ts";
import type { Job, Places, Reading, ScriptResult, Setup } from "./messages.ts";
import { packagesOf } from "./packages_of.ts";
import { type Layout, reachOf, workspaceOf } from "./reach.ts";
import { ScriptError } from "./script_error.ts";
import { type Launcher, startLauncher } from "./start_launcher.ts";

export interface ScriptOptions {
  readonly deno: string;
  /** Absolute paths. Without a workspace, a temporary one is made. */
  readonly workspace?: string;
  readonly folders: readonly string[];
  readonly protectedFiles: readonly string[];
}

export interface ScriptRun
  extends Pick<Job, "program" | "args" | "stdin" | "files" | "whole"> {
  readonly skill: Skill;
  readonly access: FileAccess;
  /** Absent for the operator. */
  readonly caller?: string;
  /** The variables that the skill was granted. Absent if it runs with none of its permissions. */
  readonly granted?: Readonly<Record<string, string>>;
}

/** Each method throws a ScriptError where it can do nothing. */
export interface Scripts {
  run(run: ScriptRun, signal: AbortSignal): Promise<ScriptResult>;
  read(
    library: Library,
    caller: string | undefined,
    page: { path: string; offset: number; limit: number },
  ): Promise<Reading>;
  close(): Promise<void>;
}

/** The sandbox has one list of hosts for a process, so each list has a launcher. */
interface Slot {
  readonly opened: Promise<Launcher>;
  users: number;
  timer?: ReturnType<typeof setTimeout>;
}

const OFFLINE = JSON.stringify([]);
const IDLE_LAUNCHERS = 4;

/** @throws {UserError} if the workspace is wrong, or the sandbox cannot start. */
export async function openScripts(
  options: ScriptOptions,
  library: Library,
): Promise<Scripts> {
  if (Deno.build.os === "windows") {
    throw new UserError("--scripts needs Linux or macOS. On Windows, use WSL.");
  }
  checkWorkspace(options, library);
  const slots = new Map<string, Slot>();
  const leaving = new Set<Promise<unknown>>();
  let places: Places | undefined;

  async function open(hosts: Setup["hosts"]): Promise<Launcher> {
    const launcher = await startLauncher(options.deno);
    try {
      places = await launcher.ask("open", {
        hosts,
        deniedPorts: hosts === true ? [] : deniedPorts(hosts),
        workspace: options.workspace,
        scratch: places?.scratch,
      });
      return launcher;
    } catch (error) {
      await launcher.close();
      throw error;
    }
  }

  function retire(key: string, slot: Slot): void {
    if (slots.get(key) !== slot) return;
    slots.delete(key);
    clearTimeout(slot.timer);
    const left: Promise<unknown> = slot.opened.then(
      (launcher) => launcher.close(),
      () => {},
    )
      .then(() => leaving.delete(left));
    leaving.add(left);
  }

  async function withLauncher<T>(
    hosts: Setup["hosts"],
    work: (launcher: Launcher) => Promise<T>,
  ): Promise<T> {
    const key = JSON.stringify(hosts);
    const slot = slots.getOrInsertComputed(
      key,
      () => ({ opened: open(hosts), users: 0 }),
    );
    clearTimeout(slot.timer);
    slot.users++;
    let launcher: Launcher | undefined;
    try {
      launcher = await slot.opened;
      if (launcher.isAlive()) return await work(launcher);
    } finally {
      slot.users--;
      if (!launcher?.isAlive()) retire(key, slot);
      else if (slot.users === 0 && key !== OFFLINE) {
        slot.timer = setTimeout(
          () => retire(key, slot),
          LIMITS.idleSeconds * 1000,
        );
        Deno.unrefTimer(slot.timer);
        const idle = [...slots].filter(([key, { users }]) =>
          key !== OFFLINE && users === 0
        );
        if (idle.length > IDLE_LAUNCHERS) retire(...idle[0]);
      }
    }
    // It had ended while it was idle.
    return await withLauncher(hosts, work);
  }

  try {
    await withLauncher([], () => Promise.resolve());
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error;
    throw error.message.startsWith("--workspace")
      ? new UsageError(`${error.message}.`)
      : new UserError(`--scripts cannot be used: ${error.message}`);
  }
  const layout: Layout = { ...options, ...places! };

  return {
    async run({ skill, access, caller, granted, ...given }, signal) {
      const declared = granted !== undefined;
      const job: Job = {
        ...given,
        ...reachOf(layout, access, skill, caller, declared),
        packages: packagesOf(skill).packages,
        env: granted ?? {},
      };
      const hosts = declared
        ? needsOf(skill.permissions).find(({ kind }) => kind === "net")?.scope
        : undefined;
      const result = await withLauncher(
        hosts === true || [...hosts ?? []].sort(),
        (launcher) => launcher.ask("run", job, signal),
      );
      const causes = knownCauses(skill, job, result, declared);
      return { ...result, notes: [...result.notes, ...causes] };
    },
    read: (library, caller, page) =>
      withLauncher([], (launcher) =>
        launcher.ask("read", {
          ...page,
          workspace: workspaceOf(layout, library, caller),
        })),
    async close() {
      // The first launcher removes the folder that holds the others' files.
      for (const isLast of [false, true]) {
        for (const [key, slot] of slots) {
          if (isLast || key !== OFFLINE) retire(key, slot);
        }
        await Promise.all(leaving);
      }
    },
  };
}

function checkWorkspace(
  { workspace, folders }: ScriptOptions,
  library: Library,
): void {
  if (workspace === undefined) return;
  const real = resolveLinks(workspace);
  for (const kind of ["write", "read"] as const) {
    const grants = [workspace, real].map((path) => denoGrant(kind, [path]));
    if (grants.includes("granted") && !grants.includes("denied")) continue;
    throw new UsageError(
      `--workspace must lie inside what Deno may ${kind}. Start Deno with ${
        shellWord(`--allow-${kind}=${workspace}`)
      }${
        grants.includes("denied")
          ? `, and with no --deny-${kind} that overlaps it`
          : ""
      }.`,
    );
  }
  const holder = library.skills.find(({ location }) =>
    !location.loose && isWithin(location.realFolder, real)
  );
  if (holder || folders.map(resolveLinks).includes(real)) {
    throw new UsageError(
      `--workspace is ${
        holder ? `inside the skill ${holder.name}` : "a served folder"
      }, so scripts could change skills. Give a folder of its own.`,
    );
  }
}
