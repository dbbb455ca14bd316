import { join } from "node:path";
import { openPackages } from "../../install/packages/open_packages.ts";
import { runPackages } from "../../install/packages/packages_of.ts";
import type { Caller } from "../../policy/caller.ts";
import { protectedFiles, type Settings } from "../../policy/config/settings.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import type { Enforcer } from "../../policy/permissions/enforcer.ts";
import { pluginRootOf } from "../../skills/files/plugin.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { LIMITS } from "../../util/limits.ts";
import { absolutePath, isWithin, resolveLinks } from "../../util/paths.ts";
import { shellWord } from "../../util/text.ts";
import { UsageError, UserError } from "../../util/user_error.ts";
import type { Access } from "../access/access.ts";
import { RunError } from "../run_error.ts";
import type { RunContext } from "../runner.ts";
import type { Scheduler } from "../scheduler.ts";
import { afterInstall } from "./after_install.ts";
import { connectLauncher } from "./connect_launcher.ts";
import { TimedOut } from "./failure_of.ts";
import { fileTurns } from "./file_turns.ts";
import { createJobs, type Jobs, type StartedRun } from "./jobs.ts";
import { knownCauses } from "./known_causes.ts";
import type {
  DenoProgram,
  InputFiles,
  Reading,
  RunRequest,
  ScriptProgram,
  ScriptResult,
  Workspace,
} from "./messages.ts";
import { missingModuleCauses } from "./missing_module_cause.ts";
import { installerIn } from "./open_installer.ts";
import { type PipedProcess, pipedProcess } from "./piped_process.ts";
import { type Layout, reachOf, workspaceOf } from "./reach.ts";
import { readinessNotes } from "./readiness_notes.ts";
import { type Author, authorOf, foldersOf, sandboxOf } from "./sandbox_of.ts";
import type { Launcher } from "./start_launcher.ts";
import { createTransfers, type Transfers } from "./transfer.ts";

export interface ScriptOptions {
  readonly settings: Settings;
  readonly deno: string;
  readonly scheduler: Scheduler;
  readonly enforcer: Enforcer;
  /** The library as it is at the start. */
  readonly library: Library;
  /** What a caller may reach as things are now. */
  readonly accessFor: (caller: Caller) => Access;
}

export interface ScriptRun
  extends Pick<RunRequest, "args" | "stdin" | "files" | "whole"> {
  readonly program: ScriptProgram;
  /** Each has been admitted. The first decides the sandbox. */
  readonly skills: readonly Skill[];
  /** Whether it is the first skill's own code, with its permissions and private files. */
  readonly declared: boolean;
  /** Plain requirements that the agent's code asks for, which `install` has been given. */
  readonly requested?: readonly string[];
}

/** A method rejects with a `RunError` where it can do nothing. */
export interface Scripts extends Transfers {
  /** The real path of the operator's workspace. */
  readonly workspace: string;
  /** @throws {TimedOut} with what the run had done by then. */
  run(run: ScriptRun, context: RunContext): Promise<ScriptResult>;
  /** Starts a job, and gives its id. `script` is its name in the list, and it runs once `installed`. */
  startJob(
    run: ScriptRun,
    context: RunContext,
    script?: string,
    installed?: Promise<void>,
  ): Promise<string>;
  /** Installs what the agent's code asks for. It throws at once if the code would hold a grant. */
  install(run: ScriptRun, caller: Caller): Promise<void>;
  /** Lines that say which of a skill's packages and programs are ready. */
  readiness(skill: Skill, context: RunContext): string[];
  /** Starts the process of a TypeScript skill that has been admitted. */
  spawn(skill: Skill, program: DenoProgram, access: Access): PipedProcess;
  readonly jobs: Omit<Jobs, "start">;
  /** Reads a file, or lists a folder, of the caller's workspace or of the `/tmp` that a skill's scripts have. */
  read(
    page: { path: string; offset: number; limit: number; skill?: Skill },
    context: RunContext,
  ): Promise<Reading>;
  /** Writes files in the caller's workspace, and runs nothing. */
  write(
    files: InputFiles,
    context: RunContext,
  ): Promise<Pick<ScriptResult, "files" | "workspace">>;
  close(): Promise<void>;
}

/** Only a mount can put them inside a copy. */
const lendsPackages = Deno.build.os === "linux";

/** @throws {UserError} if the workspace is wrong, or the sandbox cannot start. */
export async function openScripts(
  { settings, deno, scheduler, enforcer, library, accessFor }: ScriptOptions,
): Promise<Scripts> {
  if (Deno.build.os === "windows") {
    throw new UserError("--scripts needs Linux or macOS. On Windows, use WSL.");
  }
  const folders = settings.folders.map(absolutePath);
  checkWorkspace(settings.workspace, folders, library);
  const link = connectLauncher(deno, {
    workspace: settings.workspace,
    // Under --watch, the first caller may be added while a script runs.
    shared: settings.address !== undefined && settings.config !== undefined,
  });
  const { scratch, workspace, ownFolders, stock } = await link.get().catch(
    (error) => {
      if (!(error instanceof RunError)) throw error;
      throw error.message.startsWith("--workspace")
        ? new UsageError(`${error.message}.`)
        : new UserError(`--scripts cannot be used: ${error.message}.`);
    },
  );
  const layout: Layout = {
    ...{ scratch, workspace, ownFolders, folders },
    protectedFiles: protectedFiles(settings),
  };
  const packages = openPackages(settings, stock, installerIn(link.get));
  const jobs = createJobs(settings.jobTimeout);
  const takeTurn = fileTurns();
  const workspaceFor = ({ access }: RunContext): Workspace =>
    workspaceOf(layout, access.library, access.caller);

  async function launch(
    { skills, declared, requested = [], ...given }:
      & Omit<ScriptRun, "program">
      & Pick<RunRequest, "program" | "background">,
    { access, signal }: Pick<RunContext, "access" | "signal">,
  ): Promise<{ launcher: Launcher; id: number; request: RunRequest }> {
    const { caller, files } = access;
    const launcher = await link.get();
    const withViews = await Promise.all(skills.map(async (skill) => ({
      folder: skill.location.realFolder,
      pluginRoot: resolveLinks(pluginRootOf(skill.location)),
      view: await access.viewOf(skill, {
        withPrivate: declared,
        lendsPackages,
      }),
    })));
    const author = authorOf(skills, declared);
    const sandbox = await sandboxOf(caller, skills.at(0), author, enforcer);
    const reach = reachOf(layout, files, caller, skills, sandbox);
    // Only a TypeScript skill's programs get the workspace, since a link could lead its own code there.
    const folder = "deno" in given.program && !skills[0].permissions?.subprocess
      ? join(scratch, `empty-${sandbox.home}`)
      : reach.workspace.folder;
    const request: RunRequest = {
      ...given,
      ...sandbox,
      ...reach,
      workspace: { ...reach.workspace, folder },
      skills: withViews,
      packages: runPackages(
        skills,
        packages.shared(),
        "file" in given.program ? given.program.file : undefined,
        packages.requested(requested, skills),
      ),
      memoryBytes: settings.maxMemory * 2 ** 20,
    };
    const byKey = withViews.map(({ view: { key, root, lent }, ...skill }) => (
      { ...skill, view: { key, root, lent } }
    ));
    const id =
      await launcher.ask("start", { ...request, skills: byKey }, signal) ??
        (await launcher.ask("start", request, signal))!;
    return { launcher, id, request };
  }

  async function start(
    run: ScriptRun & Pick<RunRequest, "background">,
    context: RunContext,
  ): Promise<StartedRun> {
    const { launcher, id, request } = await launch(run, context);
    const { skills, declared } = run;
    const { access, remote } = context;
    const facts = { skills, request, declared, remote };
    const explained = async (result: ScriptResult): Promise<ScriptResult> => ({
      ...result,
      failedImports: undefined,
      ...!remote && result.files.length > 0 &&
        { workspace: request.workspace.folder },
      ...request.tmp === request.home && { tmpOwner: skills[0].name },
      notes: [
        ...result.notes,
        ...await missingModuleCauses(result, {
          ...facts,
          access,
          settings,
          packages,
        }),
        ...knownCauses(result, facts),
      ],
    });
    return {
      finished: launcher.ask("finish", id).then(explained),
      look: () =>
        launcher.ask("look", id).then((seen) => seen && explained(seen)),
      // Without its launcher, it has ended.
      stop: () => void launcher.ask("stop", id).catch(() => {}),
    };
  }

  const turnFor = ({ files }: Pick<ScriptRun, "files">, context: RunContext) =>
    takeTurn(workspaceFor(context).folder, Object.keys(files), context.signal);

  async function startInBackground(
    run: ScriptRun,
    context: RunContext,
  ): Promise<StartedRun> {
    using held = new DisposableStack();
    held.use(await turnFor(run, context));
    const started = await start({ ...run, background: true }, context);
    // A job has time to read its files. After that, a call may change what it serves.
    const turn = held.move();
    const release = (): void => turn.dispose();
    Deno.unrefTimer(setTimeout(release, LIMITS.jobFileSeconds * 1000));
    started.finished.then(release, release);
    return started;
  }

  /** The reason why a job that was admitted would not be now. */
  async function objection(
    caller: Caller,
    { skills, declared }: ScriptRun,
  ): Promise<string | undefined> {
    const now = caller.now ? caller.now() : caller;
    if (!now) return "its caller was revoked";
    const access = accessFor(now);
    for (const { name } of skills) {
      const skill = access.library.findSkill(name);
      if (!skill) return `${name} is no longer served`;
      const isAllowed = enforcer.verdict(skill, declared).allowed &&
        await access.viewOf(skill, { withPrivate: false, lendsPackages }).catch(
          () => false,
        );
      if (!isAllowed) return `${name} is now blocked`;
    }
  }

  return {
    workspace,
    async run(run, context) {
      const { access: { caller }, signal } = context;
      const skill = run.skills.at(0)?.name ?? "";
      const ticket = { caller, skill, signal, run: context.run };
      using _turn = await turnFor(run, context);
      let started: StartedRun | undefined;
      try {
        return await scheduler.run(ticket, async (signal) => {
          started = await start(run, { ...context, signal });
          if (signal.aborted) started.stop();
          signal.addEventListener("abort", started.stop);
          return await started.finished;
        });
      } catch (error) {
        const isLate = error instanceof RunError && error.status === "timeout";
        if (!isLate || !started || run.whole) throw error;
        throw new TimedOut(error.message, await started.finished);
      }
    },
    startJob: (run, context, script, installed) =>
      jobs.start({
        caller: context.access.caller,
        skill: run.skills.at(0)?.name,
        script,
        objection: () => objection(context.access.caller, run),
        start: () =>
          installed
            // The call has been answered by then, so its signal means nothing.
            ? Promise.resolve(
              afterInstall(
                installed,
                () => startInBackground(run, { ...context, signal: undefined }),
              ),
            )
            : startInBackground(run, context),
      }),
    install({ skills, declared, requested = [] }, { name }) {
      if (authorOf(skills, declared) !== "agent") {
        throw new RunError(
          "code that holds a skill's grant gets only the packages that the operator has prepared. Ask for others in a call without that skill",
        );
      }
      const lists = packages.requested(requested, skills);
      return Promise.all(lists.map((list) => packages.install(list, name)))
        .then((failures) => {
          const causes = failures.flat().map(({ what, reason }) =>
            `${what}: ${reason}`
          );
          if (causes.length > 0) {
            throw new RunError(
              `its packages could not be installed. ${causes.join("; ")}`,
            );
          }
        });
    },
    readiness: (skill, context) => readinessNotes(skill, context, packages),
    spawn: (skill, program, access) =>
      pipedProcess(launch({
        ...{ program, skills: [skill], declared: true, whole: true },
        ...{ args: [], stdin: "", files: {} },
      }, { access })),
    jobs,
    async read({ skill, ...page }, context) {
      const workspace = workspaceFor(context);
      const launcher = await link.get();
      function readAs(author: Author): Promise<Reading> {
        const { tmp } = foldersOf(context.access.caller, skill, author);
        return launcher.ask("read", { ...page, workspace, tmp });
      }
      return skill?.table?.agentCode
        ? await readAs("lent").catch(() => readAs("skill"))
        : await readAs("skill");
    },
    async write(files, context) {
      using _turn = await turnFor({ files }, context);
      const workspace = workspaceFor(context);
      const launcher = await link.get();
      if (context.signal?.aborted) throw new RunError("It was cancelled");
      return {
        files: await launcher.ask("write", { workspace, files }),
        ...!context.remote && { workspace: workspace.folder },
      };
    },
    ...createTransfers(deno, link, workspaceFor),
    close: link.close,
  };
}

function checkWorkspace(
  workspace: string | undefined,
  folders: readonly string[],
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
    !location.isSingleFile && isWithin(location.realFolder, real)
  );
  if (holder || folders.map(resolveLinks).includes(real)) {
    throw new UsageError(
      `--workspace is ${
        holder ? `inside the skill ${holder.name}` : "a served folder"
      }, so scripts could change skills. Give a folder of its own.`,
    );
  }
}
