/** Turns what a run is granted into its mounts. */

import mime from "mime";
import { basename, dirname, join, sep } from "node:path";
import type { System } from "../../sandbox/find_system.ts";
import {
  mountAt,
  mountEach,
  settleMounts,
  type WantedMount,
} from "../../sandbox/mounts.ts";
import {
  infoOf,
  isWithin,
  isWithinAny,
  lineage,
  resolveLinks,
} from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { outerGitFolders } from "../../workspace/projects.ts";
import { makeFolder } from "../../workspace/safe_files.ts";
import { CALLERS_FOLDER, WORKSPACE_LINKS } from "../../workspace/workspace.ts";
import { privateFolder } from "./folders.ts";
import type { LauncherState } from "./state.ts";
import type { RunRequest } from "./messages.ts";

/**
 * The deepest mount holds, and of two for one path the later. So the order is:
 *
 * 1. What stays closed, unless a grant names it or a part of it.
 * 2. The projects, and the workspace or the isolated folder in its place.
 * 3. The granted paths.
 * 4. What no grant opens, or makes writable.
 *
 * @param folder What the run has at the workspace's path.
 * @throws {Error} if the operator's files cannot be kept from the run.
 */
export async function mountsForRun(
  { workspace, sandbox, paths }: RunRequest,
  folder: string,
  { setup, system, places, projects }: LauncherState,
): Promise<WantedMount[]> {
  const isIsolated = folder !== workspace.folder;
  const seenProjects = sandbox.project ? projects.folders : [];
  const callers = join(places.workspace, CALLERS_FOLDER);
  const seesWorkspace = workspace.isOperators &&
    sandbox.home.kind === "offline";
  const neverGranted = [
    ...system.ownFolders,
    ...paths.skills,
    seesWorkspace ? callers : places.workspace,
  ];
  const possible = (granted: readonly string[]): string[] =>
    granted.flatMap((path) => path === sep ? topFolders() : path)
      .filter((path) => !isWithinAny(neverGranted, path));

  const declared = possible(paths.write);
  makeDeclaredFolders(declared, workspace.folder);
  const writeGrants = declared.filter(infoOf);
  const readOnly = [
    ...writeGrants.flatMap(dotEntriesIn).filter((path) =>
      !paths.namedByTable.includes(path)
    ),
    ...system.ownCode,
    ...setup.operatorFiles.flatMap((file) =>
      operatorFolder(file, writeGrants, system)
    ),
  ];
  const write = writeGrants.filter((path) =>
    paths.namedByTable.includes(path) && !isWithinAny(system.ownCode, path) ||
    !isWithinAny(readOnly, path)
  );
  // What is missing cannot be closed, and a run must not make a folder of the product's.
  for (const path of system.ownFolders) {
    if (isWithinAny(write, path)) privateFolder(path);
  }

  // In a project that the run sees, a skill is an ordinary part of it.
  const skillFolders = [
    ...setup.servedFolders.map(resolveLinks),
    ...paths.skills,
  ];
  const { inProject = [], elsewhere = [] } = Object.groupBy(
    skillFolders.filter((path) => !seenProjects.includes(path)),
    (path) => isWithinAny(seenProjects, path) ? "inProject" : "elsewhere",
  );
  const mounts: WantedMount[] = [
    ...mountEach("closed", [
      ...elsewhere,
      ...projects.folders,
      places.workspace,
    ]),

    ...mountEach(sandbox.project ?? "read", [
      ...seenProjects,
      ...seenProjects.flatMap(outerGitFolders),
    ]),
    {
      path: workspace.folder,
      mode: "write",
      ...isIsolated && { source: folder },
    },
    ...WORKSPACE_LINKS.map((
      path,
    ) => ({ path, mode: "link", target: workspace.folder } as const)),

    ...mountEach("read", [
      ...possible(paths.read).filter(infoOf),
      ...writeGrants,
    ]),
    ...mountEach("write", write),

    ...mountEach("guarded", [
      ...readOnly,
      ...inProject,
      ...setup.operatorFiles,
    ]),
    ...mountEach("closed", [
      ...seesWorkspace ? [callers] : [],
      ...await projects.hiddenFiles(),
    ]),
  ];
  if (write.length > 0) {
    refuseMovableLinks(
      [...setup.servedFolders, ...setup.operatorFiles],
      mounts,
    );
  }
  return mounts;
}

/** The root is the sandbox's own, so a grant of it is one of each folder in it. */
function topFolders(): string[] {
  return [...Deno.readDirSync(sep)].filter(({ name, isDirectory }) =>
    isDirectory && !["proc", "dev", "tmp"].includes(name)
  ).map(({ name }) => sep + name);
}

/** Git, shells, editors and agents keep their settings in these, and obey them. */
function dotEntriesIn(folder: string): string[] {
  if (!infoOf(folder)?.isDirectory) return [];
  return [...Deno.readDirSync(folder)]
    .filter(({ name }) => name.startsWith("."))
    .map(({ name }) => join(folder, name));
}

/** Only what exists can be mounted. A name such as `report.csv` is no folder's, and `reports.v2` is. */
function makeDeclaredFolders(
  write: readonly string[],
  workspace: string,
): void {
  for (const path of write) {
    const others = write.filter((other) => other !== path);
    if (isWithinAny([workspace, ...others], path) || infoOf(path)) continue;
    const isFile = /.\.(db|sqlite3?)$/.test(path) ||
      /[^/]\.\w+$/.test(path) && mime.getType(path);
    if (isFile) {
      throw new Error(
        `its declared file ${
          quote(basename(path))
        } does not exist, and must be created first`,
      );
    }
    makeFolder(path);
  }
}

/**
 * The folder to keep read-only for one of the operator's files. A mount of the
 * file alone is lost when an editor or git replaces the file.
 */
function operatorFolder(
  file: string,
  write: readonly string[],
  { ownFolders }: System,
): string[] {
  const real = resolveLinks(file);
  if (isWithinAny(ownFolders, real) || !isWithinAny(write, real)) return [];
  if (!write.some((path) => isWithin(dirname(real), path))) {
    return [dirname(real)];
  }
  throw new Error(
    `it could write ${
      quote(basename(file))
    }, which holds the server's settings or log. That file must move out of the folders that scripts write, or into a folder of its own there, such as .effector/`,
  );
}

/** A link cannot be made read-only, so a script that may write its folder could point it elsewhere. */
function refuseMovableLinks(
  paths: readonly string[],
  wanted: readonly WantedMount[],
): void {
  const mounts = settleMounts(wanted);
  const link = paths.flatMap((path) => [...lineage(path)]).find((part) =>
    infoOf(part)?.isSymlink &&
    mountAt(mounts, resolveLinks(dirname(part)))?.mode === "write"
  );
  if (link === undefined) return;
  throw new Error(
    `it could replace the link ${
      quote(basename(link))
    }, through which the server finds its skills or settings. The server needs their real path`,
  );
}
