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
/** Servers differ in how they say that a batch or a text is too large. */
const TOO_LARGE = [400, 413, 422, 500];

/**
 * A vector of length 1 for each text. A request that may be too large is made
 * again in halves, and a single text with its first half.
 *
 * @throws {EndpointError}
 */
export async function embed(
  endpoint: Endpoint,
  texts: readonly string[],
  signal: AbortSignal,
): Promise<Float32Array[]> {
  try {
    return await request(endpoint, texts, signal);
  } catch (error) {
    if (
      !(error instanceof EndpointError && TOO_LARGE.includes(error.status ?? 0))
    ) throw error;
    if (texts.length > 1) {
      const half = texts.length >> 1;
      return [
        ...await embed(endpoint, texts.slice(0, half), signal),
        ...await embed(endpoint, texts.slice(half), signal),
      ];
    }
    const [text] = texts;
    if (text.length <= MIN_CHARACTERS) throw error;
    return embed(endpoint, [text.slice(0, text.length >> 1)], signal);
  }
}

async function request(
  { url, model, key }: Endpoint,
  texts: readonly string[],
  signal: AbortSignal,
): Promise<Float32Array[]> {
  const hidden = (text: string): string =>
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
    throw new EndpointError(hidden(messageOf(error)));
  }
  if (!response.ok) {
    throw new EndpointError(
      `It answered ${response.status}: ${quote(hidden(body))}`,
      response.status,
      delayOf(response.headers.get("retry-after") ?? ""),
    );
  }
  const vectors = vectorsIn(body, texts.length);
  if (vectors) return vectors;
  throw new EndpointError(
    `Its reply is not one vector for each text: ${quote(hidden(body))}`,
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

/** A reply's items may come in any order: `index` says which text each is for. */
function vectorsIn(body: string, count: number): Float32Array[] | undefined {
  const { data } = asObject(parseJson(body));
  if (!Array.isArray(data) || data.length !== count) return undefined;
  const byIndex = new Map(
    data.map(asObject).map(({ index, embedding }) => [index, embedding]),
  );
  const vectors = data.map((_, index) => byIndex.get(index));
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
