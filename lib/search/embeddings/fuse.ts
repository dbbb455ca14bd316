import { type Ranking, WEAK } from "../rank_by_words.ts";

/**
 * What the words' score is worth beside the model's. Scores are added, not
 * ranks, so that whichever part is surer of a query decides it.
 */
const WORDS_WEIGHT = 0.6;
/** A skill that shares no word with the query needs this lift to be a match at all. */
const MIN_LIFT = 0.1;

/**
 * Adds the model's view to the words'. Models differ in how alike they find
 * unrelated texts, so a skill's lift is how far its cosine lies along the way
 * from the median one to 1.
 */
export function fuse(byWords: Ranking, cosines: Float32Array): Ranking {
  const median = cosines.length > 1
    ? cosines.toSorted()[(cosines.length - 1) >> 1]
    : 0;
  const lifts = cosines.map((cosine) =>
    (cosine - median) / Math.max(1 - median, 0.01)
  );
  return {
    named: byWords.named,
    evidence: byWords.evidence.map((words, at) =>
      words > 0 || lifts[at] >= MIN_LIFT
        ? WORDS_WEIGHT * words + Math.max(0, lifts[at])
        : 0
    ),
    isWeak: (at) => byWords.isWeak(at) && lifts[at] < WEAK,
  };
}
