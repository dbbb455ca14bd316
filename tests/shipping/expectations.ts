/** What every way of installing the server must do. */

import assert from "node:assert/strict";
import { connect, refusal, textOf, type Way } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import type { Launch } from "../support/processes.ts";
import { HAS_SANDBOX, scriptClient } from "../support/scripts.ts";

/** A user's folder: ./skills, and no deno.json. Declare it with `using`. */
export function userFolder(): ReturnType<typeof folder> {
  return folder(
    skill("skills/greet", { body: "Say hello." }),
    { "skills/greet/hello.py": "print('hello')" },
    skill("skills/download", {
      body: "Fetch the page.",
      permissions: "network = true",
    }),
    skill("skills/shout", {
      input: "String",
      output: "String",
      code: `export const execute = ({ text }: { text: string }) =>
        ({ text: text.toUpperCase() });`,
    }),
  );
}

export function withArgs(launch: Launch, ...args: string[]): Launch {
  return { ...launch, args: [...launch.args, ...args] };
}

/** `server` starts in a {@link userFolder}, and has no folder argument yet. */
export async function assertServesAndDeniesNetwork(
  server: Launch,
): Promise<void> {
  await using session = await connect(withArgs(server, "./skills"));
  assert.equal(session.client.getServerVersion().name, "effector-serve");
  assert.match(textOf(await session.call("greet")), /^Say hello\./);
  const { data } = await refusal(session.call("download"));
  assert.equal(data.code, "EFFECTOR_PERMISSION_DENIED");
  assert.deepEqual(session.faults, []);
}

async function assertAllowsNetworkOnRequest(
  server: Launch,
): Promise<void> {
  await using session = await connect(
    withArgs(server, "./skills", "--allow-net"),
  );
  assert.match(textOf(await session.call("download")), /^Fetch the page\./);
}

export async function assertRunsCode(server: Launch, way?: Way): Promise<void> {
  await using session = await connect(
    withArgs(server, "./skills", "--allow-run=deno"),
    way,
  );
  const result = await session.call("shout", { text: "hi" });
  assert.deepEqual(result.structuredContent, { text: "HI" }, textOf(result));
}

export function stepRunsScript(
  t: Deno.TestContext,
  server: Launch,
): Promise<boolean> {
  return t.step({
    name: "runs a script",
    ignore: !HAS_SANDBOX,
    async fn() {
      await using session = await scriptClient(
        withArgs(server, "./skills", "--scripts"),
      );
      const { stdout } = await session.script("greet", "hello.py");
      assert.equal(stdout, "hello\n");
    },
  });
}

/** The steps that a command from `deno install -g` must pass. */
export async function assertInstalled(
  t: Deno.TestContext,
  server: Launch,
): Promise<void> {
  await t.step(
    "serves a folder elsewhere, and denies by default",
    () => assertServesAndDeniesNetwork(server),
  );
  await t.step(
    "allows what an argument allows",
    () => assertAllowsNetworkOnRequest(server),
  );
  await t.step("runs a code skill", () => assertRunsCode(server));
  await stepRunsScript(t, server);
}

/** Uses the synchronous API of `specifier`, and prints {@link EMBEDDER_OUTPUT}. */
export function embedder(specifier: string): string {
  return `import { createGuardedServer } from "${specifier}";
    const server = await createGuardedServer("./skills", { strict: true });
    const call = (name, args) => server.handleRequest(
      { id: 1, method: "tools/call", params: { name, arguments: args } },
    );
    console.log(call("greet").result.content[0].text.trim());
    console.log(call("shout", { text: 1 }).error.data.code);
    console.log(call("download").error.data.code);`;
}

export const EMBEDDER_OUTPUT =
  "Say hello.\nEFFECTOR_VALIDATION_ERROR\nEFFECTOR_PERMISSION_DENIED\n";
