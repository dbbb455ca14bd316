import * as fc from "fast-check";
import assert from "node:assert/strict";
import { createPermissionEnforcer } from "../../mod.ts";
import { skill } from "../support/folders.ts";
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
