import assert from "node:assert/strict";
import { needsOf } from "../../lib/policy/permissions/needs.ts";
import { createReloader } from "../../lib/skills/load/reload.ts";
import { folder, skill } from "../support/folders.ts";

const MANIFEST = `[effector]
name = "a"
[effector.permissions]
filesystem-paths = ["/data"]
network-hosts = ["a.test"]
subprocess = true
env-read = ["A", "B"]
[effector.permissions.filesystem]
read = true
write = true
`;

Deno.test("a manifest cut at any byte never serves the skill with fewer permissions", async () => {
  using dir = folder(skill("a"), { "a/effector.toml": MANIFEST });
  const reloader = createReloader();
  const options = { folders: [dir.path] };
  const whole = needsOf((await reloader.load(options)).skills[0].permissions);
  let served = 0;
  for (let length = MANIFEST.length; length >= 0; length--) {
    dir.write({ "a/effector.toml": MANIFEST.slice(0, length) });
    for (
      const { permissions, withdrawn = permissions }
        of (await reloader.load(options))
          .skills
    ) {
      assert.deepEqual(needsOf(withdrawn), whole, MANIFEST.slice(0, length));
      served++;
    }
  }
  assert.ok(served > 5);
  Deno.removeSync(dir.at("a/effector.toml"));
  assert.deepEqual(
    needsOf((await reloader.load(options)).skills[0].withdrawn),
    whole,
  );
});

Deno.test("a permission is dropped by saying so, and the warning tells how", async () => {
  using dir = folder(
    skill("a", {
      permissions: `network-hosts = ["a.test"]\nfilesystem = ["write"]`,
    }),
  );
  const reloader = createReloader();
  const options = { folders: [dir.path] };
  await reloader.load(options);
  dir.write(skill("a", { permissions: "" }));
  assert.match(
    (await reloader.load(options)).diagnostics[0].fix,
    /set it to false/,
  );
  dir.write(skill("a", { permissions: "network = false\nfilesystem = []" }));
  const { skills, diagnostics } = await reloader.load(options);
  assert.deepEqual([needsOf(skills[0].permissions), diagnostics], [[], []]);
  dir.write(skill("a", { permissions: "" }));
  assert.deepEqual((await reloader.load(options)).diagnostics, []);
});

Deno.test("a permission that went missing is withdrawn, and code no longer has it", async () => {
  using dir = folder(skill("a", { permissions: `env-read = ["KEY"]` }));
  const reloader = createReloader();
  const options = { folders: [dir.path] };
  await reloader.load(options);
  dir.write(skill("a", { permissions: "" }));
  const [{ permissions, withdrawn }] = (await reloader.load(options)).skills;
  assert.deepEqual([permissions, withdrawn], [{}, { envRead: ["KEY"] }]);
});

Deno.test("a skill gets a new location when its code or manifest changes, and only then", async () => {
  const code = `import data from "./lib/data.json" with { type: "json" };`;
  using dir = folder(skill("a", { code }), { "a/lib/data.json": "1" });
  const reloader = createReloader();
  const options = { folders: [dir.path] };
  let [{ location }] = (await reloader.load(options)).skills;
  for (
    const [files, restarts] of [
      [{}, false],
      [{ "a/cache.json": "1", "a/.cache/x": "" }, false],
      [skill("a", { code, body: "New instructions" }), false],
      [{ "a/lib/data.json": "2" }, true],
      [{ "a/lib/more.mjs": "" }, true],

      [skill("a", { code, input: "URL" }), true],
    ] as const
  ) {
    dir.write(files);
    const [next] = (await reloader.load(options)).skills;
    assert.equal(next.location !== location, restarts, JSON.stringify(files));
    location = next.location;
  }
});
