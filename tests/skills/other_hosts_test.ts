/** Skills written for other hosts, and for the Effector specification's own examples. */

import assert from "node:assert/strict";
import { readBody } from "../../lib/skills/files/files.ts";
import { skill } from "../support/folders.ts";
import { loading } from "../support/library.ts";

Deno.test("comments above the front matter are skipped, and a rule after one is not front matter", async () => {
  using s = await loading({
    "a/SKILL.md":
      "\n<!-- Licence\n---\ntext -->\n<!-- more -->\n\n---\nname: a\ndescription: x: y\n---\nBody",
    "b/SKILL.md": "<!-- Licence -->\n---\nJust text",
  });
  assert.deepEqual(
    [s.skill("a").description, readBody(s.skill("a")), s.names],
    ["x: y", "Body", ["a", "b"]],
  );
  assert.match(s.notes[0], /^warning a.SKILL.md:9 /);
});

Deno.test("a description goes on after an empty line, unless that would hide a key", async () => {
  const withLine = (line: string) =>
    loading(
      skill("a", {
        description: `Reads PDFs.\n\n  ${line}`,
        front: "tags: [t]",
      }),
    );
  for (const line of ["Keywords: pdf, forms", "triggers: pdf"]) {
    using s = await withLine(line);
    assert.deepEqual([s.skill("a").description, s.skill("a").tags], [
      `Reads PDFs.\n${line}`,
      ["t"],
    ]);
    assert.match(s.notes.join(), /^warning .*read as plain text/);
  }
  for (
    const line of [
      "disable-model-invocation: true",
      "Disable-Model-Invocation: true",
      "permissions:",
      "network: true",
    ]
  ) {
    using s = await withLine(line);
    assert.deepEqual(s.names, []);
  }
});

Deno.test("agents/openai.yaml can keep a skill from the model, and a doubt does too", async () => {
  for (
    const [text, forModel, notes] of [
      ["policy: { allow_implicit_invocation: false }", false, 0],
      ["\ufeffpolicy:\r\n  allow_implicit_invocation: 'no'\r\n", false, 0],
      ["policy:\n  allow_implicit_invocation: true", true, 0],
      ["interface: [broken", true, 0],
      ["allow_implicit_invocation: false", false, 1],
    ] as const
  ) {
    using s = await loading([skill("a"), { "a/agents/openai.yaml": text }]);
    assert.deepEqual(
      [s.skill("a").forModel, s.notes.length],
      [forModel, notes],
      text,
    );
  }
});

Deno.test("when_to_use is added to the description", async () => {
  using s = await loading([
    skill("a", { front: "when_to_use: For scans." }),
    skill("b", { front: "when-to-use: [x, y]" }),
  ]);
  assert.deepEqual(s.library.skills.map(({ description }) => description), [
    "About a For scans.",
    "About b x y",
  ]);
});

Deno.test("a host's scopes are kept and grant nothing, but a table there is still refused", async () => {
  using s = await loading([
    skill("a", {
      toml:
        `[effector.resources]\npermissions = ["read:repository"]\n[runtime.openclaw.plugin]\npermissions = ["network"]`,
    }),
    skill("b", {
      toml: `[effector.resources]\npermissions = { network = true }`,
    }),
  ]);
  assert.deepEqual([s.names, s.skill("a").permissions], [["a"], undefined]);
});

Deno.test("a key of the specification that is not acted on gets a warning", async () => {
  for (
    const [toml, note] of [
      [
        `[runtime.mcp.tool]\ninput-schema = "in.json"`,
        /:4 runtime.mcp.tool.input-schema is not read/,
      ],
      [
        `[effector.prompt]\nentry = "prompt.md"`,
        /:4 effector.prompt.entry is not read/,
      ],
      [
        `[effector.interface]\ninput = { type = "URL", required = false }`,
        /:4 required = false is not read/,
      ],
    ] as const
  ) {
    using s = await loading(skill("a", { toml }));
    assert.deepEqual(s.names, ["a"]);
    assert.match(s.notes.join(), note);
  }
});

Deno.test("too many aliases, or too much nesting, names the limit and gives no advice on syntax", async () => {
  const aliases = Array.from(
    { length: 8 },
    (_, i) => `k${i + 1}: &k${i + 1} [${`*k${i}, `.repeat(9)}]`,
  );
  const deep = "[".repeat(70) + "]".repeat(70);
  for (
    const [parts, limit] of [
      [
        { front: ["k0: &k0 x", ...aliases].join("\n") },
        /aliases written out, it passes the limit of 100,000 values/,
      ],
      [{ front: `k: ${deep}` }, /limit of 64 levels/],
      [{ toml: `k = ${deep}` }, /limit of 64 levels/],
      [{ toml: `${"k.".repeat(70)}k = 1` }, /limit of 64 levels/],
    ] as const
  ) {
    using s = await loading(skill("a", parts));
    assert.match(s.notes.join(), limit);
    assert.doesNotMatch(s.notes.join(), /not valid|quote/);
  }
});
