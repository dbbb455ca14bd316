/** What a request may ask of search. The implementations are in `search/`. */

import type { SkillDirectory, SkillSummary } from "../skills/skill.ts";
import type { Answer } from "../util/answer.ts";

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

export type Rank = (library: Searchable, query: string) => Answer<Ranking>;
