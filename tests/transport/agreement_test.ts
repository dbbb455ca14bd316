// One table of requests, put through every transport. A row names a second
// answer only where the texts of the revisions differ.
import assert from "node:assert/strict";
import { createGuardedServer } from "../../mod.ts";
import type { Wire } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { installed, run, start, until } from "../support/processes.ts";
import { call, cancel, headersFor, modern, post, request } from "./wire.ts";

const FILES = [
  skill("plain"),
  skill("typed", { input: "CodeDiff" }),
  skill("closed", { permissions: "network = true" }),
  skill("echo", { code: "export const execute = (input) => ({ input });" }),
  { "typed/a.md": "A" },
];
const read = (uri: unknown) => request(1, "resources/read", { uri });
const deep = "[".repeat(90_000) + "]".repeat(90_000);

/** What is sent; the id and the error code, or `ok`; and the same from 2026-07-28 on. */
const TABLE: [Wire, string, string?][] = [
  [request(1, "tools/list"), "1 ok"],
  [request(0, "tools/list"), "0 ok"],
  [request("", "tools/list"), " ok"],
  [request(null, "tools/list"), "null -32600"],
  [request(1.5, "tools/list"), "1.5 -32600"],
  [request({}, "tools/list"), "null -32600"],
  [request(undefined, "tools/list"), ""],
  [request(undefined, "notifications/cancelled", { requestId: 7 }), ""],
  [{ jsonrpc: "2.0", id: 1, result: {} }, ""],
  [{ ...request(1, "tools/list"), jsonrpc: "1.0" }, "1 -32600"],
  [{ ...request(1, "tools/list"), jsonrpc: undefined, extra: 1 }, "1 ok"],
  [request(1, 42), "1 -32600"],
  [request(1, "no/such"), "1 -32601"],
  [request(1, "tools/list", []), "1 -32602"],
  [request(1, "tools/list", { cursor: null }), "1 ok"],
  [request(1, "tools/list", { cursor: "?" }), "1 -32602"],
  [request(1, "tools/list", { _meta: { progressToken: {} } }), "1 -32602"],
  [call(1, "echo"), "1 ok"],
  [call(1, "echo", null), "1 ok"],
  [call(1, "echo", { a: [1, null] }), "1 ok"],
  [call(1, "echo", []), "1 -32602"],
  [call(1, "absent"), "1 -32602"],
  [call(1, "typed", {}), "1 -32602"],
  [request(1, "tools/call", {}), "1 -32602"],
  [request(1, "prompts/list"), "1 ok"],
  [request(1, "prompts/get", { name: "plain", arguments: null }), "1 ok"],
  [request(1, "prompts/get", { name: "absent" }), "1 -32602"],
  [request(1, "resources/list"), "1 ok"],
  [request(1, "resources/templates/list"), "1 ok"],
  [request(1, "completion/complete", {}), "1 ok"],
  [read("skill://typed/a.md"), "1 ok"],
  [read(7), "1 -32602"],
  [read("skill://closed/SKILL.md"), "1 -32600"],
  // 2026-07-28 changed this code, and removed these two methods.
  [read("skill://plain/absent.md"), "1 -32002", "1 -32602"],
  [read("skill://absent/SKILL.md"), "1 -32002", "1 -32602"],
  [request(1, "ping"), "1 ok", "1 -32601"],
  [request(1, "logging/setLevel", { level: "info" }), "1 ok", "1 -32601"],
  // 2025-03-26 requires batches, and 2025-06-18 removed them.
  [[call(1, "echo"), request(0, "no/such")], "0 -32601, 1 ok", "null -32600"],
  [[call(1, "echo"), call(1, "echo")], "1 ok, 1 ok", "null -32600"],
  [[request(1, "tools/list"), 7], "1 ok, null -32600", "null -32600"],
  [[request(undefined, "notifications/initialized")], "", "null -32600"],
  [[request(1, "initialize", {})], "1 -32600", "null -32600"],
  [[], "null -32600"],
  [Array(101).fill(request(1, "tools/list")), "null -32600"],
  [7, "null -32600"],
];

const outline = (replies: Wire[]) =>
  replies.map(({ id, error }) => `${id} ${error?.code ?? "ok"}`).sort()
    .join(", ");

/** A reply without the fields that only 2026-07-28 has. */
/** Only a client on this machine is told a skill's folder. */
function essence({ result, error }: Wire) {
  if (error) {
    return { message: error.message.replace(/ add \S+/, ""), data: error.data };
  }
  const { resultType: _, ttlMs: __, cacheScope: ___, _meta, ...rest } = result;

  return JSON.stringify(rest).replace(/Folder: [^"\\]*/g, "");
}

Deno.test("stdio, HTTP and the API give the same answers", async (t) => {
  using dir = folder(...FILES);
  const launch = (...flags: string[]) =>
    installed(dir.path, "--strict", "--allow-run=deno", ...flags);
  await using http = start(launch("--http=:0"));
  const url = await http.url();
  const api = await createGuardedServer(dir.path, {
    strict: true,
    execute: true,
  });
  await using _ = { [Symbol.asyncDispose]: api.close };

  /** The replies to a message are the lines that come before its successor's. */
  async function overStdio(opening: Wire) {
    const server = start(launch());
    await server.request(opening.method, opening.params);
    return Object.assign(async (message: Wire, expected: string) => {
      const before = server.messages().length;
      await server.write(`${JSON.stringify(message)}\n`);
      const fence = await server.request("tools/list", opening.params);
      const others = () =>
        server.messages().slice(before).filter(({ id }) => id !== fence.id);
      if (expected) await until(() => others().length > 0);
      return others().flat();
    }, { [Symbol.asyncDispose]: server[Symbol.asyncDispose] });
  }
  await using oldStdio = await overStdio(
    request(1, "initialize", { protocolVersion: "2025-03-26" }),
  );
  await using newStdio = await overStdio(modern(request(1, "server/discover")));
  const overHttp = (headers: object) => async (message: Wire) =>
    (await post(url, message, headers)).messages;
  const worded = (message: Wire) => message.method ? modern(message) : message;

  const ways: [string, (message: Wire, expected: string) => Promise<Wire>][] = [
    ["2025 stdio", oldStdio],
    ["2025 HTTP, streamed", overHttp({})],
    ["2025 HTTP, as JSON", overHttp({ accept: "application/json" })],
    ["2025 API", async (message) => [await api.handle(message) ?? []].flat()],
    ["2026 stdio", (message, expected) => newStdio(worded(message), expected)],
    [
      "2026 HTTP",
      (message) =>
        overHttp({ "mcp-protocol-version": "2026-07-28" })(worded(message)),
    ],
  ];
  const first = new Map();
  for (const [name, send] of ways) {
    await t.step(name, async () => {
      for (const [message, old, changed = old] of TABLE) {
        const expected = name.startsWith("2026") ? changed : old;
        const replies: Wire[] = await send(message, expected);
        const label = JSON.stringify(message).slice(0, 200);
        assert.equal(outline(replies), expected, label);
        if (expected !== old || message.method === "no/such") continue;
        const essences = replies.map((reply) => JSON.stringify(essence(reply)))
          .sort();
        assert.deepEqual(essences, first.getOrInsert(message, essences), label);
      }
    });
  }
});

Deno.test("a batch is refused once the client has named 2025-06-18 or later", async () => {
  using dir = folder(...FILES);
  await using http = start(installed(dir.path, "--http=:0"));
  const batch = [request(2, "ping")];
  for (
    const [revision, expected] of [
      ["2024-11-05", "2 ok"],
      ["2025-03-26", "2 ok"],
      ["2025-06-18", "null -32600"],
      ["2025-11-25", "null -32600"],
    ]
  ) {
    const opening = request(1, "initialize", { protocolVersion: revision });
    const { stdout } = await run(
      installed(dir.path),
      [opening, batch].map((line) => JSON.stringify(line)).join("\n"),
    );
    const reply = JSON.parse(stdout.split("\n")[1]);
    assert.equal(Array.isArray(reply), expected === "2 ok");
    assert.equal(outline([reply].flat()), expected);
    const { messages } = await post(await http.url(), batch, {
      "mcp-protocol-version": revision,
    });
    assert.equal(outline(messages), expected);
  }
});

Deno.test("a value nested 90,000 deep is answered wherever it is put, and serving goes on", async () => {
  using dir = folder(...FILES);
  const launch = installed(dir.path, "--allow-run=deno");
  const messages = [
    call(1, "effector_run", { skill: "echo", input: `{"a":${deep}}` }),
    call(1, "effector_validate", { type: "JSON", value: deep }),
    call(1, "echo", { a: "DEEP" }),
    call(1, "effector_run", { skill: "DEEP" }),
    request(1, "tools/list", { cursor: "DEEP" }),
    request(1, "skills/get", { uri: "DEEP" }),
    request(1, "tools/list", { _meta: { a: "DEEP" } }),
    request(1, "tools/list", {
      _meta: {
        "io.modelcontextprotocol/clientCapabilities": {
          experimental: { a: { b: "DEEP" } },
        },
      },
    }),
    request(1, "tools/list", { task: "DEEP" }),
    request("DEEP", "tools/list"),
    request(1, "DEEP"),
  ].flatMap((message) => [message, modern(message)]);
  const line = (message: Wire) =>
    JSON.stringify(message).replace('"DEEP"', deep);

  const { code, stdout } = await run(
    launch,
    [...messages, cancel("DEEP"), request(2, "ping")].map(line).join("\n"),
  );
  assert.equal(code, 0);
  assert.equal(stdout.trim().split("\n").length, messages.length + 1);

  await using http = start({ ...launch, args: [...launch.args, "--http=:0"] });
  for (const message of messages) {
    const { reply } = await post(
      await http.url(),
      line(message),
      headersFor(message),
    );
    assert.ok(reply.result ?? reply.error.code, JSON.stringify(message));
  }
  assert.equal((await post(await http.url())).status, 200);
});
