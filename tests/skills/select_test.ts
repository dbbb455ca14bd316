import assert from "node:assert/strict";
import { homedir } from "node:os";
import { expandHome } from "../../lib/util/paths.ts";
import { restrictLibrary } from "../../lib/skills/library.ts";
import { skill } from "../support/folders.ts";
import { loading } from "../support/library.ts";
import { run, underDeno } from "../support/processes.ts";

const doc = (name: string, description = "d") =>
  `---\nname: ${name}\ndescription: ${description}\n---\nBody`;

for (const old of [".backup/pdf", "archive/pdf", "pdf.bak", "a-pdf", ".pdf"]) {
  Deno.test(`the live skill keeps its name beside ${old}`, async () => {
    using s = await loading({
      "pdf/SKILL.md": doc("pdf", "live"),
      [`${old}/SKILL.md`]: doc("pdf", "old"),
    });
    assert.equal(s.skill("pdf").description, "live");
    assert.equal(s.names.length, 2);
  });
}

Deno.test("an earlier folder argument wins a name, and then a folder outside dot-folders", async () => {
  using s = await loading(
    [
      skill("z/.x/pdf", { description: "dotted" }),
      skill("z/x/y/pdf", { description: "deep" }),
      skill("a/pdf"),
    ],
    (at) => ({ folders: [at("z"), at("a")] }),
  );
  assert.equal(s.skill("pdf").description, "deep");
});

Deno.test("identical copies are one skill, and one different file keeps them apart", async () => {
  const copies = [skill(".claude/skills/pdf"), skill(".agents/skills/pdf")];
  const scripts = (other: string) => ({
    ".claude/skills/pdf/s/a.py": "1",
    ".agents/skills/pdf/s/a.py": other,
  });
  using same = await loading([...copies, scripts("1"), {
    ".agents/skills/pdf/.DS_Store": "x",
    ".agents/skills/pdf/s/__pycache__/a.pyc": "x",
  }]);
  assert.deepEqual([same.names, same.notes], [["pdf"], []]);
  using apart = await loading([...copies, scripts("2")]);
  assert.equal(apart.names.length, 2);
  assert.equal(
    same.skill(apart.names[1]).name,
    "pdf",
    "the copy's name still answers",
  );
});

Deno.test("a skill among another's tests is served only when its folder is named", async () => {
  const files = [
    skill("scanner"),
    skill("scanner/tests/fixtures/bad"),
    skill("scanner/test"),
    skill("tests/free"),
  ];
  using s = await loading(files);
  assert.deepEqual(s.names, ["free", "scanner", "test"]);
  assert.match(
    s.notes.join("\n"),
    /^warning scanner.tests.fixtures.bad.SKILL.md .*among the tests.*name its folder.*$/,
  );
  for (const path of ["scanner/tests/fixtures/bad", "scanner/tests"]) {
    using named = await loading(files, (at) => ({ folders: [at(), at(path)] }));
    assert.deepEqual([named.names, named.notes], [[
      "bad",
      "free",
      "scanner",
      "test",
    ], []]);
  }
});

Deno.test("links checked out as text, and archives, get a warning and no tool", async () => {
  using s = await loading([skill("pdf"), {
    "a/b/SKILL.md": "../../pdf/SKILL.md",
    "c/skills/pdf": "../../pdf",
    "a/c/SKILL.md": "/home/me/my skills/pdf/SKILL.md",
    "a/f.ZIP": "PK",
    "d.skill": "PK",
    "e.zip": "PK",
    "pdf.zip": "PK",
    "pdf/assets/sample.zip": "PK",
    "LICENSE": "Some text",
  }]);
  assert.deepEqual(s.names, ["pdf"]);
  assert.deepEqual(
    s.notes.map((note) =>
      /^warning (\S+) .*(unpack|link support)/.exec(note)?.slice(1).join(" ")
    ).sort(),
    [
      "a/b/SKILL.md link support",
      "a/c/SKILL.md link support",
      "a/f.ZIP unpack",
      "c/skills/pdf link support",
      "d.skill unpack",
      "e.zip unpack",
    ],
  );
});

Deno.test("~ in an argument is the home folder, or the message says what is missing", async () => {
  assert.equal(expandHome("~/."), homedir());
  const { stderr } = await run(
    underDeno(["--allow-read"], "check", "~/skills"),
  );
  assert.match(stderr, /--allow-env=HOME/);
});

Deno.test("the workspace is searched only where a served folder lies in it, or links to a skill", async () => {
  const files = [
    skill("a"),
    skill("work/planted"),
    skill("work/lib/b"),
    skill("work/.agents/c"),
    {
      "a/link": { link: "../work/planted" },
      "all": { link: "work" },
      "work/lib/c": { link: "../.agents/c" },
    },
  ];
  using s = await loading(
    files,
    (at) => ({ workspace: at("work"), folders: [at(), at("work/lib")] }),
  );
  assert.deepEqual(s.names, ["a", "b", "c"]);
});

Deno.test("include and exclude match names, paths and folders, and silence what they drop", async () => {
  const files = [
    skill("a"),
    skill("old-b"),
    skill("drafts/.x/c"),
    skill("team/d"),
    { "drafts/broken/SKILL.md": "---\n" },
  ];
  for (
    const [globs, names] of [
      [{ exclude: ["drafts/**", "old-*"] }, ["a", "d"]],
      [{ exclude: ["./drafts/", "d"] }, ["a", "old-b"]],
      [{ exclude: ["drafts\\**", ".\\team\\"] }, ["a", "old-b"]],
      [{ include: ["team", "{a,c}"], exclude: ["**/c"] }, ["a", "d"]],
    ] as const
  ) {
    using s = await loading(files, () => globs);
    assert.deepEqual([s.names, s.notes], [names, []]);
  }
});

Deno.test("a skill answers to other spellings of its name, if they fit it alone", async () => {
  const long = "a-very-long-name-".repeat(3) + "that-ends";
  using s = await loading([
    ...[
      "emailSender",
      "3d-model",
      "a-b",
      "a_b",
      "docs/skills/pdf",
      long,
      `${long}2`,
    ].map((path) => skill(path)),
    skill("one/twin", { description: "1" }),
    skill("two/twin", { description: "2" }),
    { "x/SKILL.md": doc("Excel / XLSX"), "y/SKILL.md": doc("effector_run") },
  ]);
  const spellings = {
    "email_sender": "emailSender",
    "skill_3d_model": "3d-model",
    "/pdf": "pdf",
    "docs-plugin:pdf": "pdf",
    "/docs-plugin:PDF": "pdf",
    "Excel / XLSX": "Excel-XLSX",
    "A B": undefined,
    "three:twin": undefined,
    "effector_run": undefined,
    [long]: long,
  };
  for (const [asked, name] of Object.entries(spellings)) {
    assert.equal(s.skill(asked)?.name, name, asked);
  }
  assert.equal(s.skill("two:twin").description, "2");
  for (const name of [long, `${long}2`]) {
    const { shortName = "" } = s.skill(name);
    assert.deepEqual([shortName.length, s.skill(shortName).name], [48, name]);
  }
});

Deno.test("a caller's view is the library that the visible skills alone would make", async () => {
  const visible = [skill("user", { input: "Secret" }), skill("a-b")];
  using s = await loading([
    ...visible,
    skill("A-B"),
    skill("hidden", {
      output: "Secret",
      toml: `[effector.types.Secret]\nrequired = ["code"]`,
    }),
  ]);
  using alone = await loading(visible);
  const view = restrictLibrary(
    s.library,
    ({ name }) => alone.names.includes(name),
  );
  assert.deepEqual(view.tools.map(({ name }) => name), alone.names);
  assert.deepEqual(view.catalog.names, alone.library.catalog.names);
  assert.deepEqual([
    view.findSkill("hidden"),
    view.findTool("user")?.input?.shape,
  ], [undefined, undefined]);
  assert.deepEqual([s.skill("a_b"), view.findTool("a_b")?.name], [
    undefined,
    "a-b",
  ]);
  assert.equal(view.whole, s.library);
  assert.ok(s.skill("user").input?.shape);
});
