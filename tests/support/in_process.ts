import {
  createGuardedServer,
  type ServerOptions,
} from "../../lib/api/guarded_server.ts";
import type { Wire } from "./clients.ts";
import { type Files, folder } from "./folders.ts";

/** Real files behind the public API, with no transport. Declare it with `using`. */
export async function serving(
  files: Files | Files[],
  options: ServerOptions = {},
) {
  const dir = folder(...[files].flat());
  const server = await createGuardedServer(dir.path, options);
  const request = (method: string, params?: unknown): Promise<Wire> =>
    server.handle({ id: 1, method, params });
  const call = (name: string, args?: unknown) =>
    request("tools/call", { name, arguments: args });
  return {
    dir,
    server,
    request,
    call,
    json: async (name: string, args?: unknown) =>
      JSON.parse((await call(name, args)).result.content[0].text),
    names: () => [...server.toolMap.keys()],
    tool: (name: string): Wire => server.toolMap.get(name),
    /** Each diagnostic as `severity file:line cause. fix`, with the path from the folder. */
    notes: () =>
      server.diagnostics.map(({ severity, file, line, cause, fix }) =>
        `${severity} ${file.slice(dir.path.length + 1).replaceAll("\\", "/")}${
          line ? `:${line}` : ""
        } ${cause}. ${fix}`
      ),
    [Symbol.dispose]: dir[Symbol.dispose],
  };
}
