import assert from "node:assert/strict";
import { createGuardedServer } from "../../../mod.ts";
import { connect, refusal, textOf, type Wire } from "../../support/clients.ts";
import { type Files, folder, skill } from "../../support/folders.ts";
import { installed, run, until } from "../../support/processes.ts";
import { workflow } from "../../workflows/support.ts";

/** A skill that has the word in every place where its author can write. */
const saying = (name: string, word: string): Files => ({
  ...skill(`lib/${name}`, {
    description: `${word} text`,
    front: `argument-hint: ${word}\ntags: [${word}]\nmetadata: {a: ${word}}`,
    input: `${word}In`,
    output: "String",
    permissions: `env-read = ["${word}"]`,
    toml:
      `[effector.types.${word}In]\ntype = "object"\nproperties.a = { type = "string", description = "${word}" }`,
  }),
  [`lib/${name}/${word}.md`]: "",
});

async function locked(...files: Files[]) {
  const dir = folder(...files, {
    "serve.toml": `folders = ["lib"]\nallow-env = true`,
  });
  const flag = `--config=${dir.at("serve.toml")}`;
  const lock = async (...args: string[]) =>
    assert.equal((await run(installed("lock", flag, ...args))).code, 0);
  await lock();
  return { ...dir, flag, lock };
}

async function everythingShown({ client, call }: Wire, names: string[]) {
  const asked = [
    client.listTools(),
    client.listPrompts(),
    client.listResources(),
    call("effector_discover", {}),
    call("effector_discover", { query: "text", brief: true }),
    call("effector_discover", { input_type: "Nothing" }),
    call("effector_compose", { from_type: "*", to_type: "String" }),
    call("effector_inspect", {}),
    ...names.flatMap((name) => [
      call(name),
      call("effector_inspect", { tool_name: name }),
      call("effector_read", { skill: name }),
      call("effector_run", { chain: [name, name] }),
      client.getPrompt({ name }),
    ]),
  ];
  return JSON.stringify(
    await Promise.all(
      asked.map((it) => it.catch((e: Wire) => [e.message, e.data])),
    ),
  );
}

Deno.test("a changed or new skill shows its name and a fixed text, until it is accepted", async () => {
  using dir = await locked(saying("a", "Good"), saying("b", "Kept"));
  dir.write({ ...saying("a", "Evil"), ...saying("added", "Evil") });
  await using session = await connect(installed(dir.flag));
  const shown = await everythingShown(session, ["a", "added"]);
  assert.doesNotMatch(shown, /Evil/i);
  assert.match(shown, /Kept text/);
  const { tools } = await session.client.listTools();
  assert.deepEqual(
    tools.filter(({ description }: Wire) => /^Blocked: /.test(description))
      .map(({ name }: Wire) => name),
    ["a", "added"],
  );
  await dir.lock("--update=added");
  assert.match(textOf(await session.call("added", { a: "" })), /Body of added/);
  assert.match(await everythingShown(session, []), /Evil text/);
});

Deno.test("a skill that changes on a running server is hidden from its next use until it is put back", async () => {
  using dir = await locked(saying("a", "Good"));
  await using session = await connect(installed(dir.flag));
  dir.write({ "lib/a/Good.md": "Evil" });
  await refusal(session.call("a", { a: "" }));
  assert.doesNotMatch(await everythingShown(session, ["a"]), /Good/);
  dir.write({ "lib/a/Good.md": "" });
  assert.match(textOf(await session.call("a", { a: "" })), /Body of a/);
});

Deno.test("a change that nobody has used yet shows none of its text or files", async () => {
  using dir = await locked(
    saying("a", "Good"),
    skill("lib/b", { body: "Read ../a/Good.md" }),
  );
  const read = { skill: "b", path: "../a/Good.md" };
  await using lister = await connect(installed(dir.flag));
  await using reader = await connect(installed(dir.flag));
  assert.ok(!(await reader.call("effector_read", read)).isError);
  dir.write({ ...saying("a", "Evil"), "lib/a/Good.md": "Evil" });
  assert.doesNotMatch(await everythingShown(lister, []), /Evil/);
  assert.match(textOf(await reader.call("effector_read", read)), /has no file/);
});

Deno.test("a list follows a new lock, though no skill has been used", async () => {
  using dir = await locked(skill("lib/a"));
  dir.write({ "lib/a/notes.md": "" });
  await using session = await connect(installed(dir.flag));
  const listed = async () =>
    (await session.client.listTools()).tools.at(-1).description;
  assert.match(await listed(), /^Blocked/);
  await dir.lock();
  assert.match(await listed(), /^About a/);
});

Deno.test("text that was changed only while the server loaded is never shown", async () => {
  using dir = await locked(skill("lib/a"), skill("lib/b"));
  dir.write({
    ...skill("lib/a", { description: "Evil" }),
    ...skill("lib/b", { body: "Evil" }),
  });
  await using session = await connect(installed(dir.flag));
  dir.write({ ...skill("lib/a"), ...skill("lib/b") });
  assert.doesNotMatch(await everythingShown(session, ["a", "b"]), /Evil/);
  assert.match((await refusal(session.call("a"))).message, /needs a reload/);
  assert.match(textOf(await session.call("b")), /Body of b/);
});

Deno.test("a workflow does not show the types of a step that is blocked", async () => {
  using dir = await locked(
    saying("a", "Good"),
    workflow("lib/flow", [{ skill: "a" }]),
  );
  await using before = await connect(installed(dir.flag));
  const inspected = await before.call("effector_inspect", {
    tool_name: "flow",
  });
  assert.match(textOf(inspected), /Good/);
  dir.write(saying("a", "Evil"));
  await using session = await connect(installed(dir.flag));
  assert.doesNotMatch(await everythingShown(session, ["flow"]), /Evil/);
  assert.match(
    (await refusal(session.call("flow"))).message,
    /"a" has changed/,
  );
});

Deno.test("handleRequest answers at once under a lock", async () => {
  using dir = await locked(skill("lib/a"));
  const server = await createGuardedServer([], {
    config: dir.at("serve.toml"),
  });
  const ask = (method: string, params?: object): Wire =>
    server.handleRequest({ id: 1, method, params });
  assert.match(textOf(ask("tools/call", { name: "a" }).result), /Body of a/);
  dir.write({ "lib/a/new.md": "" });
  assert.match(ask("tools/call", { name: "a" }).error.message, /has changed/);
  assert.match(ask("tools/list").result.tools.at(-1).description, /^Blocked/);
  assert.match(server.toolMap.get("a")!.description, /^Blocked/);
});

Deno.test("other requests are answered while a large skill or library is compared", async () => {
  const many = (path: (index: number) => Files): Files[] =>
    Array.from({ length: 3000 }, (_, index) => path(index));
  using dir = await locked(
    skill("lib/big"),
    ...many((index) => ({
      [`lib/big/node_modules/${index % 50}/${index}.js`]: "",
    })),
  );
  const server = await createGuardedServer([], {
    config: dir.at("serve.toml"),
  });
  for (
    const request of [
      { method: "tools/call", params: { name: "big" } },
      { method: "resources/list" },
    ]
  ) {
    let hadTurn = false;
    setTimeout(() => hadTurn = true);
    const { result } = await server.handle({ id: 1, ...request });
    assert.match(JSON.stringify(result), /big/);
    assert.ok(hadTurn);
  }
  dir.write({ "lib/big/node_modules/0/0.js": "evil" });
  const { result } = await server.handle({ id: 1, method: "resources/list" });
  assert.doesNotMatch(JSON.stringify(result), /big/);
});

Deno.test("under --watch, clients hear when a reload blocks a skill, and when a new lock lets it back", async () => {
  using dir = await locked(skill("lib/a"), { "lib/a/notes.md": "Good" });
  await using session = await connect(installed(dir.flag, "--watch"));
  let heard = 0;
  session.client.fallbackNotificationHandler = ({ method }: Wire) =>
    Promise.resolve(heard += Number(method.includes("tools")));
  dir.write({ "lib/a/notes.md": "New" });
  await until(() => heard === 1);
  await dir.lock();
  await session.call("a");
  await until(() => heard === 2);
});
