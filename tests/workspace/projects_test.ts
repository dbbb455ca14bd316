import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { connect, textOf } from "../support/clients.ts";
import {
  denoDir,
  run,
  start,
  underDeno,
  until,
  withEnv,
} from "../support/processes.ts";
import { sandboxTest, scriptClient, withScripts } from "../support/scripts.ts";
import { online, pathsOf, shell, site } from "./support.ts";

const IN_PROJECT = { cwd: "project" };

sandboxTest(
  "scripts and the agent's code read the projects, and change nothing in them",
  async () => {
    using dir = site(shell("a"), {
      "repo/src/x.txt": "x",
      "downloads/d.txt": "d",
      "beside.txt": "private",
    });
    await using server = await dir.serve(
      dir.launch("--project=.", `--project=${dir.at("downloads")}`),
    );
    assert.equal(
      (await server.sh(
        "a",
        `cat README.md ${dir.at("downloads/d.txt")} ../beside.txt`,
        IN_PROJECT,
      )).stdout,
      "readmed",
    );
    assert.equal(
      (await server.code("a", "bash", "pwd", { cwd: "project/src" })).stdout,
      `${dir.at("repo/src")}\n`,
    );
    const written = await server.sh(
      "a",
      "echo > new; rm -rf src; echo out > /workspace/out",
      IN_PROJECT,
    );
    assert.deepEqual(pathsOf(written.files), ["out"]);
    assert.match(
      written.notes[0],
      /project is read-only.*inputs.*effector_save/,
    );
    assert.deepEqual(readdirSync(dir.at("repo"), { recursive: true }).sort(), [
      "README.md",
      "src",
      "src/x.txt",
    ]);
    assert.match(
      (await server.sh("a", "cat README.md")).notes[0],
      /is in the project.*cwd: "project"/,
    );
    assert.match(
      (await server.sh("a", "true", { cwd: dir.path })).error,
      /neither in the workspace nor/,
    );
    assert.match(
      (await server.sh("a", "true", { cwd: "project/none" })).error,
      /no such file/,
    );

    const { tools } = await server.client.listTools();
    const { description } = tools.find(({ name }: { name: string }) =>
      name === "effector_script"
    );
    for (const text of [description, textOf(await server.call("a", {}))]) {
      assert.ok(
        text.includes(dir.at("repo")) && text.includes("effector_save"),
      );
    }
  },
);

sandboxTest(
  "auto is the client's project, or else the work tree, and never the home folder",
  async () => {
    using dir = site(shell("a"), { "repo/src/x": "", "other/x": "" });
    await dir.commitAll();
    const DENO_DIR = await denoDir();
    async function projectFrom(cwd: string, env = {}) {
      await using server = await dir.serve({
        ...withEnv(dir.launch("--project=auto"), env),
        cwd: dir.at(cwd),
      });
      return (await server.sh("a", "pwd", IN_PROJECT)).stdout?.trim();
    }
    assert.equal(await projectFrom("repo/src"), dir.at("repo"));
    assert.equal(
      await projectFrom("repo", { CLAUDE_PROJECT_DIR: dir.at("other") }),
      dir.at("other"),
    );
    assert.equal(await projectFrom("other"), undefined);
    assert.equal(
      await projectFrom("repo/src", { HOME: dir.at("repo"), DENO_DIR }),
      undefined,
    );
    await using overHttp = await connect(
      dir.launch("--project=auto"),
      "v1 http",
    );
    assert.match(
      (await overHttp.json("effector_script", {
        language: "bash",
        code: "pwd",
        ...IN_PROJECT,
      })).error,
      /no project/,
    );

    for (const project of [dir.at("repo"), dir.path, "/", dir.at("none")]) {
      const { code, stderr } = await run(
        withEnv(dir.launch(`--project=${project}`), {
          HOME: dir.at("repo"),
          DENO_DIR,
        }),
      );
      assert.equal(code, 2);
      assert.match(stderr, /--project=.*(home folder|not a folder)/);
    }
  },
  "git",
);

sandboxTest("a named caller has no project", async () => {
  using dir = site(shell("a"));
  const { token, table } = JSON.parse(
    (await dir.cli("token", "ann", "--json")).stdout,
  );
  dir.write({ "serve.toml": table.replace(/skills = .*/, `skills = ["*"]`) });
  await using server = start(dir.launch("--project=.", "--http=127.0.0.1:0"));
  async function call(name: string, args: object) {
    const reply = await fetch(await server.url(), {
      method: "POST",
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name, arguments: args },
      }),
    });
    return await reply.text();
  }
  const readme = dir.at("repo/README.md");
  assert.doesNotMatch(
    await call("effector_script", { language: "bash", code: `cat ${readme}` }),
    /readme/,
  );
  assert.match(
    await call("effector_script", { inputs: [readme] }),
    /no project/,
  );
  await call("effector_script", { files: { x: "x" } });
  assert.match(
    await call("effector_save", { paths: ["x"] }),
    /no project|Unknown tool/,
  );
});

sandboxTest(
  "git tells the truth in a project, with untracked keys, skills and settings in it",
  async () => {
    using dir = site(shell("a", {}, "repo/.claude/skills"), {
      "repo/.env.example": "KEY=",
      "repo/.effector/serve.toml": "# tracked",
      "repo/.claude/skills/a/.note": "",
      "config/git/ignore": "*.mine",
    });
    await dir.commitAll();
    await dir.git("worktree", "add", "-q", dir.at("linked"));
    dir.write({
      "repo/.env": "KEY=1",
      "repo/README.md": "edited",
      "repo/x.mine": "",
      "linked/new": "",
    });
    for (
      const [project, status] of [["repo", " M README.md\n?? .env\n"], [
        "linked",
        "?? new\n",
      ]]
    ) {
      await using server = await dir.serve(withEnv(
        withScripts(
          dir.at(project, ".claude/skills"),
          `--project=${dir.at(project)}`,
          `--config=${dir.at(project, ".effector/serve.toml")}`,
        ),
        { XDG_CONFIG_HOME: dir.at("config"), GIT_CONFIG_GLOBAL: "/dev/null" },
      ));
      const line = "git status --short; git log --format=%s";
      assert.equal(
        (await server.sh("a", line, IN_PROJECT)).stdout,
        `${status}First\n`,
      );
      assert.equal(
        (await server.code("a", "bash", line, IN_PROJECT)).stdout,
        `${status}First\n`,
      );
    }
  },
  "git",
);

sandboxTest(
  "a .git file opens no repository that does not name it in turn",
  async () => {
    using dir = site(shell("a"));
    await dir.commitAll();
    await dir.git("worktree", "add", "-q", dir.at("linked"));
    dir.write({ "fake/.git": dir.read("linked/.git")! });
    await using server = await dir.serve(
      dir.launch(`--project=${dir.at("fake")}`),
    );
    assert.equal(
      (await server.sh("a", `cat ${dir.at("repo/.git/HEAD")}`)).stdout,
      "",
    );
  },
  "git",
);

sandboxTest(
  "keys, the operator's files and sockets are closed under every grant",
  async () => {
    using dir = site(shell("a"), shell("writer"), shell("granted"), {
      "repo/.env.example": "shown",
    });
    await dir.commitAll();
    dir.write({
      "repo/.env": "secret",
      "repo/app/.env.local": "secret",
      "repo/keys/real": "secret",
      "repo/web/.env": { link: "../keys/real" },
      "repo/own/serve.toml": `# secret\n${online("writer", `project = "write"`)}
      [skills.granted]\npermissions = { filesystem-paths = ["..", "../.env"] }`,
      "repo/state/effector-serve/x": "secret",
    });
    using _socket = Deno.listen({
      transport: "unix",
      path: dir.at("repo/app/dev.sock"),
    });
    await using server = await dir.serve(withEnv(
      dir.launch("--project=.", `--config=${dir.at("repo/own/serve.toml")}`),
      { XDG_STATE_HOME: dir.at("repo/state") },
    ));
    const closed = [
      ".env",
      "app/.env.local",
      "keys/real",
      "own/serve.toml",
      "state/effector-serve/x",
    ];
    for (const name of ["a", "writer", "granted"]) {
      const { stdout } = await server.sh(
        name,
        `cat .env.example web/.env ${
          closed.join(" ")
        }; test -S app/dev.sock && echo socket`,
        IN_PROJECT,
      );
      assert.equal(stdout, "shown", name);
    }
    for (const path of closed) {
      assert.match(
        (await server.sh("a", "true", { inputs: [path] })).error,
        /closed to scripts/,
        path,
      );
    }
    assert.equal(
      (await server.sh("a", "cat $(find . -type f) | grep -c secret", {
        inputs: ["."],
      })).stdout,
      "0\n",
    );

    dir.write({ "repo/later/.env": "secret" });
    await until(async () =>
      (await server.sh("a", "cat later/.env", IN_PROJECT)).stdout === ""
    );
  },
  "git",
);

sandboxTest(
  "the server starts no program that a repository's settings name",
  async () => {
    using dir = site(shell("a"), { "repo/src/x": "x" });
    await dir.commitAll();
    await dir.git("config", "core.fsmonitor", `touch ${dir.at("ran")}`);
    dir.write({
      "repo/.env": "",
      "repo/bin/git": `#!/bin/sh\ntouch ${dir.at("ran")}`,
    });
    Deno.chmodSync(dir.at("repo/bin/git"), 0o755);
    const launch = dir.launch("--project=.");
    await using server = await dir.serve(
      withEnv(launch, { PATH: `${dir.at("repo/bin")}:${launch.env.PATH}` }),
    );
    assert.equal(
      (await server.sh("a", "cat src/x", { inputs: ["src"] })).stdout,
      "x",
    );
    assert.ok(!existsSync(dir.at("ran")));
  },
  "git",
);

sandboxTest(
  "inputs copies what git does not ignore, follows no link, and keeps unsaved changes",
  async () => {
    using dir = site(shell("a"), {
      "repo/.gitignore": "*.log\n",
      "repo/src/a.txt": "a",
      "repo/src/b.txt": "b",
      "repo/src/x.log": "log",
      "repo/src/link": { link: "../../beside.txt" },
      "repo/out": { link: ".." },
      "beside.txt": "private",
    });
    await dir.commitAll();
    dir.write({ "repo/src/untracked.txt": "u" });
    await using server = await dir.serve();
    const first = await server.sh("a", "ls src; echo changed > src/a.txt", {
      inputs: ["src"],
    });
    assert.deepEqual([first.stdout, pathsOf(first.files)], [
      "a.txt\nb.txt\nuntracked.txt\n",
      ["src/a.txt"],
    ]);
    assert.equal(dir.read("repo/src/a.txt"), "a");

    dir.write({ "repo/src/a.txt": "user's", "repo/src/b.txt": "newer" });
    const second = await server.sh("a", "cat src/[ab].txt src/x.log", {
      inputs: ["src", dir.at("repo/src/x.log")],
    });
    assert.equal(second.stdout, "changed\nnewerlog");
    assert.match(second.notes[0], /"src\/a.txt" that are not saved/);

    for (
      const path of [
        "src/link",
        "out/beside.txt",
        "out",
        "../beside.txt",
        dir.at("beside.txt"),
        "none",
      ]
    ) {
      assert.match(
        (await server.sh("a", "true", { inputs: [path] })).error,
        /cannot be copied/,
        path,
      );
    }
    assert.deepEqual(
      pathsOf(
        (await server.json("effector_script", { inputs: ["README.md"] })).files,
      ),
      ["README.md"],
    );
  },
  "git",
);

sandboxTest(
  "a path that is granted for writing inside a project is writable, and one above it opens none of it",
  async () => {
    const grant = (name: string, path: string) =>
      `[skills.${name}]\npermissions = { filesystem = ["read", "write"], filesystem-paths = ["${path}"] }\n`;
    using dir = site(shell("inside"), shell("above"), {
      "code/app/docs/x": "",
      "serve.toml": grant("inside", "code/app/docs") + grant("above", "code"),
    });
    await using server = await dir.serve(
      dir.launch(`--project=${dir.at("code/app")}`),
    );
    const line =
      "for path in docs/y y ../y; do touch $path && echo $path; done";
    assert.equal(
      (await server.sh("inside", line, IN_PROJECT)).stdout,
      "docs/y\n",
    );
    assert.equal((await server.sh("above", line, IN_PROJECT)).stdout, "../y\n");
  },
);

sandboxTest("Deno's flags are the ceiling for projects too", async () => {
  using dir = site(shell("a"), { "repo/private/x": "" });
  const launch = (...flags: string[]) =>
    underDeno(
      ["--allow-read", "--allow-run=deno", ...flags],
      dir.at("skills"),
      "--scripts",
      `--project=${dir.at("repo")}`,
    );
  const denied = await run(launch(`--deny-read=${dir.at("repo/private")}`));
  assert.deepEqual([
    denied.code,
    /--project.*no --deny-read/.test(denied.stderr),
  ], [2, true]);
  await using server = await scriptClient(launch());
  await server.call("effector_script", { files: { x: "x" } });
  assert.match(
    (await server.json("effector_save", { paths: ["x"] })).error,
    /--allow-write=/,
  );
});

sandboxTest(
  "a closed file that is new at the top, or has moved, is closed to the next run",
  async () => {
    using dir = site(shell("a"), { "repo/sub/.env": "secret" });
    await using server = await dir.serve();
    const readAll = async () =>
      (await server.sh("a", "cat README.md .env.* */.env", IN_PROJECT)).stdout;
    dir.write({ "repo/.env.production": "secret" });
    assert.equal(await readAll(), "readme");
    await new Promise((resolve) => setTimeout(resolve, 500));
    Deno.renameSync(dir.at("repo/sub"), dir.at("repo/moved"));
    assert.equal(await readAll(), "readme");
  },
);

sandboxTest("clients hear when the projects change", async () => {
  using dir = site(shell("a"));
  await using server = await dir.serve(dir.launch());
  let hasHeard = false;
  server.client.fallbackNotificationHandler = ({ method }) =>
    Promise.resolve(
      void (hasHeard ||= method === "notifications/tools/list_changed"),
    );
  dir.write({ "serve.toml": `project = ["repo"]` });
  await until(() => hasHeard);
  const { tools } = await server.client.listTools();
  assert.ok(tools.some(({ name }) => name === "effector_save"));
});
