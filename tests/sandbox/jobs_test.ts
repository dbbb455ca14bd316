import assert from "node:assert/strict";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { createJobs } from "../../lib/run/script/jobs.ts";
import { textOf, type Wire } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { run, underDeno, until } from "../support/processes.ts";
import {
  processesWith,
  sandboxTest,
  scriptClient,
  withScripts,
} from "../support/scripts.ts";
import { bearer, callerTable, team } from "../transport/team.ts";
import { call, post } from "../transport/wire.ts";

const background = true;
const newMark = () => `600.${Math.random().toString().slice(2)}`;
const AWAIT_GO = "until [ -e go ]; do sleep 0.05; done";

sandboxTest(
  "a job outlasts the time-out, and each look has what is new",
  async () => {
    using dir = folder(skill("a"), {
      "a/long.sh":
        `echo one; ${AWAIT_GO}; sleep 3; echo two; echo x > out; exit 3`,
    });
    await using server = await scriptClient(
      withScripts(dir.path, "--timeout=2"),
    );
    const { result: _, ...started } = await server.script("a", "long.sh", {
      background,
    });
    const { job } = started;
    assert.deepEqual(started, { job });
    const look = (more = {}) => server.json("effector_job", { job, ...more });
    const first = await until(() => look().then((seen) => seen.stdout && seen));
    assert.deepEqual([first.status, first.exitCode, first.stdout], [
      "running",
      null,
      "one\n",
    ]);
    assert.deepEqual(await server.json("effector_job", {}), {
      jobs: [{ job, skill: "a", script: "long.sh", status: "running" }],
    });
    await server.code("a", "bash", "true", { files: { go: "" } });
    const last = await look({ wait: 50 });
    assert.deepEqual([last.status, last.exitCode, last.stdout], [
      "done",
      3,
      "two\n",
    ]);
    assert.ok(last.files.some(({ path }: Wire) => path === "out"));
    const again = await look();
    assert.deepEqual([again.status, again.exitCode, again.stdout], [
      "done",
      3,
      "",
    ]);
  },
);

sandboxTest(
  "only calls of its skill and kind reach a job's listener",
  async () => {
    const get = "curl -s localhost:8000/page";
    using dir = folder(skill("a"), skill("b"), {
      "a/daemon.sh":
        "echo served > page; nohup python3 -m http.server 8000 >/dev/null 2>&1 &",
      "a/get.sh": `${get}; ls -l /proc/self/fd | grep -c socket`,
      "b/get.sh": get,
    });
    await using server = await scriptClient(withScripts(dir.path));
    const { job } = await server.script("a", "daemon.sh", { background });
    const got = async (name: string) =>
      (await server.script(name, "get.sh")).stdout;
    await until(async () => await got("a") === "served\n0\n");
    assert.equal(await got("b"), "");
    assert.equal((await server.code("a", "bash", get)).stdout, "");
    const { status } = await server.json("effector_job", { job, stop: true });
    assert.deepEqual([status, await got("a")], ["stopped", "0\n"]);
  },
  "curl",
);

sandboxTest(
  "jobs are bounded, starve no call, and end with the server",
  async () => {
    const mark = newMark();
    using dir = folder(skill("a"), { "a/a.sh": "sleep $1" });
    {
      await using server = await scriptClient(
        withScripts(dir.path, "--max-processes=2"),
      );
      const replies = await Promise.all(Array.from(
        { length: 9 },
        () => server.script("a", "a.sh", { args: [mark], background }),
      ));
      assert.equal(replies.filter(({ job }) => job).length, 8);
      assert.match(replies.find(({ error }) => error).error, /8 running jobs/);
      assert.equal(
        (await server.script("a", "a.sh", { args: ["0"] })).exitCode,
        0,
      );
      await until(() => processesWith(`sleep\0${mark}`).length === 8);
    }
    await until(() => processesWith(mark).length === 0);
  },
);

sandboxTest("a job ends at --job-timeout, and says so", async () => {
  using dir = folder(skill("a"));
  await using server = await scriptClient(
    withScripts(dir.path, "--job-timeout=1"),
  );
  const { job } = await server.code("a", "bash", "sleep 600", { background });
  const { status, notes } = await server.json("effector_job", {
    job,
    wait: 50,
  });
  assert.equal(status, "stopped");
  assert.match(notes[0], /1 s \(--job-timeout\)/);
});

sandboxTest(
  "a job loads no later edit, and ends when the lock blocks its skill",
  async () => {
    using dir = folder(skill("skills/a"), {
      "skills/a/a.sh": `${AWAIT_GO}; cat "$SKILL_DIR/late.txt"; sleep $1`,
      "skills/a/late.txt": "checked",
      "serve.toml": `folders = ["skills"]\nworkspace = "work"`,
    });
    const config = `--config=${dir.at("serve.toml")}`;
    const outputs = [];
    for (const isLocked of [false, true]) {
      if (isLocked) await run(underDeno(["-A"], "lock", config));
      await using server = await scriptClient(withScripts(config));
      const args = [isLocked ? "600" : "0"];
      const { job } = await server.script("a", "a.sh", { args, background });
      dir.write({ "skills/a/late.txt": `edited ${isLocked}`, "work/go": "" });
      const { status, stdout, notes } = await server.json("effector_job", {
        job,
        wait: 50,
      });
      outputs.push(isLocked ? [status, notes[0]] : [status, stdout]);
    }
    assert.deepEqual(outputs, [
      ["done", "checked"],
      ["stopped", "It was stopped, because a is now blocked."],
    ]);
  },
);

sandboxTest(
  "a job is its caller's alone, and ends when the caller is revoked",
  async () => {
    const bob = callerTable("bob", ["*"]);
    await using served = await team(callerTable("ann", ["*"]) + bob, {
      flags: ["--scripts=any", "--watch"],
    });
    const ask = async (token: string, name: string, args: object) =>
      JSON.parse(
        textOf(
          (await post(served.url, call(1, name, args), bearer(token))).reply
            .result,
        ),
      );
    const bash = (token: string, code: string, more = {}) =>
      ask(token, "effector_script", {
        skill: "review-a",
        language: "bash",
        code,
        ...more,
      });
    const mark = newMark();
    const { job } = await bash("ann", `echo | tee ~/x /tmp/x; sleep ${mark}`, {
      background,
    });
    await until(() => processesWith(`sleep\0${mark}`).length > 0);
    assert.equal((await bash("bob", "cat ~/x /tmp/x")).stdout, "");
    assert.deepEqual(await ask("bob", "effector_job", {}), { jobs: [] });
    assert.match(
      (await ask("bob", "effector_job", { job, stop: true })).error,
      /no job/,
    );
    assert.equal((await ask("ann", "effector_job", { job })).status, "running");
    served.dir.write({ "serve.toml": bob });
    await until(() => processesWith(`sleep\0${mark}`).length === 0);
  },
);

sandboxTest("a call that lasts sends progress", async () => {
  using dir = folder(skill("skills/a"));
  await using server = await scriptClient(
    withScripts(dir.at("skills"), `--workspace=${dir.at("work")}`),
  );
  const messages: string[] = [];
  const result = await server.call(
    "effector_script",
    { skill: "a", language: "bash", code: AWAIT_GO },
    {
      onprogress({ message }: Wire) {
        messages.push(message);
        dir.write({ "work/go": "" });
      },
    },
  );
  assert.deepEqual([result.isError, messages[0]], [
    undefined,
    "Running for 5 s",
  ]);
});

Deno.test("a job that has ended keeps its result, and lets go of its call", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const jobs = createJobs(60);
  const caller = { name: "ada" };
  function start(library) {
    const run = {
      finished: Promise.resolve({ exitCode: 0, files: ["out"] }),
      stop: () => library,
    };
    const order = { caller, start: () => Promise.resolve(run), library };
    return [new WeakRef(library), jobs.start(order)];
  }
  const [library, starting] = start({});
  const job = await starting;
  await jobs.look(caller, { job, wait: 5 });
  await new Promise((resolve) => setTimeout(resolve));
  collect();
  assert.equal(library.deref(), undefined);
  assert.deepEqual((await jobs.look(caller, { job })).files, ["out"]);
});
