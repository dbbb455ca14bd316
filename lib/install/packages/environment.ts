/** Joins the installed packages of a run into one virtual environment and one `node_modules`. */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { foldersOfPython, type Python } from "../../sandbox/find_system.ts";
import { isWithin, resolveLinks } from "../../util/paths.ts";
import { packageName } from "../../util/requirement.ts";
import { findInstallation, makeOnce, packagesFolder } from "./cache.ts";
import {
  type Installation,
  type PackageList,
  shortHash,
} from "./package_list.ts";
import type { RunPackages } from "./packages_of.ts";
import { runProgram } from "./programs.ts";
import { NPM_SHIM, SCRIPTS_VARIABLE } from "./shims.ts";

/** What a sandbox must do so that a run finds its packages. */
export interface PackageEnvironment {
  readonly python?: string;
  /** Folders to mount read-only. */
  readonly read: readonly string[];
  /** What comes first on PATH. */
  readonly path: readonly string[];
  readonly pythonPath: readonly string[];
  /** The folder to mount at /node_modules. */
  readonly nodeModules?: string;
  readonly env: Readonly<Record<string, string>>;
}

/** What a run has without any packages. */
interface BareSystem {
  readonly python?: Python;
  readonly read: readonly string[];
}

/**
 * Joins what is installed of a run's lists. It downloads nothing.
 *
 * @param spare A folder to use if the cache cannot be written.
 */
export async function environmentFor(
  packages: RunPackages,
  system: BareSystem,
  spare: string,
): Promise<PackageEnvironment> {
  const python = await pythonFor(packages, system, spare);
  const trees = installed(packages.layers).flatMap(({ parts }) => parts);
  if (trees.length === 0) return python;
  const joined = await joinOnce(
    [packagesFolder(), spare],
    [trees, NPM_SHIM],
    (draft) => {
      const bin = join(draft, "node_modules/.bin");
      Deno.mkdirSync(bin, { recursive: true });
      for (const name of ["npm", "npx"]) {
        Deno.writeTextFileSync(join(bin, name), NPM_SHIM, { mode: 0o755 });
      }
      // Node follows a link, so each package finds the dependencies of its own tree.
      linkAll(trees, draft, (name) => name.startsWith("@"));
    },
  );
  const nodeModules = join(joined, "node_modules");
  return {
    ...python,
    nodeModules,
    read: [...python.read, joined, ...trees],
    path: [...python.path, join(nodeModules, ".bin")],
    env: {
      ...python.env,
      NODE_PATH: nodeModules,
      npm_config_update_notifier: "false",
    },
  };
}

function installed(
  layers: readonly PackageList[],
  python?: Python,
): Installation[] {
  return layers.filter(({ ecosystem }) =>
    ecosystem === (python ? "python" : "npm")
  )
    .flatMap((list) => findInstallation(packagesFolder(python), list) ?? []);
}

async function pythonFor(
  { layers, scripts, venvs, ownList }: RunPackages,
  { python, read: readable }: BareSystem,
  spare: string,
): Promise<PackageEnvironment> {
  const main = python && choose(layers, ownList, python);
  const wheels = main?.wheels ?? [];
  const [own] = venvs;
  const fits = (venv: string): boolean =>
    existsSync(join(venv, "lib", `python${python?.version}`));
  if (own && (wheels.length === 0 || !fits(own)) && canStart(own, readable)) {
    const path = [join(own, "bin")];
    const pythonPath = venvs.slice(1).flatMap(sitesOf);
    return {
      python: join(own, "bin/python"),
      read: [],
      path,
      pythonPath,
      env: {},
    };
  }
  const pythonPath = venvs.flatMap(sitesOf);
  if (!main || wheels.length === 0 && main.python === python) {
    return {
      python: python?.executable,
      read: [],
      path: [],
      pythonPath,
      env: {},
    };
  }
  const common = join(packagesFolder(python), "common");
  const read = new Set<string>();
  async function interpreterOf(chosen: Chosen): Promise<string> {
    const venv = await joinWheels(chosen.wheels, chosen.python, spare);
    const own = chosen.python === python ? [] : foldersOfPython(chosen.python);
    for (const part of [venv, ...chosen.wheels, ...own]) {
      read.add(isWithin(common, part) ? common : part);
    }
    return join(venv, "bin/python3");
  }
  const interpreter = await interpreterOf(main);
  const others: Record<string, string> = {};
  for (const [script, lists] of Object.entries(scripts)) {
    others[script] = await interpreterOf(choose(lists, lists[0], python));
  }
  return {
    python: interpreter,
    read: [...read],
    path: [join(interpreter, ".."), ...venvs.map((venv) => join(venv, "bin"))],
    pythonPath,
    env: {
      VIRTUAL_ENV: join(interpreter, "../.."),
      [SCRIPTS_VARIABLE]: JSON.stringify(others),
    },
  };
}

/** A link in a skill must not decide what it may read, so its interpreter must be readable already. */
function canStart(venv: string, readable: readonly string[]): boolean {
  const real = resolveLinks(join(venv, "bin/python"));
  return existsSync(real) &&
    [venv, ...readable].some((path) => isWithin(path, real));
}

function sitesOf(venv: string): string[] {
  const lib = join(venv, "lib");
  return [...existsSync(lib) ? Deno.readDirSync(lib) : []]
    .map(({ name }) => join(lib, name, "site-packages"));
}

/** An interpreter, and the folder of each of its packages. */
interface Chosen {
  readonly python: Python;
  readonly wheels: readonly string[];
}

/** The run's own list decides which Python it has. A package comes from the first list that has it for that one. */
function choose(
  layers: readonly PackageList[],
  own: PackageList | undefined,
  usual: Python,
): Chosen {
  const other = own && installed([own], usual)[0]?.python;
  const folders = new Map<string | undefined, string>();
  for (const { versions, parts, python } of installed(layers, usual)) {
    if (python?.executable !== other?.executable) continue;
    versions.forEach((one, index) =>
      folders.getOrInsert(packageName(one), parts[index])
    );
  }
  return { python: other ?? usual, wheels: [...folders.values()] };
}

/** A virtual environment, unlike PYTHONPATH, holds for a child that is given other variables. */
function joinWheels(
  wheels: readonly string[],
  python: Python,
  spare: string,
): Promise<string> {
  return joinOnce([packagesFolder(python), spare], [
    wheels,
    python.sites,
  ], async (draft) => {
    await runProgram([
      python.executable,
      "-I",
      "-m",
      "venv",
      "--without-pip",
      draft,
    ]);
    // The packages of the system's Python stay in reach, after these.
    Deno.writeTextFileSync(
      join(sitesOf(draft)[0], "system.pth"),
      python.sites.join("\n"),
    );
    // uv does not see a package whose record is a link.
    linkAll(
      wheels,
      draft,
      (name, folders) => folders > 1 || name.endsWith(".dist-info"),
    );
  });
}

/** The cache may be read-only, as in an image that was prepared when it was built. */
function joinOnce(
  folders: readonly [cache: string, spare: string],
  key: unknown,
  fill: (draft: string) => Promise<void> | void,
): Promise<string> {
  const [first, second] = folders.map((folder) =>
    join(folder, "joined", shortHash(key))
  );
  return makeOnce(first, fill).catch(() => makeOnce(second, fill));
}

/** Fills a folder with links to what some others hold. Of one name, folders are merged if they may be, or else the first counts. */
export function linkAll(
  sources: readonly string[],
  target: string,
  mayMerge: (name: string, folders: number) => boolean,
): void {
  const entriesIn = (folder: string) =>
    [...Deno.readDirSync(folder)].map((entry) => ({
      ...entry,
      path: join(folder, entry.name),
    }));
  const there = new Map(entriesIn(target).map((entry) => [entry.name, entry]));
  for (
    const [name, entries] of Map.groupBy(
      sources.flatMap(entriesIn),
      ({ name }) => name,
    )
  ) {
    const path = join(target, name);
    const folders = entries.filter(({ isDirectory }) => isDirectory).map((
      { path },
    ) => path);
    const merges = there.get(name)?.isDirectory ??
      (entries[0].isDirectory && mayMerge(name, folders.length));
    if (merges) {
      Deno.mkdirSync(path, { recursive: true });
      linkAll(folders, path, mayMerge);
    } else if (!there.has(name)) Deno.symlinkSync(entries[0].path, path);
  }
}
