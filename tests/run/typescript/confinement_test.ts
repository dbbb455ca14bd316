import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { connect, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { underDeno, withEnv } from "../../support/processes.ts";

const returning = (expression: string) =>
  `export const execute = async () => ({ value: ${expression} });`;
const listen = () =>
  Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response("reached"),
  );

Deno.test("under -A, each act is refused until it is declared", async (t) => {
  await using listener = listen();
  using outside = folder({
    "a.txt": "reached",
    "a.ts": `export default "reached"`,
    "a.json": `"reached"`,
  });
  const at = (name: string) => JSON.stringify(outside.at(name));
  const url = (name: string) => JSON.stringify(pathToFileURL(outside.at(name)));
  const files = (mode: string) =>
    `filesystem = ["${mode}"]\nfilesystem-paths = [${at("")}]`;
  const host = `127.0.0.1:${listener.addr.port}`;
  const acts = {
    "read": [returning(`Deno.readTextFileSync(${at("a.txt")})`), files("read")],
    "node-read": [
      `import fs from "node:fs"; ${
        returning(`fs.readFileSync(${at("a.txt")}, "utf8")`)
      }`,
      files("read"),
    ],
    "import": [
      `import value from ${url("a.ts")}; ${returning("value")}`,
      files("read"),
    ],
    "import-json": [
      `import value from ${url("a.json")} with { type: "json" }; ${
        returning("value")
      }`,
      files("read"),
    ],
    "import-late": [
      returning(`(await import(${url("a.ts")})).default`),
      files("read"),
    ],
    "write": [
      returning(`Deno.writeTextFileSync(${at("new.txt")}, "") ?? "reached"`),
      files("write"),
    ],
    "connect": [
      returning(`await (await fetch("http://${host}")).text()`),
      `network-hosts = ["${host}"]`,
    ],
    "spawn": [
      returning(
        `new Deno.Command("git", { args: ["--version"] }).outputSync().success && "reached"`,
      ),
      `subprocess-commands = ["git"]`,
    ],
    "variable": [
      returning(`Deno.env.get("APP_KEY")`),
      `env-read = ["APP_KEY"]`,
    ],
    "system": [
      returning(`Deno.hostname() && "reached"`),
      `system = ["hostname"]`,
    ],
  };
  using dir = folder(
    ...Object.entries(acts).flatMap(([name, [code, permissions]]) => [
      skill(name, {
        code,
        permissions: `network-hosts = ["127.0.0.1:1"]\nenv-read = ["OTHER"]`,
      }),
      skill(`${name}-declared`, { code, permissions }),
    ]),
  );
  await using session = await connect(
    withEnv(
      underDeno(
        ["-A"],
        dir.path,
        "--allow-env",
        "--allow-read",
        "--allow-write",
        "--allow-net=127.0.0.1",
      ),
      { APP_KEY: "reached" },
    ),
  );
  for (const name of Object.keys(acts)) {
    await t.step(name, async () => {
      const refused = await session.call(name);
      assert.equal(refused.isError, true);
      assert.match(
        textOf(refused),
        /(Requires \w+ access|Failed to spawn).*does not declare/s,
      );
      assert.deepEqual(
        (await session.call(`${name}-declared`)).structuredContent,
        { value: "reached" },
      );
    });
  }
});

Deno.test("the ways around a grant are closed", async (t) => {
  await using listener = listen();
  const { port } = listener.addr;
  using dir = folder(
    {
      "secret.txt": "CLASSIFIED",
      "linked/out": { link: "../secret.txt" },
      "own/data.txt": "mine",
      "own/helper.ts": "export default 1",
      "tmp/.keep": "",
    },
    skill("own", {
      code: `import one from "./helper.ts"; ${
        returning(
          `one + Deno.readTextFileSync(new URL("data.txt", import.meta.url))`,
        )
      }`,
    }),
    skill("linked", { code: returning("1") }),
    skill("x,/comma", { code: returning("1") }),
    skill("remote", {
      code: `import "http://127.0.0.1:${port}/a.ts"; ${returning("1")}`,
      permissions: `network-hosts = ["127.0.0.1:1"]`,
    }),
    skill("outer", {
      code: returning(
        `Deno.readTextFileSync(new URL("inner/SKILL.md", import.meta.url))`,
      ),
    }),
    skill("outer/inner", { permissions: "network = true" }),
    skill("peeks", { code: returning("1") }),
    skill("peeks/shut", { permissions: "network = true" }),
    { "peeks/link": { link: "shut/SKILL.md" } },
    skill("port", {
      code: returning(`(await fetch("http://127.0.0.1:${port}")).ok`),
      permissions: `network-hosts = ["127.0.0.1"]`,
    }),
    skill("env", {
      code: returning(
        `[Deno.env.get("APP_KEY"), Deno.env.get("EFFECTOR_TOKEN")]`,
      ),
      permissions: `env-read = ["*"]`,
    }),
    skill("cache", {
      code: returning(`Deno.writeTextFileSync(Deno.env.get("DENO_DIR"), "")`),
      permissions: `env-read = ["*"]`,
    }),
  );
  const env = {
    APP_KEY: "given",
    EFFECTOR_TOKEN: "CLASSIFIED",
    TMPDIR: dir.at("tmp"),
  };
  await using session = await connect(
    withEnv(
      underDeno(
        ["-A", `--deny-net=127.0.0.1:${port}`],
        dir.path,
        "--allow-env",
        "--allow-net=127.0.0.1",
      ),
      env,
    ),
  );
  for (
    const [name, what, expected] of [
      ["own", "a skill reads and imports its own files", /"1mine"/],
      [
        "linked",
        "a link out of the folder",
        /the link "out" does not stay in the skill's folder/,
      ],
      ["comma", "a comma in the folder's path", /holds a comma/],
      [
        "remote",
        "a remote import",
        /did not load.*(--no-remote|import access)/s,
      ],
      ["outer", "a blocked inner skill", /Requires read access/],
      [
        "peeks",
        "a link into a blocked inner skill",
        /the link "link" does not stay/,
      ],
      [
        "port",
        "a port that Deno's --deny-net names",
        /Requires net access|sandbox refused the connection/,
      ],
      ["env", "the server's token", /\["given",null\]/],
      ["cache", "the child's own cache folder", /Requires write access/],
    ] as const
  ) {
    await t.step(
      what,
      async () => assert.match(textOf(await session.call(name)), expected),
    );
  }
  assert.deepEqual(
    [...Deno.readDirSync(dir.at("tmp"))].map(({ name }) => name)
      // The sandbox of the skill with a host has its folder there.
      .filter((name) => name !== `effector-${Deno.uid()}`),
    [".keep"],
  );
});

Deno.test("Deno's --deny-read holds inside the skill's own folder", async () => {
  using dir = folder(
    skill("a", {
      code:
        `export const execute = ({ path }) => ({ text: Deno.readTextFileSync(new URL(path, import.meta.url)) });`,
    }),
    {
      "a/data/open": "open",
      "a/data/key": "CLASSIFIED",
      "a/keys/one": "CLASSIFIED",
    },
  );
  const denied = ["data/key", "keys", "later"].map((path) =>
    dir.at(`a/${path}`)
  );
  await using session = await connect(
    underDeno(["-A", `--deny-read=${denied}`], dir.path),
  );
  const read = async (path: string) =>
    textOf(await session.call("a", { path }));
  assert.equal(await read("data/open"), `{"text":"open"}`);
  dir.write({ "a/later": "CLASSIFIED" });
  for (const path of ["data/key", "keys/one", "later"]) {
    assert.match(await read(path), /Requires read access/);
  }
});

Deno.test("a port that --deny-net names stays shut under a scoped grant of its host", async () => {
  await using open = listen();
  await using shut = listen();
  using dir = folder(skill("a", {
    code:
      `export const execute = async ({ port }) => ({ text: await (await fetch("http://127.0.0.1:" + port)).text() });`,
    permissions: `network-hosts = ["127.0.0.1"]`,
  }));
  await using session = await connect(underDeno(
    [
      "--allow-read",
      "--allow-run=deno",
      "--allow-net=127.0.0.1",
      `--deny-net=127.0.0.1:${shut.addr.port}`,
    ],
    dir.path,
  ));
  const reach = async ({ addr }: typeof open) =>
    textOf(await session.call("a", { port: addr.port }));
  assert.equal(await reach(open), `{"text":"reached"}`);
  assert.match(
    await reach(shut),
    /Requires net access|sandbox was not granted/,
  );
});
