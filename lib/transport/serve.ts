import type { Core, Serving } from "../mcp/protocol/core.ts";
import { logWithoutBlocking } from "../util/log.ts";
import { serveStdio } from "./stdio.ts";

/** Starts the transport that the settings ask for. */
export async function serve(core: Core): Promise<Serving> {
  const { address } = core.settings;
  const serving = address
    ? await (await import("./http/serve_http.ts")).serveHttp(core, address)
    : serveStdio(core);
  logWithoutBlocking();
  return serving;
}
