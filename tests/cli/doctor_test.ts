import assert from "node:assert/strict";
import { skill } from "../support/folders.ts";
import { machine } from "../support/machine.ts";
import { run, withEnv } from "../support/processes.ts";
import { sandboxTest } from "../support/scripts.ts";

const SKILLS = {
  ...skill("project/skills/plain"),
  ...skill("project/skills/tool"),
  "project/skills/tool/run.sh": `no-such-program "$TOOL_KEY"\n`,
};

sandboxTest(
  "doctor tries each interpreter, and gives each skill's lacks with their fixes",
  async () => {
    using home = machine({
      settings:
        `folders = ["../../project/skills"]\nscripts = true\n[skills.tool.permissions]\nenv-read = ["TOOL_KEY"]\n`,
    });
    home.write(SKILLS);
    const { code, stdout } = await home.run("doctor");
    assert.equal(code, 1);
    assert.match(
      stdout,
      /^sandbox: ready\n( {2}.*: held\n){6}python3: ready \(3\.[\d.]+\)\nbash: ready/,
    );
    assert.match(
      stdout,
      /^plain: ready\ntool: not ready\n.*no-such-program is not installed. It must lie on the server's PATH.*\n.*TOOL_KEY is not set. Set it/m,
    );

    home.write({ "bin/no-such-program": "#!/bin/sh\n" });
    Deno.chmodSync(home.at("bin/no-such-program"), 0o755);
    const launch = home.launch("doctor", "--json");
    const mended = await run(
      withEnv(launch, {
        TOOL_KEY: "k",
        PATH: `${home.at("bin")}:${launch.env.PATH}`,
      }),
    );
    assert.deepEqual([mended.code, JSON.parse(mended.stdout).skills], [0, [{
      name: "plain",
      missing: [],
    }, { name: "tool", missing: [] }]]);
  },
);

Deno.test("a missing sandbox fails doctor only when scripts are on", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  using home = machine({ isBare: true });
  home.write({
    ...skill("project/skills/plain"),
    "bin/deno": { link: Deno.execPath() },
  });
  const doctor = (...args: string[]) =>
    run(withEnv(home.launch("doctor", ...args), { PATH: home.at("bin") }));
  const [off, on] = [await doctor(), await doctor("skills", "--scripts")];
  assert.deepEqual([off.code, on.code], [0, 1]);
  assert.match(on.stdout, /^sandbox: not ready\n.* bubblewrap/);
  assert.match(on.stdout, /^uv: incomplete\n.*Run: pip install uv/m);
});

Deno.test("a repository given as a folder is told about add", async () => {
  using home = machine({ isBare: true });
  for (
    const args of [["doctor", "https://git.example.test/a/b"], ["owner/repo"], [
      "list",
      "git@git.example.test:a/b.git",
    ]]
  ) {
    const { code, stderr } = await home.run(...args);
    assert.equal(code, 1);
    assert.ok(
      stderr.includes(`run: effector-serve add ${args.at(-1)}`),
      stderr,
    );
  }
});
