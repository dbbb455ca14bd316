import assert from "node:assert/strict";
import { createGuardedServer } from "../../mod.ts";
import { scan } from "../../lib/skills/load/scan.ts";
import { folder, skill } from "../support/folders.ts";
import { serving } from "../support/in_process.ts";
import { run, underDeno } from "../support/processes.ts";

const doc = (name: string) =>
  `---\nname: ${name}\ndescription: d\n---\nBody of ${name}`;

Deno.test("skills are found deep down and under dot-folders, but not in .git or node_modules", async () => {
  using s = await serving(
    [
      "a/b/c/d/deep",
      ".claude/skills/dotted",
      ".git/x",
      "node_modules/y",
      "outer",
      "outer/inner",
    ].map((path) => skill(path)),
  );
  assert.deepEqual(s.names(), ["deep", "dotted", "inner", "outer"]);
  assert.deepEqual(s.notes(), []);
});

Deno.test("the served folder may be a skill, and may hold loose ones", async () => {
  using s = await serving({
    "SKILL.md": doc("root"),
    "loose.md": doc("loose"),
    "README.md": doc("readme"),
    "notes.md": "---\ntitle: [broken\n---\nNotes",
    "sub/other.md": doc("not-at-top"),
  });
  assert.deepEqual(s.names(), ["loose", "root"]);
  assert.deepEqual(s.notes(), []);
  assert.equal(
    (await s.call("effector_read", { skill: "loose", path: "notes.md" })).result
      .isError,
    true,
  );
});

Deno.test("file names count in any letter case", async () => {
  using s = await serving({
    "a/skill.md": doc("a"),
    "a/Effector.TOML": "[effector]\npermissions.network = true",
  });
  assert.deepEqual(s.tool("a")._permissions, { network: true });
});

Deno.test("links are followed, and one real file is one skill", async () => {
  using elsewhere = folder(skill("far"), skill("single"));
  using s = await serving([skill("real"), {
    "alias": { link: "real" },
    "also/SKILL.md": { link: "../real/SKILL.md" },
    "far": { link: elsewhere.at("far") },
    "single/SKILL.md": { link: elsewhere.at("single/SKILL.md") },
  }]);
  assert.deepEqual(s.names(), ["far", "real", "single"]);
  assert.deepEqual(s.notes(), []);
  assert.ok(
    (await s.call("real")).result.content[1].text.includes(s.dir.at("real")),
  );
});

Deno.test("a link to SKILL.md does not shed the manifest beside its target", async () => {
  using elsewhere = folder(skill("far", { permissions: "network = true" }));
  using s = await serving([skill("near", { permissions: "network = true" }), {
    "a/SKILL.md": { link: "../near/SKILL.md" },
    "b/SKILL.md": { link: elsewhere.at("far/SKILL.md") },
    "c.md": { link: "near/SKILL.md" },
  }]);
  assert.deepEqual(s.names(), ["far", "near"]);
  for (const name of s.names()) {
    assert.equal((await s.call(name)).error.code, -32600);
  }
});

Deno.test("dangling links and loops are warnings", async () => {
  using s = await serving([skill("fine"), {
    "dangling": { link: "nowhere" },
    "self": { link: "self" },
    "up/loop": { link: ".." },
  }]);
  assert.deepEqual(s.names(), ["fine"]);
  assert.deepEqual(s.notes().map((note) => note.split(" ", 2).join(" ")), [
    "warning dangling",
    "warning self",
    "warning up/loop",
  ]);
});

Deno.test("an unreadable folder is a warning", async () => {
  using dir = folder(skill("fine"), skill("shut/hidden"));
  const { stdout } = await run(
    underDeno(
      ["--allow-read", `--deny-read=${dir.at("shut")}`],
      "check",
      dir.path,
    ),
  );
  assert.match(
    stdout,
    /shut: warning: The folder cannot be read[^]*1 skill, 0 errors, 1 warning/,
  );
});

Deno.test("several folders are served at once, and overlap adds nothing", async () => {
  using one = folder(skill("a"), skill("sub/b"));
  using two = folder(skill("c"));
  const server = await createGuardedServer([
    one.path,
    two.path,
    one.at("sub"),
    one.path,
  ]);
  assert.deepEqual([...server.toolMap.keys()], ["a", "b", "c"]);
  assert.deepEqual(server.diagnostics, []);
});

Deno.test("limit: ten folders deep", async () => {
  using s = await serving([
    skill(`${"d/".repeat(9)}ten`),
    skill(`${"e/".repeat(10)}eleven`),
  ]);
  assert.deepEqual(s.names(), ["ten"]);
  assert.match(s.notes().join(), /depth limit of 10/);
});

Deno.test("limit: the number of skills", async () => {
  using dir = folder(skill("a"), skill("b"), skill("c"));
  assert.deepEqual(
    (await scan({ folders: [dir.path] }, 3))
      .diagnostics,
    [],
  );
  const over = await scan({ folders: [dir.path] }, 2);
  assert.equal(over.locations.length, 2);
  assert.match(over.diagnostics[0].cause, /limit of 2 skills/);
});

Deno.test("names become valid tool names, and the real one is the title", async () => {
  const titles = [
    "Excel / XLSX",
    "ckm:banner",
    "Café crème",
    "数据分析",
    "effector_run",
    "x".repeat(80),
  ];
  using s = await serving(
    Object.fromEntries(
      titles.map((
        title,
        i,
      ) => [`${i === 3 ? "数据" : `f${i}`}/SKILL.md`, doc(title)]),
    ),
  );
  const byTitle = new Map(
    s.server.getTools().map(({ title, name }) => [title, name]),
  );
  assert.deepEqual(
    titles.map((title) => byTitle.get(title)?.replace(/-[\da-f]{6}$/, "-HASH")),
    [
      "Excel-XLSX",
      "ckm-banner",
      "Cafe-creme",
      "skill-HASH",
      "skill-effector_run",
      `${"x".repeat(41)}-HASH`,
    ],
  );
});

Deno.test("two skills with one name get distinct names that do not depend on where the library is", async () => {
  const files = [
    skill("a/twin", { body: "first" }),
    skill("b/twin", { body: "second" }),
  ];
  using s = await serving(files);
  using moved = await serving([...files, skill("0/other")]);
  const [plain, hashed] = s.names();
  assert.equal(plain, "twin");
  assert.deepEqual(moved.names(), ["other", "twin", hashed]);
  assert.equal((await s.call(hashed)).result.content[0].text, "second");
  assert.match(s.notes()[0], /^warning b\/twin\/SKILL.md .*a.twin.SKILL.md/);
});

Deno.test("the snake_case form of a name is accepted, and an exact name wins", async () => {
  using s = await serving([skill("code-review"), skill("a-b"), skill("a_b")]);
  assert.equal(
    (await s.call("code_review")).result.content[0].text,
    "Body of code-review",
  );
  assert.equal((await s.call("a_b")).result.content[0].text, "Body of a_b");
});

Deno.test("names of Object's members work as skills, types and fields", async () => {
  for (const name of ["__proto__", "constructor", "toString"]) {
    const toml =
      `[effector.types.${name}]\nrequired = ["${name}"]\nproperties.${name}.type = "number"`;
    using s = await serving(skill(name, { input: name, output: name, toml }), {
      strict: true,
    });
    assert.deepEqual(s.notes(), []);
    assert.deepEqual((await s.call(name, {})).error.data.missingFields, [name]);
    assert.deepEqual(
      (await s.call(name, JSON.parse(`{"${name}": "x"}`))).error.data.errors,
      [`${name}: ${name}: expected number, got string`],
    );
    assert.equal(
      (await s.call(name, JSON.parse(`{"${name}": 1}`))).result.content[0].text,
      `Body of ${name}`,
    );
    assert.equal(
      (await s.json("effector_compose", { from_type: name, to_type: name }))
        .suggestions
        .length,
      1,
    );
    assert.equal(s.server.telemetry!.getStats().byTool[name].calls, 1);
    assert.equal((await s.call("valueOf")).error.code, -32602);
  }
});
