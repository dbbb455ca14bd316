import assert from "node:assert/strict";
import { watchLibrary } from "../../lib/skills/load/watch.ts";
import { folder, skill } from "../support/folders.ts";
import { until } from "../support/processes.ts";

Deno.test("a watched folder is loaded again when its parent moves and the link to it follows", async () => {
  using dir = folder(skill("r1/skills/a"), { current: { link: "r1" } });
  const path = dir.at("current", "skills");
  let real = Deno.realPathSync(path);
  using watching = new DisposableStack();
  watching.defer(watchLibrary(
    () => Promise.resolve(void (real = Deno.realPathSync(path))),
    () => false,
    () => ({ trees: [{ path, real }], isInWorkspace: () => false }),
  ));
  const before = real;
  Deno.renameSync(dir.at("r1"), dir.at("r2"));
  Deno.removeSync(dir.at("current"));
  dir.write({ current: { link: "r2" } });
  await until(() => real !== before);
  assert.equal(real, Deno.realPathSync(dir.at("r2/skills")));
});
