import { isWithin } from "../../util/paths.ts";

/** The kinds of Deno permission that a skill can need. */
export const KINDS = ["net", "run", "read", "write", "env", "sys"] as const;
export type Kind = typeof KINDS[number];

/** All of a kind, none of it, or some hosts, commands, paths or names. */
export type Scope = boolean | readonly string[];

const SYSTEM_KINDS = [
  "hostname",
  "osRelease",
  "osUptime",
  "loadavg",
  "networkInterfaces",
  "systemMemoryInfo",
  "uid",
  "gid",
  "username",
  "cpus",
  "homedir",
  "statfs",
  "getPriority",
  "setPriority",
  "userInfo",
];

const HOST = /^(\[[\da-f:.]+\]|[\w-]+(?:\.[\w-]+)*\.?)(?::(\d{1,5}))?$/i;

/** Why `item` cannot be one entry of a scope, if it cannot. */
export function scopeProblem(kind: Kind, item: string): string | undefined {
  if (item === "") return "is empty";
  // Deno would split the item there and grant both halves.
  if (item.includes(",")) return "holds a comma";
  if (/\p{Cc}/u.test(item)) return "holds a control character";
  if (item.includes("*")) return "holds a wildcard";
  if (kind === "net" && !(HOST.test(item) && URL.canParse(`x://${item}`))) {
    return "is not a host or host:port";
  }
  if (kind === "env" && /[=\s]/.test(item)) return "is not a variable name";
  if (kind === "sys" && !SYSTEM_KINDS.includes(item)) {
    return `is not one of ${SYSTEM_KINDS.join(", ")}`;
  }
}

/** Unlike a declaration, an `allow-*` option may hold `*.example.com` or `AWS_*`. */
export function grantProblem(kind: Kind, item: string): string | undefined {
  if (kind === "net") return scopeProblem(kind, item.replace(/^\*\./, ""));
  return scopeProblem(kind, kind === "env" ? item.replace(/\*$/, "_") : item);
}

export function splitHost(item: string): { host: string; port?: number } {
  const [, host, port] = /^(.*?)\.?(?::(\d+))?$/s.exec(item.toLowerCase()) ??
    [];
  return { host, port: port === undefined ? undefined : Number(port) };
}

/** What Deno must grant for a request to this URL. */
export function hostAndPortOf({ hostname, port, protocol }: URL): string {
  return `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
}

/** Whether one granted entry, which may hold a wildcard, includes `item`. */
export function covers(kind: Kind, granted: string, item: string): boolean {
  switch (kind) {
    case "net": {
      const grant = splitHost(granted);
      const wanted = splitHost(item);
      const hostFits = grant.host.startsWith("*.")
        ? wanted.host.endsWith(grant.host.slice(1))
        : grant.host === wanted.host;
      return hostFits &&
        (grant.port === undefined || grant.port === wanted.port);
    }
    case "read":
    case "write":
      return isWithin(granted, item);
    case "env":
      return granted.endsWith("*")
        ? item.startsWith(granted.slice(0, -1))
        : granted === item;
    default:
      return granted === item;
  }
}
