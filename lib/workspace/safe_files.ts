/**
 * Reads and writes regular files without following links. A script may swap any
 * part of a path for a link at any moment, so no path is checked first and opened
 * later. Every path here is absolute and real.
 */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { diskAt } from "../sandbox/run_limits.ts";
import { pace } from "../util/pace.ts";
import { childPath } from "../util/paths.ts";
import { compareText, quote } from "../util/text.ts";

const { O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;

/** The message is a cause that holds none of the server's paths. */
export class FileRefusal extends Error {}

export interface FileState {
  readonly bytes: number;
  /** Changes whenever the file does. */
  readonly version: string;
}

const CAUSES: Readonly<Record<string, string>> = {
  ELOOP: "it is a link",
  ENOENT: "there is no such file",
  EACCES: "its permissions do not allow that",
  EISDIR: "it is not a plain file",
  ENXIO: "it is not a plain file",
  ENOTDIR: "a file is in the place of its folder",
  EEXIST: "it leads through a link",
  ENOSPC: "the disk is full",
};

/** Why a file could not be used, in words that a remote caller may see. */
export function causeOfFileError(error: unknown): string {
  if (error instanceof FileRefusal) return error.message;
  const { code, name } = error as Error & { code?: string };
  return CAUSES[code ?? ""] ?? code ?? name;
}

/** Runs `act`, and words its failure as `"NAME" cannot be VERB: CAUSE`. */
export async function withFileError<T>(
  name: string,
  verb: string,
  act: () => T | Promise<T>,
): Promise<T> {
  try {
    return await act();
  } catch (error) {
    throw new Error(
      `${quote(name)} cannot be ${verb}: ${causeOfFileError(error)}`,
    );
  }
}

/**
 * Runs `act` with a folder as the working directory, once it is certain that no
 * link led there. Deno has no `openat`, and this takes its place.
 */
export function inFolder<T>(folder: string, act: () => T): T {
  const before = Deno.cwd();
  try {
    Deno.chdir(folder);
    if (Deno.cwd() !== folder) throw new FileRefusal("it leads through a link");
    return act();
  } finally {
    Deno.chdir(before);
  }
}

/** Makes a folder, and those above it. */
export function makeFolder(folder: string): void {
  if (!fs.existsSync(folder)) {
    makeFolder(dirname(folder));
    inFolder(dirname(folder), () => fs.mkdirSync(basename(folder)));
  }
  inFolder(folder, () => {});
}

function lstatInFolder(path: string): fs.Stats | undefined {
  return inFolder(
    dirname(path),
    () => fs.lstatSync(basename(path), { throwIfNoEntry: false }),
  );
}

/** What is at a path, or nothing if it is missing or lies behind a link. */
export function statWithoutLinks(path: string): fs.Stats | undefined {
  try {
    return lstatInFolder(path);
  } catch {
    return undefined;
  }
}

/** The state of a regular file, or nothing for anything else. */
export function fileStateAt(path: string): FileState | undefined {
  const stats = statWithoutLinks(path);
  return stats?.isFile() ? fileStateFrom(stats) : undefined;
}

function fileStateFrom({ ino, size, mtimeMs, ctimeMs }: fs.Stats): FileState {
  const version = createHash("sha256")
    .update([ino, size, mtimeMs, ctimeMs].join()).digest("base64url");
  return { bytes: size, version: version.slice(0, 8) };
}

export interface OpenFile extends Disposable {
  readonly state: FileState;
  readonly mode: number;
  /** Reads on into `room`, and returns the part that was filled. */
  read(room: Buffer): Buffer;
}

export function openRegularFile(path: string): OpenFile {
  // Without O_NONBLOCK, opening a named pipe would wait for ever.
  const descriptor = inFolder(
    dirname(path),
    () => fs.openSync(basename(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK),
  );
  const stats = fs.fstatSync(descriptor);
  if (!stats.isFile()) {
    fs.closeSync(descriptor);
    throw new FileRefusal("it is not a plain file");
  }
  return {
    state: fileStateFrom(stats),
    mode: stats.mode & 0o777,
    read: (room) =>
      room.subarray(0, fs.readSync(descriptor, room, 0, room.length, null)),
    [Symbol.dispose]: () => fs.closeSync(descriptor),
  };
}

/** A file above `maxBytes` comes with no content. */
export function readRegularFile(
  path: string,
  maxBytes: number,
): FileState & { content?: Buffer } {
  using file = openRegularFile(path);
  const { state } = file;
  if (state.bytes > maxBytes) return state;
  return { ...state, content: file.read(Buffer.alloc(state.bytes)) };
}

/** A file under a temporary name. Disposing of it before `commit` leaves the old file as it was. */
export interface DraftFile extends Disposable {
  write(bytes: Uint8Array): void;
  commit(): FileState;
}

/** Starts the name of each draft of this process, so that those of a killed one can be found. */
export const DRAFT_PREFIX = `.draft-${crypto.randomUUID().slice(0, 8)}-`;
let drafts = 0;

/** @param mode For a new file. One that is replaced keeps its own. */
export function createDraft(path: string, mode = 0o666): DraftFile {
  const [folder, name] = [dirname(path), basename(path)];
  const draft = DRAFT_PREFIX + drafts++;
  const old = prepareToWrite(path);
  const descriptor = inFolder(folder, () => fs.openSync(draft, "wx", mode));
  if (old) fs.fchmodSync(descriptor, old.mode & 0o777);
  let isCommitted = false;
  return {
    write: (bytes) => fs.writeFileSync(descriptor, bytes),
    commit() {
      inFolder(folder, () => fs.renameSync(draft, name));
      isCommitted = true;
      return fileStateFrom(fs.fstatSync(descriptor));
    },
    [Symbol.dispose]() {
      fs.closeSync(descriptor);
      if (!isCommitted && statWithoutLinks(join(folder, draft))) {
        removeFile(join(folder, draft));
      }
    },
  };
}

/** Makes a file's folders, and returns the old file. Throws if it may not be replaced. */
export function prepareToWrite(path: string): fs.Stats | undefined {
  makeFolder(dirname(path));
  const old = lstatInFolder(path);
  if (old && !old.isFile()) throw new FileRefusal("it is not a plain file");
  if (old) fs.accessSync(path, fs.constants.W_OK);
  return old;
}

export function writeRegularFile(path: string, bytes: Uint8Array): FileState {
  using draft = createDraft(path);
  draft.write(bytes);
  return draft.commit();
}

export function removeFile(path: string): void {
  inFolder(dirname(path), () => fs.unlinkSync(basename(path)));
}

/** Bulk data must leave the free space that runs must leave. */
export function checkFreeSpace(path: string, bytes: number): void {
  const disk = diskAt(dirname(path));
  if (disk && disk.free - bytes < disk.floor) {
    throw new FileRefusal("the disk is full");
  }
}

const chunk = Buffer.alloc(1 << 20);

/** It stops at the size that the file had, since a script may be making it grow. */
async function forEachChunk(
  file: OpenFile,
  use: (bytes: Buffer) => void,
): Promise<void> {
  for (let left = file.state.bytes; left > 0; await pace()) {
    const bytes = file.read(chunk);
    if (bytes.length === 0) return;
    use(bytes);
    left -= bytes.length;
  }
}

/**
 * The one way in which a file crosses between a project, the workspace and an
 * isolated folder. It never links, since a write would then change both.
 */
export async function copyRegularFile(
  from: string,
  to: string,
): Promise<{ source: FileState; copy: FileState }> {
  using source = openRegularFile(from);
  using draft = createDraft(to, source.mode | 0o600);
  checkFreeSpace(to, source.state.bytes);
  await forEachChunk(source, draft.write);
  return { source: source.state, copy: draft.commit() };
}

/** The SHA-256 of a regular file, or nothing if there is none at the path. */
export async function hashRegularFile(
  path: string,
): Promise<string | undefined> {
  if (!fileStateAt(path)) return undefined;
  using file = openRegularFile(path);
  const hash = createHash("sha256");
  await forEachChunk(file, (bytes) => hash.update(bytes));
  return hash.digest("hex");
}

/** The regular files under a folder, in order. A folder inside it that cannot be listed is passed over. */
export async function walkFiles(
  top: string,
  isSkipped: (path: string, name: string) => boolean = () => false,
): Promise<string[]> {
  const files: string[] = [];
  async function visit(folder: string): Promise<void> {
    await pace();
    const entries = inFolder(folder, () => [...Deno.readDirSync(".")]);
    entries.sort((a, b) => compareText(a.name, b.name));
    for (const { name, isFile, isDirectory } of entries) {
      const path = childPath(folder, name);
      if (isSkipped(path, name)) continue;
      if (isFile) files.push(path);
      else if (isDirectory) await visit(path).catch(() => {});
    }
  }
  await visit(top);
  return files;
}
