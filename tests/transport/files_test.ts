import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect as connectTo } from "node:net";
import type { Core } from "../../lib/mcp/protocol/core.ts";
import { createSignedUrls } from "../../lib/transport/http/signed_urls.ts";
import type { Wire } from "../support/clients.ts";
import { folder } from "../support/folders.ts";
import { until } from "../support/processes.ts";
import { sandboxTest } from "../support/scripts.ts";
import { bearer, callerTable, team } from "./team.ts";
import { post, request } from "./wire.ts";

const CALLERS = callerTable("ada", ["*"]) + callerTable("bo", ["*"]);

async function serving(
  workspace: string,
  { config = CALLERS, flags = [] as string[], env = {} } = {},
) {
  const s = await team(config, {
    flags: ["--scripts=any", `--workspace=${workspace}`, ...flags],
    env,
  });
  async function send(path: string, token?: string, init: RequestInit = {}) {
    const response = await fetch(new URL(path, s.url), {
      headers: token ? bearer(token) : {},
      ...init,
    });
    const bytes = await response.bytes();
    const { status, headers } = response;
    return { status, headers, bytes, text: new TextDecoder().decode(bytes) };
  }
  return {
    ...s,
    get: (path: string, token?: string) => send(path, token),
    put: (path: string, token: string | undefined, body: Wire) =>
      send(path, token, { method: "PUT", body }),
    send,
    async call(name: string, args: object, token = "ada") {
      const params = { name, arguments: args };
      const { reply } = await post(
        s.url,
        request(1, "tools/call", params),
        bearer(token),
      );
      return { ...JSON.parse(reply.result.content[0].text), ...reply };
    },
    /** The start of a PUT, on a connection that the test goes on with. */
    begin(path: string, header: string) {
      const socket = connectTo(Number(new URL(s.url).port), "127.0.0.1");
      socket.on("error", () => {}).write(
        `PUT ${path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ada\r\n${header}\r\n\r\n`,
      );
      return socket;
    },
  };
}

const bash = (code: string) => ({ skill: "review-a", language: "bash", code });

sandboxTest(
  "a file goes up, through a script and down, and never through a reply",
  async () => {
    using work = folder();
    using logs = folder();
    await using s = await serving(work.path, {
      flags: [`--call-log=${logs.at("calls")}`],
    });
    const bytes = new Uint8Array(7_000_001).map((_, i) => i % 251);
    const put = await s.put("/files/in/t%C3%A9%20%231.bin", "ada", bytes);
    const stored = JSON.parse(put.text);
    assert.deepEqual([stored.path, stored.bytes], ["in/té #1.bin", 7_000_001]);
    assert.equal((await s.get(stored.url)).bytes.length, 7_000_001);

    const { files, origin } = await s.call(
      "effector_script",
      bash('cp in/*.bin "it\'s.html"; echo >/tmp/t'),
    );
    assert.equal(origin, new URL(s.url).origin);
    assert.deepEqual(files.map(({ url }: Wire) => url?.split("?")[0]), [
      "/files/it's.html",
      undefined,
    ]);
    const got = await s.get(files[0].url);
    assert.ok(got.bytes.length === bytes.length);
    assert.ok(got.bytes.every((byte, i) => byte === bytes[i]));
    assert.deepEqual(
      ["content-type", "content-disposition", "x-content-type-options"]
        .map((name) => got.headers.get(name)),
      [
        "application/octet-stream",
        "attachment; filename*=UTF-8''it%27s.html",
        "nosniff",
      ],
    );
    const large = await s.call("effector_read", { path: "it's.html" });
    assert.equal((await s.get(large.url)).bytes.length, large.bytes);
    // This client has named no revision, so it may be too old for links.
    assert.equal(large.result.content.length, 1);

    for (const body of ["", new Blob(["in", "pieces"]).stream()]) {
      assert.equal((await s.put("/files/a", "ada", body)).status, 200);
      assert.equal((await s.get("/files/a", "ada")).text, body && "inpieces");
    }
    assert.equal((await s.get("/files/a", "bo")).status, 404);
    await until(() =>
      /"ada","method":"PUT \/files","outcome":"ok"[^]*"bo","method":"GET \/files","outcome":"invalid"/
        .test(Deno.readTextFileSync(logs.at("calls")))
    );
  },
);

sandboxTest(
  "/files keeps to the token, the rate, and the rules on links and names",
  async () => {
    using outside = folder({ secret: "CLASSIFIED" });
    using work = folder({
      "own.txt": "CLASSIFIED",
      ".callers/bo/b.txt": "CLASSIFIED",
      ".callers/ada/sub/a": "",
      ".callers/ada/link": { link: outside.at("secret") },
      ".callers/ada/door": { link: outside.path },
    });
    await using s = await serving(work.path, {
      config: CALLERS + callerTable("cy", [], "rate-limit = 2"),
    });
    for (
      const path of [
        "link",
        "door/secret",
        "..%2Fbo%2Fb.txt",
        "..%2F..%2Fown.txt",
        outside.at("secret"),
        "sub",
        "",
        "a%00",
      ]
    ) {
      assert.equal((await s.get(`/files/${path}`, "ada")).status, 404, path);
      assert.equal(
        (await s.put(`/files/${path}`, "ada", "x")).status,
        403,
        path,
      );
    }
    assert.equal(Deno.readTextFileSync(outside.at("secret")), "CLASSIFIED");
    const statuses = [
      await s.get("/files/sub/a"),
      await s.put("/files/a", "nobody", "x"),
      await s.get("/files/%ff", "ada"),
      await s.send("/files/sub/a", "ada", { method: "DELETE" }),
      await s.send("/files/sub/a", "", {
        headers: { ...bearer("ada"), origin: "http://other.example" },
      }),
      await s.put("/files/a", "cy", "x"),
      await s.get("/files/a", "cy"),
      await s.get("/files/a", "cy"),
    ].map(({ status }) => status);
    assert.deepEqual(statuses, [401, 401, 400, 405, 403, 200, 200, 429]);
  },
);

sandboxTest(
  "a broken upload leaves the old file whole, and limits are named",
  async () => {
    using work = folder({ ".callers/ada/a.txt": "old" });
    await using s = await serving(work.path);
    const names = () =>
      [...Deno.readDirSync(work.at(".callers/ada"))].map(({ name }) => name);
    const sockets = Array.from(
      { length: 16 },
      (_, i) =>
        s.begin(
          "/files/a.txt",
          i % 2 ? "Content-Length: 600000" : "Transfer-Encoding: chunked",
        ),
    );
    sockets.forEach((socket) =>
      socket.write(`f0000\r\n${"x".repeat(300_000)}`)
    );
    await until(() => names().length === 17);
    const busy = await s.get("/files/a.txt", "ada");
    assert.deepEqual([busy.status, /16 transfers/.test(busy.text)], [
      503,
      true,
    ]);
    assert.equal((await s.put("/files/b", "bo", "x")).status, 200);
    sockets.forEach((socket) => socket.destroy());
    await until(() => names().length === 1);
    assert.equal((await s.get("/files/a.txt", "ada")).text, "old");

    const socket = s.begin("/files/huge", `Content-Length: ${2 ** 30 + 1}`);
    let answer = "";
    socket.on("data", (chunk) => answer += chunk);
    await until(() => /^HTTP\/1.1 413[^]*limit of 1 GiB/.test(answer));
    await once(socket.destroy(), "close");
    assert.ok(!existsSync(work.at(".callers/ada/huge")));
  },
);

sandboxTest(
  "a signed URL is for one version of one caller's file, on any replica with the key",
  async () => {
    using work = folder({ ".callers/bo/a": "bo's", ".callers/ada/b": "b" });
    const env = { EFFECTOR_URL_KEY: "shared by the two" };
    await using s = await serving(work.path, { env, flags: ["--watch"] });
    await using replica = await serving(work.path, { env });
    await using stranger = await serving(work.path);
    const write = async (a: string): Promise<string> =>
      (await s.call("effector_script", { files: { a } })).files[0].url;
    const url = await write("one");
    assert.equal((await replica.get(url)).text, "one");
    const head = await fetch(new URL(url, s.url), { method: "HEAD" });
    assert.deepEqual(
      [head.status, head.headers.get("content-length"), await head.text()],
      [200, "3", ""],
    );
    assert.equal((await stranger.get(url)).status, 403);
    for (
      const [from, to] of [
        ["/a?", "/b?"],
        ["=ada", "=bo"],
        ["expires=", "expires=9"],
        ["version=", "version=x"],
        [/signature=.*/, "signature="],
      ] as const
    ) assert.equal((await s.get(url.replace(from, to))).status, 403, to);
    assert.equal((await s.put(url, undefined, "x")).status, 401);

    const next = await write("two");
    assert.equal((await s.get(url)).status, 410);
    assert.equal((await s.get(next)).text, "two");
    // The same name with a new token is another caller.
    s.configure(CALLERS.replace(/[\da-f]{64}/, "0".repeat(64)));
    await until(async () => (await s.get(next)).status === 403);
  },
);

Deno.test("a signed URL expires", () => {
  const opens = (lifeMs: number) => {
    const urls = createSignedUrls({} as Core, lifeMs);
    const { searchParams } = new URL(urls.sign("operator", "a", "1"), "x://y");
    return urls.verify("a", searchParams) !== undefined;
  };
  assert.deepEqual([opens(60_000), opens(-1)], [true, false]);
});
