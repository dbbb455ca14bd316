import assert from "node:assert/strict";
import { DeniedError } from "../../../lib/run/access/access.ts";
import { resolveSettings } from "../../../lib/policy/config/settings.ts";
import { createCore } from "../../../lib/mcp/create_core.ts";
import { listFiles, ownFile } from "../../../lib/skills/files/files.ts";
import { type Files, folder, skill } from "../../support/folders.ts";
import { installed, run } from "../../support/processes.ts";

async function viewing(files: Files[], { locked = false, more = "" } = {}) {
  const dir = folder(...files, { "serve.toml": `folders = ["lib"]\n${more}` });
  const config = dir.at("serve.toml");
  if (locked) {
    assert.equal((await run(installed("lock", `--config=${config}`))).code, 0);
  }
  const core = await createCore(await resolveSettings([], { config }), {
    onlyLooks: true,
  });
  const access = core.accessFor();
  const view = (withPrivate = true) =>
    access.viewOf(core.library.findSkill("a")!, { withPrivate });
  const paths = async (withPrivate = true) =>
    (await view(withPrivate)).entries.flatMap((entry) =>
      "folder" in entry
        ? []
        : entry.path + ("link" in entry ? ` -> ${entry.link}` : "")
    );
  return { ...dir, view, paths };
}

const empty = (prefix: string, ...names: string[]): Files =>
  Object.fromEntries(names.map((name) => [`${prefix}/${name}`, ""]));

for (const locked of [false, true]) {
  const mode = locked ? "under a lock" : "with no lock";

  Deno.test(`a run sees each entry by its role, ${mode}`, async () => {
    using s = await viewing([
      skill("lib/a"),
      skill("lib/a/inner"),
      skill("lib/a/excluded"),
      skill("lib/a/tests/sample"),
      empty("lib/a", ".env", ".git/config", "__pycache__/v.js", ".DS_Store"),
      empty("lib/a", "inner/.env", "node_modules/.bin/x", "out/result.txt"),
      empty("lib/a/.venv", "lib/x.py", "lib/__pycache__/x.pyc"),
      { "lib/a/.venv/bin/python": { link: "/usr/bin/python3" } },
    ], { locked, more: `exclude = ["excluded"]\nworkspace = "lib/a/out"` });
    const open = [
      ".venv/bin/python -> /usr/bin/python3",
      ".venv/lib/x.py",
      "SKILL.md",
      "inner/SKILL.md",
      "node_modules/.bin/x",
      "tests/sample/SKILL.md",
    ];
    assert.deepEqual(await s.paths(false), open);
    assert.deepEqual(await s.paths(), [".env", ...open]);
    assert.equal((await s.view()).root, s.at("lib/a"));
  });

  Deno.test(`a run sees its plugin's code and no more of it, ${mode}`, async () => {
    using s = await viewing([
      skill("lib/skills/a"),
      skill("lib/skills/b"),
      empty("lib", ".claude-plugin/plugin.json", ".env", "README.md"),
      empty("lib", "core/util.py", "core/notes.txt", "scripts/table.csv"),
      empty("lib", "skills/_shared/x.sh", "skills/b/b.py", "tests/t.py"),
    ], { locked });
    assert.deepEqual(await s.paths(), [
      "skills/a/SKILL.md",
      "core/util.py",
      "scripts/table.csv",
      "skills/_shared/x.sh",
    ]);
    assert.equal((await s.view()).root, s.at("lib"));
    s.write({ "lib/README.md": "New" });
    const { key } = await s.view();
    s.write({ "lib/core/util.py": "changed" });
    if (locked) await assert.rejects(s.view(), DeniedError);
    else assert.notEqual((await s.view()).key, key);
  });

  Deno.test(`a skill installed as links is seen as its files, ${mode}`, async () => {
    const link = (name: string, target = name) => ({
      [`lib/a/${name}`]: { link: `../../store/a/${target}` },
    });
    using s = await viewing([
      skill("store/a"),
      empty("store", "a/scripts/x.py", "a/.env", "other.py"),
      link("SKILL.md"),
      link("scripts"),
      link("env", ".env"),
      link("other.py", "../other.py"),
    ], { locked });
    assert.deepEqual(await s.paths(false), [
      "SKILL.md",
      "other.py -> ../../store/a/../other.py",
      "scripts/x.py",
    ]);
    const script = (await s.view()).entries.at(-1)!;
    assert.deepEqual(script, {
      path: "scripts/x.py",
      source: s.at("store/a/scripts/x.py"),
      ...locked && {
        sha256:
          "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
      },
    });
  });
}

Deno.test("a view's key stays until a file changes, however soon", async () => {
  using s = await viewing([skill("lib/a"), { "lib/a/x": "1" }]);
  const { key } = await s.view();
  s.write({ "lib/a/__pycache__/x.pyc": "" });
  assert.equal((await s.view()).key, key);
  s.write({ "lib/a/x": "2" });
  assert.notEqual((await s.view()).key, key);
});

Deno.test("an entry of the first listing is verified by it, and opens no more than it covered", async () => {
  using s = await viewing([{
    "docs/a.md": "---\nname: a\ndescription: A\n---\nSee ../team/notes.md\n",
    "docs/x.py": "x",
    "lib/.claude-plugin/plugin.json": "{}",
    "lib/team/notes.md": "n",
    "lib/scripts/u.py": "u",
    "lib/a/SKILL.md": { link: "../../docs/a.md" },
    "lib/a/x.py": { link: "../../docs/x.py" },
    // As commit 3007a89 wrote it for these files.
    "effector.lock":
      `version = 1\n[[package]]\nname = "a"\nchecksum = "sha256:d2ae9f85e72920437d341f68d8e98e54b3e1eb82f68da7f94f5dc77a14b0194c"`,
  }]);
  assert.deepEqual(await s.paths(), ["SKILL.md"]);
  s.write({ "docs/x.py": "changed" });
  await assert.rejects(s.view(), DeniedError);
  await run(installed("lock", `--config=${s.at("serve.toml")}`));
  assert.deepEqual(await s.paths(), [
    "a/SKILL.md",
    "a/x.py -> ../../docs/x.py",
    "scripts/u.py",
  ]);
});

Deno.test("the operator's files are neither served nor seen, even in a skill's folder", async () => {
  using dir = folder(skill("a"), { "a/serve.toml": `folders = ["."]` });
  const config = dir.at("a/serve.toml");
  await run(installed("lock", `--config=${config}`));
  const core = await createCore(await resolveSettings([], { config }), {
    onlyLooks: true,
  });
  const [access, [a]] = [core.accessFor(), core.library.skills];
  const { entries } = await access.viewOf(a, { withPrivate: true });
  assert.deepEqual(entries.map(({ path }) => path), ["SKILL.md"]);
  assert.deepEqual([...listFiles(access.files, a)], []);
  assert.equal(ownFile(access.files, a, "serve.toml"), undefined);
});
