/** URLs that open one version of one caller's file, for a while, with no token. */

import { Buffer } from "node:buffer";
import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { OPERATOR } from "../../policy/caller.ts";
import { OIDC_PREFIX } from "../../policy/config/team.ts";
import type { Core } from "../../mcp/protocol/core.ts";
import {
  readToken,
  readVariable,
  URL_KEY_VARIABLE,
} from "../../util/environment.ts";
import { encodePath } from "../../util/paths.ts";
import type { Identity } from "./identify.ts";

export const FILES_PATH = "/files/";

export interface SignedUrls {
  sign(caller: string, path: string, version: string): string;
  /** Whose file a URL opens, and which version, unless it is forged or has ended. */
  verify(
    path: string,
    query: URLSearchParams,
  ): Identity & { readonly version: string } | undefined;
}

/** What one URL allows. Its query has the three texts. */
interface Claim {
  readonly caller: string;
  readonly version: string;
  readonly expires: string;
}

export function createSignedUrls(core: Core, lifeMs: number): SignedUrls {
  const key = readVariable(URL_KEY_VARIABLE)?.trim() || randomUUID();
  const operatorToken = readToken();

  /** What lets this caller in now. It is signed too, so a URL ends with it. */
  function standingOf(
    name: string,
  ): { credential: string; rateLimit?: number } | undefined {
    const { team } = core;
    if (name === OPERATOR.name) {
      if (operatorToken) return { credential: operatorToken };
      return team ? undefined : { credential: "" };
    }
    if (name.startsWith(OIDC_PREFIX)) {
      return team?.oidc && { ...team.oidc, credential: team.oidc.issuer };
    }
    const known = team?.callers.find((caller) => caller.name === name);
    return known && { ...known, credential: known.tokenSha256 };
  }

  function signatureOf(path: string, { caller, version, expires }: Claim) {
    const { credential } = standingOf(caller) ?? {};
    return createHmac("sha256", key)
      .update(JSON.stringify([path, caller, version, expires, credential]))
      .digest().subarray(0, 16).toString("base64url");
  }

  return {
    sign(caller, path, version) {
      const expires = String(Math.floor((Date.now() + lifeMs) / 1000));
      const claim = { caller, version, expires };
      const signature = signatureOf(path, claim);
      const query = new URLSearchParams({ ...claim, signature });
      return `${FILES_PATH}${encodePath(path)}?${query}`;
    },
    verify(path, query) {
      const [name, version, expires, signature] = [
        "caller",
        "version",
        "expires",
        "signature",
      ].map((name) => query.get(name) ?? "");
      const given = Buffer.from(signature);
      const right = Buffer.from(
        signatureOf(path, { caller: name, version, expires }),
      );
      const standing = standingOf(name);
      if (
        given.length !== right.length || !timingSafeEqual(given, right) ||
        !standing || Date.now() > Number(expires) * 1000
      ) return undefined;
      const caller = name === OPERATOR.name ? OPERATOR : { name };
      return { caller, rateLimit: standing.rateLimit, version };
    },
  };
}
