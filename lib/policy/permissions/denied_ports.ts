import { denoGrant } from "./deno_grant.ts";
import { splitHost } from "../../skills/permissions/scope.ts";

/** A worker inherits the denials. Deno remembers each query until that thread ends. */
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
