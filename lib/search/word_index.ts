/** The inverted index of a library's names, descriptions and bodies. */

import { stem } from "porter2";
import { FileError, readBody } from "../skills/files/files.ts";
import type { Skill, SkillSummary } from "../skills/skill.ts";
import type { Pausable } from "../util/pace.ts";
import { bareWord } from "../util/spelling.ts";
import { copyOfText, withoutAccents } from "../util/text.ts";
import { createSpellings, type Spellings } from "./spellings.ts";
import { tokensOf, wordsOf } from "./words.ts";

/** The fields of a skill. Its tags count as part of the description. */
const [NAME, DESCRIPTION, BODY] = [0, 1, 2];
export const FIELDS = 3;
/** How much of each is read. A body says what it is about early on. */
const NAME_CHARACTERS = 1000;
const DESCRIPTION_CHARACTERS = 10_000;
const BODY_CHARACTERS = 2000;

/** A posting is one integer: a skill's index, then a count of four bits for each field. */
const COUNT_BITS = 4;
const MAX_COUNT = 2 ** COUNT_BITS - 1;
export const skillIndexOf = (posting: number): number =>
  posting >> FIELDS * COUNT_BITS;
export const countOf = (posting: number, field: number): number =>
  posting >> field * COUNT_BITS & MAX_COUNT;

export interface WordIndex {
  /** For each stem, a posting for each skill that has it. */
  readonly postings: ReadonlyMap<string, readonly number[]>;
  /** The number of words in each field, at `skill * FIELDS + field`. */
  readonly lengths: Uint32Array;
  readonly spellings: Spellings;
  /** The indexes of the skills with each `nameKey`. */
  readonly names: ReadonlyMap<string, readonly number[]>;
}

/** A name without its accents, letter case and separators. */
export function nameKey(name: string): string {
  return bareWord(withoutAccents(name));
}

export function* buildWordIndex(
  skills: readonly (SkillSummary | Skill)[],
): Pausable<WordIndex> {
  const postings = new Map<string, number[]>();
  const lengths = new Uint32Array(skills.length * FIELDS);
  const spellings = createSpellings();
  const names = new Map<string, number[]>();
  // Most tokens come again and again, and stemming is the costly step.
  const known = new Map<string, { text: string; term: string }[]>();

  function stemsOf(token: string): { text: string; term: string }[] {
    let stems = known.get(token);
    if (!stems) {
      // The token is a slice of a file, which a key would keep in memory.
      const copy = copyOfText(token);
      stems = wordsOf(copy).map(({ text }) => ({ text, term: stem(text) }));
      known.set(copy, stems);
    }
    return stems;
  }

  function addField(skill: number, field: number, content: string): void {
    for (const token of tokensOf(content)) {
      for (const { text, term } of stemsOf(token)) {
        lengths[skill * FIELDS + field]++;
        countWord(postings.getOrInsert(term, []), skill, field);
        if (field !== BODY) spellings.add(text, term, skill);
      }
    }
  }

  for (const [index, skill] of skills.entries()) {
    const { name, title, description, tags } = skill;
    const keys = new Set([name, title].map(nameKey));
    for (const key of keys) names.getOrInsert(key, []).push(index);
    const label = keys.size > 1 ? `${name} ${title}` : title;
    const about = [...tags, description].join(" ");
    addField(index, NAME, label.slice(0, NAME_CHARACTERS));
    addField(index, DESCRIPTION, about.slice(0, DESCRIPTION_CHARACTERS));
    addField(index, BODY, "location" in skill ? bodyHead(skill) : "");
    yield;
  }
  return { postings, lengths, spellings, names };
}

/** Skills are indexed in order, so a skill's posting is the last one, or is new. */
function countWord(list: number[], skill: number, field: number): void {
  if (skillIndexOf(list.at(-1) ?? -1) !== skill) {
    list.push(skill << FIELDS * COUNT_BITS);
  }
  const last = list.length - 1;
  if (countOf(list[last], field) < MAX_COUNT) {
    list[last] += 1 << field * COUNT_BITS;
  }
}

function bodyHead(skill: Skill): string {
  try {
    return readBody(skill).slice(0, BODY_CHARACTERS);
  } catch (error) {
    // The file has gone since loading. The name and description still find it.
    if (error instanceof FileError) return "";
    throw error;
  }
}
