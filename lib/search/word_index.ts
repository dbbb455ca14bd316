/** The inverted index of a library's names, descriptions and bodies. */

import { stem } from "porter2";
import { FileError, readBody } from "../skills/files/files.ts";
import type { Skill, SkillSummary } from "../skills/skill.ts";
import { bareWord } from "../util/spelling.ts";
import { detach, withoutAccents } from "../util/text.ts";
import { createSpellings, type Spelling, type Spellings } from "./spellings.ts";
import { runsOf, wordsOf } from "./words.ts";

/** The name, the description with the tags, and the body. */
export const FIELDS = 3;
/** How much of each is read. A body says what it is about early on. */
const NAME_CHARACTERS = 1000;
const DESCRIPTION_CHARACTERS = 10_000;
const BODY_CHARACTERS = 2000;

/** A posting is one integer: a skill's place, then a count of four bits for each field. */
const COUNT_BITS = 4;
const MAX_COUNT = 2 ** COUNT_BITS - 1;
export const skillIndexOf = (posting: number): number =>
  posting >> FIELDS * COUNT_BITS;
export const countOf = (posting: number, field: number): number =>
  posting >> field * COUNT_BITS & MAX_COUNT;

export interface WordIndex {
  /** The skills that have a stem, in order of place. */
  postingsOf(term: string): Int32Array;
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

/** A text as the numbers of its stems. */
type Words = Uint16Array | Uint32Array;

function packed(numbers: readonly number[]): Words {
  return numbers.every((number) => number <= 0xffff)
    ? new Uint16Array(numbers)
    : new Uint32Array(numbers);
}

/** Yields after each skill, so that it can be run at once or in slices. */
export function* buildWordIndex(
  skills: readonly (SkillSummary | Skill)[],
): Generator<void, WordIndex> {
  const numbers = new Map<string, number>();
  const spellings = createSpellings();
  const names = new Map<string, number[]>();
  // Most runs come again and again, and stemming is the costly step.
  const spelt = new Map<string, Spelling[]>();
  const numbered = new Map<string, number[]>();

  const numberOf = (term: string): number =>
    numbers.getOrInsert(term, numbers.size);

  /** Numbers the words of a name or description, and records how they are spelt. */
  function readLabel(text: string, place: number): Words {
    const found: number[] = [];
    for (const run of runsOf(text)) {
      const words = spelt.getOrInsertComputed(
        run,
        () => wordsOf(run).map(({ text }) => spellings.add(text, stem(text))),
      );
      for (const { term, holders } of words) {
        found.push(numberOf(term));
        if (holders.at(-1) !== place) holders.push(place);
      }
    }
    return packed(found);
  }

  function readProse(text: string): Words {
    const found: number[] = [];
    for (const run of runsOf(text)) {
      let words = numbered.get(run);
      if (!words) {
        // The run is a slice of a file, which a key would keep in memory.
        const own = detach(run);
        words = wordsOf(own).map(({ text }) => numberOf(stem(text)));
        numbered.set(own, words);
      }
      for (const word of words) found.push(word);
    }
    return packed(found);
  }

  const fields: Words[] = [];
  for (const [place, skill] of skills.entries()) {
    const { name, title, description, tags } = skill;
    const keys = new Set([name, title].map(nameKey));
    for (const key of keys) {
      names.getOrInsertComputed(key, () => []).push(place);
    }
    const label = keys.size > 1 ? `${name} ${title}` : title;
    const about = [...tags, description].join(" ");
    fields.push(
      readLabel(label.slice(0, NAME_CHARACTERS), place),
      readLabel(about.slice(0, DESCRIPTION_CHARACTERS), place),
      readProse("location" in skill ? bodyHead(skill) : ""),
    );
    yield;
  }
  const lengths = Uint32Array.from(fields, ({ length }) => length);
  const postingsOf = yield* invert(fields, numbers);
  return { postingsOf, lengths, spellings, names };
}

/** Lays every term's postings end to end in one array, which is counted out first. */
function* invert(
  fields: readonly Words[],
  numbers: ReadonlyMap<string, number>,
): Generator<void, WordIndex["postingsOf"]> {
  const starts = new Uint32Array(numbers.size + 1);
  const lastPlaces = new Int32Array(numbers.size).fill(-1);
  for (const [at, words] of fields.entries()) {
    const place = Math.floor(at / FIELDS);
    for (let word = 0; word < words.length; word++) {
      if (lastPlaces[words[word]] !== place) starts[words[word] + 1]++;
      lastPlaces[words[word]] = place;
    }
    if (at % FIELDS === 0) yield;
  }
  for (let term = 1; term < starts.length; term++) {
    starts[term] += starts[term - 1];
  }

  const postings = new Int32Array(starts[numbers.size]);
  const ends = starts.slice();
  lastPlaces.fill(-1);
  for (const [at, words] of fields.entries()) {
    const place = Math.floor(at / FIELDS);
    const field = at % FIELDS;
    for (let word = 0; word < words.length; word++) {
      const term = words[word];
      if (lastPlaces[term] !== place) {
        postings[ends[term]++] = place << FIELDS * COUNT_BITS;
      }
      lastPlaces[term] = place;
      if (countOf(postings[ends[term] - 1], field) < MAX_COUNT) {
        postings[ends[term] - 1] += 1 << field * COUNT_BITS;
      }
    }
    if (field === 0) yield;
  }
  return (term) => {
    const number = numbers.get(term);
    return number === undefined
      ? postings.subarray(0, 0)
      : postings.subarray(starts[number], starts[number + 1]);
  };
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
