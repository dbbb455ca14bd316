import assert from "node:assert/strict";
import { skill } from "../../support/folders.ts";
import { machine } from "../../support/machine.ts";
import { packageIndex } from "../../support/package_index.ts";
import {
  denoDir,
  run,
  start,
  until,
  withEnv,
} from "../../support/processes.ts";
import { repository } from "../../support/repositories.ts";
import { sandboxTest } from "../../support/scripts.ts";

const DENO_DIR = await denoDir();
const GREETER = {
  ...skill("greeter"),
  "greeter/requirements.txt": "greeting\n",
  "greeter/greet.py": "import greeting\nprint(greeting.version)\n",
};

const withIndex =
  (index: ReturnType<typeof packageIndex>, home: ReturnType<typeof machine>) =>
  (...args: string[]) =>
    withEnv(home.launch(...args), { ...index.env(home.at("cache")), DENO_DIR });

sandboxTest(
  "add installs and pins packages, and sync gives another machine those versions",
  async () => {
    await using index = packageIndex();
    await index.wheel("greeting", "1.0");
    using repo = repository(GREETER);
    using home = machine({ settings: "scripts = true\n" });
    using other = machine();
    const [here, there] = [home, other].map((one) => withIndex(index, one));
    assert.match(
      (await run(here("add", repo.url))).stdout,
      /To install: 1 wheel/,
    );
    assert.deepEqual(index.asked.filter((path) => path.endsWith(".whl")), []);
    assert.match(
      (await run(here("add", repo.url, "--yes"))).stdout,
      /Nothing is missing/,
    );

    await index.wheel("greeting", "2.0");
    Deno.copyFileSync(home.config, other.config);
    Deno.copyFileSync(home.lock, other.lock);
    assert.equal((await run(there("sync"))).code, 0);
    assert.deepEqual(other.files(), home.files());
    for (const launch of [here, there]) {
      const { stdout } = await run(
        launch(
          "call",
          "effector_script",
          `{"skill": "greeter", "script": "greet.py"}`,
        ),
      );
      assert.equal(JSON.parse(stdout).stdout, "1.0\n");
    }

    Deno.writeTextFileSync(other.config, "");
    await run(there("sync"));
    assert.doesNotMatch(other.files()[1], /greet/);
  },
  "uv",
);

sandboxTest(
  "an add that is killed, or overtaken by an edit, leaves both files as they were",
  async () => {
    await using index = packageIndex();
    await index.wheel("greeting", "1.0");
    using repo = repository(GREETER);
    using home = machine();
    const launch = withIndex(index, home)("add", repo.url, "--yes");
    for (const isKilled of [true, false]) {
      index.asked.length = 0;
      const release = index.hold();
      await using adding = start(launch);
      await until(() => index.asked.length > 0);
      if (isKilled) adding.child.kill("SIGKILL");
      else Deno.writeTextFileSync(home.config, "# Edited.\n");
      release();
      assert.notEqual((await adding.ended).code, 0);
      assert.deepEqual(home.files(), [
        isKilled ? "# Mine.\n" : "# Edited.\n",
        undefined,
      ]);
    }
  },
  "uv",
);

sandboxTest(
  "a new file runs scripts and code, with the common packages and nothing else granted",
  async () => {
    using repo = repository(
      skill("echo", {
        input: "String",
        output: "String",
        code: "export const execute = (input) => input;",
      }),
    );
    using home = machine({ isBare: true });
    // The common set cannot even be resolved, which stops nothing.
    for (const name of ["bin/uv", "bin/npm"]) {
      home.write({
        [name]: "#!/bin/sh\necho 'error: unexpected argument' >&2; exit 2\n",
      });
      Deno.chmodSync(home.at(name), 0o755);
    }
    const env = {
      DENO_DIR,
      XDG_CACHE_HOME: home.at("cache"),
      PATH: `${home.at("bin")}:${home.launch().env.PATH}`,
    };
    const launch = (...args: string[]) => withEnv(home.launch(...args), env);
    const { code, stdout } = await run(launch("add", repo.url, "--yes"));
    assert.equal(code, 0);
    assert.match(stdout, /project = \["auto"\][^]*Added 1 skill/);
    assert.deepEqual(home.files()[0].match(/^[\w-]+ = \S+/gm)?.slice(0, 5), [
      `scripts = "any"`,
      `common-packages = "on-demand"`,
      "deny-by-default = true",
      `allow-run = ["deno"]`,
      `project = ["auto"]`,
    ]);
    assert.match(
      (await run(launch("call", "echo", `{"text": "hi"}`))).stdout,
      /"hi"/,
    );
  },
  "uv",
);

sandboxTest(
  "an update that imports a new package ends with how to get it",
  async () => {
    await using index = packageIndex();
    using repo = repository(skill("queue"));
    using home = machine({ settings: "scripts = true\n" });
    const here = withIndex(index, home);
    await run(here("add", repo.url, "--yes"));
    repo.commit({ "queue/run.py": "import simpy\n" });
    assert.match(
      (await run(here("sync", "--update", "--yes"))).stdout,
      /Still missing:\nqueue: incomplete\n.* simpy\. Run: effector-serve allow queue --package=simpy/,
    );
  },
  "uv",
);
