import assert from "node:assert/strict";
import { connect, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { installed } from "../../support/processes.ts";

const withEntry = (name: string, entry: string, code: string) => ({
  ...skill(name, { toml: `[runtime.generic]\nentry = "${entry}"` }),
  [`${name}/${entry}`]: code,
});

Deno.test("an entry may be CommonJS, and may export validate", async () => {
  const common =
    `const n = require("./n.js"); module.exports = { execute: ({ path }) => ({ n: path ? require(path) : n }) };`;
  using dir = folder(
    withEntry("js", "main.js", common),
    withEntry("cjs", "main.cjs", common),
    {
      "js/n.js": "module.exports = 1",
      "cjs/n.js": "module.exports = 1",
      "secret.json": `"CLASSIFIED"`,
    },
    skill("checked", {
      code:
        `export const validate = async ({ n }) => ({ valid: n > 0, errors: ["n must be above 0"] });
        export const execute = (input) => input;`,
    }),
  );
  await using session = await connect(installed(dir.path, "--allow-run=deno"));
  for (const name of ["js", "cjs"]) {
    const result = await session.call(name);
    assert.deepEqual(result.structuredContent, { n: 1 }, textOf(result));
    const outside = await session.call(name, { path: dir.at("secret.json") });
    assert.equal(outside.isError, true);
    assert.doesNotMatch(textOf(outside), /CLASSIFIED/);
  }
  assert.deepEqual(
    (await session.call("checked", { n: 1 })).structuredContent,
    { n: 1 },
  );
  assert.match(
    textOf(await session.call("checked", { n: 0 })),
    /validate function refused.*above 0/,
  );
});
