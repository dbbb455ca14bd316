import assert from "node:assert/strict";
import { connect, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import {
  installed,
  type Launch,
  underDeno,
  withEnv,
} from "../../support/processes.ts";
import { listener, sandboxTest, scriptClient } from "../../support/scripts.ts";

const FILES = `export const execute = ({ read, write }) =>
  ({ text: read ? Deno.readTextFileSync(read) : Deno.writeTextFileSync(write, "changed") ?? "written" });`;
const GIT = `export const execute = ({ args }) => {
  const { stdout, stderr } = new Deno.Command("git", { args }).outputSync();
  return { said: new TextDecoder().decode(stdout.length ? stdout : stderr) };
};`;
const FETCH =
  `export const execute = async ({ url }) => ({ text: await (await fetch(url)).text() });`;

/** A PATH with `deno` alone on it, so there is no bubblewrap. */
function withoutSandbox(launch: Launch, bin: string): Launch {
  Deno.mkdirSync(bin);
  Deno.symlinkSync(
    Deno.execPath(),
    `${bin}/deno${Deno.build.os === "windows" ? ".exe" : ""}`,
  );
  return withEnv(launch, { PATH: bin });
}

sandboxTest(
  "a program that a TypeScript skill starts reaches only what the skill may, with or without an operator's file",
  async () => {
    using dir = folder(
      skill("lib/git", {
        code: GIT,
        permissions:
          `subprocess-commands = ["git"]\nfilesystem-paths = ["data"]`,
      }),
      { "data/open": "granted", "private": "CLASSIFIED", "etc/serve.toml": "" },
    );
    for (const more of [[], ["--config=etc/serve.toml"]]) {
      await using s = await connect({
        ...installed(
          "lib",
          "--allow-run=deno,git",
          "--allow-read=data",
          ...more,
        ),
        cwd: dir.path,
      });
      const show = async (path: string) =>
        textOf(
          await s.call("git", {
            args: ["diff", "--no-index", "/dev/null", path],
          }),
        );
      assert.match(await show("data/open"), /\+granted/);
      assert.match(await show(dir.at("private")), /Could not access/);
    }
  },
  "git",
);

sandboxTest(
  "a link in a declared folder leads nowhere, not even into the workspace",
  async () => {
    using dir = folder(
      skill("lib/a", {
        code: FILES,
        permissions:
          `filesystem = "read-write"\nfilesystem-paths = ["data", "../beside"]`,
      }),
      {
        "work/real/a": "granted",
        "work/data": { link: "real" },
        "work/real/out": { link: "../../private" },
        "work/real/in": { link: "../notes" },
        "work/notes": "CLASSIFIED",
        "private": "CLASSIFIED",
        "beside/b": "beside",
      },
    );
    await using s = await connect({
      ...installed(
        "../lib",
        "--allow-run=deno",
        "--allow-read",
        "--allow-write",
        "--scripts",
        "--workspace=.",
      ),
      cwd: dir.at("work"),
    });
    const text = async (input: object) => textOf(await s.call("a", input));
    assert.match(await text({ read: "data/a" }), /"granted"/);
    assert.match(await text({ read: "../beside/b" }), /"beside"/);
    assert.match(await text({ write: "data/new" }), /"written"/);
    for (const link of ["data/out", "data/in"]) {
      assert.match(await text({ read: link }), /NotFound/);
      await text({ write: link });
    }
    assert.deepEqual(
      ["private", "work/notes", "work/real/new"].map((path) =>
        Deno.readTextFileSync(dir.at(path))
      ),
      ["CLASSIFIED", "CLASSIFIED", "changed"],
    );
  },
);

Deno.test(
  "without a sandbox, declared paths are searched for links, and what needs one does not run",
  {
    ignore: Deno.build.os === "darwin",
  },
  async () => {
    using dir = folder(
      skill("lib/plain", {
        code: `export const execute = () => ({ ran: true })`,
      }),
      skill("lib/files", {
        code: FILES,
        permissions: `filesystem = "read-write"\nfilesystem-paths = ["data"]`,
      }),
      skill("lib/program", { code: GIT, permissions: `subprocess = true` }),
      skill("lib/online", { code: FETCH, permissions: `network = true` }),
      {
        "data/a": "granted",
        "data/same": { link: "a" },
        "private": "CLASSIFIED",
      },
    );
    await using s = await connect({
      ...withoutSandbox(
        underDeno(["-A"], "lib", "--allow-read", "--allow-write"),
        dir.at("bin"),
      ),
      cwd: dir.path,
    });
    assert.deepEqual((await s.call("plain")).structuredContent, { ran: true });
    const read = async (path: string) =>
      textOf(await s.call("files", { read: path }));
    assert.match(await read("data/same"), /"granted"/);
    // The second stays inside only until the skill moves it up.
    for (const link of ["../../private", "../a", dir.at("private")]) {
      dir.write({ "data/deep/link": { link } });
      assert.match(
        await read("data/deep/link"),
        /link".* may lead out of its declared paths/,
      );
      Deno.removeSync(dir.at("data/deep/link"));
    }
    assert.match(
      textOf(await s.call("program")),
      /starts programs, and so runs only in the sandbox/,
    );
    assert.match(
      textOf(await s.call("online")),
      /network = true, and so runs only in the sandbox/,
    );
  },
);

sandboxTest(
  "network = true reaches a local host only if it is named, from both runners",
  async () => {
    await using named = listener();
    await using unnamed = listener("127.0.0.2");
    await using loopback = listener();
    const permissions = "network = true";
    using dir = folder(skill("lib/a", { code: FETCH, permissions }), {
      "lib/a/get.sh": `curl -sS --noproxy "" "$1"`,
      "etc/serve.toml":
        `[skills.a]\npermissions = { network-hosts = ["${named.host}"] }`,
    });
    await using s = await scriptClient(
      installed(
        dir.at("lib"),
        "--allow-net",
        "--allow-run=deno",
        "--scripts",
        `--config=${dir.at("etc/serve.toml")}`,
      ),
    );
    for (
      const url of [
        named.url,
        unnamed.url,
        loopback.url.replace("127.0.0.1", "localhost"),
      ]
    ) {
      const results = [
        await s.call("a", { url }),
        (await s.script("a", "get.sh", { args: [url] })).result,
      ];
      for (const result of results) {
        assert.equal(
          /reached/.test(textOf(result)),
          url === named.url,
          textOf(result),
        );
        if (url !== named.url) assert.match(textOf(result), /--private-host=/);
      }
    }
    assert.deepEqual([named, unnamed, loopback].map((one) => one.requests()), [
      2,
      0,
      0,
    ]);
  },
  "curl",
);

sandboxTest(
  "a script is refused a variable that nobody named, while the instructions are given",
  async () => {
    using dir = folder(skill("a", { permissions: `env-read = ["KEY"]` }), {
      "a/env.sh": "env",
    });
    await using s = await scriptClient(
      underDeno(["-A"], dir.path, "--scripts", "--errors=tool"),
    );
    assert.match(textOf(await s.call("a")), /^Body of a/);
    assert.match(
      textOf(await s.call("effector_script", { skill: "a", script: "env.sh" })),
      /Use --allow-env=KEY to permit/,
    );
  },
);
