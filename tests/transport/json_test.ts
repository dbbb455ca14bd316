import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readJson } from "../../lib/util/json.ts";
import { connect, textOf } from "../support/clients.ts";
import { sandboxTest } from "../support/scripts.ts";
import { folder, skill } from "../support/folders.ts";
import { installed, run, start } from "../support/processes.ts";

const ECHO = skill("echo", {
  code: "export const execute = (input) => input;",
});
const message = (input: string) =>
  `{"method":"tools/call","params":{"name":"echo","arguments":${input}},"jsonrpc":"2.0","id":7}`;
const REFUSED = [
  [`{"text":"caf\xe9"}`, /not UTF-8/],
  [
    `{"id":1234567890123456789}`,
    /number 1234567890123456789, which would be altered/,
  ],
  [`{"ids":[${Array(100_000).fill("{}")}]}`, /limit of 100,000 values/],
] as const;

Deno.test("a number is refused only if it would be altered", () => {
  for (
    const text of [
      "9007199254740993",
      "-9223372036854775808",
      "[1e999]",
      "1234567890123456789.0",
    ]
  ) {
    assert.equal((readJson(text) as { kind: string }).kind, "number", text);
  }
  for (
    const text of [
      "9007199254740992",
      "1000000000000000000000",
      "0.12345678901234567890",
      "0.0000000000000000",
      "1e308",
      String.raw`["\\", "\" 1234567890123456789"]`,
    ]
  ) assert.deepEqual(readJson(text), { value: JSON.parse(text) });
});

Deno.test("limit: 100,000 values in a message, whatever its texts hold", () => {
  for (const item of ["0", "{}", `"[,{"`]) {
    assert.ok("value" in readJson(`[${Array(100_000).fill(item)}]`));
    assert.ok("problem" in readJson(`[${Array(100_001).fill(item)}]`));
  }
  assert.ok("problem" in readJson("[".repeat(100_002) + "]".repeat(100_002)));
});

Deno.test("the call command refuses input that it would alter", async () => {
  using dir = folder(ECHO);
  const launch = installed("call", dir.path, "echo", "--allow-run=deno");
  for (const [input, cause] of REFUSED) {
    const { code, stderr } = await run(launch, Buffer.from(input, "latin1"));
    assert.equal(code, 2);
    assert.match(stderr, cause);
  }
  const { stdout } = await run(launch, `\ufeff{"text":"caf\ufffd"}`);
  assert.deepEqual(JSON.parse(stdout), { text: "caf\ufffd" });
});

Deno.test("stdio and HTTP refuse the same input, and answer under the request's id", async () => {
  using dir = folder(ECHO);
  await using server = start(installed(dir.path, "--http=:0"));
  const bodies = REFUSED.map(([input]) =>
    Buffer.from(`${message(input)}\n`, "latin1")
  );
  const { stdout } = await run(installed(dir.path), Buffer.concat(bodies));
  for (const [index, [, cause]] of REFUSED.entries()) {
    const response = await fetch(await server.url(), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: bodies[index],
    });
    const reply = await response.json();
    assert.deepEqual([response.status, reply.id], [400, 7]);
    assert.match(reply.error.message, cause);
    assert.deepEqual(JSON.parse(stdout.split("\n")[index]), reply);
  }
});

sandboxTest(
  "a long integer from Python is refused, and one that is printed alone stays text",
  async () => {
    const id = "1234567890123456789";
    using dir = folder(skill("ids"), {
      "ids/effector.toml": `[runtime.generic]\nentry = "main.py"`,
      "ids/main.py": `def execute(input): return {"id": ${id}}`,
      "ids/scripts/say.sh": `echo "$1"`,
    });
    await using server = await connect(installed(dir.path, "--scripts"));
    const say = (text: string) =>
      server.call("effector_run", {
        steps: [{ skill: "ids", script: "scripts/say.sh", args: [text] }],
      });
    for (const result of [await server.call("ids", {}), await say(`[${id}]`)]) {
      assert.match(textOf(result), /would be altered/);
    }
    assert.ok(textOf(await say(id)).includes(`"${id}\\n"`));
  },
);
