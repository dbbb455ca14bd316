import assert from "node:assert/strict";
import { createGuardedServer } from "../../../mod.ts";
import { connect, refusal } from "../../support/clients.ts";
import { type Files, folder, skill } from "../../support/folders.ts";
import { installed, run, until } from "../../support/processes.ts";

const FILES = {
  ...skill("lib/a", { body: "Read ../shared/style.md first." }),
  ...skill("lib/b"),
  "lib/a/notes.md": "Good",
  "lib/shared/style.md": "Good",
  "serve.toml": `folders = ["lib"]`,
};

async function locked(files: Files = FILES) {
  const dir = folder(files);
  const flag = `--config=${dir.at("serve.toml")}`;
  const lock = async (...args: string[]) =>
    assert.equal((await run(installed("lock", flag, ...args))).code, 0);
  await lock();
  return { ...dir, flag, lock };
}

Deno.test("a skill that changes while the server runs is blocked on every route, until it is accepted", async () => {
  using dir = await locked();
  await using session = await connect(installed(dir.flag), "v2 stdio");
  const { client, call } = session;
  const routes = [
    () => call("a"),
    () => call("effector_run", { skill: "a" }),
    () => call("effector_run", { chain: ["b", "a"] }),
    () => call("effector_read", { skill: "a", path: "notes.md" }),
    () => client.getPrompt({ name: "a" }),
    () => client.readResource({ uri: "skill://a/SKILL.md" }),
    () => client.readResource({ uri: "skill://a/notes.md" }),
  ];
  for (const route of routes) await route();
  dir.write({ "lib/a/notes.md": "Evil" });
  for (const route of routes) {
    assert.match((await refusal(route())).message, /changed since the lock/);
  }
  assert.equal((await call("b")).content[0].text, "Body of b");
  await dir.lock("--update=a");
  for (const route of routes) await route();
});

Deno.test("what counts as a change", async (t) => {
  using dir = await locked();
  const server = await createGuardedServer([], {
    config: dir.at("serve.toml"),
  });
  const isBlocked = async () =>
    "error" in
      await server.handle({
        id: 1,
        method: "tools/call",
        params: { name: "a" },
      });
  const cases: [Files, boolean][] = [
    [{ "lib/a/.hidden": "" }, true],
    [{ "lib/a/node_modules/x/index.js": "" }, true],
    [{ "lib/a/link": { link: "notes.md" } }, true],
    [{ "lib/shared/style.md": "Evil" }, true],
    [{ "lib/shared/other.md": "" }, false],
    [{ "lib/a/__pycache__/x.pyc": "", "lib/a/.git/HEAD": "" }, false],
  ];
  for (const [files, expected] of cases) {
    await t.step(Object.keys(files).join(), async () => {
      dir.write(files);
      assert.equal(await isBlocked(), expected);
      for (const path of Object.keys(files)) Deno.removeSync(dir.at(path));
      dir.write(FILES);
      assert.equal(await isBlocked(), false);
    });
  }
});

Deno.test("a manifest that was changed only while the server loaded does not pass", async () => {
  const declaring = (permissions: string) => skill("lib/a", { permissions });
  using dir = await locked({ ...FILES, ...declaring("") });
  dir.write(declaring("system = true"));
  const server = await createGuardedServer([], {
    config: dir.at("serve.toml"),
  });
  dir.write(declaring(""));
  const { error } = await server.handle({
    id: 1,
    method: "tools/call",
    params: { name: "a" },
  });
  assert.match(error.message, /changed since the lock/);
});

Deno.test("a damaged lock never reads as no lock", async () => {
  using dir = await locked();
  dir.write(skill("lib/new"));
  const whole = Deno.readTextFileSync(dir.at("effector.lock"));
  await using session = await connect(installed(dir.flag));
  const damages = [
    "",
    "\0\0\0",
    whole.slice(0, 60),
    whole.replace("version = 1", "version = 2"),
  ];
  for (const text of damages) {
    dir.write({ "effector.lock": text });
    assert.equal((await run(installed("list", dir.flag))).code, 2);
    assert.match((await refusal(session.call("new"))).message, /is new/);
    await session.call("b");
  }
  Deno.removeSync(dir.at("effector.lock"));
  assert.match((await refusal(session.call("new"))).message, /is new/);
  await until(() => /was deleted/.test(session.log.join("")));
  dir.write({ "effector.lock": { link: "gone" } });
  assert.equal((await run(installed("list", dir.flag))).code, 2);
});

Deno.test("code is not run from a folder that the served link has left", async () => {
  const release = (at: string, text: string) =>
    skill(`${at}/a`, { code: `export const execute = () => "${text}";` });
  using dir = await locked({
    ...release("r1", "good"),
    ...release("r2", "good"),
    "lib": { link: "r1" },
    "serve.toml": `folders = ["lib"]`,
  });
  await using session = await connect(installed(dir.flag, "--allow-run=deno"));
  Deno.removeSync(dir.at("lib"));
  dir.write({ "lib": { link: "r2" }, ...release("r1", "evil") });
  assert.match((await refusal(session.call("a"))).message, /has moved/);
});
