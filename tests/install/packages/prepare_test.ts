import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { run } from "../../support/processes.ts";
import { listener, sandboxTest } from "../../support/scripts.ts";
import { library, pep723, versionOf } from "./support.ts";

const use = { "use.py": versionOf("tiny") };

sandboxTest(
  "prepare installs declared wheels once, and runs no code",
  async () => {
    await using at = await library({
      inline: { "use.py": pep723(["tiny>=1"], versionOf("tiny")) },
      listed: { ...use, "requirements.txt": "\ufeffTiny >= 1 # why\r\n" },
      more: {
        ...use,
        "pyproject.toml": `[project]\ndependencies = ["tiny", "second"]`,
      },
      table: use,
    }, `[skills.table]\npackages = ["tiny>=1"]`);
    const mark = at.dir.at("mark");
    const files = {
      "tiny.pth": `import os; os.system('touch ${mark} 2>/dev/null')`,
    };
    await at.index.wheel("tiny", "1.0", { files });
    await at.index.wheel("second", "1.0");
    await using server = await at.serve();
    assert.equal((await server.script("listed", "use.py")).exitCode, 1);

    const { code, statuses } = await at.prepare();
    assert.deepEqual([code, statuses], [
      0,
      "inline built,listed ready,more built,table ready",
    ]);
    assert.equal(existsSync(mark), false);
    const where =
      "import os, tiny; print(os.path.realpath(tiny.__cached__), os.path.exists(tiny.__cached__))";
    const places = new Set();
    for (const name of ["listed", "inline", "more", "table"]) {
      assert.equal((await server.script(name, "use.py")).stdout, "1.0\n");
      places.add((await server.code(name, "python", where)).stdout);
    }
    assert.match([...places].join(), /^.+ True\n$/);
    const write = "import tiny; open(tiny.__file__, 'w')";
    assert.match(
      (await server.code("table", "python", write)).stderr,
      /Read-only/,
    );
    const shell = `PYTHONPATH=. python -c '${
      versionOf("tiny")
    }'; uv pip install -q tiny && tiny-version`;
    assert.equal(
      (await server.code("table", "bash", shell)).stdout,
      "1.0\n1.0\n",
    );
    const peek = `ls "${at.dir.at("a cache")}"/effector-serve/python/*/parts`;
    assert.match(
      (await server.code("table", "bash", peek)).stdout,
      /^tiny\S+\n$/,
    );

    const asked = at.index.asked.length;
    const again = await at.command("prepare", "table");
    assert.match(again.stdout, /^table: ready\n1 skill /);
    assert.equal(at.index.asked.length, asked);
    const unknown = await at.command("prepare", "listd");
    assert.equal(unknown.code, 2);
    assert.match(unknown.stderr, /listed/);
  },
  "uv",
);

sandboxTest(
  "what cannot be built is named, and the rest is installed",
  async () => {
    await using at = await library({
      a: {
        "requirements.txt": "tiny\nunbuilt\nnowhere\naged",
        "use.py": versionOf("tiny", "aged"),
      },
    });
    const build = `open("${at.dir.at("mark")}", "w")`;
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("aged", "0.1");
    await at.index.source("aged", "9.0", build);
    await at.index.source("unbuilt", "1.0", build);
    const { code, stdout } = await at.command("prepare");
    assert.equal(code, 1);
    assert.match(stdout, /^To install: 2 wheels/);
    assert.match(
      stdout,
      /a: failed\n {2}nowhere: the index has no nowhere\. Correct.*\n {2}unbuilt: unbuilt 1.0 could not be built: OSError: .*Read-only.*\n1 skill with packages, 1 failed\n$/,
    );
    assert.equal(existsSync(at.dir.at("mark")), false);
    await using server = await at.serve();
    assert.equal((await server.script("a", "use.py")).stdout, "1.0 0.1\n");

    assert.equal((await at.prepare()).statuses, "a failed");
    await at.index.wheel("unbuilt", "1.0");
    await at.index.wheel("nowhere", "1.0");
    assert.equal((await at.prepare()).statuses, "a built");
  },
  "uv",
);

sandboxTest(
  "what is not honoured fails its skill, and is never fetched",
  async () => {
    await using other = listener();
    await using at = await library({
      hashed: {},
      index: {
        "requirements.txt": `--index-url ${other.url}\nx @ ${other.url}x.whl`,
        "uv.toml": `index-url = "${other.url}"`,
      },
      local: {
        "pyproject.toml":
          `[project]\ndependencies = ["mine", "needy"]\n[tool.uv.sources]\nmine = { path = "mine" }`,
      },
      python: {
        "pyproject.toml":
          `[project]\nrequires-python = ">=3.99"\ndependencies = ["tiny"]`,
      },
      wrong: {
        ...use,
        "requirements.txt": `tiny==1.0 --hash=sha256:${"0".repeat(64)}`,
      },
    }, `[skills.local]\npackages = ["mine"]`);
    const hash = await at.index.wheel("tiny", "1.0");
    await at.index.wheel("mine", "1.0");
    await at.index.wheel("needy", "1.0", { requires: ["mine"] });
    at.dir.write({
      "skills/hashed/requirements.txt": `tiny==1.0 \\\n  --hash=sha256:${hash}`,
    });
    const { statuses, index, local, python, wrong } = await at.prepare();
    assert.equal(
      statuses,
      "hashed built,index failed,local failed,python failed,wrong failed",
    );
    assert.match(
      index.error,
      /requirements.txt:1: "--index-url.*requirements.txt:2: "x" comes from/,
    );
    assert.match(
      local.error,
      /^pyproject.toml:\d: "mine" comes from a path[^;]*$/,
    );
    assert.match(python.error, /requires-python >=3.99: python3 is 3\./);
    assert.match(wrong.error, /tiny==1.0: the download does not have the hash/);
    assert.deepEqual([
      other.requests(),
      at.index.asked.filter((path) => path.includes("mine")),
    ], [0, []]);
    await using server = await at.serve();
    assert.equal((await server.script("wrong", "use.py")).exitCode, 1);
  },
  "uv",
);

sandboxTest(
  "each PEP 723 script has its own packages, also under uv run",
  async () => {
    await using at = await library({
      a: {
        "old.py": pep723(["tiny==1.0"], versionOf("tiny")),
        "new.py": `#!/usr/bin/env -S uv run --script\n${
          pep723(["tiny==2.0"], versionOf("tiny"))
        }`,
        "both.sh":
          `cd "$SKILL_DIR"; uv run old.py; uv run -q --with tiny new.py; uv run python old.py; ./new.py`,
      },
    });
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("tiny", "2.0");
    assert.equal((await at.prepare()).statuses, "a built");
    // Even for root, this is a cache in which no folder of links can be made.
    const [python] = readdirSync(at.dir.at("a cache/effector-serve/python"));
    at.dir.write({ [`a cache/effector-serve/python/${python}/joined`]: "" });
    await using server = await at.serve();
    const outputs = [];
    for (const script of ["old.py", "new.py", "both.sh"]) {
      const { stdout, stderr } = await server.script("a", script);
      outputs.push(stdout + stderr);
    }
    assert.deepEqual(outputs, ["1.0\n", "2.0\n", "1.0\n2.0\n1.0\n2.0\n"]);
  },
  "uv",
);

sandboxTest(
  "what passes the limit on size is left out, unless its skill is named",
  async () => {
    await using at = await library(
      { a: { "requirements.txt": "huge\ntiny" } },
      `packages = ["vast"]`,
    );
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("huge", "1.0", { size: 2.8e9 });
    await at.index.wheel("vast", "1.0", { size: 2.8e9 });
    const fetched = () =>
      at.index.asked.flatMap((path) => /(\w+)-1.0-.*whl$/.exec(path)?.[1] ?? [])
        .sort().join();
    const { code, stdout } = await at.command("prepare");
    assert.equal(code, 0);
    assert.match(
      stdout,
      /a: left out\n {2}huge: it passes the limit of 500 MB\..* effector-serve prepare a --config=\//,
    );
    assert.equal(fetched(), "tiny,vast");
    assert.equal((await at.prepare("a")).statuses, "a built");
    assert.equal(fetched(), "huge,tiny,vast");
  },
  "uv",
);

sandboxTest(
  "the operator's packages lie beneath each skill's own",
  async () => {
    await using at = await library(
      {
        bare: {},
        pinned: { "requirements.txt": "tiny==1.0" },
        same: { "requirements.txt": "tiny" },
        venv: {},
      },
      `packages = ["tiny", "second"]`,
    );
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("tiny", "2.0");
    await at.index.wheel("second", "3.0");
    assert.equal((await at.prepare()).statuses, "pinned built,same ready");
    await new Deno.Command("python3", {
      args: ["-m", "venv", "--without-pip", at.dir.at("skills/venv/.venv")],
    }).output();
    const [version] = readdirSync(at.dir.at("skills/venv/.venv/lib"));
    at.dir.write({
      [`skills/venv/.venv/lib/${version}/site-packages/tiny.py`]:
        "version = 'own'",
    });
    await using server = await at.serve();
    const outputs = [];
    for (const name of ["bare", "pinned", "venv"]) {
      outputs.push(
        (await server.code(name, "python", versionOf("tiny", "second"))).stdout,
      );
    }
    assert.deepEqual(outputs, ["2.0 3.0\n", "1.0 3.0\n", "own 3.0\n"]);
  },
  "uv",
);

sandboxTest(
  "npm packages are found by require and import, and run no script outside the sandbox",
  async () => {
    const print = `console.log(require("leaf").version)`;
    await using at = await library(
      {
        a: {
          "one/package.json": `{"dependencies": {"leaf": "^1"}}`,
          "one/use.js": print,
          "two/package.json":
            `{"type": "module", "dependencies": {"leaf": "^2", "stem": "*"}}`,
          "two/use.js":
            `import leaf from "leaf"; import stem from "stem"; console.log(leaf.version, stem.version)`,
          "two/use.ts":
            `import leaf from "leaf"; console.log(leaf.version as string)`,
        },
        b: {},
      },
      `packages = ["npm:stem"]\n[skills.b]\npackages = ["npm:leaf@2", "npm:nowhere"]`,
    );
    const scripts = { postinstall: `touch ${at.dir.at("mark")} || true` };
    await at.index.npm("leaf", "1.0.0", { scripts });
    await at.index.npm("leaf", "2.0.0");
    await at.index.npm("stem", "5.0.0", { dependencies: { leaf: "^1" } });
    const before = readdirSync(at.dir.at("skills"), { recursive: true });
    const { statuses, b } = await at.prepare();
    assert.equal(statuses, "a built,b failed");
    assert.match(b.error, /^npm:nowhere: the registry does not have it/);
    assert.deepEqual(
      readdirSync(at.dir.at("skills"), { recursive: true }),
      before,
    );
    assert.equal(existsSync(at.dir.at("mark")), false);
    await using server = await at.serve();
    const outputs = [
      await server.script("a", "one/use.js"),
      await server.script("a", "two/use.js"),
      await server.script("a", "two/use.ts"),
      await server.code(
        "b",
        "javascript",
        `${print}; import("stem").then((m) => console.log(m.version))`,
      ),
      await server.code(
        "b",
        "bash",
        `echo 'import l from "leaf"; console.log(l.version)' > x.mjs; npm install -g leaf >/dev/null && npm -v >/dev/null && node x.mjs`,
      ),
    ].map(({ stdout, stderr }) => stdout + stderr);
    assert.deepEqual(outputs, [
      "1.0.0\n",
      "2.0.0 5.0.0/1.0.0\n",
      "2.0.0\n",
      "2.0.0\n5.0.0/1.0.0\n",
      "2.0.0\n",
    ]);
  },
  "npm",
  "node",
);

for (const order of [["prepare", "lock"], ["lock", "prepare"]]) {
  sandboxTest(
    `after ${order.join(" and ")}, another machine gets the same versions`,
    async () => {
      await using at = await library({
        a: {
          "use.py": versionOf("tiny", "inner"),
          "use.js": `console.log(require("stem").version)`,
        },
      }, `[skills.a]\npackages = ["tiny", "npm:stem"]`);
      const release = (version: string) =>
        Promise.all([
          at.index.wheel("tiny", version, { requires: ["inner"] }),
          at.index.wheel("inner", version),
          at.index.npm("stem", version, { dependencies: { leaf: "^1" } }),
          at.index.npm("leaf", version),
        ]);
      await release("1.0.0");
      for (const command of order) {
        assert.equal((await at.command(command)).code, 0);
      }
      const lock = () => Deno.readTextFileSync(at.dir.at("etc/effector.lock"));
      const written = lock();
      assert.match(
        written,
        /\[resolved\][^]*"npm:leaf@1.0.0"[^]*"inner==1.0.0"/,
      );

      await release("1.1.0");
      at.moveOn();
      await using server = await at.serve();
      const seen = async () =>
        (await server.script("a", "use.py")).stdout +
        (await server.script("a", "use.js")).stdout;
      await at.command("lock");
      await at.command("prepare");
      assert.equal(await seen(), "1.0.0 1.0.0\n1.0.0/1.0.0\n");
      assert.equal(lock(), written);

      await at.command("prepare", "--upgrade");
      assert.equal(await seen(), "1.1.0 1.1.0\n1.1.0/1.1.0\n");
      assert.doesNotMatch(lock(), /[=@]1\.0\.0/);
    },
    "uv",
    "npm",
    "node",
  );
}

sandboxTest("requires-python is judged as PEP 440 says", async () => {
  const { stdout } = await run({ command: "python3", args: ["-V"], env: {} });
  const [whole, minor] = /(3\.\d+)\.\d+/.exec(stdout);
  const allowed = [">=3.8, <4", "~=3.8", `==${minor}.*`, `<=${whole}`, ""];
  const refused = ["<3.1", "~=3.1.1", "==3.1", `>${whole}, <${whole}`];
  await using at = await library(Object.fromEntries(
    [...allowed, ...refused].map((versions, index) => [`s${index}`, {
      "pyproject.toml":
        `[project]\nrequires-python = "${versions}"\ndependencies = ["tiny"]`,
    }]),
  ));
  await at.index.wheel("tiny", "1.0");
  const reports = await at.prepare();
  assert.deepEqual(
    [...allowed, ...refused].filter((_, index) => !reports[`s${index}`].error),
    allowed,
  );
}, "uv");

sandboxTest(
  "an npm package's dependency on a URL or on git is not fetched",
  async () => {
    await using other = listener();
    await using at = await library(
      { a: {} },
      `[skills.a]\npackages = ["npm:cloned", "npm:linked", "npm:leaf"]`,
    );
    await at.index.npm("leaf", "1.0.0");
    await at.index.npm("cloned", "1.0.0", {
      dependencies: { x: `git+${other.url}x.git` },
    });
    await at.index.npm("linked", "1.0.0", {
      dependencies: { x: `${other.url}x.tgz` },
    });
    const { a } = await at.prepare();
    assert.deepEqual(a.failures.map(({ what }) => what), [
      "npm:cloned",
      "npm:linked",
    ]);
  },
  "npm",
);

Deno.test("a top-level package that is no plain name is an error", async () => {
  await using at = await library({ a: {} }, `packages = ["./local"]`);
  const { code, stderr } = await at.command("prepare");
  assert.equal(code, 2);
  assert.match(stderr, /operator.toml:2: packages has ".\/local"/);
});
