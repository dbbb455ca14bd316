/** A skill's supporting files. Listing and reading obey the same rules. */

import { join } from "node:path";
import { formatBytes, LIMITS } from "../../util/limits.ts";
import { isWithin } from "../../util/paths.ts";
import { quote } from "../../util/text.ts";
import { type Diagnostic, diskReason, reportTo } from "../diagnostic.ts";
import { isDocumentName } from "../file_names.ts";
import { type Sections, splitDocument } from "../format/front_matter.ts";
import { readText } from "../format/text.ts";
import type { Library, Skill } from "../skill.ts";
import {
  hasServedRole,
  inventory,
  type InventoryContext,
  type Item,
  itemAt,
  leadsTo,
  targetOf,
} from "./inventory.ts";

/** A file that cannot be served. The message holds no path of the server's. */
export class FileError extends Error {}

/** The path by which a skill's instructions are asked for. */
export const DOCUMENT = "SKILL.md";

/** The whole library, and which of its skills' content the caller may read. */
export interface FileAccess extends InventoryContext {
  readonly library: Library;
  isVisible(skill: Skill): boolean;
}

export function isServed(
  { isVisible }: Pick<FileAccess, "isVisible">,
  item: Item,
): boolean {
  return hasServedRole(item) && item.owners.every(isVisible);
}

/** The paths of a skill's files other than SKILL.md, sorted within each folder. */
export function* listFiles(
  access: FileAccess,
  skill: Skill,
): Generator<string> {
  if (skill.location.isSingleFile) return;
  const wanted = (item: Item): boolean =>
    isServed(access, item) && !item.name.includes("\\") &&
    !isDocumentName(item.name) &&
    item.name.split("/").length <= LIMITS.folderDepth + 1;
  for (const item of inventory(skill.location, access, { wanted })) {
    if (
      item.kind === "file" ||
      (item.kind === "link" && leadsToServed(access, skill, item.path))
    ) yield item.name;
  }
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

/** The names in a relative path, or `undefined` if it is absolute. */
function splitPath(path: string): string[] | undefined {
  return /^[/\\]/.test(path)
    ? undefined
    : path.split(/[/\\]/).filter((part) => part !== "" && part !== ".");
}

/** Judges the path as written, and again as it really is. */
function isServable(
  access: FileAccess,
  skill: Skill,
  parts: readonly string[],
): boolean {
  const { location } = skill;
  if (location.isSingleFile || parts.includes("..")) return false;
  const name = parts.join("/");
  const last = [...inventory(location, access, { wanted: leadsTo(name) })]
    .pop();
  if (!last || !isServed(access, last)) return false;
  return last.kind === "link"
    ? leadsToServed(access, skill, join(location.folder, name))
    : last.kind === "file" && last.name === name;
}

function leadsToServed(
  access: FileAccess,
  { location }: Skill,
  path: string,
): boolean {
  const base = { path: location.folder, real: location.realFolder };
  const target = targetOf(path);
  const item = target?.kind === "file" && isWithin(base.real, target.real) &&
    itemAt(location, access, base, target.real);
  return item ? isServed(access, item) : false;
}

/**
 * A skill's instructions, read from disk now: holding every body would make
 * memory grow with the library. Without any, the description is used.
 */
export function readBody(skill: Skill): string {
  return readSections(skill).body.trim() || skill.description;
}

/** @throws {FileError} if SKILL.md can no longer be read. */
export function readSections(
  { location: { document }, name }: Skill,
): Sections {
  if (document === undefined) return splitDocument("");
  const problems: Diagnostic[] = [];
  const text = readText(
    document,
    LIMITS.skillFileBytes,
    reportTo(problems, document),
  );
  if (text === undefined) {
    throw new FileError(
      `The SKILL.md of ${name} has changed. ${problems[0].cause}.`,
    );
  }
  return splitDocument(text);
}
