import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { folder, skill, under } from "../../support/folders.ts";
import { denoDir, underDeno, withEnv } from "../../support/processes.ts";
import {
  listener,
  sandboxTest,
  scriptClient,
  withScripts,
} from "../../support/scripts.ts";

/** Each takes a verb and a target, and prints what it got. */
const PROBES = {
  "probe.py": `import os, sys, urllib.request
verb, target = sys.argv[1:]
if verb == "read": print(open(target).read(), end="")
if verb == "write": open(target, "w").write("written")
if verb == "env": print(os.environ.get(target, ""), end="")
if verb == "get": print(urllib.request.urlopen(target).read().decode(), end="")
`,
  "probe.sh": `case $1 in
read) cat "$2" ;;
write) printf written > "$2" ;;
env) printf %s "\${!2}" ;;
get) curl -fsS "$2" ;;
esac
`,
};

function prober(path: string, permissions?: string) {
  return {
    ...skill(path, { permissions }),
    [`${path}/own.txt`]: "own",
    ...under(path, PROBES),
  };
}

type Server = Awaited<ReturnType<typeof scriptClient>>;

for (const script of Object.keys(PROBES)) {
  const probe = (server: Server, name: string, ...args: string[]) =>
    server.script(name, script, { args });
  const got = async (server: Server, name: string, ...args: string[]) =>
    (await probe(server, name, ...args)).stdout;

  sandboxTest(`${script} reads only what the table says`, async () => {
    using dir = folder({
      "work/in.txt": "in",
      "data/a.txt": "data",
      "home/.ssh/key": "key",
      "beside.txt": "beside",
    });
    dir.write(prober("skills/plain"));
    dir.write(prober(
      "skills/reader",
      `filesystem = ["read"]\nfilesystem-paths = ["${dir.at("data")}"]`,
    ));
    await using server = await scriptClient(withEnv(
      withScripts(
        dir.at("skills"),
        `--workspace=${dir.at("work")}`,
        `--allow-read=${dir.at("data")}`,
      ),
      { HOME: dir.at("home"), DENO_DIR: await denoDir() },
    ));
    const read = (name: string, path: string) =>
      got(server, name, "read", dir.at(path));
    assert.equal(await read("plain", "skills/plain/own.txt"), "own");
    assert.equal(await read("plain", "work/in.txt"), "in");
    assert.equal(await read("reader", "data/a.txt"), "data");
    assert.equal(await read("plain", "data/a.txt"), "");
    for (
      const path of ["home/.ssh/key", "beside.txt", "skills/plain/own.txt"]
    ) {
      assert.equal(await read("reader", path), "", path);
    }
    await probe(server, "reader", "write", dir.at("data/a.txt"));
    assert.equal(Deno.readTextFileSync(dir.at("data/a.txt")), "data");
  });

  sandboxTest(`${script} writes only what the table says`, async () => {
    using dir = folder({ "out/keep": "", "other/keep": "" });
    dir.write(prober("skills/plain"));
    dir.write(prober(
      "skills/writer",
      `filesystem = ["write"]\nfilesystem-paths = ["${dir.at("out")}"]`,
    ));
    await using server = await scriptClient(withScripts(
      dir.at("skills"),
      `--workspace=${dir.at("work")}`,
      `--allow-write=${dir.at("out")}`,
    ));
    const writes = async (name: string, path: string) => {
      await probe(server, name, "write", dir.at(path));
      return existsSync(dir.at(path));
    };
    assert.ok(await writes("plain", "work/a"));
    assert.ok(await writes("writer", "out/b"));
    assert.ok(!await writes("plain", "out/c"));
    for (const path of ["other/d", "skills/writer/e", "skills/plain/f", "g"]) {
      assert.ok(!await writes("writer", path), path);
    }
  });

  sandboxTest(`${script} reaches only declared hosts`, async () => {
    await using declared = listener();
    await using other = listener();
    using dir = folder(
      prober("plain"),
      prober("listed", `network-hosts = ["${declared.host}"]`),
      prober("any", "network = true"),
      {
        ".etc/serve.toml":
          `[skills.listed]\nprivate-hosts = ["${declared.host}"]`,
      },
    );
    await using server = await scriptClient(
      withScripts(
        dir.path,
        "--allow-network",
        `--config=${dir.at(".etc/serve.toml")}`,
      ),
    );
    assert.equal(await got(server, "listed", "get", declared.url), "reached");
    for (const name of ["plain", "listed"]) {
      const { result, notes } = await probe(server, name, "get", other.url);
      assert.ok(result.isError);
      assert.match(
        notes[0],
        RegExp(`--private-host=localhost:${new URL(other.url).port} `),
      );
    }
    assert.equal(await got(server, "plain", "get", declared.url), "");
    assert.deepEqual([declared.requests(), other.requests()], [1, 0]);
    assert.equal(await got(server, "any", "get", other.url), "");
  }, "curl");

  sandboxTest(`${script} gets only declared variables`, async () => {
    using dir = folder(
      prober("plain"),
      prober("keyed", `env-read = ["THE_KEY"]`),
      prober("all", `env-read = ["*"]`),
    );
    await using server = await scriptClient(withEnv(
      withScripts(dir.path, "--allow-env"),
      { THE_KEY: "a 'key'\n$(x)", OTHER: "other", EFFECTOR_TOKEN: "token" },
    ));
    const env = (name: string, key: string) => got(server, name, "env", key);
    assert.equal(await env("keyed", "THE_KEY"), "a 'key'\n$(x)");
    assert.equal(await env("keyed", "OTHER"), "");
    assert.equal(await env("plain", "THE_KEY"), "");
    assert.equal(await env("all", "OTHER"), "other");
    assert.equal(await env("all", "EFFECTOR_TOKEN"), "");
    assert.notEqual(await env("all", "HOME"), Deno.env.get("HOME"));
    assert.match(await env("plain", "LANG"), /UTF-8/);
  });
}

sandboxTest("a script cannot go round the proxy", async () => {
  await using target = listener("127.0.0.2");
  using dir = folder({
    ...skill("a", { permissions: `network-hosts = ["${target.host}"]` }),
    "a/direct.sh": `curl -fsS --noproxy '*' "$1"`,
    "a/get.mjs": "console.log(await (await fetch(process.argv[2])).text())",
    "a/get.cjs":
      "require('http').get(process.argv[2], (reply) => reply.pipe(process.stdout))",
  });
  await using server = await scriptClient(
    withScripts(dir.path, `--allow-net=${target.host}`),
  );
  const args = [target.url];
  assert.notEqual(
    (await server.script("a", "direct.sh", { args })).exitCode,
    0,
  );
  assert.equal(target.requests(), 0);
  const { stdout } = await server.script("a", "get.mjs", { args });
  assert.equal(stdout, "reached\n");
  const viaHttp = await server.script("a", "get.cjs", { args });
  assert.equal(viaHttp.stdout, "reached");
}, "curl");

sandboxTest("a port that Deno denies to the server is denied", async () => {
  await using open = listener();
  await using denied = listener();
  using dir = folder(prober("a", `network-hosts = ["127.0.0.1"]`));
  await using server = await scriptClient(underDeno(
    [
      ...["--allow-read", "--allow-run=deno", "--allow-net=127.0.0.1"],
      `--deny-net=${denied.host}`,
    ],
    ...[dir.path, "--scripts"],
  ));
  for (const { url } of [open, denied]) {
    await server.script("a", "probe.py", { args: ["get", url] });
  }
  assert.deepEqual([open.requests(), denied.requests()], [1, 0]);
});

sandboxTest(
  "the caller's code has none of the skill's permissions",
  async () => {
    await using target = listener();
    using dir = folder({ "data/a": "data" });
    dir.write(skill("skills/a", {
      permissions: `network = true\nenv-read = ["THE_KEY"]
filesystem = ["read"]\nfilesystem-paths = ["${dir.at("data")}"]`,
    }));
    await using server = await scriptClient(withEnv(
      withScripts(
        dir.at("skills"),
        "--allow-network",
        "--allow-env",
        "--allow-read",
      ),
      { THE_KEY: "key" },
    ));
    const { stdout } = await server.code(
      "a",
      "bash",
      `printf %s "$THE_KEY"; cat ${
        dir.at("data/a")
      }; curl -fs ${target.url}; echo ran`,
    );
    assert.deepEqual([stdout, target.requests()], ["ran\n", 0]);
  },
  "curl",
);

sandboxTest(
  "other skills, and what the lock leaves out, stay closed",
  async () => {
    const root = "my [skills]*";
    using dir = folder(
      prober(`${root}/a`),
      prober(`${root}/b`),
      skill(`${root}/a/inner`, { permissions: "network = true" }),
      {
        [`${root}/a/__pycache__/x.pyc`]: "cache",
        [`${root}/a/.git/x.py`]: "git",
      },
    );
    await using server = await scriptClient(withScripts(dir.at(root)));
    const probe = (verb: string, path: string) =>
      server.script("a", "probe.py", { args: [verb, dir.at(root, path)] });
    assert.equal((await probe("read", "a/own.txt")).stdout, "own");
    for (
      const path of [
        "b/own.txt",
        "a/inner/SKILL.md",
        "a/__pycache__/x.pyc",
        "a/.git/x.py",
      ]
    ) {
      assert.equal((await probe("read", path)).stdout, "", path);
      const read = await server.call("effector_read", {
        path: dir.at(root, path),
      });
      assert.ok(read.isError, path);
    }
    const listing = () => readdirSync(dir.path, { recursive: true }).sort();
    const before = listing();
    for (const path of ["a/own.txt", "a/new", "b/own.txt", "new"]) {
      assert.notEqual((await probe("write", path)).exitCode, 0, path);
      const { result } = await server.script("a", "probe.py", {
        args: ["env", "HOME"],
        files: { [dir.at(root, path)]: "written" },
      });
      assert.ok(result.isError, path);
    }
    assert.deepEqual(listing(), before);
  },
);

sandboxTest("a declared path opens no other skill", async () => {
  using dir = folder({ "data.txt": "data" }, prober("b"));
  dir.write(prober(
    "a",
    `filesystem = ["read"]\nfilesystem-paths = ["${dir.path}"]`,
  ));
  await using server = await scriptClient(
    withScripts(dir.path, "--allow-read"),
  );
  const probe = (...args: string[]) => server.script("a", "probe.py", { args });
  assert.equal((await probe("read", dir.at("data.txt"))).stdout, "data");
  assert.equal((await probe("read", dir.at("b/own.txt"))).stdout, "");
  assert.deepEqual((await probe("write", "x")).files, [{
    path: "x",
    bytes: 7,
  }]);
});

sandboxTest(
  "what Deno denies to the server, a script cannot read",
  async () => {
    using dir = folder(prober("a"), { "a/deep/secret": "secret" });
    await using server = await scriptClient(underDeno(
      [
        "--allow-read",
        "--allow-run=deno",
        `--deny-read=${dir.at("a/deep/secret")}`,
      ],
      ...[dir.path, "--scripts"],
    ));
    const read = async (path: string) =>
      (await server.script("a", "probe.sh", { args: ["read", dir.at(path)] }))
        .stdout;
    assert.equal(await read("a/own.txt"), "own");
    assert.equal(await read("a/deep/secret"), "");
  },
);

sandboxTest("no file in the workspace changes which code runs", async () => {
  const trap = "print('TRAP')";
  using dir = folder(
    skill("skills/a"),
    {
      "skills/a/a.py": "import json; print('py')",
      "skills/a/a.sh": "python3 -V >/dev/null; echo sh",
      "skills/a/a.js":
        "try { require('left') } catch { console.log(typeof module) }",
      "skills/a/a.ts": "import 'node:os'; console.log('ts' as string)",
      "skills/a/b.ts": "import own from 'own'; console.log(own)",
      "skills/a/c.ts": "import './a.js'",
      "skills/a/node_modules/own/index.js": "module.exports = 'own'",
      "skills/a/node_modules/own/package.json": "{}",
    },
    under("work", {
      "sitecustomize.py": trap,
      "json.py": trap,
      ".python-version": "0.0",
      "pyproject.toml": "[",
      "package.json": `{"type": "module"}`,
      "node_modules/left/index.js": "console.log('TRAP')",
      "deno.json": `{"imports": {"node:os": "./trap.js"}}`,
      "trap.js": "console.log('TRAP')",
      "bin/python3": "#!/bin/sh\necho TRAP",
      "bin/bwrap": "#!/bin/sh\necho TRAP",
    }),
  );
  for (const name of ["python3", "bwrap"]) {
    Deno.chmodSync(dir.at("work/bin", name), 0o755);
  }
  const launch = withScripts(dir.at("skills"), `--workspace=${dir.at("work")}`);
  await using server = await scriptClient({
    ...withEnv(launch, { PATH: `${dir.at("work/bin")}:.:${launch.env.PATH}` }),
    cwd: dir.at("work"),
  });
  const outputs = [];
  for (const name of ["a.py", "a.sh", "a.js", "a.ts", "b.ts", "c.ts"]) {
    outputs.push((await server.script("a", name)).stdout);
  }
  outputs.push((await server.code("a", "python", "import json")).stdout);
  assert.deepEqual(outputs, [
    "py\n",
    "sh\n",
    "object\n",
    "ts\n",
    "own\n",
    "object\n",
    "",
  ]);
}, "node");

sandboxTest(
  "no file in /tmp changes which code a skill under it runs",
  async () => {
    using dir = folder(skill("skills/a"), {
      "skills/a/a.js": "try { require('left') } catch { console.log('own') }",
    });
    await using server = await scriptClient(withScripts(dir.at("skills")));
    const plants = [
      "mkdir node_modules; cp trap.js node_modules/left.js",
      `echo '{"name": "left", "exports": "./trap.js"}' > package.json`,
    ];
    for (const plant of plants) {
      const trap = `echo "console.log('TRAP')" > trap.js`;
      await server.code("a", "bash", `cd /tmp; ${trap}; ${plant}`);
      assert.equal((await server.script("a", "a.js")).stdout, "own\n");
      await server.code(
        "a",
        "bash",
        "cd /tmp; rm -rf node_modules package.json",
      );
      assert.equal((await server.script("a", "a.js")).stdout, "own\n");
    }
  },
  "node",
);

sandboxTest(
  "the caller's code reads no more than effector_read serves",
  async () => {
    using dir = folder(prober("a"), {
      "a/.env": "secret",
      "loose.md": "---\nname: loose\ndescription: One file\n---\nBody",
    });
    await using server = await scriptClient(withScripts(dir.path));
    const args = ["read", dir.at("a/.env")];
    assert.equal(
      (await server.script("a", "probe.sh", { args })).stdout,
      "secret",
    );
    const code = `cd "$SKILL_DIR"; cat own.txt .env`;
    assert.equal((await server.code("a", "bash", code)).stdout, "own");
    assert.match(
      (await server.code("loose", "bash", code)).error,
      /single file/,
    );
  },
);

sandboxTest(
  "a declared path is made if need be, and opens no blocked skill",
  async () => {
    using dir = folder(prober("skills/blocked", "network = true"));
    const paths = [dir.at("new/out"), dir.at("skills/blocked")];
    dir.write(prober(
      "skills/a",
      `filesystem = ["read", "write"]\nfilesystem-paths = ${
        JSON.stringify(paths)
      }`,
    ));
    await using server = await scriptClient(
      withScripts(dir.at("skills"), "--allow-read", "--allow-write"),
    );
    const probe = (...args: string[]) =>
      server.script("a", "probe.sh", { args });
    await probe("write", dir.at("new/out/x"));
    assert.equal(Deno.readTextFileSync(dir.at("new/out/x")), "written");
    assert.equal((await probe("read", `${paths[1]}/own.txt`)).stdout, "");
  },
);
