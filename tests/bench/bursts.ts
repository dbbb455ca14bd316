// Calls that compete for processes, and a server that is stopped among them.
// Each case throws if the server fails it, and returns its figures.
import assert from "node:assert/strict";
import { folder, skill } from "../support/folders.ts";
import { installed, start, until } from "../support/processes.ts";
import { after, call, post } from "../transport/wire.ts";
import { drive, freePort } from "./driver.ts";

const COMPUTE = `export function execute({ ms = 0 }) {
  console.log("started");
  for (const end = Date.now() + ms; Date.now() < end;);
  return { ms };
}`;
const library = () =>
  folder(skill("a", { code: COMPUTE }), skill("b", { code: COMPUTE }));
const compute = (name: string, ms: number) => ({ name, arguments: { ms } });

async function serving(path: string) {
  const server = drive(["--allow-read", "--allow-run=deno", "main.ts", path]);
  await server.open();
  return server;
}

/** 16 calls at once to a cold skill that computes for 2 s. */
async function coldBurst() {
  using dir = library();
  await using server = await serving(dir.path);
  const times = await Promise.all(
    Array.from(
      { length: 16 },
      () => server.time("tools/call", compute("a", 2000)),
    ),
  );
  const [firstMs, lastMs] = [Math.min(...times), Math.max(...times)].map(
    Math.round,
  );
  return { firstMs, lastMs };
}

/** Eight times, a call computes for 4 s and another to the same skill is cancelled. */
async function cancelledNeighbours() {
  using dir = library();
  await using server = await serving(dir.path);
  const computing = [];
  for (let i = 0; i < 8; i++) {
    computing.push(server.time("tools/call", compute("a", 4000)));
    await server.sendAndCancel("tools/call", compute("a", 4000), 100);
  }
  const otherSkillMs = Math.round(
    await server.time("tools/call", compute("b", 0)),
  );
  await Promise.all(computing);
  return { otherSkillMs };
}

/** SIGTERM with calls queued, while stderr cannot be written. */
async function stoppedWithQueue() {
  using dir = library();
  const flags = [
    "--allow-run=deno",
    "--max-processes=2",
    `--call-log=${dir.at("log")}`,
  ];
  const address = `127.0.0.1:${freePort()}`;
  await using server = start(
    after(
      "exec 2>/dev/full",
      installed(dir.path, `--http=${address}`, ...flags),
    ),
  );
  const url = `http://${address}/mcp`;
  await until(() => post(url).catch(() => undefined));
  const replies = Array.from(
    { length: 10 },
    () => post(url, call(1, "a", { ms: 200 })),
  );
  await Promise.race(replies);
  server.child.kill("SIGTERM");
  const statuses = (await Promise.all(replies)).map(({ status }) => status);
  assert.deepEqual(statuses, Array(10).fill(200));
  assert.equal((await server.ended).code, 0);
  const logged = Deno.readTextFileSync(dir.at("log")).match(/"ok"/g)?.length;
  assert.equal(logged, 10);
  return { logged };
}

export const BURSTS = { coldBurst, cancelledNeighbours, stoppedWithQueue };
