/** What a call does with its caller's workspace and projects, besides running a script there. */

import { type Caller, OPERATOR } from "../../policy/caller.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import type { Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { isWithin } from "../../util/paths.ts";
import { shellWord } from "../../util/text.ts";
import type { ChangeReport } from "../../workspace/changes.ts";
import type { SaveRequest, SaveResult } from "../../workspace/save.ts";
import {
  hostPathOf,
  type InputFiles,
  type Reading,
  type ReadRequest,
  type Workspace,
} from "../../workspace/workspace.ts";
import type { LauncherLink } from "../launcher/connection.ts";
import type { Places } from "../launcher/messages.ts";
import { type Ending, type RunContext, RunError } from "../runner.ts";
import {
  chooseSandbox,
  isolatedFolderOf,
  skillFoldersOf,
  workspaceOf,
} from "./choose_sandbox.ts";

/** A method rejects with a `RunError` where it can do nothing. */
export interface WorkspaceAccess {
  /** The real paths of a caller's projects. */
  projectsOf(caller: Caller): readonly string[];
  /** Reads a file, or lists a folder, of the workspace or of the `/tmp` that a skill's runs have. */
  read(
    page: ReadRequest & { skill?: Skill },
    context: RunContext,
  ): Promise<Reading>;
  /** Writes `files` and copies the context's inputs, and runs nothing. */
  write(
    files: InputFiles,
    context: RunContext,
  ): Promise<ChangeReport & { workspace?: string }>;
  save(
    request: Omit<SaveRequest, "skills">,
    context: RunContext,
  ): Promise<SaveResult>;
  /**
   * Gives the context's inputs to a call of a TypeScript skill or a workflow, and then copies out what it wrote.
   *
   * @param work Gets the name of the isolated folder, unless it works in the workspace.
   */
  withInputs(
    skill: Skill,
    context: RunContext,
    work: (folder?: string) => Promise<Ending>,
  ): Promise<Ending>;
}

export function createWorkspaceAccess(
  link: LauncherLink,
  places: Places,
): WorkspaceAccess & {
  /** Waits until no earlier call holds one of these paths, and holds them until disposed of. */
  waitForPaths(files: InputFiles, context: RunContext): Promise<Disposable>;
  rememberTmp(caller: Caller, skill: Skill | undefined, tmp: string): void;
} {
  const lockPaths = createPathLocks();
  /** A skill's runs have several `/tmp` folders. These are the ones that they have used, the latest first. */
  const usedTmps = new Map<string, string[]>();
  const keyOf = (caller: Caller, skill?: Skill): string =>
    JSON.stringify([caller.name, skill?.name]);
  const workspaceFor = ({ access }: RunContext): Workspace =>
    workspaceOf(places.workspace, access.caller);
  const projectsOf = (caller: Caller): readonly string[] =>
    caller === OPERATOR ? places.projects : [];

  function waitForPaths(
    files: InputFiles,
    context: RunContext,
  ): Promise<Disposable> {
    const workspace = workspaceFor(context);
    const paths = Object.keys(files).map((path) => hostPathOf(workspace, path));
    return lockPaths(workspace.folder, paths, context.signal);
  }

  const write: WorkspaceAccess["write"] = async (files, context) => {
    using _paths = await waitForPaths(files, context);
    const { inputs = [], signal, remote } = context;
    const workspace = workspaceFor(context);
    const launcher = await link.get();
    if (signal?.aborted) throw new RunError("It was cancelled");
    const report = await launcher.ask("write", { workspace, files, inputs });
    return remote ? report : { ...report, workspace: workspace.folder };
  };

  return {
    projectsOf,
    waitForPaths,
    write,
    rememberTmp(caller, skill, tmp) {
      const key = keyOf(caller, skill);
      usedTmps.set(key, [...new Set([tmp, ...usedTmps.get(key) ?? []])]);
    },
    async read({ skill, ...page }, context) {
      const { caller } = context.access;
      const workspace = workspaceFor(context);
      const launcher = await link.get();
      const readIn = (tmp: string): Promise<Reading> =>
        launcher.ask("read", { ...page, workspace, tmp });
      const shared = chooseSandbox(caller, undefined, "agent").tmp;
      const [first, ...others] = usedTmps.get(keyOf(caller, skill)) ?? [shared];
      let reading = readIn(first);
      for (const tmp of others) reading = reading.catch(() => readIn(tmp));
      return await reading;
    },
    async save(request, context) {
      const { caller, files: { library } } = context.access;
      const projects = projectsOf(caller);
      for (const project of projects) {
        if (denoGrant("write", [project]) === "granted") continue;
        throw new RunError(
          `To save files, Deno must be started with ${
            shellWord(`--allow-write=${project}`)
          }`,
        );
      }
      const skills = skillFoldersOf(library.whole).filter((folder) =>
        projects.some((project) =>
          isWithin(project, folder) || isWithin(folder, project)
        )
      );
      const workspace = workspaceFor(context);
      return await (await link.get()).ask("save", {
        ...request,
        skills,
        workspace,
      });
    },
    async withInputs(skill, context, work) {
      const folder = isolatedFolderOf(skill, context.access.caller);
      const withNotes = (ending: Ending, notes: readonly string[]): Ending =>
        notes.length > 0
          ? { ...ending, notes: [...ending.notes ?? [], ...notes] }
          : ending;
      if (folder === undefined) {
        const { notes = [] } = context.inputs?.length
          ? await write({}, context)
          : {};
        return withNotes(await work(), notes);
      }
      const { inputs = [] } = context;
      const launcher = await link.get();
      const call = await launcher.ask("copyIn", {
        workspace: workspaceFor(context),
        folder,
        inputs,
      });
      const working = work(folder);
      await working.catch(() => {});
      const notes = await launcher.ask("copyOut", call);
      return withNotes(await working, notes);
    },
  };
}

/** Calls whose `files` name the same path take turns, so that each reads its own content. */
function createPathLocks(): (
  workspace: string,
  paths: readonly string[],
  signal?: AbortSignal,
) => Promise<Disposable> {
  const last = new Map<string, Promise<unknown>>();
  const waiting = new Map<string, number>();
  return async (workspace, paths, signal) => {
    const earlier = Promise.all(paths.map((path) => last.get(path)));
    const released = Promise.withResolvers<void>();
    const lock = { [Symbol.dispose]: released.resolve };
    const mustWait = paths.some((path) => last.has(path));
    const others = waiting.get(workspace) ?? 0;
    if (mustWait && others >= LIMITS.waitingCalls) {
      throw new RunError(
        `the server is busy: the limit is ${LIMITS.waitingCalls} calls that wait for their files. Try again`,
      );
    }
    const done: Promise<unknown> = Promise.all([earlier, released.promise])
      .then(() => {
        for (const path of paths) {
          if (last.get(path) === done) last.delete(path);
        }
      });
    for (const path of paths) last.set(path, done);
    if (!mustWait) return lock;

    waiting.set(workspace, others + 1);
    const cancel = (): void => released.resolve();
    signal?.addEventListener("abort", cancel);
    // A call that is cancelled goes on to the scheduler, which refuses it.
    await Promise.race([earlier, released.promise]);
    signal?.removeEventListener("abort", cancel);
    waiting.set(workspace, waiting.get(workspace)! - 1);
    return lock;
  };
}
