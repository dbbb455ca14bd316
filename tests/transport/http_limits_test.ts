// The server runs in this process here, so that its limits can be made small.
// tests/bench/hostile_clients.ts has the same cases at full size.
import assert from "node:assert/strict";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { policyFrom } from "../../lib/cli/policy.ts";
import { resolveSettings } from "../../lib/policy/config/settings.ts";
import { createCore } from "../../lib/mcp/create_core.ts";
import { createByteBudget } from "../../lib/transport/http/byte_budget.ts";
import { HTTP_LIMITS } from "../../lib/transport/http/limits.ts";
import { serveHttp } from "../../lib/transport/http/serve_http.ts";
import { EXAMPLES, folder, skill } from "../support/folders.ts";
import { installed, OWN_FOLDERS, start, until } from "../support/processes.ts";
import { sandboxTest } from "../support/scripts.ts";
import {
  after,
  call,
  LISTEN,
  modern,
  PING,
  post,
  rawPost,
  rawSocket,
  request,
  subscribe,
} from "./wire.ts";

const READ = request(1, "resources/read", { uri: "skill://a/big.bin" });
const NEVER = 3_600_000;

async function serving(limits: Partial<typeof HTTP_LIMITS>, options = {}) {
  // Each of these bytes takes six in JSON, so the reply outgrows the kernel's buffers.
  const dir = folder(skill("a"), { "a/big.bin": "\x1b".repeat(3_000_000) });
  const settings = await resolveSettings([dir.path], {
    http: ":0",
    watch: true,
    ...options,
  });
  const core = await createCore(settings, { policy: policyFrom({}) });
  const { url = "", stop, finished } = await serveHttp(
    core,
    settings.address!,
    {
      ...HTTP_LIMITS,
      headersMs: NEVER,
      requestMs: NEVER,
      idleMs: NEVER,
      stalledMs: NEVER,
      ...limits,
    },
  );
  const sockets: ReturnType<typeof rawSocket>[] = [];
  return {
    url,
    core,
    socket(bytes?: string) {
      sockets.push(rawSocket(url, bytes));
      return sockets.at(-1)!;
    },
    async [Symbol.asyncDispose]() {
      sockets.forEach((socket) => socket.destroy());
      stop();
      await finished;
      await core.close();
      dir[Symbol.dispose]();
    },
  };
}

for (
  const [kind, limits, bytes] of [
    ["sends nothing", { headersMs: 100 }, ""],
    [
      "stops within its headers",
      { headersMs: 100 },
      "POST /mcp HTTP/1.1\r\nHo",
    ],
    [
      "stops within its body",
      { headersMs: 100, requestMs: 200 },
      rawPost(PING).slice(0, -5),
    ],
    ["is idle after a reply", { idleMs: 100 }, rawPost(PING)],
    ["sends too many requests ahead", {}, rawPost(PING).repeat(30)],
  ] as const
) {
  Deno.test(`limit: a connection that ${kind} is ended`, async () => {
    await using server = await serving(limits);
    const socket = server.socket(bytes).resume();
    await until(() => socket.closed);
    assert.equal((await post(server.url)).status, 200);
  });
}

sandboxTest(
  "limit: an upload has its time anew with each piece, and is ended when it stands still",
  async () => {
    using work = folder();
    // The launcher takes its folders from this process.
    using variables = new DisposableStack();
    for (const [name, path] of Object.entries(OWN_FOLDERS)) {
      const before = Deno.env.get(name);
      Deno.env.set(name, path);
      variables.defer(() =>
        before ? Deno.env.set(name, before) : Deno.env.delete(name)
      );
    }
    await using server = await serving({ requestMs: 4000 }, {
      scripts: true,
      workspace: work.path,
    });
    const [slow, stalled] = ["slow", "stalled"].map((name) =>
      server.socket(
        `PUT /files/${name} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60\r\n\r\n`,
      )
    );
    stalled.resume();
    for (let sent = 0; sent < 60; sent++) await delay(100, slow.write("x"));
    const names = () =>
      [...Deno.readDirSync(work.path)].map(({ name }) => name);
    await until(() => stalled.closed && names().join() === "slow");
  },
);

Deno.test("a connection can be used again after the time for headers, and for requests sent ahead", async () => {
  await using server = await serving({ headersMs: 1000 });
  const socket = server.socket(rawPost(PING));
  let received = "";
  socket.on("data", (chunk) => received += chunk).resume();
  const silent = server.socket().resume();
  await until(() => silent.closed);
  socket.write([2, 3, 4].map((id) => rawPost(request(id, "ping"))).join(""));
  await until(() => received.includes('"id":4'));
  assert.deepEqual(received.match(/(?<="id":)\d/g), ["1", "2", "3", "4"]);
});

Deno.test("limit: connections and subscriptions", async () => {
  await using server = await serving({ connections: 2, subscriptions: 1 });
  assert.equal((await subscribe(server.url)).status, 200);
  const second = server.socket(rawPost(LISTEN));
  assert.match(
    String((await once(second.resume(), "data"))[0]),
    /503.*limit of 1 subscription/s,
  );
  // The idle connection gives way. Once both are in use, a new one is closed.
  const third = server.socket(
    rawPost(PING, { expect: "100-continue" }).slice(0, -5),
  );
  await once(third.resume(), "data");
  await until(() => second.closed);
  await assert.rejects(post(server.url));
});

Deno.test("a client that sends its whole body before it reads gets its refusal", async () => {
  await using server = await serving({});
  for (const connection of ["close", "keep-alive"]) {
    for (
      const [status, length, headers] of [
        [413, 30_000_000, {}],
        [403, 9_000_000, { host: "other.example" }],
      ] as const
    ) {
      const socket = server.socket();
      const bytes = rawPost(" ".repeat(length), { connection, ...headers });
      let sent: unknown;
      socket.write(bytes, (error) => sent = error ?? "whole");
      assert.equal(await until(() => sent), "whole");
      const [reply] = await once(socket.resume(), "data");
      assert.equal(String(reply).slice(9, 12), String(status));
    }
  }
});

Deno.test("limit: an unread reply makes the next request wait, and then get 503", async () => {
  await using server = await serving({ callerBytes: 1_000_000, waitMs: 50 });
  for (const message of [READ, modern(READ)]) {
    const stalled = server.socket(rawPost(message));
    await once(stalled, "readable");
    const { status, headers } = await post(server.url);
    assert.deepEqual([status, headers["retry-after"]], [503, "5"]);
    stalled.destroy();
    await until(async () => (await post(server.url)).status === 200);
  }
});

Deno.test("limit: a client that does not read is ended, and the one that waited is answered", async () => {
  await using server = await serving({
    callerBytes: 1_000_000,
    stalledMs: 200,
    waitMs: 30_000,
  });
  const stalled = server.socket(rawPost(READ));
  await once(stalled, "readable");
  assert.equal((await post(server.url)).status, 200);
  assert.doesNotMatch(await text(stalled).catch(() => ""), /"id":1/);
});

Deno.test("limit: a body counts from its headers on", async () => {
  await using server = await serving({ callerBytes: 1_000_000, waitMs: 50 });
  const sender = server.socket(rawPost(PING, { "content-length": 2_000_000 }));
  await until(async () => (await post(server.url)).status === 503);
  sender.destroy();
  await until(async () => (await post(server.url)).status === 200);
});

Deno.test("one caller's bytes do not hold up another, and past the ceiling the largest holder goes", async () => {
  const budget = createByteBudget({
    ...HTTP_LIMITS,
    callerBytes: 10,
    totalBytes: 20,
    ceilingBytes: 50,
    waitMs: 1,
  });
  const evicted: string[] = [];
  const admit = (caller: string) =>
    budget.admit(caller, 10, () => evicted.push(caller));
  const a = await admit("a");
  assert.equal(await admit("a"), undefined);
  const b = await admit("b");
  assert.equal(await admit("c"), undefined);
  a!.add(25);
  b!.add(9);
  assert.deepEqual(evicted, ["a"]);
  assert.ok(await admit("c"));
});

Deno.test("a reply that cannot be written as JSON becomes an error", async () => {
  await using server = await serving({});
  Object.assign(server.core.library.skills[0], {
    title: { length: 1, big: 1n },
  });
  const list = request(7, "tools/list");
  for (const message of [list, modern(list), [list]]) {
    const { reply } = await post(server.url, message);
    assert.deepEqual([reply.id, reply.error.code], [7, -32603]);
  }
});

Deno.test(
  "a server that ran out of descriptors answers once the connections go",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    await using server = start(
      after("ulimit -n 48", installed(EXAMPLES, "--http=:0")),
    );
    const url = await server.url();
    const sockets = Array.from({ length: 150 }, () => rawSocket(url));
    await until(() =>
      [...Deno.readDirSync(`/proc/${server.child.pid}/fd`)].length >= 48
    );
    sockets.forEach((socket) => socket.destroy());
    let status: number | undefined;
    post(url, call(1, "code-review")).then((response) =>
      status = response.status
    );
    assert.equal(await until(() => status), 200);
  },
);

Deno.test(
  "idle connections leave descriptors for calls",
  { ignore: Deno.build.os === "windows" },
  async () => {
    using dir = folder(skill("a", { code: "export const execute = () => 7" }));
    await using server = start(
      after(
        "ulimit -n 256",
        installed(dir.path, "--http=:0", "--allow-run=deno"),
      ),
    );
    const url = await server.url();
    const sockets = Array.from({ length: 300 }, () => rawSocket(url).resume());
    await until(() => server.log.join().includes("Raise ulimit -n"));
    await until(() => sockets.filter(({ closed }) => closed).length > 100);
    const steps = [{ skill: "a" }];
    const { reply } = await post(url, call(1, "effector_run", { steps }));
    sockets.forEach((socket) => socket.destroy());
    assert.equal(reply.result.content[0].text, '{"value":7}');
  },
);
