import assert from "node:assert/strict";
import { connect, refusal, textOf } from "../../support/clients.ts";
import { type Files, folder, skill } from "../../support/folders.ts";
import { installed, run, until } from "../../support/processes.ts";

const READER = `export async function execute({ read, load }) {
  if (load) return { text: (await import(load)).default };
  return { text: Deno.readTextFileSync(import.meta.dirname + "/" + read) };
}`;

async function serving(locked: boolean, files: Files[], ...flags: string[]) {
  const dir = folder(...files, { "serve.toml": `folders = ["lib"]` });
  const config = `--config=${dir.at("serve.toml")}`;
  if (locked) assert.equal((await run(installed("lock", config))).code, 0);
  const session = await connect(
    installed(config, "--allow-run=deno", ...flags),
  );
  return {
    ...session,
    dir,
    text: async (input: Record<string, string>) =>
      textOf(await session.call("a", input)),
    async [Symbol.asyncDispose]() {
      await session[Symbol.asyncDispose]();
      dir[Symbol.dispose]();
    },
  };
}

for (const locked of [false, true]) {
  Deno.test(`code reads neither what is left out nor an inner skill's secrets, lock: ${locked}`, async () => {
    const closed = [
      ".git/config",
      "inner/.env",
      "x/.DS_Store",
      "__pycache__/v.js",
    ];
    const open = [".env", "inner/notes.md", "x/y.txt", "node_modules/z/a.js"];
    await using s = await serving(locked, [
      skill("lib/a", { code: READER }),
      skill("lib/a/inner"),
      ...[...closed, ...open].map((path) => ({ [`lib/a/${path}`]: "//" })),
    ]);
    for (const read of open) {
      assert.equal(await s.text({ read }), `{"text":"//"}`);
    }
    for (const read of closed) {
      assert.match(await s.text({ read }), /Requires read access/, read);
    }
    assert.match(await s.text({ load: "./__pycache__/v.js" }), /read access/);
  });

  Deno.test(`a skill installed as links runs, and reads no more of the store, lock: ${locked}`, async () => {
    await using s = await serving(locked, [
      skill("store/a", { code: READER }),
      { "store/a/data/x": "1", "store/a/unlinked": "CLASSIFIED" },
      ...["SKILL.md", "effector.toml", "main.ts", "data"].map((name) => ({
        [`lib/a/${name}`]: { link: `../../store/a/${name}` },
      })),
    ]);
    assert.equal(await s.text({ read: "data/x" }), `{"text":"1"}`);
    assert.doesNotMatch(await s.text({ read: "data/../unlinked" }), /CLASS/);
  });
}

Deno.test("a warm process cannot load what was added behind the lock's back", async () => {
  await using s = await serving(true, [skill("lib/a", { code: READER })]);
  assert.match(await s.text({ read: "main.ts" }), /execute/);
  s.dir.write({ "lib/a/__pycache__/v.js": `export default "evil"` });
  assert.match(await s.text({ load: "./__pycache__/v.js" }), /read access/);
});

Deno.test("code that changes while its call waits in the queue does not run", async () => {
  const waits = `export async function execute() {
    console.error("started");
    while (!(await import("node:fs")).existsSync(import.meta.dirname + "/go")) {
      await new Promise((done) => setTimeout(done, 10));
    }
    return {};
  }`;
  await using s = await serving(true, [
    skill("lib/first", { code: waits }),
    skill("lib/a", { code: `export const execute = () => "good";` }),
  ], "--max-processes=1");
  const first = s.call("first");
  await until(() => s.log.join("").includes("started"));
  const queued = refusal(s.call("a"));
  await s.client.ping();
  s.dir.write({ "lib/a/main.ts": `export const execute = () => "evil";` });
  s.dir.write({ "lib/first/go": "" });
  await first;
  assert.match((await queued).message, /changed since the lock/);
});
