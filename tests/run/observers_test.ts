import assert from "node:assert/strict";
import { openCallLog } from "../../lib/run/observers/call_log.ts";
import { createGuardedServer } from "../../mod.ts";
import { connect, textOf, type Wire } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { run, start, underDeno, until, withEnv } from "../support/processes.ts";
import { after } from "../transport/wire.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT = "00f067aa0ba902b7";
const _meta = { traceparent: `00-${TRACE}-${PARENT}-01` };
const LIBRARY = [
  skill("lib/guide", { input: "CodeDiff" }),
  skill("lib/blocked", { permissions: "network = true" }),
  skill("lib/code", {
    code: `export async function execute({ fail, hang }) {
      if (fail) throw new Error(fail);
      if (hang) await new Promise(() => setInterval(() => {}, 1000));
      return { said: "s3cret" };
    }`,
  }),
];
const tool = (name: string, args = {}) =>
  ["tools/call", { name, arguments: args }] as const;
const linesOf = (path: string): Wire[] =>
  Deno.readTextFileSync(path).split("\n").filter(Boolean).map((line) =>
    JSON.parse(line)
  );

Deno.test("each call, prompt, read and refusal is one line and one event, with its outcome", async () => {
  using dir = folder(...LIBRARY);
  const callLog = dir.at("calls.log");
  const server = await createGuardedServer(dir.at("lib"), {
    callLog,
    execute: true,
    strict: true,
    timeout: 2,
  });
  const requests = [
    ["tools/list", {}],
    ["tools/call", { name: "code", arguments: { text: "s3cret" }, _meta }],
    tool("code", { fail: "s3cret" }),
    tool("code", { hang: true }),
    tool("guide", { files: [] }),
    tool("guide"),
    tool("effector_run", { skill: "blocked" }),
    tool("s3cret"),
    tool("effector_inspect"),
    ["prompts/get", { name: "guide", arguments: { arguments: "s3cret" } }],
    ["resources/read", { uri: "skill://guide/SKILL.md" }],
    tool("effector_read", { skill: "guide", path: "s3cret.md" }),
  ] as const;
  for (const [method, params] of requests) {
    await server.handle({ id: 1, method, params });
  }
  await server.close();

  const lines = linesOf(callLog);
  assert.deepEqual(
    lines.map(({ method, skill, outcome }) => `${method} ${skill} ${outcome}`),
    [
      "tools/call code ok",
      "tools/call code failed",
      "tools/call code timeout",
      "tools/call guide instructions",
      "tools/call guide invalid",
      "tools/call blocked denied",
      "tools/call undefined invalid",
      "tools/call effector_inspect ok",
      "prompts/get guide ok",
      "resources/read guide ok",
      "tools/call guide failed",
    ],
  );
  const { time, durationMs, ...first } = lines[0];
  assert.deepEqual(first, {
    caller: "operator",
    method: "tools/call",
    skill: "code",
    outcome: "ok",
    traceId: TRACE,
  });
  assert.ok(Date.parse(time) > 0 && durationMs > 0);
  assert.doesNotMatch(Deno.readTextFileSync(callLog), /s3cret/);
  assert.deepEqual(
    server.telemetry?.getRecent(99).reverse().filter(({ tool }) =>
      !tool.startsWith("effector_")
    )
      .map(({ type, outcome }) => `${type} ${outcome}`),
    [
      "call ok",
      "call failed",
      "call timeout",
      "validation instructions",
      "call instructions",
      "validation invalid",
      "permission denied",
      "prompt ok",
      "read ok",
      "read failed",
    ],
  );
});

Deno.test("the call log can be rotated, and what cannot be written is reported and kept", async () => {
  using dir = folder(...LIBRARY, { "logs/.keep": "" });
  const path = dir.at("logs", "calls.log");
  await using session = await connect(
    underDeno(["-A"], dir.at("lib"), `--call-log=${path}`),
  );
  const calls = (count: number) =>
    Promise.all(Array.from({ length: count }, () => session.call("guide")));
  await calls(100);
  await until(() => Deno.readTextFileSync(path).split("\n").length > 100);
  Deno.renameSync(dir.at("logs"), dir.at("old"));
  await calls(3);
  await until(() =>
    session.log.join("").includes("The call log cannot be written")
  );
  Deno.mkdirSync(dir.at("logs"));
  await until(() => session.log.join("").includes("written again"));
  assert.deepEqual([
    linesOf(dir.at("old", "calls.log")).length,
    linesOf(path).length,
  ], [100, 3]);
});

Deno.test(
  "a disk that fills up within a line leaves each line whole, and there once",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    using dir = folder(...LIBRARY);
    const path = dir.at("calls.log");
    await using server = start(
      after(
        "trap '' XFSZ; ulimit -S -f 1",
        underDeno(["-A"], dir.at("lib"), `--call-log=${path}`),
      ),
    );
    for (let i = 0; i < 20; i++) await server.request(...tool("guide"));
    await until(() => server.log.join().includes("cannot be written"));
    const args = [`--pid=${server.child.pid}`, "--fsize=unlimited"];
    await new Deno.Command("prlimit", { args }).output();
    await server.endInput();
    await server.ended;
    assert.equal(linesOf(path).length, 20);
  },
);

Deno.test("a call log outside Deno's grant stops the start, and names the flag", async () => {
  using dir = folder(...LIBRARY);
  const { code, stderr } = await run(
    underDeno(["--allow-read"], dir.at("lib"), `--call-log=${dir.at("log")}`),
  );
  assert.equal(code, 2);
  assert.match(stderr, /--allow-write=/);
});

Deno.test("limit: nesting is bounded after JSON in text is parsed, and the server goes on", async () => {
  using dir = folder(
    skill("typed", {
      input: "CodeDiff",
      code: "export const execute = () => ({})",
    }),
  );
  await using session = await connect(
    underDeno(["-A"], dir.path, "--errors=tool"),
  );
  const deep = "[".repeat(90_000) + "]".repeat(90_000);
  const calls = [
    tool("effector_run", { skill: "typed", input: `{"a":${deep}}` }),
    tool("effector_run", { skill: "typed", input: { files: deep } }),
    tool("typed", { files: deep }),
    tool("effector_validate", { type: "CodeDiff", value: `{"files":${deep}}` }),
  ];
  for (const [, { name, arguments: args }] of calls) {
    assert.match(textOf(await session.call(name, args)), /limit of 64 levels/);
  }
  assert.deepEqual(
    (await session.call("typed", { files: [] })).structuredContent,
    {},
  );
});

Deno.test("with OTEL_DENO, spans and the histogram reach a collector", async () => {
  using dir = folder(...LIBRARY);
  const received: Wire[] = [];
  await using collector = Deno.serve({
    hostname: "127.0.0.1",
    port: 0,
    onListen() {},
  }, async (request) => {
    received.push(await request.json());
    return Response.json({});
  });
  await using server = start(
    withEnv(underDeno(["--allow-read", "--allow-run=deno"], dir.at("lib")), {
      OTEL_DENO: "true",
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.addr.port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    }),
  );
  await server.request("initialize", {
    protocolVersion: "2025-06-18",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  });
  await server.request("resources/read", { uri: "skill://guide/SKILL.md" });
  await server.request("tools/call", {
    name: "effector_run",
    arguments: { chain: ["code", "code"] },
    _meta,
  });
  for (const name of ["guide", "blocked", "made-up"]) {
    await server.request(...tool(name));
  }
  await server.request(...tool("code", { fail: "no" }));
  await server.endInput();
  await server.ended;

  const labels = ({ attributes }: Wire) =>
    Object.fromEntries(
      attributes.map(({ key, value }: Wire) => [key, value.stringValue]),
    );
  const spans = received.flatMap((body) => body.resourceSpans ?? [])
    .flatMap(({ scopeSpans }) => scopeSpans).flatMap(({ spans }) => spans);
  const named = (name: string) => spans.filter((span) => span.name === name);
  const [outer] = named("tools/call effector_run");
  assert.deepEqual([outer.traceId, outer.parentSpanId], [TRACE, PARENT]);
  assert.deepEqual(
    named("tools/call code").slice(0, 2).map((span) => span.parentSpanId),
    [
      outer.spanId,
      outer.spanId,
    ],
  );
  assert.deepEqual(named("tools/call blocked").map(labels), [
    {
      "mcp.method.name": "tools/call",
      "gen_ai.tool.name": "blocked",
      "gen_ai.operation.name": "execute_tool",
      "jsonrpc.request.id": "1004",
      "mcp.protocol.version": "2025-06-18",
      "network.transport": "pipe",
      "rpc.response.status_code": "-32600",
      "error.type": "-32600",
      "effector.outcome": "denied",
    },
  ]);
  const [failed] = named("tools/call code").filter((span) =>
    span.parentSpanId !== outer.spanId
  );
  assert.equal(labels(failed)["error.type"], "tool_error");
  const histogram = received.flatMap((body) => body.resourceMetrics ?? [])
    .flatMap(({ scopeMetrics }) => scopeMetrics).flatMap(({ metrics }) =>
      metrics
    )
    .findLast(({ name }) => name === "mcp.server.operation.duration");
  assert.deepEqual(
    histogram.histogram.dataPoints.map((point: Wire) =>
      labels(point)["gen_ai.tool.name"]
    ).sort(),
    [
      "blocked",
      "code",
      "effector_run",
      "guide",
      undefined,
      undefined,
      undefined,
    ],
  );
  assert.equal(
    labels(named("resources/read")[0])["mcp.resource.uri"],
    "skill://guide/SKILL.md",
  );
  assert.equal(
    labels(named("initialize")[0])["mcp.protocol.version"],
    "2025-06-18",
  );
  assert.doesNotMatch(JSON.stringify(histogram), /request\.id|resource\.uri/);
  assert.doesNotMatch(JSON.stringify(received), /made-up/);
});

Deno.test("the call log escapes what a terminal would obey, and is still JSON", async () => {
  using dir = folder();
  const log = await openCallLog(dir.at("calls.log"));
  const script = "a\u009b\u202e\u2028\u007f.py";
  log.add({ script });
  await log.close();
  assert.match(Deno.readTextFileSync(dir.at("calls.log")), /^[ -~]+\n$/);
  assert.equal(linesOf(dir.at("calls.log"))[0].script, script);
});
