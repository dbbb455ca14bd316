import type { SkillDirectory, SkillSummary } from "../skills/skill.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import { type Corpus, corpusOf, scoreWords } from "./score_words.ts";
import { stepwise } from "./stepwise.ts";
import { buildWordIndex, nameKey, type WordIndex } from "./word_index.ts";

/** What a caller can search. A restricted view has the whole library behind it. */
export interface Searchable extends SkillDirectory {
  readonly whole?: SkillDirectory;
}

/** How well each skill fits a query. */
export interface Ranking {
  /** For each of the library's tools, in order. 0 is no match, and there is no highest. */
  readonly evidence: Float32Array;
  /** The tools whose name the query is, in any letter case and with any separators. */
  readonly named: readonly SkillSummary[];
  /** Whether the tool at this position matches nothing of substance. */
  isWeak(at: number): boolean;
  /** Why the operator's model had no part in this ranking. */
  readonly wordsOnly?: string;
}

/** About what one word of four scores, when a description has it once. */
export const WEAK = 0.25;

const indexes = stepwise(buildWordIndex);
const corpora = new WeakMap<readonly SkillSummary[], Corpus>();

/** The first query of a library is a job: it reads the bodies and builds the index. */
export function rankByWords(
  library: Searchable,
  query: string,
): Answer<Ranking> {
  return mapAnswer(
    indexes.paced((library.whole ?? library).tools),
    (index) => rank(library, index, query),
  );
}

/** The same ranking, for a caller that cannot wait. */
export function rankByWordsAtOnce(library: Searchable, query: string): Ranking {
  return rank(library, indexes.atOnce((library.whole ?? library).tools), query);
}

function rank(library: Searchable, index: WordIndex, query: string): Ranking {
  const all = (library.whole ?? library).tools;
  const corpus = corpora.getOrInsertComputed(library.tools, (tools) => {
    const names = new Set(tools.map(({ name }) => name));
    return corpusOf(
      index,
      Uint8Array.from(all, ({ name }) => Number(names.has(name))),
    );
  });
  const { visible, size } = corpus;
  const scores = scoreWords(corpus, query);
  // A view keeps the order of the whole library.
  const evidence = size === all.length
    ? scores
    : scores.filter((_, place) => visible[place]);
  return {
    evidence,
    isWeak: (at) => evidence[at] < WEAK,
    named: (index.names.get(nameKey(query)) ?? []).flatMap((place) =>
      visible[place] ? library.findTool(all[place].name) ?? [] : []
    ),
  };
}
