/** What a model is told of how to use the server. */

import { Ajv } from "ajv";
import assert from "node:assert/strict";
import { connect, type Wire } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { serving } from "../../support/in_process.ts";
import { installed } from "../../support/processes.ts";
import { sandboxTest, withScripts } from "../../support/scripts.ts";

const many = (count: number) =>
  Array.from({ length: count }, (_, i) => skill(`s${i}`));

Deno.test("the command lists up to 100 skills, and the API all of them", async () => {
  for (
    const [count, tools, summary] of [
      [100, 104, /every skill is listed/],
      [101, 5, /found by search, since there are more than 100/],
    ] as const
  ) {
    using dir = folder(...many(count));
    await using s = await connect(installed(dir.path));
    assert.equal((await s.client.listTools()).tools.length, tools);
    assert.equal((await s.call("s7")).content[0].text, "Body of s7");
    assert.equal(/Each is a tool/.test(s.client.getInstructions()), tools > 6);
    assert.doesNotMatch(s.client.getInstructions(), /effector_script/);
    assert.match(s.log.join(""), summary);
  }
  using api = await serving(many(101));
  assert.equal(api.server.getTools().length, 107);
});

sandboxTest(
  "the first block says how to run scripts and shell examples",
  async () => {
    using dir = folder(
      skill("shell", { body: "```bash\npdftotext a.pdf\n```" }),
      skill("long", { body: "word ".repeat(9000) }),
      skill("curl", { body: "```\ncurl https://a.test\n```" }),
      skill("plain"),
      { "long/scripts/a.py": "" },
    );
    await using s = await connect(withScripts(dir.path, "--tools=search"));
    const first = async (name: string) => (await s.call(name)).content[0].text;
    for (const name of ["shell", "curl"]) {
      assert.match(await first(name), /effector_script .*"language":"bash"/);
    }
    assert.match(
      await first("long"),
      /effector_script \{"skill":"long".*\n\n.*Go on/,
    );
    assert.equal(await first("plain"), "Body of plain");
    assert.match(s.client.getInstructions(), /effector_script/);
    assert.ok(s.client.getInstructions().length < 2048);
  },
);

sandboxTest("documented arguments pass the advertised schemas", async () => {
  using dir = folder(skill("a", { input: "String" }));
  await using s = await connect(withScripts(dir.path));
  const { tools } = await s.client.listTools();
  const files = { "a.txt": "text", "a.png": { base64: "AA==" } };
  for (
    const [tool, args] of [
      ["effector_script", { skill: "a", script: "x.py", args: ["1"], files }],
      ["effector_script", { skill: "a", language: "bash", code: "ls" }],
      ["effector_read", { path: "a.pdf", blob: true }],
      ["effector_read", { skill: "a", instructions: true, arguments: "x" }],
      ["effector_run", {
        steps: [{ parallel: [{ skill: "a" }] }],
        input: files,
      }],
      ["effector_validate", { type: "JSON", value: { data: [1] } }],
    ] as const
  ) {
    const { inputSchema } = tools.find(({ name }: Wire) => name === tool);
    const ajv = new Ajv();
    const closed = { ...inputSchema, additionalProperties: false };
    assert.ok(ajv.validate(closed, args), ajv.errorsText());
  }
});
