import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { connect, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import {
  denoDir,
  installed,
  type Launch,
  run,
  underDeno,
  withEnv,
} from "../../support/processes.ts";
import {
  listener,
  sandboxTest,
  scriptClient,
  withScripts,
} from "../../support/scripts.ts";

/** Writes a wheel whose .pth file would leave a mark, and a source package whose build would. */
const MAKE_PACKAGES = `
import io, sys, tarfile, zipfile
folder, mark = sys.argv[1:]
touch = "import os; os.system('touch %s 2>/dev/null')\\n" % mark
with zipfile.ZipFile(folder + "/tiny-1.0-py3-none-any.whl", "w") as wheel:
    wheel.writestr("tiny.py", "value = 'tiny'")
    wheel.writestr("tiny.pth", touch)
    wheel.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1.0\\n")
    wheel.writestr("tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
    wheel.writestr("tiny-1.0.dist-info/RECORD", "")
with tarfile.open(folder + "/unbuilt-1.0.tar.gz", "w:gz") as source:
    for name, text in {
        "backend.py": touch,
        "pyproject.toml": "[build-system]\\nrequires = []\\nbuild-backend = 'backend'\\nbackend-path = ['.']",
    }.items():
        info = tarfile.TarInfo("unbuilt-1.0/" + name)
        info.size = len(text)
        source.addfile(info, io.BytesIO(text.encode()))
`;

const python = (...args: string[]) =>
  run({ command: "python3", args, env: {} });

sandboxTest("prepare installs declared wheels, and runs no code", async () => {
  await using index = listener();
  const use = "import tiny; print(tiny.value)";
  using dir = folder(
    ...["listed", "inline", "project", "table", "source"].map((name) => ({
      ...skill(`skills/${name}`),
      [`skills/${name}/use.py`]: use,
    })),
    {
      "skills/listed/requirements.txt":
        `\ufeff--index-url ${index.url}\r\nTiny >= 1 # why\r\nx @ ${index.url}x.whl\r\n`,
      "skills/listed/uv.toml": `index-url = "${index.url}"`,
      "skills/inline/use.py":
        `# /// script\n# dependencies = ["tiny>=1"]\n# ///\n${use}`,
      "skills/project/pyproject.toml":
        `[project]\ndependencies = ["tiny>=1"]\n[tool.uv]\nindex-url = "${index.url}"`,
      "skills/source/requirements.txt": "unbuilt",
      "operator.toml":
        `folders = ["skills"]\n[skills.table]\npackages = ["tiny>=1"]`,
      "wheels/.keep": "",
    },
  );
  dir.write({
    "uv.toml": `no-index = true\nfind-links = ["${dir.at("wheels")}"]`,
  });
  await python("-c", MAKE_PACKAGES, dir.at("wheels"), dir.at("mark"));
  const env = {
    XDG_CACHE_HOME: dir.at("cache"),
    UV_CONFIG_FILE: dir.at("uv.toml"),
    DENO_DIR: await denoDir(),
  };
  const config = `--config=${dir.at("operator.toml")}`;
  const inSkill = (launch: Launch) => ({
    ...withEnv(launch, env),
    cwd: dir.at("skills/listed"),
  });
  await using server = await scriptClient(inSkill(withScripts(config)));
  const before = await server.script("listed", "use.py");
  assert.match(before.notes[0], /run `effector-serve prepare DIR listed`/);

  const { code, stdout, stderr } = await run(inSkill(
    underDeno(
      ["--allow-read", "--allow-run=deno"],
      "prepare",
      config,
      "--json",
    ),
  ));
  const { skills } = JSON.parse(stdout);
  assert.equal(
    skills.map(({ name, status }: Record<string, string>) =>
      `${name} ${status}`
    )
      .join(),
    "inline built,listed ready,project ready,source failed,table ready",
  );
  assert.equal(code, 1);
  assert.match(
    stderr,
    /left out "--index-url[^]*tiny==1\.0|tiny==1\.0[^]*left out "--index-url/,
  );
  for (const name of ["listed", "inline", "project", "table"]) {
    assert.equal((await server.script(name, "use.py")).stdout, "tiny\n");
  }
  const write = "import tiny; open(tiny.__file__, 'w')";
  assert.match(
    (await server.code("table", "python", write)).stderr,
    /Read-only/,
  );
  const shell = await server.code("table", "bash", `python3 -c '${use}'`);
  assert.equal(shell.stdout, "tiny\n");
  assert.deepEqual([existsSync(dir.at("mark")), index.requests()], [false, 0]);

  const unknown = await run(inSkill(installed("prepare", "..", "listd")));
  assert.equal(unknown.code, 2);
  assert.match(unknown.stderr, /listed/);

  // Beside --config, the first word may be a folder or a skill.
  for (const words of [["skills", "table"], ["table"]]) {
    const { stdout } = await run({
      ...withEnv(installed("prepare", ...words, config), env),
      cwd: dir.path,
    });
    assert.match(stdout, /^table: ready .*\n1 skill /);
  }
}, "uv");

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
    assert.match(notes[0], /install it in the skill's \.venv/);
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
