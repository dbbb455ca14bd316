/** BM25F over the skills that a caller can see. No other skill has any effect. */

import { stem } from "porter2";
import type { Ranking, Searchable } from "../run/context.ts";
import type { SkillSummary } from "../skills/skill.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import { memoizeWork } from "../util/memoize.ts";
import { runNow, runOrDefer } from "../util/pace.ts";
import {
  buildWordIndex,
  countOf,
  FIELDS,
  nameKey,
  skillIndexOf,
  type WordIndex,
} from "./word_index.ts";
import { tokensOf, wordsOf } from "./words.ts";

/** Below this, a match is weak. It is about what one word of four scores when a description has it once. */
export const WEAK = 0.25;
/** For the name, the description and the body: what a word there is worth. */
const WEIGHTS = [2, 1, 0.2];
/** For the same fields: how far a long one is marked down (BM25's b). */
const LENGTH_EFFECTS = [0.75, 0.6, 0.75];
/** How soon repeats stop counting, in a skill (k1) and in a query (k3). */
const SKILL_SATURATION = 1.2;
const QUERY_SATURATION = 8;
/** What a piece of a query's word is worth, such as `hub` in `GitHub`. */
const PIECE = 0.5;
/** What a guess (a completion or a corrected typo) is worth if no skill has the word itself, and if some do. */
const GUESS_INSTEAD = 0.75;
const GUESS_BESIDE = 0.3;
/** These bound the cost of guessing: for one word, and for a query. */
const MAX_GUESSES = 16;
const MAX_GUESSED_WORDS = 256;

/** An index, and the part of it that a caller can see. */
interface Corpus {
  readonly index: WordIndex;
  /** 1 at the index of each visible skill. */
  readonly visible: Uint8Array;
  readonly size: number;
  /** The average length of each field. */
  readonly averages: readonly number[];
}

const wordIndexOf = memoizeWork(buildWordIndex);
const corpora = new WeakMap<readonly SkillSummary[], Corpus>();

/** A library's first query reads the bodies and builds the index, so it is deferred unless `cannotWait`. */
export function rankByWords(
  library: Searchable,
  query: string,
  cannotWait = false,
): Answer<Ranking> {
  const building = wordIndexOf((library.whole ?? library).tools);
  const index = cannotWait ? runNow(building) : runOrDefer(building);
  return mapAnswer(index, (index) => rank(library, index, query));
}

function rank(library: Searchable, index: WordIndex, query: string): Ranking {
  const all = (library.whole ?? library).tools;
  const corpus = corpora.getOrInsertComputed(library.tools, (tools) => {
    const names = new Set(tools.map(({ name }) => name));
    const visible = Uint8Array.from(all, ({ name }) => Number(names.has(name)));
    return corpusOf(index, visible);
  });
  const { visible, size } = corpus;
  let scores = scoreWords(corpus, query);
  // A caller's view keeps the order of the whole library.
  if (size < all.length) scores = scores.filter((_, skill) => visible[skill]);
  const named = (index.names.get(nameKey(query)) ?? [])
    .filter((skill) => visible[skill])
    .flatMap((skill) => library.findTool(all[skill].name) ?? []);
  return { scores, named, isWeak: (at) => scores[at] < WEAK };
}

function corpusOf(index: WordIndex, visible: Uint8Array): Corpus {
  const totals = WEIGHTS.map(() => 0);
  let size = 0;
  for (let skill = 0; skill < visible.length; skill++) {
    if (!visible[skill]) continue;
    size++;
    for (let field = 0; field < FIELDS; field++) {
      totals[field] += index.lengths[skill * FIELDS + field];
    }
  }
  const averages = totals.map((total) => total / size || 1);
  return { index, visible, size, averages };
}

/**
 * The score of each visible skill, by its index. Scores are divided
 * by the weight of the query's own words, so that they can be compared between
 * queries: a one-word query that a description has once scores about 0.45.
 */
function scoreWords(corpus: Corpus, query: string): Float32Array {
  const { index: { postings }, visible, size } = corpus;
  const idf = (frequency: number): number =>
    Math.log(1 + (size - frequency + 0.5) / (frequency + 0.5));
  const scores = new Float32Array(visible.length);
  const terms = termsOf(query);
  let squares = 0;
  let seen = 0;

  for (const [term, { word, count }] of terms) {
    const emphasis = count * (QUERY_SATURATION + 1) /
      (count + QUERY_SATURATION);
    const frequency = countSkillsWith(corpus, term);
    const guesses = seen++ < MAX_GUESSED_WORDS
      ? guessesFor(corpus, word, frequency > 0).filter((one) => !terms.has(one))
      : [];
    const frequencies = guesses.map((guess) => countSkillsWith(corpus, guess));
    // A word that no skill has weighs as much as its likeliest reading.
    const weight = emphasis * idf(frequency || Math.max(1, ...frequencies));
    squares += weight ** 2;
    for (const posting of postings.get(term) ?? []) {
      const skill = skillIndexOf(posting);
      if (visible[skill]) scores[skill] += weight * strength(corpus, posting);
    }

    // Only a skill's best guess counts, or many endings would beat the word itself.
    const best = new Map<number, number>();
    for (const [at, guess] of guesses.entries()) {
      const worth = (frequency > 0 ? GUESS_BESIDE : GUESS_INSTEAD) *
        Math.min(weight, emphasis * idf(frequencies[at]));
      for (const posting of postings.get(guess) ?? []) {
        const skill = skillIndexOf(posting);
        if (!visible[skill]) continue;
        const gain = worth * strength(corpus, posting);
        best.set(skill, Math.max(gain, best.get(skill) ?? 0));
      }
    }
    for (const [skill, gain] of best) scores[skill] += gain;
  }

  const norm = Math.sqrt(squares) || 1;
  for (let skill = 0; skill < scores.length; skill++) scores[skill] /= norm;
  return scores;
}

/** A query's stems, each with the first word that gave it and how often it came. */
function termsOf(query: string): Map<string, { word: string; count: number }> {
  const terms = new Map<string, { word: string; count: number }>();
  for (
    const [token, repeats] of Map.groupBy(tokensOf(query), (token) => token)
  ) {
    for (const { text, partial } of wordsOf(token)) {
      terms.getOrInsert(stem(text), { word: text, count: 0 }).count +=
        repeats.length * (partial ? PIECE : 1);
    }
  }
  return terms;
}

function countSkillsWith(
  { index, visible, size }: Corpus,
  term: string,
): number {
  const list = index.postings.get(term) ?? [];
  if (size === visible.length) return list.length;
  return list.reduce((sum, posting) => sum + visible[skillIndexOf(posting)], 0);
}

/** How strongly one skill has one term, from 0 towards 1. */
function strength({ index, averages }: Corpus, posting: number): number {
  let frequency = 0;
  for (let field = 0; field < FIELDS; field++) {
    const count = countOf(posting, field);
    if (count === 0) continue;
    const length = index.lengths[skillIndexOf(posting) * FIELDS + field];
    frequency += WEIGHTS[field] * count /
      (1 + LENGTH_EFFECTS[field] * (length / averages[field] - 1));
  }
  return frequency / (SKILL_SATURATION + frequency);
}

/** The stems that a word may be the start of or, if no skill has it, a typo for. */
function guessesFor(
  { index: { spellings }, visible }: Corpus,
  word: string,
  isKnown: boolean,
): string[] {
  const typos = isKnown ? [] : spellings.near(word);
  const longer = isKnown && word.length <= 3 ? [] : spellings.completing(word);
  const terms = [...typos, ...longer]
    .filter(({ skills }) => skills.some((skill) => visible[skill]))
    .map(({ term }) => term);
  // The order in which words were met depends on hidden skills, so it is not used.
  return [...new Set(terms)].sort().sort((a, b) => a.length - b.length)
    .slice(0, MAX_GUESSES);
}
