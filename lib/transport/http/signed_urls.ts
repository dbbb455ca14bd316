/** URLs that open one version of one caller's file, for a while, with no token. */

import { Buffer } from "node:buffer";
import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import type { Core } from "../../mcp/protocol/core.ts";
import { OPERATOR } from "../../policy/caller.ts";
import { OIDC_PREFIX } from "../../policy/config/team.ts";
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
  /** Whose file a URL opens, and which version, unless it is forged or has expired. */
  verify(
    path: string,
    query: URLSearchParams,
  ): Identity & { readonly version: string } | undefined;
}

/** What one URL allows, as its query says it. */
interface Claim {
  readonly caller: string;
  readonly version: string;
  readonly expires: string;
}

export function createSignedUrls(core: Core, lifeMs: number): SignedUrls {
  const key = readVariable(URL_KEY_VARIABLE)?.trim() || randomUUID();
  const operatorToken = readToken();

  /** The caller's present credential is signed too, so revoking it also revokes the URLs. */
  function credentialOf(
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
    const { credential } = credentialOf(caller) ?? {};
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
      const { caller: name = "", version = "", expires = "", signature = "" } =
        Object.fromEntries(query);
      const claim = { caller: name, version, expires };
      const given = Buffer.from(signature);
      const right = Buffer.from(signatureOf(path, claim));
      const known = credentialOf(name);
      if (
        given.length !== right.length || !timingSafeEqual(given, right) ||
        !known || Date.now() > Number(expires) * 1000
      ) return undefined;
      const caller = name === OPERATOR.name ? OPERATOR : { name };
      return { caller, rateLimit: known.rateLimit, version };
    },
  };
}
