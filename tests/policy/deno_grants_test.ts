import assert from "node:assert/strict";
import { fileURLToPath } from "node:url";
import { connect, refusal, textOf } from "../support/clients.ts";
import { EXAMPLES, folder, skill } from "../support/folders.ts";
import { denoDir, run, underDeno, withEnv } from "../support/processes.ts";

Deno.test("with only --allow-read, deploy is refused with Deno's flags as the remedy", async () => {
  await using session = await connect(underDeno(["--allow-read"], EXAMPLES));
  const { code, data } = await refusal(
    session.call("deploy", { owner: "o", repo: "r" }),
  );
  assert.equal(code, -32600);
  assert.deepEqual(data, {
    code: "EFFECTOR_PERMISSION_DENIED",
    denied: [
      {
        permission: "network",
        reason:
          `Tool "deploy" requires network access. Start Deno with --allow-net to permit.`,
      },
      {
        permission: "subprocess",
        reason:
          `Tool "deploy" requires subprocess execution. Start Deno with --allow-run to permit.`,
      },
    ],
  });
  assert.equal((await session.telemetry()).permissionDenied, 2);
});

const library = () =>
  folder(
    skill("any-host", { permissions: "network = true" }),
    skill("host", { permissions: `network-hosts = ["api.example.test:443"]` }),
    skill("any-command", { permissions: "subprocess = true" }),
    skill("git", { permissions: `subprocess-commands = ["git"]` }),
    skill("deno", { permissions: `subprocess-commands = ["deno"]` }),
    skill("cwd", { permissions: `filesystem = ["write"]` }),
    skill("out", {
      permissions: `filesystem = ["write"]\nfilesystem-paths = ["./out/a"]`,
    }),
    skill("escape", {
      permissions: `filesystem = ["write"]\nfilesystem-paths = ["./out/link"]`,
    }),
    skill("any-variable", { permissions: `env-read = ["*"]` }),
    skill("variable", { permissions: `env-write = ["APP_KEY"]` }),
    skill("any-system", { permissions: "system = true" }),
    skill("hostname", { permissions: `system = ["hostname"]` }),
    { "elsewhere/x": "", "out/link": { link: "../elsewhere" } },
  );

for (
  const [denoFlags, args, allowed] of [
    ["--allow-read", "", ""],
    [
      "--allow-read --allow-net --allow-run",
      "",
      "any-command any-host deno git host",
    ],
    [
      "--allow-read --allow-net=api.example.test --allow-run=git,deno",
      "",
      "git host",
    ],
    ["--allow-read --allow-net=api.example.test:80,other.test", "", ""],
    [
      "--allow-read --allow-write=./out --allow-env=APP_* --allow-sys=hostname",
      "",
      "hostname out variable",
    ],
    ["--allow-read --allow-net --deny-net=other.test", "", "host"],
    ["--allow-read --allow-net --deny-net=api.example.test", "", ""],
    [
      "--allow-read --allow-write --deny-write=./out/a/keep --allow-env --deny-env=OTHER",
      "",
      "escape variable",
    ],
    [
      "--allow-read --allow-net --allow-sys",
      "--allow-net=*.example.test",
      "any-system host hostname",
    ],
    ["-A", "--deny-by-default", ""],
    [
      "-A",
      "--deny-by-default --allow-network --allow-subprocess",
      "any-command any-host deno git host",
    ],
    [
      "-A",
      "--deny-by-default --allow-run=git --allow-run=deno --allow-write=out --allow-env=APP_KEY --allow-sys=hostname",
      "git hostname out variable",
    ],
  ]
) {
  Deno.test(`deno ${denoFlags} main.ts ${args}`, async () => {
    using dir = library();
    await using session = await connect({
      ...underDeno(
        denoFlags.split(" "),
        ".",
        ...args.split(" ").filter(Boolean),
      ),
      cwd: dir.path,
    });
    const served = [];
    for (
      const { name, allowed } of (await session.json("effector_discover"))
        .matches
    ) {
      if (allowed) {
        served.push(name),
          assert.match(textOf(await session.call(name)), /^Body of/);
      } else assert.equal((await refusal(session.call(name))).code, -32600);
    }
    assert.equal(served.join(" "), allowed);
  });
}

Deno.test("the remedy is as narrow as the declaration, and following it works", async () => {
  using dir = library();
  for (
    const [name, flag] of [["host", "--allow-net=api.example.test:443"], [
      "variable",
      "--allow-env=APP_KEY",
    ], ["any-host", "--allow-network"]]
  ) {
    const call = (...more: string[]) =>
      run(
        underDeno(["-A"], "call", dir.path, name, "--deny-by-default", ...more),
      );
    assert.ok((await call()).stderr.includes(`Use ${flag} to permit.\n`));
    assert.equal((await call(flag)).code, 0);
  }
});

Deno.test("asking for more than Deno granted exits 2 and names Deno's flag", async () => {
  const { code, stderr } = await run(
    underDeno(
      ["--allow-read", "--allow-net=a.test"],
      EXAMPLES,
      "--allow-network",
    ),
  );
  assert.equal(code, 2);
  assert.match(stderr, /Start Deno with --allow-net, before the script/);
});

Deno.test("~ is the home folder, even once the server has given up env", async () => {
  using dir = folder(
    skill("a", {
      permissions: `filesystem = ["write"]\nfilesystem-paths = ["~/notes"]`,
    }),
  );
  const call = (flags: string[], ...args: string[]) =>
    run(
      withEnv(underDeno(flags, "call", dir.path, "a", ...args), {
        HOME: dir.path,
        DENO_DIR,
      }),
    );
  const DENO_DIR = await denoDir();
  assert.equal(
    (await call(
      ["-A"],
      "--deny-by-default",
      `--allow-write=${dir.at("notes")}`,
    )).code,
    0,
  );
  assert.match(
    (await call(["--allow-read", "--allow-write"])).stderr,
    /--allow-env=HOME/,
  );
});

Deno.test("--deny-by-default revokes what nothing needs", async () => {
  using dir = folder({
    "probe.ts": `import { runCli } from ${
      JSON.stringify(new URL("../../lib/cli/run_cli.ts", import.meta.url))
    };
      await runCli(Deno.args);
      console.log(["read", "write", "net", "run", "env", "sys", "ffi"].filter((name) => Deno.permissions.querySync({ name }).state === "granted").join());`,
  });
  const launch = underDeno([
    "-A",
    "--config",
    fileURLToPath(new URL("../../deno.json", import.meta.url)),
  ]);
  const { stdout } = await run({
    ...launch,
    args: [
      ...launch.args.slice(0, -1),
      dir.at("probe.ts"),
      EXAMPLES,
      "--deny-by-default",
      "--allow-net=a.test",
    ],
  });
  assert.equal(stdout, "read,net\n");
});

Deno.test("a grant that an embedding program revokes is gone for the next call", async () => {
  using dir = folder(skill("skills/a", { permissions: "network = true" }), {
    "probe.ts": `import { createGuardedServer } from ${
      JSON.stringify(new URL("../../mod.ts", import.meta.url))
    };
      const server = await createGuardedServer(Deno.args[0], { allowNetwork: true });
      const call = () => server.handleRequest({ id: 1, method: "tools/call", params: { name: "a" } }).error?.code;
      const before = call();
      Deno.permissions.revokeSync({ name: "net" });
      console.log(JSON.stringify([before, call()]));`,
  });
  const config = fileURLToPath(new URL("../../deno.json", import.meta.url));
  const launch = underDeno(["-A", "--config", config]);
  const { stdout } = await run({
    ...launch,
    args: [...launch.args.slice(0, -1), dir.at("probe.ts"), dir.at("skills")],
  });
  assert.equal(stdout, "[null,-32600]\n");
});
