/** How a client without a token finds out where to get one (RFC 9728). */

import { getOAuthProtectedResourceMetadataUrl } from "@modelcontextprotocol/server";
import type { Core } from "../../protocol/core.ts";
import type { Exchange } from "./exchange.ts";
import type { Stranger } from "./identify.ts";
import { isWebUrl } from "../../config/values.ts";

export interface ProtectedResource {
  readonly metadata: object;
  readonly metadataUrl: string;
}

/** Gives nothing if no issuer is set. `boundUrl` is where the server listens. */
export function protectedResourceOf(
  { team, settings: { httpHosts: [name] } }: Core,
  boundUrl: string,
): ProtectedResource | undefined {
  if (!team?.oidc) return undefined;
  const { issuer, audience } = team.oidc;
  // Some issuers put an application's id in `aud`, but clients need a URL here.
  const resource = isWebUrl(audience)
    ? audience
    : name
    ? `https://${name}/mcp`
    : boundUrl;
  return {
    metadataUrl: getOAuthProtectedResourceMetadataUrl(new URL(resource)),
    metadata: {
      resource,
      authorization_servers: [issuer],
      bearer_methods_supported: ["header"],
    },
  };
}

export function refuseStranger(
  exchange: Exchange,
  stranger: Stranger,
  resource: ProtectedResource | undefined,
): void {
  // A 401 would make the client throw away a token that may well be good.
  if (stranger === "unverifiable") {
    return exchange.refuse(
      503,
      "The token cannot be verified, because the issuer's keys cannot be fetched.",
      { "retry-after": "5" },
    );
  }
  const parameters = [
    stranger === "invalid" && `error="invalid_token"`,
    resource && `resource_metadata=${JSON.stringify(resource.metadataUrl)}`,
  ].filter(Boolean);
  exchange.send(401, "This server needs a valid bearer token.\n", {
    "www-authenticate": `Bearer ${parameters.join(", ")}`.trim(),
  });
}
