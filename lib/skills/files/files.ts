/** A skill's supporting files. Listing and reading obey the same rules. */

import { join, relative, sep } from "node:path";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { memoize } from "../../util/memoize.ts";
import { childPath, isWithin } from "../../util/paths.ts";
import { compareText, quote } from "../../util/text.ts";
import { diskReason } from "../diagnostic.ts";
import {
  isDocumentName,
  isManifestName,
  looksLikeManifest,
} from "../file_names.ts";
import type { Library, Skill } from "../skill.ts";

/** A file that cannot be served. The message holds no path of the server's. */
export class FileError extends Error {}

/** The path by which a skill's instructions are asked for. */
export const DOCUMENT = "SKILL.md";

/** Which of a library's skills may be shown through a folder that holds them. */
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

/** The paths of a skill's files but SKILL.md, sorted within each folder. */
export function* listFiles(
  access: FileAccess,
  skill: Skill,
): Generator<string> {
  function* walk(parts: readonly string[]): Generator<string> {
    const entries = entriesOf(skill, parts);
    if (
      parts.length > LIMITS.folderDepth ||
      isClosedFolder(access, skill, parts, entries)
    ) return;
    for (const { name, isFile, isDirectory, isSymlink } of entries) {
      const path = [...parts, name];
      if (
        isPrivate(name) || name.includes("\\") ||
        (parts.length === 0 && isDocumentName(name))
      ) continue;
      if (isDirectory) yield* walk(path);
      else if (
        isSymlink
          ? isServable(access, skill, path)
          : isFile && !isClosedFile(access, skill, path)
      ) yield path.join("/");
    }
  }
  if (!skill.location.loose) yield* walk([]);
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
  const file = ownFile(access, skill, path)?.file;
  // One answer for every cause, so that it tells nothing of what is hidden.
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
export function closedPaths(
  access: FileAccess,
  skill: Skill,
  parts: readonly string[] = [],
): string[] {
  const entries = entriesOf(skill, parts);
  const real = (path: readonly string[]): string =>
    join(skill.location.realFolder, ...path);
  if (isClosedFolder(access, skill, parts, entries)) return [real(parts)];
  return entries.flatMap(({ name, isDirectory }) => {
    const path = [...parts, name];
    if (isDirectory) {
      return name === "node_modules" ? [] : closedPaths(access, skill, path);
    }
    return isClosedFile(access, skill, path) ? [real(path)] : [];
  });
}

/** The names in a relative path, or `undefined` if it is absolute. */
function splitPath(path: string): string[] | undefined {
  return /^[/\\]/.test(path)
    ? undefined
    : path.split(/[/\\]/).filter((part) => part !== "" && part !== ".");
}

/** `..` starts with a dot too. */
function isPrivate(name: string): boolean {
  return name.startsWith(".") || name.toLowerCase() === "node_modules";
}

/** Judges the path as written, and again as it really is. */
function isServable(
  access: FileAccess,
  skill: Skill,
  parts: readonly string[],
): boolean {
  const { folder, realFolder, loose } = skill.location;
  if (loose || parts.some(isPrivate)) return false;
  let real: string;
  try {
    const path = join(folder, parts.join(sep));
    real = Deno.realPathSync(path);
    if (!isWithin(realFolder, real) || !Deno.statSync(path).isFile) {
      return false;
    }
  } catch {
    return false;
  }
  const realParts = relative(realFolder, real).split(sep);
  const above = realParts.map((_, depth) => realParts.slice(0, depth)).slice(1);
  return !realParts.some(isPrivate) &&
    !isClosedFile(access, skill, realParts) &&
    !above.some((path) =>
      isClosedFolder(access, skill, path, entriesOf(skill, path))
    );
}

function entriesOf(
  { location }: Skill,
  parts: readonly string[],
): Deno.DirEntry[] {
  try {
    return [...Deno.readDirSync(parts.reduce(childPath, location.folder))].sort(
      (a, b) => compareText(a.name, b.name),
    );
  } catch {
    return [];
  }
}

function ownersOf(
  access: FileAccess,
  skill: Skill,
  parts: readonly string[],
): Skill[] {
  const path = parts.reduce(childPath, skill.location.realFolder);
  return (byRealPath(access.library.whole).get(path) ?? []).map((owner) =>
    owner.skill
  )
    .filter((owner) => owner.location !== skill.location);
}

function isClosedFile(
  access: FileAccess,
  skill: Skill,
  parts: readonly string[],
): boolean {
  return !ownersOf(access, skill, parts).every(access.isVisible);
}

/** An inner skill is closed unless it is known to be visible: it may not have loaded. */
function isClosedFolder(
  access: FileAccess,
  skill: Skill,
  parts: readonly string[],
  entries: readonly Deno.DirEntry[],
): boolean {
  if (parts.length === 0) return false;
  const owners = ownersOf(access, skill, parts);
  if (owners.length > 0) return !owners.every(access.isVisible);
  return entries.some(({ name }) =>
    isDocumentName(name) || isManifestName(name) || looksLikeManifest(name)
  );
}
