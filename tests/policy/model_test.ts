import * as fc from "fast-check";
import assert from "node:assert/strict";
import { createEnforcer } from "../../lib/policy/permissions/enforcer.ts";
import { mergePermissions } from "../../lib/skills/permissions/merge_permissions.ts";
import { folder, skill } from "../support/folders.ts";
import { serving } from "../support/in_process.ts";
import { run, underDeno, withEnv } from "../support/processes.ts";

const READ_KEY = `export const execute = () => ({ key: Deno.env.get("KEY") })`;

Deno.test("code gets a variable only if someone named it", async (t) => {
  const permissions = `env-read = ["KEY"]`;
  using dir = folder(
    skill("lib/code", { permissions, code: READ_KEY }),
    skill("lib/text", { permissions }),
    skill("lib/other"),
    {
      "own.toml": `[skills.code]\npermissions = { ${permissions} }`,
      "other.toml": `[skills.other]\npermissions = { ${permissions} }`,
      "secret.toml": `[skills.other]\nsecrets = { KEY = ["a.test"] }`,
    },
  );
  const SCOPED = "--allow-read --allow-run=deno --allow-env=KEY";
  for (
    const [denoFlags, args, expected] of [
      ["-A", "code", /Use --allow-env=KEY to permit\.\n.*allow code --env=KEY/],
      ["-A --deny-env=OTHER", "code", /Use --allow-env=KEY/],
      ["-A", "text", /Body of text/],
      [SCOPED, "code", /"the value"/],
      ["-A", "code --allow-env=KEY", /"the value"/],
      ["-A", "code --config=own.toml", /"the value"/],
      [SCOPED, "code --config=other.toml", /Use --allow-env=KEY/],
      ["-A", "code --config=other.toml --allow-env", /"the value"/],
      ["-A", "code --config=secret.toml --allow-env=KEY", /keeps KEY secret/],
    ] as const
  ) {
    await t.step(`deno ${denoFlags} main.ts call ${args}`, async () => {
      const [name, ...flags] = args.split(" ");
      const call = ["call", "lib", name, "{}", ...flags];
      const { stdout, stderr } = await run({
        ...withEnv(underDeno(denoFlags.split(" "), ...call), {
          KEY: "the value",
        }),
        cwd: dir.path,
      });
      assert.match(stdout + stderr, expected);
    });
  }
});

Deno.test("the --allow-read that loads skills opens no private folder, and list names the flag that does", async () => {
  using dir = folder({ "private/a": "mine" });
  dir.write(skill("lib/a", {
    permissions: `filesystem-paths = ["private"]`,
    code:
      `export const execute = () => ({ a: Deno.readTextFileSync("private/a") })`,
  }));
  const start = (...args: string[]) =>
    run({
      ...underDeno(["--allow-read", "--allow-run=deno"], ...args),
      cwd: dir.path,
    });
  assert.equal((await start("call", "lib", "a", "{}")).code, 1);
  const { serverFlags } = JSON.parse(
    (await start("list", "lib", "--json")).stdout,
  );
  assert.deepEqual(serverFlags, [`--allow-read=${dir.at("private")}`]);
  const { stdout } = await start("call", "lib", "a", "{}", ...serverFlags);
  assert.deepEqual(JSON.parse(stdout), { a: "mine" });
});

Deno.test("the API's defaults name nothing for code, and an option that is given does", async () => {
  const files = skill("a", {
    permissions: `env-read = ["KEY"]\nfilesystem-paths = ["/data"]`,
    code: READ_KEY,
  });
  const denied = async (options: object) => {
    using s = await serving(files, options);
    return (await s.json("effector_inspect", { tool_name: "a" })).denied
      .map(({ permission }: { permission: string }) => permission);
  };
  assert.deepEqual(await denied({}), []);
  assert.deepEqual(await denied({ execute: true }), ["filesystem", "envRead"]);
  assert.deepEqual(
    await denied({
      execute: true,
      allowFilesystem: true,
      allowedEnvVars: ["KEY"],
    }),
    [],
  );
});

Deno.test("a wider server flag or table never allows less", () => {
  const POOLS = {
    net: ["a.test", "a.test:80", "own.test:80"],
    run: ["git", "deno"],
    read: ["/x", "/x/y", "/z"],
    env: ["A", "B", "EFFECTOR_TOKEN"],
  };
  const some = (pool: string[]) => fc.subarray(pool, { minLength: 1 });
  const declarations = fc.record({
    network: fc.constant(true),
    networkHosts: some(POOLS.net),
    subprocessCommands: some(POOLS.run),
    filesystemPaths: some(POOLS.read),
    envRead: some([...POOLS.env, "*"]),
  }, { requiredKeys: [] }).map((declared) => ({
    ...declared,
    ...declared.networkHosts && { network: true },
    ...declared.subprocessCommands && { subprocess: true },
    ...declared.filesystemPaths && { filesystem: ["read"] },
  }));
  /** A flag, and one that is no narrower. */
  const flags = (pool: string[]) =>
    fc.oneof(
      fc.constant([undefined, undefined]),
      fc.tuple(
        fc.oneof(fc.constant(undefined), fc.boolean(), some(pool)),
        fc.constant(true),
      ),
      some(pool).chain((wide) =>
        fc.tuple(fc.oneof(fc.constant(false), some(wide)), fc.constant(wide))
      ),
    );
  const policies = fc.tuple(...Object.values(POOLS).map(flags));
  let allowed = 0;
  fc.assert(
    fc.property(
      fc.tuple(declarations, declarations, declarations, declarations),
      policies,
      fc.boolean(),
      ([declared, own, more, others], pairs, isScript) => {
        const [narrow, wide] = [own, mergePermissions(own, more)].map(
          (permissions, side) => {
            const table = { permissions };
            return createEnforcer({
              policy: Object.fromEntries(
                Object.keys(POOLS).map((kind, i) => [kind, pairs[i][side]]),
              ),
              reserved: { hosts: ["own.test:80"] },
              tables: () => [table, { permissions: others }],
            }).verdict({
              name: "a",
              table,
              permissions: mergePermissions(declared, permissions),
            }, isScript);
          },
        );
        allowed += Number(narrow.allowed);
        if (narrow.allowed) assert.deepEqual(wide.denied, []);
      },
    ),
    { seed: 22, numRuns: 2000 },
  );
  assert.ok(allowed > 100);
});

Deno.test("code never runs on input that breaks its type, while instructions only warn", async () => {
  const typed = {
    input: "Pair",
    toml:
      `[effector.types.Pair]\ntype = "object"\nproperties = { a = { type = "number" }, b = { type = "number" } }`,
  };
  using s = await serving([
    skill("sum", {
      ...typed,
      code: `export const execute = ({ a, b }) => ({ sum: a + b })`,
    }),
    skill("text", typed),
  ], { execute: true });
  const input = { a: "1,000", b: 5 };
  assert.equal((await s.call("sum", input)).error.code, -32602);
  assert.match(
    (await s.call("text", input)).result.content[1].text,
    /Warning: Input validation failed/,
  );
});

Deno.test("an item written as for a shell draws a warning with the right spelling", async () => {
  using s = await serving(skill("a", {
    permissions:
      `filesystem-paths = ["$HOME/data", "%USERPROFILE%/a", "\${OUT}/b", "./fine"]
      env-read = ["$KEY", "FINE"]
      subprocess-commands = ["git status", "/opt/my tools/fine"]`,
  }));
  assert.deepEqual(
    s.notes().map((note) => note.replace(/^warning a\/effector.toml /, "")),
    [
      `filesystem-paths has "$HOME/data", which is taken literally. Write "~/data".`,
      `filesystem-paths has "%USERPROFILE%/a", which is taken literally. Write "~/a".`,
      `filesystem-paths has "\${OUT}/b", which is taken literally. Write the path itself, which may start with "~".`,
      `env-read has "$KEY", which is taken literally. Write "KEY".`,
      `subprocess-commands has "git status", which is taken literally. Write "git": a program is granted with any arguments.`,
    ],
  );
});
