import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { probeSandbox } from "../../lib/sandbox/probe.ts";
import { textOf } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { machine } from "../support/machine.ts";
import { run, withEnv } from "../support/processes.ts";
import {
  launcherOf,
  processesWith,
  sandboxTest,
  scriptClient,
  withScripts,
} from "../support/scripts.ts";

/** A plain bubblewrap that keeps every promise but the one that it is told to leave out. */
const without = (left: string) => async ({ argv, env, mounts }) => {
  const [, readOnly, closed, writable] = mounts.map(({ path }) => path);
  const walls = {
    "closed file": ["--ro-bind", "/dev/null", closed],
    "TCP": ["--unshare-net"],
    "Unix": ["--ro-bind", "/dev/null", JSON.parse(env.EFFECTOR_PROBE).socket],
    "variables": ["--proc", "/proc"],
  };
  const args = [
    ...left === "variables"
      ? ["--ro-bind", "/", "/"]
      : ["--unshare-user", "--ro-bind", "/", "/"],
    ...left === "outlives" ? [] : ["--unshare-pid", "--die-with-parent"],
    "--dev",
    "/dev",
    "--bind",
    writable,
    writable,
    ...left === "read-only" ? ["--bind", readOnly, readOnly] : [],
    ...Object.entries(walls).flatMap(([name, options]) =>
      name === left || left === "outlives" && name === "variables"
        ? []
        : options
    ),
  ];
  const { code, stdout, stderr } = await run({
    command: "bwrap",
    args: [...args, ...argv],
    env,
  });
  return { exitCode: code, stdout, stderr };
};

sandboxTest(
  "the probe sees each wall that is missing, and no other",
  async () => {
    using dir = folder();
    // Only root can make namespaces in which another process's variables stay readable.
    const walls = [
      "nothing",
      "closed file",
      "read-only",
      "TCP",
      "Unix",
      "outlives",
      ...Deno.uid() === 0 ? ["variables"] : [],
    ];
    for (const left of walls) {
      const broken = (await probeSandbox(without(left), dir.path)).filter((
        { held },
      ) => !held);
      assert.deepEqual(
        broken.map(({ promise }) => promise.includes(left)),
        left === "nothing" ? [] : [true],
        left,
      );
    }
  },
);

/** A machine whose `bwrap` is this shell script, in which `$REAL` is the system's. */
async function withBwrap(script: string) {
  const home = machine({
    settings: `folders = ["../../project"]\nscripts = true\n`,
  });
  const { stdout } = await run({
    command: "sh",
    args: ["-c", "command -v bwrap"],
    env: {},
  });
  home.write({
    ...skill("project/a"),
    "project/a/a.sh": "echo ran",
    "bin/bwrap": `#!/bin/bash\nREAL=${stdout}${script}`,
  });
  Deno.chmodSync(home.at("bin/bwrap"), 0o755);
  const launch = (...args: string[]) =>
    withEnv(home.launch(...args), {
      PATH: `${home.at("bin")}:${home.launch().env.PATH}`,
    });
  return { ...home, launch };
}

sandboxTest(
  "where the sandbox fails, instructions are served and no script runs",
  async () => {
    using home = await withBwrap(
      `echo "bwrap: No permissions to create new namespace" >&2; exit 1`,
    );
    await using server = await scriptClient(home.launch());
    assert.match(textOf(await server.call("a", {})), /Body of a/);
    assert.match(
      (await server.script("a", "a.sh")).error,
      /No permissions to create new namespace.*user namespaces/,
    );
    assert.equal((await run(home.launch("--scripts"))).code, 1);
    assert.match(
      (await run(home.launch("add", home.at("project"), "--yes"))).stdout,
      /sandbox: not ready/,
    );
  },
);

sandboxTest(
  "a sandbox that starts but shows a closed file runs no script",
  async () => {
    using home = await withBwrap(
      `case "$*" in *--args*) exec 4< <(sed -z 's/^\\(.*\\/read\\/\\)closed$/\\1open/' <&4);; esac; exec $REAL "$@"`,
    );
    await using server = await scriptClient(home.launch());
    assert.match(
      (await server.script("a", "a.sh")).error,
      /does not keep its promises here: "A closed file cannot be read"/,
    );
  },
);

sandboxTest(
  "the verdict is kept, so a later start does not probe",
  async () => {
    using home = await withBwrap(
      `echo "$*" | grep -c EFFECTOR_PROBE >> $0.log; exec $REAL "$@"`,
    );
    for (const _ of [1, 2]) await run(home.launch());
    assert.equal(
      Deno.readTextFileSync(home.at("bin/bwrap.log")).match(/[1-9]\n/g).length,
      1,
    );
    assert.equal(readdirSync(home.at("state/effector-serve/probes")).length, 1);
  },
);

sandboxTest("the launcher has none of the server's own variables", async () => {
  using dir = folder();
  await using server = await scriptClient(
    withEnv(withScripts(dir.path), { SOME_KEY: "s3cret" }),
  );
  const [pid] = processesWith(dir.path);
  assert.match(Deno.readTextFileSync(`/proc/${pid}/environ`), /s3cret/);
  assert.match(
    Deno.readTextFileSync(`/proc/${launcherOf(pid)}/environ`),
    /^(?![^]*s3cret)[^]*PATH=/,
  );
  assert.equal((await server.code(undefined, "bash", "true")).exitCode, 0);
});

sandboxTest("the filtered system calls fail with their errors", async () => {
  using dir = folder();
  await using server = await scriptClient(withScripts(dir.path));
  const keyctl = { x86_64: 250, aarch64: 219 }[Deno.build.arch];
  const { stdout, stderr } = await server.code(
    undefined,
    "python",
    `import ctypes, errno
c = ctypes.CDLL(None, use_errno=True)
for call in [lambda: c.unshare(0x10000000), lambda: c.syscall(435, 0, 0), lambda: c.socket(40, 1, 0), lambda: c.syscall(425, 0, 0),
             lambda: c.ptrace(16, 1, 0, 0), lambda: c.syscall(${keyctl}, -1), lambda: c.memfd_create(b"x", 0), lambda: c.fallocate(-1, 0, 0, 1)]:
    print(call(), errno.errorcode[ctypes.get_errno()])`,
  );
  const errors = [
    "EPERM",
    "ENOSYS",
    "EAFNOSUPPORT",
    "ENOSYS",
    "EPERM",
    "ENOSYS",
    "ENOSYS",
    "ENOTSUP",
  ];
  assert.equal(stdout + stderr, errors.map((name) => `-1 ${name}\n`).join(""));
});
