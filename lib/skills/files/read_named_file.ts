import type { Skill } from "../skill.ts";
import { type FileAccess, readFound } from "./files.ts";
import { resolveFile } from "./resolve_file.ts";
import { sharedFile } from "./shared_file.ts";

/**
 * Reads a file by a path as the skill's body spells it, and gives its usual path.
 *
 * @throws {FileError} if the file is missing, private or too large.
 */
export function readNamedFile(
  access: FileAccess,
  skill: Skill,
  written: string,
): { path: string; bytes: Uint8Array } {
  const found = resolveFile(access, skill, written) ??
    sharedFile(access, skill, written);
  return {
    bytes: readFound(skill, written, found),
    path: found?.path ?? written,
  };
}
