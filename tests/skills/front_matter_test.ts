import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { skill } from "../support/folders.ts";
import { serving } from "../support/in_process.ts";

const withHeader = (header: string) =>
  serving({
    "a/SKILL.md":
      `---\n${header}\n---\n# Title\n\nFirst\nparagraph.\n\nSecond.`,
  });

const CLEAN = {
  "a/SKILL.md":
    "---\nname: café\ndescription: >\n  Résumé of\n  things\n---\nLine one\n\nLine two\n",
  "a/effector.toml":
    `[effector] # a skill\n[effector.interface]\ninput = "String" # text\n[effector.permissions]\nenv-read = ["A"]\n`,
};
const SAVED: Record<string, (text: string) => string> = {
  "CRLF": (text) => text.replaceAll("\n", "\r\n"),
  "CR": (text) => text.replaceAll("\n", "\r"),
  "a BOM": (text) => `\ufeff${text}`,
  "spaces after ---": (text) => text.replace(/^---$/gm, "--- \t"),
  "the first --- twice": (text) => text.replace("---\n", "---\n---\n"),
  "blank lines first": (text) => `\n\n${text}`,
  "no last line end": (text) => text.trimEnd(),
  "decomposed accents": (text) => text.normalize("NFD"),
  "capital keys": (text) =>
    text.replace("name:", "Name:").replace("description:", "DESCRIPTION:"),
  "other spacing": (text) =>
    text.replaceAll(" = ", "\t=").replace("name: ", "name :   "),
};
for (const [how, save] of Object.entries(SAVED)) {
  Deno.test(`files saved with ${how} give the same skill`, async () => {
    using clean = await serving(CLEAN);
    using saved = await serving(
      Object.fromEntries(
        Object.entries(CLEAN).map(([name, text]) => [name, save(text)]),
      ),
    );
    assert.deepEqual(saved.server.toolMap, clean.server.toolMap);
    assert.equal(saved.tool("cafe").description, "Résumé of things");
    assert.equal(
      (await saved.call("cafe", { text: "" })).result.content[0].text,
      "Line one\n\nLine two",
    );
    assert.deepEqual(saved.notes(), []);
  });
}

Deno.test("a file that is not UTF-8 is an error that says so", async () => {
  const text = "---\nname: café\n---\n";
  for (
    const bytes of [
      Buffer.from(text, "latin1"),
      Buffer.from(`\ufeff${text}`, "utf16le"),
      Buffer.from("---\nname: a\n---\n", "utf16le"),
    ]
  ) {
    using s = await serving([{ "a/SKILL.md": bytes }, skill("b")]);
    assert.deepEqual(s.names(), ["b"]);
    assert.deepEqual(s.notes(), [
      "error a/SKILL.md The file is not UTF-8 text. Save it as UTF-8.",
    ]);
  }
});

for (
  const [written, description, warning] of [
    ["|-\n  One\n  Two", "One\nTwo"],
    [
      "Use when: x, or: y",
      "Use when: x, or: y",
      /:3 The value of description is not valid YAML/,
    ],
    ["Long line\n  Use when: x", "Long line Use when: x", /not valid YAML/],
    ["`git` helper", "`git` helper", /not valid YAML/],
    [`"Quoted" and more`, `"Quoted" and more`, /not valid YAML/],
    ["Fix issue #12 now", "Fix issue", /:3 The description is cut at " #"/],
    [`"Fix issue #12 now"`, "Fix issue #12 now"],
    ["Write C# code", "Write C# code"],
    ["[TODO]", "[TODO]"],
    ["2024-01-05", "2024-01-05"],
    ["", "First paragraph.", /no description/],
  ] as const
) {
  Deno.test(`description: ${JSON.stringify(written)}`, async () => {
    using s = await withHeader(`name: a\ndescription: ${written}`);
    assert.equal(s.tool("a").description, description);
    assert.match(s.notes().join(), warning ?? /^$/);
  });
}

Deno.test("an argument hint with two bracketed words is kept whole", async () => {
  using s = await withHeader(
    "name: a\nargument-hint: [a] [b]\ndescription: Use when: x",
  );
  assert.equal(s.tool("a")._metadata["argument-hint"], "[a] [b]");
  assert.equal(s.notes().length, 2);
});

for (
  const [header, message] of [
    [
      "name: a\ntags: [x, y\ndescription: d",
      /:3 .*the \[ on this line is not closed/,
    ],
    [
      "name: a\nx: {a: 1\ndescription: d",
      /:3 .*the \{ on this line is not closed/,
    ],
    ['name: a\nx: "in C:\\Users"', /:3 .*a backslash in double quotes/],
    ["name: a\nx:\n  - {a: [1]", /:4 .*the \{ on this line is never closed/],
    [
      'name: a\ndescription: "d\nx: 1',
      /:3 .*the " on this line is never closed/,
    ],
    [
      "name: 'a\ndescription: 'd'\nx: 1",
      /:2 .*the ' on this line is never closed/,
    ],
    [
      "name: a\n<<<<<<< HEAD\nx: 1\n=======\nx: 2\n>>>>>>> b",
      /:3 .*git's conflict markers/,
    ],
    [
      'x: "a\n<<<<<<< HEAD\nb\n=======\nc\n>>>>>>> b\n"',
      /:3 .*git's conflict markers/,
    ],
    [
      "name: a\ndescription:x",
      /:3 .*a space is missing after the colon of description/,
    ],
    [
      "name:a\ndescription: d",
      /:2 .*a space is missing after the colon of name/,
    ],
    ["name: a\nmetadata:\n  x: 1\n  y:2\n  z: 3", /:5 .*after the colon of y/],
    [
      "name: a\ndescription：d\nx: 1",
      /:3 .*followed by ： in place of a colon/,
    ],
    ["name: a\nversion = 1\nx: 1", /:3 .*followed by = in place of a colon/],
    [
      "description: One\nand two\nname: a",
      /:3 .*continues the line above, indent it/,
    ],
    ["name: a\nmetadata:\n\tx: 1", /:4 .*tab characters/],
    ["name: a\nmetadata:\n  x: {{y}}", /:4 .*\{\{ starts a table/],
    ["```yaml\nname: a\n```", /:2 .*Markdown code fence/],
    ["name: a\ndescription:Use when: x", /:3 .*after the colon of description/],
    ["name: a\nname: b", /:3 .*duplicated/],
    ["name: a\n  description: d", /:3 .*indentation/],
    ["just words", /:2 .*not a set of keys/],
  ] as const
) {
  Deno.test(`the error names the cause in ${JSON.stringify(header)}`, async () => {
    using s = await withHeader(header);
    assert.deepEqual(s.names(), []);
    assert.match(s.notes()[0], message);
  });
}

for (
  const [written, value] of [
    ["[\n  a\n]", ["a"]],
    ["[\na,\nb,\n]", ["a", "b"]],
    ['{\n"a": [\n1\n]\n}', { a: [1] }],
    ['"One\ntwo"', "One two"],
    ["'One\n\ntwo'", "One\ntwo"],
    ["\n  a: &a {k: 1, l: 1}\n  b: {<<: [*a], l: 2}", {
      a: { k: 1, l: 1 },
      b: { k: 1, l: 2 },
    }],
    ["[01234, 1234567890123456789, .inf, 0, 0.5, -7, 1e3]", [
      "01234",
      "1234567890123456789",
      ".inf",
      0,
      0.5,
      -7,
      1000,
    ]],
  ] as const
) {
  Deno.test(`x: ${JSON.stringify(written)} is read as meant`, async () => {
    using s = await withHeader(`name: a\nx: ${written}\ndescription: d`);
    assert.deepEqual([s.tool("a")._metadata.x, s.notes()], [value, []]);
  });
}

Deno.test("merged keys count as if they were written out", async () => {
  using s = await serving([
    skill("a", { front: "x: &b {disable-model-invocation: true}\n<<: *b" }),
    skill("b", { front: "x: &b {version: 1.10}\n<<: *b" }),
  ]);
  const { tools } = (await s.request("tools/list")).result;
  assert.ok(!tools.some(({ name }) => name === "a"));
  assert.equal(s.tool("b")._metadata.version, "1.10");
});

Deno.test("front matter that is never closed, or lies inside a conflict, is an error", async () => {
  using merged = await serving({
    "a/SKILL.md": "<<<<<<< HEAD\n---\nname: a\n---\n=======\n>>>>>>> b\n",
  });
  assert.match(merged.notes()[0], /^error .*git's conflict markers/);
  using open = await serving({ "a/SKILL.md": "---\nname: a\nBody" });
  assert.match(
    open.notes()[0],
    /^error a\/SKILL.md:1 The front matter is never closed/,
  );
});

Deno.test("a wrong fence is named, and a rule or a line of tags is no description", async () => {
  for (const fence of ["----", "—", "+++"]) {
    using s = await serving({ "a/SKILL.md": `${fence}\nname: a\n${fence}\nx` });
    assert.deepEqual(s.names(), []);
    assert.ok(s.notes()[0].includes(`starts with ${fence} in place of ---`));
  }
  for (const first of ["\n---", `<p align="center"><img src="x"></p>`]) {
    using s = await serving({ "a/SKILL.md": `${first}\n\nReal sentence.\n` });
    assert.equal(s.tool("a").description, "Real sentence.");
  }
});

Deno.test("with no front matter or no name, the folder names the skill", async () => {
  using s = await serving({
    "bare/SKILL.md": "Do it.",
    "nameless/SKILL.md": "---\ndescription: d\n---\nx",
    "empty/SKILL.md": "---\n---\nx",
  });
  assert.deepEqual(s.names(), ["bare", "empty", "nameless"]);
  assert.equal(s.notes().filter((note) => note.includes("no name")).length, 3);
});

Deno.test("numbers and dates stay as typed", async () => {
  using s = await serving({
    "a/SKILL.md":
      "---\nname: 2048\ndescription: d\nversion: 1.0\ncreated: 2024-01-05\n---",
    "b/effector.toml":
      `[effector]\nname = "b"\ndescription = "d"\nversion = 1.10`,
  });
  assert.deepEqual(s.tool("2048")._metadata, {
    version: "1.0",
    created: "2024-01-05",
  });
  assert.equal(s.tool("b")._metadata.version, "1.10");
});

Deno.test("unknown keys are kept, and `requires` is shown but is no permission or argument", async () => {
  using s = await serving(
    skill("a", {
      front:
        "allowed-tools: Bash\nx: {y: [1]}\nmetadata:\n  acme:\n    requires: {env: [KEY], bins: [jq]}",
    }),
  );
  const { metadata, permissions, inputSchema, allowed } = await s.json(
    "effector_inspect",
    { tool_name: "a" },
  );
  assert.deepEqual([metadata.x, metadata["allowed-tools"], metadata.requires], [
    { y: [1] },
    "Bash",
    { env: ["KEY"], bins: ["jq"] },
  ]);
  assert.deepEqual([permissions, inputSchema, allowed, s.notes()], [
    null,
    { type: "object", properties: {} },
    true,
    [],
  ]);
});

Deno.test("front matter may carry the interface, and the manifest wins", async () => {
  const front =
    "metadata:\n  openclaw:\n    interface: {input: URL, output: {type: Markdown}}";
  using s = await serving([
    skill("a", { front }),
    skill("b", { front, input: "String" }),
  ]);
  assert.deepEqual(s.tool("a")._interface, {
    input: "URL",
    output: "Markdown",
    context: [],
  });
  assert.deepEqual(s.tool("b")._interface, {
    input: "String",
    output: null,
    context: [],
  });
});

Deno.test("{baseDir} becomes the folder, whatever characters that holds", async () => {
  using s = await serving(
    skill("$&/a", { body: "Run {baseDir}/x and {baseDir}/y" }),
  );
  const base = s.dir.at("$&", "a");
  assert.equal(
    (await s.call("a")).result.content[0].text,
    `Run ${base}/x and ${base}/y`,
  );
});

Deno.test("YAML alias bombs and cycles are errors, and plain aliases work", async () => {
  const bomb = Array.from(
    { length: 12 },
    (_, i) => `k${i + 1}: &k${i + 1} [${Array(9).fill(`*k${i}`)}]`,
  ).join("\n");
  using s = await serving([
    skill("bomb", { front: `k0: &k0 x\n${bomb}` }),
    skill("cycle", { front: "a: &a [*a]" }),
    skill("fine", { front: "a: &a [1]\nb: *a" }),
  ]);
  assert.deepEqual(s.names(), ["fine"]);
  assert.deepEqual(s.notes().map((note) => note.split(":")[0]), [
    "error bomb/SKILL.md",
    "error cycle/SKILL.md",
  ]);
});

Deno.test("limit: 2 MiB of SKILL.md and 256 KiB of manifest", async () => {
  const document = "---\nname: a\ndescription: d\n---\n";
  const manifest = `[effector]\nname = "b"\ndescription = "d"\n#`;
  using under = await serving({
    "a/SKILL.md": document.padEnd(2097152, "x"),
    "b/effector.toml": manifest.padEnd(262144, "x"),
  });
  using over = await serving({
    "a/SKILL.md": document.padEnd(2097153, "x"),
    "b/effector.toml": manifest.padEnd(262145, "x"),
  });
  assert.deepEqual([under.names(), over.names()], [["a", "b"], []]);
  assert.match(over.notes().join(), /limit of 2 MiB.*limit of 256 KiB/);
});

Deno.test("no-break spaces lay out front matter as spaces do, and stay in text", async () => {
  const clean = `---
name: a
description: >
  10_kg
tags:
  - one
metadata:
  openclaw:
    interface:
      input: URL
---
Body`;
  const load = async (space: string) => {
    using library = await serving({
      "a/SKILL.md": clean.replaceAll(" ", space).replace("_", "\u00a0"),
    });
    assert.deepEqual(library.notes(), []);
    return library.tool("a");
  };
  const pasted = await load("\u00a0");
  assert.deepEqual(pasted, await load(" "));
  assert.deepEqual([
    pasted.description,
    pasted._interface.input,
    pasted._metadata.tags,
  ], ["10\u00a0kg", "URL", ["one"]]);
});

for (
  const opening of [
    "# Title\n\n---\n\n",
    "# Title\n---\n",
    "Title\n=====\n* * *\n",
    "<!-- one\n\ntwo -->\n",
    "[![CI](a.svg)](b)\n<p align=center>\n\n",
    "```sh\nrun\n\nit\n```\n",
  ]
) {
  Deno.test(`the first paragraph, as a description, skips ${JSON.stringify(opening)}`, async () => {
    using s = await serving({ "a/SKILL.md": `${opening}Does\nit.\n\nMore.` });
    assert.equal(s.tool("a").description, "Does it.");
  });
}
