import assert from "node:assert/strict";
import { findSystem } from "../../lib/sandbox/find_system.ts";
import { openLinux } from "../../lib/sandbox/linux/open_linux.ts";
import { sandboxesIn } from "../../lib/sandbox/open_sandboxes.ts";
import { folder } from "../support/folders.ts";
import { until } from "../support/processes.ts";
import { sandboxTest, scriptClient, withScripts } from "../support/scripts.ts";

sandboxTest(
  "when all runs together pass the limit, the largest is ended",
  async () => {
    using dir = folder();
    const system = await findSystem([], dir.at("none"), []);
    const sandboxes = sandboxesIn(
      openLinux(() => dir.path),
      system,
      () => dir.path,
      150 * 2 ** 20,
    );
    const holding = (megabytes: number, seconds: number) =>
      sandboxes.runToEnd({
        argv: [
          "python3",
          "-c",
          `import time; x = b"x" * ${megabytes} * 2**20; time.sleep(${seconds})`,
        ],
        signal: new AbortController().signal,
      });
    const [small, large] = await Promise.all([
      holding(60, 3),
      holding(110, 60),
    ]);
    await sandboxes.close();
    assert.equal(small.exitCode, 0);
    assert.match(large.stderr, /largest run .* limit of 150 MB/);
  },
);

sandboxTest("a file in /dev/shm counts as memory", async () => {
  using dir = folder();
  await using server = await scriptClient(
    withScripts(dir.path, "--max-memory=32"),
  );
  const { notes } = await server.code(
    undefined,
    "bash",
    "head -c 50M /dev/zero > /dev/shm/x; sleep 20",
  );
  assert.match(notes[0], /limit of 32 MB of memory/);
});

sandboxTest(
  "a job that is stopped gets SIGTERM first, and then the kill",
  async () => {
    using dir = folder();
    await using server = await scriptClient(withScripts(dir.path));
    async function stopped(trap: string) {
      const { job } = await server.code(
        undefined,
        "bash",
        `trap '${trap}' TERM; echo up; sleep 100 & wait; sleep 100`,
        { background: true },
      );
      await until(async () =>
        (await server.json("effector_job", { job })).stdout
      );
      return await server.json("effector_job", { job, stop: true });
    }
    assert.equal((await stopped("echo saved; exit")).stdout, "saved\n");
    assert.equal((await stopped("")).status, "stopped");
    assert.match(
      (await server.json("effector_job", { job: "000000-12345678" })).error,
      /another replica/,
    );
  },
);

sandboxTest("scripts run under hard limits below their own", async () => {
  using dir = folder();
  const { command, args, env } = withScripts(dir.path);
  await using server = await scriptClient({
    command: "prlimit",
    args: ["--nproc=2000", `--fsize=${2 ** 29}`, command, ...args],
    env,
  });
  const { stdout } = await server.code(undefined, "bash", "ulimit -u");
  assert.equal(stdout, "2000\n");
});
