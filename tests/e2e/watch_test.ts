import assert from "node:assert/strict";
import { connect, refusal, textOf, type Wire } from "../support/clients.ts";
import { folder, skill } from "../support/folders.ts";
import { installed, run, underDeno, until } from "../support/processes.ts";

for (const way of ["v1 stdio", "v2 stdio", "v2 http"] as const) {
  Deno.test(`${way}: --watch follows the folder`, async (t) => {
    using linked = folder(skill("far"));
    using dir = folder(
      skill("a"),
      skill("guarded", { permissions: "network = true" }),
      skill("code", {
        code: `import n from "./n.ts"; export const execute = () => ({ n })`,
      }),
      skill("steady", {
        code: "export const execute = () => ({ pid: Deno.pid })",
      }),
      { "code/n.ts": "export default 1", "far": { link: linked.at("far") } },
    );
    await using session = await connect(
      installed(dir.path, "--watch", "--allow-run=deno"),
      way,
    );
    const heard = new Set<string>();
    session.client.fallbackNotificationHandler = ({ method }: Wire) =>
      Promise.resolve(heard.add(method));
    if (way.startsWith("v2")) {
      await session.client.listen({
        toolsListChanged: true,
        promptsListChanged: true,
        resourcesListChanged: true,
      });
    }
    const described = (tool_name: string, text?: string) =>
      until(async () =>
        (await session.json("effector_inspect", { tool_name })).description ===
          text
      );
    const steady = await session.call("steady");

    await t.step("an added skill is served and announced", async () => {
      dir.write(skill("deep/er/b"));
      await described("b", "About b");
      await until(() => heard.size === 3);
      assert.deepEqual(
        [...heard].sort(),
        ["prompts", "resources", "tools"].map((list) =>
          `notifications/${list}/list_changed`
        ),
      );
    });

    await t.step(
      "a save by rename, an edit behind a link and a removal",
      async () => {
        dir.write({
          "a/.SKILL.md.tmp": "---\nname: a\ndescription: Saved\n---\nNew body",
        });
        Deno.renameSync(dir.at("a/.SKILL.md.tmp"), dir.at("a/SKILL.md"));
        await described("a", "Saved");
        assert.match(textOf(await session.call("a")), /^New body/);
        linked.write(skill("far", { description: "Edited" }));
        await described("far", "Edited");
        Deno.removeSync(dir.at("deep"), { recursive: true });
        await described("b", undefined);
      },
    );

    await t.step("a half-written manifest keeps its permissions", async () => {
      dir.write({
        "guarded/effector.toml": `[effector]\ndescription = "Half"\n`,
      });
      await described("guarded", "Half");
      assert.equal((await refusal(session.call("guarded"))).code, -32600);
    });

    await t.step(
      "a changed code skill restarts, and no other does",
      async () => {
        assert.equal((await session.call("code")).structuredContent.n, 1);
        dir.write({ "code/n.ts": "export default 2" });
        await until(async () =>
          (await session.call("code")).structuredContent.n === 2
        );
        assert.deepEqual(await session.call("steady"), steady);
      },
    );
  });
}

const serves = (session: Wire, names: string) =>
  until(async () =>
    (await session.json("effector_discover")).matches.map(({ name }: Wire) =>
      name
    ).join() === names
  );

Deno.test("--watch survives the served folder being replaced", async () => {
  using dir = folder(skill("live/a"), skill("next/b"));
  await using session = await connect(installed(dir.at("live"), "--watch"));
  Deno.removeSync(dir.at("live"), { recursive: true });
  await until(() => session.log.join("").includes("still served"));
  Deno.renameSync(dir.at("next"), dir.at("live"));
  await serves(session, "b");
  dir.write(skill("live/c"));
  await serves(session, "b,c");
});

Deno.test("--watch serves a skill that an installer links into the served folder", async () => {
  using dir = folder(skill("live/a"), skill("store/b"));
  await using session = await connect(installed(dir.at("live"), "--watch"));
  dir.write(skill("live/a2"));
  await serves(session, "a,a2");
  dir.write({ "live/b": { link: "../store/b" } });
  await serves(session, "a,a2,b");
  Deno.removeSync(dir.at("live/b"));
  await serves(session, "a,a2");
});

Deno.test("--watch follows a link that is switched, with read access to the link alone", async () => {
  using dir = folder(skill("r1/skills/a"), skill("r2/skills/b"), {
    current: { link: "r1" },
  });
  const served = dir.at("current", "skills");
  await using session = await connect(
    underDeno([`--allow-read=${served}`], served, "--watch"),
  );
  dir.write(skill("r1/skills/a2"));
  await serves(session, "a,a2");
  Deno.removeSync(dir.at("current"));
  dir.write({ current: { link: "r2" } });
  await serves(session, "b");
  dir.write(skill("r2/skills/c"));
  await serves(session, "b,c");
  assert.match(textOf(await session.call("c")), /^Body of c/);
});

Deno.test("--watch announces only the lists that changed, and a cache file restarts nothing", async () => {
  const code = "export const execute = () => ({ pid: Deno.pid })";
  const manual = (description: string) =>
    skill("manual", { description, front: "disable-model-invocation: true" });
  using dir = folder(skill("a", { code }), manual("Old"), {
    "a/cache.json": "0",
  });
  await using session = await connect(
    installed(dir.path, "--watch", "--allow-run=deno"),
  );
  const heard: string[] = [];
  session.client.fallbackNotificationHandler = ({ method }: Wire) =>
    Promise.resolve(heard.push(method.split("/")[1]));
  const before = await session.call("a");
  // The edit to the prompt comes last, and shows that the reload has happened.
  dir.write({
    "a/cache.json": "1",
    "a/.cache/new": "",
    ...skill("a", { code, body: "New" }),
    ...manual("New"),
  });
  await until(() => heard.length > 0);
  assert.deepEqual([await session.call("a"), heard], [before, ["prompts"]]);
  dir.write({ "a/notes.md": "" });
  await until(() => heard.length > 1);
  assert.deepEqual([await session.call("a"), heard], [before, [
    "prompts",
    "resources",
  ]]);
});

Deno.test({
  name: "--watch goes on after a name that is not UTF-8",
  ignore: Deno.build.os !== "linux",
  async fn() {
    using dir = folder(skill("a"));
    await using session = await connect(installed(dir.path, "--watch"));
    for (const description of ["First", "Second"]) {
      dir.write(skill("a", { description }));
      await until(async () =>
        (await session.json("effector_inspect", { tool_name: "a" }))
          .description === description
      );
      const args = ["-c", "touch $'caf\\xe9'; sleep 0.2"];
      await run({ command: "bash", args, env: {}, cwd: dir.path });
    }
  },
});
