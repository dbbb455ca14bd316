import * as fc from "fast-check";
import assert from "node:assert/strict";
import { createPermissionEnforcer } from "../../mod.ts";
import { folder, skill } from "../support/folders.ts";
import { run, underDeno } from "../support/processes.ts";
import { serving } from "../support/in_process.ts";

Deno.test("by default the API allows files and variables, but no network or subprocess", () => {
  const enforcer = createPermissionEnforcer();
  assert.deepEqual(enforcer.getConfig(), {
    allowNetwork: false,
    allowSubprocess: false,
    allowFilesystem: true,
    allowedEnvVars: [],
  });
  assert.deepEqual(enforcer.check("t", undefined), {
    allowed: true,
    denied: [],
  });
  const { denied } = enforcer.check("t", {
    network: true,
    subprocess: true,
    filesystem: ["write"],
    envRead: ["A"],
  });
  assert.deepEqual(denied.map(({ permission }) => permission), [
    "network",
    "subprocess",
  ]);
});

Deno.test("a declaration that cannot be read is denied, and a wrong option throws", () => {
  for (const declared of [{ netwrok: true }, { network: "yes" }, ["network"]]) {
    assert.equal(
      createPermissionEnforcer({ allowNetwork: true }).check("t", declared)
        .allowed,
      false,
    );
  }
  assert.throws(
    () => createPermissionEnforcer({ allowNetwork: "false" as never }),
    /allowNetwork must be/,
  );
});

Deno.test("a grant covers what is inside it, and nothing that only starts like it", () => {
  const { check } = createPermissionEnforcer({
    allowNetwork: ["*.a.test", "b.test:80"],
    allowFilesystem: ["/data"],
  });
  const hosts = [
    "x.a.test",
    "X.A.test:1",
    "xa.test",
    "b.test:80",
    "b.test",
    "b.test:8080",
  ];
  assert.deepEqual(
    hosts.filter((host) => check("t", { networkHosts: [host] }).allowed),
    ["x.a.test", "X.A.test:1", "b.test:80"],
  );
  const paths = ["/data", "/data/x", "/database", "/data/../etc"];
  assert.deepEqual(
    paths.filter((path) => check("t", { filesystemPaths: [path] }).allowed),
    ["/data", "/data/x"],
  );
});

Deno.test("what the server holds for itself satisfies no skill", async () => {
  using s = await serving([
    skill("address", { permissions: `network-hosts = ["127.0.0.1:4567"]` }),
    skill("token", { permissions: `env-read = ["EFFECTOR_TOKEN"]` }),
  ], {
    http: "127.0.0.1:4567",
    allowNetwork: ["127.0.0.1:4567"],
    allowedEnvVars: ["EFFECTOR_TOKEN"],
  });
  assert.equal(
    (await s.json("effector_discover", { allowed_only: true })).total,
    0,
  );
});

Deno.test("a skill's text in a remedy stays one shell word", () => {
  const [{ reason }] =
    createPermissionEnforcer().check("t", { subprocessCommands: ["x; rm 'y'"] })
      .denied;
  assert.ok(reason.endsWith(`Use '--allow-run=x; rm '\\''y'\\''' to permit.`));
});

Deno.test("granting less never allows more", async () => {
  const pools = {
    allowNetwork: ["a.test", "a.test:80", "b.a.test"],
    allowSubprocess: ["git", "deno"],
    allowFilesystem: ["/x", "/x/y", "/z"],
    allowedEnvVars: ["A", "B"],
    allowSystem: ["hostname", "uid"],
  };
  const some = (pool: string[]) => fc.subarray(pool, { minLength: 1 });
  /** A grant, and one that is no wider. */
  const pair = (pool: string[]) =>
    fc.oneof(
      fc.tuple(fc.constant(true), fc.oneof(fc.boolean(), some(pool))),
      some(pool).chain((more) =>
        fc.tuple(fc.constant(more), fc.oneof(fc.constant(false), some(more)))
      ),
    );
  const declared = fc.record({
    networkHosts: some(pools.allowNetwork),
    subprocessCommands: some(pools.allowSubprocess),
    filesystemPaths: some(pools.allowFilesystem),
    envRead: some([...pools.allowedEnvVars, "*"]),
    system: fc.oneof(fc.boolean(), some(pools.allowSystem)),
  }, { requiredKeys: [] });
  await fc.assert(
    fc.property(
      fc.tuple(...Object.values(pools).map(pair)),
      declared,
      (pairs, declared) => {
        const [more, less] = [0, 1].map((side) =>
          createPermissionEnforcer(
            Object.fromEntries(
              Object.keys(pools).map((key, i) => [key, pairs[i][side]]),
            ),
          ).check("t", declared).denied.map(({ permission }) => permission)
        );
        assert.deepEqual(
          more.filter((permission) => !less.includes(permission)),
          [],
        );
      },
    ),
    { seed: 6, numRuns: 500 },
  );
});

Deno.test("a blanket grant covers no spelling of this machine or a private network", () => {
  const local =
    `localhost LOCALHOST.:80 x.localhost 127.0.0.1 127.1:8080 0x7f000001
    2130706433 0177.0.0.1 0 [::1] [::ffff:127.0.0.1] 10.0.0.1. [fd00::1]:80`
      .split(/\s+/);
  const others = [
    "localhost.test",
    "notlocalhost",
    "8.8.8.8",
    "[2606:4700::1]",
  ];
  const allowedBy = (allowNetwork) =>
    [...local, ...others].filter((host) =>
      createPermissionEnforcer({ allowNetwork })
        .check("t", { networkHosts: [host] }).allowed
    );
  assert.deepEqual(allowedBy(true), others);
  assert.deepEqual(allowedBy(["localhost"]), ["localhost", "LOCALHOST.:80"]);
});

Deno.test("a manifest's localhost is met only where the operator wrote it", async (t) => {
  const ADD = /allow .* a --private-host=localhost:81/;
  for (
    const [denoFlag, flag, table, expected] of [
      ["-A", "", "", ADD],
      ["-A", "--allow-net", "", ADD],
      ["-A", "--deny-by-default", "", /Use --allow-net=localhost:81/],
      ["-A", "--deny-by-default", "permissions = { network = true }", ADD],
      ["-A", "--allow-net=localhost", "", /Body of a/],
      ["--allow-net=localhost:81", "", "", /Body of a/],
      [
        "-A",
        "",
        `permissions = { network-hosts = ["localhost"] }`,
        /Body of a/,
      ],
      [
        "-A",
        "--deny-by-default",
        `private-hosts = ["localhost:81"]`,
        /Body of a/,
      ],
    ] as const
  ) {
    await t.step(`${denoFlag} ${flag} ${table}`, async () => {
      using dir = folder(
        skill("lib/a", { permissions: `network-hosts = ["localhost:81"]` }),
        { "serve.toml": `[skills.a]\n${table}` },
      );
      const call = `call lib a --config=serve.toml ${flag}`.trim().split(" ");
      const flags = denoFlag === "-A" ? ["-A"] : ["--allow-read", denoFlag];
      const { stdout, stderr } = await run({
        ...underDeno(flags, ...call),
        cwd: dir.path,
      });
      assert.match(stdout + stderr, expected);
    });
  }
});
