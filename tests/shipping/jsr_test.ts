import assert from "node:assert/strict";
import { folder, ROOT } from "../support/folders.ts";
import { type Launch, WINDOWS, withEnv } from "../support/processes.ts";
import { command, deno, succeed } from "./commands.ts";
import {
  assertRunsCode,
  assertServesAndDeniesNetwork,
  embedder,
  EMBEDDER_OUTPUT,
  stepRunsScript,
  userFolder,
} from "./expectations.ts";
import { installGlobally } from "./install_globally.ts";
import { publishLocally } from "./jsr_registry.ts";
import { workingTree } from "./working_tree.ts";

const PACKAGE = "jsr:@x/effector-serve";

/** A DENO_DIR that shares only the npm packages with the real one. */
async function privateCache(): Promise<ReturnType<typeof folder>> {
  const { stdout } = await succeed(deno(ROOT, "info", "--json"));
  const cache = folder();
  Deno.symlinkSync(JSON.parse(stdout).npmCache, cache.at("npm"), {
    type: WINDOWS ? "junction" : "dir",
  });
  return cache;
}

Deno.test("the JSR package, from a folder with no deno.json", async (t) => {
  using source = workingTree();
  using user = userFolder();
  using cache = await privateCache();
  await using registry = await publishLocally(source.path);
  const env = { JSR_URL: registry.url, DENO_DIR: cache.path };
  // The lock file keeps npm packages at the versions that the other tests use.
  const lock = `--lock=${source.at("deno.lock")}`;
  const run = (...args: string[]): Launch =>
    withEnv(deno(user.path, "run", "-q", lock, ...args), env);

  await t.step("serves a client, within Deno's flags", async () => {
    await assertServesAndDeniesNetwork(run("--allow-read", PACKAGE));
  });

  await t.step("runs a code skill", async () => {
    await assertRunsCode(run("--allow-read", "--allow-run=deno", PACKAGE));
  });

  await stepRunsScript(t, run("--allow-read", "--allow-run=deno", PACKAGE));

  await t.step("starts nothing when imported", async () => {
    user.write({ "import.ts": `import "${PACKAGE}";` });
    const result = await succeed(
      run("--allow-read", "import.ts", "./skills"),
      `{"jsonrpc":"2.0","id":1,"method":"ping"}\n`,
    );
    assert.deepEqual(result, { code: 0, stdout: "", stderr: "" });
  });

  await t.step("has a synchronous API", async () => {
    user.write({ "embed.js": embedder(PACKAGE) });
    const { stdout } = await succeed(run("-A", "embed.js"));
    assert.equal(stdout, EMBEDDER_OUTPUT);
  });

  await t.step("installs as a command that denies by default", async () => {
    using root = folder();
    const launcher = await installGlobally(
      withEnv(deno(user.path), env),
      root.path,
      PACKAGE,
    );
    await assertServesAndDeniesNetwork(
      withEnv(command(user.path, launcher), env),
    );
  });
});
