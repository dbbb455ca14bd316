/** Keeps a vector for each skill, fetching the missing ones in the background. */

import { setTimeout as sleep } from "node:timers/promises";
import type { SkillSummary } from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import { pace } from "../../util/pace.ts";
import { quote, truncate } from "../../util/text.ts";
import { spacedOut } from "../words.ts";
import { EndpointError, MAX_CHARACTERS } from "./endpoint.ts";
import type { VectorCache } from "./vector_cache.ts";

/** OpenAI takes 2,048 texts in a request, but some local servers only 32. */
const BATCH = 32;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 30_000;
const LONGEST_REFUSED_MS = 3_600_000;

export interface SkillVectors {
  /** Makes these the skills to keep vectors for. */
  follow(skills: readonly SkillSummary[]): void;
  /** For each skill its vector, or null if its text is refused. Nothing while one is awaited. */
  of(skills: readonly SkillSummary[]): (Float32Array | null)[] | undefined;
  /** Replaces the vectors of any other size, which another model of this name made. */
  resize(dimensions: number): void;
}

/** What is sent to the endpoint for a skill. */
export const textOf = memoize((
  { title, description }: Pick<SkillSummary, "title" | "description">,
): string => `${spacedOut(title)}: ${description}`.slice(0, MAX_CHARACTERS));

export function keepSkillVectors(
  embed: (
    texts: readonly string[],
  ) => Promise<(Float32Array | EndpointError)[]>,
  cache: VectorCache,
  log: (line: string) => void,
  closed: AbortSignal,
): SkillVectors {
  let vectors = new Map<string, Float32Array | null>();
  let followed: readonly SkillSummary[] = [];
  let dimensions: number | undefined;
  let isStale = false;
  let isWorking = false;
  let retry: ReturnType<typeof setTimeout> | undefined;
  let refusedDelay = FIRST_RETRY_MS;
  closed.addEventListener("abort", () => clearTimeout(retry));

  async function fill(): Promise<void> {
    const kept = new Map<string, Float32Array | null>();
    const missing = new Set<string>();
    for (const text of followed.values().map(textOf)) {
      const vector = vectors.get(text) ?? cache.read(text);
      if (vector && vector.length === (dimensions ?? vector.length)) {
        kept.set(text, vector);
      } else missing.add(text);
      if (!vector && vectors.has(text)) kept.set(text, null);
      await pace();
    }
    vectors = kept;
    const texts = [...missing];
    for (let at = 0; at < texts.length && !isStale; at += BATCH) {
      const batch = texts.slice(at, at + BATCH);
      for (const [index, vector] of (await embed(batch)).entries()) {
        const text = batch[index];
        const isRefused = vector instanceof EndpointError;
        if (!isRefused) await cache.write(text, vector);
        else if (!vectors.has(text)) {
          log(
            `The embeddings endpoint refuses ${
              quote(truncate(text, 60))
            }, so only words find that skill. ${vector.message}`,
          );
        }
        vectors.set(text, isRefused ? null : vector);
      }
    }
    // A refusal may have been a passing fault.
    clearTimeout(retry);
    if (texts.some((text) => vectors.get(text) === null)) {
      Deno.unrefTimer(retry = setTimeout(refresh, refusedDelay));
      refusedDelay = Math.min(2 * refusedDelay, LONGEST_REFUSED_MS);
    } else refusedDelay = FIRST_RETRY_MS;
  }

  async function refresh(): Promise<void> {
    isStale = true;
    if (isWorking) return;
    isWorking = true;
    for (let delay = FIRST_RETRY_MS; isStale && !closed.aborted;) {
      isStale = false;
      const before = vectors.size;
      try {
        await fill();
      } catch (error) {
        if (!(error instanceof EndpointError)) throw error;
        isStale = true;
        if (vectors.size > before) delay = FIRST_RETRY_MS;
        // The timer must not keep the process alive.
        await sleep(error.retryAfterMs ?? delay, undefined, {
          ref: false,
          signal: closed,
        }).catch(() => {});
        delay = Math.min(2 * delay, LONGEST_RETRY_MS);
      }
    }
    isWorking = false;
  }

  return {
    follow(skills) {
      if (skills === followed) return;
      followed = skills;
      void refresh();
    },
    of(skills) {
      const found = skills.map((skill) => vectors.get(textOf(skill)));
      return found.every((vector) => vector !== undefined) ? found : undefined;
    },
    resize(size) {
      dimensions = size;
      void refresh();
    },
  };
}
