/**
 * The cache of packages. `python/ID`, for each interpreter, and `npm` both hold:
 *
 * - `lists/KEY/installed.json`, what came of a list;
 * - `parts`, with one folder for each wheel or npm tree, whichever lists have it;
 * - `common`, the same for the common set, so that one mount shows all of it;
 * - `joined`, folders of links that join some parts for a run.
 */

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { packageName } from "../../../util/requirement.ts";
import { asList, parseJson } from "../../../util/json.ts";
import { ownFolder, resolveLinks } from "../../../util/paths.ts";
import {
  type Installation,
  listKey,
  type PackageList,
  shortHash,
} from "../package_list.ts";

/** The `python3` on PATH. */
export interface Interpreter {
  readonly executable: string;
  /** Such as `3.12`. */
  readonly version: string;
  /** The folders of its own packages. */
  readonly sites: readonly string[];
}

/** Without an interpreter, the folder is npm's. */
export function packagesFolder(python?: Interpreter): string {
  const cache = resolveLinks(
    ownFolder("cache") ?? "/root/.cache/effector-serve",
  );
  return python
    ? join(cache, "python", shortHash([python.executable, python.version]))
    : join(cache, "npm");
}

function recordOf(folder: string, list: PackageList): string {
  return join(folder, "lists", listKey(list), "installed.json");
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
  return readRecord(recordOf(folder, list)).find(({ versions }) =>
    pins.size === 0 ||
    versions.every((one) => pins.has(one) || !pinned.has(packageName(one)))
  );
}

export function recordInstallation(
  folder: string,
  list: PackageList,
  result: Omit<Installation, "folder">,
): Installation {
  const file = recordOf(folder, list);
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
  try {
    return await work(draft);
  } finally {
    if (existsSync(draft)) await Deno.remove(draft, { recursive: true });
  }
}

/** Makes a folder, unless it is there. It gets its name only when it is whole. */
export async function makeOnce(
  folder: string,
  fill: (draft: string) => Promise<void> | void,
): Promise<string> {
  if (existsSync(folder)) return folder;
  await inDraft(dirname(folder), async (draft) => {
    await fill(draft);
    Deno.chmodSync(draft, 0o755);
    try {
      Deno.renameSync(draft, folder);
    } catch (error) {
      if (!existsSync(folder)) throw error;
    }
  });
  return folder;
}
