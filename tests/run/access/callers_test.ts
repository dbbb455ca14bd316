import assert from "node:assert/strict";
import * as fc from "fast-check";
import { nameFilter } from "../../../lib/transport/http/identify.ts";
import { resolveSettings } from "../../../lib/policy/config/settings.ts";
import { answer } from "../../../lib/mcp/protocol/answer.ts";
import type { Core } from "../../../lib/mcp/protocol/core.ts";
import { createCore } from "../../../lib/mcp/create_core.ts";
import type { Wire } from "../../support/clients.ts";
import { folder, skill, under } from "../../support/folders.ts";

const policy = {
  net: false,
  run: true,
  read: true,
  write: true,
  env: true,
  sys: true,
};

async function open(path: string) {
  return await createCore(await resolveSettings([path], { execute: true }), {
    policy,
  });
}

const ownType = (name: string) =>
  `[effector.types.${name}]\ntype = "object"\nrequired = ["${name}Id"]`;

const SKILLS = {
  "review-code": {
    description: "Reviews a diff",
    input: "CodeDiff",
    output: "ReviewReport",
  },
  "review-docs": {
    description: "Reviews prose and invoices",
    input: "Markdown",
    output: "Summary",
  },
  "review-net": {
    description: "Reviews a page",
    permissions: "network = true",
  },
  "invoice-read": {
    description: "Reads an invoice",
    input: "Markdown",
    output: "Invoice",
    toml: ownType("Invoice"),
  },
  "invoice-pay": {
    description: "Pays an invoice from the ledger",
    input: "JSON",
    output: "Ledger",
    toml: ownType("Ledger"),
  },
  "format": {
    description: "Formats a review",
    input: "ReviewReport",
    output: "Markdown",
  },
  "payroll": {
    description: "Salaries and ledgers",
    front: "disable-model-invocation: true",
  },
};
const NAMES = Object.keys(SKILLS) as (keyof typeof SKILLS)[];
const filesOf = (names: readonly (keyof typeof SKILLS)[]) =>
  names.map((name) => ({
    ...skill(name, SKILLS[name]),
    [`${name}/notes.md`]: `Notes of ${name}`,
  }));

const TYPES = [
  "Invoice",
  "Invoyce",
  "Ledger",
  "Ledgr",
  "CodeDiff",
  "Markdown",
  "*",
];
const SPELLINGS = NAMES.flatMap((
  name,
) => [name, name.replace("-", "_"), `${name}x`, `/${name}`]);
const tool = (name: string, args: object) =>
  ["tools/call", { name, arguments: args }] as const;
const REQUESTS = [
  ...[
    "initialize",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
  ]
    .map((method) => [method, {}] as const),
  tool("effector_inspect", {}),
  tool("effector_discover", {}),
  tool("effector_discover", { name_pattern: "i" }),
  ...["invoice", "invoise ledger", "invo", "review a diff", "salaries"].flatMap(
    (query) =>
      [false, true].map((brief) => tool("effector_discover", { query, brief })),
  ),
  ...TYPES.flatMap((type) => [
    tool("effector_discover", { input_type: type }),
    tool("effector_discover", { output_type: type }),
    tool("effector_validate", { type, value: {} }),
    tool("effector_compose", {
      from_type: "CodeDiff",
      to_type: type,
      max_depth: 5,
    }),
    tool("effector_compose", { from_type: type, to_type: "Summary" }),
  ]),
  ...SPELLINGS.flatMap((name) => [
    tool(name, {}),
    tool("effector_inspect", { tool_name: name }),
    tool("effector_run", { skill: name }),
    tool("effector_run", { chain: ["review-code", name] }),
    tool("effector_run", { steps: [{ skill: name }] }),
    tool("effector_read", { skill: name }),
    tool("effector_read", { skill: name, path: "notes.md" }),
    tool("effector_read", { skill: "format", path: `../${name}/notes.md` }),
    tool("effector_validate", { type: "Invoice", value: {}, skill: name }),
    ["prompts/get", { name }] as const,
    ["resources/read", { uri: `skill://${name}/SKILL.md` }] as const,
    ["completion/complete", {
      ref: { type: "ref/prompt", name },
      argument: { name: "arguments", value: "" },
    }] as const,
  ]),
];

const ask = (
  core: Core,
  caller: Wire,
  method: string,
  params: Wire,
): Promise<Wire> =>
  answer(core, method, params, { caller, remote: true }).catch((
    { code, message, data },
  ) => ({ code, message, data }));

Deno.test("to a caller, the server is the one that has only the skills on its list", async () => {
  using whole = folder(...filesOf(NAMES).map((files) => under("lib", files)));
  const core = await open(whole.at("lib"));
  await fc.assert(
    fc.asyncProperty(fc.subarray(NAMES), async (names) => {
      using part = folder(
        { "lib/.keep": "" },
        ...filesOf(names).map((files) => under("lib", files)),
      );
      const alone = await open(part.at("lib"));
      const caller = { name: "ci", skills: nameFilter(names) };
      for (const [method, params] of REQUESTS) {
        assert.deepEqual(
          await ask(core, caller, method, params),
          await ask(alone, caller, method, params),
        );
      }
      await alone.close();
    }),
    { seed: 16, numRuns: 12, endOnFailure: true },
  );
  await core.close();
});

Deno.test("a caller's telemetry holds only its own events", async () => {
  using dir = folder(...filesOf(NAMES));
  const core = await open(dir.path);
  const [ann, bob] = [["ann", "review-*"], ["bob", "*"]].map((
    [name, glob],
  ) => ({ name, skills: nameFilter([glob]) }));
  await ask(core, ann, ...tool("review-code", {}));
  await ask(core, bob, ...tool("review-docs", {}));
  await ask(core, undefined, ...tool("invoice-pay", {}));
  const report = async (caller: Wire) =>
    JSON.parse(
      (await ask(core, caller, "resources/read", {
        uri: "effector://telemetry",
      })).contents[0].text,
    );
  const own = await report(ann);
  assert.deepEqual([Object.keys(own.byTool), own.lifetime.callCount], [[
    "review-code",
  ], 1]);
  assert.equal((await report(undefined)).callCount, 3);
  await core.close();
});

Deno.test("callers share no process, and no remembered list of files", async () => {
  using dir = folder(
    skill("counter", {
      code: "let calls = 0; export const execute = () => ({ calls: ++calls })",
    }),
    skill("outer"),
    skill("outer/inner"),
    { "outer/inner/plan.md": "The plan" },
  );
  const core = await open(dir.path);
  const ann = { name: "ann", skills: nameFilter(["*"]) };
  const bob = { name: "bob", skills: nameFilter(["counter", "outer"]) };
  const counts = [];
  for (const caller of [ann, ann, bob]) {
    counts.push(
      (await ask(core, caller, ...tool("counter", {}))).structuredContent.calls,
    );
  }
  assert.deepEqual(counts, [1, 2, 1]);
  const sees = async (caller: Wire) =>
    (await ask(core, caller, ...tool("outer", {}))).content[1].text.includes(
      "plan.md",
    );
  assert.deepEqual([await sees(ann), await sees(bob), await sees(ann)], [
    true,
    false,
    true,
  ]);
  await core.close();
});

Deno.test("a list is globs on names, in which nothing is the default and nothing negates", () => {
  const passed = (globs: string[]) => NAMES.filter(nameFilter(globs).has);
  assert.deepEqual(passed([]), []);
  assert.deepEqual(passed(["", "!payroll"]), []);
  assert.deepEqual(passed(["invoice-*", "format"]), [
    "invoice-read",
    "invoice-pay",
    "format",
  ]);
});
