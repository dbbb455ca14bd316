import assert from "node:assert/strict";
import {
  connect,
  refusal,
  textOf,
  WAYS,
  type Wire,
} from "../support/clients.ts";
import { EXAMPLES } from "../support/folders.ts";
import { installed } from "../support/processes.ts";

const DIFF =
  `--- a/app.js\n+++ b/app.js\n@@ -1 +1,2 @@\n start();\n+const password = "correct-horse";\n`;

for (const way of WAYS) {
  Deno.test(`${way}: the examples`, async (t) => {
    await using session = await connect(
      installed(EXAMPLES, "--strict", "--allow-run=deno"),
      way,
    );
    const { client, call, json } = session;

    await t.step("introduce themselves and list tools", async () => {
      assert.equal(client.getServerVersion().name, "effector-serve");
      assert.match(client.getInstructions(), /effector_discover/);
      const { tools } = await client.listTools();
      assert.deepEqual(
        tools.find(({ name }: Wire) => name === "code-review").inputSchema
          .required,
        ["files"],
      );
    });

    await t.step("discover and compose", async () => {
      assert.equal(
        (await json("effector_discover", { query: "leaked passwords" }))
          .matches[0].name,
        "scan-secrets",
      );
      assert.deepEqual(
        (await json("effector_compose", {
          from_type: "CodeDiff",
          to_type: "Notification",
        })).suggestions[0],
        {
          steps: [
            {
              name: "code-review",
              skill: "code-review",
              version: "1.0.0",
              input: "CodeDiff",
              output: "ReviewReport",
              allowed: true,
            },
            {
              name: "format-report",
              skill: "format-report",
              version: "1.0.0",
              input: "ReviewReport",
              output: "Markdown",
              allowed: true,
            },
            {
              name: "notify",
              skill: "notify",
              version: "1.0.0",
              input: "Markdown",
              output: "Notification",
              allowed: false,
            },
          ],
          weight: 1,
          chain:
            "CodeDiff → [code-review] → ReviewReport → [format-report] → Markdown → [notify] → Notification",
        },
      );
    });

    await t.step("run a chain of code, with progress", async () => {
      const progress: number[] = [];
      const chain = ["parse-diff", "scan-secrets", "format-report"];
      const result = await call("effector_run", {
        chain,
        input: { text: DIFF },
      }, { onprogress: (event: Wire) => progress.push(event.progress) });
      assert.equal(
        result.structuredContent.content.split("\n").at(-1),
        "- **medium** app.js:2: Password or key added. Revoke it, and read it from the environment.",
      );
      assert.deepEqual(progress.slice(0, 3), [0, 1, 2]);
    });

    await t.step("run a suggestion of compose as it stands", async () => {
      const { suggestions } = await json("effector_compose", {
        from_type: "String",
        to_type: "SecurityReport",
      });
      const result = await call("effector_run", {
        ...suggestions[0],
        input: { text: DIFF },
      });
      assert.equal(result.structuredContent.severity, "medium");
    });

    await t.step("refuse invalid input", async () => {
      for (const args of [{}, undefined]) {
        const { code, message, data } = await refusal(
          call("code-review", args),
        );
        assert.equal(code, -32602);
        assert.ok(
          message.endsWith(
            "Input validation failed: CodeDiff: missing required field: files",
          ),
        );
        assert.deepEqual(data, {
          code: "EFFECTOR_VALIDATION_ERROR",
          direction: "input",
          typeName: "CodeDiff",
          missingFields: ["files"],
          errors: ["CodeDiff: missing required field: files"],
        });
      }
      assert.deepEqual(
        (await refusal(call("code-review", { files: 42 }))).data.errors,
        ["CodeDiff: files: expected array, got number"],
      );
      assert.match(
        (await refusal(call("code-reveiw"))).message,
        /Unknown tool: code-reveiw. Did you mean: code-review/,
      );
    });

    await t.step("give instructions, and their files", async () => {
      const result = await call("code-review", { files: [] });
      assert.equal(result.structuredContent, undefined);
      assert.equal(textOf(result).includes(EXAMPLES), way.endsWith("stdio"));
      assert.equal(
        textOf(result).includes("skill://code-review/references/checklist.md"),
        way.endsWith("http"),
      );
      const file = textOf(
        await call("effector_read", {
          skill: "code-review",
          path: "references/checklist.md",
        }),
      );
      assert.match(file, /^# What to look for/);
      assert.equal(
        (await client.readResource({
          uri: "skill://code-review/references/checklist.md",
        })).contents[0].text,
        file,
      );
    });

    await t.step("get a prompt", async () => {
      const { messages } = await client.getPrompt({
        name: "commit-message",
        arguments: { arguments: "$& {baseDir}" },
      });
      assert.ok(
        messages[0].content.text.endsWith(
          "What the user said about it: $& {baseDir}",
        ),
      );
    });

    await t.step("report telemetry, with no argument in it", async () => {
      const report = await session.telemetry();
      assert.deepEqual(report.byTool["code-review"], {
        calls: 1,
        validationPass: 1,
        validationFail: 3,
      });
      assert.equal(report.lifetime.validationFail, 3);
      assert.ok(report.latencyMs.p50 <= report.latencyMs.p99);
      assert.ok(!JSON.stringify(report).includes("correct-horse"));
    });
    assert.deepEqual(
      session.faults.filter(({ message }) =>
        !message.includes("progress notification")
      ),
      [],
    );
  });
}

Deno.test("without --strict, invalid input goes through with a warning", async () => {
  await using session = await connect(installed(EXAMPLES));
  for (const args of [{}, { files: 42 }]) {
    const { content, isError } = await session.call("code-review", args);
    assert.deepEqual([isError, content[0].text.split("\n")[0]], [
      undefined,
      "# Code review",
    ]);
    assert.match(
      content[1].text,
      /Warning: Input validation failed: CodeDiff: .*files/,
    );
  }
  assert.equal((await session.telemetry()).validationFail, 2);
});

Deno.test("deploy is refused until both of its permissions are passed", async () => {
  const input = { owner: "o", repo: "r" };
  await using half = await connect(installed(EXAMPLES, "--allow-network"));
  assert.ok(
    (await refusal(half.call("deploy", input))).message.includes(
      `Permission denied: Tool "deploy" requires subprocess execution. Use --allow-subprocess to permit.`,
    ),
  );
  await using whole = await connect(
    installed(EXAMPLES, "--allow-network", "--allow-subprocess"),
  );
  assert.match(textOf(await whole.call("deploy", input)), /^# Deploy/);
});

Deno.test("--errors=tool turns refusals into results, and --no-telemetry records nothing", async () => {
  await using session = await connect(
    installed(EXAMPLES, "--errors=tool", "--strict", "--no-telemetry"),
  );
  const [denied, invalid] = [
    await session.call("notify"),
    await session.call("code-review"),
  ];
  assert.deepEqual([
    denied.isError,
    denied._meta.code,
    denied.structuredContent,
  ], [true, "EFFECTOR_PERMISSION_DENIED", undefined]);
  assert.deepEqual([invalid.isError, textOf(invalid)], [
    true,
    "Input validation failed: CodeDiff: missing required field: files",
  ]);
  assert.equal((await refusal(session.call("nothing"))).code, -32602);
  assert.match((await refusal(session.telemetry())).message, /not found/);
});
