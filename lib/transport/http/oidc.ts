/** Verifies the access tokens of an OpenID Connect or OAuth issuer. */

import {
  createRemoteJWKSet,
  customFetch,
  errors,
  type JWTPayload,
  jwtVerify,
  type JWTVerifyGetKey,
} from "jose";
import { digestOf } from "../../access/token_digest.ts";
import { denoGrant } from "../../permissions/deno_grant.ts";
import { asObject, isString } from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { messageOf, quote, shellWord } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import { isLoopback } from "./guard.ts";
import { hostAndPortOf } from "../../permissions/scope.ts";

const FETCH_MS = 5000;
/** Neither unknown keys nor an outage make the server ask the issuer more often. */
const COOLDOWN_MS = 2000;
/** How long keys are trusted, and so how long a withdrawn one can still be used. */
const KEYS_MS = 600_000;
/** How long a verified token is taken on its digest, if it does not expire first. */
const VERIFIED_MS = 60_000;
const MAX_VERIFIED = 10_000;
/** How far the issuer's clock may be ahead, for a token's `nbf`. */
const SKEW_SECONDS = 5;

export type Claims = JWTPayload & { sub: string; exp: number };
export type Verify = (
  token: string,
  expected: { issuer: string; audience: string },
) => Promise<Claims | "invalid" | "unverifiable">;

class KeysUnavailable extends Error {}

/** @throws {UsageError} if the issuer may not be asked. */
export function createVerifier(issuer: string): Verify {
  const problem = urlProblem(new URL(issuer));
  if (problem) throw new UsageError(`The issuer cannot be used. ${problem}`);
  const keyFor = keysOf(issuer);
  const verified = new Map<string, { claims: Claims; until: number }>();
  let named = issuer;

  return async (token, { issuer: wanted, audience }) => {
    // Skills are kept from the issuer's host as of the start, and subjects' names hold no issuer.
    if (wanted !== named && wanted !== issuer) {
      log("error: A new issuer needs a restart. Until then, none is trusted.");
    }
    if ((named = wanted) !== issuer) return "invalid";

    const key = `${digestOf(token)} ${audience}`;
    const known = verified.get(key);
    if (known && Date.now() < known.until) return known.claims;
    verified.delete(key);
    try {
      const { payload } = await jwtVerify(token, keyFor, {
        issuer,
        audience,
        clockTolerance: SKEW_SECONDS,
      });
      const { sub, exp = 0, cnf } = payload;
      const until = Math.min(exp * 1000, Date.now() + VERIFIED_MS);
      // A token with `cnf` is good only with proof of a key, which is not checked here.
      if (!isString(sub) || !sub || until <= Date.now() || cnf) {
        return "invalid";
      }
      if (verified.size >= MAX_VERIFIED) verified.clear();
      const claims = { ...payload, sub, exp };
      verified.set(key, { claims, until });
      return claims;
    } catch (error) {
      return error instanceof KeysUnavailable ? "unverifiable" : "invalid";
    }
  };
}

/** Finds a token's key among those that the issuer publishes. */
function keysOf(issuer: string): JWTVerifyGetKey {
  let keySet: Promise<JWTVerifyGetKey> | undefined;
  let failedAt = -Infinity;
  let lastProblem: string | undefined;

  async function ask(url: string, init?: RequestInit): Promise<Response> {
    if (performance.now() - failedAt < COOLDOWN_MS) throw new KeysUnavailable();
    const problem = urlProblem(new URL(url));
    if (problem) throw new Error(problem);
    return await fetch(url, {
      redirect: "manual",
      signal: AbortSignal.timeout(FETCH_MS),
      ...init,
    });
  }

  async function discover(): Promise<JWTVerifyGetKey> {
    const { origin, pathname } = new URL(issuer);
    const path = pathname.replace(/\/$/, "");
    for (
      const url of [
        `${origin}${path}/.well-known/openid-configuration`,
        `${origin}/.well-known/oauth-authorization-server${path}`,
      ]
    ) {
      const response = await ask(url);
      if (!response.ok) {
        await response.body?.cancel();
        continue;
      }
      const { issuer: named, jwks_uri: keys } = asObject(await response.json());
      if (named !== issuer) {
        throw new Error(`It calls itself ${quote(String(named))}.`);
      }
      return createRemoteJWKSet(new URL(String(keys)), {
        cooldownDuration: COOLDOWN_MS,
        cacheMaxAge: KEYS_MS,
        timeoutDuration: FETCH_MS,
        [customFetch]: ask,
      });
    }
    throw new Error("It publishes no metadata.");
  }

  return async (header, token) => {
    try {
      keySet ??= discover().catch((error) => {
        keySet = undefined;
        throw error;
      });
      const key = await (await keySet)(header, token);
      lastProblem = undefined;
      return key;
    } catch (error) {
      if (error instanceof KeysUnavailable || isTokensFault(error)) throw error;
      failedAt = performance.now();
      const problem = `Cannot get the keys of ${issuer}: ${messageOf(error)}`;
      if (problem !== lastProblem) log(`error: ${lastProblem = problem}`);
      throw new KeysUnavailable();
    }
  };
}

function isTokensFault(error: unknown): boolean {
  return error instanceof errors.JWKSNoMatchingKey ||
    error instanceof errors.JWKSMultipleMatchingKeys ||
    error instanceof errors.JOSENotSupported;
}

function urlProblem(url: URL): string | undefined {
  const { protocol, hostname } = url;
  // Whoever can change keys on their way here can sign in as anyone.
  if (
    protocol !== "https:" && !(protocol === "http:" && isLoopback(hostname))
  ) {
    return `Beyond loopback it needs https, which the URL on ${hostname} lacks.`;
  }
  const host = hostAndPortOf(url);
  if (denoGrant("net", [host]) === "granted") return undefined;
  return `Add ${shellWord(host)} to Deno's --allow-net.`;
}
