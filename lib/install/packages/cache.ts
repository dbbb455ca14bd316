/**
 * The cache of packages. `python/ID`, for each interpreter, and `npm` both hold:
 *
 * - `lists/KEY/installed.json`, the installations of a list;
 * - `parts`, with one folder for each wheel or npm tree, whichever lists have it;
 * - `common`, the same for the lists of all skills, so that one mount shows them all;
 * - `built`, the wheels that were built from source archives;
 * - `joined`, folders of links that join some parts for a run.
 */

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Python, System } from "../../sandbox/find_system.ts";
import { asList, parseJson } from "../../util/json.ts";
import {
  infoOf,
  mayRead,
  ownFolder,
  removeTree,
  resolveLinks,
} from "../../util/paths.ts";
import { packageName } from "../../util/requirement.ts";
import {
  type Installation,
  listKey,
  type PackageList,
  shortHash,
} from "./package_list.ts";

/** Without an interpreter, the folder is npm's. */
export function packagesFolder(python?: Python): string {
  const cache = ownFolder("cache") ?? "/root/.cache/effector-serve";
  return python
    ? join(
      resolveLinks(cache),
      "python",
      shortHash([python.executable, python.version]),
    )
    : join(resolveLinks(cache), "npm");
}

function recordFile(folder: string, list: PackageList): string {
  const name = list.onDemandKey ? "on-demand.json" : "installed.json";
  return join(folder, "lists", listKey(list), name);
}

function readRecord(file: string): readonly Installation[] {
  if (!existsSync(file)) return [];
  return asList(parseJson(Deno.readTextFileSync(file))) as Installation[];
}

/** The latest installation of a list that keeps to its pins. Two locks can each have one. */
export function findInstallation(
  folder: string,
  list: PackageList,
): Installation | undefined {
  const pins = new Set(list.pins);
  const pinned = new Set(list.pins?.map(packageName));
  return readRecord(recordFile(folder, list)).find(({ versions }) =>
    pins.size === 0 ||
    versions.every((one) => pins.has(one) || !pinned.has(packageName(one)))
  );
}

export function recordInstallation(
  folder: string,
  list: PackageList,
  result: Omit<Installation, "folder">,
): Installation {
  const file = recordFile(folder, list);
  const installation = { ...result, folder: dirname(file) };
  const others = readRecord(file).filter(({ versions }) =>
    !versions.every((one) => result.versions.includes(one))
  );
  Deno.mkdirSync(dirname(file), { recursive: true });
  const draft = `${file}.${crypto.randomUUID()}`;
  Deno.writeTextFileSync(draft, JSON.stringify([installation, ...others]));
  Deno.renameSync(draft, file);
  return installation;
}

/** Works in a new folder inside `parent`, which is gone afterwards. */
export async function inDraft<T>(
  parent: string,
  work: (draft: string) => Promise<T>,
): Promise<T> {
  Deno.mkdirSync(parent, { recursive: true });
  const draft = Deno.makeTempDirSync({ dir: parent, prefix: "new-" });
  return await work(draft).finally(() => removeTree(draft));
}

/** Makes a folder, unless it is there. It gets its name only when it is complete. */
export async function makeOnce(
  folder: string,
  fill: (draft: string) => Promise<void> | void,
): Promise<string> {
  if (existsSync(folder)) return folder;
  await inDraft(dirname(folder), async (draft) => {
    await fill(draft);
    Deno.chmodSync(draft, 0o755);
    // Another process may have made it meanwhile.
    await Deno.rename(draft, folder).catch((error) => {
      if (!existsSync(folder)) throw error;
    });
  });
  return folder;
}

/** What a server needs in order to look up installed packages without its launcher. */
export interface PackageLocations {
  /** The cache's folder for each ecosystem. */
  readonly python?: string;
  readonly npm: string;

  /** The packages that the system's Python has. */
  readonly system: readonly string[];
  /** The entries of a script's PATH. */
  readonly path: readonly string[];
}

/** Needs the launcher's permissions. */
export function findPackageLocations(
  { python, path }: System,
): PackageLocations {
  return {
    python: python && packagesFolder(python),
    npm: packagesFolder(),

    system: (python?.sites ?? []).filter(infoOf)
      .flatMap((site) => [...Deno.readDirSync(site)])
      .flatMap(({ name }) =>
        packageName(/^([^-]+).*\.(dist|egg)-info$/.exec(name)?.[1] ?? "") ?? []
      ),
    path,
  };
}

export function findInstalled(
  locations: PackageLocations,
  list: PackageList,
): Installation | undefined {
  const folder = locations[list.ecosystem];
  return folder && mayRead(folder) ? findInstallation(folder, list) : undefined;
}
