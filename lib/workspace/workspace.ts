/** A caller's workspace: which paths lie in it, and the reads and writes that a call asks for. */

import { Buffer } from "node:buffer";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { LIMITS } from "../util/limits.ts";
import { foldPaths, type Listed } from "../util/paging.ts";
import { childPath, isWithin } from "../util/paths.ts";
import {
  FileRefusal,
  type FileState,
  fileStateAt,
  makeFolder,
  prepareToWrite,
  readRegularFile,
  statWithoutLinks,
  walkFiles,
  withFileError,
  writeRegularFile,
} from "./safe_files.ts";

/** Holds the workspace of each named caller, inside the operator's. */
export const CALLERS_FOLDER = ".callers";

/** Skills that were written for hosted sandboxes put their work here. */
export const WORKSPACE_LINKS = [
  "/workspace",
  "/mnt/data",
  "/mnt/user-data/outputs",
];

export interface Workspace {
  /** Its real path. */
  readonly folder: string;
  /** Only the operator has projects, and the named callers' workspaces lie in the operator's. */
  readonly isOperators: boolean;
}

export type InputFiles = Readonly<
  Record<string, string | { readonly base64: string }>
>;

/** Its path is relative, unless it is in `/tmp`. */
export interface WorkspaceFile extends FileState {
  readonly path: string;
}

/** A file, with its bytes unless it is too large, or one page of a folder's listing. */
export type Reading =
  | WorkspaceFile & { readonly chunk?: Uint8Array }
  | { readonly lines: readonly Listed[]; readonly total: number };

/** The host's path for one that a run spells from a folder, or through the links to the workspace. */
export function hostPathOf(
  { folder }: Workspace,
  path: string,
  from = folder,
): string {
  const full = resolve(from, path);
  const base = [folder, ...WORKSPACE_LINKS].find((base) =>
    isWithin(base, full)
  );
  return base ? join(folder, relative(base, full)) : full;
}

export function isInWorkspace(
  { folder, isOperators }: Workspace,
  path: string,
): boolean {
  return isWithin(folder, path) &&
    !(isOperators && isWithin(childPath(folder, CALLERS_FOLDER), path));
}

/** Resolves a caller's path. Scripts print absolute paths, so those are taken too. */
export function pathInWorkspace(workspace: Workspace, path: string): string {
  const full = hostPathOf(workspace, path);
  const climbs = !isAbsolute(path) && path.split("/").includes("..");
  if (isInWorkspace(workspace, full) && !climbs) return full;
  throw new FileRefusal("it is not in the workspace");
}

/** The same, for a file that is to be written. */
export function targetInWorkspace(workspace: Workspace, path: string): string {
  const full = pathInWorkspace(workspace, path);
  if (full !== workspace.folder && !path.endsWith("/")) return full;
  throw new FileRefusal("it names a folder");
}

/** Lists files as an agent wants to see them: without git's own. */
export function walkWorkspace(
  workspace: Workspace,
  folder = workspace.folder,
): Promise<string[]> {
  const callers = workspace.isOperators &&
    childPath(workspace.folder, CALLERS_FOLDER);
  return walkFiles(folder, (path, name) => name === ".git" || path === callers);
}

export function hasDotName(relativePath: string): boolean {
  return relativePath.split(sep).some((name) => name.startsWith("."));
}

/**
 * Writes a call's `files`. Every path is checked before the first is written.
 *
 * @param into Takes the files in the workspace's place.
 */
export async function writeCallFiles(
  workspace: Workspace,
  files: InputFiles,
  into = workspace.folder,
): Promise<WorkspaceFile[]> {
  const targets = new Map<string, string>();
  for (const path of Object.keys(files)) {
    const full = await withFileError(
      path,
      "written",
      () => targetInWorkspace(workspace, path),
    );
    targets.set(path, join(into, relative(workspace.folder, full)));
  }
  // Longest first, so that one file's folder is seen to be in the way of another file.
  const longestFirst = [...targets].sort((a, b) => b[1].length - a[1].length);
  for (const [path, target] of longestFirst) {
    await withFileError(path, "written", () => prepareToWrite(target));
  }
  const written: WorkspaceFile[] = [];
  for (const [path, target] of targets) {
    const content = files[path];
    const bytes = typeof content === "string"
      ? Buffer.from(content)
      : Buffer.from(content.base64, "base64");
    const state = await withFileError(
      path,
      "written",
      () => writeRegularFile(target, bytes),
    );
    written.push({ path: relative(into, target), ...state });
  }
  return written;
}

export interface ReadRequest {
  readonly path: string;
  /** The part of a folder's listing to return. */
  readonly offset: number;
  readonly limit: number;
}

/** @param tmp The folder that paths under `/tmp` lead to, unless they are the workspace's. */
export function readWorkspace(
  workspace: Workspace,
  tmp: string,
  { path, offset, limit }: ReadRequest,
): Promise<Reading> {
  const isTmp = isAbsolute(path) && isWithin("/tmp", resolve(path)) &&
    !isWithin(workspace.folder, resolve(path));
  const place = isTmp ? { folder: tmp, isOperators: false } : workspace;
  const prefix = isTmp ? "/tmp/" : "";
  const nameOf = (file: string): string => relative(place.folder, file);

  return withFileError(path, "read", async () => {
    makeFolder(place.folder);
    const full = pathInWorkspace(place, isTmp ? relative("/tmp", path) : path);
    if (!statWithoutLinks(full)?.isDirectory()) {
      const { content, ...state } = readRegularFile(full, LIMITS.fileBytes);
      return { path: prefix + nameOf(full), ...state, chunk: content };
    }
    const start = place.folder.length + 1;
    const names = (await walkWorkspace(place, full))
      .map((file) => file.slice(start));
    const lines = foldPaths(names, `${full}/`.slice(start));
    const page = lines.slice(offset, offset + limit).map(({ path, files }) => ({
      path: prefix + path,
      files,
      bytes: fileStateAt(join(place.folder, path))?.bytes,
    }));
    return { lines: page, total: lines.length };
  });
}
