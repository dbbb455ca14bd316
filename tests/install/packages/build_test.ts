import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { listener, sandboxTest } from "../../support/scripts.ts";
import { library, versionOf } from "./support.ts";

/** A build backend whose package's `version` is the value of a Python expression. */
const backend = (
  name: string,
  version: string,
  { value = `"${version}"`, requires = "" } = {},
) =>
  `import os, socket, zipfile
def tried(attempt):
    try: return attempt() and "done"
    except OSError: return "refused"
def build_wheel(folder, *rest):
    file, info = "${name}-${version}-py3-none-any.whl", "${name}-${version}.dist-info/"
    with zipfile.ZipFile(os.path.join(folder, file), "w") as wheel:
        wheel.writestr("${name}.py", "version = %r" % (${value}))
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: ${name}\\nVersion: ${version}\\n${
    requires && `Requires-Dist: ${requires}`
  }")
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr(info + "RECORD", "")
    return file
`;

sandboxTest(
  "source archives are built, with no network and nothing of the user's",
  async () => {
    await using host = listener();
    await using at = await library({
      a: {
        "requirements.txt": "aged\nouter",
        "use.py": versionOf("aged", "inner", "deepest"),
      },
    });
    const [mark, config] = [at.dir.at("mark"), at.dir.at("etc/operator.toml")];
    const attempts =
      `" ".join([__import__("tool").version, *map(tried, [lambda: open("${mark}", "w"), lambda: open("${config}"), lambda: socket.create_connection(("127.0.0.1", ${
        host.host.split(":")[1]
      }))])])`;
    await at.index.wheel("tool", "7.0");
    await at.index.wheel("aged", "0.1");
    await at.index.source("aged", "9.0", backend("aged", "9.0"));
    await at.index.wheel("outer", "1.0", { requires: ["inner<2"] });
    await at.index.source(
      "inner",
      "1.0",
      backend("inner", "1.0", { requires: "deepest" }),
    );
    await at.index.source("inner", "2.0", `open("${mark}", "w")`);
    await at.index.source(
      "deepest",
      "1.0",
      backend("deepest", "1.0", { value: attempts }),
      ["tool"],
    );
    await at.command("lock");

    // The second machine has only the lock's versions.
    for (const _ of [1, 2]) {
      const { statuses, a } = await at.prepare();
      assert.equal(statuses, "a built", a.error);
      await using server = await at.serve();
      assert.equal(
        (await server.script("a", "use.py")).stdout,
        "9.0 1.0 7.0 refused refused refused\n",
      );
      await at.command("prepare");
      at.moveOn();
    }
    assert.deepEqual([existsSync(mark), host.requests()], [false, 0]);
  },
  "uv",
);

sandboxTest(
  "a failed build names what is missing, in prepare, doctor and the run's note",
  async () => {
    await using at = await library({
      a: { "requirements.txt": "native", "use.py": "import native" },
      b: { "requirements.txt": "compiled" },
      c: { "requirements.txt": "liar" },
    }, "scripts = true");
    await at.index.source(
      "native",
      "1.0",
      `exit("x.c:1:10: fatal error: sql.h: No such file or directory")`,
    );
    await at.index.source(
      "compiled",
      "1.0",
      `exit("error: command 'gcc' failed: No such file or directory")`,
    );
    await at.index.source("liar", "1.0", backend("numpy", "1.0"));
    const { a, b, c } = await at.prepare();
    const missing =
      /native 1.0 could not be built: the header sql.h is missing/;
    assert.match(a.error, missing);
    assert.match(
      b.failures[0].reason + b.failures[0].fix,
      /the program gcc is missing.*build-essential/,
    );
    assert.match(c.error, /no wheel of that name/);
    assert.match(
      (await at.command("doctor")).stdout,
      /^a: not ready\n.*sql.h/m,
    );
    await using server = await at.serve();
    assert.match((await server.script("a", "use.py")).notes[0], missing);
  },
  "uv",
);

sandboxTest(
  "an npm install script writes its own package, and no other",
  async () => {
    await using at = await library({
      a: {
        "package.json": `{"dependencies": {"native": "*", "leaf": "*"}}`,
        "look.sh": `cd $SKILL_DIR/node_modules && ls native/ leaf/ | grep made`,
      },
      b: { "package.json": `{"dependencies": {"broken": "*"}}` },
    });
    await at.index.npm("leaf", "1.0.0");
    await at.index.npm("native", "1.0.0", {
      scripts: { install: "touch made; touch ../leaf/made-too; true" },
      hasInstallScript: true,
    });
    await at.index.npm("broken", "1.0.0", {
      scripts: { install: "no-such-compiler" },
      hasInstallScript: true,
    });
    const { a, b } = await at.prepare();
    assert.equal(a.status, "built", a.error);
    assert.match(
      b.error,
      /broken could not be built: the program no-such-compiler is missing/,
    );
    await using server = await at.serve();
    assert.equal((await server.script("a", "look.sh")).stdout, "made\n");
  },
  "npm",
);

sandboxTest(
  "uvx and npx run the prepared copy",
  async () => {
    await using at = await library({
      a: {
        "requirements.txt": "tiny",
        "package.json": `{"dependencies": {"leaf": "*"}}`,
        "sh.sh": `eval "$1"`,
      },
    });
    await at.index.wheel("tiny", "1.0");
    await at.index.npm("leaf", "1.0.0", { bin: { leaf: "cli.sh" } });
    await at.prepare();
    await using server = await at.serve();
    const { stdout, notes } = await server.script("a", "sh.sh", {
      args: [
        "uvx --from tiny tiny-version@latest; uv tool run tiny-version; npx -y leaf@latest",
      ],
    });
    assert.deepEqual([stdout, notes], ["1.0\n1.0\nleaf\n", undefined]);
  },
  "uv",
  "npm",
);

sandboxTest(
  "an archive comes from an index with a login, and its hash counts once it is built",
  async () => {
    await using at = await library({
      a: { "requirements.txt": "aged" },
      right: {},
      wrong: {},
    });
    at.index.requireLogin();
    const hash = await at.index.source("aged", "9.0", backend("aged", "9.0"));
    assert.equal((await at.prepare()).statuses, "a built");
    at.dir.write({
      "skills/right/requirements.txt": `aged==9.0 --hash=sha256:${hash}`,
      "skills/wrong/requirements.txt": `aged==9.0 --hash=sha256:${
        "0".repeat(64)
      }`,
    });
    assert.equal(
      (await at.prepare()).statuses,
      "a ready,right built,wrong failed",
    );
  },
  "uv",
);

sandboxTest(
  "requires-python counts for a script with no dependencies",
  async () => {
    const script = (wanted: string) =>
      `# /// script\n# requires-python = "${wanted}"\n# ///\nprint(1)`;
    await using at = await library({
      fits: { "a.py": script(">=3") },
      late: { "a.py": script(">=3.99") },
    }, "scripts = true");
    assert.equal((await at.prepare()).statuses, "fits built,late failed");
    assert.match(
      (await at.command("doctor")).stdout,
      /^fits: ready\nlate: not ready\n.*uv python install/m,
    );
    await using server = await at.serve();
    assert.equal((await server.script("fits", "a.py")).stdout, "1\n");
  },
  "uv",
);

sandboxTest(
  "uv run needs no package, and uv pip install reads its options",
  async () => {
    await using at = await library({
      a: { "requirements.txt": "# Pinned.\ntiny==1.0", "sh.sh": `eval "$1"` },
      bare: { "sh.sh": `eval "$1"` },
    });
    await at.index.wheel("tiny", "1.0");
    await at.prepare();
    await using server = await at.serve();
    const sh = (name: string, line: string) =>
      server.script(name, "sh.sh", { args: [line] });
    assert.equal(
      (await sh("bare", `uv run python3 -c "print(1)"`)).stdout,
      "1\n",
    );
    const { stderr } = await sh(
      "a",
      "uv pip install --python python3 -r $SKILL_DIR/requirements.txt",
    );
    assert.equal(stderr, "already installed: tiny 1.0\n");
  },
  "uv",
);
