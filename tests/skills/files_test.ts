import assert from "node:assert/strict";
import { FileError, listFiles } from "../../lib/skills/files/files.ts";
import {
  readNamedFile,
  resolveFile,
} from "../../lib/skills/files/resolve_file.ts";
import { fillIn } from "../../lib/skills/fill_in.ts";
import type { Library, Skill } from "../../lib/skills/skill.ts";
import { conformingDocument } from "../../lib/skills/specification.ts";
import { skill } from "../support/folders.ts";
import { loading } from "../support/library.ts";

const accessTo = (library: Library) => ({
  library,
  isVisible: ({ permissions }: Skill) => !permissions,
});
const BLOCKED = { permissions: "network = true" };

function read({ library }: { library: Library }, path: string) {
  try {
    return new TextDecoder().decode(
      readNamedFile(accessTo(library), library.findSkill("pdf")!, path).bytes,
    );
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
  }
}

Deno.test("a file is found however the body spells its path, and never outside the skill", async () => {
  using s = await loading([skill("skills/pdf"), {
    ".claude-plugin/plugin.json": "{}",
    "skills/pdf/references/a b.md": "A",
    "skills/pdf/.env": "secret",
    "skills/other/pdf/references/a b.md": "secret",
    "secret.md": "secret",
  }]);
  for (
    const start of [
      "{baseDir}/",
      "${CLAUDE_SKILL_DIR}/",
      "${CLAUDE_PLUGIN_ROOT}/skills/pdf/",
      `${s.at("skills/pdf")}/`,
      "skills/pdf/",
      "~/.claude/skills/pdf/",
      "skill://pdf/",
      "../pdf/",
      "@",
    ]
  ) {
    for (
      const end of [
        "references/a b.md",
        "references\\a b.md",
        "references/a%20b.md#tables",
        "References/A B.MD",
      ]
    ) {
      assert.equal(read(s, start + end), "A", start + end);
    }
    for (
      const end of [
        ".env",
        ".ENV",
        "%2eenv",
        "../../secret.md",
        "..%2f..%2fsecret.md",
        "../other/pdf/references/a b.md",
        "\0",
      ]
    ) {
      assert.equal(read(s, start + end), undefined, start + end);
    }
  }
  assert.equal(read(s, s.at("skills/other/pdf/references/a b.md")), undefined);
});

Deno.test({
  name: "letter case is forgiven only when one file fits",
  ignore: Deno.build.os !== "linux",
}, async () => {
  using s = await loading([skill("pdf"), {
    "pdf/forms.md": "1",
    "pdf/Forms.md": "2",
  }]);
  assert.deepEqual(
    ["forms.md", "Forms.md", "FORMS.md"].map((path) => read(s, path)),
    ["1", "2", undefined],
  );
});

Deno.test("shared Markdown is served if the body names it and it lies in the open", async () => {
  const refused = [
    "../../refs/data.json",
    "../../.private/a.md",
    "../../../outside.md",
    "../../refs/to-outside.md",
    "../../refs/to-json.md",
    "../blocked/notes.md",
    "../blocked/SKILL.md",
    "../broken/notes.md",
    "../excluded/notes.md",
    "../../loose.md",
  ];
  const body =
    `See [style](../../refs/style.md#top), and {baseDir}/../open/notes.md. ${
      refused.join(" ")
    }`;
  const notes = ["blocked", "broken", "excluded", "open"].map((name) => ({
    [`lib/skills/${name}/notes.md`]: name,
  }));
  using s = await loading([
    skill("lib/skills/pdf", { body }),
    skill("lib/skills/open"),
    skill("lib/skills/excluded"),
    skill("lib/skills/blocked", BLOCKED),
    skill("lib/skills/broken", { permissions: "oops = 1" }),
    ...notes,
    {
      "lib/refs/style.md": "Style",
      "lib/refs/unnamed.md": "x",
      "lib/refs/data.json": "x",
      "lib/.private/a.md": "x",
      "outside.md": "x",
      "lib/loose.md": "---\nname: excluded\n---\n",
      "lib/refs/to-outside.md": { link: "../../outside.md" },
      "lib/refs/to-json.md": { link: "data.json" },
    },
  ], (at) => ({ folders: [at("lib")], exclude: ["excluded"] }));
  assert.deepEqual(
    [
      "../../refs/style.md",
      "skill://pdf/../../refs/style.md#top",
      "../open/notes.md",
    ].map((path) => read(s, path)),
    ["Style", "Style", "open"],
  );
  for (const path of [...refused, "../../refs/unnamed.md"]) {
    assert.equal(read(s, path), undefined, path);
  }
  assert.equal(
    resolveFile(accessTo(s.library), s.skill("pdf"), "../../refs/style.md"),
    undefined,
  );
});

Deno.test("nothing is shared from a served folder that is itself a blocked skill", async () => {
  using s = await loading([
    skill("lib", BLOCKED),
    skill("lib/pdf", { body: "../a.md" }),
    { "lib/a.md": "x" },
  ], (at) => ({ folders: [at("lib")] }));
  assert.equal(read(s, "../a.md"), undefined);
});

Deno.test("links into the folder of the real SKILL.md are the skill's files", async () => {
  const link = (name: string, target = name) => ({
    [`lib/pdf/${name}`]: { link: `../../store/pdf/${target}` },
  });
  using s = await loading([
    skill("store/pdf"),
    {
      "store/pdf/a.md": "A",
      "store/pdf/refs/b.md": "B",
      "store/pdf/.env": "x",
      "store/other.md": "x",
    },
    {
      "store/pdf/refs/out.md": { link: "../../other.md" },
      "store/pdf/refs/loop": { link: "." },
    },
    ...[["SKILL.md"], ["a.md"], ["refs"], ["env", ".env"], [
      "other.md",
      "../other.md",
    ]].map(([a, b]) => link(a, b)),
  ], (at) => ({ folders: [at("lib")] }));
  assert.deepEqual([...listFiles(accessTo(s.library), s.skill("pdf"))], [
    "a.md",
    "refs/b.md",
  ]);
  assert.deepEqual(
    ["a.md", "refs/b.md", "env", "other.md", "refs/out.md"].map((path) =>
      read(s, path)
    ),
    ["A", "B", undefined, undefined, undefined],
  );
});

Deno.test("a link to a blocked skill's SKILL.md does not open its files", async () => {
  using s = await loading([skill("blocked", BLOCKED), {
    "blocked/a.md": "x",
    "pdf/effector.toml": `[effector]\nname = "pdf"`,
    "pdf/SKILL.md": { link: "../blocked/SKILL.md" },
    "pdf/a.md": { link: "../blocked/a.md" },
  }]);
  assert.equal(read(s, "a.md"), undefined);
});

Deno.test("a Kubernetes volume is one skill, in the folder that stays", async () => {
  using s = await loading([skill("pdf/..2026/pdf"), {
    "pdf/..2026/pdf/a.md": "A",
    "pdf/..data": { link: "..2026/pdf" },
    "pdf/SKILL.md": { link: "..data/SKILL.md" },
    "pdf/a.md": { link: "..data/a.md" },
  }]);
  assert.deepEqual([s.names, s.skill("pdf").location.key, read(s, "a.md")], [
    ["pdf"],
    "/pdf",
    "A",
  ]);
});

Deno.test("placeholders are filled in once, and only those that have a value", async () => {
  using s = await loading([
    skill("p/skills/a", { front: "arguments: [issue, branch]" }),
    { "p/.claude-plugin/x": "" },
  ]);
  for (
    const [body, given, filled] of [
      [
        "${CLAUDE_SKILL_DIR} ${CLAUDE_PLUGIN_ROOT}",
        undefined,
        `${s.at("p/skills/a")} ${s.at("p")}`,
      ],
      ["$ARGUMENTS $0", undefined, "$ARGUMENTS $0"],
      ["[$ARGUMENTS] [$issue] $1 \\$1 $5.00", "", "[] [] $1 \\$1 $5.00"],
      [
        "$ARGUMENTS[1]|$0|$issue|$branch|$issues|$2",
        `"a b" it's`,
        "it's|a b|a b|it's|$issues|$2",
      ],
      ["$0 \\$0 \\\\$0 \\$HOME", "x", "x $0 \\\\x \\$HOME"],
      ["$ARGUMENTS $1", "$1 {baseDir}$&", "$1 {baseDir}$& {baseDir}$&"],
      ["Only $3", "x", "Only $3\n\nARGUMENTS: x"],
    ] as const
  ) assert.equal(fillIn(body, s.skill("a"), { given }), filled);
  assert.equal(
    fillIn("{baseDir} ${CLAUDE_PLUGIN_ROOT}/x", s.skill("a"), { remote: true }),
    "skill://a skill://a/../../x",
  );
  assert.throws(
    () =>
      fillIn("$0 ".repeat(1000), s.skill("a"), { given: "x".repeat(20_000) }),
    /limit of 10 MB/,
  );
});

Deno.test("a conforming SKILL.md changes only what breaks a rule", async () => {
  using s = await loading(skill("a", {
    front:
      "when_to_use: Often\nallowed-tools: [Read]\nmetadata:\n  owner: me\n  acme: { bins: [jq] }",
    toml: `emoji = "x"`,
  }));
  assert.equal(
    conformingDocument(s.skill("a")),
    `---\nname: a\ndescription: About a\nwhen_to_use: Often\nallowed-tools:\n  - Read\nmetadata:\n  owner: me\n  acme: '{"bins":["jq"]}'\n---\n\nBody of a\n`,
  );
});

Deno.test("a shared file may have spaces in its name", async () => {
  using s = await loading([
    skill("pdf", {
      body: "`../a b.md`, [c](<../c d.md>) and [e](../e f.md#x)",
    }),
    { ".claude-plugin/plugin.json": "{}" },
    { "a b.md": "A", "c d.md": "C", "e f.md": "E", "g h.md": "x" },
  ]);
  assert.deepEqual(
    ["a b", "c d", "e f", "g h"].map((name) => read(s, `../${name}.md`)),
    ["A", "C", "E", undefined],
  );
});

Deno.test("shared Markdown comes only from the plugin, or from a folder meant for it", async () => {
  const paths = ["team/pay", "pay", "references/a", "_common/x/a", "shared/a"]
    .map((name) => `../${name}.md`);
  const files = [
    skill("shared/pdf", { body: paths.join(" ") }),
    ...paths.map((path) => ({ [`shared/pdf/${path}`]: "x" })),
  ];
  const served = async (...more: Record<string, string>[]) => {
    using s = await loading([...files, ...more]);
    return paths.filter((path) => read(s, path));
  };
  assert.deepEqual(await served(), paths.slice(2));
  assert.deepEqual(await served({ ".claude-plugin/plugin.json": "{}" }), paths);
});
