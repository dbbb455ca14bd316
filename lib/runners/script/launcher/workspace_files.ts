/**
 * The launcher's own reads and writes in a workspace. A script may be changing
 * it at the same moment, so no path is checked first and opened later.
 */

import { Buffer } from "node:buffer";
import fs from "node:fs";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { formatBytes, LIMITS } from "../../../util/limits.ts";
import { childPath, isWithin } from "../../../util/paths.ts";
import { compareText, quote } from "../../../util/text.ts";
import type {
  InputFiles,
  Operations,
  Reading,
  Workspace,
} from "../messages.ts";
import { isSettingsPath } from "./settings_files.ts";

const { O_CREAT, O_NOFOLLOW, O_NONBLOCK, O_RDONLY, O_WRONLY } = fs.constants;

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

function withFile<T>(
  { folder }: Workspace,
  parts: readonly string[],
  flags: number,
  act: (descriptor: number, size: number) => T,
): T {
  // Without O_NONBLOCK, a named pipe would hold the launcher for ever.
  const descriptor = inFolder(
    folder,
    parts.slice(0, -1),
    (flags & O_CREAT) !== 0,
    () => fs.openSync(parts.at(-1) ?? ".", flags | O_NOFOLLOW | O_NONBLOCK),
  );
  try {
    const stats = fs.fstatSync(descriptor);
    if (!stats.isFile()) throw new Refusal("it is not a plain file");
    return act(descriptor, stats.size);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Closed paths above the workspace do not close it. */
export function isClosed({ folder, closed }: Workspace, path: string): boolean {
  return closed.some((item) => isWithin(item, path) && !isWithin(item, folder));
}

/** Scripts print absolute paths, so one inside the workspace is taken too. */
function partsOf(workspace: Workspace, path: string): string[] {
  const full = resolve(workspace.folder, path);
  if (
    !isWithin(workspace.folder, full) || isClosed(workspace, full) ||
    !isAbsolute(path) && path.split("/").includes("..")
  ) throw new Refusal("it is not in the workspace");
  return relative(workspace.folder, full).split(sep).filter(Boolean);
}

/** Gives the cause with none of the server's paths. */
function explaining<T>(path: string, verb: string, act: () => T): T {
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
      : code ?? name;
    throw new Error(`${quote(path)} cannot be ${verb}: ${cause}`);
  }
}

/** Every path is judged before the first is written. */
export function writeFiles(workspace: Workspace, files: InputFiles): void {
  const judged = Object.entries(files).map(([path, content]) =>
    explaining(path, "written", () => {
      const parts = partsOf(workspace, path);
      if (parts.length === 0 || path.endsWith("/")) {
        throw new Refusal("it names a folder");
      }
      const full = join(workspace.folder, ...parts);
      if (
        isSettingsPath(parts) ||
        workspace.readOnly.some((item) => isWithin(item, full))
      ) throw new Refusal("it is read-only to scripts");
      const bytes = typeof content === "string"
        ? Buffer.from(content)
        : Buffer.from(content.base64, "base64");
      return { path, parts, bytes };
    })
  );
  for (const { path, parts, bytes } of judged) {
    explaining(path, "written", () => writeFile(workspace, parts, bytes));
  }
}

export function writeFile(
  workspace: Workspace,
  parts: readonly string[],
  bytes: Uint8Array,
): void {
  withFile(workspace, parts, O_WRONLY | O_CREAT, (descriptor) => {
    fs.ftruncateSync(descriptor);
    fs.writeFileSync(descriptor, bytes);
  });
}

export function readFile(
  workspace: Workspace,
  parts: readonly string[],
  maxBytes: number,
): Buffer {
  return withFile(workspace, parts, O_RDONLY, (descriptor, size) => {
    if (size > maxBytes) {
      throw new Refusal(
        `it passes the limit of ${formatBytes(maxBytes)} for one file`,
      );
    }
    const bytes = Buffer.alloc(size);
    return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, size, 0));
  });
}

export function readWorkspace(
  { workspace, path, offset, limit }: Parameters<Operations["read"]>[0],
): Reading {
  const { folder } = workspace;
  const entriesOf = (parts: readonly string[]): fs.Dirent[] =>
    inFolder(
      folder,
      parts,
      false,
      () => fs.readdirSync(".", { withFileTypes: true }),
    ).sort((a, b) => compareText(a.name, b.name));

  function list(parts: readonly string[]): string[] {
    const above = join(folder, ...parts);
    const prefix = parts.map((part) => `${part}/`).join("");
    return entriesOf(parts).flatMap((entry) => {
      if (isClosed(workspace, childPath(above, entry.name))) return [];
      if (entry.isFile()) return prefix + entry.name;
      if (!entry.isDirectory() || entry.name === ".git") return [];
      try {
        return parts.length < LIMITS.nesting
          ? list([...parts, entry.name])
          : [];
      } catch {
        return [];
      }
    });
  }

  makeFolder(folder);
  return explaining(path, "read", () => {
    const parts = partsOf(workspace, path);
    if (
      !fs.lstatSync(join(folder, ...parts), { throwIfNoEntry: false })
        ?.isDirectory()
    ) {
      const bytes = readFile(workspace, parts, LIMITS.fileBytes);
      return { base64: bytes.toString("base64") };
    }
    const files = list(parts);
    return { files: files.slice(offset, offset + limit), total: files.length };
  });
}

/** Makes a folder at a real path, through no link. */
export function makeFolder(folder: string): void {
  if (fs.existsSync(folder) && Deno.realPathSync(folder) === folder) return;
  explaining(".", "used", () => {
    inFolder(sep, folder.split(sep).filter(Boolean), true, () => {});
  });
}
