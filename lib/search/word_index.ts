/** The inverted index of a library's names, descriptions and bodies. */

import { stem } from "porter2";
import { FileError } from "../skills/files/files.ts";
import { readBody } from "../skills/files/read_body.ts";
import type { Skill, SkillLocation, SkillSummary } from "../skills/skill.ts";
import { bareWord } from "../util/spelling.ts";
import { detach, withoutAccents } from "../util/text.ts";
import { createSpellings, type Spelling, type Spellings } from "./spellings.ts";
import { runsOf, wordsOf } from "./words.ts";

export const NAME = 0;
export const DESCRIPTION = 1;
export const BODY = 2;
export const FIELDS = 3;

/** How much of each field is read. A body says what it is about early on. */
const FIELD_CHARACTERS = [1000, 10_000, 2000];

/**
 * A posting is one small integer, which an array holds without boxing: a
 * skill's place, then a count of four bits for each field.
 */
const COUNT_BITS = 4;
const MAX_COUNT = 2 ** COUNT_BITS - 1;
export const placeOf = (posting: number): number =>
  posting >> FIELDS * COUNT_BITS;
export const countOf = (posting: number, field: number): number =>
  posting >> field * COUNT_BITS & MAX_COUNT;

export interface WordIndex {
  /** For each stem, the skills that have it, in order of place. */
  readonly postings: ReadonlyMap<string, readonly number[]>;
  /** The number of words in each field, at `place * FIELDS + field`. */
  readonly lengths: Uint32Array;
  readonly spellings: Spellings;
  /** The places of the skills with each `nameKey`. */
  readonly names: ReadonlyMap<string, readonly number[]>;
}

/** A name without its accents, letter case and separators. */
export function nameKey(name: string): string {
  return bareWord(withoutAccents(name));
}

/** The stems of each body, joined by spaces, so that a reload reads only what changed. */
const bodies = new WeakMap<SkillLocation, { stamp: string; stems: string }>();

/** Yields after each skill, so that it can be run at once or in slices. */
export function* buildWordIndex(
  skills: readonly (SkillSummary | Skill)[],
): Generator<void, WordIndex> {
  const postings = new Map<string, number[]>();
  const lengths = new Uint32Array(skills.length * FIELDS);
  const spellings = createSpellings();
  const names = new Map<string, number[]>();
  // Most runs come again and again, and stemming is the costly step.
  const spelt = new Map<string, Spelling[]>();
  const stemmed = new Map<string, string>();

  function add(term: string, place: number, field: number): void {
    const one = 1 << field * COUNT_BITS;
    const list = postings.get(term);
    const last = list?.[list.length - 1] ?? -1;
    if (list && placeOf(last) === place) {
      if (countOf(last, field) < MAX_COUNT) list[list.length - 1] += one;
    } else if (list) list.push(place << FIELDS * COUNT_BITS | one);
    else postings.set(detach(term), [place << FIELDS * COUNT_BITS | one]);
    lengths[place * FIELDS + field]++;
  }

  function addText(text: string, place: number, field: number): void {
    for (const run of runsOf(text.slice(0, FIELD_CHARACTERS[field]))) {
      const words = spelt.getOrInsertComputed(
        run,
        () => wordsOf(run).map(({ text }) => spellings.add(text, stem(text))),
      );
      for (const { term, holders } of words) {
        add(term, place, field);
        if (holders.at(-1) !== place) holders.push(place);
      }
    }
  }

  function stemsOf(run: string): string {
    let stems = stemmed.get(run);
    if (stems === undefined) {
      // The run is a slice of a file, which a key would keep in memory.
      const own = detach(run);
      stems = wordsOf(own).map(({ text }) => stem(text)).join(" ");
      stemmed.set(own, stems);
    }
    return stems;
  }

  function bodyStems(skill: Skill): string[] {
    const stamp = stampOf(skill.location);
    const known = bodies.get(skill.location);
    const stems = known?.stamp === stamp
      ? known.stems
      : runsOf(bodyHead(skill)).map(stemsOf).filter(Boolean).join(" ");
    bodies.set(skill.location, { stamp, stems });
    return stems === "" ? [] : stems.split(" ");
  }

  for (const [place, skill] of skills.entries()) {
    const { name, title, description, tags } = skill;
    const keys = new Set([name, title].map(nameKey));
    for (const key of keys) names.getOrInsert(key, []).push(place);
    addText(keys.size > 1 ? `${name} ${title}` : title, place, NAME);
    addText([...tags, description].join(" "), place, DESCRIPTION);
    if ("location" in skill) {
      for (const term of bodyStems(skill)) add(term, place, BODY);
    }
    yield;
  }
  return { postings, lengths, spellings, names };
}

/** A location outlives an edit of the body, so the file is asked whether it changed. */
function stampOf({ document }: SkillLocation): string {
  if (document === undefined) return "";
  try {
    const { ino, size, mtime } = Deno.statSync(document);
    return [ino, size, mtime?.getTime()].join();
  } catch {
    return "";
  }
}

function bodyHead(skill: Skill): string {
  try {
    return readBody(skill).slice(0, FIELD_CHARACTERS[BODY]);
  } catch (error) {
    // The file has gone since loading. The name and description still find it.
    if (error instanceof FileError) return "";
    throw error;
  }
}
