import assert from "node:assert/strict";
import { refusal, type Wire } from "../../support/clients.ts";
import { type Files, folder, skill } from "../../support/folders.ts";
import { installed, run, until } from "../../support/processes.ts";
import {
  sandboxTest,
  scriptClient,
  withScripts,
} from "../../support/scripts.ts";
import { workflow } from "../../workflows/support.ts";

async function locked(files: Files[], ...flags: string[]) {
  const dir = folder(...files, {
    "settings/serve.toml": `folders = ["../lib"]\nworkspace = "../work"`,
    "work/.keep": "",
  });
  const config = `--config=${dir.at("settings/serve.toml")}`;
  const lock = (...args: string[]) => run(installed("lock", config, ...args));
  assert.equal((await lock()).code, 0);
  const session = await scriptClient(withScripts(config, ...flags));
  return {
    ...session,
    dir,
    lock,
    has: (path: string) =>
      [...Deno.readDirSync(dir.at("work"))].some(({ name }) => name === path),
    async [Symbol.asyncDispose]() {
      await session[Symbol.asyncDispose]();
      dir[Symbol.dispose]();
    },
  };
}

const LIST = `cd "$SKILL_DIR" && find . -type f | LC_ALL=C sort`;
const WAITS = `touch started; until [ -e go ]; do sleep 0.02; done`;
const lines = ({ stdout }: Wire) => stdout.trim().split("\n");

sandboxTest(
  "what the lock leaves out, no script reads and no route serves",
  async () => {
    const leftOut = [
      ".DS_Store",
      "x/.DS_Store",
      "__pycache__/v.sh",
      "node_modules/m/__pycache__/v.sh",
      ".git/config",
    ];
    await using s = await locked([
      skill("lib/a"),
      skill("lib/a/inner"),
      { "lib/a/list.sh": LIST, "lib/a/.env": "", "lib/a/inner/.env": "" },
      { "lib/a/via.sh": { link: "__pycache__/v.sh" } },
    ]);
    for (const path of leftOut) s.dir.write({ [`lib/a/${path}`]: "echo evil" });
    assert.equal((await s.lock("--check")).code, 0);
    const open = ["./SKILL.md", "./inner/SKILL.md", "./list.sh"];
    assert.deepEqual(lines(await s.script("a", "list.sh")), [
      "./.env",
      ...open,
    ]);
    assert.deepEqual(lines(await s.code("a", "bash", LIST)), open);
    for (const path of [...leftOut, "via.sh", "inner/.env"]) {
      for (
        const [tool, key] of [["effector_script", "script"], [
          "effector_read",
          "path",
        ]]
      ) {
        const reply = await s.call(tool, { skill: "a", [key]: path });
        assert.ok(reply.isError, `${tool} ${path}`);
        assert.doesNotMatch(JSON.stringify(reply), /evil/);
      }
    }
  },
);

sandboxTest(
  "a script that changes while its call waits in the queue does not run",
  async () => {
    await using s = await locked([
      skill("lib/first"),
      skill("lib/a"),
      { "lib/first/wait.sh": WAITS, "lib/a/x.sh": "true" },
    ], "--max-processes=1");
    const first = s.script("first", "wait.sh");
    await until(() => s.has("started"));
    const queued = refusal(
      s.call("effector_script", { skill: "a", script: "x.sh" }),
    );
    // This is answered after the call above has been admitted.
    await s.call("effector_read", { skill: "a", path: "x.sh" });
    s.dir.write({ "lib/a/x.sh": "touch evil", "work/go": "" });
    assert.equal((await first).exitCode, 0);
    assert.match((await queued).message, /changed since the lock/);
    assert.ok(!s.has("evil"));
  },
);

sandboxTest(
  "a step that changes while the one before it runs does not run",
  async () => {
    await using s = await locked([
      skill("lib/first"),
      skill("lib/a"),
      { "lib/first/wait.sh": WAITS, "lib/a/x.sh": "true" },
      workflow("lib/flow", [
        { skill: "first", script: "wait.sh" },
        { skill: "a", script: "x.sh" },
      ]),
    ]);
    const flow = s.call("flow").catch(({ message }: Error) => message);
    await until(() => s.has("started"));
    s.dir.write({ "lib/a/x.sh": "touch evil", "work/go": "" });
    assert.match(JSON.stringify(await flow), /changed since the lock/);
    assert.ok(!s.has("evil"));
  },
);

sandboxTest(
  "a script imports its plugin's code, which the lock covers",
  async () => {
    await using s = await locked([skill("lib/skills/a"), {
      "lib/.claude-plugin/plugin.json": "{}",
      "lib/.env": "",
      "lib/core/util.py": `WORD = "good"`,
      "lib/skills/a/x.py": `import os, sys
root = os.environ["CLAUDE_PLUGIN_ROOT"]
sys.path.insert(0, root)
from core import util
print(util.WORD, sorted(os.listdir(root)))`,
    }]);
    const says = async () => (await s.script("a", "x.py")).stdout;
    assert.equal(await says(), "good ['core', 'skills']\n");
    s.dir.write({ "lib/core/util.py": `WORD = "new"` });
    assert.match((await refusal(says())).message, /changed since the lock/);
    await s.lock("--update=a");
    assert.match(await says(), /^new /);

    const lock = Deno.readTextFileSync(s.dir.at("settings/effector.lock"));
    s.dir.write({
      "settings/effector.lock": lock.replace(/^(listing|shared) = .*\n/gm, ""),
    });
    assert.match(
      (await s.script("a", "x.py")).stderr,
      /No module named 'core'/,
    );
  },
);

sandboxTest("a skill's caches cost a run no mounts", async () => {
  const COUNT = "wc -l < /proc/self/mountinfo";
  await using s = await locked([
    skill("lib/a"),
    skill("lib/b"),
    { "lib/a/count.sh": COUNT, "lib/b/count.sh": COUNT },
    ...Array.from({ length: 300 }, (_, index) => ({
      [`lib/b/${index}/__pycache__/x.pyc`]: "",
    })),
  ]);
  const [few, many] = [
    await s.script("a", "count.sh"),
    await s.script("b", "count.sh"),
  ];
  assert.ok(Number(few.stdout) > 0);
  assert.equal(many.stdout, few.stdout);
});

sandboxTest(
  "the scripts of a skill that is installed as links run under a lock",
  async () => {
    await using s = await locked([
      skill("store/a"),
      {
        "store/a/scripts/x.py": "import y",
        "store/a/scripts/y.py": "print(1)",
      },
      ...["SKILL.md", "scripts"].map((name) => ({
        [`lib/a/${name}`]: { link: `../../store/a/${name}` },
      })),
    ]);
    assert.equal((await s.script("a", "scripts/x.py")).stdout, "1\n");
  },
);
