/** The user's projects: where they are, which of their files are closed, and what git ignores in them. */

import { Buffer } from "node:buffer";
import fs from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { AUTO_PROJECT } from "../policy/config/options.ts";
import { readVariable } from "../util/environment.ts";
import { LIMITS } from "../util/limits.ts";
import { pace } from "../util/pace.ts";
import {
  absolutePath,
  allOwnFolders,
  infoOf,
  isWithin,
  isWithinAny,
  lineage,
  resolveLinks,
} from "../util/paths.ts";
import { messageOf } from "../util/text.ts";
import {
  FileRefusal,
  fileStateAt,
  readRegularFile,
  statWithoutLinks,
  walkFiles,
} from "./safe_files.ts";

/**
 * Runs a command in the sandbox, with these folders to read, and returns its stdout.
 * A repository's settings can make git start programs, so git runs in no other way.
 */
export type RunConfined = (
  argv: readonly string[],
  read: readonly string[],
) => Promise<string>;

export interface Projects {
  readonly folders: readonly string[];
  /** The project that holds an absolute path, which may reach it through a link, and the path within it. */
  locate(path: string): { project: string; name: string } | undefined;
  /** The files that a run must see as empty. */
  hiddenFiles(): Promise<string[]>;
  /** Those of some paths that no call may read or replace. */
  closedAmong(paths: readonly string[]): Promise<Set<string>>;
  /** The regular files under a folder that git does not ignore. */
  listFolder(folder: string): Promise<string[]>;
  /** Looks for closed files again, in the background. */
  rescan(): void;
}

/**
 * Turns the option `project` into real paths.
 *
 * @param cwd Where `auto` starts. Without it, `auto` means nothing.
 * @throws {Error} for a named folder that cannot be a project.
 */
export function resolveProjects(
  given: readonly string[],
  cwd: string | undefined,
): string[] {
  const folders = given.flatMap((entry) => {
    if (entry === AUTO_PROJECT) {
      const found = cwd &&
        (readVariable("CLAUDE_PROJECT_DIR") || workTreeAround(cwd));
      const folder = found && resolveLinks(resolve(cwd, found));
      return folder && !projectProblem(folder) ? folder : [];
    }
    const problem = projectProblem(resolveLinks(entry));
    if (problem) throw new Error(`--project=${entry} ${problem}`);
    return resolveLinks(entry);
  });
  return [...new Set(folders)];
}

function projectProblem(folder: string): string | undefined {
  if (!infoOf(folder)?.isDirectory) return "is not a folder";
  if (holdsHome(folder)) {
    return "would open the home folder to scripts. Give a folder inside it";
  }
  if (allOwnFolders().some((own) => isWithin(own, folder))) {
    return "lies in one of effector-serve's own folders";
  }
}

function holdsHome(folder: string): boolean {
  return isWithin(folder, resolveLinks(absolutePath("~")));
}

/** A repository of dotfiles in the home folder is no project's. */
function workTreeAround(path: string): string | undefined {
  return lineage(path).find((folder) =>
    infoOf(join(folder, ".git")) && !holdsHome(folder)
  );
}

/**
 * Where git keeps the data of a linked worktree or a submodule. A `.git` file can
 * name any folder, so only one that names this work tree in turn is believed.
 */
export function outerGitFolders(workTree: string): string[] {
  function pathIn(file: string, pattern: RegExp): string | undefined {
    if (!fileStateAt(file)) return undefined;
    const { content = "" } = readRegularFile(file, LIMITS.fileBytes);
    const path = pattern.exec(content.toString())?.[1].trim();
    return path && resolveLinks(resolve(dirname(file), path));
  }
  const marker = join(workTree, ".git");
  const folder = pathIn(marker, /^gitdir: (.+)/);
  if (!folder || isWithin(workTree, folder)) return [];
  const isLinked = basename(dirname(folder)) === "worktrees" &&
    pathIn(join(folder, "gitdir"), /(.+)/) === marker;
  if (isLinked) return [dirname(dirname(folder))];
  const config = join(folder, "config");
  return pathIn(config, /^\s*worktree = (.+)/m) === workTree ? [folder] : [];
}

export const isEnvFile = (path: string): boolean =>
  /^\.env(\.|$)/i.test(basename(path));

/** Prints those of its arguments that git tracks, each in the repository nearest to it. */
const PRINT_TRACKED = `for file; do
  git -c core.fsmonitor=false --literal-pathspecs -C "\${file%/*}" \\
    ls-files --error-unmatch -- "\${file##*/}" >/dev/null 2>&1 && printf '%s\\0' "$file"
done; true`;

/** What one search of the projects found, and the real paths of those that are to be hidden. */
interface Scan {
  readonly seen: ReadonlySet<string>;
  readonly hidden: readonly string[];
}

/** A search takes at most a tenth of the time, so that it slows no call in a large project. */
const PAUSE_PER_SCAN = 10;

export function openProjects(
  folders: readonly string[],
  { operatorFiles, closedFolders, runConfined }: {
    /** Real paths. */
    operatorFiles: readonly string[];
    /** The product's own folders, and the workspace. */
    closedFolders: readonly string[];
    runConfined: RunConfined;
  },
): Projects {
  const isInProject = (path: string): boolean =>
    isWithinAny(folders, path) && !isWithinAny(closedFolders, path);

  function runGit(argv: readonly string[]): Promise<string[]> {
    const trees = folders.map((folder) => workTreeAround(folder) ?? folder);
    return runConfined(argv, [...trees, ...trees.flatMap(outerGitFolders)])
      .then((output) => output.split("\0").slice(0, -1));
  }

  /** Hiding a tracked file would make git report it as changed, and git's history has it anyway. */
  async function untracked(paths: readonly string[]): Promise<string[]> {
    const inRepository = paths.filter(workTreeAround);
    const tracked = inRepository.length > 0
      ? await runGit(["sh", "-c", PRINT_TRACKED, "sh", ...inRepository])
        .catch(() => [""])
      : [];
    return paths.filter((path) => !tracked.includes(path));
  }

  async function scan(): Promise<Scan> {
    // deno-fmt-ignore
    const args = [
      ...folders,
      "(", "-type", "s", "-o", "!", "-type", "d",
      "(", "-iname", ".env", "-o", "-iname", ".env.*", ")", ")", "-print0",
    ];
    const { stdout } = await new Deno.Command("find", { args, stderr: "null" })
      .output();
    const found = Buffer.from(stdout).toString().split("\0")
      .concat(operatorFiles).filter(isInProject);
    const targets = found.map(resolveLinks).filter(isInProject).filter(infoOf);
    return {
      seen: new Set(found),
      hidden: await untracked([...new Set(targets)]),
    };
  }

  let latest: Promise<Scan> = folders.length > 0
    ? scan()
    : Promise.resolve({ seen: new Set<string>(), hidden: [] });
  let isScanWanted = false;
  let isScanning = false;

  async function keepScanning(): Promise<void> {
    isScanning = true;
    while (isScanWanted) {
      isScanWanted = false;
      const start = performance.now();
      const scanning = scan();
      await scanning.then(() => void (latest = scanning), () => {});
      await delay(PAUSE_PER_SCAN * (performance.now() - start));
    }
    isScanning = false;
  }

  /** Whether a closed file has moved, or a new one lies at a project's top. */
  function isOutdated({ seen, hidden }: Scan): boolean {
    const atTop = folders.filter(infoOf).flatMap((top) =>
      fs.readdirSync(top).filter(isEnvFile).map((name) => join(top, name))
    );
    return !hidden.every(infoOf) ||
      atTop.some((path) => !seen.has(path) && !infoOf(path)?.isDirectory);
  }

  async function hiddenFiles(): Promise<string[]> {
    if (folders.length === 0) return [];
    if (isOutdated(await latest)) latest = scan();
    const { seen, hidden } = await latest;
    // Listening sockets can be found without a search.
    const newer = sockets().filter((path) =>
      isInProject(path) && !seen.has(path)
    );
    const files = [...new Set([...hidden, ...newer])].filter((path) => {
      const stats = statWithoutLinks(path);
      return stats?.isFile() || stats?.isSocket();
    });
    if (files.length <= LIMITS.closedFiles) return files;
    throw new Error(
      `the projects pass the limit of ${LIMITS.closedFiles} untracked .env files and sockets, each of which must be hidden. Give --project a smaller folder`,
    );
  }

  async function listFolder(folder: string): Promise<string[]> {
    if (!workTreeAround(folder)) {
      return await walkFiles(folder, (_, name) => name === ".git");
    }
    // deno-fmt-ignore
    const names = await runGit([
      "git", "-c", "core.fsmonitor=false", "-C", folder,
      "ls-files", "-z", "--cached", "--others", "--exclude-standard",
    ]).catch((error) => {
      throw new FileRefusal(`git cannot list it: ${messageOf(error)}`);
    });
    const files: string[] = [];
    for (const path of new Set(names.map((name) => resolve(folder, name)))) {
      await pace();
      if (path === folder || !isWithin(folder, path)) continue;
      if (fileStateAt(path)) files.push(path);
      else if (statWithoutLinks(join(path, ".git"))) {
        for (const inner of await listFolder(path)) files.push(inner);
      }
    }
    return files;
  }

  return {
    folders,
    hiddenFiles,
    listFolder,
    locate(path) {
      const top = lineage(path).find((above) =>
        fs.existsSync(above) && folders.includes(resolveLinks(above))
      );
      if (top === undefined) return undefined;
      return { project: resolveLinks(top), name: relative(top, path) };
    },
    async closedAmong(paths) {
      const closed = new Set([
        ...operatorFiles,
        ...(await latest).hidden.filter((path) => !isEnvFile(path)),
        ...await untracked(paths.filter(isEnvFile).filter(statWithoutLinks)),
      ]);
      return new Set(
        paths.filter((path) => closed.has(path) || !isInProject(path)),
      );
    },
    rescan() {
      isScanWanted = folders.length > 0;
      if (!isScanning) void keepScanning();
    },
  };
}

/** A read-only mount does not keep a script from connecting to a socket. */
function sockets(): string[] {
  if (!fs.existsSync("/proc/net/unix")) return [];
  return Deno.readTextFileSync("/proc/net/unix").match(/(?<= )\/.*/g) ?? [];
}

/** The absolute path for a folder that a call names: `project` is the first project. */
export function expandProject(
  path: string,
  [first]: readonly string[],
): string {
  const isInFirst = first !== undefined && /^project(\/|$)/.test(path);
  if (isInFirst) return resolve(first, path.replace("project", "."));
  return path.startsWith("~/") ? absolutePath(path) : path;
}
