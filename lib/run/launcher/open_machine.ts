/** What a launcher sets up once: its folders, the system and the sandboxes. */

import fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { takeStock } from "../../install/packages/cache.ts";
import { findSystem, type System } from "../../sandbox/find_system.ts";
import { openSandboxes, type Sandboxes } from "../../sandbox/open_sandboxes.ts";
import {
  infoOf,
  isWithin,
  ownFolder,
  removeTree,
  resolveLinks,
} from "../../util/paths.ts";
import { messageOf } from "../../util/text.ts";
import {
  CALLERS_FOLDER,
  type Places,
  type Setup,
  type Workspace,
} from "../script/messages.ts";
import { type CopyOf, skillCopies } from "./skill_copies.ts";
import { makeFolder } from "./workspace_files.ts";

/** Each folder is made when it is asked for, since a cleaner may have removed it. */
export interface Machine {
  readonly places: Places;
  readonly system: System;
  readonly sandboxes: Sandboxes;
  readonly copyOf: CopyOf;
  /** The workspace, with what the server itself runs from it made read-only. */
  guarded(workspace: Workspace): Workspace;
  scratch(): string;
  home(name: string): string;
  tmp(name: string): string;
  close(): Promise<void>;
}

export async function openMachine(
  { workspace: named, shared, before }: Setup,
  ownCode: readonly string[],
): Promise<Machine> {
  Deno.env.set("HOME", homedir());
  await using opening = new AsyncDisposableStack();
  const scratchPath = before?.scratch ?? nameScratch();
  const everyServers = dirname(scratchPath);
  function scratch(): string {
    if (!isTaken(dirname(privateFolder(scratchPath)))) return scratchPath;
    throw new Error(`${everyServers} is another user's`);
  }
  made("TMPDIR", scratch);
  opening.defer(() => fs.promises.rmdir(everyServers).catch(() => {}));
  opening.defer(() => removeTree(scratchPath));

  const workspaces = resolveLinks(join(ownFolder("data")!, "workspaces"));
  const workspace = before?.workspace ??
    (named ? resolveLinks(named) : made("XDG_DATA_HOME", () => {
      const day = new Date().toISOString().slice(0, 10);
      return fs.mkdtempSync(join(privateFolder(workspaces), `${day}-`));
    }));
  if (!named) opening.defer(() => removeIfEmpty(workspace));
  const system = await findSystem(workspace, everyServers, ownCode);
  const refuse = (problem: string): never => {
    throw new Error(
      `--workspace=${named} ${problem}. Give a folder of its own`,
    );
  };
  if (isWithin(workspace, resolveLinks(homedir()))) {
    refuse("would open the home folder to scripts");
  }
  if (
    !isWithin(workspaces, dirname(workspace)) &&
    system.ownFolders.some((folder) => isWithin(folder, workspace))
  ) refuse("lies in one of effector-serve's own folders");
  made("--workspace", () => fs.mkdirSync(workspace, { recursive: true }));
  // A folder can be closed to a script only if it is there when the script starts.
  if (shared) makeFolder(join(workspace, CALLERS_FOLDER));
  const homes = made(
    "XDG_STATE_HOME",
    () => Deno.realPathSync(privateFolder(join(ownFolder("state")!, "homes"))),
  );

  const sandboxes = await openSandboxes(system, scratch);
  opening.defer(sandboxes.close);
  const opened = opening.move();
  return {
    places: {
      scratch: scratchPath,
      workspace,
      ownFolders: system.ownFolders,
      stock: takeStock(system.python, system.path),
    },
    system,
    sandboxes,
    copyOf: skillCopies(scratch),
    guarded: (workspace) => ({
      ...workspace,
      readOnly: [
        ...workspace.readOnly,
        ...[...system.trusted, ...system.ownCode].filter((path) =>
          isWithin(workspace.folder, path)
        ),
      ],
    }),
    scratch,
    home: (name) => privateFolder(join(homes, name)),
    tmp: (name) => privateFolder(join(scratch(), `tmp-${name}`)),
    close: () => opened.disposeAsync(),
  };
}

function privateFolder(path: string): string {
  if (!infoOf(path)) Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

function made<T>(setting: string, make: () => T): T {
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
function nameScratch(): string {
  const preferred = resolveLinks(Deno.env.get("TMPDIR") || "/tmp");
  const parent = /^\/[\w./-]{1,60}$/.test(preferred) ? preferred : "/tmp";
  for (let number = Deno.uid()!;; number++) {
    const folder = join(resolveLinks(parent), `effector-${number}`);
    if (!isTaken(folder)) return join(folder, crypto.randomUUID().slice(0, 8));
  }
}

function isTaken(folder: string): boolean {
  const info = infoOf(folder);
  return info !== undefined && !(info.isDirectory && info.uid === Deno.uid());
}

function removeIfEmpty(workspace: string): void {
  const callers = join(workspace, CALLERS_FOLDER);
  const names = infoOf(callers)?.isDirectory ? fs.readdirSync(callers) : [];
  for (
    const path of [
      ...names.map((name) => join(callers, name)),
      callers,
      workspace,
    ]
  ) {
    try {
      fs.rmdirSync(path);
    } catch { /* It holds somebody's work. */ }
  }
}
