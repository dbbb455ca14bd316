import assert from "node:assert/strict";
import { sandboxTest } from "../../support/scripts.ts";
import { library, versionOf } from "./support.ts";

/** `plots` has a release for each `base`, `strict` only one that would pull `apart` down, and `sly` does not say what it needs. */
async function aboveBase() {
  const at = await library(
    { old: { "requirements.txt": "base<2" }, plain: {} },
    `packages = ["base", "plots", "strict", "sly", "apart"]`,
  );
  const { wheel } = at.index;
  await Promise.all([
    wheel("base", "1.0"),
    wheel("base", "2.0"),
    wheel("apart", "1.0"),
    wheel("plots", "1.0", { requires: ["base"] }),
    wheel("plots", "2.0", { requires: ["base>=2"] }),
    wheel("apart", "0.1"),
    wheel("strict", "0.1", { requires: ["apart<1"] }),
    wheel("strict", "1.0", { requires: ["base>=2"] }),
    wheel("sly", "1.0", {
      files: {
        "sly/core.py":
          `import base\nif base.version < "2": raise ImportError("sly needs Base 2")`,
      },
    }),
  ]);
  return at;
}

sandboxTest(
  "a list that displaces a shared version takes along the shared packages that it would break",
  async () => {
    await using at = await aboveBase();
    const { code, old } = await at.prepare();
    await at.command("lock");
    assert.deepEqual([code, old.notes], [0, [
      "base 1.0 takes the place of the shared 2.0.",
      "To fit that, it also gets plots 1.0.",
      "No version of strict fits that, so it may not work here.",
    ]]);
    await at.index.wheel("plots", "1.5", { requires: ["base"] });
    at.moveOn();
    await at.prepare();
    await using server = await at.serve();
    const versions = versionOf("base", "plots", "apart");
    const run = (skill: string, text: string) =>
      server.code(skill, "python", text);
    assert.equal((await run("old", versions)).stdout, "1.0 1.0 1.0\n");
    assert.equal((await run("plain", versions)).stdout, "2.0 2.0 1.0\n");
    assert.match(
      String((await run("old", "import sly.core")).notes),
      /^This run has base 1\.0 in place of 2\.0, which may be why/,
    );
    assert.equal((await run("old", "1 / 0")).notes, undefined);
    assert.equal((await run("plain", "raise ImportError")).notes, undefined);
  },
  "uv",
);

sandboxTest(
  "packages on request keep to the versions of the call's skills",
  async () => {
    await using at = await aboveBase();
    await at.index.wheel("asked", "1.0", { requires: ["base", "plots"] });
    await at.index.wheel("asked", "2.0", { requires: ["base>=2"] });
    await at.prepare();
    await using server = await at.serve("--install");
    const code = versionOf("asked", "base", "plots");
    const seen = async (skill: string, ...packages: string[]) =>
      (await server.code(skill, "python", code, { packages })).stdout;
    assert.equal(await seen("plain", "asked"), "2.0 2.0 2.0\n");
    assert.equal(await seen("old", "asked"), "1.0 1.0 1.0\n");
    assert.equal(await seen("old", "asked", "base>=2"), "2.0 2.0 1.0\n");
  },
  "uv",
);
