import assert from "node:assert/strict";
import * as fc from "fast-check";
import { createGuardedServer } from "../../lib/api/guarded_server.ts";
import { mapValues } from "../../lib/util/json.ts";
import { folder, skill } from "../support/folders.ts";
import { run, WINDOWS } from "../support/processes.ts";
import { serving } from "../support/in_process.ts";
import type { Wire } from "../support/clients.ts";
import { code, ECHO, SHOUT, TEXT, THROWS, workflow } from "./support.ts";

const SKILLS = [
  SHOUT,
  ECHO,
  code("parse", "", { input: "String", output: "CodeDiff" }),
  code("scan", "", { input: "CodeDiff", output: "SecurityReport" }),
  code("review", "", { input: "CodeDiff", output: "ReviewReport" }),
  code("lint", "", { input: "CodeDiff", output: "LintReport" }),
  code("format", "", { input: "ReviewReport", output: "Markdown" }),
  code("measure", "", {
    toml: `[effector.interface.input-schema]
properties = { n = { type = "integer" }, unit = { enum = ["m", "s"] } }
required = ["n"]
additionalProperties = false
[effector.interface.output-schema]
properties = { total = { type = "number" } }
required = ["total"]`,
  }),
  code("wide", "", {
    input: "String",
    toml: `[effector.interface.output-schema.properties]\n${
      Array.from({ length: 2000 }, (_, n) => `f${n}.type = "string"`).join("\n")
    }`,
  }),
  skill("think", TEXT),
  { "think/count.py": "" },
];

/** The lines under `steps:`, and what is said of them. Line 1 is `steps:`. */
// deno-fmt-ignore
const ERRORS: [string, RegExp][] = [
  ["- skill: shout\n- skill: shuot", /:3 There is no skill "shuot".*Did you mean shout/],
  ["- skill: shout\n  parms: {}", /:3 "parms" has no meaning.*Did you mean params/],
  ["- skill: shout\n- skill: scan", /:3 shout produces String, but scan takes CodeDiff/],
  ["- {id: diff, skill: parse}\n- skill: shout\n  params:\n    text: ${dif.files}", /:5 There is no "dif" here.*Did you mean diff/],
  ["- {skill: shout, params: {text: '${later}'}}\n- {id: later, skill: shout}", /:2 There is no "later" here/],
  ["- {id: a-b, skill: shout}\n- {skill: shout, params: '${a-b}'}", /There is no "a" here.*minus sign/],
  ["- {id: a, skill: shout}\n- {id: a, skill: shout}", /:3 The id "a" is taken/],
  ["- {id: list, skill: shout}", /The id "list" is taken/],
  ["- {id: diff, skill: parse}\n- each: ${diff.files}\n  skill: shout\n  params: {text: '${item.pth}'}", /:5 item.pth cannot be read.*Did you mean path/],
  ["- skill: parse\n- {skill: echo, params: {a: '${output.files.map(f, f.name)}'}}", /no field "name"/],
  ["- skill: parse\n- {skill: shout, params: {text: '${output.files}'}}", /text is a list, where a string is wanted/],
  ["- skill: shout\n  params: {txt: a}", /:3 .*required field "text" is missing/],
  ["- {skill: measure, params: {n: 1, unit: kg}}", /unit is not one of/],
  ["- {skill: measure, params: {n: 1, more: 2}}", /"more" is not allowed/],
  ["- {skill: shout, params: {text: '${item}'}}", /There is no "item" here/],
  ["- {skill: shout, params: {text: '${1 +}'}}", /is not valid/],
  ["- conditional: {predicate: 'true', then: {skill: review}, else: {skill: lint}}\n- skill: format", /:3 lint produces LintReport, but format takes/],
  ["- conditional: {predicate: 'true', then: {skill: review}}\n- skill: format", /the input is CodeDiff, but format takes/],
  ["- conditional: {predicate: 'true', then: {id: a, skill: shout}}\n- {skill: shout, params: '${a}'}", /sure to have ended/],
  ["- skill: shout\n- conditional: {predicate: output.text, then: {skill: shout}}", /predicate is a string, where a boolean/],
  ["- skill: shout\n- {each: '${output.text}', skill: echo}", /each is a string, where a list/],
  ["- skill: review\n  fallback: {skill: lint}", /:3 lint produces LintReport, but as a fallback for review/],
  ["- skill: parse\n- {skill: review, fallback: {skill: format}}", /parse produces CodeDiff, but format takes/],
  ["- parallel: [{id: a, skill: shout}, {skill: shout, params: '${a}'}]", /There is no "a" here/],
  ["- parallel: [{skill: scan}, {skill: review}]\n- skill: format", /cannot come from parallel: it is a list/],
  ["- parallel: [{skill: scan}]\n- {skill: format, params: '${output[1]}'}", /no element 1/],
  ["- parallel:\n  - skill: think", /:3 think gives instructions.*inside parallel/],
  ["- {each: [{text: a}], skill: thinks}", /thinks gives instructions.*inside each/],
  ["- {skill: shout, retry: {max-attempts: 11}}", /retry cannot be read.*from 1 to 10/],
  ["- {skill: think, script: gone.py}", /think has no file "gone.py"/],
  ["- {skill: think, script: count.py, args: a}", /args is a string/],
  ["- skill: shout\n".repeat(101), /:102 .*limit of 100 steps/],
  [`- ${"{steps: [".repeat(8)}{skill: shout}${"]}".repeat(8)}`, /8 levels of nesting/],
  [`- {skill: shout, params: {text: "${"${1}".repeat(1001)}"}}`, /1,000 expressions/],
  [`- {skill: shout, params: {text: ${"a".repeat(70_000)}}}`, /64 KiB/],
  ["- {skill: shout, params: {text: ${a}}}", /:2 .*not valid YAML.*needs quotes/],
  ["- {skill: measure}\n- {skill: shout, params: {text: '${TITLE}'}}", /no field "TITLE"/],
  [`- parallel: [${Array(10).fill("{skill: wide}")}]`, /too large to be inferred/],
  ["", /There are no steps/],
];

Deno.test("a workflow with an error refuses to run, and the error has its file and line", async () => {
  using it = await serving([
    ...SKILLS,
    workflow("thinks", [{ skill: "think" }]),
    ...ERRORS.map(([steps], n) => workflow(`w${n}`, `steps:\n${steps}\n`)),
  ]);
  for (const [n, [steps, expected]] of ERRORS.entries()) {
    const start = `error w${n}/pipeline.yml`;
    const errors = it.notes().filter((note) => note.startsWith(start));
    assert.match(errors.join("\n"), expected, `${steps}\n${errors}`);
    const { result } = await it.call(`w${n}`);
    assert.ok(result.isError);
    assert.match(result.content[0].text, /No step ran.*pipeline\.yml/);
  }
});

Deno.test("cycles, deep nests and callers of a broken workflow refuse to run", async () => {
  using it = await serving([
    SHOUT,
    workflow("a", [{ skill: "b" }]),
    workflow("b", [{ skill: "shout", fallback: { skill: "a" } }]),
    workflow("c", [{ skill: "a" }]),
    ...Array.from(
      { length: 9 },
      (_, n) => workflow(`n${n}`, [{ skill: n ? `n${n - 1}` : "shout" }]),
    ),
  ]);
  const refused = [];
  for (const name of it.names()) {
    const { result } = await it.call(name, { text: "a" });
    if (result.isError) refused.push(name);
  }
  assert.equal(refused.join(), "a,b,c,n8");
  const notes = it.notes().join("\n");
  assert.match(notes, /calls itself: a → b → a/);
  assert.match(notes, /error c\/.* The workflow "a" has an error/);
  assert.match(notes, /error n8\/.* 8 levels/);
});

Deno.test("a workflow with an error is listed and read, and stops a run before its first step", async () => {
  using it = await serving([THROWS, workflow("broken", [{ skill: "gone" }])], {
    execute: true,
  });
  const { tools } = (await it.request("tools/list")).result;
  assert.ok(tools.some(({ name }: Wire) => name === "broken"));
  const prompt = await it.request("prompts/get", { name: "broken" });
  assert.match(JSON.stringify(prompt.result), /Body of broken/);
  for (
    const run of [
      { chain: ["throws", "broken"] },
      { steps: [{ skill: "throws" }, { skill: "broken" }] },
    ]
  ) {
    assert.match(
      (await it.call("effector_run", run)).result.content[0].text,
      /No step ran.*pipeline.yml:4: There is no skill "gone"/,
    );
  }
});

Deno.test("a workflow whose entry is not a file is served as instructions", async () => {
  const names = ["folder", "missing", "pipe"];
  using dir = folder(...names.map((name) => workflow(name, "")));
  for (const name of names) Deno.removeSync(dir.at(name, "pipeline.yml"));
  Deno.mkdirSync(dir.at("folder/pipeline.yml"));
  if (!WINDOWS) {
    await run({ command: "mkfifo", args: [dir.at("pipe/pipeline.yml")] });
  }
  const server = await createGuardedServer(dir.path);
  for (const name of names) {
    const params = { name };
    const reply = await server.handle({ id: 1, method: "tools/call", params });
    assert.match(JSON.stringify(reply), new RegExp(`Body of ${name}`));
  }
  assert.equal(
    server.diagnostics.filter(({ cause }) => /as instructions/.test(cause))
      .length,
    3,
  );
});

Deno.test("an untyped side is a warning, and what fits draws none", async () => {
  using it = await serving([
    ...SKILLS,
    workflow("loose", "steps:\n- skill: shout\n- skill: echo\n- skill: shout"),
    workflow("sound", [
      { id: "diff", skill: "parse" },
      { skill: "review", fallback: { skill: "scan" } },
      {
        conditional: {
          predicate: "has(output.riskLevel) && output.riskLevel == 'high'",
          then: { skill: "scan", params: "${diff}" },
        },
      },
      { skill: "format" },
    ]),
  ]);
  assert.equal(it.notes().length, 2);
  assert.match(it.notes()[0], /^warning loose.*:3 echo takes no declared type/);
  assert.match(it.notes()[1], /^warning loose.*:4 echo has no type/);
  assert.ok(it.tool("loose"));
});

Deno.test("the interface is inferred from the steps, unless it is declared", async () => {
  using it = await serving([
    ...SKILLS,
    workflow("plain", [{ skill: "parse" }, { skill: "scan" }]),
    workflow("nested", [{ skill: "plain" }, { skill: "format" }]),
    workflow("own", [{ skill: "measure" }]),
    workflow("fields", [
      { skill: "measure", params: { n: "${COUNT}" } },
      { each: "${input.texts}", skill: "shout" },
    ]),
    workflow("wider", [{ skill: "shout" }, {
      skill: "shout",
      params: { text: "${input.title}" },
    }]),
    workflow("declared", [{ skill: "scan" }], { output: "ReviewReport" }),
    workflow("untrue", [{ skill: "scan" }], { output: "Markdown" }),
    workflow("lacks", [{ skill: "shout", params: { text: "${TITLE}" } }], TEXT),
  ], { execute: true });
  const about = (tool_name: string) =>
    it.json("effector_inspect", { tool_name });
  const sides = async (name: string) => {
    const { input, output } = (await about(name)).interface;
    return `${input} ${output}`;
  };
  assert.equal(await sides("plain"), "String SecurityReport");
  assert.equal(await sides("nested"), "String Markdown");
  assert.equal(await sides("declared"), "CodeDiff ReviewReport");
  assert.deepEqual(
    (await about("own")).inputSchema,
    (await about("measure")).inputSchema,
  );
  const { inputSchema, outputSchema } = await about("fields");
  assert.deepEqual(
    [inputSchema.required, inputSchema.properties.COUNT.type],
    [["COUNT", "texts"], "integer"],
  );
  assert.deepEqual(outputSchema.properties.items.items.required, ["text"]);
  assert.deepEqual((await about("wider")).inputSchema.required, [
    "text",
    "title",
  ]);
  assert.deepEqual(
    it.notes().map((note) => note.replace(/\/.*?:\d+|\. .*/g, "")),
    [
      'error lacks input.TITLE cannot be read: the input (String) has no field "TITLE" there',
      "error untrue scan produces SecurityReport, but the workflow must produce Markdown",
      'warning wider String has no field "title", so the input is taken to have it as well',
    ],
  );
  const route = { from_type: "String", to_type: "Markdown", limit: 1 };
  assert.equal(
    (await it.json("effector_compose", route)).suggestions[0].chain,
    "String → [nested] → Markdown",
  );
});

Deno.test("an inferred field has the type that its uses ask for", async () => {
  const when = (predicate: string) => ({
    conditional: { predicate, then: { skill: "shout", params: { text: "a" } } },
  });
  using it = await serving([
    ...SKILLS,
    workflow("uses", [
      { skill: "scan", params: "${diff}" },
      { skill: "measure", params: { n: "${input.size.width}" } },
      { each: "${texts}", skill: "shout" },
      { each: "${rows}", skill: "measure", params: { n: "${item.n}" } },
      when("input.limit > 3 && !input.quiet && input.deep == true"),
      when("input.tags.exists(tag, tag.rank * 2 > 1) || 'a' in input.names"),
      { skill: "shout", params: { text: "${input.pair[0]} ${input.title}" } },
    ]),
  ], { execute: true });
  const { tools } = (await it.request("tools/list")).result;
  const outline = ({ type, items, properties }: Wire): unknown =>
    items
      ? [outline(items)]
      : properties
      ? mapValues(properties, outline)
      : type;
  const { diff, ...fields } = outline(
    tools.find(({ name }: Wire) => name === "uses").inputSchema,
  ) as Wire;
  assert.equal(diff.files?.[0].path, "string");
  assert.deepEqual(fields, {
    size: { width: "integer" },
    texts: [{ text: "string", encoding: "string" }],
    rows: [{ n: "integer" }],
    limit: "number",
    quiet: "boolean",
    deep: "boolean",
    tags: [{ rank: "number" }],
    names: ["string"],
    pair: ["string"],
    title: "string",
  });
});

Deno.test("the specification's spellings are read, as Windows saves them too", async () => {
  const text =
    "name: x\npipeline:\n  - source: change\n  - effector: scan\n  - effector: lint\n    params: ${change}\n";
  using it = await serving([
    ...SKILLS,
    workflow("spec", text, {}, "openclaw"),
    workflow("saved", `\ufeff${text.replaceAll("\n", "\r\n")}`),
  ]);
  assert.deepEqual(it.notes(), []);
  for (const tool_name of ["spec", "saved"]) {
    const { input, output } =
      (await it.json("effector_inspect", { tool_name })).interface;
    assert.deepEqual([input, output], ["CodeDiff", "LintReport"]);
  }
});

Deno.test("no list of steps makes the server fail", async () => {
  using it = await serving(SKILLS);
  const leaf = fc.constantFrom<unknown>(
    ...["shout", "think", "parse", "a", "${a}", "${item}", "${output.x[0]}"],
    ...["true", "${input}", "count.py", "${[{}]}", "", null, 1, [], {}],
  );
  const { step } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      leaf,
      tie("step"),
      fc.array(tie("step"), { maxLength: 2 }),
    ),
    step: fc.tuple(
      fc.constantFrom({}, { skill: "think" }, { skill: "echo" }),
      fc.dictionary(
        fc.constantFrom(
          ...["id", "skill", "params", "each", "parallel", "steps", "fallback"],
          ...["conditional", "predicate", "then", "else", "script", "source"],
        ),
        tie("value"),
        { maxKeys: 2 },
      ),
    ).map(([a, b]) => ({ ...a, ...b })),
  }));
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 2 }), async (steps) => {
      const reply: Wire = await it.server.handle({
        id: 1,
        method: "tools/call",
        params: { name: "effector_run", arguments: { steps } },
      });
      assert.ok(reply.result, JSON.stringify(reply));
    }),
    { seed: 1, numRuns: 1500 },
  );
});
