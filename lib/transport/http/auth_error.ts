/** Refusing a request for its token, and telling the client where to get one (RFC 9728). */

import { getOAuthProtectedResourceMetadataUrl } from "@modelcontextprotocol/server";
import type { Core } from "../../mcp/protocol/core.ts";
import { isWebUrl } from "../../policy/config/values.ts";
import { type Exchange, RETRY_SOON } from "./exchange.ts";

/** Why a request's token, or the lack of one, is refused. */
export interface AuthError {
  /** With 503, a client keeps its token, which may well be good. */
  readonly status: 401 | 403 | 503;
  /** The code of RFC 6750. A request without a token has none. */
  readonly error?: "invalid_token" | "insufficient_scope";
  /** It goes into a header, so it is ASCII and quotes nothing of the token. */
  readonly cause: string;
  /** A sentence for the operator's log alone. */
  readonly detail?: string;
}

export function invalidToken(cause: string): AuthError {
  return { status: 401, error: "invalid_token", cause };
}

export interface ProtectedResource {
  readonly metadata: object;
  readonly metadataUrl: string;
  readonly scopes: readonly string[];
}

/** Gives nothing if no issuer is set. `boundUrl` is where the server listens. */
export function protectedResourceOf(
  { team, settings: { httpHosts: [name] } }: Core,
  boundUrl: string,
): ProtectedResource | undefined {
  if (!team?.oidc) return undefined;
  const { issuer, audience, scopes } = team.oidc;
  const publicUrl = name ? `https://${name}/mcp` : boundUrl;
  // Some issuers put an application's id in `aud`, but clients need a URL here.
  const resource = isWebUrl(audience) ? audience : publicUrl;
  return {
    metadataUrl: getOAuthProtectedResourceMetadataUrl(new URL(resource)),
    scopes,
    metadata: {
      resource,
      authorization_servers: [issuer],
      bearer_methods_supported: ["header"],
      ...scopes.length > 0 && { scopes_supported: scopes },
    },
  };
}

export function sendAuthError(
  exchange: Exchange,
  { status, error, cause }: AuthError,
  resource: ProtectedResource | undefined,
): void {
  if (status === 503) return exchange.refuse(status, `${cause}.`, RETRY_SOON);
  const parameters = Object.entries({
    error,
    error_description: error && cause,
    resource_metadata: resource?.metadataUrl,
    scope: resource?.scopes.join(" "),
  }).flatMap(([name, value]) =>
    value ? `${name}=${JSON.stringify(value)}` : []
  );
  exchange.send(status, `${cause}.\n`, {
    "www-authenticate": `Bearer ${parameters.join(", ")}`.trim(),
  });
}
