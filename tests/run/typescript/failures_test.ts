import assert from "node:assert/strict";
import { connect, refusal, textOf } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { underDeno, until } from "../../support/processes.ts";

const FLAGS = ["--allow-read", "--allow-run=deno"];
/** Misbehaves when asked to, so that the next call can be seen to work. */
const onRequest = (act: string) =>
  `export async function execute({ bad }) { if (bad) { ${act} } return { fine: true }; }`;

Deno.test("a skill that misbehaves fails its own call, and no other", async (t) => {
  const acts = {
    "throws": [
      `throw new RangeError("too far")`,
      /failed: RangeError: too far/,
    ],
    "throws-later": [
      `setTimeout(() => { throw new Error("late") }); await new Promise(() => {})`,
      /late/,
    ],
    "exits": [`Deno.exit(3)`, /called Deno.exit\(3\)/],
    "process-exits": [
      `(await import("node:process")).default.exit(4)`,
      /called Deno.exit\(4\)/,
    ],
    "closes": [`self.close()`, /called close/],
    "hoards": [
      `const all = []; for (;;) all.push(new Array(1e6).fill(1.5))`,
      /out of memory.*256 MB/,
    ],
    "too-much": [`return { text: "é".repeat(2621436) }`, /limit of 5 MiB/],
    "too-deep": [
      `return Array(64).fill(0).reduce((x) => ({ x }), {})`,
      /limit of 64 levels/,
    ],
    "not-json": [`return { n: 1n }`, /BigInt/],
  } as const;
  using dir = folder(
    ...Object.entries(acts).map(([name, [act]]) =>
      skill(name, { code: onRequest(act) })
    ),
  );
  await using session = await connect(underDeno(FLAGS, dir.path));
  for (const [name, [, cause]] of Object.entries(acts)) {
    await t.step(name, async () => {
      const result = await session.call(name, { bad: true });
      assert.deepEqual([result.isError, result.structuredContent], [
        true,
        undefined,
      ]);
      assert.match(textOf(result), cause);
      assert.deepEqual((await session.call(name)).structuredContent, {
        fine: true,
      });
    });
  }
  assert.deepEqual(session.faults, []);
});

Deno.test("a skill that spins or never resolves times out, while others are answered", async () => {
  using dir = folder(
    skill("spins", { code: onRequest("for (;;);") }),
    skill("hangs", { code: onRequest("await new Promise(() => {})") }),
    skill("plain"),
  );
  await using session = await connect(
    underDeno(FLAGS, dir.path, "--timeout=4"),
  );
  const stuck = ["spins", "hangs"].map((name) =>
    session.call(name, { bad: true })
  );
  assert.match(
    textOf(await Promise.race([...stuck, session.call("plain")])),
    /^Body of plain/,
  );
  for (const result of await Promise.all(stuck)) {
    assert.match(textOf(result), /timed out: the limit is 4 s/);
  }
  for (const name of ["spins", "hangs"]) {
    assert.deepEqual((await session.call(name)).structuredContent, {
      fine: true,
    });
  }
});

Deno.test("printing goes to the log, tamed, and the result is the normal one", async () => {
  const act =
    `console.log("\\x1b[2Jhello"); Deno.stdout.writeSync(new TextEncoder().encode('{"jsonrpc":"2.0","id":1,"result":{}}\\nno line end'));
    for (let i = 0; i < 3000; i++) console.log("x".repeat(100));`;
  using dir = folder(skill("prints", { code: onRequest(act) }));
  await using session = await connect(underDeno(FLAGS, dir.path));
  assert.deepEqual(
    (await session.call("prints", { bad: true })).structuredContent,
    { fine: true },
  );
  await until(() =>
    session.log.join("").includes("further output is not shown")
  );
  assert.ok(session.log.join("").includes("[prints] \\u001b[2Jhello"));
  assert.deepEqual(session.faults, []);
});

Deno.test("limit: an output of exactly 5 MiB reaches the client", async () => {
  using dir = folder(
    skill("big", {
      output: "String",
      code: `export const execute = ({ n }) => ({ text: "x".repeat(n) })`,
    }),
  );
  await using session = await connect(underDeno(FLAGS, dir.path));
  const n = 5242880 - `{"text":""}`.length;
  assert.equal(
    (await session.call("big", { n })).structuredContent.text.length,
    n,
  );
  assert.match(
    textOf(await session.call("big", { n: n + 1 })),
    /limit of 5 MiB/,
  );
});

Deno.test("limit: a heap of 256 MB leaves room for 200", async () => {
  using dir = folder(
    skill("a", {
      code:
        `export const execute = () => ({ n: Array.from({ length: 25 }, () => new Array(1e6).fill(1.5)).length })`,
    }),
  );
  await using session = await connect(underDeno(FLAGS, dir.path));
  assert.deepEqual((await session.call("a")).structuredContent, { n: 25 });
});

Deno.test("a module that does not load, or a Deno that is not there, is named", async () => {
  using dir = folder(
    skill("syntax", { code: "export const = ;" }),
    skill("empty", { code: "export {}" }),
  );
  await using session = await connect(underDeno(FLAGS, dir.path));
  assert.match(textOf(await session.call("syntax")), /did not load.*main\.ts/s);
  assert.match(
    textOf(await session.call("empty")),
    /exports no function named execute/,
  );
  await using lost = await connect(
    underDeno(["-A"], dir.path, `--deno=${dir.at("no-deno")}`),
  );
  assert.match(
    textOf(await lost.call("empty")),
    /was not found. Put deno on PATH, or pass --deno=PATH/,
  );
});

Deno.test("invalid output is never a success", async () => {
  using dir = folder(
    skill("echo", {
      output: "Markdown",
      code: "export const execute = ({ value }) => value",
    }),
  );
  await using lenient = await connect(underDeno(FLAGS, dir.path));
  await using strict = await connect(underDeno(FLAGS, dir.path, "--strict"));
  const { tools } = await lenient.client.listTools();
  assert.deepEqual(tools.at(-1).outputSchema.required, ["content"]);
  assert.deepEqual(await lenient.call("echo", { value: { content: "x" } }), {
    content: [{ type: "text", text: `{"content":"x"}` }],
    structuredContent: { content: "x" },
  });
  for (const value of [{}, { content: 1 }, "text", [], undefined]) {
    const result = await lenient.call("echo", { value });
    assert.deepEqual([
      result.isError,
      result.structuredContent,
      result._meta.direction,
    ], [true, undefined, "output"]);
    assert.equal(
      (await refusal(strict.call("echo", { value }))).data.direction,
      "output",
    );
  }
  assert.deepEqual((await lenient.telemetry()).byTool.echo, {
    calls: 6,
    validationPass: 1,
    validationFail: 5,
  });
});

Deno.test("without the opt-in, a code skill is instructions that say how to turn it on", async () => {
  using dir = folder(skill("a", { output: "String", code: onRequest("") }));
  for (
    const launch of [
      underDeno(["--allow-read"], dir.path),
      underDeno(["-A"], dir.path, "--allow-run=git"),
    ]
  ) {
    await using session = await connect(launch);
    assert.equal(
      (await session.client.listTools()).tools.at(-1).outputSchema,
      undefined,
    );
    assert.match(
      textOf(await session.call("a")),
      /^Body of a.*--allow-run=deno/s,
    );
  }
});
