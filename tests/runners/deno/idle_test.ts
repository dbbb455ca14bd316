import assert from "node:assert/strict";
import { createSandbox } from "../../../lib/runners/deno/sandbox.ts";
import { loadLibrary } from "../../../lib/skills/load/load_library.ts";
import { folder, skill } from "../../support/folders.ts";
import { isRunning, until } from "../../support/processes.ts";

Deno.test("an idle child is reaped, and the next call starts another", async () => {
  using dir = folder(
    skill("a", { code: "export const execute = () => Deno.pid" }),
  );
  const [a] = (await loadLibrary({ folders: [dir.path] })).skills;
  const sandbox = createSandbox({
    deno: Deno.execPath(),
    timeoutSeconds: 30,
    idleSeconds: 0.1,
    closedPaths: () => [],
    log() {},
  });
  const pid = Number(await sandbox.run(a, {}));
  await until(() => !isRunning(pid));
  assert.notEqual(await sandbox.run(a, {}), pid);
  await sandbox.close();
});
