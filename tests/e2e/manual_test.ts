/** Runs each `sh` block of the manual, on one machine and in the order in which a newcomer reads them. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { shellWord } from "../../lib/util/text.ts";
import { ROOT, skill } from "../support/folders.ts";
import { machine } from "../support/machine.ts";
import { run, until, withEnv } from "../support/processes.ts";
import { repository } from "../support/repositories.ts";
import { sandboxTest, scriptClient } from "../support/scripts.ts";

const blocksOf = (page: string, label: string) =>
  Deno.readTextFileSync(join(ROOT, page)).matchAll(
    new RegExp(`^\`\`\`${label}\n([^]*?)\n\`\`\``, "gm"),
  )
    .map(([, text]) => text).toArray();

const SCRIPT = `import os, urllib.request

units = os.environ["WEATHER_UNITS"]
urllib.request.urlopen("https://api.weather.example/")
`;

/** A user with a git project, for whom every repository on GitHub is `upstream`. */
async function reader() {
  const upstream = repository(skill("weather"), skill("notes"), skill("xlsx"), {
    "weather/scripts/get.py": SCRIPT,
    "notes/scripts/count.py":
      "import sys; print(len(open(sys.argv[1]).read()))",
  });
  // With a new file, `add` would ask an index for the versions of the common set.
  const home = machine({ settings: `scripts = "any"\nproject = ["auto"]\n` });
  const server = withEnv(home.launch(), { CLAUDE_PROJECT_DIR: "" });
  home.write({
    "project/README.md": "12345",
    gitconfig:
      `[url "${upstream.url}"]\ninsteadOf = https://github.com/owner/repo\ninsteadOf = https://github.com/anthropics/skills\n`,
    "bin/effector-serve": `#!/bin/sh\nexec ${
      [server.command, ...server.args].map(shellWord).join(" ")
    } "$@"\n`,
  });
  Deno.chmodSync(home.at("bin/effector-serve"), 0o755);
  const inShell = (line: string) =>
    withEnv({ ...server, command: "sh", args: ["-c", line] }, {
      PATH: home.at("bin") + delimiter + server.env.PATH,
    });
  await run(inShell("git init"));
  return {
    ...home,
    upstream,
    server,
    /** A page's commands, and a function that runs the next. */
    page(name: string) {
      const lines = blocksOf(name, "sh").flatMap((block) => block.split("\n"));
      async function next(input = "") {
        const line = lines.shift()!.replace("~/.config", home.at("config"));
        const agrees = /^effector-serve (add|sync|remove|clean)\b/.test(line);
        const { code, stdout, stderr } = await run(
          inShell(agrees ? `${line} --yes` : line),
          input,
        );
        assert.equal(code, 0, `${line}\n${stdout}${stderr}`);
        return stdout;
      }
      return { next, lines };
    },
    [Symbol.dispose]() {
      home[Symbol.dispose]();
      upstream[Symbol.dispose]();
    },
  };
}

sandboxTest(
  "the README's job goes from add to a saved file, and back",
  async () => {
    using user = await reader();
    const { next, lines } = user.page("README.md");
    await next();
    assert.match(lines.shift()!, /-- effector-serve$/);
    await using session = await scriptClient(user.server);
    await session.code(
      "xlsx",
      "bash",
      "wc -c < README.md > /workspace/code.xlsx",
      { cwd: "project" },
    );
    await session.json(
      "effector_save",
      JSON.parse(blocksOf("docs/scripts.md", "json")[1]),
    );
    assert.equal(
      Deno.readTextFileSync(user.at("project/reports/code.xlsx")),
      "5\n",
    );
    await next();
    assert.deepEqual([existsSync(user.at("project/reports")), lines], [
      false,
      [],
    ]);
  },
);

sandboxTest("every command of the manual works as its page says", async () => {
  using user = await reader();
  const start = user.page("docs/getting-started.md");
  assert.match(await start.next(), /^notes +About notes/);
  await start.next();
  assert.match(await start.next(), /^notes: ready$/m);
  assert.equal(await start.next(), "5\n");

  await using session = await scriptClient(user.server);
  const counted = await session.json(
    "effector_script",
    JSON.parse(blocksOf("docs/scripts.md", "json")[0]),
  );
  assert.equal(counted.stdout, "5\n");

  const grants = user.page("docs/grants.md");
  await grants.next();
  assert.match(
    await grants.next(),
    /^weather has --host=api.weather.example\./,
  );
  await grants.next();
  assert.match(await grants.next("a-long-key\n"), /weather now has --secret/);

  const audit = user.page("docs/audit.md");
  assert.match(await audit.next(), /2 skills/);
  assert.match(await audit.next(), /WEATHER_UNITS +scripts\/get.py:3/);
  assert.match(await audit.next(), /is up to date/);
  await audit.next();

  user.upstream.commit(skill("weather", { body: "Later" }), {
    "weather/scripts/get.py": `${SCRIPT}os.environ["AWS_SECRET_ACCESS_KEY"]\n`,
  });
  assert.equal(
    (await start.next()).split("\n")[0],
    blocksOf("docs/getting-started.md", "text")[0],
  );
  await until(async () =>
    (await session.call("weather", {}).catch(() => {}))?.content[0].text
      .startsWith("Later")
  );
  assert.match(await start.next(), /effector.lock is as it was/);
  assert.match(await start.next(), /^Removed weather\./);
  assert.match(await start.next(), /checkout: 1/);

  const writing = user.page("docs/skills.md");
  for (let step = 0; step < 3; step++) await writing.next();
  assert.deepEqual(JSON.parse(await writing.next()), { text: "HELLO" });

  const teams = user.page("docs/teams.md");
  await teams.next();
  assert.match(user.files()[0], /\[callers.ci\]/);
  assert.deepEqual(
    [start, grants, audit, writing, teams].flatMap(({ lines }) => lines),
    [],
  );
});
