/** Who is calling: the operator, a caller with a token, or a subject of the issuer. */

import type { Core } from "../../mcp/protocol/core.ts";
import { type Caller, type NameFilter, OPERATOR } from "../../policy/caller.ts";
import type { Address } from "../../policy/config/settings.ts";
import { digestOf, OIDC_PREFIX, type Team } from "../../policy/config/team.ts";
import {
  canLookForToken,
  readToken,
  TOKEN_VARIABLE,
} from "../../util/environment.ts";
import { log } from "../../util/log.ts";
import { memoize } from "../../util/memoize.ts";
import { quote } from "../../util/text.ts";
import { UsageError } from "../../util/user_error.ts";
import { type AuthError, invalidToken } from "./auth_error.ts";
import { isLoopback } from "./check_host.ts";
import { createRateLimiter } from "./rate_limit.ts";
import picomatch from "picomatch";

export interface Identity {
  readonly caller: Caller;
  /** Requests a minute. The operator has no limit. */
  readonly rateLimit?: number;
}

/** Checks an Authorization header against the operator's file as it is now. */
export type Identify = (
  authorization: string | undefined,
) => Promise<Identity | AuthError>;

const ANONYMOUS: AuthError = {
  status: 401,
  cause: "This server needs a valid bearer token",
};
const UNKNOWN = invalidToken("The token is not a known caller's");

/** Past this many sets of groups, their filters are compiled afresh. */
const MAX_FILTERS = 10_000;

const indexOf = memoize((team: Team) => ({
  byDigest: new Map(team.callers.map((caller) => [caller.tokenSha256, caller])),
  filters: new Map<string, Caller["skills"]>(),
}));

function cachedFilter(team: Team, globs: readonly string[]): Caller["skills"] {
  const { filters } = indexOf(team);
  if (filters.size > MAX_FILTERS) filters.clear();
  return filters.getOrInsertComputed(
    JSON.stringify(globs),
    () => nameFilter(globs),
  );
}

/** @throws {UsageError} if anyone could call from beyond loopback, a token cannot be looked for, or the issuer cannot be asked. */
export async function createIdentify(
  core: Core,
  { host }: Address,
): Promise<Identify> {
  const { httpHosts, team: teamAtStart } = core.settings;
  const operatorToken = readToken();
  const operatorDigest = operatorToken && digestOf(operatorToken);
  const exposedAs = isLoopback(host) ? httpHosts[0] : host;
  if (exposedAs !== undefined && !operatorToken && !teamAtStart) {
    throw new UsageError(
      `Refusing to serve ${exposedAs} without a token. Set ${TOKEN_VARIABLE}, and let Deno read it: --allow-env=${TOKEN_VARIABLE}. Or name callers in the operator's file.`,
    );
  }
  if (!canLookForToken()) {
    throw new UsageError(
      `--http must be able to look for a token, even if you set none. Start Deno with --allow-env=${TOKEN_VARIABLE}.`,
    );
  }
  const verify = teamAtStart?.oidc &&
    (await import("./oidc.ts")).createVerifier(teamAtStart.oidc.issuer);

  function callerWithToken(digest: string): Identity | undefined {
    const { team } = core;
    const known = team && indexOf(team).byDigest.get(digest);
    if (!known) return undefined;
    const { name, skills, secrets, rateLimit } = known;
    const now = (): Caller | undefined => callerWithToken(digest)?.caller;
    return {
      caller: { name, skills: cachedFilter(team, skills), secrets, now },
      rateLimit,
    };
  }

  function callerInGroups(
    name: string,
    groups: string[],
  ): Identity | undefined {
    const { team } = core;
    if (!team?.oidc) return undefined;
    const globs = groups.flatMap((group) => team.groups.get(group) ?? []);
    const now = (): Caller | undefined => callerInGroups(name, groups)?.caller;
    return {
      caller: { name, skills: cachedFilter(team, globs), now },
      rateLimit: team.oidc.rateLimit,
    };
  }

  const secondsToWait = createRateLimiter();

  /** Logs each topic once a minute, and at most 60 lines a minute in all. */
  function warn(topic: string, line: string): void {
    if (secondsToWait(topic, 1, 1) || secondsToWait("", 60, 1)) return;
    log(`warning: ${line}`);
  }

  async function signIn(
    token: string,
    team: Team,
  ): Promise<Identity | AuthError> {
    if (!team.oidc || !verify) return UNKNOWN;
    const verified = await verify(token, team.oidc);
    if ("status" in verified) return verified;
    const { subject, groups, explainGroups } = verified;
    const name = OIDC_PREFIX + subject;
    if (!groups.some((group) => team.groups.has(group))) {
      const problem = `${quote(name)} has no known group, and so no skills.`;
      warn(name, `${problem} ${explainGroups()}`);
    }
    return callerInGroups(name, groups) ?? UNKNOWN;
  }

  return async (authorization) => {
    const { team } = core;
    if (!team && !teamAtStart && !operatorToken) return { caller: OPERATOR };
    const token = /^Bearer +(.+)$/i.exec(authorization ?? "")?.[1];
    if (token === undefined) return ANONYMOUS;
    // Only digests are compared, so the time that it takes says nothing of a token.
    const digest = digestOf(token);
    if (digest === operatorDigest) return { caller: OPERATOR };

    const found = callerWithToken(digest) ??
      (team ? await signIn(token, team) : UNKNOWN);
    if ("status" in found && found.error) {
      const { cause, detail = "" } = found;
      warn(cause, `A request was refused. ${cause}. ${detail}`.trim());
    }
    return found;
  };
}

/** Passes the names that match any of some globs. */
export function nameFilter(globs: readonly string[]): NameFilter {
  const sorted = [...new Set(globs)].filter(Boolean).sort();
  // In a list of alternatives, one negated glob would let nearly every name in.
  const matches = picomatch(sorted, { nonegate: true });
  return { key: JSON.stringify(sorted), has: (name) => matches(name) };
}
