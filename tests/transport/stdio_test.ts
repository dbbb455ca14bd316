import * as fc from "fast-check";
import assert from "node:assert/strict";
import type { Wire } from "../support/clients.ts";
import { EXAMPLES, folder, skill } from "../support/folders.ts";
import { installed, run, spawn } from "../support/processes.ts";

async function exchange(lines: unknown[], ...args: string[]) {
  const input = lines.map((line) =>
    typeof line === "string" ? line : JSON.stringify(line)
  ).join("\n");
  const { code, stdout, stderr } = await run(
    installed(EXAMPLES, ...args),
    input,
  );
  assert.equal(code, 0);
  assert.doesNotMatch(stderr, /Internal error|\n\s+at /);
  return stdout.split("\n").filter(Boolean).map((line): Wire =>
    JSON.parse(line)
  );
}
const request = (id: unknown, method: unknown, params?: unknown) => ({
  jsonrpc: "2.0",
  id,
  method,
  params,
});
const MODERN = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": {},
};

Deno.test("bad lines are answered, serving goes on, and the end of input loses nothing", async () => {
  const replies = await exchange([
    "not json",
    "",
    `\ufeff${JSON.stringify(request(1, "ping"))}\r`,
    [],
    request(2, "no/such"),
    request(3, "tools/call", []),
    { jsonrpc: "2.0", method: "notifications/initialized" },
    request(4, "tools/call", { name: "parse-diff", arguments: { text: "" } }),
  ], "--allow-run=deno");
  assert.deepEqual(
    replies.map(({ id, error }) => `${id} ${error?.code ?? "ok"}`).sort(),
    ["1 ok", "2 -32601", "3 -32602", "4 ok", "null -32600", "null -32700"],
  );
  assert.deepEqual(replies.at(-1).result.structuredContent, { files: [] });
});

Deno.test("limit: a message of 10 MB", async () => {
  const ping = (id: number, bytes: number) =>
    JSON.stringify(request(id, "ping")).padEnd(bytes);
  const replies = await exchange([
    ping(1, 10_000_000),
    ping(2, 10_000_001),
    ping(3, 0),
  ]);
  assert.deepEqual(
    replies.map(({ id, error }) => `${id} ${error?.message}`).sort(),
    [
      "1 undefined",
      "3 undefined",
      "null The message passes the limit of 10 MB",
    ],
  );
});

Deno.test("limit: a reply that a client would drop becomes an error", async () => {
  using dir = folder(skill("a"), { "a/quotes.txt": '"'.repeat(5_100_000) });
  const [{ error }] = await exchange([
    request(1, "resources/read", { uri: "skill://a/quotes.txt" }),
  ], dir.path);
  assert.match(error.message, /reply passes the limit of 10 MB/);
});

for (const era of ["2025", "2026"]) {
  Deno.test(`${era}: any JSON request gets exactly one valid reply`, async () => {
    const word = fc.constantFrom(
      "code-review",
      "deploy",
      "CodeDiff",
      "__proto__",
      "*",
      "",
      "skill://code-review/SKILL.md",
      "skill://%/",
      "effector_run",
      "effector_read",
      "effector_discover",
      "effector_compose",
      "effector_inspect",
      "effector_validate",
    );
    const value = fc.oneof(
      { arbitrary: word, weight: 3 },
      fc.jsonValue({ maxDepth: 2 }),
      fc.array(word, { maxLength: 2 }),
    );
    const keys = [
      "skill",
      "chain",
      "input",
      "path",
      "type",
      "value",
      "query",
      "limit",
      "from_type",
      "to_type",
      "name_pattern",
      "tool_name",
      "arguments",
      "files",
    ];
    const junk = fc.dictionary(
      fc.constantFrom(
        "uri",
        "cursor",
        "_meta",
        "task",
        "level",
        "protocolVersion",
      ),
      value,
      { maxKeys: 1 },
    );
    const params = fc.tuple(
      fc.record({
        name: word,
        arguments: fc.dictionary(fc.constantFrom(...keys), value),
      }),
      junk,
    )
      .map(([call, junk]) => ({
        ...call,
        ...era === "2026" && { _meta: MODERN },
        ...junk,
      }));
    const method = fc.constantFrom(
      "initialize",
      "ping",
      "tools/list",
      "prompts/get",
      "prompts/list",
      "resources/read",
      "resources/list",
      "skills/get",
      "skills/list",
      "completion/complete",
      "notifications/cancelled",
      "constructor",
    );
    const bodies = await fc.sample(
      fc.record({
        method: fc.oneof({ arbitrary: fc.constant("tools/call"), weight: 4 }, {
          arbitrary: method,
          weight: 4,
        }, value),
        params: fc.oneof({ arbitrary: params, weight: 8 }, value),
        extra: value,
      }, { requiredKeys: ["method", "params"] }),
      { seed: 7, numRuns: 1500 },
    );

    const opening = request(
      0,
      era === "2026" ? "server/discover" : "initialize",
      era === "2026" ? { _meta: MODERN } : {},
    );
    const replies = await exchange([
      opening,
      request(-1, "tools/list", opening.params),
      ...bodies.map((body, i) => ({ jsonrpc: "2.0", id: i + 1, ...body })),
    ]);
    assert.deepEqual(
      replies.map(({ id }) => id).sort((a, b) => a - b),
      Array.from({ length: 1502 }, (_, i) => i - 1),
    );
    for (const { jsonrpc, result, error } of replies) {
      assert.equal(jsonrpc, "2.0");
      assert.ok(
        result
          ? !error
          : Number.isInteger(error.code) && typeof error.message === "string",
      );
    }
    assert.ok(replies.filter(({ result }) => result).length > 200);
  });
}

Deno.test("a client that stops reading is no longer read from, and closing the pipe ends the server quietly", async () => {
  using dir = folder(skill("a", { body: "x".repeat(200_000) }));
  const child = spawn(installed(dir.path));
  const stdin = child.stdin.getWriter();
  const reader = child.stdout.getReader();
  const line = new TextEncoder().encode(
    `${
      JSON.stringify(request(1, "tools/call", { name: "a" })).padEnd(10_000)
    }\n`,
  );
  let sent = 0;
  const sending = (async () => {
    for (; sent < 2000; sent++) await stdin.write(line);
  })().catch(() => {});
  await reader.read();
  await new Promise((resolve) => setTimeout(resolve, 1500));
  assert.ok(sent < 200, `${sent} requests were taken in`);
  await reader.cancel();
  const [{ code }, stderr] = await Promise.all([
    child.status,
    new Response(child.stderr).text(),
    sending,
  ]);
  assert.equal(code, 0);
  assert.doesNotMatch(stderr, /error|\n\s+at /i);
});
