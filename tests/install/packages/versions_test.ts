import assert from "node:assert/strict";
import { listKey } from "../../../lib/install/packages/package_list.ts";
import { sandboxTest } from "../../support/scripts.ts";
import { library, versionOf } from "./support.ts";

/** `old` needs another `base` than the shared one, and `plots` has a release for each. */
async function withOldBase() {
  const at = await library(
    { old: { "requirements.txt": "base<2" }, plain: {} },
    `packages = ["base", "plots", "apart"]`,
  );
  const { wheel } = at.index;
  await Promise.all([
    wheel("base", "1.0"),
    wheel("base", "2.0"),
    wheel("apart", "1.0"),
    wheel("plots", "1.0", { requires: ["base"] }),
    wheel("plots", "2.0", { requires: ["base>=2"] }),
  ]);
  return at;
}

Deno.test("a list keeps the key that users' locks have for it", () => {
  assert.equal(
    listKey({
      requirements: ["a"],
      constraints: ["b<2"],
      hashes: ["a sha256:00"],
      excluded: ["c"],
      requiresPython: [">=3.9"],
    }),
    "a-361baeb2cf6689c9",
  );
});

sandboxTest(
  "a list's pin holds for a shared package that the list does not name",
  async () => {
    await using at = await withOldBase();
    await at.command("lock");
    Deno.writeTextFileSync(
      at.dir.at("etc/effector.lock"),
      `\n[resolved]\nbase-30b842763bde18fe = ["base==1.0", "plots==1.0", "windows-only==1.0"]\n`,
      { append: true },
    );
    await at.index.wheel("base", "1.5");
    await at.index.wheel("plots", "1.5", { requires: ["base"] });
    assert.equal((await at.prepare()).code, 0);
    await using server = await at.serve();
    const run = (skill: string) =>
      server.code(skill, "python", versionOf("base", "plots", "apart"));
    assert.equal((await run("old")).stdout, "1.0 1.0 1.0\n");
    assert.equal((await run("plain")).stdout, "2.0 2.0 1.0\n");
  },
  "uv",
);

sandboxTest(
  "packages on request keep to the versions of the call's skills",
  async () => {
    await using at = await withOldBase();
    await at.index.wheel("asked", "1.0", { requires: ["base", "plots"] });
    await at.index.wheel("asked", "2.0", { requires: ["base>=2"] });
    await at.prepare();
    await using server = await at.serve("--install");
    const code = versionOf("asked", "base", "plots");
    const seen = async (skill: string, ...packages: string[]) =>
      (await server.code(skill, "python", code, { packages })).stdout;
    assert.equal(await seen("plain", "asked"), "2.0 2.0 2.0\n");
    assert.equal(await seen("old", "asked"), "1.0 1.0 1.0\n");
    assert.equal(await seen("old", "asked", "base>=2"), "2.0 2.0 2.0\n");
  },
  "uv",
);
