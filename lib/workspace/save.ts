/** `effector_save`: the one way in which a call changes a project. */

import { basename, extname, join, relative, resolve, sep } from "node:path";
import { LIMITS } from "../util/limits.ts";
import { pace } from "../util/pace.ts";
import { infoOf, isWithinAny, lineage } from "../util/paths.ts";
import { count, quote } from "../util/text.ts";
import {
  type CopyOrigin,
  type CopyPlaces,
  openOrigins,
  whyNotInProjects,
} from "./inputs.ts";
import { expandProject } from "./projects.ts";
import {
  FileRefusal,
  fileStateAt,
  hashRegularFile,
  openRegularFile,
  statWithoutLinks,
  withFileError,
} from "./safe_files.ts";
import { type PlannedWrite, writeUndoably } from "./undo.ts";
import {
  hasDotName,
  hostPathOf,
  isInWorkspace,
  pathInWorkspace,
  walkWorkspace,
} from "./workspace.ts";

export interface SaveRequest {
  readonly paths: readonly string[];
  /** A folder of a project, below which the files go. */
  readonly to?: string;
  /** The real paths of the served skills. */
  readonly skills: readonly string[];
}

/** Paths are absolute. */
export interface SaveResult {
  readonly saved: readonly { path: string; bytes: number; replaced: boolean }[];
  /** The files of a named folder that were not written. */
  readonly left: readonly { path: string; reason: string }[];
  /** How many files the project already had with the same content. */
  readonly unchanged: number;
}

interface Candidate {
  /** Its path within the workspace. */
  readonly name: string;
  readonly target: string;
  /** The call names this very file, and not only a folder that holds it. */
  readonly isNamed: boolean;
}

/** @throws {Error} and writes nothing, if a file that the call names cannot be saved. */
export async function saveFiles(
  request: SaveRequest,
  places: CopyPlaces,
): Promise<SaveResult> {
  const { workspace, projects } = places;
  if (projects.folders.length === 0) {
    throw new Error(whyNotInProjects(projects));
  }
  using origins = openOrigins(places);
  const candidates = await findCandidates(request, origins, places);
  const closed = await projects.closedAmong([...candidates.keys()]);

  /** What no call may write. */
  function prohibition(target: string, inProject: string): string | undefined {
    if (inProject.toLowerCase().split(sep).includes(".git")) {
      return "nothing is written in a .git";
    }
    if (closed.has(target)) return "it is closed to scripts";
    if (isWithinAny(request.skills, target)) return "it is in a served skill";
    const nearest = lineage(target).find(infoOf)!;
    const stats = statWithoutLinks(nearest);
    if (!(nearest === target ? stats?.isFile() : stats?.isDirectory())) {
      return `${quote(basename(nearest))} is in the way, or is a link`;
    }
  }

  const writes: PlannedWrite[] = [];
  const left: { path: string; reason: string }[] = [];
  let unchanged = 0;
  for (const { name, target, isNamed } of candidates.values()) {
    await pace();
    await withFileError(name, "saved", async () => {
      const source = join(workspace.folder, name);
      const { project = "", name: inProject = "" } = projects.locate(target) ??
        {};
      const origin = origins.get(name);
      const isCopy = origin?.path === target;
      const sha256 = await hashRegularFile(source) ?? "";
      const present = await hashRegularFile(target);

      let reason = prohibition(target, inProject);
      const isUnedited = !isNamed && isCopy && sha256 === origin.sha256;
      if (!reason && (present === sha256 || isUnedited)) {
        return void unchanged++;
      }
      if (isCopy && present !== origin.sha256) {
        reason ??=
          "the user has changed it since it was copied. Move the copy aside, name the file in inputs again, and repeat the change";
      }
      if (!isNamed && present) reason ??= "it exists. Name it to replace it";
      if (!isNamed && hasDotName(inProject)) {
        reason ??= "its path has a dot-name. Name it to write it";
      }
      if (reason && isNamed) throw new FileRefusal(reason);
      if (reason) left.push({ path: target, reason });
      else {writes.push({
          source,
          target,
          project,
          sha256,
          replaces: !!present,
        });}
    });
  }

  await writeUndoably(writes);
  for (const { source, target, sha256 } of writes) {
    const name = relative(workspace.folder, source);
    if (origins.get(name)?.path === target) {
      origins.set(name, { path: target, sha256 });
    }
  }
  const saved = writes.map(({ target, replaces }) => ({
    path: target,
    bytes: fileStateAt(target)?.bytes ?? 0,
    replaced: replaces,
  }));
  return { saved, left, unchanged };
}

/** The files that the call's paths stand for, by where each would go. */
async function findCandidates(
  { paths, to }: SaveRequest,
  origins: ReadonlyMap<string, CopyOrigin>,
  { workspace, projects }: CopyPlaces,
): Promise<Map<string, Candidate>> {
  const [first] = projects.folders;
  const place = projects.locate(
    resolve(first, expandProject(to ?? ".", projects.folders)),
  );
  if (!place) throw new Error(`${quote(to!)} is not a folder of a project`);

  const candidates = new Map<string, Candidate>();
  for (const path of paths) {
    await withFileError(path, "saved", async () => {
      if (!isInWorkspace(workspace, hostPathOf(workspace, path))) {
        throw new FileRefusal(
          "it is not in the workspace. A script can copy it there",
        );
      }
      const full = pathInWorkspace(workspace, path);
      if (
        to && extname(to) && extname(to) === extname(full) &&
        !infoOf(join(place.project, place.name))?.isDirectory
      ) {
        throw new FileRefusal(
          "to names a folder, and the file keeps its name. For another name, rename it in the workspace first",
        );
      }
      if (full === workspace.folder) {
        throw new FileRefusal("it is the whole workspace. Name what to save");
      }
      const isFolder = statWithoutLinks(full)?.isDirectory();
      if (!isFolder) openRegularFile(full)[Symbol.dispose]();
      const files = isFolder ? await walkWorkspace(workspace, full) : [full];
      for (const file of files) {
        const name = relative(workspace.folder, file);
        const target = to === undefined && origins.get(name)?.path ||
          join(place.project, place.name, name);
        const other = candidates.get(target);
        if (other && other.name !== name) {
          throw new FileRefusal(`${quote(other.name)} goes to the same place`);
        }
        const isNamed = !isFolder || other?.isNamed === true;
        candidates.set(target, { name, target, isNamed });
      }
    });
  }
  if (candidates.size <= LIMITS.copiedFiles) return candidates;
  throw new Error(
    `the call passes the limit of ${count(LIMITS.copiedFiles, "file")}`,
  );
}
