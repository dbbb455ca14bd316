import assert from "node:assert/strict";
import type { Wire } from "../../support/clients.ts";
import { skill } from "../../support/folders.ts";
import { serving } from "../../support/in_process.ts";

const many = (count: number) =>
  Object.fromEntries(
    Array.from(
      { length: count },
      (
        _,
        i,
      ) => [
        `s${i}.md`,
        `---\nname: s${i}\ndescription: Number ${i}\n---\nBody ${i}`,
      ],
    ),
  );
const names = (list: Wire[]) => list.map(({ name }) => name);

Deno.test("in search mode the list is small, and skills are reached by discover and run", async () => {
  using s = await serving(many(300), { tools: "search" });
  const { result } = await s.request("tools/list");
  assert.deepEqual(names(result.tools), [
    "effector_discover",
    "effector_compose",
    "effector_inspect",
    "effector_run",
    "effector_validate",
    "effector_read",
  ]);
  assert.ok(JSON.stringify(result).length < 8000);
  assert.ok((await s.request("initialize")).result.instructions.length < 2000);
  const [{ name }] =
    (await s.json("effector_discover", { query: "number 217" })).matches;
  assert.equal(
    (await s.call("effector_run", { skill: name })).result.content[0].text,
    "Body 217",
  );
});

Deno.test("a long list comes in pages that hold every tool once", async () => {
  using s = await serving(many(2100));
  const first = (await s.request("tools/list")).result;
  const second =
    (await s.request("tools/list", { cursor: first.nextCursor })).result;
  assert.deepEqual(
    names([...first.tools, ...second.tools]),
    names(s.server.getTools()),
  );
  assert.deepEqual([second.tools.length, second.nextCursor], [100, undefined]);
});

Deno.test("who may invoke a skill decides where it appears", async () => {
  using s = await serving([
    skill("both"),
    skill("manual", { front: "disable-model-invocation: true" }),
    skill("auto", { front: "User-Invocable: 'False'" }),
  ]);
  assert.deepEqual(names((await s.request("prompts/list")).result.prompts), [
    "both",
    "manual",
  ]);
  assert.deepEqual(names((await s.json("effector_discover")).matches), [
    "auto",
    "both",
  ]);
  assert.deepEqual(
    names((await s.request("resources/list")).result.resources),
    [
      "telemetry",
      "auto",
      "both",
    ],
  );
  assert.equal((await s.call("manual")).error.code, -32602);
  assert.equal(
    (await s.call("effector_run", { skill: "manual" })).result.isError,
    true,
  );
  assert.equal(
    (await s.request("prompts/get", { name: "auto" })).error.code,
    -32602,
  );
  assert.deepEqual(
    (await s.request("prompts/get", {
      name: "manual",
      arguments: { arguments: "x" },
    }))
      .result.messages,
    [
      {
        role: "user",
        content: { type: "text", text: "Body of manual\n\nARGUMENTS: x" },
      },
    ],
  );
});

Deno.test("a SKILL.md that has gone since the start is a clear error", async () => {
  using s = await serving(skill("a"));
  Deno.removeSync(s.dir.at("a/SKILL.md"));
  assert.match(
    (await s.call("a")).error.message,
    /SKILL.md of a has changed. The file cannot be read/,
  );
});
