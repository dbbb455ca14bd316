import assert from "node:assert/strict";
import type { Wire } from "../../support/clients.ts";
import { skill } from "../../support/folders.ts";
import { serving } from "../../support/in_process.ts";

const read = async (s: ReturnType<typeof serving>, path: string, more = {}) =>
  (await s.call("effector_read", { skill: "a", path, ...more })).result;

Deno.test("a file comes as text, an image, a link or on request a blob", async () => {
  using s = await serving([skill("a"), {
    "a/docs/é #1.md": "héllo",
    "a/logo.png": new Uint8Array([137, 0]),
    "a/data.bin": new Uint8Array([255]),
    "a/x.ts": "",
  }]);
  assert.deepEqual((await read(s, "./docs/é #1.md")).content, [{
    type: "text",
    text: "héllo",
  }]);
  assert.deepEqual((await read(s, "logo.png")).content, [{
    type: "image",
    data: "iQA=",
    mimeType: "image/png",
  }]);
  const [facts, link] = (await read(s, "data.bin")).content;
  assert.match(facts.text, /octet-stream","uri":"skill:.*blob: true/);
  assert.deepEqual(link, {
    type: "resource_link",
    uri: "skill://a/data.bin",
    name: "data.bin",
    mimeType: "application/octet-stream",
    size: 1,
  });
  assert.deepEqual((await read(s, "data.bin", { blob: true })).content, [{
    type: "resource",
    resource: {
      uri: "skill://a/data.bin",
      mimeType: "application/octet-stream",
      blob: "/w==",
    },
  }]);
  const uri = "skill://a/docs/%C3%A9%20%231.md";
  assert.deepEqual(
    (await s.request("resources/read", { uri })).result.contents,
    [{
      uri,
      mimeType: "text/markdown",
      text: "héllo",
    }],
  );
  assert.equal(
    (await s.request("resources/read", { uri: "skill://a/x.ts" })).result
      .contents[0]
      .mimeType,
    "text/typescript",
  );
});

Deno.test("a folder's placeholder is read, and a PDF is never text", async () => {
  using s = await serving([skill("a"), { "a/docs/b.pdf": "%PDF-1.3" }]);
  const [facts] = (await read(s, "docs/b.pdf")).content;
  assert.match(facts.text, /"bytes":8,"mimeType":"application\/pdf"/);
  const [listing] = (await read(s, "{baseDir}/docs")).content;
  assert.deepEqual(JSON.parse(listing.text).files, ["docs/b.pdf"]);
});

Deno.test("text is paged without splitting a character", async () => {
  using s = await serving([skill("a"), { "a/t.txt": "ab😀cd" }]);
  assert.deepEqual(
    (await read(s, "t.txt", { limit: 3 })).content.map(({ text }: Wire) =>
      text
    ),
    ["ab😀", "The file has 6 characters. Go on with offset 4."],
  );
  assert.deepEqual((await read(s, "t.txt", { offset: 4, limit: 3 })).content, [{
    type: "text",
    text: "cd",
  }]);
});

Deno.test("nothing private, outside or blocked is listed or read", async () => {
  const secret = "CLASSIFIED";
  using s = await serving([
    skill("a"),
    skill("a/open"),
    skill("a/blocked", { permissions: "network = true", body: secret }),
    skill("a/broken", { permissions: "netwrok = true", body: secret }),
    skill("a/manual", {
      front: "disable-model-invocation: true",
      body: secret,
    }),
    {
      "outside.txt": secret,
      "a-sibling/x.txt": secret,
      "a/.env": secret,
      "a/.hidden/x": secret,
      "a/node_modules/x": secret,
      "a/blocked/deep/x.txt": secret,
      "a/ok.txt": "fine",
      "a/to-ok": { link: "ok.txt" },
      "a/to-outside": { link: "../outside.txt" },
      "a/to-sibling": { link: "../a-sibling" },
      "a/to-env": { link: ".env" },
      "a/to-blocked": { link: "blocked/deep/x.txt" },
    },
  ]);
  assert.deepEqual((await s.json("effector_read", { skill: "a" })).files, [
    "ok.txt",
    "open/SKILL.md",
    "to-ok",
  ]);
  assert.equal((await read(s, "to-ok")).content[0].text, "fine");
  for (
    const path of [
      "../outside.txt",
      "..\\outside.txt",
      s.dir.at("outside.txt"),
      ".env",
      ".hidden/x",
      "node_modules/x",
      "to-outside",
      "to-sibling/x.txt",
      "to-env",
      "to-blocked",
      "blocked/SKILL.md",
      "blocked/deep/x.txt",
      "open/../blocked/SKILL.md",
      "broken/SKILL.md",
      "manual/SKILL.md",
      "blocked",
      "ok.txt\0",
    ]
  ) {
    assert.equal((await read(s, path)).isError, true, path);
    for (
      const uri of [
        `skill://a/${path}`,
        `skill://a/${encodeURIComponent(path)}`,
      ]
    ) {
      assert.equal(
        (await s.request("resources/read", { uri })).error?.code,
        -32002,
        uri,
      );
    }
  }
});

Deno.test("limit: a file of 5 MiB", async () => {
  using s = await serving([skill("a"), {
    "a/under": "x".repeat(5242880),
    "a/over": "x".repeat(5242881),
  }]);
  assert.equal((await read(s, "under")).content[0].text.length, 5242880);
  assert.match((await read(s, "over")).content[0].text, /limit of 5 MiB/);
});

Deno.test("resources are paged, and a call lists only the first files", async () => {
  const files = Object.fromEntries(
    Array.from({ length: 700 }, (_, i) => [`a/f${i}.txt`, ""]),
  );
  using s = await serving([skill("a"), skill("b"), files]);
  const first = (await s.request("resources/list")).result;
  const second =
    (await s.request("resources/list", { cursor: first.nextCursor })).result;
  const uris = [...first.resources, ...second.resources].map(({ uri }) => uri);
  assert.deepEqual([uris.length, new Set(uris).size, second.nextCursor], [
    703,
    703,
    undefined,
  ]);
  assert.equal(
    (await s.request("resources/list", { cursor: "?" })).error.code,
    -32602,
  );
  assert.equal(
    (await s.call("a")).result.content[1].text.match(/^- /gm).length,
    50,
  );
});
