/** Keeps a vector for each skill, fetching the missing ones in the background. */

import { createHash } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import type { SkillSummary } from "../../skills/skill.ts";
import { memoize } from "../../util/memoize.ts";
import { pace } from "../../util/pace.ts";
import { mayRead } from "../../util/paths.ts";
import { quote, truncate } from "../../util/text.ts";
import { spacedOut } from "../words.ts";
import { type Endpoint, EndpointError, MAX_CHARACTERS } from "./endpoint.ts";

/** OpenAI takes 2,048 texts in a request, but some local servers only 32. */
const BATCH = 32;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 30_000;
const LONGEST_REFUSED_MS = 3_600_000;

export interface VectorOptions extends Endpoint {
  /** Where vectors are kept between runs. */
  readonly cacheFolder?: string;
  /** Told when the endpoint starts to fail, and when it works again. */
  log(line: string): void;
}

export interface SkillVectors {
  /** Makes these the skills to keep vectors for. */
  follow(skills: readonly SkillSummary[]): void;
  /** For each skill its vector, or null if its text is refused. Undefined while any is missing. */
  of(skills: readonly SkillSummary[]): (Float32Array | null)[] | undefined;
  /** Replaces the vectors of any other size, which another model of this name made. */
  resize(dimensions: number): void;
}

/** What is sent to the endpoint for a skill. */
export const textOf = memoize((
  { title, description }: Pick<SkillSummary, "title" | "description">,
): string => `${spacedOut(title)}: ${description}`.slice(0, MAX_CHARACTERS));

export function keepSkillVectors(
  embed: (texts: string[]) => Promise<(Float32Array | EndpointError)[]>,
  { model, cacheFolder, log }: VectorOptions,
  closed: AbortSignal,
): SkillVectors {
  const cache = openVectorCache(cacheFolder, model);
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
          const start = quote(truncate(text, 60));
          log(
            `The embeddings endpoint refuses ${start}, so only words find that skill. ${vector.message}`,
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
        const options = { ref: false, signal: closed };
        await sleep(error.retryAfterMs ?? delay, null, options).catch(() => {});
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

/** Vectors on disk, one file each. A cache only saves time, so one that cannot be used counts as empty. */
function openVectorCache(folder: string | undefined, model: string) {
  function fileOf(text: string): string {
    const hash = createHash("sha256").update(JSON.stringify([model, text]));
    return join(folder!, hash.digest("hex"));
  }

  function read(text: string): Float32Array | undefined {
    if (folder === undefined || !mayRead(folder)) return undefined;
    try {
      const bytes = Deno.readFileSync(fileOf(text));
      const vector = new Float32Array(bytes.slice().buffer);
      // A vector was stored with length 1, so a damaged one shows.
      const squares = vector.reduce((sum, x) => sum + x * x, 0);
      return Math.abs(squares - 1) < 1e-5 ? vector : undefined;
    } catch {
      return undefined;
    }
  }

  async function write(text: string, vector: Float32Array): Promise<void> {
    // It asks first, because Deno would prompt on a terminal.
    if (!folder || denoGrant("write", [folder]) !== "granted") return;
    try {
      await Deno.mkdir(folder, { recursive: true, mode: 0o700 });
      await Deno.writeFile(fileOf(text), new Uint8Array(vector.buffer));
    } catch {
      // The vector is in memory, and the next start will ask for it again.
    }
  }

  return { read, write };
}
