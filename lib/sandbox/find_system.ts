import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join } from "node:path";
import { parseJson } from "../util/json.ts";
import {
  allOwnFolders,
  infoOf,
  isWithin,
  isWithinAny,
  ownFolder,
  resolveLinks,
} from "../util/paths.ts";
import type { Mount } from "./mounts.ts";

export interface Python {
  readonly executable: string;
  readonly version: string;
  readonly prefixes: readonly string[];
  /** Where it imports from, and which of those hold installed packages. */
  readonly path: readonly string[];
  readonly sites: readonly string[];
  readonly userBase: string;
}

export interface NodeProgram {
  readonly executable: string;
  /** Whether its `fetch` can be told to use the proxy. */
  readonly usesProxy: boolean;
}

/** The programs and libraries that every script may read. */
export interface System {
  readonly python?: Python;
  readonly node?: NodeProgram;
  readonly deno?: string;
  /** The text of the user's own list of files for git to ignore. */
  readonly gitIgnore: string;
  /** The entries of a script's PATH. */
  readonly path: readonly string[];
  readonly read: readonly string[];
  readonly mounts: readonly Mount[];
  /** What stays closed inside a grant, unless another grant names a part of it. */
  readonly closed: readonly string[];
  /** The product's folders, in use or not. No grant opens any part of one. */
  readonly ownFolders: readonly string[];
  /** What the next launcher will run, outside the sandbox. */
  readonly ownCode: readonly string[];
  /** What the launcher or a later script runs, and so no script may write. */
  readonly trusted: readonly string[];
  readonly env: Readonly<Record<string, string>>;
}

/** Programs and their data. All of macOS's `/System` would take in the user's files, under `Volumes/Data`. */
// deno-fmt-ignore
const PROGRAMS = [
  "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store",
  "/var/cache/fontconfig", "/var/lib/texmf", "/var/lib/ghostscript", "/var/lib/libreoffice",
  "/System/Library", "/System/Volumes/Preboot/Cryptexes", "/Applications", "/opt/homebrew",
  "/Library/Apple", "/Library/Developer", "/Library/Fonts", "/Library/Frameworks",
  "/private/var/select", "/private/var/db/timezone",
];

/** What lies among the programs and is none: an image's application, and the data and settings of Homebrew's services. */
const AMONG_PROGRAMS = [
  "/usr/src",
  ...Deno.build.os === "darwin"
    ? [
      "/opt/homebrew/var",
      "/opt/homebrew/etc",
      "/usr/local/var",
      "/usr/local/etc",
    ]
    : [],
];

/** WSL adds Windows' PATH to its own, with folders that hold the user's files. */
export function isWindowsFolder(
  path: string,
  kernel = Deno.osRelease(),
): boolean {
  return /microsoft/i.test(kernel) && /^\/mnt\/[a-z](\/|$)/.test(path);
}

/** The real path of a program on the launcher's PATH. */
export function findProgram(name: string): string | undefined {
  const found = (Deno.env.get("PATH") ?? "").split(delimiter)
    .map((entry) => join(entry, name)).find(existsSync);
  return found && Deno.realPathSync(found);
}

/**
 * Also drops from the launcher's own PATH what a script could have written.
 *
 * @param userFolders The workspace and the projects. Nothing in them counts as the system's.
 * @param scratch Holds the temporary folder of each of the user's servers.
 */
export async function findSystem(
  userFolders: readonly string[],
  scratch: string,
  ownCode: readonly string[],
): Promise<System> {
  const home = resolveLinks(homedir());
  const isOutside = (path: string): boolean =>
    isAbsolute(path) && !isWithinAny(userFolders, resolveLinks(path));
  const entries = (Deno.env.get("PATH") ?? "/usr/local/bin:/usr/bin:/bin")
    .split(delimiter).filter((entry) =>
      isOutside(entry) && !isWindowsFolder(entry)
    );
  Deno.env.set("PATH", entries.join(delimiter));

  const [python, node, gitIgnore] = await Promise.all([
    findPython(),
    findNode(),
    readGitIgnore(),
  ]);
  const deno = Deno.build.standalone ? findProgram("deno") : Deno.execPath();
  const programs = [python?.executable, node?.executable, deno]
    .filter((path) => path !== undefined);
  const prefixes = [
    ...python?.prefixes ?? [],
    ...node ? [dirname(dirname(node.executable))] : [],
  ].flatMap(partsOfPrefix);
  const read = outermost(
    [
      ...PROGRAMS,
      ...entries.filter((entry) => !isWithin(home, resolveLinks(entry))),
      ...prefixes,
      ...python?.path ?? [],
    ].filter((path) => isOutside(path) && existsSync(path)).concat(programs)
      .flatMap((path) => [path, resolveLinks(path)])
      .filter((path) => !holdsUsersFiles(path)),
  );
  // An interpreter behind a shim, as pyenv's are, takes the shim's place.
  const path = entries.filter((entry) =>
    read.some((folder) => isWithin(folder, entry))
  );
  const behindShims = programs.map(dirname).filter((folder) =>
    !path.includes(folder)
  );
  const ownFolders = [...allOwnFolders(), scratch];
  return {
    python,
    node,
    deno,
    gitIgnore,
    mounts: read.map((path): Mount =>
      infoOf(path)?.isSymlink
        ? { path, mode: "link", target: resolveLinks(path) }
        : { path, mode: "read", source: path }
    ),
    closed: [home, ...AMONG_PROGRAMS, ...ownFolders].filter((path) =>
      path !== "/"
    ),
    ownFolders,
    ownCode: ownCode.map(resolveLinks),
    path: [...new Set([...behindShims, ...path])],
    read,
    trusted: [...read, ...entries].map(resolveLinks),
    env: {
      LANG: Deno.build.os === "darwin" ? "en_US.UTF-8" : "C.UTF-8",
      TZ: Intl.DateTimeFormat().resolvedOptions().timeZone,
    },
  };
}

/** Every mount costs time, so a path inside another is left out. */
function outermost(paths: readonly string[]): string[] {
  const unique = [...new Set(paths)];
  return unique.filter((path) =>
    !unique.some((other) => other !== path && isWithin(other, path))
  );
}

const ASK_PYTHON = `
import json, site, sys
print(json.dumps({
    "executable": sys.executable,
    "version": "%d.%d" % sys.version_info[:2],
    "prefixes": [sys.prefix, sys.base_prefix],
    "path": sys.path,
    "sites": [p for p in sys.path if p.endswith("-packages")],
    "userBase": site.getuserbase(),
}))`;

/** A Python, as it describes itself. */
export function findPython(program = "python3"): Promise<Python | undefined> {
  return ask(program, ["-E", "-c", ASK_PYTHON]);
}

/** What a run must be able to read in order to start a Python. */
export function foldersOfPython({ prefixes, path }: Python): string[] {
  return realFolders([...prefixes.flatMap(partsOfPrefix), ...path]);
}

/** The home folder and `~/.local` hold the user's own files beside an interpreter's. */
function holdsUsersFiles(folder: string): boolean {
  const home = resolveLinks(homedir());
  return isWithin(folder, home) || folder === join(home, ".local");
}

function partsOfPrefix(prefix: string): string[] {
  return holdsUsersFiles(prefix)
    ? [join(prefix, "bin"), join(prefix, "lib")]
    : [prefix];
}

function realFolders(paths: readonly string[]): string[] {
  const present = paths.filter((path) => isAbsolute(path) && existsSync(path));
  return outermost(
    present.map(resolveLinks).filter((path) => !holdsUsersFiles(path)),
  );
}

/** Where there is no Node, Deno puts a link to itself on PATH under that name. */
function findNode(): Promise<NodeProgram | undefined> {
  return ask("node", [
    "-p",
    `process.versions.deno ? "" : JSON.stringify({
      executable: process.execPath,
      usesProxy: process.allowedNodeEnvironmentFlags.has("--use-env-proxy"),
    })`,
  ]);
}

async function readGitIgnore(): Promise<string> {
  const named = await outputOfProgram("git", [
    "config",
    "--global",
    "--includes",
    "--path",
    "core.excludesFile",
  ]);
  const usual = join(dirname(ownFolder("config")!), "git/ignore");
  return await Deno.readTextFile(named || usual).catch(() => "");
}

/** Reads the JSON on a program's last line, since a start-up file may print before it. */
async function ask<T>(program: string, args: string[]): Promise<T | undefined> {
  const lines = (await outputOfProgram(program, args)).split("\n");
  return parseJson(lines.at(-1)!) as T | undefined;
}

/** It is empty if the program cannot be started. */
async function outputOfProgram(
  program: string,
  args: string[],
): Promise<string> {
  try {
    const { stdout } = await new Deno.Command(program, { args, cwd: "/" })
      .output();
    return new TextDecoder().decode(stdout).trim();
  } catch {
    return "";
  }
}
