import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { run, start, until, withEnv } from "../support/processes.ts";
import { launcherOf, sandboxTest } from "../support/scripts.ts";
import { pathsOf, shell, site } from "./support.ts";

sandboxTest(
  "nothing in the workspace is guarded, and a reply lists what was deleted",
  async () => {
    using dir = site(shell("a"));
    await dir.commitAll();
    const launch = dir.launch("--project=.", `--workspace=${dir.at("work")}`);
    await using server = await dir.serve(launch);
    await using other = await dir.serve(launch);
    assert.equal(
      (await server.sh("a", `git clone -q ${dir.at("repo")} .`)).exitCode,
      0,
    );
    const made = await other.sh(
      "a",
      "mkdir .vscode old; touch .vscode/x .mcp.json old/y; git clean -qf README.md; git add -A",
    );
    assert.deepEqual([made.exitCode, pathsOf(made.files), made.deleted], [0, [
      ".mcp.json",
      ".vscode/x",
      "old/y",
    ], undefined]);
    const removed = await server.sh("a", "rm README.md; mv old new");
    assert.deepEqual([pathsOf(removed.files), removed.deleted], [["new/y"], [
      "README.md",
      "old/y",
    ]]);
    await using later = await dir.serve(launch);
    assert.equal(
      (await later.sh("a", "git log --format=%s")).stdout,
      "First\n",
    );
  },
  "git",
);

sandboxTest(
  "a folder that holds what is the user's cannot be the workspace",
  async () => {
    using dir = site(shell("a"), shell("b", {}, "store"), {
      "outer/project/x": "",
      "keys/.env": "",
      "old/.git/HEAD": "",
      "conf/serve.toml": "",
      "links/skills": { link: "../skills" },
      "skills/b": { link: "../store/b" },
    });
    const refusal = async (workspace: string, ...flags: string[]) => {
      const { code, stderr } = await run(
        dir.launch(`--workspace=${dir.at(workspace)}`, ...flags),
      );
      assert.deepEqual([code, stderr.includes("--project")], [2, true], stderr);
      return stderr;
    };
    assert.match(
      await refusal("outer", `--project=${dir.at("outer/project")}`),
      /holds a project/,
    );
    assert.match(
      await refusal("links", dir.at("links/skills")),
      /holds a served folder/,
    );
    assert.match(await refusal("store"), /holds the skill b/);
    assert.match(await refusal("skills/a/work"), /inside the skill a/);
    assert.match(
      await refusal("conf", `--config=${dir.at("conf/serve.toml")}`),
      /operator's file/,
    );
    assert.match(await refusal("keys"), /has "\.env"/);
    assert.match(
      await refusal("outer/project", `--project=${dir.at("outer")}`),
      /has "x"/,
    );
    const [, command] = /`(mkdir .*)`/.exec(await refusal("old"))!;
    await run({ command: "sh", args: ["-c", command], env: {} });
    assert.equal(
      (await run(dir.launch(`--workspace=${dir.at("old")}`))).code,
      0,
    );
  },
);

sandboxTest(
  "a skill never runs with plugin code that an agent's code could write",
  async () => {
    using dir = site(shell("a"), shell("b", {}, "work/skills"), {
      "work/.claude-plugin/plugin.json": "{}",
      "work/scripts/shared.sh": "",
    });
    const launch = dir.launch("--watch", `--workspace=${dir.at("work")}`);
    await using server = await dir.serve(launch);
    assert.equal((await server.sh("a", "true")).exitCode, 0);

    dir.write({ "skills/b": { link: "../work/skills/b" } });
    await until(async () =>
      (await server.json("effector_inspect", { tool_name: "b" })).description
    );
    for (const name of ["a", "b"]) {
      const reply = await server.sh(name, "touch ran");
      assert.match(JSON.stringify(reply), /holds the skill b/);
    }
    assert.equal(dir.read("work/ran"), undefined);

    const { code, stderr } = await run(launch);
    assert.equal(code, 2);
    assert.match(stderr, /holds the skill b/);
  },
);

sandboxTest(
  "limit: the workspace keeps the last 20 streams that were cut",
  async () => {
    using dir = site(shell("a"), { "work/script-output/mine.txt": "" });
    await using server = await dir.serve();
    let last;
    for (let call = 0; call < 12; call++) {
      last = await server.sh(
        "a",
        "seq 9999; seq 9999 >&2",
      );
    }
    const names = readdirSync(dir.at("work/script-output"));
    assert.deepEqual([names.length, names.includes("mine.txt")], [21, true]);
    assert.ok(existsSync(dir.at("work", last.stdoutFile)));

    const lost = await server.sh(
      "a",
      "rm -r script-output; touch script-output; seq 9999",
    );
    assert.match(lost.notes[0], /Part of stdout is lost/);
  },
);

sandboxTest(
  "the next server removes what a killed one left, and nothing of a live one",
  async () => {
    using dir = site(shell("a"), { "tmp/.keep": "" });
    const launch = withEnv(dir.launch(), { TMPDIR: dir.at("tmp") });
    const left = () =>
      [
        `tmp/effector-${Deno.uid()}`,
        "data/effector-serve/workspaces",
        "state/effector-serve/workspaces",
      ]
        .map((path) => readdirSync(dir.at(path)).length);
    await using _live = await dir.serve(launch);
    {
      await using killed = start(launch);
      await killed.request("ping");
      Deno.kill(launcherOf(killed.child.pid), "SIGKILL");
    }
    assert.deepEqual(left(), [2, 2, 2]);
    await (await dir.serve(launch))[Symbol.asyncDispose]();
    await until(() => left().join() === "1,1,1");
  },
);

sandboxTest(
  "a later call that looks for a job's process is pointed to effector_job",
  async () => {
    using dir = site(shell("a"));
    await using server = await dir.serve();
    await server.sh("a", "echo $$ > pid; sleep 60", { background: true });
    await until(() => dir.read("work/pid"));
    const { stdout, notes } = await server.sh(
      "a",
      "kill -0 $(cat pid) 2>/dev/null || echo not running",
    );
    assert.equal(stdout, "not running\n");
    assert.match(notes[0], /effector_job/);
  },
);
