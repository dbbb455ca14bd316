import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { WAYS } from "../support/clients.ts";
import { WINDOWS, withEnv } from "../support/processes.ts";
import { deno, succeed } from "./commands.ts";
import {
  assertRunsCode,
  assertServesAndDeniesNetwork,
  stepRunsScript,
  userFolder,
  withArgs,
} from "./expectations.ts";
import { workingTree } from "./working_tree.ts";

const chunksIn = (source: ReturnType<typeof workingTree>) =>
  readdirSync(source.at("dist", "bundle")).sort();

Deno.test("the bundle", async (t) => {
  using source = workingTree();
  using user = userFolder();
  await succeed(deno(source.path, "task", "bundle"));
  const bundle = source.at("dist", "bundle", "main.js");
  const server = deno(
    user.path,
    ...["run", "-A", "--no-config", "--no-npm", "--no-remote"],
    ...[bundle, "--deny-by-default"],
  );

  await t.step("holds no test-only package", async () => {
    // Messages outlive minifying. The second bundle shows that these do.
    const marks = [/Property failed after/, /StdioClientTransport already/];
    source.write({
      "test_only.ts": `export * from "fast-check";
        export * from "@modelcontextprotocol/client/stdio";`,
    });
    const { stdout } = await succeed(
      deno(source.path, "bundle", "--minify", "test_only.ts"),
    );
    const text = chunksIn(source).map((name) =>
      Deno.readTextFileSync(source.at("dist", "bundle", name))
    ).join("");
    assert.deepEqual(
      marks.map((mark) => [mark.test(stdout), mark.test(text)]),
      [[true, false], [true, false]],
    );
  });

  await t.step(
    "serves with no package at hand, and denies by default",
    () => assertServesAndDeniesNetwork(server),
  );

  for (const way of WAYS) {
    await t.step(
      `runs a code skill over ${way}`,
      () => assertRunsCode(server, way),
    );
  }

  await stepRunsScript(t, server);

  await t.step("draws an SVG", async () => {
    const { stdout } = await succeed(
      withArgs(server, "graph", "./skills", "--format=svg"),
    );
    assert.match(stdout, /<svg[^]*shout[^]*<\/svg>/);
  });
});

Deno.test("compile embeds the bundle alone, and passes --output to Deno", async () => {
  using source = workingTree();
  const suffix = WINDOWS ? ".exe" : "";
  // With deno as its own runtime the whole build runs and downloads nothing.
  // What comes out is not a working server, so it is never started.
  const { stderr } = await succeed(withEnv(
    deno(source.path, "task", "compile", "--output", `other${suffix}`),
    { DENORT_BIN: Deno.execPath() },
  ));
  assert.deepEqual(stderr.match(/(?<=── )\S+/g)?.sort(), chunksIn(source));
  assert.ok(existsSync(source.at(`other${suffix}`)));
  assert.ok(!existsSync(source.at("dist", `effector-serve${suffix}`)));
});
