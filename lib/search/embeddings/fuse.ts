import type { Ranking } from "../../run/ranking.ts";
import { WEAK } from "../rank_by_words.ts";

/**
 * What the words' score is worth beside the model's. Scores are added, not
 * ranks, so that whichever part is surer of a query decides it.
 */
const WORDS_WEIGHT = 0.6;
/** A skill that shares no word with the query needs this lift to be a match at all. */
const MIN_LIFT = 0.1;
const MAY_FIT = 10;

/**
 * Adds the model's view to the words'. Models differ in how alike they find
 * unrelated texts, so a skill's lift is how far its cosine lies along the way
 * from that of an unrelated skill to 1. A skill whose cosine is NaN has no lift.
 */
export function fuse(byWords: Ranking, cosines: Float32Array): Ranking {
  const unrelated = unrelatedCosine(cosines.filter(Number.isFinite));
  const lifts = cosines.map((cosine) =>
    (cosine - unrelated) / Math.max(1 - unrelated, 0.01) || 0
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

/** The median, or a lower one in a library so small that half of it may fit a query. */
function unrelatedCosine(cosines: Float32Array): number {
  const last = cosines.length - 1;
  if (last < 1) return 0;
  return cosines.toSorted()[Math.max(0, Math.min(last >> 1, last - MAY_FIT))];
}
