/** What a launcher sets up once, and every run uses: its folders, the system, the sandboxes and the projects. */

import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { findPackageLocations } from "../../install/packages/cache.ts";
import type { Tools } from "../../install/packages/programs.ts";
import { findSystem, type System } from "../../sandbox/find_system.ts";
import { mountEach } from "../../sandbox/mounts.ts";
import { openSandboxes, type Sandboxes } from "../../sandbox/open_sandboxes.ts";
import {
  allOwnFolders,
  isWithin,
  removeTree,
  resolveLinks,
} from "../../util/paths.ts";
import { truncate } from "../../util/text.ts";
import type { CopyPlaces } from "../../workspace/inputs.ts";
import {
  openProjects,
  type Projects,
  resolveProjects,
  type RunConfined,
} from "../../workspace/projects.ts";
import { makeFolder } from "../../workspace/safe_files.ts";
import { CALLERS_FOLDER, type Workspace } from "../../workspace/workspace.ts";
import {
  claimScratch,
  makeDefaultWorkspace,
  makeNamedFolder,
  makeScratch,
  nameScratch,
  openNamedWorkspace,
  privateFolder,
  removeAbandonedScratch,
  workspaceRecords,
} from "./folders.ts";
import { helpersIn } from "./helpers.ts";
import type { Places, Setup } from "./messages.ts";
import { type CopyOf, skillCopies } from "./skill_copies.ts";

export interface LauncherState extends AsyncDisposable {
  readonly setup: Setup;
  readonly places: Places;
  readonly system: System;
  readonly sandboxes: Sandboxes;
  readonly projects: Projects;
  setProjects(named: readonly string[]): readonly string[];
  readonly copyOf: CopyOf;
  scratch(): string;
  tmp(name: string): string;
  copyPlaces(workspace: Workspace): CopyPlaces;
  isolatedFolder(workspace: Workspace, name: string): string;
}

/** @param ownCode What the next launcher will run, outside the sandbox. */
export async function setUpLauncher(
  setup: Setup,
  ownCode: readonly string[],
): Promise<LauncherState> {
  const { workspace: named, before } = setup;
  Deno.env.set("HOME", homedir());
  await using opening = new AsyncDisposableStack();
  const scratchPath = before?.scratch ?? nameScratch();
  const allServers = dirname(scratchPath);
  const scratch = (): string => makeScratch(scratchPath);
  const projectFolders = before?.projects ??
    resolveProjects(setup.projects, setup.cwd);
  if (named && !before) {
    openNamedWorkspace(named, projectFolders, {
      "the home folder": [homedir()],

      "a served folder": setup.servedFolders,
      "the operator's file, the lock or the call log": setup.operatorFiles,
      "files of effector-serve's own": [
        ...ownCode,
        ...allOwnFolders(),
        allServers,
      ],
    });
  }
  makeNamedFolder("TMPDIR", scratch);
  const workspace = before?.workspace ??
    (named
      ? resolveLinks(named)
      : makeNamedFolder("XDG_DATA_HOME", makeDefaultWorkspace));
  opening.use(claimScratch(scratchPath, workspace));
  const records = makeNamedFolder(
    "XDG_STATE_HOME",
    () => privateFolder(workspaceRecords(workspace)),
  );
  const sweeping = removeAbandonedScratch(allServers);
  opening.defer(() => sweeping);
  // A folder can be closed to a script only if it is there when the script starts.
  if (setup.hasCallers) makeFolder(join(workspace, CALLERS_FOLDER));

  const system = await findSystem(
    [workspace, ...projectFolders],
    allServers,
    ownCode,
  );
  const sandboxes = await openSandboxes(system, scratch);
  opening.defer(sandboxes.close);
  const closing = new AbortController();
  opening.defer(() => closing.abort());

  const runConfined: RunConfined = async (argv, read) => {
    const helpers = helpersIn(scratch(), system);
    const { exitCode, stdout, stderr } = await sandboxes.runToEnd({
      argv,
      env: helpers.env,
      mounts: mountEach("read", [...read, helpers.folder]),
      signal: AbortSignal.any([closing.signal, AbortSignal.timeout(60_000)]),
    });
    if (exitCode === 0) return stdout;
    throw new Error(truncate(stderr.trim(), 300));
  };
  const around = {
    operatorFiles: setup.operatorFiles.map(resolveLinks),
    closedFolders: [...system.ownFolders, workspace],
    runConfined,
  };
  let projects = openProjects(projectFolders, around);
  const noProjects = openProjects([], around);

  function copyPlaces(workspace: Workspace): CopyPlaces {
    const { folder, isOperators } = workspace;
    makeFolder(folder);
    return {
      workspace,
      projects: isOperators ? projects : noProjects,
      records: privateFolder(
        isOperators ? records : join(records, CALLERS_FOLDER, basename(folder)),
      ),
    };
  }

  const opened = opening.move();
  return {
    setup,
    places: {
      scratch: scratchPath,
      workspace,
      projects: projectFolders,
      locations: findPackageLocations(system),
    },
    system,
    sandboxes,
    get projects() {
      return projects;
    },
    setProjects(named) {
      const folders = resolveProjects(named, setup.cwd);
      const held = folders.find((folder) => isWithin(workspace, folder));
      if (held) throw new Error(`--project=${held} lies in the workspace`);
      projects = openProjects(folders, around);
      return folders;
    },
    copyOf: skillCopies(scratch),
    scratch,
    tmp: (name) => privateFolder(join(scratch(), `tmp-${name}`)),
    copyPlaces,
    isolatedFolder: (workspace, name) =>
      privateFolder(join(copyPlaces(workspace).records, name)),
    [Symbol.asyncDispose]: () => opened.disposeAsync(),
  };
}

/** What a launcher needs that only installs packages. */
export async function openInstallTools(
  ownCode: readonly string[],
): Promise<Omit<Tools, "signal"> & AsyncDisposable> {
  const scratch = nameScratch();
  const system = await findSystem([], dirname(scratch), ownCode);
  let opened: Promise<Sandboxes> | undefined;
  return {
    system,
    sandboxes: () =>
      opened ??= openSandboxes(system, () => makeScratch(scratch)),
    async [Symbol.asyncDispose]() {
      await opened?.then((sandboxes) => sandboxes.close(), () => {});
      await removeTree(scratch);
    },
  };
}
