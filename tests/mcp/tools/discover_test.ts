import assert from "node:assert/strict";
import { loadLibrary } from "../../../lib/skills/load/load_library.ts";
import { restrictLibrary } from "../../../lib/skills/library.ts";
import type { Library } from "../../../lib/skills/skill.ts";
import { discoverTool } from "../../../lib/mcp/tools/discover.ts";
import { resultOf } from "../../../lib/util/answer.ts";
import { connect, type Wire } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { serving } from "../../support/in_process.ts";
import { installed, until } from "../../support/processes.ts";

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
    [{ query: "what is this for" }, []],
    [{ query: "depend" }, ["audit"]],
    [{ query: "spre" }, ["sheet"]],
    [{ query: "chagne" }, ["review"]],
    [{ query: "nothing secret" }, []],
  ] as const
) {
  Deno.test(`discover ${JSON.stringify(args)}`, async () => {
    using s = await library();
    assert.deepEqual(
      (await s.json("effector_discover", args)).matches.map(({ name }: Wire) =>
        name
      ),
      expected,
    );
  });
}

Deno.test("the reply of discover", async () => {
  using s = await library();
  assert.deepEqual(
    await s.json("effector_discover", {
      output_type: "ReviewReport",
      offset: 1,
    }),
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
        library: s.dir.path,
        scripts: false,
      }],
    },
  );
});

Deno.test("a name_pattern built to backtrack is answered, and a bad one is an error result", async () => {
  using s = await serving(skill(`${"a".repeat(63)}b`));
  assert.equal(
    (await s.json("effector_discover", { name_pattern: "^(a+)+$" })).total,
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
      (await s.json("effector_discover", { name_pattern })).error,
      /^Invalid name_pattern/,
    );
  }
});

Deno.test("inspect describes one skill, and caps its lists", async () => {
  using s = await serving([
    skill("zebra", { input: "URL", permissions: "network = true" }),
    ...Array.from({ length: 120 }, (_, i) => skill(`s${i}`)),
  ]);
  const { inputSchema, ...rest } = await s.json(
    "effector_inspect",
    {
      tool_name: "zebra",
    },
  );
  assert.deepEqual(inputSchema.required, ["href"]);
  assert.deepEqual(rest, {
    name: "zebra",
    description: "About zebra",
    interface: { input: "URL", output: null, context: [] },
    permissions: { network: true },
    metadata: {},
    grants: [{ permission: "network", scope: true, source: "manifest" }],

    allowed: false,
    denied: [{
      permission: "network",
      reason:
        `Tool "zebra" requires network access. Use --allow-network to permit.`,
    }],
  });
  const unknown = await s.json("effector_inspect", { tool_name: "zebar" });
  assert.deepEqual([
    unknown.error,
    unknown.available[0],
    unknown.available.length,
  ], [`Tool "zebar" not found`, "zebra", 100]);
  assert.deepEqual((await s.json("effector_inspect")).available_tools[0], {
    hasInterface: false,
    name: "s0",
    description: "About s0",
  });
});

const namesIn = ({ matches }: Wire) => matches.map(({ name }: Wire) => name);

Deno.test("identifiers, bodies and the end of a long query are searched", async () => {
  await using s = await serving([
    skill("profile", { description: "Calls getUserInfo on GitHub" }),
    skill("orders", { description: "Runs list_open_orders" }),
    skill("native", { description: "Builds C++ programs" }),
    skill("managed", { description: "Builds C# programs for IT" }),
    skill("deep", { body: `A quokka. ${"Go on. ".repeat(300)} A wombat.` }),
  ]);
  const padding = Array.from({ length: 2000 }, (_, n) => `pad${n}`).join(" ");
  for (
    const [query, expected] of [
      ["user info", ["profile"]],
      ["get_user_info", ["profile"]],
      ["github", ["profile"]],
      ["listOpenOrders", ["orders"]],
      ["c++", ["native"]],
      ["C#", ["managed"]],
      ["IT", ["managed"]],
      ["quokka", ["deep"]],
      ["wombat", []],
      [`${padding} orders`, ["orders"]],
    ] as const
  ) {
    assert.deepEqual(
      namesIn(await s.json("effector_discover", { query })),
      expected,
    );
  }
});

Deno.test("an exact name comes first, whatever the others say", async () => {
  await using s = await serving([
    skill("pdf-tools", { description: "Unrelated" }),
    skill("pdftools", { description: "Unrelated" }),
    skill("a-pdf-tools-pdf", { description: "PDF tools, the PDF tools" }),
    skill("how-to", { description: "Unrelated" }),
  ]);
  for (
    const [query, name] of [
      ["pdf-tools", "pdf-tools"],
      ["pdftools", "pdftools"],
      ["PDF Tools", "pdf-tools"],
      ["how-to", "how-to"],
    ]
  ) {
    const [first] = (await s.json("effector_discover", { query })).matches;
    assert.deepEqual([first.name, first.score], [name, 1]);
  }
});

const crowd = () =>
  Array.from({ length: 30 }, (_, n) =>
    skill(`s${n}`, {
      description: `Sorts a table. ${"More about it. ".repeat(30)}`,
      input: n === 0 ? "DataTable" : undefined,
    }));

Deno.test("a query that matches nothing of substance has few matches, called weak", async () => {
  await using s = await serving(crowd());
  const weak = await s.json("effector_discover", {
    query: "polish an oak table",
  });
  assert.match(weak.summary, /weak/);
  assert.deepEqual([weak.total, weak.matches.length], [5, 5]);
  assert.ok(weak.matches[0].score < 0.1);
  assert.equal(
    (await s.json("effector_discover", { query: "sort a table" })).summary,
    "Found 30 matching skill(s)",
  );
});

Deno.test("a brief reply has eight short matches", async () => {
  await using s = await serving(crowd());
  const { matches, ...rest } = await s.json("effector_discover", {
    brief: true,
  });
  const description = `Sorts a table. ${"More about it. ".repeat(12)}More…`;
  assert.deepEqual(rest, { summary: "Found 30 matching skill(s)", total: 30 });
  assert.equal(matches.length, 8);
  assert.deepEqual(matches.slice(0, 2), [
    { name: "s0", description, input: "DataTable", allowed: true },
    { name: "s1", description, allowed: true },
  ]);
});

Deno.test("a match names its library, with no path over HTTP, and says if it has scripts", async () => {
  using dir = folder(
    skill("team/code", { code: "export const execute = () => ({});" }),
    skill("team/plain"),
    skill("team/scripted"),
    { "team/plain/notes.md": "", "team/scripted/scripts/run.py": "" },
  );
  for (
    const [way, library] of [
      ["v1 stdio", dir.at("team")],
      ["v2 http", "team"],
    ] as const
  ) {
    await using s = await connect(installed(dir.at("team")), way);
    const { matches } = await s.json("effector_discover", {});
    assert.deepEqual(
      matches.map((match: Wire) => [match.library, match.scripts]),
      [[library, false], [library, false], [library, true]],
    );
  }
});

Deno.test("an edit of a body alone is found after a reload", async () => {
  using dir = folder(skill("a", { body: "quokka" }));
  await using s = await connect(installed(dir.path, "--watch"));
  const total = async (query: string) =>
    (await s.json("effector_discover", { query })).total;
  assert.equal(await total("quokka"), 1);
  dir.write(skill("a", { body: "wombat" }));
  await until(() => total("wombat"));
  assert.equal(await total("quokka"), 0);
});

Deno.test("a caller's replies are those of a server that has only its skills", async () => {
  const shown = [
    skill("shown-a", { description: "Draws a graph", input: "URL" }),
    skill("shown-b"),
  ];
  using all = folder(
    ...shown,
    skill("grafana", { description: "Graph dashboards", output: "URL" }),
  );
  using some = folder(...shown);
  const whole = await loadLibrary({ folders: [all.path] });
  const view = restrictLibrary(whole, ({ name }) => name !== "grafana");
  const alone = await loadLibrary({ folders: [some.path] });
  const ask = (library: Library, query: string) =>
    resultOf(discoverTool.run({ query }, {
      access: {
        library,
        isAllowed: () => true,
        verdict: () => ({ allowed: true, denied: [] }),
      },
    }));
  for (const query of ["grafana", "graf", "graph dashboards", "Shown_A"]) {
    assert.deepEqual(await ask(view, query), await ask(alone, query));
  }
  assert.notDeepEqual(await ask(whole, "graph"), await ask(view, "graph"));
});
