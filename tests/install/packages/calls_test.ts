import { refusal, textOf } from "../../support/clients.ts";
import { installed, paste, until } from "../../support/processes.ts";
import { sandboxTest } from "../../support/scripts.ts";
import { library, versionOf } from "./support.ts";
import assert from "node:assert/strict";

const python = (server, code: string, rest = {}) =>
  server.code(undefined, "python", code, rest);
const failure = async (server, call: object) =>
  textOf(
    await server.call("effector_script", {
      language: "python",
      code: "pass",
      ...call,
    }),
  );

sandboxTest(
  "code gets the modules and packages of each of its skills, the first first",
  async () => {
    await using at = await library({
      a: {
        "scripts/both.py": "name = 'a'",
        "requirements.txt": "tiny==1.0",
        "data.txt": "A",
        ".env": "KEY",
      },
      b: {
        "scripts/both.py": "name = 'b'",
        "only.py": "",
        "requirements.txt": "tiny==2.0\nsecond",
        "data.txt": "B",
        ".env": "KEY",
      },
    }, `[skills.b]\npermissions = { env-read = ["GRANTED"] }`);
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("tiny", "2.0");
    await at.index.wheel("second", "3.0");
    await at.prepare();
    await using server = await at.serve();
    const code = `import both, only, os, second, sys, tiny
print(both.name, tiny.version, os.getenv("GRANTED"), *(sorted(os.listdir(p))[:2] + [open(p + "/data.txt").read()] for p in sys.argv[1:]))`;
    const args = ["skill://a", "skill://b"];
    const folders =
      "['SKILL.md', 'data.txt', 'A'] ['SKILL.md', 'data.txt', 'B']\n";
    assert.equal(
      (await python(server, code, { skills: ["a", "b"], args })).stdout,
      `a 1.0 None ${folders}`,
    );
    assert.equal(
      (await python(server, code, { skill: "b", skills: ["a", "b"], args }))
        .stdout,
      `b 2.0 None ${folders}`,
    );
    const alone = await python(
      server,
      `import os; print(os.getenv("SKILL_DIR"), os.path.exists("${
        at.dir.at("skills/a")
      }"))`,
    );
    assert.equal(alone.stdout, "None False\n");

    assert.match(
      await failure(server, { skills: ["a", "c"] }).catch(String),
      /c.*not found/,
    );
    const script = { script: "only.py", code: undefined };
    assert.match(
      await failure(server, { ...script, skills: ["b", "a"] }),
      /one skill/,
    );
    assert.match(await failure(server, script), /one skill/);

    await at.command("lock");
    at.dir.write({ "skills/b/only.py": "changed = 1" });
    const { message } = await refusal(
      python(server, "pass", { skills: ["a", "b"] }).then(({ result }) =>
        Promise.reject(new Error(textOf(result)))
      ),
    );
    assert.match(message, /"b.*has changed since the lock/);
  },
  "uv",
);

sandboxTest(
  "with --install, code asks for packages, which no script sees",
  async () => {
    await using at = await library({
      a: { "use.py": versionOf("tiny"), "requirements.txt": "tiny" },
      lent: {},
    }, "[skills.lent]\nagent-code = true");
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("huge", "1.0", { size: 2.8e9 });
    await at.index.npm("leaf", "1.0.0");
    {
      await using off = await at.serve();
      assert.match(
        await failure(off, { packages: ["tiny"] }),
        /allow --package=tiny/,
      );
    }
    await using server = await at.serve("--install");
    for (
      const name of [
        "-e .",
        "x @ file:///x",
        "npm:a/b",
        "tiny; os_name == 'posix'",
        "tiny\nhuge",
      ]
    ) {
      assert.match(
        await failure(server, { packages: [name] }),
        /not a package's name/,
      );
    }
    assert.match(
      await failure(server, {
        skill: "a",
        script: "use.py",
        code: undefined,
        packages: ["tiny"],
      }),
      /only with your own code/,
    );
    for (const background of [false, true]) {
      assert.match(
        await failure(server, {
          skill: "lent",
          packages: ["tiny"],
          background,
        }),
        /holds a skill's grant/,
      );
    }
    assert.deepEqual(at.index.asked, []);

    const replies = await Promise.all(
      [1, 2, 3].map(() =>
        python(server, versionOf("tiny"), { packages: ["Tiny"] })
      ),
    );
    assert.deepEqual(
      replies.map(({ stdout }) => stdout),
      ["1.0\n", "1.0\n", "1.0\n"],
    );
    assert.equal(
      at.index.asked.filter((path) => path.endsWith(".whl")).length,
      1,
    );
    await until(() =>
      /asked for tiny\. Installed: tiny==1\.0/.test(server.log.join(""))
    );
    const js = await server.code(
      "a",
      "javascript",
      `console.log(require("leaf").version)`,
      { packages: ["npm:leaf@1"] },
    );
    assert.equal(js.stdout, "1.0.0\n");
    assert.equal((await server.script("a", "use.py")).exitCode, 1);
    const { notes } = await server.code("lent", "python", "import tiny");
    assert.match(notes[0], /not found\. .*allow lent --package=/);
    assert.match(
      await failure(server, { packages: ["huge"] }),
      /huge: it passes the limit of 500 MB/,
    );
    assert.match(
      await failure(server, { packages: ["nowhere"] }),
      /the index has no nowhere/,
    );
  },
  "uv",
  "npm",
  "node",
);

sandboxTest("a long install becomes a job", async () => {
  await using at = await library({ a: {} });
  await at.index.wheel("tiny", "1.0");
  await using server = await at.serve("--install", "--timeout=5");
  const answer = at.index.hold();
  const { job, notes } = await python(server, versionOf("tiny"), {
    packages: ["tiny"],
  });
  assert.match(notes[0], /effector_job/);
  assert.match(
    (await server.json("effector_job", { job })).notes[0],
    /still being installed/,
  );
  const other = await python(server, "pass", {
    packages: ["tiny"],
    background: true,
  });
  assert.equal(
    (await server.json("effector_job", { job: other.job, stop: true })).status,
    "stopped",
  );
  answer();
  const { status, stdout } = await server.json("effector_job", {
    job,
    wait: 50,
  });
  assert.deepEqual([status, stdout], ["done", "1.0\n"]);
}, "uv");

sandboxTest(
  "the note on a missing module says what would bring it",
  async () => {
    await using at = await library({
      a: {
        "lib/deep/inner.py": "",
        "quiet.py": "try:\n    import tiny\nexcept ImportError:\n    pass",
      },
      b: { "scripts/helper.py": "", "requirements.txt": "tiny" },
      c: { "requirements.txt": "second\nunbuilt" },
    });
    await at.index.wheel("tiny", "1.0");
    await at.index.wheel("second", "1.0");
    await at.index.source("unbuilt", "1.0");
    await at.prepare("b");
    await using server = await at.serve();
    const noteOf = async (skill: string, code: string, rest = {}) =>
      String((await server.code(skill, "python", code, rest)).notes);
    assert.match(
      await noteOf("a", "import inner"),
      /no package, but a's own "lib\/deep\/inner.py"/,
    );
    assert.match(
      await noteOf("a", "import mine", { files: { "mine.py": "" } }),
      /no package, but the workspace's/,
    );
    assert.match(
      await noteOf("c", "import second"),
      /terminal: effector-serve prepare c --config/,
    );
    assert.match(
      await noteOf("a", "import pptx"),
      /terminal: effector-serve allow a --package=python-pptx --config/,
    );
    assert.match(await noteOf("a", "import made_up"), /allow a --package=NAME/);
    const quiet = await server.script("a", "quiet.py");
    assert.equal(quiet.exitCode, 0);
    assert.match(quiet.notes[0], /tiny was not found/);
    assert.equal(
      await noteOf(
        "b",
        "import tiny, subprocess, importlib.util; print('No module named tiny. error: pip install tiny')",
      ),
      "undefined",
    );
    await at.prepare("c");
    assert.match(
      await noteOf("c", "import unbuilt"),
      /unbuilt could not be installed: unbuilt 1.0 could not be built/,
    );
    const { notes } = await server.code(
      "a",
      "javascript",
      `require("left-pad")`,
    );
    assert.match(String(notes), /allow a --package=npm:left-pad/);

    await using installing = await at.serve("--install");
    assert.match(
      (await python(installing, "import pptx")).notes[0],
      /Send packages: \["python-pptx"\]/,
    );
  },
  "uv",
  "node",
);

sandboxTest(
  "a skill's reply says which of its packages and programs are missing",
  async () => {
    await using at = await library({
      a: {
        "requirements.txt": "tiny",
        "run.sh": "tar c .; gnuplot; sessions_spawn",
      },
    });
    await at.index.wheel("tiny", "1.0");
    await at.command("lock");
    await using server = await at.serve();
    const reply = async () => (await server.call("a", {})).content[1].text;
    assert.match(
      await reply(),
      /\nThe program gnuplot is not installed. .* install gnuplot\nIts packages are not prepared: tiny\. .*prepare a --config=\S+$/,
    );
    await paste((await reply()).split("\n").at(-1), at.here(installed()));
    await until(async () => !/tiny/.test(await reply()));
  },
  "uv",
);
