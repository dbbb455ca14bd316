import assert from "node:assert/strict";
import { connect, type Wire } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { serving } from "../../support/in_process.ts";
import { installed } from "../../support/processes.ts";

const lines = (count: number, line: (i: number) => string) =>
  Array.from({ length: count }, (_, i) => line(i)).join("\n");

/** Follows the calls that pages name, as a client that keeps only the first block. */
async function readOn(first: Wire, read: (args: Wire) => Promise<Wire>) {
  const replies: string[] = [];
  let whole = "";
  for (let reply = first;;) {
    const texts = reply.content.map(({ text }: Wire) => text);
    replies.push(texts.join(""));
    const [, page = texts[0], args] =
      /^(.*)\n\n[^\n]* Go on with effector_read (\{[^\n]*\})$/s.exec(
        texts[0],
      ) ??
        [];
    assert.ok(page.isWellFormed());
    whole += page;
    if (!args) return { whole, replies };
    assert.ok(texts.at(-1).endsWith(args));
    reply = await read(JSON.parse(args));
  }
}

for (
  const [how, save] of Object.entries({
    plainly: (text: string) => text,
    "on Windows": (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
  })
) {
  Deno.test(`every page of a long body saved ${how} is filled in`, async () => {
    const body = lines(500, (i) => `Step ${i} 😀 $ARGUMENTS in {baseDir}`);
    using s = await serving({
      "a/SKILL.md": save(String(skill("a", { body })["a/SKILL.md"])),
    }, { maxReply: 2000 });
    const { whole, replies } = await readOn(
      (await s.call("a", { arguments: "x.pdf" })).result,
      async (args) => (await s.call("effector_read", args)).result,
    );
    assert.equal(
      whole,
      lines(500, (i) => `Step ${i} 😀 x.pdf in ${s.dir.at("a")}`),
    );
    assert.ok(replies.length > 5);
    assert.deepEqual(replies.filter(({ length }) => length > 2000), []);
  });
}

Deno.test("the command cuts by characters, bytes and lines; --max-reply=0 and the API do not", async () => {
  const texts = {
    prose: lines(1000, (i) => `${i} ${"word ".repeat(14)}end`),
    chinese: "字".repeat(30_000),
    list: lines(5000, String),
    emoji: "😀".repeat(30_000),
  };
  const files = Object.entries(texts).map(([name, body]) => ({
    ...skill(name, { body }),
    [`${name}/copy.txt`]: body,
  }));
  using dir = folder(...files);
  await using plain = await connect(installed(dir.path));
  await using uncut = await connect(installed(dir.path, "--max-reply=0"));
  using api = await serving(files);
  const read = (args: Wire) => plain.call("effector_read", args);
  for (const [name, body] of Object.entries(texts)) {
    for (
      const first of [plain.call(name), read({ skill: name, path: "copy.txt" })]
    ) {
      const { whole, replies } = await readOn(await first, read);
      assert.ok(whole === body && replies.length > 1, name);
      for (const reply of replies) {
        assert.ok(reply.length <= 35_000, name);
        assert.ok(new Blob([reply]).size <= 38_000, name);
        assert.ok(reply.split("\n").length <= 1901, name);
      }
    }
    assert.ok((await uncut.call(name)).content[0].text === body);
    assert.ok((await api.call(name)).result.content[0].text === body);
  }
});

Deno.test("effector_read gives instructions as a call does, and runs no code", async () => {
  using s = await serving([
    skill("a", { body: "Fix $ARGUMENTS" }),
    skill("code", { code: "throw new Error()" }),
    skill("blocked", { permissions: "network = true" }),
    skill("manual", { front: "disable-model-invocation: true" }),
  ], { execute: true });
  const read = (skill?: string, more = {}) =>
    s.call("effector_read", { skill, instructions: true, ...more });
  assert.deepEqual(
    await read("a", { arguments: "it" }),
    await s.call("a", { arguments: "it" }),
  );
  assert.match(
    (await read("code")).result.content[1].text,
    /Call it with effector_run/,
  );
  assert.equal((await read("blocked")).error.code, -32600);
  for (const wrong of [read("manual"), read(), read("a", { path: "x" })]) {
    assert.equal((await wrong).result.isError, true);
  }
});

Deno.test("listings give sizes, and fold a large folder into one line", async () => {
  const many = (folder: string, count: number) =>
    Object.fromEntries(
      Array.from({ length: count }, (_, i) => [`a/${folder}/${i}.xsd`, "x"]),
    );
  using s = await serving([
    skill("a"),
    { "a/guide.md": "x".repeat(1234), "a/office/pack.py": "pass" },
    many("office/schemas/iso", 27),
    many("office/schemas/ecma", 12),
  ]);
  assert.deepEqual(
    (await s.call("a")).result.content[1].text.match(/^- .*/gm),
    [
      "- office/pack.py (4 B)",
      "- guide.md (1.2 KB)",
      "- office/schemas/ (39 files)",
    ],
  );
  const list = (more = {}) => s.json("effector_read", { skill: "a", ...more });
  assert.deepEqual(await list(), {
    files: ["guide.md", "office/pack.py"],
    bytes: { "guide.md": 1234, "office/pack.py": 4 },
    folders: [{ path: "office/schemas/", files: 39 }],
    total: 3,
  });
  for (const path of ["office/schemas/iso", "skill://a/office/schemas/iso/"]) {
    assert.equal((await list({ path })).files.length, 27);
  }
  assert.equal(
    (await list({ limit: 1 })).next,
    'Go on with effector_read {"skill":"a","offset":1}',
  );
});
