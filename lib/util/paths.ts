import {
  basename,
  dirname,
  isAbsolute,
  join,
  relative,
  resolve,
  sep,
} from "node:path";
import { readVariable } from "./environment.ts";
import { UserError } from "./user_error.ts";

/** Whether `path` is `folder` or inside it. Both must be absolute and normal. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder ||
    path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** `join` for a normal path and one name, without the cost of normalising. */
export function childPath(folder: string, name: string): string {
  return folder.endsWith(sep) ? folder + name : folder + sep + name;
}

/** A path, then each folder above it. */
export function* lineage(path: string): Generator<string> {
  for (
    let previous;
    path !== previous;
    [previous, path] = [path, dirname(path)]
  ) yield path;
}

/** Asks first, because Deno would prompt on a terminal. */
export function mayRead(path: string): boolean {
  return Deno.permissions.querySync({ name: "read", path }).state === "granted";
}

/** What is at a path, a link included, if anything is and it may be read. */
export function infoOf(path: string): Deno.FileInfo | undefined {
  try {
    return mayRead(path) ? Deno.lstatSync(path) : undefined;
  } catch {
    return undefined;
  }
}

/** Makes a path absolute. `~` stays as it is when the home folder is unknown. */
export function absolutePath(path: string): string {
  if (!/^~($|[/\\])/.test(path)) return resolve(path);
  const home = readVariable("HOME") ?? readVariable("USERPROFILE");
  return home === undefined ? path : join(home, path.slice(1));
}

/**
 * `absolutePath`, for a folder that must be found. Clients start a server without a shell, so `~` may be in it.
 *
 * @throws {UserError} if it starts with `~`, and the home folder is unknown.
 */
export function expandHome(path: string): string {
  const absolute = absolutePath(path);
  if (isAbsolute(absolute)) return absolute;
  throw new UserError(
    `Cannot tell which folder ${path} is. Start Deno with --allow-env=HOME (USERPROFILE on Windows), or write the path in full.`,
  );
}

/** The path from a folder, with `/` between its parts on every system. */
export function relativeName(folder: string, path: string): string {
  return relative(folder, path).replaceAll(sep, "/");
}

/** Resolves links in as much of an absolute path as exists and may be read. */
export function resolveLinks(path: string): string {
  if (dirname(path) === path || !mayRead(path)) return path;
  try {
    return Deno.realPathSync(path);
  } catch {
    return join(resolveLinks(dirname(path)), basename(path));
  }
}

/** Where each kind lies in the home folder, when no XDG variable moves it. */
export const USUAL_FOLDERS = {
  config: ".config",
  data: ".local/share",
  state: ".local/state",
  cache: Deno.build.os === "darwin" ? "Library/Caches" : ".cache",
};

/** This program's folder under an XDG variable, if the variables tell where that is. */
export function ownFolder(
  kind: keyof typeof USUAL_FOLDERS,
): string | undefined {
  const home = readVariable("HOME") ?? readVariable("USERPROFILE");
  // A relative path would take settings from the working directory.
  const above = [
    readVariable(`XDG_${kind.toUpperCase()}_HOME`),
    home && join(home, USUAL_FOLDERS[kind]),
  ].find((path) => path && isAbsolute(path));
  return above && join(above, "effector-serve");
}

/** A path with `/` between its parts, as it is written in a URI. */
export function encodePath(path: string): string {
  return path.toWellFormed().split("/").map(encodeURIComponent).join("/");
}

/** Gives nothing for an escape that is not UTF-8. */
export function decodePath(encoded: string): string | undefined {
  try {
    return decodeURIComponent(encoded);
  } catch {
    return undefined;
  }
}

/** Removes a folder, though a script may have taken the write bit off parts of it. */
export async function removeTree(path: string): Promise<void> {
  const remove = (): Promise<void> => Deno.remove(path, { recursive: true });
  try {
    await remove();
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return;
    await new Deno.Command("chmod", { args: ["-R", "u+rwx", path] }).output();
    await remove().catch(() => {});
  }
}

export function isWithinAny(folders: readonly string[], path: string): boolean {
  return folders.some((folder) => isWithin(folder, path));
}

/** The real paths of this program's folders, both where the XDG variables put them and where they would be without. */
export function allOwnFolders(): string[] {
  return Object.entries(USUAL_FOLDERS).flatMap(([kind, usual]) => [
    ownFolder(kind as keyof typeof USUAL_FOLDERS) ?? [],
    absolutePath(`~/${usual}/effector-serve`),
  ]).flat().map(resolveLinks);
}

/** The cheap test for "has this file changed": text that differs after a write. */
export function stampFrom({ ino, size, mtime, ctime }: Deno.FileInfo): string {
  return `${ino} ${size} ${mtime?.getTime()} ${ctime?.getTime()}`;
}

/** The stamp of the file at a path, or `undefined` if there is none. */
export function stampOf(path: string): string | undefined {
  try {
    return stampFrom(Deno.statSync(path));
  } catch (error) {
    return error instanceof Deno.errors.NotFound ? undefined : "unreadable";
  }
}
