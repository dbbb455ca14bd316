import assert from "node:assert/strict";
import type { Wire } from "../support/clients.ts";
import { skill } from "../support/folders.ts";
import { serving } from "../support/in_process.ts";

const library = () =>
  serving([
    skill("audit", {
      description: "Checks dependencies for known holes",
      input: "CodeDiff",
      output: "SecurityReport",
      permissions: "network = true",
    }),
    skill("review", {
      description: "Reads a change",
      input: "CodeDiff",
      output: "ReviewReport",
    }),
    skill("shorten", {
      description: "Écrit un résumé",
      input: "String",
      output: "Summary",
    }),
    skill("sheet", {
      description: "生成数据分析报告",
      front: "tags: [spreadsheets]",
    }),
    skill("secret", {
      description: "Checks nothing",
      front: "disable-model-invocation: true",
    }),
  ]);

for (
  const [args, expected] of [
    [{}, ["audit", "review", "sheet", "shorten"]],
    [{ output_type: "ReviewReport" }, ["review", "audit"]],
    [{ output_type: "*Report", allowed_only: true }, ["review"]],
    [{ input_type: "Summary" }, ["shorten"]],
    [{ input_type: "Code*", name_pattern: "^AUD" }, ["audit"]],
    [{ limit: "2", offset: 1, query: null }, ["review", "sheet"]],
    [{ query: "how do I check a dependency" }, ["audit"]],
    [{ query: "dependancies" }, ["audit"]],
    [{ query: "check change", output_type: "SecurityReport" }, ["audit"]],
    [{ query: "ecrit resume" }, ["shorten"]],
    [{ query: "RÉSUMÉ".normalize("NFD") }, ["shorten"]],
    [{ query: "分析" }, ["sheet"]],
    [{ query: "spreadsheet" }, ["sheet"]],
    [{ query: "?!" }, []],
  ] as const
) {
  Deno.test(`discover ${JSON.stringify(args)}`, async () => {
    using s = await library();
    assert.deepEqual(
      s.json("effector_discover", args).matches.map(({ name }: Wire) => name),
      expected,
    );
  });
}

Deno.test("the reply of discover", async () => {
  using s = await library();
  assert.deepEqual(
    s.json("effector_discover", { output_type: "ReviewReport", offset: 1 }),
    {
      summary: "Found 2 matching skill(s)",
      total: 2,
      query: { output_type: "ReviewReport" },
      matches: [{
        name: "audit",
        description: "Checks dependencies for known holes",
        interface: { input: "CodeDiff", output: "SecurityReport", context: [] },
        permissions: { network: true },
        allowed: false,
        score: 0.9,
      }],
    },
  );
});

Deno.test("a name_pattern built to backtrack is answered, and a bad one is an error result", async () => {
  using s = await serving(skill(`${"a".repeat(63)}b`));
  assert.equal(
    s.json("effector_discover", { name_pattern: "^(a+)+$" }).total,
    0,
  );
  for (
    const name_pattern of [
      "(",
      "(?=a)",
      "a".repeat(1001),
      "(a?){1000}".repeat(9),
    ]
  ) {
    assert.match(
      s.json("effector_discover", { name_pattern }).error,
      /^Invalid name_pattern/,
    );
  }
});

Deno.test("inspect describes one skill, and caps its lists", async () => {
  using s = await serving([
    skill("zebra", { input: "URL", permissions: "network = true" }),
    ...Array.from({ length: 120 }, (_, i) => skill(`s${i}`)),
  ]);
  const { inputSchema, ...rest } = s.json("effector_inspect", {
    tool_name: "zebra",
  });
  assert.deepEqual(inputSchema.required, ["href"]);
  assert.deepEqual(rest, {
    name: "zebra",
    description: "About zebra",
    interface: { input: "URL", output: null, context: [] },
    permissions: { network: true },
    metadata: {},
    allowed: false,
    denied: [{
      permission: "network",
      reason:
        `Tool "zebra" requires network access. Use --allow-network to permit.`,
    }],
  });
  const unknown = s.json("effector_inspect", { tool_name: "zebar" });
  assert.deepEqual([
    unknown.error,
    unknown.available[0],
    unknown.available.length,
  ], [`Tool "zebar" not found`, "zebra", 100]);
  assert.deepEqual(s.json("effector_inspect").available_tools[0], {
    name: "s0",
    description: "About s0",
    hasInterface: false,
  });
});
