/** Which paths one caller's scripts may reach. The launcher turns them into mounts. */

import { createHash } from "node:crypto";
import { basename, dirname, join, relative, sep } from "node:path";
import { type Caller, OPERATOR } from "../../policy/caller.ts";
import { needsOf, pathsOf } from "../../policy/permissions/needs.ts";
import { isGuardedName } from "../../sandbox/guarded_names.ts";
import type { FileAccess } from "../../skills/files/files.ts";
import { type Library, realSkillPath, type Skill } from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import { infoOf, isWithin, lineage, resolveLinks } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { RunError } from "../run_error.ts";
import {
  CALLERS_FOLDER,
  type Places,
  type RunRequest,
  type Workspace,
} from "./messages.ts";

/** What is the same for every call of a server. */
export interface Layout extends Omit<Places, "stock"> {
  /** The served folders and the operator's own files, absolute and as written. */
  readonly folders: readonly string[];
  readonly protectedFiles: readonly string[];
}

/** The operator's workspace is the whole folder, and each named caller's lies in it. */
export function workspaceOf(
  { workspace, ownFolders, folders }: Layout,
  library: Library,
  caller: Caller,
): Workspace {
  const callers = join(workspace, CALLERS_FOLDER);
  const roots = folders.map(resolveLinks);
  const folder = caller === OPERATOR
    ? workspace
    : join(callers, folderName(caller.name));
  return {
    folder,
    closed: [
      ...ownFolders,
      callers,
      ...caller === OPERATOR ? [] : [workspace],
      ...roots,
      ...skillsWithin(library, folder).filter((path) =>
        !roots.some((root) => isWithin(folder, root) && isWithin(root, path))
      ),
    ],
    readOnly: [],
  };
}

/** A name comes from a token, so it may hold anything, and a disk may ignore case. */
function folderName(caller: string): string {
  if (/^[a-z\d][a-z\d-]{0,63}$/.test(caller)) return caller;
  const hash = createHash("sha256").update(JSON.stringify(caller));
  return `_${hash.digest("hex").slice(0, 32)}`;
}

const realHomes = memoize((library: Library) => [
  ...library.skills.map(({ location }) => realSkillPath(location)),
  ...[...library.unserved].map(dirname),
]);
const knownWithin = memoize((_: Library) => new Map<string, string[]>());

/** The real places of the skills strictly inside a folder, served or not. */
function skillsWithin({ whole }: Library, folder: string): string[] {
  return knownWithin(whole).getOrInsertComputed(
    folder,
    () =>
      realHomes(whole).filter((path) =>
        path !== folder && isWithin(folder, path)
      ),
  );
}

/** Runs that share a `/tmp` must agree on the names in it that are mount points. */
const oneSkillForEachNameInTmp = memoize((library: Library) => [
  ...new Map(
    realHomes(library).filter((path) => path.startsWith("/tmp/"))
      .map((path) => [path.split("/")[2], path]),
  ).values(),
]);

/**
 * Takes from the granted paths what no grant opens.
 *
 * @throws {RunError} if the operator's files cannot be kept from the run.
 */
export function reachOf(
  layout: Layout,
  files: FileAccess,
  caller: Caller,
  skills: readonly Skill[],
  granted: Pick<RunRequest, "read" | "write">,
): Pick<RunRequest, "workspace" | "read" | "write" | "unguarded"> {
  const { whole } = files.library;
  const workspace = workspaceOf(layout, whole, caller);
  const othersWorkspaces = caller === OPERATOR
    ? join(layout.workspace, CALLERS_FOLDER)
    : layout.workspace;
  const isOpen = (path: string): boolean =>
    !isWithin(othersWorkspaces, path) &&
    !realHomes(whole).some((home) => isWithin(home, path));
  const [read, write] = [granted.read, granted.write].map((paths) =>
    paths.filter(isOpen)
  );
  const writable = [workspace.folder, ...write];
  // A declared path opens no skill, even where it opens a served folder.
  const roots = layout.folders.map(resolveLinks);
  const others = [...read, ...write].flatMap((path) =>
    skillsWithin(whole, path).filter((home) =>
      !roots.some((root) => !isWithin(root, path) && isWithin(root, home))
    )
  );
  const closed = [...workspace.closed, ...others];
  const readOnly = layout.protectedFiles.flatMap((file) =>
    guardOf(file, writable, layout.ownFolders)
  );
  for (const path of [...layout.folders, ...layout.protectedFiles]) {
    refuseMovableLink(path, writable, [...closed, ...readOnly]);
  }
  const named = pathsOf(needsOf(skills.at(0)?.table?.permissions), "write");
  return {
    read,
    write,
    unguarded: write.filter((path) => named.includes(path)),
    workspace: {
      folder: workspace.folder,
      closed: [...new Set([...closed, ...oneSkillForEachNameInTmp(whole)])],
      readOnly,
    },
  };
}

/** A file's read-only mount is lost when the host replaces the file. A folder's is not. */
function guardOf(
  file: string,
  writable: readonly string[],
  ownFolders: readonly string[],
): string[] {
  const real = resolveLinks(file);
  const folder = dirname(real);
  if (ownFolders.some((own) => isWithin(own, real))) return [];
  if (!writable.some((path) => isWithin(path, real))) return [];
  if (!writable.some((path) => isWithin(folder, path))) return [folder];
  throw new RunError(
    `it could write ${
      quote(basename(file))
    }, which is the operator's. The operator can move that file out of the folders that scripts write, or into a folder of its own there, such as .effector/`,
  );
}

/** No mount can keep a script from pointing a link somewhere else, but one on its folder. */
function refuseMovableLink(
  path: string,
  writable: readonly string[],
  guarded: readonly string[],
): void {
  const isWritable = (folder: string): boolean =>
    writable.some((top) =>
      isWithin(top, folder) &&
      !relative(top, folder).split(sep, 2).some(isGuardedName) &&
      !guarded.some((wall) =>
        wall !== top && isWithin(top, wall) && isWithin(wall, folder)
      )
    );
  const link = lineage(path).find((part) =>
    infoOf(part)?.isSymlink && isWritable(resolveLinks(dirname(part)))
  );
  if (link === undefined) return;
  throw new RunError(
    `it could replace the link ${
      quote(basename(link))
    }, through which the server finds its skills or settings. The operator can give their real path`,
  );
}
