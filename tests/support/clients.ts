import {
  Client as ClientV2,
  StreamableHTTPClientTransport as HttpV2,
} from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import assert from "node:assert/strict";
import { type Launch, start } from "./processes.ts";

// deno-lint-ignore no-explicit-any -- tests read replies as the wire gives them
export type Wire = any;

export const WAYS = ["v1 stdio", "v1 http", "v2 stdio", "v2 http"] as const;
export type Way = typeof WAYS[number];

/** A real SDK client on a real server process. Declare it with `await using`. */
export async function connect(
  launch: Launch,
  way: Way = "v1 stdio",
  options = {},
) {
  const v1 = way.startsWith("v1");
  const info = { name: "test", version: "1.0.0" };
  const client: Wire = v1 ? new ClientV1(info, options) : new ClientV2(info, {
    ...options,
    versionNegotiation: { mode: { pin: "2026-07-28" } },
  });
  const server = way.endsWith("http")
    ? start({ ...launch, args: [...launch.args, "--http=127.0.0.1:0"] })
    : undefined;
  const transport: Wire = server
    ? new (v1 ? HttpV1 : HttpV2)(new URL(await server.url()))
    : new (v1 ? StdioV1 : StdioV2)({ ...launch, stderr: "pipe" });
  const log = server?.log ?? [];
  transport.stderr?.on("data", (chunk: Uint8Array) => log.push(String(chunk)));
  /** Anything on the stream that the client could not make sense of. */
  const faults: Error[] = [];
  await client.connect(transport);
  client.onerror = (error: Error) => faults.push(error);

  const call = (
    name: string,
    args?: unknown,
    options?: unknown,
  ): Promise<Wire> =>
    v1
      ? client.callTool({ name, arguments: args }, undefined, options)
      : client.callTool({ name, arguments: args }, options);
  return {
    client,
    log,
    faults,
    call,
    /** Calls a built-in tool and parses its reply. */
    json: async (name: string, args?: unknown) =>
      JSON.parse((await call(name, args)).content[0].text),
    telemetry: async () =>
      JSON.parse(
        (await client.readResource({ uri: "effector://telemetry" })).contents[0]
          .text,
      ),
    async [Symbol.asyncDispose]() {
      await client.close();
      await server?.[Symbol.asyncDispose]();
    },
  };
}

/** The error that a request is refused with. */
export function refusal(request: Promise<unknown>): Promise<Wire> {
  return request.then(
    (result) => assert.fail(`Not refused: ${JSON.stringify(result)}`),
    (error) => error,
  );
}

export function textOf(result: Wire): string {
  return result.content.map((block: Wire) => block.text).join("\n");
}
