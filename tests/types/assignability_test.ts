import * as fc from "fast-check";
import assert from "node:assert/strict";
import { assignability } from "../../lib/types/assignability.ts";
import { createCatalog, type DataType } from "../../lib/types/catalog.ts";
import { validate } from "../../lib/types/validate.ts";
import { skill } from "../support/folders.ts";
import { serving } from "../support/in_process.ts";
import { objectSchemas, valuesOf } from "../support/values.ts";

const standard = createCatalog([]);

for (
  const [given, wanted, score] of [
    ["CodeDiff", "CodeDiff", 1],
    ["PlainText", "TextString", 0.95],
    ["SecurityReport", "ReviewReport", 0.9],
    ["LintReport", "*Report", 0.8],
    ["ReportDraft", "*Report", 0],
    ["aba", "ab*ba", 0],
    ["TextDocument", "Markdown", 0.7],
    ["Summary", "String", 0.7],
    ["JSON", "StructuredData", 0],
    ["StructuredData", "JSON", 0.7],
    ["ReviewReport", "SecurityReport", 0],
    ["String", "Docker", 0],
    ["Unknown", "Unknown", 1],
    ["Unknown", "JSON", 0],
  ] as const
) {
  Deno.test(`${given} to ${wanted} scores ${score}`, () => {
    assert.equal(
      assignability(standard.lookup(given)[0], standard.lookup(wanted)[0]),
      score,
    );
  });
}

/** Returns how many pairs were assignable. */
async function assertSound(types: DataType[]): Promise<number> {
  const pairs = types.flatMap((a) =>
    types.filter((b) => a !== b && assignability(a, b) > 0).map((b) => [a, b])
  );
  for (const [given, wanted] of pairs) {
    for (
      const value of await fc.sample(valuesOf(given.schemas[0]), {
        seed: 3,
        numRuns: 30,
      })
    ) {
      assert.deepEqual(
        [...validate(given, value).errors, ...validate(wanted, value).errors],
        [],
        JSON.stringify([given, wanted, value]),
      );
    }
  }
  return pairs.length;
}

Deno.test("what is generated for a standard type validates as each type it is assignable to", async () => {
  assert.ok(await assertSound(standard.names.flatMap(standard.lookup)) > 30);
});

Deno.test("the same holds for skills' own types", async () => {
  const types = new Map(
    (await fc.sample(objectSchemas(), { seed: 4, numRuns: 120 })).map((
      schema,
      i,
    ) => [`T${i}`, schema]),
  );
  assert.ok(
    await assertSound(
      [...types.keys()].flatMap(createCatalog([{ types }]).lookup),
    ) >
      200,
  );
});

const weight = async (
  s: ReturnType<typeof serving>,
  from_type: string,
  to_type: string,
) =>
  (await s.json("effector_compose", { from_type, to_type })).suggestions[0]
    ?.weight;

Deno.test("output-subtypes is transitive, and changes no standard type for others", async () => {
  using s = await serving([
    skill("a", {
      input: "URL",
      output: "Audit",
      toml: `output-subtypes = ["SecurityReport"]`,
    }),
    skill("b", {
      input: "FilePath",
      output: "LintReport",
      toml: `output-subtypes = ["ReviewReport"]`,
    }),
    skill("c", { input: "CommitRef", output: "LintReport" }),
  ]);
  assert.deepEqual(
    await Promise.all(
      ["URL", "FilePath", "CommitRef"].map((from) =>
        weight(s, from, "ReviewReport")
      ),
    ),
    [0.9, 0.9, undefined],
  );
});

Deno.test("a name defined in two ways is warned of, and compared by shape alone", async () => {
  const define = (...fields: string[]) =>
    `[effector.types.Bill]\nrequired = ${JSON.stringify(fields)}`;
  using s = await serving([
    skill("make", {
      input: "URL",
      output: "Bill",
      toml: define("total", "due"),
    }),
    skill("fits", { input: "Bill", output: "JSON", toml: define("total") }),
    skill("clashes", {
      input: "Bill",
      output: "Markdown",
      toml: define("amount"),
    }),
  ]);
  assert.equal(
    s.notes().filter((note) => note.includes("defined differently")).length,
    3,
  );
  assert.deepEqual([
    await weight(s, "URL", "JSON"),
    await weight(s, "URL", "Markdown"),
  ], [
    0.7,
    undefined,
  ]);
  assert.match(
    (await s.json("effector_validate", { type: "Bill", value: {} })).error,
    /Name the skill/,
  );
  assert.deepEqual(
    (await s.json("effector_validate", {
      type: "Bill",
      value: {},
      skill: "clashes",
    }))
      .missingFields,
    ["amount"],
  );
});
