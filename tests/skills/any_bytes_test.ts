import * as fc from "fast-check";
import assert from "node:assert/strict";
import { parseYaml } from "../../lib/skills/format/yaml.ts";
import { loadLibrary } from "../../lib/skills/load/load_library.ts";
import { folder, skill } from "../support/folders.ts";

const DOCUMENT =
  "---\nname: a\ndescription: 'd'\ntags: [x]\nmetadata:\n  k: &k {v: 1}\n---\nBody\n";
const HEAD = `[effector]\nname = "a"\n[effector.interface]\ninput = "URL"\n`;
const DECLARATION =
  `[effector.permissions]\nnetwork = true\nenv-read = ["KEY"]\n`;
const piece = fc.oneof(
  fc.string({ unit: "binary", maxLength: 3 }),
  fc.constantFrom(..."\n\r\t :#[]{}\"'=.,*&!|>-\\", "---\n", "__proto__"),
);

/** The text with a few short stretches replaced. */
const damaged = (text: string) =>
  fc.array(fc.tuple(fc.nat(text.length), fc.nat(3), piece), {
    minLength: 1,
    maxLength: 4,
  }).map((edits) =>
    edits.reduce(
      (result, [at, length, insert]) =>
        result.slice(0, at) + insert + result.slice(at + length),
      text,
    )
  );

Deno.test("no bytes crash the loader, hide another skill or vanish without a diagnostic", async () => {
  using dir = folder(skill("neighbour"));
  const bytes = (text: string) =>
    fc.oneof(
      { arbitrary: damaged(text), weight: 4 },
      fc.constant(text),
      fc.uint8Array(),
    );
  await fc.assert(
    fc.asyncProperty(
      bytes(DOCUMENT),
      bytes(HEAD + DECLARATION),
      async (document, manifest) => {
        dir.write({ "a/SKILL.md": document, "a/effector.toml": manifest });
        const { skills, diagnostics, findTool } = await loadLibrary({
          folders: [dir.path],
        });
        assert.equal(findTool("neighbour")?.description, "About neighbour");
        assert.equal(
          skills.length,
          diagnostics.some(({ severity }) => severity === "error") ? 1 : 2,
        );
        for (const { name } of skills) assert.match(name, /^[\w-]{1,64}$/);
      },
    ),
    { seed: 1, numRuns: 1000 },
  );
});

Deno.test("whatever surrounds a declaration, the skill has all of it or is not served", async () => {
  using dir = folder();
  const header = fc.oneof(
    fc.constant("[effector.permissions]"),
    damaged("[effector.permissions]"),
  );
  await fc.assert(
    fc.asyncProperty(
      fc.oneof(fc.constant(DOCUMENT), damaged(DOCUMENT)),
      fc.oneof(fc.constant(HEAD), damaged(HEAD)),
      header,
      async (document, head, header) => {
        dir.write({
          "a/SKILL.md": document,
          "a/effector.toml": `${head}\n${
            DECLARATION.replace(/.*/, () => header)
          }`,
        });
        for (
          const { permissions } of (await loadLibrary({ folders: [dir.path] }))
            .skills
        ) {
          assert
            .deepEqual(permissions, { network: true, envRead: ["KEY"] });
        }
      },
    ),
    { seed: 2, numRuns: 1500 },
  );
});

Deno.test("front matter is read as the YAML parser reads it, with or without the shortcut", () => {
  const word = fc.oneof(
    piece,
    fc.constantFrom(
      "name",
      "a b",
      "true",
      "Null",
      "No",
      "e1",
      "NaN",
      "é",
      "\u00a0",
      "\u0085",
    ),
  );
  const text = fc.array(word, { maxLength: 3 }).map((words) => words.join(""));
  const line = fc.tuple(
    fc.constantFrom("name", "a-b", "true", "null", "constructor"),
    fc.constantFrom("", "x"),
    text,
  )
    .map(([key, first, rest]) => `${key}: ${first}${rest}\n`);
  fc.assert(
    fc.property(fc.array(line, { minLength: 1, maxLength: 2 }), (lines) => {
      // A comment at the top changes nothing, except that the parser is always used.
      const [ours, parsers] = ["", "#\n"].map((start) =>
        parseYaml(start + lines.join(""))
      )
        .map((parsed) => "value" in parsed ? parsed.value : "invalid");
      assert.deepEqual(ours, parsers);
    }),
    { seed: 3, numRuns: 5000 },
  );
});
