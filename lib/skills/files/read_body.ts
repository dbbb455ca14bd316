import { LIMITS } from "../../util/limits.ts";
import { type Diagnostic, reportTo } from "../diagnostic.ts";
import { FileError } from "./files.ts";
import { type Sections, splitDocument } from "../format/front_matter.ts";
import { readText } from "../format/read_text.ts";
import type { Skill } from "../skill.ts";

/**
 * A skill's instructions, read from disk now: holding every body would make
 * memory grow with the library. Without any, the description stands in.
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
