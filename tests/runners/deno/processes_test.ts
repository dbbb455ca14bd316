import assert from "node:assert/strict";
import { connect, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import {
  isRunning,
  spawn,
  start,
  underDeno,
  until,
  WINDOWS,
} from "../../support/processes.ts";

const FLAGS = ["--allow-read", "--allow-run=deno"];
const CODE = `export async function execute({ spin, hang, wait = 0, echo }) {
  if (spin || hang) console.log("pid", Deno.pid);
  while (spin);
  await new Promise((resolve) => hang || setTimeout(resolve, wait));
  return { pid: Deno.pid, echo };
}`;
const loggedPid = async (log: string[]) =>
  Number(await until(() => /pid (\d+)/.exec(log.join(""))?.[1]));

for (const how of ["stdin closes", "SIGTERM", "SIGKILL"] as const) {
  Deno.test(`no child is left after ${how}, even while it spins`, {
    ignore: WINDOWS && how === "SIGTERM",
  }, async () => {
    using dir = folder(
      skill("a", { code: CODE }),
      skill("idle", { code: CODE }),
    );
    await using server = start(underDeno(FLAGS, dir.path, "--timeout=600"));
    const idle = (await server.request("tools/call", { name: "idle" })).result
      .structuredContent.pid;
    await server.write(
      `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"spin":true}}}\n`,
    );
    const spinning = await loggedPid(server.log);
    assert.ok(isRunning(spinning));
    if (how === "stdin closes") await server.endInput();
    else server.child.kill(how);
    await until(() => !isRunning(spinning) && !isRunning(idle));
    const { code } = await server.ended;
    if (how === "stdin closes") {
      assert.deepEqual([code, server.messages().at(-1).result.isError], [
        0,
        true,
      ]);
    }
  });
}

Deno.test("cancelling kills the child, but lets the calls that share it finish", async () => {
  using dir = folder(skill("a", { code: CODE }));
  await using session = await connect(underDeno(FLAGS, dir.path));
  const cancel = new AbortController();
  const cancelled = session.call("a", { hang: true }, {
    signal: cancel.signal,
  });
  const pid = await loggedPid(session.log);
  const sibling = session.call("a", { wait: 300 });
  cancel.abort();
  await assert.rejects(cancelled);
  assert.equal((await sibling).structuredContent.pid, pid);
  await until(() => !isRunning(pid));
  assert.notEqual((await session.call("a")).structuredContent.pid, pid);
});

Deno.test("limit: eight warm children serve any number of skills, each call with its own reply", async () => {
  const names = Array.from({ length: 11 }, (_, i) => `s${i}`);
  using dir = folder(...names.map((name) => skill(name, { code: CODE })));
  await using session = await connect(underDeno(FLAGS, dir.path));
  const pidsOf = (names: string[]) =>
    Promise.all(names.map(async (name, echo) => {
      const { structuredContent } = await session.call(name, {
        echo,
        wait: echo % 3,
      });
      assert.equal(structuredContent.echo, echo);
      return structuredContent.pid;
    }));
  const warm = await pidsOf(names.slice(0, 8));
  assert.deepEqual(await pidsOf(names.slice(0, 8)), warm);
  const all = await pidsOf([...names, ...names, ...names]);
  assert.ok([...new Set(all)].filter(isRunning).length <= 8);
});

Deno.test("limit: 16 calls run in a child, 256 wait, and the next is refused at once", async () => {
  using dir = folder(skill("a", { code: CODE }));
  await using session = await connect(underDeno(FLAGS, dir.path));
  const calls = Array.from(
    { length: 273 },
    (_, echo) => session.call("a", { echo, wait: echo < 16 ? 3000 : 0 }),
  );
  assert.match(textOf(await calls[272]), /limit is 256 waiting calls/);
  const results = await Promise.all(calls.slice(0, 272));
  assert.deepEqual(results.map((result) => result.structuredContent.echo), [
    ...Array(272).keys(),
  ]);
});

Deno.test("a time-out fires while the client is not reading", async () => {
  using dir = folder(
    skill("a", { code: CODE }),
    skill("long", { body: "x".repeat(500_000) }),
  );
  const server = spawn(underDeno(FLAGS, dir.path, "--timeout=3"));
  const stdin = server.stdin.getWriter();
  const call = (name: string) =>
    stdin.write(
      new TextEncoder().encode(
        `{"id":"${name}","method":"tools/call","params":{"name":"${name}","arguments":{"spin":true}}}\n`,
      ),
    );
  const log: string[] = [];
  const logging = server.stderr.pipeThrough(new TextDecoderStream()).pipeTo(
    new WritableStream({ write: (text) => void log.push(text) }),
  );
  await call("a");
  const pid = await loggedPid(log);
  await call("long");
  await until(() => !isRunning(pid));
  await Promise.all([stdin.close(), server.stdout.cancel(), logging]);
  assert.equal((await server.status).code, 0);
});
