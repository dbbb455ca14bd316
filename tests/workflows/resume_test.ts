import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { crc32, deflateSync, inflateSync } from "node:zlib";
import { connect, refusal, textOf, type Wire } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { installed } from "../support/processes.ts";
import { code, last, SHOUT, TEXT, THROWS, workflow } from "./support.ts";

const open = (text: string): Wire =>
  JSON.parse(inflateSync(Buffer.from(text, "base64url")).toString());
const seal = (value: unknown) =>
  deflateSync(JSON.stringify(value)).toString("base64url");

Deno.test("instruction steps", async (t) => {
  using dir = folder(
    SHOUT,
    THROWS,
    skill("think", TEXT),
    code("post", "return input", { ...TEXT, permissions: "network = true" }),
    workflow("inner", [
      { id: "first", skill: "shout" },
      {
        conditional: {
          predicate: "output.text != ''",
          then: { skill: "think" },
        },
      },
      { skill: "shout", params: { text: "${first.text} ${output.text}" } },
    ]),
    workflow("outer", [{ skill: "inner" }, { skill: "think" }, {
      skill: "shout",
      params: { text: "${output.text} ${text}" },
    }]),
    workflow("sours", [{ skill: "think" }, { skill: "throws" }]),
  );
  const launch = installed(dir.path, "--allow-run=deno");
  await using one = await connect(launch);
  await using other = await connect(launch, "v2 http");
  const begin = async (args: object, input: object = { text: "a" }) =>
    last(await one.call("effector_run", { ...args, input }));
  const goOn = (resume: string, input: object = { text: "b" }) =>
    other.call("effector_run", { resume, input });

  await t.step(
    "nested workflows stop and go on, on another server",
    async () => {
      // Once it has listed the tools, a client insists on what an output schema promises.
      await one.client.listTools();
      const stopped = await one.call("outer", { text: "a", unread: "x" });
      assert.equal(stopped.content[0].text, "Body of think");
      const { skill, input, resume } = last(stopped);
      assert.deepEqual([skill, input], ["think", { text: "A" }]);
      assert.deepEqual(open(resume).frames.map(({ values }: Wire) => values), [
        { input: { text: "a" } },
        { first: { text: "A" } },
      ]);
      const wrong = await goOn(resume, { txt: "b" });
      assert.equal(wrong.isError, true);
      assert.match(textOf(wrong), /missing required field: text/);
      const again = last(await goOn(resume));
      assert.deepEqual([again.step, again.input], [2, { text: "A B" }]);
      assert.deepEqual(
        (await goOn(again.resume, { text: "c" })).structuredContent,
        { text: "C A" },
      );
    },
  );

  await t.step("a chain can be resumed too", async () => {
    for (
      const [chain, text] of [[["think", "shout"], "B"], [
        ["inner", "shout"],
        "A B",
      ]]
    ) {
      const { resume } = await begin({ chain });
      assert.deepEqual((await goOn(resume)).structuredContent, { text });
    }
  });

  await t.step("a fallback still stands in after a stop", async () => {
    const steps = [{ skill: "sours", fallback: { skill: "shout" } }];
    const { resume } = await begin({ steps });
    assert.equal((await goOn(resume, {})).isError, true);
    assert.deepEqual((await goOn(resume)).structuredContent, { text: "A" });
  });

  await t.step("a changed resume is checked as steps are", async () => {
    const { resume } = await begin({
      steps: [{ skill: "think" }, { skill: "shout" }],
    });
    const withSteps = (root: unknown[], at = 0) =>
      seal({
        root,
        frames: [{ at, sum: crc32(JSON.stringify(root)), values: {} }],
      });
    const think = { skill: "think" };
    assert.equal(
      (await refusal(goOn(withSteps([think, { skill: "post" }])))).data.code,
      "EFFECTOR_PERMISSION_DENIED",
    );
    const saved = open((await begin({ skill: "outer" })).resume);
    const [frame] = saved.frames;
    for (
      const [text, cause] of [
        [withSteps([think, { skill: "gone" }]), /not found/],
        [withSteps([think, { skill: "shout", params: {} }]), /No step ran/],
        [withSteps([think], 7), /does not fit/],
        [withSteps([{ parallel: [{ skill: "shout" }] }], 1), /does not fit/],
        [seal({ ...saved, root: "inner" }), /does not fit/],
        [seal({ ...saved, root: "shout" }), /does not fit/],
        [seal({ ...saved, frames: [frame] }), /does not fit/],
        [
          seal({ ...saved, frames: [{ ...frame, sum: 1 }, saved.frames[1]] }),
          /may have changed/,
        ],
        [seal({ ...saved, frames: [] }), /damaged/],
        [seal({ ...saved, more: "x".repeat(300_000) }), /damaged/],
        [resume.slice(0, -3), /damaged/],
        ["é", /damaged/],
      ] as const
    ) assert.match(last(await goOn(text)).error, cause);
  });

  await t.step("values too large to carry are refused", async () => {
    const input = { text: "a".repeat(300_000) };
    assert.match((await begin({ skill: "outer" }, input)).error, /256 KiB/);
  });
});
