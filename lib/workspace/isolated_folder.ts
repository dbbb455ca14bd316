/**
 * A run with network sees neither the workspace nor a project. It works in a lasting
 * folder of its own, into which go the files that the call names, and from which
 * what it writes is copied to the workspace.
 */

import {
  basename,
  dirname,
  extname,
  isAbsolute,
  join,
  relative,
  sep,
} from "node:path";
import { pace } from "../util/pace.ts";
import { isWithin, isWithinAny } from "../util/paths.ts";
import { messageOf, quote } from "../util/text.ts";
import {
  checkCopyLimits,
  type CopyPlaces,
  EMPTY_INPUT,
  findInProjects,
  inCopyQueue,
  keptCopiesNote,
  nameOfCopy,
  openOrigins,
  openRecord,
  removeOrphanedCopies,
  whyNotInProjects,
} from "./inputs.ts";
import {
  copyRegularFile,
  FileRefusal,
  fileStateAt,
  hashRegularFile,
  inFolder,
  makeFolder,
  removeFile,
  statWithoutLinks,
  walkFiles,
  withFileError,
} from "./safe_files.ts";
import {
  hasDotName,
  hostPathOf,
  isInWorkspace,
  targetInWorkspace,
} from "./workspace.ts";

/** What the caller has named. */
export interface NamedFiles {
  /** The call's `files`, by their paths within the workspace. */
  readonly written: readonly string[];
  readonly inputs: readonly string[];
  readonly args: readonly string[];
  /** The folder of the workspace from which relative arguments start. */
  readonly cwd: string;
  /** The paths that the run is granted, and so needs no copy of. */
  readonly granted: readonly string[];
}

/** One call's use of an isolated folder. Dispose of it after the last `copyOut`. */
export interface IsolatedCall extends Disposable {
  /** With each absolute path of a project's file changed to that of its copy. */
  readonly args: readonly string[];
  readonly notes: readonly string[];
  /** Returns all that the folder has given the workspace since the call began. */
  copyOut(): Promise<{ changed: string[]; notes: string[] }>;
}

/** The last copy between a file of the isolated folder and one outside it. */
interface LastCopy {
  readonly version: string;
  readonly outside: string;
  readonly outsideVersion: string;
  /** When it was copied out, if the skill wrote it. */
  readonly writtenAt?: number;
}

/** For each isolated folder, the paths that each call under way has given it. */
const openCalls = new Map<string, Set<ReadonlyMap<string, string>>>();

/** Copies in what a call names. `folder` is the isolated folder. */
export function beginIsolatedCall(
  folder: string,
  named: NamedFiles,
  places: CopyPlaces,
): Promise<IsolatedCall> {
  return inCopyQueue(places, async () => {
    const { sources, args, notes } = await findNamed(folder, named, places);
    checkCopyLimits(sources);
    await copyIn(folder, sources);
    const calls = openCalls.getOrInsert(folder, new Set()).add(sources);
    const since = Date.now();
    return {
      args,
      notes,
      copyOut: () => inCopyQueue(places, () => copyOut(folder, since, places)),
      [Symbol.dispose]: () => void calls.delete(sources),
    };
  });
}

/** Finds the source of each file that is named, by the path that its copy will have. */
async function findNamed(
  folder: string,
  { written, inputs, args, cwd, granted }: NamedFiles,
  places: CopyPlaces,
): Promise<{ sources: Map<string, string>; args: string[]; notes: string[] }> {
  const { workspace, projects } = places;
  const sources = new Map<string, string>();
  const notes = new Set<string>();
  const outdated: string[] = [];
  using origins = openOrigins(places);
  using copies = openLastCopies(folder);
  const nameOf = (path: string): string => relative(workspace.folder, path);

  /** A copy that no run has changed stands for the project's file, which may be newer. */
  async function takeFromWorkspace(path: string): Promise<void> {
    const origin = origins.get(nameOf(path));
    const isOpen = origin && fileStateAt(origin.path) &&
      (await projects.closedAmong([origin.path])).size === 0;
    const isCopy = isOpen && await hashRegularFile(path) === origin.sha256;
    sources.set(nameOf(path), isCopy ? origin.path : path);
    if (
      isOpen && !isCopy && await hashRegularFile(origin.path) !== origin.sha256
    ) {
      outdated.push(nameOf(path));
    }
  }

  /**
   * An old copy must neither pass for a file that is gone, nor stand in the way of a new one.
   * Only what is named is looked at, since which files are gone is information too.
   */
  function removeOldCopies(name: string): void {
    const named = join(folder, name);
    for (const [other, { version, outside }] of copies) {
      const path = join(folder, other);
      if (!isWithin(named, path) && !isWithin(path, named)) continue;
      if (fileStateAt(outside) || fileStateAt(path)?.version !== version) {
        continue;
      }
      removeFile(path);
    }
  }

  async function takeInput(input: string): Promise<void> {
    const path = hostPathOf(workspace, input);
    const stats = isInWorkspace(workspace, path)
      ? statWithoutLinks(path)
      : undefined;
    if (stats && !stats.isDirectory()) {
      removeOldCopies(nameOf(path));
      return await takeFromWorkspace(path);
    }
    // The workspace may hold only a part of a project's folder, so a folder comes from both.
    const inProject = await findInProjects(input, projects);
    if (!stats && !inProject) throw new FileRefusal(whyNotInProjects(projects));
    if (inProject) await removeOrphanedCopies(input, origins, places);
    removeOldCopies(nameOfCopy(input, places));
    const own = stats
      ? await walkFiles(path, (inner) => !isInWorkspace(workspace, inner))
      : [];
    inProject?.forEach((source, name) => sources.set(name, source));
    for (const file of own) await takeFromWorkspace(file);
    if (own.length + (inProject?.size ?? 0) === 0) {
      notes.add(`${quote(input)} ${EMPTY_INPUT}`);
    }
  }

  /** Returns the path that the run is to get in place of this one. */
  async function takeArgument(text: string): Promise<string> {
    const path = hostPathOf(workspace, text, cwd);
    const isOwn = isInWorkspace(workspace, path);
    const inProject = isOwn || !isAbsolute(text)
      ? undefined
      : projects.locate(path);
    if (!isOwn && (!inProject || isWithinAny(granted, path))) return text;

    const name = inProject?.name ?? nameOf(path);
    const firstProject = isAbsolute(text) ? [] : projects.folders.slice(0, 1);
    const tops = inProject
      ? [inProject.project]
      : [workspace.folder, ...firstProject];
    const copyName = await takeArgumentFrom(tops, name, text);
    return isOwn ? text : join(workspace.folder, copyName);
  }

  /** Seeks a path in each of some folders in turn, and returns the path of its copy. */
  async function takeArgumentFrom(
    tops: readonly string[],
    name: string,
    text: string,
  ): Promise<string> {
    const candidates = tops.map((top) => join(top, name));
    const source = candidates.find(statWithoutLinks);
    const copy = join(folder, name);
    if (!source || fileStateAt(source)) removeOldCopies(name);
    if (!source) {
      // It may be an output, whose folder must be there.
      const hasFolder = candidates.some((path) =>
        statWithoutLinks(dirname(path))?.isDirectory()
      );
      if (hasFolder) makeFolder(dirname(copy));
      return name;
    }
    const isClosed = !isInWorkspace(workspace, source) &&
      (await projects.closedAmong([source])).size > 0;
    if (isClosed) {
      notes.add(`${quote(text)} is closed to scripts.`);
      return name;
    }
    if (!fileStateAt(source) || hasDotName(name)) {
      if (statWithoutLinks(source)!.isDirectory()) makeFolder(copy);
      const isInput = sources.keys().some((given) =>
        isWithin(copy, join(folder, given))
      );
      if (!isInput) notes.add(`${quote(text)} ${NOT_COPIED}`);
      return name;
    }
    if (isInWorkspace(workspace, source)) {
      await takeFromWorkspace(source);
      return name;
    }

    const free = numberedNames(name).find((name) =>
      (sources.get(name) ?? source) === source
    )!;
    sources.set(free, source);
    return free;
  }

  for (const name of written) sources.set(name, join(workspace.folder, name));
  for (const input of inputs) {
    await withFileError(input, "copied", () => takeInput(input));
  }
  // Relative names cannot be rewritten, so they have the first claim to their paths.
  const rewritten = [...args];
  for (const wantsAbsolute of [false, true]) {
    for (const [index, arg] of args.entries()) {
      const [option] = /^--[\w-]+=/.exec(arg) ?? [""];
      const text = arg.slice(option.length);
      if (text === "" || isAbsolute(text) !== wantsAbsolute) continue;
      rewritten[index] = option +
        await withFileError(text, "copied", () => takeArgument(text));
    }
  }
  if (outdated.length > 0) notes.add(keptCopiesNote(outdated));
  return { sources, args: rewritten, notes: [...notes] };
}

const NOT_COPIED =
  "was not copied in. A run with network gets a folder, or a path with a dot-name, only if inputs names it.";

function openLastCopies(folder: string): Map<string, LastCopy> & Disposable {
  return openRecord(`${folder}.json`);
}

async function copyIn(
  folder: string,
  sources: ReadonlyMap<string, string>,
): Promise<void> {
  using copies = openLastCopies(folder);
  for (const [name, outside] of sources) {
    await pace();
    const last = copies.get(name);
    const isCurrent = last?.outside === outside &&
      last.outsideVersion === fileStateAt(outside)?.version &&
      fileStateAt(join(folder, name));
    if (isCurrent) continue;
    await removeIfEmptyFolder(join(folder, name));
    const { source, copy } = await withFileError(
      name,
      "copied",
      () => copyRegularFile(outside, join(folder, name)),
    );
    copies.set(name, {
      version: copy.version,
      outside,
      outsideVersion: source.version,
    });
  }
}

async function removeIfEmptyFolder(path: string): Promise<void> {
  if (!statWithoutLinks(path)?.isDirectory()) return;
  if ((await walkFiles(path)).length > 0) return;
  inFolder(
    dirname(path),
    () => Deno.removeSync(basename(path), { recursive: true }),
  );
}

async function copyOut(
  folder: string,
  since: number,
  places: CopyPlaces,
): Promise<{ changed: string[]; notes: string[] }> {
  const { workspace } = places;
  using copies = openLastCopies(folder);
  using origins = openOrigins(places);

  async function copyOne(name: string): Promise<void> {
    const last = copies.get(name);
    const isGiven = openCalls.get(folder)!.values()
      .some((sources) => sources.has(name));
    const isUntouched = last !== undefined &&
      fileStateAt(last.outside)?.version === last.outsideVersion;
    const fromProject = isGiven && last &&
      !isWithin(workspace.folder, last.outside);
    const own = targetInWorkspace(workspace, name);

    let target: string;
    if (isUntouched && !fromProject && (isGiven || last.writtenAt)) {
      target = last.outside;
    } else if (
      fromProject && origins.get(name)?.path === last.outside &&
      origins.get(name)?.sha256 === await hashRegularFile(own)
    ) target = own;
    else target = numberedNames(own).find((path) => !statWithoutLinks(path))!;

    const { source, copy } = await copyRegularFile(join(folder, name), target);
    copies.set(name, {
      version: source.version,
      outside: target,
      outsideVersion: copy.version,
      writtenAt: Date.now(),
    });
    if (fromProject) {
      // If the user has changed the file meanwhile, no hash matches, and a save is refused.
      const sha256 = isUntouched && await hashRegularFile(last.outside) || "";
      origins.set(relative(workspace.folder, target), {
        path: last.outside,
        sha256,
      });
    }
  }

  const failures: string[] = [];
  for (const path of await walkFiles(folder)) {
    await pace();
    const name = relative(folder, path);
    if (fileStateAt(path)?.version === copies.get(name)?.version) continue;
    await withFileError(name, "copied to the workspace", () => copyOne(name))
      .catch((error) => failures.push(`${messageOf(error)}.`));
  }
  const written = [...copies].filter(([name, { writtenAt = 0 }]) =>
    writtenAt > since && !name.split(sep).includes(".git")
  );
  const renamed = written.flatMap(([name, { outside }]) => {
    const taken = relative(workspace.folder, outside);
    return taken === name ? [] : `${quote(name)} is there as ${quote(taken)}`;
  });
  return {
    changed: written.map(([, { outside }]) => outside),
    notes: [
      ...renamed.length > 0
        ? [
          `The workspace had other files of the same names, so ${
            renamed.slice(0, 10).join(", ")
          }. To replace a file, name it in inputs.`,
        ]
        : [],
      ...failures.slice(0, 5),
    ],
  };
}

/** `report.csv`, `report-2.csv`, `report-3.csv` and so on. */
export function* numberedNames(path: string): Generator<string> {
  yield path;
  const extension = extname(path);
  const stem = path.slice(0, path.length - extension.length);
  for (let number = 2;; number++) yield `${stem}-${number}${extension}`;
}
