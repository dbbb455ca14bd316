/**
 * The record of saves, from which they are taken back. Each save has a folder in
 * `saves` under the state folder, with `save.json` and the files that it replaced.
 */

import { Buffer } from "node:buffer";
import { basename, dirname, join } from "node:path";
import { parseJson } from "../util/json.ts";
import { formatBytes, LIMITS } from "../util/limits.ts";
import { pace } from "../util/pace.ts";
import {
  infoOf,
  lineage,
  ownFolder,
  removeTree,
  resolveLinks,
} from "../util/paths.ts";
import {
  copyRegularFile,
  fileStateAt,
  hashRegularFile,
  inFolder,
  removeFile,
  walkFiles,
  withFileError,
  writeRegularFile,
} from "./safe_files.ts";
import fs, { existsSync } from "node:fs";

export interface PlannedWrite {
  readonly source: string;
  readonly target: string;
  readonly project: string;
  /** Of the new content. */
  readonly sha256: string;
  readonly replaces: boolean;
}

export interface Save {
  /** Holds the old version of the file at each index, under that number. */
  readonly folder: string;
  readonly time: string;
  readonly writes: readonly PlannedWrite[];
  /** The folders that the save made. */
  readonly newFolders: readonly string[];
}

export interface UndoneFile {
  readonly path: string;
  readonly outcome: "restored" | "removed" | "left";
  /** Where the old version of a file that was left still lies. */
  readonly oldVersion?: string;
}

function savesFolder(): string {
  return resolveLinks(join(ownFolder("state")!, "saves"));
}

/** The folders of all saves, the newest first. */
function saveFolders(): string[] {
  const names = existsSync(savesFolder()) ? fs.readdirSync(savesFolder()) : [];
  return names.sort().reverse().map((name) => join(savesFolder(), name));
}

/** The saves that have not been taken back, the newest first. */
export function listSaves(): Save[] {
  return saveFolders().flatMap((folder) => {
    const file = join(folder, "save.json");
    const save = existsSync(file) && parseJson(Deno.readTextFileSync(file));
    return save ? { ...save as Save, folder } : [];
  });
}

/** Keeps the old versions first, so that even a save that is killed halfway can be taken back. */
export async function writeUndoably(
  writes: readonly PlannedWrite[],
): Promise<void> {
  if (writes.length === 0) return;
  const oldBytes = writes.reduce(
    (sum, { target }) => sum + (fileStateAt(target)?.bytes ?? 0),
    0,
  );
  if (oldBytes > LIMITS.undoBytes) {
    throw new Error(
      `the files that it replaces pass the limit of ${
        formatBytes(LIMITS.undoBytes)
      } that undo can keep`,
    );
  }
  const time = new Date().toISOString();
  const folders = new Set(writes.flatMap(({ target }) => [
    ...lineage(dirname(target)),
  ]));
  const save: Save = {
    folder: join(savesFolder(), `${time}-${crypto.randomUUID().slice(0, 8)}`),
    time,
    writes,
    newFolders: [...folders].filter((folder) => !infoOf(folder)),
  };
  Deno.mkdirSync(save.folder, { recursive: true, mode: 0o700 });
  async function copy(from: string, to: string, shown: string): Promise<void> {
    await pace();
    await withFileError(shown, "saved", () => copyRegularFile(from, to));
  }
  try {
    for (const [index, { target, replaces }] of writes.entries()) {
      if (replaces) await copy(target, join(save.folder, `${index}`), target);
    }
    const record = Buffer.from(JSON.stringify(save));
    writeRegularFile(join(save.folder, "save.json"), record);
    for (const { source, target } of writes) await copy(source, target, target);
  } catch (error) {
    await undoSave(save);
    await removeTree(save.folder);
    throw error;
  }
  await forgetOldSaves();
}

async function forgetOldSaves(): Promise<void> {
  let bytes = 0;
  for (const [index, folder] of saveFolders().entries()) {
    const oldVersions = await walkFiles(folder, (_, name) => name.includes("."))
      .catch(() => []);
    for (const file of oldVersions) bytes += infoOf(file)?.size ?? 0;
    if (index >= LIMITS.saves || bytes > LIMITS.undoBytes) {
      await removeTree(folder);
    }
  }
}

/** Takes back each file that is still as the save wrote it. */
export async function undoSave(save: Save): Promise<UndoneFile[]> {
  const undone: UndoneFile[] = [];
  for (const [index, { target, sha256, replaces }] of save.writes.entries()) {
    const oldVersion = replaces ? join(save.folder, `${index}`) : undefined;
    const present = await hashRegularFile(target);
    if (present === sha256) {
      if (oldVersion) await copyRegularFile(oldVersion, target);
      else removeFile(target);
    }
    const before = oldVersion && await hashRegularFile(oldVersion);
    undone.push(
      present === sha256 || present === before
        ? { path: target, outcome: replaces ? "restored" : "removed" }
        : { path: target, outcome: "left", oldVersion },
    );
  }
  for (const folder of save.newFolders.toSorted().reverse()) {
    try {
      inFolder(dirname(folder), () => fs.rmdirSync(basename(folder)));
    } catch { /* It holds other files by now, or is gone. */ }
  }
  if (undone.some(({ oldVersion }) => oldVersion)) {
    fs.rmSync(join(save.folder, "save.json"), { force: true });
  } else await removeTree(save.folder);
  return undone;
}
