/** A skill's supporting files. Listing and reading obey the same rules. */

import { basename, dirname, join, relative, sep } from "node:path";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { memoize } from "../../util/memoize.ts";
import {
  childPath,
  isWithin,
  lineage,
  resolveLinks,
} from "../../util/paths.ts";
import { compareText, quote } from "../../util/text.ts";
import { diskReason } from "../diagnostic.ts";
import {
  isDocumentName,
  isManifestName,
  isPackagesName,
  looksLikeManifest,
} from "../file_names.ts";
import type { Library, Skill } from "../skill.ts";

/** A file that cannot be served. The message holds no path of the server's. */
export class FileError extends Error {}

/** The path by which a skill's instructions are asked for. */
export const DOCUMENT = "SKILL.md";

/** The whole library, and which of its skills' content the caller may read. */
export interface FileAccess {
  readonly library: Library;
  isVisible(skill: Skill): boolean;
}

const byRealPath = memoize((library: Library) =>
  Map.groupBy(
    library.skills.flatMap((skill) => {
      const { realFolder, realDocument, loose } = skill.location;
      return [loose ? undefined : realFolder, realDocument].flatMap((path) =>
        path ? [{ path, skill }] : []
      );
    }),
    ({ path }) => path,
  )
);

/** The paths of a skill's files other than SKILL.md, sorted within each folder. */
export function* listFiles(
  access: FileAccess,
  skill: Skill,
): Generator<string> {
  const { folder, realFolder, loose } = skill.location;
  const store = storeOf(skill);
  /** Behind a link to a folder, nothing is known of where a file really is. */
  function* walk(
    parts: readonly string[],
    behindLink: boolean,
  ): Generator<string> {
    const entries = entriesOf(parts.reduce(childPath, folder)) ?? [];
    const real = parts.reduce(childPath, realFolder);
    if (
      parts.length > LIMITS.folderDepth ||
      isClosedFolder(access, skill, real, () => entries)
    ) return;
    for (const { name, isFile, isDirectory, isSymlink } of entries) {
      const path = [...parts, name];
      if (
        isPrivate(name) || name.includes("\\") ||
        (parts.length === 0 && isDocumentName(name))
      ) continue;
      if (isDirectory) yield* walk(path, behindLink);
      else if (
        isSymlink || behindLink
          ? isServable(access, skill, path)
          : isFile && !isClosedFile(access, skill, childPath(real, name))
      ) {
        yield path.join("/");
      } else if (
        store && isSymlink && !behindLink &&
        isWithin(store, resolveLinks(join(folder, ...path)))
      ) {
        yield* walk(path, true);
      }
    }
  }
  if (!loose) yield* walk([], false);
}

/** A file that may be served. */
export interface SkillFile {
  /** The path from the skill's folder, with `/` between its parts. */
  readonly path: string;
  /** The absolute path. */
  readonly file: string;
}

/** The file at exactly this path in the skill's folder, if it may be served. */
export function ownFile(
  access: FileAccess,
  skill: Skill,
  path: string,
): SkillFile | undefined {
  const parts = splitPath(path);
  const { document, folder } = skill.location;
  if (parts?.join() === DOCUMENT) {
    return document === undefined
      ? undefined
      : { path: DOCUMENT, file: document };
  }
  return parts && isServable(access, skill, parts)
    ? { path: parts.join("/"), file: join(folder, ...parts) }
    : undefined;
}

/** @throws {FileError} if the file is missing, private or too large. */
export function readFile(
  access: FileAccess,
  skill: Skill,
  path: string,
): Uint8Array {
  return readFound(skill, path, ownFile(access, skill, path));
}

/** Reads the file that a search for `path` found, or says that there is none. */
export function readFound(
  skill: Skill,
  path: string,
  found: SkillFile | undefined,
): Uint8Array {
  const file = found?.file;
  // A missing file and a private one get the same answer, so that the answer
  // gives nothing away.
  if (file === undefined) {
    throw new FileError(
      `${skill.name} has no file ${quote(path)} that may be read.`,
    );
  }
  try {
    if (Deno.statSync(file).size <= LIMITS.fileBytes) {
      return Deno.readFileSync(file);
    }
  } catch (error) {
    throw new FileError(`${quote(path)} cannot be read: ${diskReason(error)}.`);
  }
  throw new FileError(
    `${quote(path)} passes the limit of ${
      formatBytes(LIMITS.fileBytes)
    } for one file.`,
  );
}

/** The real paths of the skills inside this one that must stay unseen. */
export function closedPaths(access: FileAccess, skill: Skill): string[] {
  function below(folder: string, real: string): string[] {
    const entries = entriesOf(folder) ?? [];
    if (isClosedFolder(access, skill, real, () => entries)) return [real];
    return entries.flatMap(({ name, isDirectory }) => {
      const path = childPath(real, name);
      if (!isDirectory) return isClosedFile(access, skill, path) ? [path] : [];
      return isPackagesName(name) ? [] : below(childPath(folder, name), path);
    });
  }
  return below(skill.location.folder, skill.location.realFolder);
}

/** The names in a relative path, or `undefined` if it is absolute. */
function splitPath(path: string): string[] | undefined {
  return /^[/\\]/.test(path)
    ? undefined
    : path.split(/[/\\]/).filter((part) => part !== "" && part !== ".");
}

/**
 * Dotfiles and packages are never served. This also refuses `..`, which starts
 * with a dot.
 */
function isPrivate(name: string): boolean {
  return name.startsWith(".") || name.toLowerCase() === "node_modules";
}

/**
 * Nix, Stow and Kubernetes install a skill as links into one folder. That is the
 * folder of the real SKILL.md, where this is not the skill's own.
 */
function storeOf(
  { location: { realDocument, realFolder } }: Skill,
): string | undefined {
  return realDocument && isDocumentName(basename(realDocument)) &&
      dirname(realDocument) !== realFolder
    ? dirname(realDocument)
    : undefined;
}

/** Judges the path as written, and again as it really is. */
function isServable(
  access: FileAccess,
  skill: Skill,
  parts: readonly string[],
): boolean {
  const { folder, realFolder, realDocument = "", loose } = skill.location;
  if (loose || parts.some(isPrivate)) return false;
  const real = realFile(join(folder, parts.join(sep)));
  if (real === undefined) return false;
  const store = storeOf(skill);
  return isOpenBelow(access, skill, realFolder, real) ||
    (store !== undefined && !isClosedFile(access, skill, realDocument) &&
      isOpenBelow(access, skill, store, real));
}

/** The real path of a regular file, or `undefined` for anything else. */
export function realFile(path: string): string | undefined {
  try {
    return Deno.statSync(path).isFile ? Deno.realPathSync(path) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Whether a real file lies in `base`, with nothing private and no closed skill
 * on the way to it.
 */
export function isOpenBelow(
  access: FileAccess,
  skill: Skill,
  base: string,
  real: string,
  { withBase = false } = {},
): boolean {
  return isWithin(base, real) &&
    !relative(base, real).split(sep).some(isPrivate) &&
    !isClosedFile(access, skill, real) &&
    !lineage(dirname(real)).some((folder) =>
      isWithin(base, folder) && (withBase || folder !== base) &&
      isClosedFolder(
        access,
        skill,
        folder,
        () => entriesOf(asFound(skill, folder)),
      )
    );
}

/**
 * Deno's --allow-read compares paths as text, so a folder is read by way of the
 * served one.
 */
function asFound(
  { location: { folder, realFolder, root } }: Skill,
  real: string,
): string {
  const [found, actual] = isWithin(realFolder, real)
    ? [folder, realFolder]
    : [root, resolveLinks(root)];
  return isWithin(actual, real) ? join(found, relative(actual, real)) : real;
}

/** The entries of a folder, or `undefined` if it cannot be read. */
function entriesOf(folder: string): Deno.DirEntry[] | undefined {
  try {
    return [...Deno.readDirSync(folder)].sort((a, b) =>
      compareText(a.name, b.name)
    );
  } catch {
    return undefined;
  }
}

function otherOwners(
  { library }: FileAccess,
  { location }: Skill,
  real: string,
): Skill[] {
  return (byRealPath(library.whole).get(real) ?? []).map(({ skill }) => skill)
    .filter((owner) => owner.location !== location);
}

function isClosedFile(access: FileAccess, skill: Skill, real: string): boolean {
  return access.library.unserved.has(real) ||
    !otherOwners(access, skill, real).every(access.isVisible);
}

/**
 * Another skill's folder is closed unless the skill is known to be visible: it
 * may not have loaded.
 */
function isClosedFolder(
  access: FileAccess,
  skill: Skill,
  real: string,
  entries: () => readonly Deno.DirEntry[] | undefined,
): boolean {
  if (real === skill.location.realFolder && !skill.location.loose) return false;
  const owners = otherOwners(access, skill, real);
  if (owners.length > 0) return !owners.every(access.isVisible);
  return entries()?.some(({ name }) =>
    isDocumentName(name) || isManifestName(name) || looksLikeManifest(name)
  ) ?? true;
}
