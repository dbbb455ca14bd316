import { type Kind, splitHost } from "../../skills/permissions/scope.ts";

/** `denied` means that a `--deny-*` flag overlaps what was asked for. */
export type DenoGrantState = "granted" | "missing" | "denied";

const FIELD = {
  net: "host",
  run: "command",
  read: "path",
  write: "path",
  env: "variable",
  sys: "kind",
} as const;

/** What Deno has granted this process of a scope. Never prompts. */
export function denoGrant(
  kind: Kind,
  scope: true | readonly string[],
): DenoGrantState {
  const items = scope === true ? [undefined] : scope;
  const grants = items.map((item) => query(kind, item));
  if (grants.includes("denied")) return "denied";
  return grants.includes("missing") ? "missing" : "granted";
}

/** Whether Deno granted all of a kind, with or without a `--deny-*`, and so named nothing. */
export function isBlanket(kind: Kind): boolean {
  return Deno.permissions.querySync({ name: kind }).state === "granted";
}

function query(kind: Kind, item?: string): DenoGrantState {
  // Deno takes a wildcard in a flag but not in a query, so ask for one match.
  const sample = kind === "net" ? item?.replace(/^\*\./, "any.") : item;
  try {
    const { state, partial } = Deno.permissions.querySync({
      name: kind,
      [FIELD[kind]]: sample,
    });
    if (state === "denied" || partial) return "denied";
    return state === "granted" ? "granted" : "missing";
  } catch {
    return "missing";
  }
}

/** Deno keeps each query in memory until its thread ends, so a worker asks. It inherits the denials. */
const SEARCH = `onmessage = ({ data: host }) => postMessage(
  Array.from({ length: 65536 }, (_, port) => host + ":" + port).filter((host) =>
    Deno.permissions.querySync({ name: "net", host }).state === "denied"))`;

const known = new Map<string, Promise<string[]>>();
let last: Promise<unknown> = Promise.resolve();

function search(host: string): Promise<string[]> {
  const worker = new Worker(`data:text/javascript,${encodeURI(SEARCH)}`, {
    type: "module",
  });
  return new Promise<string[]>((resolve, reject) => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = (event) => {
      event.preventDefault();
      reject(new Error(event.message));
    };
    worker.postMessage(host);
  }).finally(() => worker.terminate());
}

/**
 * The ports of these hosts that `--deny-net` names. Deno reports a bare host
 * as wholly granted in spite of them, and a child inherits no denial, so the
 * only way to pass them on is to ask about each port. Only a blanket grant
 * with no denial shows that there are none.
 */
export async function deniedPorts(hosts: readonly string[]): Promise<string[]> {
  const bare = hosts.filter((host) => splitHost(host).port === undefined);
  if (bare.length === 0 || denoGrant("net", true) === "granted") return [];
  const found = bare.map((host) =>
    known.getOrInsertComputed(host, () => {
      const searching = last.then(() => search(host));
      last = searching.catch(() => known.delete(host));
      return searching;
    })
  );
  return (await Promise.all(found)).flat();
}
