import { toSvg } from "../../lib/cli/output/svg.ts";
import type { Wire } from "../support/clients.ts";
import { EXAMPLES, folder, skill } from "../support/folders.ts";
import { installed, paste, run, underDeno } from "../support/processes.ts";
import { workflow } from "../workflows/support.ts";
import assert from "node:assert/strict";

const cli = (...args: string[]) => run(installed(...args));

Deno.test("a mistake gets one clear line and no stack trace", async () => {
  for (
    const [args, code, message] of [
      [[], 2, /No folder given/],
      [
        [EXAMPLES, "--strcit"],
        2,
        /Unknown option --strcit. Did you mean --strict\?/,
      ],
      [[EXAMPLES, "--strict=yes"], 2, /takes no value/],
      [[EXAMPLES, "--allow-net="], 2, /needs a value/],
      [[EXAMPLES, "--errors=loud"], 2, /errors must be protocol or tool/],
      [[EXAMPLES, "--timeout", "soon"], 2, /timeout must be a number/],
      [[EXAMPLES, "--http", "8080"], 2, /--http=8080/],
      [["chekc", EXAMPLES], 2, /Did you mean check\?/],
      [["call", EXAMPLES, "deploy", "{x"], 2, /not JSON/],
      [["graph", EXAMPLES, "--from=URL", "--to=JSON"], 1, /No chain leads/],
      [["./no/such"], 1, /Cannot read the folder/],
    ] as const
  ) {
    const result = await cli(...args);
    assert.deepEqual([result.code, result.stdout], [code, ""], args.join(" "));
    assert.match(result.stderr, message);
    assert.doesNotMatch(result.stderr, /\n\s+at /);
  }
  assert.match(
    (await run(underDeno([], EXAMPLES))).stderr,
    /Start Deno with .?--allow-read=/,
  );
});

Deno.test("every command has help", async () => {
  for (const command of ["check", "list", "call", "graph", "init"]) {
    assert.match(
      (await cli(command, "-h")).stdout,
      new RegExp(`Usage: effector-serve ${command} [^]*--json`),
    );
  }
  assert.equal((await cli("--version")).stdout, "0.1.0\n");
});

Deno.test("the start-up summary counts, caps and suggests", async () => {
  using dir = folder(
    skill("post", { permissions: "network = true" }),
    ...Array.from(
      { length: 101 },
      (_, i) => ({ [`s${i}/SKILL.md`]: `---\nname: s${i}\n---` }),
    ),
  );
  const { stdout, stderr } = await cli(dir.path);
  assert.equal(stdout, "");
  assert.match(
    stderr,
    /102 skills on stdio, permissive[^]*1 skill blocked[^]*found by search[^]*91 more diagnostics/,
  );
});

Deno.test("check gives file, line, cause and fix, and its exit code follows", async () => {
  assert.deepEqual(await cli("check", "--strict", EXAMPLES), {
    code: 0,
    stdout: "12 skills, 0 errors, 0 warnings\n",
    stderr: "",
  });
  using dir = folder(
    skill("x".repeat(49), { description: "d".repeat(1025), input: "CodeDif" }),
    { "folder/SKILL.md": "---\ndescription: d\nname: Other Name\n---" },
  );
  const { code, stdout } = await cli("check", dir.path, "--json");
  assert.equal(code, 0);
  const found = JSON.parse(stdout).diagnostics.map((
    { line, cause, fix }: Wire,
  ) => `${line} ${cause}. ${fix}`).join("\n");
  for (
    const expected of [
      /^3 .*breaks the Agent Skills/m,
      /^3 .*differs from the folder/m,
      /Skills extension leaves it out/,
      /^3 .*1,025 characters/m,
      /^2 .*49 characters/m,
      /^4 .*Did you mean CodeDiff/m,
    ]
  ) {
    assert.match(found, expected);
  }
  assert.equal((await cli("check", dir.path, "--strict")).code, 1);
  dir.write(
    skill("look", {
      toml: `[effector.types.T]\nproperties.a.pattern = "(?=a)"`,
    }),
  );
  const failed = await cli("check", dir.path);
  assert.deepEqual([
    failed.code,
    /effector.toml:3: error: No value can pass/.test(failed.stdout),
  ], [1, true]);
});

Deno.test("list ends with flags that allow everything", async () => {
  using dir = folder(
    skill("a", {
      input: "URL",
      output: "JSON",
      permissions: `network-hosts = ["a.test"]\nenv-read = ["A"]`,
    }),
    skill("b", {
      code: "export {}",
      permissions: `network-hosts = ["b.test"]\nsubprocess-commands = ["git"]`,
    }),
  );
  assert.match(
    (await cli("list", dir.path)).stdout,
    /^a +URL +JSON +instructions +net=a.test env=A +blocked$/m,
  );
  const { flags } = JSON.parse((await cli("list", dir.path, "--json")).stdout);
  assert.deepEqual(flags, [
    "--allow-net=a.test,b.test",
    "--allow-env=A",
    "--allow-run=git,deno",
  ]);
  for (
    const launch of [
      installed("list", dir.path, ...flags),
      underDeno(["--allow-read", ...flags], "list", dir.path),
    ]
  ) {
    assert.doesNotMatch((await run(launch)).stdout, /blocked/);
  }
});

Deno.test("call takes JSON on stdin, and its output feeds the next call", async () => {
  const call = (name: string, input: string, ...more: string[]) =>
    run(installed("call", EXAMPLES, name, "--allow-run=deno", ...more), input);
  const parsed = await call(
    "parse-diff",
    `\ufeff${
      JSON.stringify({ text: "--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n" })
    }\r\n`,
  );
  assert.equal(
    JSON.parse((await call("scan-secrets", parsed.stdout)).stdout).riskLevel,
    "none",
  );
  const failed = await call("parse-diff", `{"text": "no diff"}`);
  assert.equal(failed.code, 1);
  assert.match(failed.stderr, /\[parse-diff\] +at .*main\.ts:\d+/);
  const off = await run(installed("call", EXAMPLES, "parse-diff"));
  assert.deepEqual([off.code, off.stdout], [1, ""]);
  assert.match(off.stderr, /not run without --allow-run=deno/);
  const refused = await call("code-review", "", "--strict", "--json");
  assert.deepEqual([refused.code, JSON.parse(refused.stdout).error.code], [
    1,
    -32602,
  ]);
});

Deno.test("graph marks blocked skills, highlights a chain and groups a crowd", async () => {
  const { stdout } = await cli(
    "graph",
    EXAMPLES,
    "--from=CodeDiff",
    "--to=Markdown",
  );
  assert.match(stdout, /^flowchart LR\n[^]*\|"notify \(blocked\)"\|/);
  assert.equal(stdout.match(/stroke-width/g)?.length, 2);
  using dir = folder(
    ...Array.from(
      { length: 30 },
      (_, i) => skill(`s${i}`, { input: "URL", output: "JSON" }),
    ),
  );
  assert.match(
    (await cli("graph", dir.path)).stdout,
    /t0 -->\|"s0<br>s1<br>\+28 more"\| t1\n$/,
  );
});

Deno.test("a skill's text cannot inject terminal escapes or diagram syntax", async () => {
  const nasty = `\x1b[31m\x9b"]) <b>&lt;\\N\nclick t0 x`;
  using dir = folder(
    skill("a", { input: nasty, output: "JSON", body: nasty }),
    {
      [`b\x1b/SKILL.md`]: `---\nname: ${
        JSON.stringify(nasty).replace("\x9b", "")
      }\n---`,
    },
  );
  for (
    const args of [
      [dir.path],
      ["check", dir.path],
      ["list", dir.path],
      ["list", dir.path, "--json"],
      ["graph", dir.path],
      ["call", dir.path, "a"],
    ]
  ) {
    const { stdout, stderr } = await cli(...args);
    assert.doesNotMatch(
      (stdout + stderr).replaceAll("\n", ""),
      /\p{Cc}/u,
      args[0],
    );
  }
  assert.match(
    (await cli("graph", dir.path)).stdout,
    /^ {2}t0\(\["[^"<>[\]\\]*"\]\)$/m,
  );
  assert.ok(
    (await cli("graph", dir.path, "--format=svg")).stdout.includes(
      "&quot;]) &lt;b&gt;&amp;lt;\\N click t0 x</text>",
    ),
  );
});

Deno.test("what init writes passes check, and runs", async () => {
  using dir = folder(
    skill("old", {
      front:
        `metadata:\n  openclaw:\n    requires: {bins: [git, 'a"b'], env: [KEY, "no,good"]}`,
    }),
  );
  for (
    const args of [[dir.at("new")], [dir.at("shout"), "--code"], [
      dir.at("old"),
    ]]
  ) assert.equal((await cli("init", ...args)).code, 0);
  assert.equal(
    (await cli("check", dir.path, "--strict")).stdout,
    "3 skills, 0 errors, 0 warnings\n",
  );
  assert.deepEqual(
    JSON.parse((await cli("list", dir.at("old"), "--json")).stdout).flags,
    [`--allow-run=a"b,git`, "--allow-env=KEY"],
  );
  assert.deepEqual(
    JSON.parse(
      (await cli(
        "call",
        dir.path,
        "shout",
        `{"text":"hi"}`,
        "--allow-run=deno",
      )).stdout,
    ),
    { text: "HI" },
  );
});

Deno.test("init never overwrites", async () => {
  using dir = folder(skill("a", { input: "URL" }), { "b/main.ts": "mine" });
  const before = Deno.readTextFileSync(dir.at("a/effector.toml"));
  assert.equal((await cli("init", dir.at("a"), "--code")).code, 1);
  assert.equal((await cli("init", dir.at("b"), "--code")).code, 0);
  assert.deepEqual([
    Deno.readTextFileSync(dir.at("a/effector.toml")),
    Deno.readTextFileSync(dir.at("b/main.ts")),
  ], [before, "mine"]);
  assert.match((await cli("init", dir.at("My Skill"))).stderr, /like my-skill/);
});

Deno.test("the summary and list say that a workflow's script step needs --scripts", async () => {
  for (const command of [[], ["list"]]) {
    const said = async (...flags: string[]): Promise<string> => {
      const { stdout, stderr } = await cli(...command, EXAMPLES, ...flags);
      return stdout + stderr;
    };
    assert.match(
      await said(),
      /^1 workflow with a script step cannot run without --scripts: review-diff\.$/m,
    );
    assert.doesNotMatch(await said("--scripts"), /without --scripts/);
  }
});

Deno.test("a refusal's command works wherever the operator's file lies", async () => {
  using dir = folder(
    skill("lib/a", {
      permissions: `filesystem = ["write"]\nfilesystem-paths = ["./out"]`,
    }),
    skill("lib/b", { permissions: `filesystem = ["read"]` }),
    { "etc/serve.toml": "[skills.a]\npackages = []" },
  );
  const call = (name: string) =>
    run({
      ...installed("call", "lib", name, "{}", "--config=etc/serve.toml"),
      cwd: dir.path,
    });
  for (const name of ["a", "b"]) {
    await paste((await call(name)).stderr);
    assert.match((await call(name)).stdout, /^Body of/);
  }
});

Deno.test("list says why a workflow with a mistake does not run", async () => {
  using dir = folder(workflow("flow", "steps: [{ skill: absent }]"));
  assert.match((await cli("list", dir.path)).stdout, /not run: .*absent/);
});

Deno.test("a picture holds no character that XML forbids", async () => {
  const svg = await toSvg({
    nodes: [{ lines: ["A\uffff\ufffe\ud800\u009b😀"] }],
    edges: [],
  });
  assert.ok(svg.includes(String.raw`A\uffff\ufffe\ud800\u009b😀`));
});
