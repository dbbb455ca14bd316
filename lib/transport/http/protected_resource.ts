/** How a client without a token finds out where to get one (RFC 9728). */

import { getOAuthProtectedResourceMetadataUrl } from "@modelcontextprotocol/server";
import type { Core } from "../../mcp/protocol/core.ts";
import type { Exchange } from "./exchange.ts";
import type { Stranger } from "./stranger.ts";
import { isWebUrl } from "../../policy/config/values.ts";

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
  // Some issuers put an application's id in `aud`, but clients need a URL here.
  const resource = isWebUrl(audience)
    ? audience
    : name
    ? `https://${name}/mcp`
    : boundUrl;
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

export function refuseStranger(
  exchange: Exchange,
  { status, error, cause }: Stranger,
  resource: ProtectedResource | undefined,
): void {
  if (status === 503) {
    return exchange.refuse(status, `${cause}.`, { "retry-after": "5" });
  }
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
