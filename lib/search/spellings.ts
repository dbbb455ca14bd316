/** The words of names and descriptions as they are spelt, for prefixes and typos. */

import { editDistance } from "../util/spelling.ts";

const MIN_PREFIX = 3;
const MIN_TYPO = 5;

export interface Spelling {
  readonly text: string;
  /** Its stem. */
  readonly term: string;
  /** The skills that spell it so, by index. */
  readonly skills: number[];
}

export interface Spellings {
  /** Records that a skill has a word. Skills must be added in order. */
  add(text: string, term: string, skill: number): void;
  /** The longer words that start with this one. */
  completing(word: string): Spelling[];
  /** The words that are one typo away from this one. */
  near(word: string): Spelling[];
}

export function createSpellings(): Spellings {
  const all = new Map<string, Spelling>();
  const byStart = new Map<string, Spelling[]>();
  const byLength: { words: Spelling[]; letters: number[] }[] = [];

  function create(text: string, term: string): Spelling {
    const spelling = { text, term, skills: [] };
    all.set(text, spelling);
    byStart.getOrInsert(text.slice(0, MIN_PREFIX), []).push(spelling);
    const peers = byLength[text.length] ??= { words: [], letters: [] };
    peers.words.push(spelling);
    peers.letters.push(lettersOf(text));
    return spelling;
  }

  function near(word: string): Spelling[] {
    // A number that differs in one digit is another number.
    if (word.length < MIN_TYPO || /\d/.test(word)) return [];
    const own = lettersOf(word);
    const found: Spelling[] = [];
    for (const peers of byLength.slice(word.length - 1, word.length + 2)) {
      const { words = [], letters = [] } = peers ?? {};
      for (let at = 0; at < letters.length; at++) {
        // A typo adds at most one letter and removes at most one, which is quick to test first.
        if (
          isAtMostOne(letters[at] & ~own) && isAtMostOne(own & ~letters[at]) &&
          editDistance(word, words[at].text, 1) === 1
        ) found.push(words[at]);
      }
    }
    return found;
  }

  return {
    add(text, term, skill) {
      const { skills } = all.get(text) ?? create(text, term);
      if (skills.at(-1) !== skill) skills.push(skill);
    },
    completing: (word) =>
      (byStart.get(word.slice(0, MIN_PREFIX)) ?? []).filter(({ text }) =>
        text.length > word.length && text.startsWith(word)
      ),
    near,
  };
}

/** The set of a word's letters, as bits. Letters outside a to z share them. */
function lettersOf(word: string): number {
  let bits = 0;
  for (let at = 0; at < word.length; at++) bits |= 1 << word.charCodeAt(at);
  return bits;
}

function isAtMostOne(bits: number): boolean {
  return (bits & (bits - 1)) === 0;
}
