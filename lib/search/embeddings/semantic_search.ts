/** Ranks by embeddings and words together, and by words alone while the endpoint fails. */

import { join } from "node:path";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import type { Ranking, Searchable } from "../../run/context.ts";
import { hostAndPortOf } from "../../skills/permissions/scope.ts";
import { type Deferred, resultOf } from "../../util/answer.ts";
import {
  EMBEDDINGS_KEY_VARIABLE,
  readVariable,
} from "../../util/environment.ts";
import { log } from "../../util/log.ts";
import { ownFolder } from "../../util/paths.ts";
import { UsageError } from "../../util/user_error.ts";
import { rankByWords, WEAK } from "../rank_by_words.ts";
import { embed, EndpointError, MAX_CHARACTERS } from "./endpoint.ts";
import { keepSkillVectors, type VectorOptions } from "./skill_vectors.ts";

/** A batch may have to wait for the model to load. A query waits for little. */
const BATCH_TIMEOUT_MS = 120_000;
const QUERY_TIMEOUT_MS = 2000;
/** After a query has timed out, the endpoint gets no query for this long. */
const COOLDOWN_MS = 5000;

/** The weight of the words' score. Scores are added, not ranks, so that the surer method decides. */
const WORDS_WEIGHT = 0.6;
/** A skill that shares no word with the query needs this lift to be a match at all. */
const MIN_LIFT = 0.1;
/** In a small library, this many skills may all fit a query. */
const LIKELY_MATCHES = 10;

const NOT_READY = "the skills' embeddings are not ready yet";
const REFUSED = "the embeddings endpoint refused the query";
const UNAVAILABLE = "the embeddings endpoint is slow or unavailable";

export interface SemanticSearch {
  /** Starts to embed what is new in a library. */
  follow(library: Searchable): void;
  rank(library: Searchable, query: string): Deferred<Ranking>;
  close(): void;
}

export function createSemanticSearch(options: VectorOptions): SemanticSearch {
  const closing = new AbortController();
  let isFailing = false;
  let cooldownUntil = 0;

  /** Embeds, and tells the operator of each change in the endpoint's health. */
  async function embedAndLog(
    texts: readonly string[],
    timeoutMs: number,
  ): ReturnType<typeof embed> {
    const signal = AbortSignal.any([
      closing.signal,
      AbortSignal.timeout(timeoutMs),
    ]);
    try {
      const vectors = await embed(options, texts, signal);
      if (isFailing) options.log("The embeddings endpoint works again.");
      isFailing = false;
      return vectors;
    } catch (error) {
      if (error instanceof EndpointError && !closing.signal.aborted) {
        if (!isFailing) {
          options.log(
            `The embeddings endpoint failed, so search goes by words. ${error.message}`,
          );
        }
        isFailing = true;
        cooldownUntil = performance.now() +
          (error.retryAfterMs ?? (signal.aborted ? COOLDOWN_MS : 0));
      }
      throw error;
    }
  }

  const skillVectors = keepSkillVectors(
    (texts) => embedAndLog(texts, BATCH_TIMEOUT_MS),
    options,
    closing.signal,
  );

  /** The query's cosine with each tool, NaN for one without a vector, or the reason why there are none. */
  async function cosinesOf(
    { tools }: Searchable,
    query: string,
  ): Promise<Float32Array | string> {
    const vectors = skillVectors.of(tools);
    if (!vectors) return isFailing ? UNAVAILABLE : NOT_READY;
    if (performance.now() < cooldownUntil) return UNAVAILABLE;
    let asked: Float32Array | EndpointError;
    try {
      [asked] = await embedAndLog(
        [query.slice(0, MAX_CHARACTERS)],
        QUERY_TIMEOUT_MS,
      );
    } catch (error) {
      if (error instanceof EndpointError) return UNAVAILABLE;
      throw error;
    }
    if (asked instanceof EndpointError) return REFUSED;
    if (vectors.some((vector) => vector && vector.length !== asked.length)) {
      skillVectors.resize(asked.length);
      return NOT_READY;
    }
    return Float32Array.from(
      vectors,
      (vector) => vector ? dot(vector, asked) : NaN,
    );
  }

  return {
    follow: (library) => skillVectors.follow((library.whole ?? library).tools),
    rank: (library, query) => async () => {
      const byWords = await resultOf(rankByWords(library, query));
      const cosines = await cosinesOf(library, query);
      return typeof cosines === "string"
        ? { ...byWords, wordsOnly: cosines }
        : fuse(byWords, cosines);
    },
    close: () => closing.abort(),
  };
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at] * b[at];
  return sum;
}

/**
 * Adds the embeddings' score to the words'. Models differ in the cosine that
 * they give unrelated texts, so a cosine is first rescaled to a "lift": 0 for an
 * unrelated skill, and 1 for the same text. A cosine of NaN gives 0.
 */
function fuse(byWords: Ranking, cosines: Float32Array): Ranking {
  const unrelated = unrelatedCosine(cosines.filter(Number.isFinite));
  const lifts = cosines.map((cosine) =>
    (cosine - unrelated) / Math.max(1 - unrelated, 0.01) || 0
  );
  return {
    named: byWords.named,
    scores: byWords.scores.map((words, at) =>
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
  return cosines
    .toSorted()[Math.max(0, Math.min(last >> 1, last - LIKELY_MATCHES))];
}

/** @throws {UsageError} if Deno does not let the server reach the endpoint. */
export function openSemanticSearch(url: string, model: string): SemanticSearch {
  const host = hostAndPortOf(new URL(url));
  if (denoGrant("net", [host]) !== "granted") {
    throw new UsageError(
      `--embeddings needs the network. Start Deno with --allow-net=${host}.`,
    );
  }
  const cache = ownFolder("cache");
  return createSemanticSearch({
    url,
    model,
    key: readVariable(EMBEDDINGS_KEY_VARIABLE)?.trim(),
    cacheFolder: cache && join(cache, "embeddings"),
    log,
  });
}
