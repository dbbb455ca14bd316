import type { Permissions } from "./declaration.ts";
import { scopeProblem } from "./scope.ts";

/** What the operator's table gives to its skill alone. */
export interface GrantTable {
  /** These include its private hosts, and the hosts of its secrets. */
  readonly permissions?: Permissions;
  /** Every host that it names. `network = true` hides them in `permissions`. */
  readonly hosts?: readonly string[];
  /** Names that may resolve to a private address. */
  readonly privateHosts?: readonly string[];
  /** For each of the server's variables that a run may use but never see, where it may go. */
  readonly secrets?: Readonly<Record<string, readonly Recipient[]>>;
  /** Variables with plain values. */
  readonly env?: Readonly<Record<string, string>>;
  /** Code that is sent with a call gets the secrets, `env` and the skill's hosts. */
  readonly agentCode?: boolean;
  /** Its own scripts get the projects together with their network. */
  readonly project?: "read" | "write";
}

/** Where a secret may be sent. */
export interface Recipient {
  /** A host or `host:port`. */
  readonly host: string;
  /** It may go there without TLS. */
  readonly allowsHttp: boolean;
  /** The one query parameter that may carry it. */
  readonly parameter?: string;
  /** It may stand in a path, right after this start. */
  readonly path?: string;
}

/** A shorter secret would be found, and replaced, all through a response. */
export const SHORTEST_SECRET = 6;

/** Reads `[http://]host[:port][/path{}][?parameter]`. */
export function parseRecipient(text: string): Recipient | undefined {
  const [, scheme, host = "", path, parameter] =
    /^(https?:\/\/)?([^/?]+)(?:(\/[^\s?#{}]*)\{\}|\/)?(?:\?([^\s=&#]+)=?)?$/
      .exec(text.trim()) ?? [];
  return scopeProblem("net", host) === undefined
    ? { host, allowsHttp: scheme === "http://", parameter, path }
    : undefined;
}

export function spellRecipient(
  { allowsHttp, host, path, parameter }: Recipient,
): string {
  return [
    allowsHttp ? "http://" : "",
    host,
    path ? `${path}{}` : "",
    parameter ? `?${parameter}` : "",
  ].join("");
}
