/**
 * The folders that a launcher keeps. Each is made when it is asked for, since a
 * cleaner of temporary files may have removed it.
 *
 * - The scratch folder, in `/tmp`, lasts as long as the server.
 * - `homes`, in the state folder, has the skills' home folders.
 * - `workspaces`, in the state folder, has a folder for each workspace that has
 *   been used, with its records of copies and its isolated folders.
 */

import fs from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { shortHash } from "../../install/packages/package_list.ts";
import {
  absolutePath,
  allOwnFolders,
  infoOf,
  isWithin,
  isWithinAny,
  lineage,
  ownFolder,
  removeTree,
  resolveLinks,
} from "../../util/paths.ts";
import { messageOf, quote, shellWord } from "../../util/text.ts";
import { openRecord } from "../../workspace/inputs.ts";
import { numberedNames } from "../../workspace/isolated_folder.ts";
import {
  DRAFT_PREFIX,
  inFolder,
  makeFolder,
  removeFile,
  statWithoutLinks,
} from "../../workspace/safe_files.ts";
import { CALLERS_FOLDER } from "../../workspace/workspace.ts";
import type { HomeName } from "./messages.ts";

export function privateFolder(path: string): string {
  if (!infoOf(path)) Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

/** Words a failure to make a folder by the setting that names it. */
export function makeNamedFolder<T>(setting: string, make: () => T): T {
  try {
    return make();
  } catch (error) {
    throw new Error(
      `${setting} names a folder that cannot be made: ${messageOf(error)}`,
    );
  }
}

/**
 * A user's servers share the folder above it, so that a run which is granted
 * `/tmp` reaches none of theirs. A socket's path must be short.
 */
export function nameScratch(): string {
  const preferred = resolveLinks(Deno.env.get("TMPDIR") || "/tmp");
  const parent = /^\/[\w./-]{1,60}$/.test(preferred) ? preferred : "/tmp";
  for (let number = Deno.uid()!;; number++) {
    const folder = join(resolveLinks(parent), `effector-${number}`);
    if (!isAnotherUsers(folder)) {
      return join(folder, crypto.randomUUID().slice(0, 8));
    }
  }
}

export function makeScratch(path: string): string {
  if (!isAnotherUsers(dirname(privateFolder(path)))) return path;
  throw new Error(`${dirname(path)} is another user's`);
}

function isAnotherUsers(folder: string): boolean {
  const info = infoOf(folder);
  return info !== undefined && !(info.isDirectory && info.uid === Deno.uid());
}

/** What a launcher has made outside its scratch folder. */
interface Leftovers {
  readonly workspace: string;
  readonly draftPrefix: string;
}

/**
 * Records what this launcher would leave behind, in a file that it keeps locked.
 * Disposing of the result removes all that.
 */
export function claimScratch(
  scratch: string,
  workspace: string,
): AsyncDisposable {
  const leftovers: Leftovers = { workspace, draftPrefix: DRAFT_PREFIX };
  const draft = join(scratch, DRAFT_PREFIX);
  Deno.writeTextFileSync(draft, JSON.stringify(leftovers));
  const claim = Deno.openSync(draft);
  claim.lockSync(true);
  Deno.renameSync(draft, join(scratch, "claim.json"));
  return {
    async [Symbol.asyncDispose]() {
      await removeLeftovers(scratch, workspace);
      claim.close();
      await fs.promises.rmdir(dirname(scratch)).catch(() => {});
    },
  };
}

/** The workspaces of the user's servers that are running, or that were killed and are not cleared up yet. */
export function workspacesInUse(): string[] {
  const allServers = dirname(nameScratch());
  return (infoOf(allServers) ? fs.readdirSync(allServers) : [])
    .map((name) => join(allServers, name, "claim.json")).filter(infoOf)
    .map((claim) =>
      (JSON.parse(Deno.readTextFileSync(claim)) as Leftovers).workspace
    );
}

/** Clears up after the launchers that were killed: nobody holds their locks. */
export async function removeAbandonedScratch(
  allServers: string,
): Promise<void> {
  for (const name of fs.readdirSync(allServers)) {
    const scratch = join(allServers, name);
    try {
      using claim = Deno.openSync(join(scratch, "claim.json"));
      if (!claim.tryLockSync(true)) continue;
      const { workspace, draftPrefix }: Leftovers = JSON.parse(
        Deno.readTextFileSync(join(scratch, "claim.json")),
      );
      const args = [
        workspace,
        "-type",
        "f",
        "-name",
        `${draftPrefix}*`,
        "-delete",
      ];
      await new Deno.Command("find", { args }).output();
      await removeLeftovers(scratch, workspace);
    } catch { /* Its launcher is only starting, or has just ended. */ }
  }
}

/** A default workspace is never used again. It stays only if it holds somebody's work. */
async function removeLeftovers(
  scratch: string,
  workspace: string,
): Promise<void> {
  await removeTree(scratch);
  if (dirname(workspace) !== defaultWorkspaces()) return;
  await removeTree(workspaceRecords(workspace));
  const callers = join(workspace, CALLERS_FOLDER);
  const names = infoOf(callers)?.isDirectory ? fs.readdirSync(callers) : [];
  const inner = names.map((name) => join(callers, name));
  for (const folder of [...inner, callers, workspace]) {
    await fs.promises.rmdir(folder).catch(() => {});
  }
}

export function defaultWorkspaces(): string {
  return resolveLinks(join(ownFolder("data")!, "workspaces"));
}

export function makeDefaultWorkspace(): string {
  const day = new Date().toISOString().slice(0, 10);
  return fs.mkdtempSync(join(privateFolder(defaultWorkspaces()), `${day}-`));
}

/** A new folder at an old path is another workspace. */
export function workspaceRecords(workspace: string): string {
  const born = Number(infoOf(workspace)?.birthtime);
  const name = `${basename(workspace).slice(0, 40)}-${
    shortHash([workspace, born])
  }`;
  return resolveLinks(join(ownFolder("state")!, "workspaces", name));
}

/**
 * Scripts may do anything in a workspace, so it must hold nothing that is the user's
 * or that the server obeys. This also records its first use.
 *
 * @param foreign Paths that must not lie in it, under what they are.
 * @throws {Error} that starts with `--workspace`.
 */
export function openNamedWorkspace(
  named: string,
  projects: readonly string[],
  foreign: Readonly<Record<string, readonly string[]>>,
): void {
  const workspace = resolveLinks(named);
  function refuse(problem: string, more = ""): never {
    throw new Error(
      `--workspace=${named} ${problem}, and scripts may change or delete all that is in a workspace. To let them read a folder, use --project, and give the workspace a folder of its own${more}`,
    );
  }
  if (
    dirname(workspace) !== defaultWorkspaces() &&
    isWithinAny(allOwnFolders(), workspace)
  ) {
    refuse("lies in one of effector-serve's own folders");
  }
  for (
    const [what, paths] of Object.entries({ "a project": projects, ...foreign })
  ) {
    const isHeld = paths.some((path) =>
      lineage(path).some((above) => isWithin(workspace, resolveLinks(above)))
    );
    if (isHeld) refuse(`holds ${what}`);
  }
  makeNamedFolder(
    "--workspace",
    () => fs.mkdirSync(workspace, { recursive: true }),
  );
  const records = workspaceRecords(workspace);
  const sign = fs.readdirSync(workspace).find((name) =>
    name === ".git" || name === ".env" || isWithinAny(projects, workspace)
  );
  if (sign && !infoOf(records)) {
    refuse(
      `has ${quote(sign)}, which seems to be a project's`,
      `. If scripts have filled it before, \`mkdir -p ${
        shellWord(records)
      }\` keeps it as a workspace`,
    );
  }
}

export function homesFolder(): string {
  return join(ownFolder("state")!, "homes");
}

export function homeFolder({ owner, kind }: HomeName): string {
  return Deno.realPathSync(
    privateFolder(join(homesFolder(), `${owner}-${kind}`)),
  );
}

/** The owners of the home folders that were made before each had a kind, and that no link leads to yet. */
export function homesOfNoKind(): string[] {
  const entries = [...Deno.readDirSync(privateFolder(homesFolder()))];
  const linked = new Set(
    entries.filter(({ isSymlink }) => isSymlink).map(({ name }) =>
      name.split("-")[0]
    ),
  );
  return entries.map(({ name }) => name)
    .filter((name) => !name.includes("-") && !linked.has(name));
}

/** A link keeps the folder's path, which files in it may have recorded. */
export function adoptHome({ owner, kind }: HomeName): void {
  const link = join(homesFolder(), `${owner}-${kind}`);
  if (!infoOf(join(homesFolder(), owner)) || !homesOfNoKind().includes(owner)) {
    return;
  }
  if (!infoOf(link)) Deno.symlinkSync(owner, link);
}

/**
 * Makes each granted `~/x` appear at `x` in a run's home folder, and takes away the
 * links of earlier grants. Returns notes on what had to be moved aside.
 */
export function linkGrantsInHome(
  home: string,
  paths: readonly string[],
): string[] {
  const userHome = absolutePath("~");
  const inHome = paths.filter((path) => isWithin(userHome, dirname(path)));
  const wanted = new Map(
    inHome.filter((path) => !isWithinAny(inHome, dirname(path)))
      .map((
        path,
      ) => [join(home, relative(userHome, path)), resolveLinks(path)]),
  );
  using made = openRecord<string>(`${home}-links.json`);
  for (const [link, target] of made) {
    if (wanted.get(link) === target) continue;
    if (statWithoutLinks(link)?.isSymbolicLink()) removeFile(link);
    made.delete(link);
  }
  const notes: string[] = [];
  for (const [link, target] of wanted) {
    const present = statWithoutLinks(link);
    if (present?.isSymbolicLink() && made.has(link)) continue;
    makeFolder(dirname(link));
    inFolder(dirname(link), () => {
      const name = basename(link);
      if (present) {
        const aside = numberedNames(name).find((name) => !infoOf(name))!;
        Deno.renameSync(name, aside);
        notes.push(
          `$HOME/${
            relative(home, link)
          } now leads to the granted path. What was there is now called ${
            quote(aside)
          }.`,
        );
      }
      Deno.symlinkSync(target, name);
    });
    made.set(link, target);
  }
  return notes;
}
