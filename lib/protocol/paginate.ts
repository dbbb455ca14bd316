import type { Skill } from "../skills/skill.ts";
import type { Cursor } from "./params.ts";

/** Clients drop a message of over 10 MB, and a character can take three bytes. */
const PAGE_CHARACTERS = 3_000_000;

export interface PageOptions<T> {
  readonly cursor: Cursor | undefined;
  readonly size: number;
  entriesOf(skill: Skill): Iterable<T>;
  /** About how long an entry is as JSON. */
  lengthOf(entry: T): number;
}

/** One page of the entries of some skills, which must be in order of name. */
export function paginate<T>(
  skills: readonly Skill[],
  { cursor, size, entriesOf, lengthOf }: PageOptions<T>,
): { entries: T[]; more?: { nextCursor: string } } {
  const entries: T[] = [];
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
        entries.length >= size ||
        (entries.length > 0 && length > PAGE_CHARACTERS)
      ) {
        return {
          entries,
          more: { nextCursor: `${skill.name}@${position - 1}` },
        };
      }
      entries.push(entry);
    }
  }
  return { entries };
}
