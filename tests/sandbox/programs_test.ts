import assert from "node:assert/strict";
import { folder, skill } from "../support/folders.ts";
import type { Wire } from "../support/clients.ts";
import { run, until, withEnv } from "../support/processes.ts";
import {
  listener,
  sandboxTest,
  scriptClient,
  withScripts,
} from "../support/scripts.ts";

const PATIENT = "--timeout=300";
const slowly = { timeout: 300_000 };

async function bash(code: string) {
  using dir = folder(skill("a"));
  await using server = await scriptClient(withScripts(dir.path, PATIENT));
  const args = { skill: "a", language: "bash", code };
  const result = await server.call("effector_script", args, slowly);
  return { ...JSON.parse(result.content[0].text), result };
}

sandboxTest(
  "Chromium starts, and reaches the script's own listener",
  async () => {
    const { stdout, notes } = await bash(`echo '<p>served</p>' > index.html
    python3 -m http.server 8000 >/dev/null 2>&1 &
    until curl -so /dev/null localhost:8000; do sleep 0.1; done
    chromium --headless --dump-dom http://localhost:8000/ 2>/dev/null; kill %1`);
    assert.match(stdout, /<p>served<\/p>/);
    assert.doesNotMatch(String(notes), /refused/);
  },
  "chromium",
);

sandboxTest("Java starts, with the sandbox's home folder", async () => {
  const { stdout } = await bash(`echo $HOME
    java -XshowSettings:properties -version 2>&1 | sed -n 's/.*user.home = //p'`);
  const [home, java] = stdout.split("\n");
  assert.equal(java, home);
}, "java");

sandboxTest("LibreOffice converts a file", async () => {
  const { stdout } = await bash(
    "echo hello > a.txt; soffice --headless --convert-to pdf a.txt >&2; head -c 4 a.pdf",
  );
  assert.equal(stdout, "%PDF");
}, "soffice");

sandboxTest(
  "a granted loopback port is reached by any socket, and no other",
  async () => {
    await using granted = listener();
    await using closed = listener();
    using dir = folder(
      skill("a", { permissions: `network-hosts = ["${granted.host}"]` }),
      {
        "a/get.sh": `curl -fsS --noproxy '*' "$1"`,
      },
    );
    await using server = await scriptClient(
      withScripts(dir.path, `--allow-net=${granted.host}`),
    );
    const get = (url: string) => server.script("a", "get.sh", { args: [url] });
    assert.equal((await get(granted.url)).stdout, "reached");
    assert.ok(
      (await get(closed.url)).notes[0].includes(
        `--private-host=localhost:${new URL(closed.url).port}`,
      ),
    );
    assert.equal(
      (await server.code("a", "bash", `curl ${granted.url}`)).stdout,
      "",
    );
    assert.deepEqual([granted.requests(), closed.requests()], [1, 0]);
  },
  "curl",
);

sandboxTest(
  "a script finds its folder, its plugin's code and its neighbours",
  async () => {
    using dir = folder(skill("plugin/skills/a"), {
      "plugin/.claude-plugin/plugin.json": "{}",
      "plugin/lib/shared.py": "value = 'shared'",
      "plugin/skills/a/scripts/a.py": `import os, subprocess, sys
print(*(os.environ[name] for name in ["SKILL_DIR", "CLAUDE_SKILL_DIR", "CLAUDE_PLUGIN_ROOT"]))
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "../../../lib"))
import shared
print(shared.value)
subprocess.run([os.path.dirname(__file__) + "/b.sh"])`,
      "plugin/skills/a/scripts/b.sh":
        "#!/bin/sh\npython -c 'print(\"neighbour\")'",
    });
    await using server = await scriptClient(withScripts(dir.at("plugin")));
    const { stdout, stderr } = await server.script("a", "scripts/a.py");
    const own = dir.at("plugin/skills/a");
    assert.equal(
      stdout + stderr,
      `${own} ${own} ${dir.at("plugin")}\nshared\nneighbour\n`,
    );
  },
);

sandboxTest(
  "a path in the wrong place gets a note that says where it is",
  async () => {
    using dir = folder(skill("skills/a"), {
      "skills/a/assets/t.txt": "",
      "skills/a/scripts/report.py": "open('assets/t.txt')",
      "project/data.csv": "",
      "project/.git/HEAD": "",
    });
    await using server = await scriptClient({
      ...withScripts(dir.at("skills")),
      cwd: dir.at("project"),
    });
    const { notes } = await server.script("a", "scripts/report.py");
    assert.match(
      notes[0],
      /"assets\/t.txt" is in the skill's folder.*SKILL_DIR/,
    );
    const cases: [string, RegExp][] = [
      [
        "python scripts/report.py",
        /"scripts\/report.py" is in the skill's folder/,
      ],
      ["cat data.csv", /"data.csv" is in .*project.*--project=/],
      ["git log", /".git" is in .*project.*--project=/],
      ["git diff HEAD", /".git" is in/],
      [
        `node -e "require('fs').readFileSync('assets/t.txt')"`,
        /t.txt" is in the skill's/,
      ],
      [
        `echo "error: Uncaught (in promise) NotFound: No such file or directory (os error 2): readfile 'data.csv'" >&2`,
        /"data.csv" is in .*project/,
      ],
      [
        "echo 'Error: File not found: data.csv' >&2",
        /"data.csv" is in .*project/,
      ],
      ["cat /mnt/data/data.csv", /"data.csv" is in .*project/],
      ["cat nowhere.csv ~/none /tmp/none /usr/none", /^undefined$/],
      ["echo Failed to connect to the bus >&2", /^undefined$/],
      ["echo > /home/claude/out", /outside the sandbox. A script can write in/],
      ["sleep 600 &", /left a process running.*background: true/],
    ];
    for (const [code, expected] of cases) {
      assert.match(
        String((await server.code("a", "bash", code)).notes),
        expected,
      );
    }
    for (
      const slip of ["report.py", "scripts/reprot.py", "scripts/report.sh"]
    ) {
      const { error } = await server.script("a", slip);
      assert.match(error, /Did you mean: scripts\/report.py\?/);
    }
  },
  "git",
  "node",
);

sandboxTest(
  "Playwright takes a picture of a job's server, and a shown plot is one",
  async () => {
    using dir = folder(skill("skills/a"), {
      "skills/a/serve.sh":
        "echo '<h1>Hello</h1>' > index.html; python3 -m http.server 8000",
      "skills/a/shot.py": `from playwright.sync_api import sync_playwright
with sync_playwright() as playwright:
    page = playwright.chromium.launch().new_page()
    page.goto("http://localhost:8000")
    page.screenshot(path="/tmp/page.png")
    print(page.inner_text("h1"))`,
      "skills/a/plot.py": `import matplotlib.pyplot as plt
plt.plot([1, 2]); plt.savefig("saved.png"); plt.show()
plt.plot([2, 1]); plt.show()`,
    });
    const python = dir.at("env");
    for (
      const args of [["venv", python], [
        "pip",
        "install",
        "-p",
        python,
        "playwright",
        "matplotlib",
      ]]
    ) {
      const { code, stderr } = await run({ command: "uv", args, env: {} });
      assert.equal(code, 0, stderr);
    }
    const launch = withScripts(dir.at("skills"), PATIENT);
    await using server = await scriptClient(
      withEnv(launch, { PATH: `${python}/bin:${launch.env.PATH}` }),
    );
    const { job } = await server.script("a", "serve.sh", { background: true });
    await until(async () =>
      (await server.json("effector_job", { job })).stdout
    );
    const seen = [];
    for (const script of ["shot.py", "plot.py"]) {
      const { content } = await server.call("effector_script", {
        skill: "a",
        script,
      }, slowly);
      const pictures = content.filter(({ type }: Wire) => type === "image");
      seen.push([JSON.parse(content[0].text).stdout, pictures.length]);
    }
    assert.deepEqual(seen, [["Hello\n", 1], ["", 2]]);
  },
  "chromium",
  "uv",
);

sandboxTest(
  "JavaScript with network may await inside a block, or be CommonJS",
  async () => {
    using dir = folder(
      skill("a", { permissions: `network-hosts = ["a.test"]` }),
      {
        "a/block.js": "try { console.log(await 1) } catch {}",
        "a/common.js": `(async () => console.log(await require("./one")))()`,
        "a/one.js": "module.exports = 1",
      },
    );
    await using s = await scriptClient(withScripts(dir.path, "--allow-net"));
    for (const script of ["block.js", "common.js"]) {
      const { stdout, stderr } = await s.script("a", script);
      assert.equal(stdout, "1\n", stderr);
    }
  },
);
