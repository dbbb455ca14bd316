import assert from "node:assert/strict";
import { textOf } from "../../support/clients.ts";
import { sandboxTest } from "../../support/scripts.ts";
import { library } from "./support.ts";

const LIBRARY = `import logging
def quietly():
    try: exec("import speedup")
    except ImportError: pass
def loudly():
    try: import bridge
    except ImportError as error: logging.getLogger("x").warning(error)
def needs(): import engine`;

sandboxTest("an import that a library does without gets no note", async () => {
  await using at = await library({ a: { "requirements.txt": "tiny" } });
  await at.index.wheel("tiny", "1.0", { files: { "tiny/uses.py": LIBRARY } });
  await at.prepare();
  await using server = await at.serve();
  async function lacking(code: string, language = "python") {
    const start = language === "python" ? "from tiny.uses import *\n" : "";
    const { notes } = await server.code("a", language, start + code);
    return /module (\w+) was not found/.exec(String(notes))?.[1];
  }
  const caught = (code: string, then = "pass") =>
    `try: ${code}\nexcept ImportError as error: ${then}`;
  assert.deepEqual([
    await lacking("quietly()"),
    await lacking("loudly()"),
    await lacking("logging.basicConfig(); loudly(); 1 / 0"),
    await lacking("needs()"),
    await lacking(caught("needs()", "print(error)")),
    await lacking(caught("needs()", "exit(error)")),
    await lacking(caught(`exec("import mine")`)),
    await lacking(`python3 -c '${caught("import mine")}'`, "bash"),
  ], [
    ...[undefined, undefined, undefined],
    ...["engine", "engine", "engine", "mine", "mine"],
  ]);
}, "uv");

sandboxTest("a note names what a failed run lacked", async () => {
  await using at = await library({
    local: {
      "pyproject.toml":
        `[project]\ndependencies = ["my-own"]\n[tool.uv.sources]\nmy-own = { path = "x" }`,
    },
    keyed: {
      "key.py": `import os\nos.getenv("OPTIONAL")\nos.environ["THE_KEY"]`,
      "other.py": `{}["NO_VARIABLE"]`,
    },
  });
  await using server = await at.serve("--install");
  const noteOf = async (code: string) =>
    String((await server.code(undefined, "python", code)).notes);
  assert.match(
    String((await server.code("local", "python", "import my_own")).notes),
    /my_own was not found\. .* from a path, a URL or another index/,
  );
  assert.match(
    String((await server.script("keyed", "key.py")).notes),
    /requires THE_KEY, which .* allow keyed/,
  );
  assert.equal((await server.script("keyed", "other.py")).notes, undefined);
  // As graphviz and pdfkit fail.
  assert.match(
    await noteOf(
      `raise OSError("failed to execute PosixPath('dot'), make sure the Graphviz executables are on your systems' PATH")`,
    ),
    /The program dot is not installed/,
  );
  assert.match(
    await noteOf(`raise OSError('No wkhtmltopdf executable found: "b"')`),
    /The program wkhtmltopdf is not installed/,
  );
  assert.match(
    await noteOf(
      `import pathlib, subprocess; subprocess.run([pathlib.Path("no-such")])`,
    ),
    /The program no-such is not installed/,
  );
  assert.match(
    textOf(
      await server.call("effector_script", {
        language: "javascript",
        code: `require("dayjs")`,
        packages: ["dayjs"],
      }),
    ),
    /the index has no dayjs.*npm:dayjs/,
  );
  const { stdout } = await server.code(
    undefined,
    "bash",
    "echo $PIP_DISABLE_PIP_VERSION_CHECK",
  );
  assert.equal(stdout, "1\n");
}, "uv");

sandboxTest(
  "a require that is caught gets a note, unless a library made it",
  async () => {
    const caught = (name: string) => `try { require("${name}") } catch {}\n`;
    await using at = await library({
      a: {
        "own.js": caught("cheerio") + caught("@some/part") + caught("./no"),
        "fine.js": `require("lenient"); require("fs");${caught("lenient/no")}`,
        "node_modules/lenient/index.js": caught("speedup"),
      },
    });
    await using server = await at.serve();
    const { exitCode, notes } = await server.script("a", "own.js");
    assert.deepEqual(
      [exitCode, notes?.map((note) => /"(.*?)" was not found/.exec(note)?.[1])],
      [0, ["@some/part", "cheerio"]],
    );
    const fine = await server.script("a", "fine.js");
    assert.deepEqual([fine.exitCode, fine.notes], [0, undefined]);
  },
  "node",
);
