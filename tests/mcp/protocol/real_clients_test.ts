/** What clients and model APIs really send, and what they really accept. */

import assert from "node:assert/strict";
import { cursorParam, paginate } from "../../../lib/mcp/protocol/paginate.ts";
import type { Wire } from "../../support/clients.ts";
import { skill } from "../../support/folders.ts";
import { serving } from "../../support/in_process.ts";

const texts = ({ result }: Wire): string[] =>
  result.content.map(({ text }: Wire) => text);

Deno.test("an untyped skill with a place for arguments takes them as a tool", async () => {
  using s = await serving([
    skill("fix", {
      body: "Fix $issue ($ARGUMENTS) in ${CLAUDE_SKILL_DIR}",
      front: "arguments: [issue]",
    }),
    skill("shell", { body: "awk '{print $1}' costs $5.00" }),
    skill("typed", { body: "$ARGUMENTS", input: "String" }),
  ]);
  const fields = (name: string) =>
    Object.keys(s.tool(name).inputSchema.properties);
  assert.deepEqual([
    fields("fix"),
    fields("shell"),
    s.tool("fix").inputSchema.required,
  ], [["arguments"], [], undefined]);
  assert.equal(
    texts(await s.call("fix", { arguments: "12 now" }))[0],
    `Fix 12 (12 now) in ${s.dir.at("fix")}`,
  );
  assert.equal(texts(await s.call("fix"))[0], `Fix  () in ${s.dir.at("fix")}`);
  assert.equal(texts(await s.call("shell"))[0], "awk '{print $1}' costs $5.00");
  assert.equal(
    texts(await s.call("typed", { text: "", arguments: "x" }))[0],
    "$ARGUMENTS",
  );
  const { messages } = (await s.request("prompts/get", {
    name: "fix",
    arguments: { arguments: "7" },
  }))
    .result;
  assert.match(messages[0].content.text, /^Fix 7 \(7\)/);
});

Deno.test("built-in tools take other spellings of a name, and blank optional arguments", async () => {
  using s = await serving([skill("pdf", { input: "String", output: "URL" }), {
    "pdf/forms.md": "F",
  }]);
  for (const name of ["/pdf", "docs-plugin:pdf", "PDF"]) {
    assert.equal(
      (await s.json("effector_inspect", { tool_name: name })).name,
      "pdf",
    );
    assert.equal(
      texts(await s.call("effector_run", { skill: name }))[0],
      "Body of pdf",
    );
    assert.equal(
      texts(
        await s.call("effector_read", {
          skill: name,
          path: "{baseDir}/FORMS.md#top",
        }),
      )[0],
      "F",
    );
  }
  const least: Wire = {
    effector_compose: { from_type: "String", to_type: "URL" },
    effector_run: { skill: "pdf" },
    effector_validate: { type: "URL", value: {} },
    effector_read: { skill: "pdf" },
  };
  for (
    const { name, inputSchema } of s.server.getTools().filter(({ name }) =>
      name !== "pdf"
    )
  ) {
    for (const blank of ["", null]) {
      const blanks = Object.fromEntries(
        Object.keys(inputSchema.properties).map((key) => [key, blank]),
      );
      assert.deepEqual(
        await s.call(name, { ...blanks, ...least[name] }),
        await s.call(name, least[name]),
        name,
      );
    }
  }
});

Deno.test("tools/list keeps to what every client accepts, and the whole is still reachable", async () => {
  const [name, description] = ["n".repeat(60), "word ".repeat(600).trim()];
  using s = await serving(skill(name, { description, input: "JSON" }));
  const { tools } = (await s.request("tools/list")).result;
  const listed = tools.at(-1);
  assert.deepEqual([
    listed.name.length,
    listed.title,
    listed.description.length,
  ], [48, name, 1024]);
  for (const asked of [listed.name, name]) {
    assert.equal(
      (await s.json("effector_inspect", { tool_name: asked })).description,
      description,
    );
    assert.deepEqual(
      texts(await s.call(asked, { data: [1] })),
      texts(await s.call(name, { data: 1 })),
    );
  }
  const fields = tools.flatMap(({ inputSchema }: Wire) =>
    Object.values(inputSchema.properties)
  );
  assert.deepEqual(
    fields.filter(({ type }: Wire) => typeof type !== "string"),
    [],
  );
  assert.equal(
    (await s.json("effector_validate", { type: "URL", value: 3 })).valid,
    false,
  );
});

Deno.test("the files of a skill that only a user may invoke can be read, but not its instructions", async () => {
  using s = await serving([
    skill("manual", { front: "disable-model-invocation: true" }),
    skill("off", {
      front: "disable-model-invocation: true\nuser-invocable: false",
    }),
    skill("blocked", {
      front: "disable-model-invocation: true",
      permissions: "network = true",
    }),
    {
      "manual/a.md": "A",
      "manual/b.md": { link: "SKILL.md" },
      "off/a.md": "A",
      "blocked/a.md": "A",
    },
  ]);
  const read = (skill: string, path: string) =>
    s.call("effector_read", { skill, path });
  assert.deepEqual(texts(await read("manual", "a.md")), ["A"]);
  assert.equal(
    (await s.request("resources/read", { uri: "skill://manual/a.md" })).result
      .contents[0].text,
    "A",
  );
  for (const path of ["SKILL.md", "skill.md", "b.md"]) {
    assert.equal((await read("manual", path)).result.isError, true, path);
  }
  assert.deepEqual([
    (await read("off", "a.md")).result.isError,
    (await read("blocked", "a.md")).error.code,
  ], [true, -32600]);
  assert.deepEqual([
    (await s.call("manual")).error.code,
    (await s.json("effector_discover")).matches,
  ], [-32602, []]);
});

Deno.test("inspect shows another host's scopes", async () => {
  using s = await serving(
    skill("a", {
      toml: `[effector.resources]\npermissions = ["read:repository"]`,
    }),
  );
  const { metadata, permissions, allowed } = await s.json("effector_inspect", {
    tool_name: "a",
  });
  assert.deepEqual([metadata.resources.permissions, permissions, allowed], [
    ["read:repository"],
    null,
    true,
  ]);
});

Deno.test("pages grow, so that 100,000 entries take fewer than 64", () => {
  const skills: Wire = Array.from(
    { length: 10_000 },
    (_, i) => ({ name: `s${10_000 + i}` }),
  );
  const seen = new Set<string>();
  let [pages, cursor]: [number, string?] = [0];
  do {
    const { entries, more } = paginate(skills, {
      cursor: cursorParam({ cursor }),
      size: 100,
      entriesOf: ({ name }) => [..."0123456789"].map((digit) => name + digit),
    });
    entries.forEach((entry) => seen.add(entry));
    [pages, cursor] = [pages + 1, more?.nextCursor];
  } while (cursor);
  assert.deepEqual([seen.size, pages], [100_000, 45]);
});
