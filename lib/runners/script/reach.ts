/** Which paths one caller's scripts may reach. The launcher turns them into mounts. */

import { createHash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { denoGrant } from "../../permissions/deno_grant.ts";
import { needsOf } from "../../permissions/needs.ts";
import { isPackagesName } from "../../skills/file_names.ts";
import { closedPaths, type FileAccess } from "../../skills/files/files.ts";
import { type Library, realHomeOf, type Skill } from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import {
  childPath,
  isWithin,
  lineage,
  mayRead,
  resolveLinks,
} from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import {
  CALLERS_FOLDER,
  type Job,
  type Places,
  type Workspace,
} from "./messages.ts";
import { RunError } from "../run_error.ts";

/** What is the same for every call of a server. */
export interface Layout extends Places {
  /** The served folders and the operator's own files, absolute and as written. */
  readonly folders: readonly string[];
  readonly protectedFiles: readonly string[];
}

/** @param caller Absent for the operator, whose workspace is the whole folder. */
export function workspaceOf(
  { scratch, workspace, folders }: Layout,
  library: Library,
  caller?: string,
): Workspace {
  const callers = join(workspace, CALLERS_FOLDER);
  const roots = folders.map(resolveLinks);
  const folder = caller === undefined
    ? workspace
    : join(callers, folderName(caller));
  return {
    folder,
    closed: [
      scratch,
      callers,
      ...caller === undefined ? [] : [workspace],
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
  ...library.skills.map(({ location }) => realHomeOf(location)),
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

/**
 * @param declared Whether the skill's declared paths count.
 * @throws {RunError} if the operator's files cannot be kept from it.
 */
export function reachOf(
  layout: Layout,
  files: FileAccess,
  skill: Skill,
  caller: string | undefined,
  declared: boolean,
): Pick<Job, "folder" | "workspace" | "read" | "write"> {
  const { realFolder: folder } = skill.location;
  const needs = declared ? needsOf(skill.permissions) : [];
  const [read, write] = ["read", "write"].map((wanted) =>
    needs.flatMap(({ kind, scope }) =>
      kind === wanted && scope !== true ? scope : []
    )
  );
  const workspace = workspaceOf(layout, files.library, caller);
  const writable = [workspace.folder, ...write];
  for (const path of [...layout.folders, ...layout.protectedFiles]) {
    refuseMovableLink(path, writable);
  }
  // A declared path opens no other skill, even where it opens a served folder.
  const roots = layout.folders.map(resolveLinks);
  const others = [...read, ...write].flatMap((path) =>
    skillsWithin(files.library, path).filter((home) =>
      !isWithin(folder, home) &&
      !roots.some((root) => !isWithin(root, path) && isWithin(root, home))
    )
  );
  const closed = [
    ...workspace.closed,
    ...others,
    ...closedPaths(files, skill),
    ...unreadableIn(folder, denoGrant("read", [folder]) === "denied", declared),
  ];
  const othersWorkspaces = [
    layout.scratch,
    caller === undefined
      ? join(layout.workspace, CALLERS_FOLDER)
      : layout.workspace,
  ];
  const isOpen = (path: string): boolean =>
    !othersWorkspaces.some((above) => isWithin(above, path)) &&
    !files.library.whole.skills.some((other) =>
      isWithin(realHomeOf(other.location), path) &&
      !isWithin(realHomeOf(other.location), folder) && !files.isVisible(other)
    );
  return {
    folder,
    read: read.filter(isOpen),
    write: write.filter(isOpen),
    workspace: {
      ...workspace,
      closed: [...new Set(closed)],
      readOnly: layout.protectedFiles.map((file) => guardOf(file, writable)),
    },
  };
}

/**
 * The parts of a skill's own folder that stay closed: what the lock does not
 * cover, and so must never be loaded, and what the server's `--deny-read` names.
 * A caller's code gets no dotfile either, as `effector_read` serves none.
 */
function unreadableIn(
  folder: string,
  partlyDenied: boolean,
  hasDotfiles: boolean,
): string[] {
  let entries: Deno.DirEntry[];
  try {
    entries = [...Deno.readDirSync(folder)];
  } catch {
    return [folder];
  }
  return entries.flatMap(({ name, isDirectory }) => {
    const path = childPath(folder, name);
    if (partlyDenied && !mayRead(path)) return path;
    if (name === ".git" || name === "__pycache__") return path;
    // These hold more caches than a sandbox can have mounts. Under a lock,
    // Python is told to pass over those in a `.venv`.
    if (isPackagesName(name)) {
      return partlyDenied && isDirectory ? unreadableIn(path, true, true) : [];
    }
    if (!hasDotfiles && name.startsWith(".")) return path;
    return isDirectory ? unreadableIn(path, partlyDenied, hasDotfiles) : [];
  });
}

/** A file that is not there cannot be mounted read-only, but its folder can. */
function guardOf(file: string, writable: readonly string[]): string {
  const real = resolveLinks(file);
  if (!writable.some((path) => isWithin(path, real)) || linkInfo(real)) {
    return real;
  }
  if (!writable.some((path) => isWithin(dirname(real), path))) {
    return dirname(real);
  }
  throw new RunError(
    `it could create ${
      quote(basename(file))
    }, which is the operator's to write. The operator can run \`effector-serve lock\`, or move the operator's file out of the folders that scripts write`,
  );
}

/** No mount can keep a script from pointing a link somewhere else. */
function refuseMovableLink(path: string, writable: readonly string[]): void {
  const link = [...lineage(path)].find((part) =>
    linkInfo(part)?.isSymlink &&
    writable.some((folder) => isWithin(folder, resolveLinks(dirname(part))))
  );
  if (link === undefined) return;
  throw new RunError(
    `it could replace the link ${
      quote(basename(link))
    }, through which the server finds its skills or settings. The operator can give their real path`,
  );
}

function linkInfo(path: string): Deno.FileInfo | undefined {
  try {
    return mayRead(path) ? Deno.lstatSync(path) : undefined;
  } catch {
    return undefined;
  }
}
