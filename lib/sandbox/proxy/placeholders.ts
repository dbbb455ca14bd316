/**
 * Puts keys into a request in place of their placeholders, and takes their echo
 * out of the response. All text here is bytes, as Latin-1.
 */

import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { unescape } from "node:querystring";
import { Transform } from "node:stream";
import {
  type Recipient,
  SHORTEST_SECRET,
} from "../../skills/permissions/grant_table.ts";
import { covers, hostAndPortOf } from "../../skills/permissions/scope.ts";
import type { Secret } from "./rules.ts";

/** Both have one length, so that a swap changes no message's framing. */
export type Swap = readonly [key: string, placeholder: string];

export interface HiddenSecret extends Secret {
  /** A run gets this start of the value, and the placeholder for the rest. */
  readonly prefix: string;
  readonly placeholder: string;
  readonly plain: Swap;
  readonly inQuery: Swap;
}

export interface RequestHead {
  readonly path: string;
  readonly headers: readonly (readonly [name: string, value: string])[];
}

/** Scripts check how a key starts. These starts are public, and the longer stand first. */
// deno-fmt-ignore
const KEY_PREFIXES = [
  "xoxb-", "xoxp-", "xapp-", "sk-ant-api03-", "sk-ant-", "sk-proj-", "sk-or-",
  "sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "sk_", "ghp_", "gho_",
  "ghs_", "ghu_", "github_pat_", "glpat-", "hf_", "AIza", "ntn_", "secret_",
  "lin_api_", "SG.", "pplx-", "gsk_", "tvly-", "xai-", "r8_", "re_", "npm_",
];

/** What a run may see of a secret: a well-known start, or a webhook's URL as far as the table spells it. */
function publicPrefixOf({ value, recipients }: Secret): string {
  const urls = recipients.flatMap(({ allowsHttp, host, path }) =>
    path ? `${allowsHttp ? "http" : "https"}://${host}${path}` : []
  );
  const start = value.slice(0, -SHORTEST_SECRET);
  return [...urls, ...KEY_PREFIXES].find((it) => start.startsWith(it)) ?? "";
}

/** A placeholder is the same in every run, so that a script may store it. */
export function hideSecret(secret: Secret): HiddenSecret {
  const prefix = publicPrefixOf(secret);
  const hidden = secret.value.slice(prefix.length);
  const key = Buffer.from(hidden).toString("latin1");
  const filler = createHash("sha256").update(secret.name).digest("hex");
  const placeholder = (key.length < 24 ? "" : "standin")
    .padEnd(key.length, filler);
  // To keep its length in a query, it gets as many escapes as the key.
  const escaped = encodeURIComponent(hidden);
  const escapes = escaped.split("%").length - 1;
  const start = Buffer.from(placeholder).toString("hex", 0, escapes);
  return {
    ...secret,
    prefix,
    placeholder,
    plain: [key, placeholder],
    inQuery: [
      escaped,
      start.replace(/../g, "%$&") + placeholder.slice(escapes),
    ],
  };
}

/** PHP escapes each `/` in JSON, and .NET each `+`. */
function inJson([key, placeholder]: Swap): Swap[] {
  return [["/", "\\/"], ["+", "\\u002B"]].map(([mark, escape]) => [
    key.replaceAll(mark, escape),
    placeholder.replace(/./g, (own, at) => key[at] === mark ? escape : own),
  ]);
}

/** The entries by which a secret may go to this scheme, host and port. */
export function recipientsAt({ recipients }: Secret, origin: URL): Recipient[] {
  return recipients.filter(({ host, allowsHttp }) =>
    (allowsHttp || origin.protocol === "https:") &&
    covers("net", host, hostAndPortOf(origin))
  );
}

/** In Basic auth, the placeholder lies inside the encoded login. */
function revealInHeader(value: string, [key, placeholder]: Swap): string {
  const [, scheme, encoded = ""] = /^(Basic +)([\w+/]+=*)$/i.exec(value) ?? [];
  const login = Buffer.from(encoded, "base64").toString("latin1");
  return login.includes(placeholder)
    ? scheme + btoa(login.replaceAll(placeholder, () => key))
    : value.replaceAll(placeholder, () => key);
}

function revealInUrl(
  url: string,
  { prefix, placeholder, plain, inQuery: [key, escaped] }: HiddenSecret,
  { parameter, path }: Recipient,
): string {
  for (const start of path ? [path, path + prefix] : []) {
    if (!url.startsWith(start + placeholder)) continue;
    url = start + plain[0] + url.slice(start.length + placeholder.length);
  }
  const inPair = (pair: string, name: string): string =>
    unescape(name) === parameter
      ? pair.replaceAll(escaped, key).replaceAll(placeholder, key)
      : pair;
  return url.replace(
    /\?.*/s,
    (query) => query.replace(/[?&]([^=&]*)=[^&]*/g, inPair),
  );
}

/**
 * @returns The head to send, the swaps for its response, and the secrets whose
 * placeholders are still in it.
 */
export function revealSecrets(
  secrets: readonly HiddenSecret[],
  origin: URL,
  { path, headers }: RequestHead,
): RequestHead & { swaps: Swap[]; unused: HiddenSecret[] } {
  const swaps = new Map<string, string>();
  const allowed: Swap[] = [];
  for (const secret of secrets) {
    for (const recipient of recipientsAt(secret, origin)) {
      allowed.push(secret.plain);
      swaps.set(...secret.plain).set(...secret.inQuery);
      for (const swap of inJson(secret.plain)) swaps.set(...swap);
      path = revealInUrl(path, secret, recipient);
    }
  }
  headers = headers.map(([name, given]) => {
    const sent = allowed.reduce(revealInHeader, given);
    if (sent !== given && /^Basic /i.test(sent)) {
      const login = sent.slice(6).trim();
      swaps.set(login, given.slice(6).trim().padEnd(login.length, "="));
    }
    return [name, sent];
  });
  const unused = secrets.filter(({ placeholder, plain }) =>
    path.includes(placeholder) ||
    headers.some(([, value]) => revealInHeader(value, plain) !== value)
  );
  return { path, headers, swaps: [...swaps], unused };
}

export function scrubText(text: string, swaps: readonly Swap[]): string {
  return swaps.reduce(
    (text, [key, placeholder]) => text.replaceAll(key, () => placeholder),
    text,
  );
}

/** How many bytes at the end could be the start of a key. */
function partialKeyLength(text: string, [key]: Swap): number {
  let at = text.indexOf(key[0], text.length - key.length);
  while (at >= 0 && !key.startsWith(text.slice(at))) {
    at = text.indexOf(key[0], at + 1);
  }
  return at < 0 ? 0 : text.length - at;
}

/**
 * It holds back only what may begin a key, so a stream of events still flows.
 * Deno searches a string many times faster than a `Buffer`.
 */
export function scrubStream(swaps: readonly Swap[]): Transform {
  let held = "";
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const given = held + chunk.toString("latin1");
      const text = scrubText(given, swaps);
      const end = text.length -
        Math.max(0, ...swaps.map((swap) => partialKeyLength(text, swap)));
      // Turning text back into bytes is slow, and seldom needed.
      const bytes = text !== given
        ? Buffer.from(text, "latin1")
        : held
        ? Buffer.concat([Buffer.from(held, "latin1"), chunk])
        : chunk;
      held = text.slice(end);
      done(null, bytes.subarray(0, end));
    },
    flush: (done) => done(null, Buffer.from(held, "latin1")),
  });
}
