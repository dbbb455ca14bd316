/** Search by meaning: the operator's model and the words together, or else the words alone. */

import type { Ranking, Searchable } from "../../run/ranking.ts";
import { type Deferred, resultOf } from "../../util/answer.ts";
import { rankByWords } from "../rank_by_words.ts";
import {
  embed,
  type Endpoint,
  EndpointError,
  MAX_CHARACTERS,
} from "./endpoint.ts";
import { fuse } from "./fuse.ts";
import { keepSkillVectors } from "./skill_vectors.ts";
import { openVectorCache } from "./vector_cache.ts";

/** A batch may have to wait for the model to load. A query waits for little. */
const BATCH_TIMEOUT_MS = 120_000;
const QUERY_TIMEOUT_MS = 2000;
/** After a query has timed out, the next ones do not ask for this long. */
const REST_MS = 5000;

const NOT_READY = "the skills' embeddings are not ready yet";
const REFUSED = "the embeddings endpoint refused the query";
const UNAVAILABLE = "the embeddings endpoint is slow or unavailable";

export interface MeaningOptions extends Endpoint {
  /** Where vectors are kept between runs. */
  readonly cacheFolder?: string;
  /** Told when the endpoint starts to fail, and when it works again. */
  log(line: string): void;
}

export interface Meaning {
  /** Starts to embed what is new in a library. */
  follow(library: Searchable): void;
  rank(library: Searchable, query: string): Deferred<Ranking>;
  close(): void;
}

export function createMeaning(options: MeaningOptions): Meaning {
  const closing = new AbortController();
  let isFailing = false;
  let restUntil = 0;

  /** Embeds, and tells the operator of each change in the endpoint's health. */
  async function ask(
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
        restUntil = performance.now() +
          (error.retryAfterMs ?? (signal.aborted ? REST_MS : 0));
      }
      throw error;
    }
  }

  const skillVectors = keepSkillVectors(
    (texts) => ask(texts, BATCH_TIMEOUT_MS),
    openVectorCache(options.cacheFolder, options.model),
    options.log,
    closing.signal,
  );

  /** The query's cosine with each tool, NaN for one without a vector, or the reason why there are none. */
  async function cosinesOf(
    { tools }: Searchable,
    query: string,
  ): Promise<Float32Array | string> {
    const vectors = skillVectors.of(tools);
    if (!vectors) return isFailing ? UNAVAILABLE : NOT_READY;
    if (performance.now() < restUntil) return UNAVAILABLE;
    let asked: Float32Array | EndpointError;
    try {
      [asked] = await ask([query.slice(0, MAX_CHARACTERS)], QUERY_TIMEOUT_MS);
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
