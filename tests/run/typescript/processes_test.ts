import assert from "node:assert/strict";
import { relayUrl } from "../../../lib/run/typescript/bootstrap.ts";
import { connect, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import {
  isRunning,
  spawn,
  start,
  underDeno,
  until,
  WINDOWS,
  withEnv,
} from "../../support/processes.ts";
import { processesWith, sandboxTest } from "../../support/scripts.ts";

const FLAGS = ["--allow-read", "--allow-run=deno"];
const CODE = `export async function execute({ spin, spinUntil, echo }) {
  if (spin || spinUntil) console.log("pid", Deno.pid);
  while (spin);
  while (spinUntil) try { spinUntil = !Deno.statSync(spinUntil) } catch {}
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

Deno.test("cancelling a call ends its process, and no other call to the skill", async () => {
  using dir = folder(skill("a", { code: CODE }));
  await using session = await connect(underDeno(FLAGS, dir.path));
  const computing = session.call("a", { spinUntil: dir.at("a", "go") });
  const first = await loggedPid(session.log);
  session.log.length = 0;
  const cancel = new AbortController();
  const cancelled = session.call("a", { spin: true }, {
    signal: cancel.signal,
  });
  const second = await loggedPid(session.log);
  cancel.abort();
  await assert.rejects(cancelled);
  await until(() => !isRunning(second));
  dir.write({ "a/go": "" });
  assert.equal((await computing).structuredContent.pid, first);
});

Deno.test("limit: --max-processes bounds the warm processes, and each call gets its own reply", async () => {
  const names = Array.from({ length: 6 }, (_, i) => `s${i}`);
  using dir = folder(...names.map((name) => skill(name, { code: CODE })));
  await using session = await connect(
    underDeno(FLAGS, dir.path, "--max-processes=4"),
  );
  const pidsOf = (names: string[]) =>
    Promise.all(names.map(async (name, echo) => {
      const { structuredContent } = await session.call(name, { echo });
      assert.equal(structuredContent.echo, echo);
      return structuredContent.pid;
    }));
  const warm = await pidsOf(names.slice(0, 4));
  assert.deepEqual(await pidsOf(names.slice(0, 4)), warm);
  const all = await pidsOf([...names, ...names, ...names]);
  assert.equal([...new Set(all)].filter(isRunning).length, 4);
});

Deno.test("limit: 256 calls wait, and the next is refused at once", async () => {
  using dir = folder(skill("a", { code: CODE }));
  await using session = await connect(
    underDeno(FLAGS, dir.path, "--max-processes=1"),
  );
  const calls = Array.from(
    { length: 258 },
    (_, echo) => session.call("a", { echo, spinUntil: dir.at("a", "go") }),
  );
  assert.match(textOf(await calls[257]), /limit is 256 waiting calls/);
  dir.write({ "a/go": "" });
  const results = await Promise.all(calls.slice(0, 257));
  assert.deepEqual(results.map((result) => result.structuredContent.echo), [
    ...Array(257).keys(),
  ]);
});

for (const how of ["time-out", "SIGKILL"]) {
  sandboxTest(
    `the programs that a skill started end with it, after a ${how}`,
    async () => {
      const seconds = `600.${crypto.getRandomValues(new Uint32Array(1))}`;
      using dir = folder(skill("a", {
        permissions: `subprocess-commands = ["sh"]`,
        code: `export async function execute() {
        const args = ["-c", "(setsid sleep ${seconds} &); env -i setsid sleep ${seconds} & wait"];
        await new Deno.Command("sh", { args }).spawn().status;
      }`,
      }));
      const timeout = how === "time-out" ? 10 : 600;
      await using server = start(
        underDeno(
          ["--allow-read", "--allow-run=deno,sh"],
          dir.path,
          `--timeout=${timeout}`,
        ),
      );
      await server.write(
        `{"id":1,"method":"tools/call","params":{"name":"a"}}\n`,
      );
      const pids = await until(() => {
        const found = processesWith(`sleep\0${seconds}`);
        return found.length >= 2 ? found : undefined;
      });
      if (how === "SIGKILL") server.child.kill("SIGKILL");
      await until(() => !pids.some(isRunning));
    },
  );
}

Deno.test("no temporary folder stays after calls are cancelled at a cold start, or spin as they load", async () => {
  using dir = folder(
    skill("a", { code: CODE }),
    skill("top", { code: `console.log("pid", Deno.pid); while (true);` }),
  );
  using temporary = folder();
  await using server = start(withEnv(
    underDeno([...FLAGS, "--allow-env=TMPDIR"], dir.path),
    { TMPDIR: temporary.path },
  ));
  const call = (id: number, name: string) =>
    server.write(
      `{"id":${id},"method":"tools/call","params":{"name":"${name}"}}\n`,
    );
  const cancel = (id: number) =>
    server.write(
      `{"method":"notifications/cancelled","params":{"requestId":${id}}}\n`,
    );
  await call(1, "top");
  await loggedPid(server.log);
  await cancel(1);
  for (let id = 2; id < 10; id++) {
    await call(id, "a");
    await new Promise((resolve) => setTimeout(resolve, id * 5));
    await cancel(id);
  }
  await server.endInput();
  await server.ended;
  assert.deepEqual([...Deno.readDirSync(temporary.path)], []);
});

Deno.test("no temporary folder stays after a child is killed", async () => {
  // Reading a stack makes Deno write its cache, here after it was first removed.
  const code = `export async function execute(_: unknown) {
    await new Promise((resolve) => setTimeout(resolve, 400));
    console.log(new Error().stack && "pid", Deno.pid);
    while (true);
  }`;
  using dir = folder(skill("a", { code }));
  using temporary = folder();
  await using server = start(withEnv(
    underDeno([...FLAGS, "--allow-env=TMPDIR"], dir.path),
    { TMPDIR: temporary.path },
  ));
  await server.write(`{"id":1,"method":"tools/call","params":{"name":"a"}}\n`);
  Deno.kill(await loggedPid(server.log), "SIGKILL");
  await server.endInput();
  await server.ended;
  assert.deepEqual([...Deno.readDirSync(temporary.path)], []);
});

Deno.test("the child's command line fits the 8,191 characters of a Windows shim", () => {
  assert.ok(relayUrl().length < 4096, `${relayUrl().length} characters`);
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
