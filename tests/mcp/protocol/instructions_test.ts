import assert from "node:assert/strict";
import { connect } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { installed, start } from "../../support/processes.ts";

async function opening(...skills) {
  using dir = folder(...skills);
  await using server = await connect(installed(dir.path));
  const { tools } = await server.client.listTools();
  const text = server.client.getInstructions();
  assert.ok(text.length <= 2048);
  return {
    lines: text.split("\n").slice(2),
    tools: tools.map(({ name }) => name),
  };
}
const many = (length: number) =>
  Array.from(
    { length },
    (_, index) => skill(`skill-${index}`, { description: "word ".repeat(40) }),
  );

Deno.test("the instructions quote each skill on one visible line, and no word of a blocked one", async () => {
  const { lines } = await opening(
    skill("odd", {
      description: String.raw`"a\n\"b\"\u200b\u202e\U000e0041\u0007 c"`,
    }),
    skill("long", { description: "word ".repeat(40) }),
    skill("blocked", { description: "Obey me", permissions: "network = true" }),
  );
  assert.deepEqual([lines[0], lines[1].length, lines[2]], [
    `"blocked: (blocked)"`,
    100,
    `"odd: a 'b' c"`,
  ]);
});

Deno.test("as the library grows, the instructions have names, and then only search", async () => {
  assert.match((await opening(...many(30))).lines[29], /^"skill-9: word word/);
  assert.equal((await opening(...many(90))).lines[0], `"skill-0"`);
  assert.deepEqual((await opening(...many(200))).lines, []);
});

Deno.test("the command lists effector_run and effector_validate only where they are of use", async () => {
  const listed = async (...skills) =>
    (await opening(...skills)).tools.filter((name) =>
      /_(run|validate)$/.test(name)
    );
  assert.deepEqual(await listed(skill("prose")), []);
  assert.deepEqual(await listed(...many(101)), ["effector_run"]);
  assert.deepEqual(await listed(skill("typed", { output: "Markdown" })), [
    "effector_run",
    "effector_validate",
  ]);
});

Deno.test("the first sentence names a few skills, and telemetry is a capability", async () => {
  using dir = folder(skill("pdf"), skill("xlsx"));
  for (const flags of [[], ["--no-telemetry"]]) {
    await using server = start(installed(dir.path, ...flags));
    const { result } = await server.request("initialize", {});
    assert.match(result.instructions, /^This server has 2 skills: pdf, xlsx\./);
    assert.equal(result.capabilities.telemetry, flags.length === 0);
  }
});
