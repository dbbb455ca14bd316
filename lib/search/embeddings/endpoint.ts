/** The client of a `/v1/embeddings` endpoint. */

import { asObject, parseJson } from "../../util/json.ts";
import { messageOf, quote } from "../../util/text.ts";

export interface Endpoint {
  /** The server's root, its `/v1`, or the full address. */
  readonly url: string;
  readonly model: string;
  readonly key?: string;
}

/** The message may quote the endpoint, so it is for the operator alone. */
export class EndpointError extends Error {
  constructor(
    message: string,
    readonly status?: number,
    /** How long the endpoint asked to be left alone. */
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** Small models take 512 tokens, and llama.cpp refuses more. */
export const MAX_CHARACTERS = 1000;
const MIN_CHARACTERS = 125;
const LONGEST_DELAY_MS = 600_000;
/** One text can be the cause of these. 200 is a reply without a usable vector. */
const REFUSALS = [200, 400, 403, 413, 422, 500];
/** llama.cpp says this with status 500, so the status alone does not tell. */
const TOO_LONG = /too (large|long)|context (length|size|window)|\btokens\b/i;

/**
 * For each text, a vector of length 1, or the endpoint's refusal of that text.
 *
 * @throws {EndpointError} if the endpoint fails whatever it is sent.
 */
export async function embed(
  endpoint: Endpoint,
  texts: readonly string[],
  signal: AbortSignal,
): Promise<(Float32Array | EndpointError)[]> {
  let probe: Promise<unknown> | undefined;

  /** Halves a refused batch down to the texts at fault, and a text that is too long. */
  async function attempt(
    texts: readonly string[],
  ): Promise<(Float32Array | EndpointError)[]> {
    try {
      return await request(endpoint, texts, signal);
    } catch (error) {
      if (!(error instanceof EndpointError)) throw error;
      if (!REFUSALS.includes(error.status ?? 0)) throw error;
      // If even this is refused, the texts are not at fault.
      await (probe ??= request(endpoint, ["test"], signal));
      if (texts.length > 1) {
        const half = texts.length >> 1;
        return [
          ...await attempt(texts.slice(0, half)),
          ...await attempt(texts.slice(half)),
        ];
      }
      const [text] = texts;
      const isTooLong = error.status === 413 || TOO_LONG.test(error.message);
      if (!isTooLong || text.length <= MIN_CHARACTERS) return [error];
      return attempt([text.slice(0, text.length >> 1)]);
    }
  }
  return await attempt(texts);
}

async function request(
  { url, model, key }: Endpoint,
  texts: readonly string[],
  signal: AbortSignal,
): Promise<Float32Array[]> {
  const redact = (text: string): string =>
    key ? text.replaceAll(key, "[key]") : text;
  let response: Response;
  let body: string;
  try {
    response = await fetch(addressOf(url), {
      method: "POST",
      headers: {
        "content-type": "application/json",
        ...key && { authorization: `Bearer ${key}` },
      },
      // Cutting a text may leave half of a character.
      body: JSON.stringify({
        model,
        input: texts.map((text) => text.toWellFormed()),
      }),
      // Descriptions and queries go to the host that the operator named, and no other.
      redirect: "error",
      signal,
    });
    body = await response.text();
  } catch (error) {
    throw new EndpointError(redact(messageOf(error)));
  }
  if (!response.ok) {
    throw new EndpointError(
      `It answered ${response.status}: ${quote(redact(body))}`,
      response.status,
      delayOf(response.headers.get("retry-after") ?? ""),
    );
  }
  const vectors = vectorsIn(body, texts.length);
  if (vectors) return vectors;
  throw new EndpointError(
    `Its reply is not one vector for each text: ${quote(redact(body))}`,
    200,
  );
}

function addressOf(url: string): URL {
  const address = new URL(url);
  const path = address.pathname.replace(/\/+$/, "") || "/v1";
  address.pathname = path.endsWith("/embeddings") ? path : `${path}/embeddings`;
  return address;
}

/** `Retry-After` is a number of seconds or a date. */
function delayOf(header: string): number | undefined {
  const delay = /^[\d.]+$/.test(header)
    ? Number(header) * 1000
    : Date.parse(header) - Date.now();
  return delay > 0 ? Math.min(delay, LONGEST_DELAY_MS) : undefined;
}

/**
 * A reply's items may come in any order: `index` says which text each is for.
 * Gemini leaves out an `index` of 0, and a reply with no other is in order.
 */
function vectorsIn(body: string, count: number): Float32Array[] | undefined {
  const { data } = asObject(parseJson(body));
  if (!Array.isArray(data) || data.length !== count) return undefined;
  const items = data.map(asObject);
  const isIndexed = items.some(({ index }) => index);
  const vectors = items.map((item, at) =>
    (isIndexed ? items.find(({ index }) => (index ?? 0) === at) : item)
      ?.embedding
  );
  return vectors.every(isVector) &&
      vectors.every(({ length }) => length === vectors[0].length)
    ? vectors.map(normalised)
    : undefined;
}

function isVector(value: unknown): value is number[] {
  return Array.isArray(value) && value.length > 0 &&
    value.every(Number.isFinite);
}

function normalised(vector: readonly number[]): Float32Array {
  const length = Math.sqrt(vector.reduce((sum, x) => sum + x * x, 0)) || 1;
  return new Float32Array(vector).map((x) => x / length);
}
