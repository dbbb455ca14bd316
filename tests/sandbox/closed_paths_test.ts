import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { folder, ROOT, skill } from "../support/folders.ts";
import {
  denoDir,
  run,
  underDeno,
  until,
  withEnv,
} from "../support/processes.ts";
import { sandboxTest, scriptClient, withScripts } from "../support/scripts.ts";

const shell = (path: string) => ({
  ...skill(path),
  [`${path}/sh.sh`]: `eval "$1"`,
});
const sh = (line: string, more = {}) =>
  ["sh.sh", { args: [line], ...more }] as const;
const writes = (...paths: string[]) =>
  `filesystem = ["read", "write"]\nfilesystem-paths = ${
    JSON.stringify(paths)
  }\n`;
const table = (name: string, ...paths: string[]) =>
  `[skills.${name}.permissions]\n${writes(...paths)}`;
const AWAIT_GO = "touch started; until [ -e go ]; do sleep 0.05; done";

/** As editors, git and log rotation do it. */
function replace(path: string) {
  Deno.copyFileSync(path, `${path}.new`);
  Deno.renameSync(`${path}.new`, path);
}

sandboxTest("the product's own folders are closed, in use or not", async () => {
  const kinds = ["config", "data", "state", "cache"];
  using dir = folder(
    shell("skills/a"),
    {
      "out/cache/effector-serve/x": "private",
      "out/config/effector-serve/x": "private",
    },
    { "serve.toml": table("a", "out", "out/config/effector-serve") },
  );
  const place = (kind: string) => dir.at("out", kind);
  await using server = await scriptClient(withEnv(
    withScripts(
      ...[dir.at("skills"), `--workspace=${dir.at("work")}`],
      `--config=${dir.at("serve.toml")}`,
    ),
    {
      ...Object.fromEntries(
        kinds.map((kind) => [`XDG_${kind.toUpperCase()}_HOME`, place(kind)]),
      ),
      DENO_DIR: await denoDir(),
    },
  ));
  for (const kind of kinds) {
    const own = `${place(kind)}/effector-serve`;
    const { stdout } = await server.script(
      "a",
      ...sh(
        `cat ${own}/x; mkdir -p ${own}; echo > ${own}/y || mv ${
          place(kind)
        } moved || echo held`,
      ),
    );
    assert.match(stdout, /^(held\n)?$/, kind);
    assert.ok(existsSync(own) && !existsSync(`${own}/y`), kind);
    assert.ok(
      (await server.call("effector_read", { path: `${own}/x` })).isError,
    );
  }
});

sandboxTest(
  "the server's own code is read-only, even in a declared path",
  async () => {
    using dir = folder(shell("skills/a"));
    const cache = await denoDir();
    dir.write({ "serve.toml": table("a", ROOT, cache) });
    await using server = await scriptClient(
      withScripts(dir.at("skills"), `--config=${dir.at("serve.toml")}`),
    );
    const paths = ["docs", "lib", "lib/util", "main.ts", "deno.json"].map((
      name,
    ) => ROOT + name);
    const { stdout } = await server.script(
      "a",
      ...sh(
        `for path in ${
          paths.join(" ")
        } ${cache}; do test -w $path && echo $path; done`,
      ),
    );
    assert.equal(stdout, `${ROOT}docs\n`);
  },
);

sandboxTest("a declared path opens no other caller's workspace", async () => {
  using dir = folder(shell("skills/a"), {
    "work/.callers/ann/mine": "private",
    "serve.toml": table("a", "work/.callers/ann"),
  });
  await using server = await scriptClient(withScripts(
    ...[dir.at("skills"), `--workspace=${dir.at("work")}`],
    `--config=${dir.at("serve.toml")}`,
  ));
  const { stdout } = await server.script(
    "a",
    ...sh("cat .callers/ann/mine; echo ran"),
  );
  assert.equal(stdout, "ran\n");
});

sandboxTest(
  "a compiled file that the lock does not cover is never loaded",
  async () => {
    using dir = folder(skill("skills/a"), {
      "skills/a/use.py": "import own",
      "planted.py": "print('planted')",
      "serve.toml": `folders = ["skills"]`,
    });
    const python = (...args: string[]) =>
      run({ command: "python3", args, env: {} });
    await python("-m", "venv", "--without-pip", dir.at("skills/a/.venv"));
    const [version] = readdirSync(dir.at("skills/a/.venv/lib"));
    const own = `skills/a/.venv/lib/${version}/site-packages/own.py`;
    dir.write({ [own]: "print('reviewed')" });
    const config = `--config=${dir.at("serve.toml")}`;
    await run(underDeno(["-A"], "lock", config));
    await python(
      "-c",
      `import importlib.util, py_compile, sys
py_compile.compile(sys.argv[1], importlib.util.cache_from_source(sys.argv[2]),
    invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)`,
      ...[dir.at("planted.py"), dir.at(own)],
    );
    await using server = await scriptClient(withScripts(config));
    assert.equal((await server.script("a", "use.py")).stdout, "reviewed\n");
  },
);

sandboxTest(
  "nothing in /proc, /dev or /etc reaches the host, even for root",
  async () => {
    using dir = folder(skill("a"));
    await using server = await scriptClient(withScripts(dir.path));
    const { stdout } = await server.code(
      "a",
      "bash",
      `
    grep CapEff /proc/self/status
    for path in /proc/sys/kernel/core_pattern /proc/sysrq-trigger; do test -w $path && echo $path; done
    find /proc -path '/proc/[0-9]*' -prune -o -type f -writable -print 2>/dev/null
    ls /etc/shadow /etc/ssh/*key /etc/ssl/private 2>/dev/null
    test -O /dev/null && grep ' /dev/null rw' /proc/self/mountinfo
    unshare --user true 2>/dev/null && echo namespaces`,
    );
    assert.equal(stdout, "CapEff:\t0000000000000000\n");
  },
);

sandboxTest("a name that is not UTF-8 ends no run", async () => {
  using dir = folder(shell("skills/a"));
  await using server = await scriptClient(
    withScripts(dir.at("skills"), `--workspace=${dir.at("work")}`),
  );
  const { stdout, error } = await server.script(
    "a",
    ...sh("sleep 0.2; touch $'caf\\xe9' kept; sleep 0.2; echo ran"),
  );
  assert.equal(error ?? stdout, "ran\n");
  const { exitCode, deleted } = await server.script("a", ...sh("rm caf* kept"));
  assert.deepEqual([exitCode, deleted.at(-1)], [0, "kept"]);
});

sandboxTest("a grant of TMPDIR opens no other server's folder", async () => {
  using dir = folder(shell("skills/a"), {
    "tmp/.keep": "",
    "serve.toml": table("a", "tmp"),
  });
  const serve = () =>
    scriptClient(withEnv(
      withScripts(dir.at("skills"), `--config=${dir.at("serve.toml")}`),
      { TMPDIR: dir.at("tmp") },
    ));
  await using server = await serve();
  await using other = await serve();
  await other.script("a", ...sh("true"));
  const { stdout } = await server.script(
    "a",
    ...sh(`find ${dir.at("tmp")} -name sh.sh -o -name .keep`),
  );
  assert.equal(stdout, `${dir.at("tmp/.keep")}\n`);
});

sandboxTest(
  "no script starts where it could write the operator's files",
  async () => {
    using dir = folder(shell("skills/a"), {
      "out/serve.toml": table("a", "."),
      "serve.toml": table("a", "out"),
    });
    for (
      const flags of [
        [`--config=${dir.at("out/serve.toml")}`],
        [`--config=${dir.at("serve.toml")}`, `--call-log=${dir.at("out/log")}`],
      ]
    ) {
      await using server = await scriptClient(
        withScripts(dir.at("skills"), ...flags),
      );
      const { error } = await server.script(
        "a",
        ...sh(`touch ${dir.at("out/ran")}`),
      );
      assert.match(
        error,
        /"(serve.toml|log)", which holds the server's.*\.effector\//,
      );
      assert.ok(!existsSync(dir.at("out/ran")));
    }
  },
);

sandboxTest(
  "a folder of the operator's own is read-only as a whole",
  async () => {
    using dir = folder(shell("skills/a"), {
      "out/own/serve.toml": table("a", ".."),
    });
    const file = dir.at("out/own/serve.toml");
    await using server = await scriptClient(
      withScripts(
        dir.at("skills"),
        `--workspace=${dir.at("work")}`,
        `--config=${file}`,
      ),
    );
    const call = server.script(
      "a",
      ...sh(`${AWAIT_GO}; cd ${dir.at("out")}
    echo x > own/serve.toml || echo x > own/effector.lock || mv own x || echo held`),
    );
    await until(() => existsSync(dir.at("work/started")));
    replace(file);
    dir.write({ "work/go": "" });
    assert.equal((await call).stdout, "held\n");
  },
);

sandboxTest(
  "the agent's code never reads a .env that the host replaces",
  async () => {
    using dir = folder(skill("skills/a"), { "skills/a/.env": "secret" });
    await using server = await scriptClient(
      withScripts(dir.at("skills"), `--workspace=${dir.at("work")}`),
    );
    const call = server.code(
      "a",
      "bash",
      `${AWAIT_GO}; cat $SKILL_DIR/.env; echo ran`,
    );
    await until(() => existsSync(dir.at("work/started")));
    replace(dir.at("skills/a/.env"));
    dir.write({ "work/go": "" });
    assert.equal((await call).stdout, "ran\n");
  },
);

sandboxTest(
  "dot-entries at the top of a writable path are read-only, unless the table names them",
  async () => {
    using dir = folder(
      shell("skills/a"),
      shell("skills/commits"),
      shell("skills/asks"),
    );
    dir.write({
      ...skill("skills/asks", {
        permissions: writes(dir.at("out"), dir.at("out/.git")),
      }),
      "serve.toml": table("a", "out") + table("commits", "out", "out/.git"),
      "out/.husky/pre-commit": "",
      "out/.envrc": "",
    });
    await run({ command: "git", args: ["init", "-q", dir.at("out")], env: {} });
    await using server = await scriptClient(withScripts(
      dir.at("skills"),
      `--config=${dir.at("serve.toml")}`,
      `--allow-read=${dir.at("out")}`,
      `--allow-write=${dir.at("out")}`,
    ));
    const inOut = (name: string, line: string) =>
      server.script(name, ...sh(`cd ${dir.at("out")}; ${line}`));
    const commit =
      "git -c user.name=n -c user.email=e commit -q --allow-empty -m m";
    for (const name of ["a", "asks"]) {
      const { exitCode, notes } = await inOut(name, commit);
      assert.notEqual(exitCode, 0);
      assert.match(notes[0], /\.git is read-only.*table/);
    }
    const { stdout } = await inOut(
      "a",
      "echo > .husky/pre-commit || echo > .envrc || mv .git x || rm .envrc || echo held; echo > new && echo wrote",
    );
    assert.equal(stdout, "held\nwrote\n");
    assert.equal((await inOut("commits", commit)).exitCode, 0);
  },
  "git",
);

sandboxTest(
  "no script starts where it could move the served link",
  async () => {
    using dir = folder(shell("store/a"), {
      "out/skills": { link: "../store" },
      "out/.claude/skills": { link: "../../store" },
      "serve.toml": table("a", "out", "reports.v2"),
    });
    const replies = [];
    for (const served of ["out/skills", "out/.claude/skills"]) {
      await using server = await scriptClient(
        withScripts(dir.at(served), `--config=${dir.at("serve.toml")}`),
      );
      replies.push(
        await server.script(
          "a",
          ...sh(`rm ${dir.at("out/.claude/skills")} || echo held`),
        ),
      );
    }
    assert.match(replies[0].error, /could replace the link "skills"/);
    assert.equal(replies[1].stdout, "held\n");
    assert.deepEqual(readdirSync(dir.at("reports.v2")), []);
  },
);

sandboxTest(
  "a granted ~/x is also at $HOME/x, for as long as it is granted",
  async () => {
    using dir = folder(shell("skills/a"), {
      "home/.config/tool/settings": "the user's",
      "serve.toml": "",
    });
    const env = { HOME: dir.at("home"), DENO_DIR: await denoDir() };
    async function inRun(line: string) {
      await using server = await scriptClient(
        withEnv(
          withScripts(dir.at("skills"), `--config=${dir.at("serve.toml")}`),
          env,
        ),
      );
      return await server.script("a", ...sh(line));
    }
    await inRun(
      "mkdir -p ~/.config/tool; printf own > ~/.config/tool/settings",
    );
    dir.write({ "serve.toml": table("a", "~/.config/tool") });
    const granted = await inRun(
      "cat ~/.config/tool/settings ~/.config/tool-2/settings; touch ~/.config/tool/new",
    );
    assert.equal(granted.stdout, "the user'sown");
    assert.match(granted.notes[0], /now called "tool-2"/);
    assert.ok(existsSync(dir.at("home/.config/tool/new")));
    dir.write({ "serve.toml": "" });
    assert.equal((await inRun("ls ~/.config")).stdout, "tool-2\n");
  },
);
