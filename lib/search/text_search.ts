import MiniSearch from "minisearch";
import { memoize } from "../util/memoize.ts";
import type { SkillSummary } from "../skills/skill.ts";
import { withoutAccents } from "../util/text.ts";

const MAX_QUERY_TERMS = 64;
const UNSPACED =
  /([\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]+)/u;
const FILLER = new Set(
  ("a an and are as at be by can do for from how i in into is it me my need of on or our out so " +
    "that the their this to up use want we what when where which why with you your")
    .split(" "),
);

const indexOf = memoize((skills: readonly SkillSummary[]) => {
  const index = new MiniSearch({
    fields: ["name", "description", "tags"],
    tokenize: words,
    processTerm: stem,
  });
  index.addAll(skills.map(({ name, title, description, tags }, id) => ({
    id,
    name: title === name ? name : `${name} ${title}`,
    description,
    tags: tags.join(" "),
  })));
  return index;
});

/** The skills that match some words, best first, with scores from 1 down. */
export function searchText(
  skills: readonly SkillSummary[],
  query: string,
): Map<SkillSummary, number> {
  const index = indexOf(skills);
  const all = [...new Set(words(query))];
  const telling = all.filter((word) => !FILLER.has(word));
  const terms = (telling.length > 0 ? telling : all).slice(0, MAX_QUERY_TERMS);
  const hits = index.search(query, {
    tokenize: () => terms,
    boost: { name: 2, tags: 1.5 },
    prefix: (term) => term.length >= 4,
    fuzzy: (term) => term.length >= 6 && term.length <= 32 && 1,
  });
  return new Map(
    hits.map(({ id, score }) => [skills[id], score / hits[0].score]),
  );
}

/** Scripts that have no spaces are cut into characters and pairs of them. */
function words(text: string): string[] {
  const spaced = withoutAccents(text).normalize().toLowerCase().split(
    /[^\p{L}\p{N}\p{M}]+/u,
  );
  return spaced.flatMap((word) =>
    word.split(UNSPACED).flatMap((part, position) => {
      if (position % 2 === 0) return part ? [part] : [];
      return [...part].flatMap((character, at, all) =>
        at > 0 ? [character, all[at - 1] + character] : [character]
      );
    })
  );
}

/** Drops English endings, so that "caching" finds "caches". */
function stem(word: string): string {
  if (word.length <= 3) return word;
  return word.replace(/ies$/, "y").replace(/([^su])s$/, "$1").replace(
    /(?<=.{3})(ation|ing|ed|e)$/,
    "",
  ).replace(/(?<=.{4})at$/, "");
}
