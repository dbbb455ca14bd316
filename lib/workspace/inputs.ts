/** Copies the files that a call names in `inputs` from a project into the workspace. */

import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import { isAbsolute, join, relative, resolve } from "node:path";
import { asList, parseJson } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { pace } from "../util/pace.ts";
import { infoOf, isWithin } from "../util/paths.ts";
import { count, quote } from "../util/text.ts";
import { expandProject, type Projects } from "./projects.ts";
import {
  copyRegularFile,
  FileRefusal,
  hashRegularFile,
  openRegularFile,
  removeFile,
  statWithoutLinks,
  withFileError,
  writeRegularFile,
} from "./safe_files.ts";
import { hostPathOf, targetInWorkspace, type Workspace } from "./workspace.ts";

/** One caller's places, between which files are copied. */
export interface CopyPlaces {
  readonly workspace: Workspace;
  /** A named caller's has no folders. */
  readonly projects: Projects;
  /** A private folder for the records of this workspace. */
  readonly records: string;
}

/** The project file that a workspace file is a copy of, and the content that they last shared. */
export interface CopyOrigin {
  readonly path: string;
  readonly sha256: string;
}

/** A map that is read from a JSON file, and written back when it is disposed of. */
export function openRecord<T>(file: string): Map<string, T> & Disposable {
  const text = existsSync(file) ? Deno.readTextFileSync(file) : "[]";
  const record = new Map(asList(parseJson(text)) as [string, T][]);
  return Object.assign(record, {
    [Symbol.dispose]() {
      const now = JSON.stringify([...record]);
      if (now !== text) writeRegularFile(file, Buffer.from(now));
    },
  });
}

/** The origin of each copy, by its path within the workspace. */
export function openOrigins(
  { records }: CopyPlaces,
): Map<string, CopyOrigin> & Disposable {
  return openRecord(join(records, "inputs.json"));
}

const queues = new Map<string, Promise<unknown>>();

/** Runs one workspace's copies one after another, since each changes its records. */
export function inCopyQueue<T>(
  { records }: CopyPlaces,
  work: () => Promise<T>,
): Promise<T> {
  const result = (queues.get(records) ?? Promise.resolve()).then(work);
  queues.set(records, result.catch(() => {}));
  return result;
}

/**
 * The project files that one of `inputs` names, by their paths within the project.
 * Returns nothing if no project has it.
 */
export async function findInProjects(
  input: string,
  projects: Projects,
): Promise<Map<string, string> | undefined> {
  const isThere = projects.folders.some((project) =>
    infoOf(resolve(project, input))
  );
  const path = isThere ? input : expandProject(input, projects.folders);
  const places = isAbsolute(path)
    ? [projects.locate(resolve(path)) ?? []].flat()
    : projects.folders.map((project) => ({ project, name: path }));
  for (const { project, name } of places) {
    const full = resolve(project, name);
    if (!isWithin(project, full) || !infoOf(full)) continue;
    const isFolder = statWithoutLinks(full)?.isDirectory();
    const files = isFolder ? await projects.listFolder(full) : [full];
    const closed = await projects.closedAmong([full, ...files]);
    if (closed.has(full)) throw new FileRefusal("it is closed to scripts");
    if (!isFolder) openRegularFile(full)[Symbol.dispose]();
    return new Map(
      files.filter((file) => !closed.has(file))
        .map((file) => [relative(project, file), file]),
    );
  }
}

/** @throws {Error} if the files pass a limit. */
export function checkCopyLimits(files: ReadonlyMap<string, string>): void {
  if (files.size > LIMITS.copiedFiles) {
    throw new Error(
      `its inputs pass the limit of ${
        count(LIMITS.copiedFiles, "file")
      }. Name smaller folders`,
    );
  }
  const bytes = files.values()
    .reduce((sum, file) => sum + (infoOf(file)?.size ?? 0), 0);
  if (bytes > LIMITS.copiedBytes) {
    throw new Error(
      `its inputs pass the limit of ${formatBytes(LIMITS.copiedBytes)}`,
    );
  }
}

/** Names a few paths in a note. */
function listPaths(paths: readonly string[]): string {
  const more = paths.length - 10;
  return paths.slice(0, 10).map(quote).join(", ") +
    (more > 0 ? ` and ${more} more` : "");
}

export const EMPTY_INPUT =
  "brought no file, since it is empty or git ignores all that it holds. Name the files themselves.";

/** The path within the workspace that an input's copy has. */
export function nameOfCopy(
  input: string,
  { workspace, projects }: CopyPlaces,
): string {
  const path = expandProject(input, projects.folders);
  const inProject = isAbsolute(path) ? projects.locate(path) : undefined;
  return inProject?.name ??
    relative(workspace.folder, hostPathOf(workspace, path));
}

/** A folder that is named again loses the unedited copies of the files that have left it. */
export async function removeOrphanedCopies(
  input: string,
  origins: Map<string, CopyOrigin>,
  places: CopyPlaces,
): Promise<void> {
  const folder = join(places.workspace.folder, nameOfCopy(input, places));
  for (const [name, { path, sha256 }] of origins) {
    await pace();
    const copy = join(places.workspace.folder, name);
    if (!isWithin(folder, copy) || infoOf(path)) continue;
    if (await hashRegularFile(copy) !== sha256) continue;
    removeFile(copy);
    origins.delete(name);
  }
}

export function keptCopiesNote(names: readonly string[]): string {
  return `The workspace has changes to ${
    listPaths(names)
  } that are not saved, so those copies were kept. To start again from the project, remove them first.`;
}

/** Returns the paths of the copies, and notes on what was not copied. */
export async function copyInputs(
  inputs: readonly string[],
  places: CopyPlaces,
): Promise<{ copies: string[]; notes: string[] }> {
  const { workspace, projects } = places;
  const notes: string[] = [];
  const sources = new Map<string, string>();
  for (const input of inputs) {
    await withFileError(input, "copied", async () => {
      const found = await findInProjects(input, projects);
      if (!found) throw new FileRefusal(whyNotInProjects(projects));
      if (found.size === 0) notes.push(`${quote(input)} ${EMPTY_INPUT}`);
      for (const [name, source] of found) {
        if (sources.getOrInsert(name, source) === source) continue;
        throw new FileRefusal(`another input has the path ${quote(name)} too`);
      }
    });
  }
  checkCopyLimits(sources);

  using origins = openOrigins(places);
  for (const input of inputs) {
    await removeOrphanedCopies(input, origins, places);
  }
  const copies: string[] = [];
  const kept: string[] = [];
  for (const [name, source] of sources) {
    await pace();
    await withFileError(name, "copied", async () => {
      const target = targetInWorkspace(workspace, name);
      const sha256 = await hashRegularFile(source) ?? "";
      const present = await hashRegularFile(target);
      if (present && ![sha256, origins.get(name)?.sha256].includes(present)) {
        return void kept.push(name);
      }
      if (present !== sha256) await copyRegularFile(source, target);
      origins.set(name, { path: source, sha256 });
      copies.push(target);
    });
  }
  if (kept.length > 0) notes.push(keptCopiesNote(kept));
  return { copies, notes };
}

export function whyNotInProjects({ folders }: Projects): string {
  return folders.length > 0
    ? `there is no such file in ${folders.join(" or ")}`
    : "there is no project, which --project names";
}
