import assert from "node:assert/strict";
import { connect, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { installed, run, underDeno, withEnv } from "../../support/processes.ts";
import {
  sandboxTest,
  scriptClient,
  withScripts,
} from "../../support/scripts.ts";

const python = (...args: string[]) =>
  run({ command: "python3", args, env: {} });

sandboxTest(
  "a skill's .venv and node_modules are used, and block nothing",
  async () => {
    using dir = folder(
      skill("a", { code: "export const execute = () => ({ ran: true })" }),
      {
        "a/use.py": "import own; print(own.value)",
        "a/use.js": "console.log(require('own'))",
        "a/node_modules/own/index.js": "module.exports = 'npm'",
        "a/node_modules/.bin/out": { link: "/nowhere" },
      },
    );
    await python("-m", "venv", "--without-pip", dir.at("a/.venv"));
    const [{ name }] = Deno.readDirSync(dir.at("a/.venv/lib"));
    dir.write({
      [`a/.venv/lib/${name}/site-packages/own.py`]: "value = 'venv'",
    });
    await using server = await scriptClient(
      withScripts(dir.path, "--allow-run=deno"),
    );
    assert.equal((await server.script("a", "use.py")).stdout, "venv\n");
    const { notes } = await server.code("a", "python", "import not_installed");
    assert.match(notes[0], /allow --package=NAME/);
    assert.equal((await server.script("a", "use.js")).stdout, "npm\n");
    assert.deepEqual((await server.call("a")).structuredContent, { ran: true });
    assert.equal((await run(installed("check", "--strict", dir.path))).code, 0);
  },
);

sandboxTest("packages of the python3 on PATH are in reach", async () => {
  using dir = folder(skill("skills/a"));
  await python("-m", "venv", "--without-pip", dir.at("env"));
  const [{ name }] = Deno.readDirSync(dir.at("env/lib"));
  dir.write({ [`env/lib/${name}/site-packages/mine.py`]: "print('mine')" });
  const launch = withScripts(dir.at("skills"));
  await using server = await scriptClient(
    withEnv(launch, { PATH: `${dir.at("env/bin")}:${launch.env.PATH}` }),
  );
  assert.equal(
    (await server.code("a", "python", "import mine")).stdout,
    "mine\n",
  );
});

function pythonSkill(name: string, code: string) {
  return {
    ...skill(name, {
      input: "String",
      output: "String",
      toml: `[runtime.generic]\nentry = "main.py"`,
    }),
    [`${name}/main.py`]: code,
  };
}

sandboxTest("a Python code skill is typed like any other", async () => {
  using dir = folder(
    pythonSkill(
      "later",
      `from helper import mark
async def execute(input):
    print("noise")
    return {"text": input["text"] * 15000 + mark}`,
    ),
    { "later/helper.py": "mark = '!'" },
    pythonSkill("wrong", "def execute(input): return {'text': 1}"),
    pythonSkill("raises", "def execute(input): raise ValueError('boom')"),
    pythonSkill("empty", ""),
    pythonSkill("exits", "def execute(input): exit()"),
    pythonSkill("huge", "def execute(input): return {'text': 'x' * 6_000_000}"),
  );
  const init = await run(
    underDeno(["-A"], "init", dir.at("shout"), "--code=python"),
  );
  assert.equal(init.code, 0, init.stderr);
  await using server = await connect(installed(dir.path, "--scripts"));
  const chained = await server.call("effector_run", {
    chain: ["shout", "later"],
    input: { text: "é😀" },
  });
  assert.deepEqual(chained.structuredContent, {
    text: "É😀".repeat(15000) + "!",
  });
  const failures = {
    wrong: /text/,
    raises: /ValueError: boom/,
    empty: /must define execute/,
    exits: /exited before/,
    huge: /5 MiB/,
  };
  for (const [name, expected] of Object.entries(failures)) {
    const result = await server.call(name, { text: "" });
    assert.ok(result.isError, name);
    assert.match(textOf(result), expected);
  }
  assert.match(server.log.join(""), /\[later\] noise/);

  await using off = await connect(installed(dir.path, "--allow-run=deno"));
  assert.match(
    textOf(await off.call("shout", { text: "" })),
    /not run.*--scripts/,
  );
});

Deno.test("init --code leaves an instruction skill as it is", async () => {
  using dir = folder(skill("a"));
  for (const flag of ["--code", "--code=python"]) {
    const { code, stderr } = await run(
      underDeno(["-A"], "init", dir.at("a"), flag),
    );
    assert.equal(code, 1);
    assert.match(stderr, /instruction skill/);
  }
  assert.equal([...Deno.readDirSync(dir.at("a"))].length, 1);
});

Deno.test("check reports an import that a code skill cannot load", async () => {
  using dir = folder(
    skill("a", {
      code: `// import "npm:in-a-comment";
import type { T } from "npm:only-types";
import "node:path";
import "./more.ts";
export default "npm:a-text";`,
    }),
    {
      "a/more.ts": `\nexport * from "npm:left-pad";`,
      "a/unused.ts": `import "npm:x"`,
    },
  );
  const { code, stdout } = await run(installed("check", dir.path));
  assert.equal(code, 1);
  assert.match(stdout, /more\.ts:2: error: .*"npm:left-pad"[^]*1 error,/);
});
