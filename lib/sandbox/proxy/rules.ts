import type { Recipient } from "../../skills/permissions/grant_table.ts";

/** What one sandbox may reach. It is plain JSON, and holds secrets: never write or log it. */
export interface NetworkRules {
  /** Each is a host or `host:port`. */
  readonly hosts: readonly string[];
  /** Those of the hosts that may have a private address. */
  readonly privateHosts?: readonly string[];
  /** Every public address is open too. */
  readonly isPublicOpen?: boolean;
  /** Each is a `host:port` that stays closed although its host is granted. */
  readonly deniedPorts: readonly string[];
  readonly secrets?: readonly Secret[];
}

export interface Secret {
  /** In a run, this variable holds a placeholder. */
  readonly name: string;
  readonly value: string;
  readonly recipients: readonly Recipient[];
}

export function isOnline({ hosts, isPublicOpen }: NetworkRules): boolean {
  return isPublicOpen === true || hosts.length > 0;
}

export const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];

export const NO_NETWORK: NetworkRules = { hosts: [], deniedPorts: [] };
