import assert from "node:assert/strict";
import { readLines } from "../../lib/util/lines.ts";
import { EXAMPLES, folder, ROOT, skill } from "../support/folders.ts";
import {
  installed,
  run,
  spawn,
  start,
  underDeno,
  until,
} from "../support/processes.ts";
import { after, call } from "./wire.ts";

const LOG = JSON.stringify(new URL("../../lib/util/log.ts", import.meta.url));
const program = (code: string) => ({
  ...underDeno([]),
  args: ["eval", `import * as logging from ${LOG}; ${code}`],
  cwd: ROOT,
});
const FLOOD = `for (let i = 0; i < 20000; i++) logging.log("line".padEnd(99));`;

Deno.test("a server whose stderr nobody reads still answers, and still exits", async () => {
  const code = `export function execute() {
    for (let i = 0; i < 400; i++) console.log("x".repeat(100));
    return {};
  }`;
  const names = ["a", "b", "c", "d"];
  using dir = folder(...names.map((name) => skill(name, { code })));
  const child = spawn(installed(dir.path, "--allow-run=deno"));
  const stdin = child.stdin.getWriter();
  const replies = readLines(child.stdout, Infinity);
  const watchdog = setTimeout(() => child.kill("SIGKILL"), 60_000);
  for (const name of [...names, ...names]) {
    await stdin.write(
      new TextEncoder().encode(`${JSON.stringify(call(1, name))}\n`),
    );
    assert.match(String((await replies.next()).value), /"result"/);
  }
  await stdin.close();
  assert.equal((await child.status).code, 0);
  clearTimeout(watchdog);
  await Promise.all([child.stderr.cancel(), replies.return(undefined)]);
});

Deno.test("a full stderr ends neither a server nor a command", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  const full = "exec 2>/dev/full";
  await using server = start(after(full, installed(EXAMPLES)));
  assert.deepEqual((await server.request("ping")).result, {});
  await server.endInput();
  assert.equal((await server.ended).code, 0);
  assert.equal((await run(after(full, installed("--no-such-flag")))).code, 2);
});

Deno.test("a server's log counts exactly the lines that it drops", async () => {
  const { stderr, stdout } = await run(program(
    `logging.logWithoutBlocking(); ${FLOOD} await logging.flushLog();
    console.log(String(logging.droppedLogLines()));`,
  ));
  const kept = stderr.match(/^line/gm)!.length;
  const [, dropped] = /^Dropped ([\d,]+) log lines/m.exec(stderr)!;
  assert.equal(kept + Number(dropped.replace(",", "")), 20_000);
  assert.equal(kept + Number(stdout), 20_000);
});

Deno.test("a throw or a rejection that nothing catches is logged, and serving goes on", async () => {
  // The first request sets off both, from outside any handler.
  const code = `const { parse } = JSON;
    JSON.parse = (text) => {
      if (text.includes("trip")) {
        Promise.reject(new Error("rejected"));
        setTimeout(() => { throw new Error("thrown"); });
      }
      return parse(text);
    };
    const { runCli } = await import(${
    JSON.stringify(new URL("../../lib/cli/run_cli.ts", import.meta.url))
  });
    await runCli([${JSON.stringify(EXAMPLES)}]);`;
  await using server = start(program(code));
  await server.request("trip");
  await until(() =>
    /Internal error: Error: rejected.*Internal error: Error: thrown/.test(
      server.log.join(),
    )
  );
  assert.deepEqual((await server.request("ping")).result, {});
});

Deno.test("a command that runs once drops no line", async () => {
  const { stderr } = await run(program(`${FLOOD} Deno.exit();`));
  assert.equal(stderr.match(/^line/gm)!.length, 20_000);
});

Deno.test("a reload is logged even if it changes no list", async () => {
  using dir = folder(skill("a", { code: "export const execute = () => 1" }));
  await using server = start(installed(dir.path, "--watch"));
  await server.request("ping");
  dir.write({ "a/main.ts": "export const execute = () => 22" });
  await until(() => server.log.includes("Reloaded: 1 skill"));
});
