import assert from "node:assert/strict";
import { followFile } from "../../lib/util/follow_file.ts";
import { createRateLimiter } from "../../lib/transport/http/rate_limit.ts";
import { EXAMPLES, folder, skill } from "../support/folders.ts";
import { installed, run, until } from "../support/processes.ts";
import { bearer, callerTable, skillsIn, team } from "./team.ts";
import { call, modern, PING, post, request, subscribe } from "./wire.ts";

const CI = callerTable("ci", ["review-*"]);
const BILLING = callerTable("billing", ["invoice-*"]);

Deno.test("each token sees its own skills, EFFECTOR_TOKEN sees all, and nobody else sees any", async () => {
  await using it = await team(CI + BILLING + callerTable("new", []), {
    env: { EFFECTOR_TOKEN: "sesame" },
  });
  assert.deepEqual(await it.sees("ci"), ["review-a", "review-b"]);
  assert.deepEqual(await it.sees("billing"), ["invoice-a"]);
  assert.deepEqual(await it.sees("new"), []);
  assert.deepEqual(await it.sees("sesame"), [
    "invoice-a",
    "review-a",
    "review-b",
  ]);
  assert.equal(await it.sees(), 401);
  assert.equal(await it.sees("other"), 401);
  // The operator's file holds the digest, which must not be worth stealing.
  assert.equal(await it.sees(/"([\da-f]{64})"/.exec(CI)![1]), 401);

  const { reply } = await post(
    it.url,
    modern(request(1, "tools/list")),
    bearer("billing"),
  );
  assert.deepEqual(skillsIn(reply.result.tools), ["invoice-a"]);
  assert.equal(reply.result.cacheScope, "private");
});

Deno.test("a file with callers needs a token on loopback too, even if it names none", async () => {
  for (const config of [CI, "[callers]", "[groups.finance]"]) {
    await using it = await team(config);
    const { status, headers } = await post(it.url);
    assert.deepEqual([status, headers["www-authenticate"]], [401, "Bearer"]);
  }
});

Deno.test("`token` prints a table that lets its token in, and keeps the token off stdout", async () => {
  const { stdout, stderr } = await run(installed("token", "ci"));
  const [token] = /\b[\da-f]{64}\b/.exec(stderr)!;
  assert.ok(!stdout.includes(token));
  await using it = await team(`strict = true${stdout}`);
  assert.deepEqual(await it.sees(token), []);
  assert.match(stdout, /^\[callers\.ci\]$/m);
  assert.notEqual(
    JSON.parse((await run(installed("token", "--json"))).stdout).token,
    token,
  );
  assert.equal((await run(installed("token", "a]\nb"))).code, 2);
});

Deno.test("a caller cannot take the name of the operator or of a subject", async () => {
  for (const name of ["operator", "oidc:ann"]) {
    using dir = folder({ "serve.toml": callerTable(name, []) });
    const { code, stderr } = await run(
      installed(EXAMPLES, `--config=${dir.at("serve.toml")}`),
    );
    assert.deepEqual([code, /cannot be named/.test(stderr)], [2, true]);
  }
});

Deno.test("past its rate limit a caller gets 429, and others do not", async () => {
  await using it = await team(
    callerTable("ci", [], "rate-limit = 3") + BILLING,
  );
  const send = (message: unknown) => post(it.url, message, bearer("ci"));
  assert.equal((await send([PING, PING])).status, 200);
  assert.equal((await send([PING, PING])).status, 429);
  const { status, headers, body } = await send(PING);
  assert.equal(status, 429);
  assert.match(body, /limit of 3 requests a minute/);
  assert.ok(headers["retry-after"] >= 1 && headers["retry-after"] <= 20);
  assert.deepEqual(await it.sees("billing"), ["invoice-a"]);
});

Deno.test("an allowance refills evenly, and Retry-After is exact", () => {
  let now = 0.1;
  const wait = createRateLimiter(() => now);
  for (let i = 0; i < 7; i++) assert.equal(wait("a", 7, 1), 0);
  // Forgetting idle callers must not forget a busy one.
  for (let i = 0; i < 3000; i++) wait(`other-${i}`, 60_000, 1);
  assert.equal(wait("a", 7, 1), 9);
  now += 8000;
  assert.equal(wait("a", 7, 1), 1);
  now += 1000;
  assert.equal(wait("a", 7, 1), 0);
  now += 3_600_000;
  assert.deepEqual([wait("a", 7, 7), wait("a", 7, 1)], [0, 9]);
});

Deno.test("under --watch a token is revoked at once, and a broken file changes nothing", async () => {
  await using it = await team(CI + BILLING, { flags: ["--watch"] });
  const [ci, billing] = await Promise.all(
    ["ci", "billing"].map((token) => subscribe(it.url, bearer(token))),
  );
  it.configure(BILLING);
  assert.equal(await it.sees("ci"), 401);
  await until(() => ci.messages().some(({ result }) => result));
  await ci.ended;
  assert.equal(billing.messages().length, 1);

  it.configure(`${CI}[broken`);
  assert.deepEqual([await it.sees("ci"), await it.sees("billing")], [401, [
    "invoice-a",
  ]]);
  await until(() =>
    /settings as last read stay in force/.test(it.server.log.join())
  );

  it.configure("");
  assert.deepEqual([await it.sees(), await it.sees("billing")], [401, 401]);
});

Deno.test("a change is announced only to callers who can see it, and only for its lists", async () => {
  await using it = await team(CI + BILLING, { flags: ["--watch"] });
  const [ci, billing] = await Promise.all(
    ["ci", "billing"].map((token) => subscribe(it.url, bearer(token))),
  );
  const heard = ({ messages }: typeof ci) =>
    messages().flatMap(({ method }) =>
      /(\w+)\/list_changed/.exec(method)?.[1] ?? []
    );
  const ALL = ["tools", "prompts", "resources"];

  it.dir.write({ "skills/review-a/notes.txt": "1" });
  await until(() => heard(ci).length > 0);
  it.dir.write(skill("skills/invoice-a/review-inner"));
  await until(() => heard(ci).length >= 4);
  it.configure(CI + callerTable("billing", ["invoice-*", "review-a"]));
  await until(() => heard(billing).length >= 3);

  // Revoking both ends their streams, so nothing can still be on its way.
  it.configure("");
  await Promise.all([ci.ended, billing.ended]);
  assert.deepEqual(heard(ci), ["resources", ...ALL]);
  assert.deepEqual(heard(billing), ALL);
});

Deno.test("the call log names the caller and the header's trace, and the health check says when it fails", async () => {
  using logs = folder({ "live/.keep": "" });
  const file = logs.at("live", "calls.jsonl");
  await using it = await team(CI, { flags: [`--call-log=${file}`] });
  const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
  const headers = {
    ...bearer("ci"),
    traceparent: `00-${traceId}-00f067aa0ba902b7-01`,
  };
  for (const message of [call(1, "review-a"), modern(call(1, "review-a"))]) {
    await post(it.url, message, headers);
  }
  const lines = () => Deno.readTextFileSync(file).split("\n").slice(0, -1);
  await until(() => lines().length === 2);
  for (const line of lines().map((line) => JSON.parse(line))) {
    assert.deepEqual([line.caller, line.traceId], ["ci", traceId]);
  }

  const health = async () => {
    const response = await fetch(new URL("/healthz", it.url));
    return `${response.status} ${await response.text()}`;
  };
  Deno.renameSync(logs.at("live"), logs.at("gone"));
  await post(it.url, call(1, "review-a"), headers);
  await until(async () =>
    await health() === "503 The call log cannot be written\n"
  );
  Deno.mkdirSync(logs.at("live"));
  await until(async () => await health() === "200 ok\n");
});

Deno.test("a changed file that cannot be read is tried again, and reported once", async () => {
  using dir = folder({ file: "old" });
  let [failures, reports] = [0, 0];
  const current = followFile(dir.at("file"), () => {
    if (failures-- > 0) throw new Error("Too many open files");
    return Deno.readTextFileSync(dir.at("file"));
  }, (_, last) => (reports++, last));
  failures = 2;
  dir.write({ file: "newer" });
  assert.equal(current(), "old");
  await until(() => current() === "newer");
  assert.equal(reports, 1);
});
