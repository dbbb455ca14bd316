import assert from "node:assert/strict";
import { connect, refusal, textOf, type Wire } from "../../support/clients.ts";
import { folder, skill } from "../../support/folders.ts";
import { underDeno } from "../../support/processes.ts";

const text = { input: "String", output: "String" };

Deno.test("chains", async (t) => {
  using dir = folder(
    skill("shout", {
      ...text,
      code:
        `export const execute = ({ text }) => ({ text: text.toUpperCase() })`,
    }),
    skill("throws", {
      ...text,
      code: `export function execute() { throw new Error("no luck") }`,
    }),
    skill("lies", {
      ...text,
      code: `export const execute = () => ({ text: 1 })`,
    }),
    skill("think", text),
    skill("review", { input: "CodeDiff" }),
    skill("post", { ...text, permissions: "network = true" }),
  );
  await using session = await connect(
    underDeno(["--allow-read", "--allow-run=deno"], dir.path, "--strict"),
  );
  const run = (...chain: string[]) =>
    session.call("effector_run", { chain, input: { text: "hi" } });

  await t.step(
    "a mismatched link, a blocked step, a bad name or bad input runs no step",
    async () => {
      assert.match(
        textOf(await run("shout", "review")),
        /No step ran: shout produces String, but review takes CodeDiff/,
      );
      assert.equal(
        (await refusal(run("shout", "post"))).data.code,
        "EFFECTOR_PERMISSION_DENIED",
      );
      assert.deepEqual(
        JSON.parse(textOf(await run("shout", "thnik"))).nearest,
        ["think"],
      );
      assert.equal(
        (await refusal(session.call("effector_run", { chain: ["shout"] })))
          .code,
        -32602,
      );
      assert.equal(
        (await session.call("effector_run", {
          skill: "shout",
          chain: ["shout"],
        })).isError,
        true,
      );
      assert.equal((await session.telemetry()).byTool.shout.calls, 0);
    },
  );

  await t.step("one skill is the same as calling it", async () => {
    for (const name of ["shout", "think", "throws"]) {
      assert.deepEqual(
        await session.call("effector_run", {
          skill: name,
          input: { text: "a" },
        }),
        await session.call(name, { text: "a" }),
      );
    }
  });

  await t.step(
    "a failed step is named, with the outputs before it",
    async () => {
      for (
        const [name, cause] of [["throws", /no luck/], [
          "lies",
          /Output validation failed/,
        ]] as const
      ) {
        const result = await run("shout", name, "shout");
        const { error, ...rest } = JSON.parse(textOf(result));
        assert.deepEqual([result.isError, result.structuredContent], [
          true,
          undefined,
        ]);
        assert.match(error, cause);
        assert.deepEqual(rest, {
          step: 2,
          skill: name,
          completed: [{ skill: "shout", output: { text: "HI" } }],
        });
      }
    },
  );

  await t.step(
    "an instruction step hands over its input and the rest",
    async () => {
      const { content, structuredContent }: Wire = await run(
        "shout",
        "think",
        "shout",
      );
      const { input, remaining } = JSON.parse(content.at(-1).text);
      assert.deepEqual([content[0].text, input, remaining, structuredContent], [
        "Body of think",
        { text: "HI" },
        ["shout"],
        undefined,
      ]);
    },
  );
});
