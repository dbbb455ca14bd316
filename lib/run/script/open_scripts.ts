/** The server's side of running scripts: it turns a call into a request to the launcher. */

import { openPackages } from "../../install/packages/open_packages.ts";
import { runPackages } from "../../install/packages/packages_of.ts";
import { type Caller, OPERATOR } from "../../policy/caller.ts";
import type { Settings } from "../../policy/config/settings.ts";
import { revocation } from "../../policy/grants.ts";
import type { Enforcer } from "../../policy/permissions/enforcer.ts";
import type { ProbeResult } from "../../sandbox/probe.ts";
import { NO_NETWORK } from "../../sandbox/proxy/rules.ts";
import { pluginRootOf } from "../../skills/files/plugin.ts";
import type { Library, Skill } from "../../skills/skill.ts";
import { asObject, textsIn } from "../../util/json.ts";
import { LIMITS } from "../../util/limits.ts";
import { isWithin, resolveLinks } from "../../util/paths.ts";
import type { Access } from "../access/access.ts";
import { installerIn, type Launcher } from "../launcher/connection.ts";
import type {
  DenoProgram,
  RunRequest,
  ScriptResult,
} from "../launcher/messages.ts";
import type { Installed, RunFacts } from "../missing/facts.ts";
import { fixByGranting, noteOf } from "../missing/lack.ts";
import { grantOfHost, runLacks } from "../missing/run_lacks.ts";
import { softwareLacks, unsetSecrets } from "../missing/skill_lacks.ts";
import { type RunContext, RunError } from "../runner.ts";
import type { Scheduler } from "../scheduler.ts";
import {
  type PipedProcess,
  pipedProcess,
} from "../typescript/piped_process.ts";
import {
  chooseSandbox,
  codeOwnerOf,
  grantedPaths,
  networkOf,
  resolveCwd,
  workspaceOf,
} from "./choose_sandbox.ts";
import {
  afterInstall,
  createJobs,
  type Jobs,
  type StartedRun,
} from "./jobs.ts";
import {
  createHomeAdopter,
  openLauncher,
  skillInWorkspace,
} from "./open_launcher.ts";
import { TimedOut } from "./result.ts";
import {
  createRunInstalls,
  type RunInstalls,
  type ScriptCode,
} from "./run_packages.ts";
import { createTransfers, type Transfers } from "./transfers.ts";
import {
  createWorkspaceAccess,
  type WorkspaceAccess,
} from "./workspace_access.ts";

export interface ScriptOptions {
  settingsNow(): Settings;
  readonly deno: string;
  readonly scheduler: Scheduler;
  readonly enforcer: Enforcer;
  /** The library as it is at the start. */
  readonly library: Library;
  /** What a caller may reach as things are now. */
  readonly accessFor: (caller: Caller) => Access;
}

export interface ScriptRun
  extends ScriptCode, Pick<RunRequest, "args" | "stdin" | "files" | "whole"> {
  /** As the call spells it. */
  readonly cwd?: string;
}

/** A method rejects with a `RunError` where it can do nothing. */
export interface Scripts extends Transfers, WorkspaceAccess {
  /** The real path of the operator's workspace. */
  readonly workspace: string;
  /** @throws {TimedOut} with what the run had done by then. */
  run(run: ScriptRun, context: RunContext): Promise<ScriptResult>;
  /** Starts a job, and returns its id. `script` is its name in the list, and it runs once `installed`. */
  startJob(
    run: ScriptRun,
    context: RunContext,
    script?: string,
    installed?: Promise<void>,
  ): Promise<string>;
  readonly installs: RunInstalls;
  /** Lines for a skill's reply, on what its runs would have and lack. */
  readiness(skill: Skill, context: RunContext): string[];
  /** Starts the process of a TypeScript skill that has been admitted. */
  spawn(skill: Skill, program: DenoProgram, context: RunContext): PipedProcess;
  /** Takes the projects of new settings. If they are wrong, it logs why and has none. */
  setProjects(settings: Settings): Promise<void>;
  probe(): Promise<ProbeResult[]>;
  readonly jobs: Omit<Jobs, "start">;
  close(): Promise<void>;
}

const COMMON_PACKAGES =
  "Code can import the skill's packages, and the usual Python and npm libraries for data, plots, images and documents, without installing them.";

/** Only a mount can put them inside a copy. */
const mountsPackages = Deno.build.os === "linux";

/** @throws {UserError} if the workspace or a project is wrong, or the sandbox cannot start. */
export async function openScripts(
  { settingsNow, deno, scheduler, enforcer, library, accessFor }: ScriptOptions,
): Promise<Scripts> {
  const settings = settingsNow();
  const { link, places, setProjects } = await openLauncher(
    deno,
    settings,
    library,
  );
  const packages = openPackages(
    settingsNow,
    places.locations,
    installerIn(link.get),
  );
  const installs = createRunInstalls(packages);
  const jobs = createJobs(settings.jobTimeout);
  const files = createWorkspaceAccess(link, places);
  const adoptHomes = await createHomeAdopter(link, library);
  await adoptHomes(OPERATOR);

  const installedFor = (
    { settings, remote }: RunContext,
  ): Installed & { settings: Settings } => (
    {
      settings,
      remote,
      locations: packages.locations,
      shared: packages.shared(),
    }
  );

  async function launch(
    { skills, isSkillsOwn, requested = [], cwd: givenCwd, ...given }:
      & Omit<ScriptRun, "program">
      & Pick<RunRequest, "program" | "background" | "isInnerRun">,
    { access, signal, inputs = [], workflowFolder }: RunContext,
  ): Promise<{ launcher: Launcher; id: number; request: RunRequest }> {
    const { caller, files: { library } } = access;
    const launcher = await link.get();
    await adoptHomes(caller);
    const problem = skillInWorkspace(library.whole, places.workspace);
    if (problem) throw new RunError(problem);

    const [skill] = skills;
    const owner = codeOwnerOf(skills, isSkillsOwn);
    const ownSkill = isSkillsOwn ? skill : undefined;
    const workspace = workspaceOf(places.workspace, caller);
    const cwd = givenCwd &&
      resolveCwd(givenCwd, workspace, files.projectsOf(caller));
    const sandbox = chooseSandbox(caller, skill, owner, {
      workflowFolder,
      isInProject: cwd !== undefined && !isWithin(workspace.folder, cwd),
      isPlainTypeScript: "deno" in given.program &&
        !skill.permissions?.subprocess,
    });
    const request: RunRequest = {
      isInnerRun: workflowFolder !== undefined,
      ...given,
      inputs,
      cwd,
      workspace,
      sandbox,
      paths: grantedPaths(
        ownSkill,
        library,
        sandbox.project === "write" ? places.projects : [],
      ),
      rules: sandbox.hasNetwork ? await networkOf(skill, caller) : NO_NETWORK,
      env: {
        ...ownSkill && enforcer.variables(ownSkill),
        ...owner !== "agent" && skill.table?.env,
      },
      skills: await Promise.all(skills.map(async (skill) => ({
        folder: skill.location.realFolder,
        pluginRoot: resolveLinks(pluginRootOf(skill.location)),
        view: await access.viewOf(skill, {
          withPrivate: isSkillsOwn,
          mountsPackages,
        }),
      }))),
      packages: runPackages(
        skills,
        packages.shared(),
        "file" in given.program ? given.program.file : undefined,
        packages.requested(requested, skills),
      ),
      maxReply: settings.maxReply,
      memoryBytes: settings.maxMemory && settings.maxMemory * 2 ** 20,
    };
    files.rememberTmp(caller, skill, sandbox.tmp);
    // The launcher mostly has a copy of each skill, and then needs no list of its files.
    const byKey = request.skills.map((
      { view: { key, root, mounted }, ...skill },
    ) => (
      { ...skill, view: { key, root, mounted } }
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
    const { skills, isSkillsOwn } = run;
    const { access, remote } = context;
    const { workspace } = request;
    const projects = files.projectsOf(access.caller);
    const facts: RunFacts = {
      ...installedFor(context),
      skills,
      request,
      projects,
      owner: codeOwnerOf(skills, isSkillsOwn),

      origin: context.fileUrls?.origin,
      hasJobs: jobs.list(access.caller).length > 0,
      caller: access.caller,
    };

    async function explain(result: ScriptResult): Promise<ScriptResult> {
      const lacks = await runLacks(result, facts);
      const coming = installs.after(result, access.caller);
      const retry = `It lacked ${
        coming.join(", ")
      }, which the server installs by itself. Call again.`;
      return {
        ...result,
        failedImports: undefined,
        ...!remote && result.files.length > 0 &&
          { workspace: workspace.folder },
        lacks,
        retry: coming.length > 0 || undefined,
        notes: [
          ...result.notes,
          ...lacks.map(noteOf),
          ...coming.length > 0 ? [retry] : [],
        ],
      };
    }
    return {
      finished: launcher.ask("finish", id).then(explain),
      look: () =>
        launcher.ask("look", id).then((seen) => seen && explain(seen)),
      // Without its launcher, it has ended.
      stop: (gently) =>
        void launcher.ask("stop", { run: id, gently }).catch(() => {}),
    };
  }

  async function startInBackground(
    run: ScriptRun,
    context: RunContext,
  ): Promise<StartedRun> {
    using held = new DisposableStack();
    held.use(await files.waitForPaths(run.files, context));
    const started = await start({ ...run, background: true }, context);
    // A job has time to read its files. After that, a call may change what it serves.
    const paths = held.move();
    const release = (): void => paths.dispose();
    Deno.unrefTimer(setTimeout(release, LIMITS.jobFileSeconds * 1000));
    started.finished.then(release, release);
    return started;
  }

  /** Returns a function that says which of the grants that a run now holds has been revoked since. */
  function watchGrants(
    { skills, isSkillsOwn }: ScriptRun,
    caller: Caller,
  ): () => string | undefined {
    const isGranted = codeOwnerOf(skills, isSkillsOwn) !== "agent";
    const table = isGranted ? skills[0].table : undefined;
    const projects = files.projectsOf(caller);
    return () => {
      const lost = projects.find((folder) => !places.projects.includes(folder));
      return lost
        ? `${lost} is no longer a project`
        : revocation(table, settingsNow());
    };
  }

  /** Why a job that was admitted would not be now, if that is so. */
  async function reasonToStop(
    caller: Caller,
    { skills, isSkillsOwn }: ScriptRun,
  ): Promise<string | undefined> {
    const now = caller.now ? caller.now() : caller;
    if (!now) return "its caller was revoked";
    const access = accessFor(now);
    for (const { name } of skills) {
      const skill = access.library.findSkill(name);
      if (!skill) return `${name} is no longer served`;
      const isAllowed = enforcer.verdict(skill, isSkillsOwn).allowed &&
        await access.viewOf(skill, { withPrivate: false, mountsPackages })
          .catch(
            () => false,
          );
      if (!isAllowed) return `${name} is now blocked`;
    }
  }

  return {
    ...files,
    ...createTransfers(
      link,
      ({ access }) => workspaceOf(places.workspace, access.caller),
    ),
    workspace: places.workspace,
    setProjects,
    probe: async () => await (await link.get()).ask("probe", undefined),
    jobs,
    async run(run, context) {
      const { access: { caller }, signal } = context;
      const skill = run.skills.at(0)?.name ?? "";
      const reasonToStop = watchGrants(run, caller);
      const owner = { caller, skill, signal, run: context.run, reasonToStop };
      using _paths = await files.waitForPaths(run.files, context);
      let started: StartedRun | undefined;
      try {
        return await scheduler.run(owner, async (signal) => {
          started = await start(run, { ...context, signal });
          if (signal.aborted) started.stop();
          signal.addEventListener("abort", () => started?.stop());
          return await started.finished;
        });
      } catch (error) {
        const isLate = error instanceof RunError && error.status === "timeout";
        if (!isLate || !started || run.whole) throw error;
        throw new TimedOut(error.message, await started.finished);
      }
    },
    startJob(run, context, script, installed) {
      const revoked = watchGrants(run, context.access.caller);
      return jobs.start({
        caller: context.access.caller,
        skill: run.skills.at(0)?.name,
        script,
        reasonToStop: async () =>
          revoked() ?? await reasonToStop(context.access.caller, run),
        start() {
          if (!installed) return startInBackground(run, context);
          // The call has been answered by then, so its signal means nothing.
          const later = () =>
            startInBackground(run, { ...context, signal: undefined });
          return Promise.resolve(afterInstall(installed, later));
        },
      });
    },
    installs,

    readiness(skill, context) {
      // An audit would hold up every caller, so this goes by the one that the lock has recorded.
      const { commands } = asObject(
        packages.lock().skills.get(skill.name)?.needs,
      );
      const uses = {
        packages: [],
        programs: [],
        possiblePrograms: textsIn(commands),
      };
      const lacks = [
        ...softwareLacks(skill, uses, installedFor(context)),
        ...unsetSecrets(skill, context, context.access.caller),
      ];
      const { scripts, commonPackages } = context.settings;
      return [
        ...scripts === "any" && commonPackages ? [COMMON_PACKAGES] : [],
        ...lacks.map(noteOf),
      ];
    },
    spawn: (skill, program, { access, settings, remote, workflowFolder }) =>
      pipedProcess(
        launch({
          program,
          skills: [skill],
          isSkillsOwn: true,
          isInnerRun: true,
          whole: true,
          args: [],
          stdin: "",
          files: {},
        }, { access, settings, workflowFolder }),
        (refused) =>
          noteOf({
            what: `The sandbox refused the connection to ${refused.host}`,
            ...fixByGranting({ settings, remote }, skill, [
              grantOfHost(refused),
            ]),
          }),
      ),
    close: link.close,
  };
}
