import type { Skill } from "../../skills/skill.ts";
import { isString, type JsonObject } from "../../util/json.ts";
import { invalidParams } from "./errors.ts";

/** Clients drop a message of over 10 MB, and a character can take three bytes. */
export const PAGE_CHARACTERS = 3_000_000;

/** Where a page ended. It holds a skill's name, which a reload or another replica still knows. */
export interface Cursor {
  readonly skill: string;
  /** How many of that skill's own entries came before. */
  readonly skip: number;
  /** How many pages came before. */
  readonly page: number;
}

export function cursorParam({ cursor }: JsonObject): Cursor | undefined {
  if (cursor === undefined || cursor === null) return undefined;
  const match = isString(cursor) &&
    /^([\w-]+)@(\d{1,9})@(\d{1,6})$/.exec(cursor);
  if (!match) throw invalidParams("Invalid params: unknown cursor");
  return { skill: match[1], skip: Number(match[2]), page: Number(match[3]) };
}

export interface PageOptions<T> {
  readonly cursor: Cursor | undefined;
  /** The most entries on the first page. */
  readonly size: number;
  entriesOf(skill: Skill): Iterable<T>;
}

/**
 * One page of the entries of some skills, which must be in order of name. Some
 * clients stop after 64 pages, so each page holds `size` more than the last.
 */
export function paginate<T>(
  skills: readonly Skill[],
  { cursor, size, entriesOf }: PageOptions<T>,
): { entries: T[]; more?: { nextCursor: string } } {
  const entries: T[] = [];
  const page = (cursor?.page ?? 0) + 1;
  let length = 0;
  for (const skill of skills) {
    if (cursor && skill.name < cursor.skill) continue;
    const skip = skill.name === cursor?.skill ? cursor.skip : 0;
    let position = -1;
    for (const entry of entriesOf(skill)) {
      if (++position < skip) continue;
      length += JSON.stringify(entry).length;
      const isTooLong = entries.length > 0 && length > PAGE_CHARACTERS;
      if (isTooLong || entries.length >= size * page) {
        const nextCursor = cursorAt(skill, position, cursor);
        return { entries, more: { nextCursor } };
      }
      entries.push(entry);
    }
  }
  return { entries };
}

/** The cursor of the page after `last`, which starts at one of a skill's entries. */
export function cursorAt(
  { name }: Skill,
  skip: number,
  last: Cursor | undefined,
): string {
  return `${name}@${skip}@${(last?.page ?? 0) + 1}`;
}
