import type { Ranking, Searchable } from "../run/ranking.ts";
import type { SkillSummary } from "../skills/skill.ts";
import { type Answer, mapAnswer } from "../util/answer.ts";
import { memoizeWork } from "../util/memoize.ts";
import { runNow, runOrDefer } from "../util/pace.ts";
import { type Corpus, corpusOf, scoreWords } from "./score_words.ts";
import { buildWordIndex, nameKey, type WordIndex } from "./word_index.ts";

/** About what one word of four scores, when a description has it once. */
export const WEAK = 0.25;

const wordIndexOf = memoizeWork(buildWordIndex);
const corpora = new WeakMap<readonly SkillSummary[], Corpus>();

/** The first query of a library is deferred: it reads the bodies and builds the index. */
export function rankByWords(
  library: Searchable,
  query: string,
): Answer<Ranking> {
  return mapAnswer(
    runOrDefer(wordIndexOf((library.whole ?? library).tools)),
    (index) => rank(library, index, query),
  );
}

/** The same ranking, for a caller that cannot wait. */
export function rankByWordsAtOnce(library: Searchable, query: string): Ranking {
  const index = runNow(wordIndexOf((library.whole ?? library).tools));
  return rank(library, index, query);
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
