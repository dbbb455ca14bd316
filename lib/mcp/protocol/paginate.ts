import type { Skill } from "../../skills/skill.ts";
import type { Cursor } from "./params.ts";

/** Clients drop a message of over 10 MB, and a character can take three bytes. */
export const PAGE_CHARACTERS = 3_000_000;

export interface PageOptions<T> {
  readonly cursor: Cursor | undefined;
  /** The most entries on the first page. */
  readonly size: number;
  entriesOf(skill: Skill): Iterable<T>;
  /** About how long an entry is as JSON. */
  lengthOf(entry: T): number;
}

/**
 * One page of the entries of some skills, which must be in order of name. Some
 * clients stop after 64 pages, so each page holds `size` more than the last.
 */
export function paginate<T>(
  skills: readonly Skill[],
  { cursor, size, entriesOf, lengthOf }: PageOptions<T>,
): { entries: T[]; more?: { nextCursor: string } } {
  const entries: T[] = [];
  const page = (cursor?.page ?? 0) + 1;
  let length = 0;
  for (const skill of skills) {
    if (cursor && skill.name < cursor.skill) continue;
    let position = 0;
    for (const entry of entriesOf(skill)) {
      if (position++ < (skill.name === cursor?.skill ? cursor.skip : 0)) {
        continue;
      }
      length += lengthOf(entry);
      if (
        entries.length >= size * page ||
        (entries.length > 0 && length > PAGE_CHARACTERS)
      ) {
        return {
          entries,
          more: { nextCursor: cursorAt(skill, position - 1, cursor) },
        };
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
