import assert from "node:assert/strict";
import { STANDARD_TYPES } from "../../lib/types/standard_types.ts";
import type { Wire } from "../support/clients.ts";
import { skill } from "../support/folders.ts";
import { serving } from "../support/in_process.ts";

const withType = (schema: string) =>
  serving(skill("a", { input: "T", toml: `[effector.types.T]\n${schema}` }), {
    strict: true,
  });

Deno.test("all problems are reported, at every depth, with their paths", async () => {
  using s = await serving({});
  const value = {
    findings: [{ location: { line: 1.5 } }, "x"],
    severity: "dire",
    extra: true,
  };
  assert.deepEqual(
    await s.json("effector_validate", { type: "ReviewReport", value }),
    {
      valid: false,
      errors: [
        "ReviewReport: missing required field: summary",
        "ReviewReport: missing required field: findings[0].message",
        "ReviewReport: missing required field: findings[0].location.path",
        "ReviewReport: findings[0].location.line: expected integer, got number",
        "ReviewReport: findings[1]: expected object, got string",
        `ReviewReport: severity: expected one of "critical", "high", "medium", "low", "info"`,
      ],
      missingFields: [
        "summary",
        "findings[0].message",
        "findings[0].location.path",
      ],
    },
  );
});

Deno.test("effector_validate takes aliases and JSON text, and names unknown types", async () => {
  using s = await serving({});
  assert.equal(
    (await s.json("effector_validate", {
      type: "PlainText",
      value: `{"text": ""}`,
    }))
      .valid,
    true,
  );
  assert.deepEqual(
    (await s.json("effector_validate", { type: "JSON", value: null })).errors,
    ["JSON: expected object, got null"],
  );
  assert.match(
    (await s.json("effector_validate", { type: "CodeDif", value: {} })).error,
    /Did you mean CodeDiff\?/,
  );
});

Deno.test("JSON text is parsed only where the schema wants no string", async () => {
  using s = await serving([
    skill("table", { input: "DataTable" }),
    skill("pr", { input: "PullRequestRef" }),
    skill("text", { input: "String" }),
  ], { strict: true });
  assert.ok(
    (await s.call("table", { headers: `["a"]`, rows: "[[1]]" })).result,
  );
  assert.ok((await s.call("pr", { number: "7", title: "7" })).result);
  assert.ok((await s.call("text", { text: "[1]" })).result);
  assert.deepEqual((await s.call("pr", { number: "7.5" })).error.data.errors, [
    "PullRequestRef: number: expected integer, got string",
  ]);
});

Deno.test("an unknown type is a warning with its line, and is not checked", async () => {
  using s = await serving(skill("a", { input: "codediff" }), { strict: true });
  assert.match(
    s.notes()[0],
    /^warning a\/effector.toml:4 .*Did you mean CodeDiff\?/,
  );
  assert.ok((await s.call("a", {})).result);
});

Deno.test("an inline schema refines a named type, or stands alone", async () => {
  const schema =
    `input-schema = { required = ["n"], properties.n.type = "integer" }`;
  using s = await serving([
    skill("both", { input: "URL", toml: schema }),
    skill("alone", { toml: `[effector.interface]\n${schema}` }),
  ], { strict: true });
  assert.deepEqual((await s.call("both")).error.data.missingFields, [
    "href",
    "n",
  ]);
  assert.deepEqual(s.tool("both").inputSchema.required, ["href", "n"]);
  assert.deepEqual((await s.call("alone")).error.data.missingFields, ["n"]);
});

function assertPortable(schema: Wire, root = true) {
  if (root) assert.equal(schema.type, "object");
  for (
    const banned of [
      "$ref",
      "$defs",
      "$schema",
      "allOf",
      "oneOf",
      ...root ? ["anyOf"] : [],
    ]
  ) assert.ok(!(banned in schema), banned);
  if (schema.type === "array") assert.ok(schema.items);
  for (
    const child of [
      ...Object.values(schema.properties ?? {}),
      ...schema.anyOf ?? [],
      schema.items,
    ]
  ) if (child) assertPortable(child, false);
}

Deno.test("the 40 standard types and the built-in tools have portable schemas", async () => {
  using s = await serving(
    Object.keys(STANDARD_TYPES).map((input) => skill(input, { input })),
  );
  assert.equal(s.server.getTools().length, 46);
  for (const { inputSchema } of s.server.getTools()) {
    assertPortable(inputSchema);
  }
  assert.deepEqual(s.tool("CodeDiff").inputSchema.required, ["files"]);
});

Deno.test("a schema is advertised in portable form and validated in full", async () => {
  using s = await withType(
    `"$schema" = "https://json-schema.org/draft/2020-12/schema"
oneOf = [{ required = ["a"], properties.a.type = "array" }, { required = ["b"] }]
properties.tree."$ref" = "#/$defs/node"
"$defs".node = { type = "object", required = ["v"], properties.next."$ref" = "#/$defs/node" }`,
  );
  assertPortable(s.tool("a").inputSchema);
  assert.deepEqual(Object.keys(s.tool("a").inputSchema.properties), [
    "a",
    "tree",
  ]);
  assert.ok((await s.call("a", { a: [], b: 1 })).error);
  assert.deepEqual(
    (await s.call("a", { b: 1, tree: { v: 1, next: { v: 2, next: {} } } }))
      .error.data
      .missingFields,
    ["tree.next.next.v"],
  );
});

Deno.test("a schema that is malformed, remote, endless or explosive keeps its skill unserved", async () => {
  const bomb = Array.from(
    { length: 30 },
    (_, i) =>
      `"$defs".d${i}.properties = { a."$ref" = "#/$defs/d${
        i + 1
      }", b."$ref" = "#/$defs/d${i + 1}" }`,
  );
  for (
    const [schema, cause] of [
      [`type = "objct"`, /type must be one of/],
      [`type = "string"`, /must be "object"/],
      [`required = "a"`, /required must be a list/],
      [
        `properties.a."$ref" = "http://127.0.0.1:9/a.json"`,
        /nothing is ever fetched/,
      ],
      [`"$ref" = "#"`, /without end/],
      [
        `"$ref" = "#/$defs/a"\n"$defs".a.anyOf = [{ "$ref" = "#/$defs/b" }]\n"$defs".b."$ref" = "#/$defs/a"`,
        /without end/,
      ],
      [
        `"$ref" = "#/$defs/d0"\n${bomb.join("\n")}\n"$defs".d30 = {}`,
        /passes the limit/,
      ],
    ] as const
  ) {
    using s = await withType(schema);
    assert.deepEqual(s.names(), []);
    assert.match(s.notes()[0], cause);
  }
});

Deno.test("schemas and values built to take for ever are answered", async () => {
  using pattern = await withType(
    `properties.a.pattern = "^(a+)+$"\nproperties.b.pattern = "^b$"`,
  );
  assert.equal(
    (await pattern.call("a", { a: `${"a".repeat(50_000)}!`, b: "b" })).error
      .data.errors
      .length,
    1,
  );

  using branching = await withType(
    `required = ["x"]\nproperties.x.anyOf = [{ "$ref" = "#" }, { "$ref" = "#" }]`,
  );
  assert.match(
    (await branching.call("a", Array(60).fill(0).reduce((x) => ({ x }), {})))
      .error
      .message,
    /branch too often/,
  );

  using unique = await withType(
    `properties.a = { type = "array", uniqueItems = true }`,
  );
  assert.ok(
    (await unique.call("a", {
      a: Array.from({ length: 50_000 }, (_, i) => ({ i })),
    }))
      .result,
  );
  assert.match(
    (await unique.call("a", { a: [{ x: 1, y: 2 }, { y: 2, x: 1 }] })).error
      .message,
    /duplicate/,
  );

  using many = await serving(skill("a", { input: "CodeDiff" }), {
    strict: true,
  });
  assert.equal(
    (await many.call("a", { files: Array(500).fill(1) })).error.data.errors.at(
      -1,
    ),
    "CodeDiff: and 400 more problems",
  );
  assert.equal(
    (await many.call("a", { files: Array(1_000_000).fill(1) })).error.data
      .errors
      .length,
    1,
  );
});

Deno.test("limit: arguments nest 64 levels", async () => {
  using s = await serving(skill("a"));
  const nested = (levels: number) =>
    Array(levels - 1).fill(0).reduce((x) => ({ x }), {});
  assert.ok((await s.call("a", nested(64))).result);
  assert.match(
    (await s.call("a", nested(65))).error.message,
    /limit of 64 levels/,
  );
  assert.equal((await s.call("a", nested(100_000))).error.code, -32602);
});
