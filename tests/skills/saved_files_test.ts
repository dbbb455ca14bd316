import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readLock } from "../../lib/install/lock/lock.ts";
import { folder, skill } from "../support/folders.ts";
import { serving } from "../support/in_process.ts";

Deno.test("a workflow may be laid out with no-break spaces, merge keys and unindented brackets", async () => {
  const steps = `steps:
  - &first
    skill: say
    params: {
    text: one
    }
  - <<: *first
    params: {text: two}
`;
  for (
    const text of [
      steps,
      steps.replace(
        /^ +(- )?|: /gm,
        (layout) => layout.replaceAll(" ", "\u00a0"),
      ).replace("{text:\u00a0", "{text: "),
    ]
  ) {
    using s = await serving([
      skill("say", {
        input: "String",
        output: "String",
        code: "export const execute = (input) => input;",
      }),
      {
        "flow/effector.toml":
          `[effector]\nname = "flow"\ndescription = "d"\ntype = "workflow"\n[runtime.generic]\nentry = "steps.yml"`,
        "flow/steps.yml": text,
      },
    ], { execute: true });
    assert.deepEqual(s.notes(), []);
    assert.deepEqual((await s.call("flow", {})).result.structuredContent, {
      text: "two",
    });
    await s.server.close();
  }
});

Deno.test("a lock opens with any line ends, and its damage is named", () => {
  const text = `version = 1\n[resolved]\nlist = ["idna==3.10"]\n`;
  using dir = folder({
    cr: text.replaceAll("\n", "\r"),
    utf16: Buffer.from(`\ufeff${text}`, "utf16le"),
    merged: `${text}<<<<<<< HEAD\n=======\n>>>>>>> main\n`,
    pasted: text.replace(" 1", "\u00a01"),
  });
  assert.deepEqual(readLock(dir.at("cr"))?.resolved.list, ["idna==3.10"]);
  assert.throws(() => readLock(dir.at("utf16")), /not UTF-8/);
  assert.throws(() => readLock(dir.at("merged")), /:4: .*conflict markers/);
  assert.throws(() => readLock(dir.at("pasted")), /non-breaking/);
});
