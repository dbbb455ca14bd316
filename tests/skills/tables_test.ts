import assert from "node:assert/strict";
import { createReloader } from "../../lib/skills/load/reload.ts";
import type { Library } from "../../lib/skills/skill.ts";
import { folder, skill } from "../support/folders.ts";
import { loading, notesOf } from "../support/library.ts";

const table = (name: string, more = {}) => ({
  name,
  permissions: { envRead: ["KEY"] },
  file: "operator.toml",
  line: 3,
  ...more,
});
const granted = ({ skills }: Library) =>
  skills.filter(({ table }) => table).map(({ location }) => location.key);

Deno.test("a table adds to one skill's declaration, and types a skill that has none", async () => {
  const contract = { input: { name: "URL" }, context: [], extras: {} };
  using s = await loading(
    [
      skill("a", { permissions: `env-read = ["OWN"]` }),
      skill("b", { input: "String" }),
      skill("c"),
    ],
    () => ({
      tables: [table("a", { contract }), table("b", { contract }), table("cc")],
    }),
  );
  const { permissions, declared, input } = s.skill("a");
  assert.deepEqual([permissions, declared, input?.name], [
    { envRead: ["OWN", "KEY"] },
    { envRead: ["OWN"] },
    "URL",
  ]);
  assert.deepEqual([s.skill("b").input?.name, s.skill("c").permissions], [
    "String",
    undefined,
  ]);
  assert.match(
    s.notes[0],
    /^warning operator.toml:3 The table for "cc" matches no skill/,
  );
  assert.match(
    s.notes[1],
    /table for "b" is ignored, because the skill has its own/,
  );
});

for (
  const [how, rival] of Object.entries({
    "the same name": skill("0/my-key", { body: "other" }),
    "an identical copy": skill("0/my-key"),
    "another case": skill("0/My-Key"),
    "the snake_case form": skill("0/my_key"),
    "a skill that failed to load": skill("0/my-key", {
      permissions: "oops = 1",
    }),
  })
) {
  Deno.test(`a name also claimed by ${how} is granted only with a path`, async () => {
    const files = [skill("x/y/my-key"), rival];
    using doubt = await loading(files, () => ({ tables: [table("my-key")] }));
    assert.deepEqual(granted(doubt.library), []);
    assert.match(doubt.notes.join(), /grants nothing, because both .*Add path/);
    using sure = await loading(
      files,
      (at) => ({ tables: [table("my-key", { path: at("x/y/my-key") })] }),
    );
    assert.deepEqual(
      [granted(sure.library), sure.skill("my-key").location.key],
      [["/x/y/my-key"], "/x/y/my-key"],
    );
  });
}

Deno.test("a table stays with the folder that it first matched, whatever comes or goes", async () => {
  using dir = folder(skill("deep/weather"), skill("a/twin"), skill("b/twin"));
  const reloader = createReloader();
  const options = {
    folders: [dir.path],
    tables: [table("weather"), table("twin")],
  };
  await reloader.load(options);
  dir.write(skill("weather", { body: "new" }));
  const both = await reloader.load(options);
  assert.deepEqual([granted(both), both.findSkill("weather")?.location.key], [[
    "/deep/weather",
  ], "/deep/weather"]);
  for (const gone of ["deep", "a"]) {
    Deno.removeSync(dir.at(gone), { recursive: true });
  }
  const after = await reloader.load(options);
  assert.deepEqual(granted(after), []);
  assert.match(
    notesOf(after, dir.path)[0],
    /belongs to deep.weather, so it grants nothing to weather/,
  );
  dir.write(skill("deep/weather"));
  assert.deepEqual(granted(await reloader.load(options)), ["/deep/weather"]);
});
