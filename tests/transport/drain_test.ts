import assert from "node:assert/strict";
import { once } from "node:events";
import { EXAMPLES, folder, skill } from "../support/folders.ts";
import { installed, start, until, WINDOWS } from "../support/processes.ts";
import {
  call,
  ENDLESS,
  modern,
  PING,
  post,
  rawPost,
  rawSocket,
  subscribe,
} from "./wire.ts";

const signals = { ignore: WINDOWS };

Deno.test(
  "SIGTERM lets a call in progress finish, and the exit code is 0",
  signals,
  async () => {
    const code = `export async function execute() {
    console.log("begun");
    const gate = new URL("gate", import.meta.url);
    while (!await Deno.stat(gate).catch(() => {})) await new Promise((r) => setTimeout(r, 10));
    throw new Error("in " + import.meta.url);
  }`;
    using dir = folder(skill("gated", { code }));
    await using server = start(
      installed(dir.path, "--http=:0", "--allow-run=deno"),
    );
    const url = await server.url();
    const reply = post(url, call(1, "gated"));
    await until(() => server.log.includes("[gated] begun"));
    server.child.kill("SIGTERM");
    await until(() => post(url).then(() => false, () => true));
    dir.write({ "gated/gate": "" });
    assert.match((await reply).body, /Error: in skill:\/\/gated\/main.ts/);
    assert.equal((await server.ended).code, 0);
  },
);

Deno.test(
  "a drain does not wait for a subscription, but ends it",
  signals,
  async () => {
    await using server = start(
      installed(EXAMPLES, "--http=:0", "--watch", "--timeout=0.1"),
    );
    const subscription = await subscribe(await server.url());
    server.child.kill("SIGTERM");
    await subscription.ended;
    assert.equal(subscription.messages().at(-1).result?.resultType, "complete");
    assert.equal((await server.ended).code, 0);
  },
);

Deno.test(
  "at the drain's deadline, waiting calls get an error, the log counts them, and the exit code is 1",
  signals,
  async () => {
    // Each call takes its whole time-out, so together they need far more than the deadline.
    const names = Array.from({ length: 20 }, (_, i) => `endless-${i}`);
    using dir = folder(...names.map((name) => skill(name, { code: ENDLESS })));
    await using server = start(
      installed(
        dir.path,
        "--http=:0",
        "--allow-run=deno",
        "--timeout=1",
        "--max-processes=1",
      ),
    );
    const url = await server.url();
    const replies = names.map((name, id) =>
      post(url, id % 2 ? modern(call(id, name)) : call(id, name))
    );
    await Promise.race(replies);
    server.child.kill("SIGTERM");

    const all = await Promise.all(replies);
    assert.deepEqual(
      all.map(({ reply }) => reply.id),
      names.map((_, id) => id),
    );
    const cutOff = all.filter(({ status }) => status === 503);
    assert.match(cutOff[0]?.body, /shutting down/);
    assert.equal((await server.ended).code, 1);
    assert.ok(server.log.includes(
      `The drain ran out of time: ${cutOff.length} requests cut off with an error, and 0 responses not read.`,
    ));
  },
);

Deno.test(
  "a drain does not wait for the body of a refused request",
  signals,
  async () => {
    await using server = start(
      installed(EXAMPLES, "--http=:0", "--timeout=0.1"),
    );
    const refused = rawPost(PING, { host: "other.example" }).slice(0, -5);
    const socket = rawSocket(await server.url(), refused);
    await once(socket.resume(), "data");
    server.child.kill("SIGTERM");
    assert.equal((await server.ended).code, 0);
    await socket.ended;
  },
);

Deno.test(
  "on stdio, a signal ends the calls, and the call log has them all",
  signals,
  async () => {
    using dir = folder(skill("lib/a"), skill("lib/endless", { code: ENDLESS }));
    await using server = start(
      installed(
        dir.at("lib"),
        "--allow-run=deno",
        `--call-log=${dir.at("log")}`,
      ),
    );
    await server.write(`${JSON.stringify(call(1, "endless"))}\n`);
    await until(() => server.log.join().includes("begun"));
    await server.request("tools/call", { name: "a" });
    server.child.kill("SIGTERM");
    assert.equal((await server.ended).code, 143);
    assert.deepEqual(
      Deno.readTextFileSync(dir.at("log")).match(/(?<="outcome":")\w+/g),
      ["instructions", "failed"],
    );
  },
);
