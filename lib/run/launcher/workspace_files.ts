/**
 * The launcher's own reads and writes in a workspace. A script may be changing
 * it at the same moment, so no path is checked first and opened later.
 */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { isWithin } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import type {
  FileState,
  InputFiles,
  Located,
  Workspace,
  WorkspaceFile,
} from "../script/messages.ts";
import { isGuardedName } from "../../sandbox/guarded_names.ts";
import { fromWorkspace } from "../../sandbox/mounts_for.ts";

const { O_NOFOLLOW, O_NONBLOCK, O_RDONLY } = fs.constants;

class Refusal extends Error {}

/**
 * Runs `act` with a folder as the working directory. Deno has no `openat`, and
 * this does the same: each step is taken, then shown to have led where it should.
 */
export function inFolder<T>(
  root: string,
  parts: readonly string[],
  create: boolean,
  act: () => T,
): T {
  const before = Deno.cwd();
  try {
    let expected = "";
    for (const part of [root, ...parts]) {
      if (create && !fs.lstatSync(part, { throwIfNoEntry: false })) {
        fs.mkdirSync(part);
      }
      Deno.chdir(part);
      expected = join(expected, part);
      if (Deno.cwd() !== expected) throw new Refusal("it leads through a link");
    }
    return act();
  } finally {
    Deno.chdir(before);
  }
}

/** Closed paths above the workspace do not close it. */
export function isClosed({ folder, closed }: Workspace, path: string): boolean {
  return closed.some((item) => isWithin(item, path) && !isWithin(item, folder));
}

export function isReadOnly({ readOnly }: Workspace, path: string): boolean {
  return readOnly.some((item) => isWithin(item, path));
}

/** Scripts print absolute paths, so one that leads into the workspace is taken too. */
export function partsOf(workspace: Workspace, path: string): string[] {
  const { folder } = workspace;
  const full = fromWorkspace(folder, path);
  if (
    !isWithin(folder, full) || isClosed(workspace, full) ||
    !isAbsolute(path) && path.split("/").includes("..")
  ) throw new Refusal("it is not in the workspace");
  return relative(folder, full).split(sep).filter(Boolean);
}

/** Gives the cause with none of the server's paths. */
export function explaining<T>(path: string, verb: string, act: () => T): T {
  try {
    return act();
  } catch (error) {
    const { code, name, message } = error as Error & { code?: string };
    const cause = error instanceof Refusal
      ? message
      : code === "ELOOP"
      ? "it is a link"
      : code === "ENOENT"
      ? "there is no such file"
      : code === "EACCES"
      ? "its permissions do not allow that"
      : code === "EISDIR" || code === "ENXIO"
      ? "it is not a plain file"
      : code === "ENOTDIR"
      ? "a file is in the place of its folder"
      : code === "ENOSPC"
      ? "the disk is full"
      : code ?? name;
    throw new Error(`${quote(path)} cannot be ${verb}: ${cause}`);
  }
}

function writablePartsOf(workspace: Workspace, path: string): string[] {
  const parts = partsOf(workspace, path);
  if (parts.length === 0 || path.endsWith("/")) {
    throw new Refusal("it names a folder");
  }
  const full = join(workspace.folder, ...parts);
  if (parts.some(isGuardedName) || isReadOnly(workspace, full)) {
    throw new Refusal("it is read-only to scripts");
  }
  return parts;
}

/** Every path is judged before the first is written. */
export function writeFiles(
  workspace: Workspace,
  files: InputFiles,
): WorkspaceFile[] {
  makeFolder(workspace.folder);
  const located = Object.entries(files).map(([path, content]) => ({
    path,
    parts: explaining(path, "written", () => writablePartsOf(workspace, path)),
    bytes: typeof content === "string"
      ? Buffer.from(content)
      : Buffer.from(content.base64, "base64"),
  }));
  // Deepest first, so that one file's folder is seen to be in the way of another.
  const deepestFirst = located.toSorted((a, b) =>
    b.parts.length - a.parts.length
  );
  for (const { path, parts } of deepestFirst) {
    explaining(path, "written", () => makeWayFor(workspace.folder, parts));
  }
  return located.map(({ path, parts, bytes }) =>
    explaining(
      path,
      "written",
      () => writeFile(workspace.folder, parts, [bytes]),
    )
  );
}

/** A transfer opens the file again, in the same way. This lets it be refused before it begins. */
export function locateFile(
  workspace: Workspace,
  path: string,
  writes: boolean,
): Located {
  const { folder } = workspace;
  makeFolder(folder);
  return explaining(path, writes ? "written" : "read", () => {
    const parts = (writes ? writablePartsOf : partsOf)(workspace, path);
    if (!writes) {
      return { folder, parts, found: withPlainFile(folder, parts, (it) => it) };
    }
    makeWayFor(folder, parts);
    return { folder, parts };
  });
}

/** Makes a file's folders, and throws if the file could not be written there. */
function makeWayFor(folder: string, parts: readonly string[]): void {
  inFolder(folder, parts.slice(0, -1), true, () => replaceable(parts.at(-1)!));
}

/** The file of this name in the working directory, if there is one. */
function replaceable(name: string): fs.Stats | undefined {
  const old = fs.lstatSync(name, { throwIfNoEntry: false });
  if (old && !old.isFile()) throw new Refusal("it is not a plain file");
  if (old) fs.accessSync(name, fs.constants.W_OK);
  return old;
}

/** The old file stays whole until the new one is. */
export function writeFile(
  folder: string,
  parts: readonly string[],
  chunks: Iterable<Uint8Array>,
): WorkspaceFile {
  return inFolder(folder, parts.slice(0, -1), true, () => {
    const name = parts.at(-1)!;
    const old = replaceable(name);
    const draft = `.draft-${crypto.randomUUID()}`;
    try {
      const descriptor = fs.openSync(draft, "wx");
      try {
        if (old) fs.fchmodSync(descriptor, old.mode & 0o777);
        for (const chunk of chunks) fs.writeFileSync(descriptor, chunk);
      } finally {
        fs.closeSync(descriptor);
      }
      fs.renameSync(draft, name);
    } catch (error) {
      fs.rmSync(draft, { force: true });
      throw error;
    }
    return { path: parts.join("/"), ...stateFrom(fs.lstatSync(name)) };
  });
}

export function withPlainFile<T>(
  folder: string,
  parts: readonly string[],
  act: (state: FileState, descriptor: number) => T,
): T {
  // Without O_NONBLOCK, a named pipe would hold the launcher for ever.
  const descriptor = inFolder(
    folder,
    parts.slice(0, -1),
    false,
    () => fs.openSync(parts.at(-1) ?? ".", O_RDONLY | O_NOFOLLOW | O_NONBLOCK),
  );
  try {
    const stats = fs.fstatSync(descriptor);
    if (!stats.isFile()) throw new Refusal("it is not a plain file");
    return act(stateFrom(stats), descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** A file above `maxBytes` comes with no content. */
export function readPlainFile(
  folder: string,
  parts: readonly string[],
  maxBytes: number,
): FileState & { content?: Buffer } {
  return withPlainFile(folder, parts, (state, descriptor) => {
    if (state.bytes > maxBytes) return state;
    const room = Buffer.alloc(state.bytes);
    const read = fs.readSync(descriptor, room, 0, room.length, 0);
    return { ...state, content: room.subarray(0, read) };
  });
}

/** Gives nothing for a file that has gone. */
export function stateOf(
  folder: string,
  parts: readonly string[],
): FileState | undefined {
  try {
    const stat = (): fs.Stats => fs.lstatSync(parts.at(-1)!);
    return stateFrom(inFolder(folder, parts.slice(0, -1), false, stat));
  } catch {
    return undefined;
  }
}

function stateFrom({ ino, size, mtimeMs, ctimeMs }: fs.Stats): FileState {
  const version = createHash("sha256")
    .update([ino, size, mtimeMs, ctimeMs].join()).digest("base64url");
  return { bytes: size, version: version.slice(0, 8) };
}

/** Makes a folder at a real path, through no link. */
export function makeFolder(folder: string): void {
  if (fs.existsSync(folder) && Deno.realPathSync(folder) === folder) return;
  explaining(".", "used", () => {
    inFolder(sep, folder.split(sep).filter(Boolean), true, () => {});
  });
}
