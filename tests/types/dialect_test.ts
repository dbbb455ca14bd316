import { Ajv2020 } from "ajv/dist/2020.js";
import * as fc from "fast-check";
import assert from "node:assert/strict";
import { compileSchema } from "../../lib/types/compile_schema.ts";
import { compilePattern } from "../../lib/types/pattern.ts";
import {
  portableInputSchema,
  portableOutputSchema,
} from "../../lib/types/portable_schema.ts";
import { shapeOf } from "../../lib/types/shape.ts";
import { STANDARD_TYPES } from "../../lib/types/standard_types.ts";
import type { Wire } from "../support/clients.ts";

Deno.test("multipleOf is decimal", () => {
  for (
    const [multipleOf, value, valid] of [
      [0.01, 19.99, true],
      [0.01, -0.07, true],
      [0.01, 19.991, false],
      [0.1, 1e21, true],
      [1e-8, 3e-7, true],
      [5, 0, true],
      [5, 12, false],
      [1, 1e-300, false],
    ] as const
  ) {
    assert.equal(
      compileSchema({ multipleOf }, true)(value).length === 0,
      valid,
      `${value} by ${multipleOf}`,
    );
  }
});

Deno.test("a pattern matches what the runtime's own engine matches", () => {
  const atom = fc.constantFrom(
    ...String
      .raw`a é 😀 . \s \S \w \d \b [^\s] [\Sa] [^\S\n] [\b] [[a] [^] [] \p{Letter} \P{Script=Greek} [\p{Lu}1] \p{White_Space} \uD83D\uDE00 \u{e9} \cJ \/ \[ (?<$n>a|é) (?:.|) (a+)`
      .split(" "),
  );
  const term = fc.tuple(
    atom,
    fc.constantFrom("", "", "*", "+?", "?", "{2}", "{0,2}", "{1,}"),
  ).map((parts) => parts.join(""));
  const text = fc.array(
    fc.constantFrom(..."aéΩ😀1 \n\r\v\b\u00a0\u2028\ufeff[/"),
    { maxLength: 3 },
  ).map((parts) => parts.join(""));
  fc.assert(
    fc.property(
      fc.array(term, { minLength: 1, maxLength: 3 }),
      fc.array(text, { minLength: 30, maxLength: 30 }),
      (terms, texts) => {
        const source = `^${terms.join("")}$`;
        fc.pre(!/\\b[*+?{]|\$n.*\$n/.test(source));
        const [ours, theirs] = [
          compilePattern(source),
          new RegExp(source, "u"),
        ];
        for (const text of texts) {
          assert.equal(
            ours.test(text),
            theirs.test(text),
            JSON.stringify(text),
          );
        }
      },
    ),
    { seed: 1, numRuns: 600 },
  );
});

Deno.test("counts above RE2's 1,000 are exact", () => {
  for (
    const [source, least, most] of [
      ["^.{0,2000}$", 0, 2000],
      ["^[\\s\\S]{1,65535}$", 1, 65535],
      ["^a?a{1100,1200}$", 1100, 1201],
      ["^(?:a{30}){2,40}$", 60, 1200],
    ] as const
  ) {
    const fits = (length: number) =>
      length >= 0 && compilePattern(source).test("a".repeat(length));
    assert.deepEqual([least - 1, least, most, most + 1].map(fits), [
      false,
      true,
      true,
      false,
    ], source);
  }
  assert.throws(
    () => compilePattern("(?:a{1000}){1000000}"),
    /limit of 5,000 steps/,
  );
  assert.throws(() => compilePattern("^(?=a)"));
});

const ODD_FIELDS = {
  any: {},
  yes: true,
  list: { type: ["null", "integer", "string"] },
  fixed: { const: "x" },
  number: { const: 3 },
  mixed: { enum: ["a", 1, null] },
  nested: {
    properties: { inner: { minimum: 1 } },
    required: ["inner", "undescribed"],
  },
  items: { items: { anyOf: [{ const: "a" }, { const: "b" }] } },
  either: {
    anyOf: [{ type: "null" }, { type: "object", required: ["a"] }, {
      type: "string",
    }],
  },
  self: { $ref: "#" },
};

function assertPlain(schema: Wire) {
  assert.equal(typeof schema.type, "string", JSON.stringify(schema));
  assert.ok(
    !("const" in schema || "anyOf" in schema) &&
      (schema.enum ?? []).every((value: Wire) => typeof value === "string"),
  );
  Object.values(schema.properties ?? {}).forEach(assertPlain);
  if (Object.keys(schema.items ?? {}).length > 0) assertPlain(schema.items);
}

Deno.test("every advertised property has exactly one type", () => {
  const odd = shapeOf({ properties: ODD_FIELDS });
  for (
    const shape of [
      odd,
      ...Object.values(STANDARD_TYPES).map(({ schema }) => shapeOf(schema)),
    ]
  ) {
    assertPlain(portableInputSchema(shape));
    assertPlain(portableOutputSchema(shape));
  }
  const { list, fixed, number, items, either }: Wire =
    portableInputSchema(odd).properties;
  assert.deepEqual([list, fixed, number, items.items, either.type], [
    { type: "integer", description: "May also be of type string." },
    { type: "string", enum: ["x"] },
    { type: "number", description: "One of: 3." },
    { type: "string", enum: ["a", "b"] },
    "object",
  ]);
});

Deno.test("an advertised output schema accepts every valid result", () => {
  const schema = { properties: ODD_FIELDS, additionalProperties: false };
  const isValid = compileSchema(schema, false);
  const advertised = new Ajv2020({ strict: false }).compile(
    portableOutputSchema(shapeOf(schema)),
  );
  const values = [null, 1, 3, "a", "x", [], ["b"], {}, { a: 1 }, {
    inner: "x",
    undescribed: 1,
  }];
  const results = Object.keys(ODD_FIELDS).flatMap((name) =>
    values.map((value) => ({ [name]: value }))
  )
    .filter((result) => isValid(result).length === 0);
  assert.ok(results.length > 40);
  assert.deepEqual(results.filter((result) => !advertised(result)), []);
});
