/** Verifies the access tokens of an OpenID ConnectSdk or OAuth issuer. */

import {
  createRemoteJWKSet,
  customFetch,
  decodeJwt,
  errors,
  type JWTPayload,
  jwtVerify,
  type JWTVerifyGetKey,
} from "jose";
import { digestOf, type Team } from "../../policy/config/team.ts";
import { denoGrant } from "../../policy/permissions/deno_grant.ts";
import { hostAndPortOf } from "../../skills/permissions/scope.ts";
import {
  asObject,
  asText,
  isObject,
  isString,
  type JsonObject,
  own,
  textsIn,
} from "../../util/json.ts";
import { log } from "../../util/log.ts";
import { messageOf, quote, shellWord } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import { type AuthError, invalidToken } from "./auth_error.ts";
import { isLoopback } from "./check_host.ts";

const FETCH_MS = 5000;
/** Neither unknown keys nor an outage make the server ask the issuer more often. */
const COOLDOWN_MS = 2000;
/** How long keys are trusted, and so how long a withdrawn one can still be used. */
const KEYS_MS = 600_000;
/** How long a verified token is accepted without a new check, unless it expires first. */
const VERIFIED_MS = 60_000;
const MAX_VERIFIED = 10_000;
/** How far the issuer's clock may be ahead, for a token's `nbf`. */
const SKEW_SECONDS = 5;

/** Who a verified token belongs to. */
export interface SignedIn {
  readonly subject: string;
  readonly groups: string[];
  /** For the operator's log, when none of the groups is known. */
  explainGroups(): string;
}

export type Verify = (
  token: string,
  expected: NonNullable<Team["oidc"]>,
) => Promise<SignedIn | AuthError>;

interface Verified {
  readonly claims: JWTPayload & { sub: string };
  /** When its signature must be checked again. */
  readonly until: number;
}

class KeysUnavailable extends Error {}

/** @throws {UsageError} if the issuer may not be asked. */
export function createVerifier(issuer: string): Verify {
  const problem = urlProblem(new URL(issuer));
  if (problem) throw new UsageError(`The issuer cannot be used. ${problem}`);
  const keyFor = keysOf(issuer);
  const verified = new Map<string, Verified>();
  let lastConfigured = issuer;

  async function verify(
    token: string,
    audience: string,
  ): Promise<Verified | AuthError> {
    const key = `${digestOf(token)} ${audience}`;
    const known = verified.get(key);
    if (known && Date.now() < known.until) return known;
    verified.delete(key);
    try {
      // Another issuer's key is unknown here, which would hide the cause.
      const { iss } = decodeJwt(token);
      if (iss !== issuer) return wrongClaim("iss", iss);
      const { payload, protectedHeader } = await jwtVerify(token, keyFor, {
        audience,
        requiredClaims: ["exp"],
        clockTolerance: SKEW_SECONDS,
      });
      const { sub, exp = 0, cnf } = payload;
      const until = Math.min(exp * 1000, Date.now() + VERIFIED_MS);
      if (!isString(sub) || !sub) return wrongClaim("sub", sub);
      if (until <= Date.now()) return wrongClaim("exp", exp);
      if (cnf) return wrongClaim("cnf", cnf);
      const mark = markOfOtherToken(payload, protectedHeader.typ);
      if (mark) {
        return invalidToken(
          `Its ${mark} marks the token as not an access token`,
        );
      }
      if (verified.size >= MAX_VERIFIED) verified.clear();
      return verified.getOrInsert(key, { claims: { ...payload, sub }, until });
    } catch (error) {
      return refusalFor(error);
    }
  }

  return async (
    token,
    { issuer: configured, audience, scopes, groupsClaim },
  ) => {
    // Callers' names hold no issuer, so a new one's subjects could take over
    // the old one's workspaces. Skills are also kept only from the first one's host.
    if (configured !== issuer && configured !== lastConfigured) {
      log("error: A new issuer needs a restart. Until then, none is trusted.");
    }
    lastConfigured = configured;
    if (configured !== issuer) return invalidToken("No issuer is trusted");

    const result = await verify(token, audience);
    if ("status" in result) return result;
    const { claims } = result;
    const missing = missingScope(claims, scopes);
    if (missing !== undefined) {
      const cause = `The token lacks the scope ${missing}`;
      return { status: 403, error: "insufficient_scope", cause };
    }
    return {
      subject: claims.sub,
      groups: groupsIn(claims, groupsClaim),
      explainGroups: () => whyNoGroup(claims, groupsClaim),
    };
  };
}

const CLAIM_FAULTS: Readonly<Record<string, string>> = {
  iss: "is not this server's issuer",
  aud: "is not this server's audience",
  exp: "has passed",
  nbf: "has not come yet",
  cnf: "binds it to a key, which this server cannot check",
};

function wrongClaim(claim: string, value: unknown): AuthError {
  if (value === undefined) {
    return invalidToken(`The token has no ${claim} claim`);
  }
  const fault = CLAIM_FAULTS[claim] ?? "is malformed";
  return {
    ...invalidToken(`The token's ${claim} claim ${fault}`),
    detail: `It is ${quote(asText(value))}.`,
  };
}

function refusalFor(error: unknown): AuthError {
  if (error instanceof KeysUnavailable) {
    return {
      status: 503,
      cause:
        "The token cannot be verified, because the issuer's keys cannot be fetched",
    };
  }
  if (
    error instanceof errors.JWTClaimValidationFailed ||
    error instanceof errors.JWTExpired
  ) return wrongClaim(error.claim, error.payload[error.claim]);
  return invalidToken(
    error instanceof errors.JWTInvalid
      ? "The token is neither a caller's nor a JWT"
      : "None of the issuer's keys signed the token",
  );
}

/**
 * An ID token has the same signature, and often the same `aud`. Many access
 * tokens have no `typ`, so other tokens are known by their marks.
 */
function markOfOtherToken(claims: JWTPayload, type = ""): string | undefined {
  const other = /^(application\/)?(id|refresh|offline|logout|secevent)/i;
  if (other.test(type) || other.test(`${claims.typ}`)) return "typ";
  if (other.test(`${claims.token_use}`)) return "token_use";
  // Keycloak before version 25 puts a nonce in access tokens too.
  if ("nonce" in claims && !("scope" in claims || "scp" in claims)) {
    return "nonce";
  }
  return ["at_hash", "c_hash", "s_hash"].find((claim) => claim in claims);
}

/** Finds a token's key among those that the issuer publishes. */
function keysOf(issuer: string): JWTVerifyGetKey {
  let failedAt = -Infinity;
  let lastProblem: string | undefined;

  /** The metadata is read each time, since the issuer may have moved its keys. */
  async function fetchKeys(_: string, init: RequestInit): Promise<Response> {
    if (performance.now() - failedAt < COOLDOWN_MS) throw new KeysUnavailable();
    const { origin, pathname } = new URL(issuer);
    const path = pathname.replace(/\/$/, "");
    const urls = [
      `${origin}${path}/.well-known/openid-configuration`,
      `${origin}/.well-known/oauth-authorization-server${path}`,
    ];
    for (const url of urls) {
      const response = await fetch(url, init);
      if (!response.ok) {
        await response.body?.cancel();
        continue;
      }
      const { issuer: named, jwks_uri: keys } = asObject(await response.json());
      if (named !== issuer) {
        throw new Error(`It calls itself ${quote(String(named))}.`);
      }
      const problem = urlProblem(new URL(String(keys)));
      if (problem) throw new Error(problem);
      return await fetch(String(keys), init);
    }
    throw new Error("It publishes no metadata.");
  }

  // jose's `init` holds the time-out, and follows no redirect.
  const keySet = createRemoteJWKSet(new URL(issuer), {
    cooldownDuration: COOLDOWN_MS,
    cacheMaxAge: KEYS_MS,
    timeoutDuration: FETCH_MS,
    [customFetch]: fetchKeys,
  });

  return async (header, token) => {
    try {
      const key = await keySet(header, token);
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

/** A name is a path with dots, whose parts may hold dots too, as a URL does. */
function claimAt(claims: JsonObject, name: string): unknown {
  const parent = Object.keys(claims).find((key) =>
    name.startsWith(`${key}.`) && isObject(claims[key])
  );
  return own(claims, name) ??
    (parent &&
      claimAt(asObject(claims[parent]), name.slice(parent.length + 1)));
}

/** Keycloak writes the group `dev` as `/dev`, and Zitadel's roles are keys. */
function groupsIn(claims: JsonObject, name: string): string[] {
  const value = claimAt(claims, name);
  const groups = isObject(value)
    ? Object.keys(value)
    : [value ?? []].flat().map(asText);
  return groups.flatMap((group) =>
    group.startsWith("/") ? [group, group.slice(1)] : group
  );
}

/** Says why a token has none of the operator's groups. */
function whyNoGroup(claims: JsonObject, name: string): string {
  const claim = `claim ${quote(name)}`;
  if (own(asObject(claims._claim_names), name) || claims.hasgroups) {
    return `The issuer left the ${claim} out, because there are too many groups (an overage, in _claim_names or hasgroups). Have it send only this application's groups, or use roles.`;
  }
  if (claimAt(claims, name) === undefined) {
    const present = quote(Object.keys(claims).join(" "));
    return `Its token has no ${claim}, only ${present}. Set groups-claim, or have the issuer send the claim.`;
  }
  const groups = quote(groupsIn(claims, name).join(" "));
  return `Its ${claim} holds ${groups}, and [groups] has none of those.`;
}

/** A client asks for these, but they steer the issuer, and an access token need not hold them. */
const NOT_IN_TOKENS = /^(openid|profile|email|offline_access|.*\/\.default)$/;

/** Entra is asked for `api://ID/name`, and writes `name` in `scp`. */
function missingScope(
  { scope, scp }: JsonObject,
  wanted: readonly string[],
): string | undefined {
  const held = textsIn(scope ?? scp).flatMap((text) => text.split(" "));
  return wanted.find((name) =>
    !NOT_IN_TOKENS.test(name) && !held.includes(name) &&
    !held.includes(name.replace(/^\w+:\/\/.*\/(?=.)/, ""))
  );
}
